//! What a member does for its gradients, beside advancing its sensitivities as states.

use clotilla_codegen::ir::{Array, Value};

use super::code::Gradients;
use super::jumps::{Approach, Arrival, Jumps};
use super::peaks::Peaks;
use crate::solver::events::Timing;
use crate::solver::groups::{INFUSION, INFUSION_SLOPES, MEANS, MOMENT, PEAKS, STATES, TIME};
use crate::solver::observers::Scan;
use crate::solver::right_side::Point;
use crate::solver::shell::Shell;
use crate::solver::steppers::{Dense, Step};
use crate::solver::system::System;
use crate::solver::timetable::{Due, Timetable};

pub(crate) struct MemberGradients<'a, 'b> {
    shell: &'a Shell<'b>,
    system: &'a System<'b>,
    code: &'b Gradients,
    timetable: Option<&'a Timetable<'a, 'b>>,
    jumps: Option<Jumps<'a, 'b>>,
    peaks: Option<Peaks<'a, 'b>>,
}

/// What gradients do among all that happens at one time. Each function emits code.
pub(crate) struct JumpHooks<'a, 'b> {
    /// Gives the doses that are due.
    pub(crate) give: &'a dyn Fn(),
    /// Makes the sensitivities those at a time that moves as that of an event does.
    pub(crate) retime: Option<&'a dyn Fn(Timing<'_, 'b>)>,
}

impl<'a, 'b> MemberGradients<'a, 'b> {
    pub(crate) fn new(
        shell: &'a Shell<'b>,
        system: &'a System<'b>,
        code: &'b Gradients,
        timetable: Option<&'a Timetable<'a, 'b>>,
    ) -> Self {
        let jumps = code.jumps.as_ref().map(|code| Jumps::new(shell, system, code, timetable));
        let peaks = code.peaks.as_ref().map(|code| Peaks::new(shell, system, code));
        Self { shell, system, code, timetable, jumps, peaks }
    }

    /// Prepares a new member.
    pub(crate) fn start(&self) {
        self.jumps.iter().for_each(Jumps::start);
        self.peaks.iter().for_each(Peaks::start);
    }

    /// Whether [`jump`](Self::jump) must be called at the start and at every switch.
    pub(crate) fn follow_switches(&self) -> bool {
        self.jumps.is_some() || self.peaks.is_some()
    }

    /// Whether [`jump`](Self::jump) must be called at the end of the span, where the end of a window may move.
    pub(crate) fn follow_end(&self) -> bool {
        self.jumps.is_some() && self.code.has_windows
    }

    /// Looks at a point before anything happens there, if the time of a jump can move.
    pub(crate) fn arrive<'s>(
        &'s self,
        at: Point<'s, 'b>,
        approach: Option<&Approach<'_, 'b>>,
    ) -> Option<Arrival<'s, 'b>> {
        self.jumps.as_ref().map(|jumps| jumps.arrive(at, approach))
    }

    /// Carries the sensitivities through all that `act` does at a point, where this is `due` in the timetable.
    pub(crate) fn jump(
        &self,
        (t, y): Point<'_, 'b>,
        arrival: Option<&Arrival<'_, 'b>>,
        due: Option<&Due<'b>>,
        act: impl FnOnce(JumpHooks<'_, 'b>),
    ) {
        let (b, shifted) = (self.shell.b, arrival.map(|arrival| (arrival, arrival.shifts(due))));
        let slopes = || due.into_iter().flat_map(|due| &due.slopes).zip(&self.code.dosed);
        let add = |states: &[usize], changes: &Array<'b>| {
            let old = y.gather(states);
            y.scatter(states, &b.map(states.len(), |place| old.get(place) + changes.get(place)));
        };
        let slopes = || slopes().filter(|(_, states)| !states.is_empty());
        slopes().filter(|_| arrival.is_some()).for_each(|(slopes, states)| add(states, &slopes.kicks));
        shifted.iter().for_each(|(arrival, shifts)| arrival.pass_switches(shifts));
        let give = || {
            let Some((timetable, due)) = self.timetable.zip(due) else { return };
            match &shifted {
                Some((arrival, shifts)) => arrival.give(shifts, timetable, due),
                None => timetable.give(due, y),
            }
            slopes().for_each(|(slopes, states)| add(states, &slopes.amounts));
        };
        let retime = |timing: Timing<'_, 'b>| {
            shifted.iter().for_each(|(arrival, shifts)| arrival.retime(shifts, &timing))
        };
        act(JumpHooks { give: &give, retime: arrival.map(|_| &retime as _) });
        // A member that has stopped keeps its shifts, since its results are those at the moving time.
        arrival.into_iter().for_each(|arrival| b.when(self.shell.is_running(), || arrival.leave(t)));
        self.peaks.iter().for_each(|peaks| peaks.pass(t, arrival.map(|arrival| &arrival.moved)));
    }

    /// Takes in a step that `scan` has followed up to the fraction `used`.
    pub(crate) fn follow(&self, scan: &Scan<'_, 'b>, step: &Step<'b>, dense: &Dense<'b>, used: Value<'b>) {
        let Some(peaks) = &self.peaks else { return };
        let infusions = self
            .timetable
            .iter()
            .flat_map(|it| [(INFUSION, &it.infusions), (INFUSION_SLOPES, &it.infusion_slopes)]);
        peaks.capture((step, dense, used), scan.highest(), &Vec::from_iter(infusions));
    }

    /// Stores the gradients of the summaries of a member that ended at this point. They are its last.
    pub(crate) fn store(&self, scan: &Scan<'_, 'b>, (t, y): Point<'_, 'b>) {
        let (&Shell { b, memory, .. }, Some(routine)) = (self.shell, &self.code.summaries) else { return };
        self.peaks.iter().for_each(|peaks| peaks.pass(t, None));
        let (time, moment) = (b.list(&[t]), b.list(&[memory.start(), memory.end(), memory.rtol()]));
        let mut arguments = vec![(TIME, &time), (STATES, y), (MOMENT, &moment), (MEANS, scan.means())];
        arguments.extend(self.peaks.iter().map(|peaks| (PEAKS, &peaks.records)));
        let gradients = self.system.evaluate(routine, &arguments);
        let first = memory.layout.summaries.len() - gradients.len();
        gradients
            .each(|column| memory.store_at(memory.layout.summaries, column + first, gradients.get(column)));
    }
}
