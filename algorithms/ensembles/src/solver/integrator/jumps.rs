//! What happens where a step has ended: doses, events, reactions and switches, and the restart after them.

use clotilla_codegen::ir::Value;

use super::state::Integrator;
use crate::solver::events::{Hooks, Marks};
use crate::solver::gradients::{Approach, Arrival, Gradients, JumpHooks, MemberGradients};
use crate::solver::observers::Scanned;
use crate::solver::switches::Schedule;
use crate::solver::timetable::Due;

impl<'b> Integrator<'_, 'b> {
    /// Whether gradients must see every switch of the right side.
    pub(super) fn follows_switches(&self) -> bool {
        self.gradients.as_ref().is_some_and(MemberGradients::follow_switches)
    }

    /// Lets gradients look at the member's point before anything happens there, if jumps can move. Without
    /// an `approach`, it is the start.
    pub(super) fn arrive(&self, approach: Option<&Approach<'_, 'b>>) -> Option<Arrival<'_, 'b>> {
        let (at, gradients) = ((self.t, &self.y), self.gradients.as_ref()?);
        if approach.is_none() && self.routines.gradients.as_ref().is_some_and(Gradients::have_jumps) {
            self.newton.iter().for_each(|newton| newton.start(at));
        }
        gradients.arrive(at, approach)
    }

    /// Runs [`act`](Self::act), and carries any sensitivities through it.
    pub(super) fn jump(
        &self,
        due: Option<(Value<'b>, &Due<'b>)>,
        scanned: Option<&Scanned<'b>>,
        is_start: bool,
        arrival: Option<Arrival<'_, 'b>>,
    ) {
        let (at, Some(gradients)) = ((self.t, &self.y), &self.gradients) else {
            let give = || self.timetable.iter().zip(due).for_each(|(it, (_, due))| it.give(due, &self.y));
            return self.act(due, scanned, is_start, JumpHooks { give: &give, retime: None });
        };
        gradients
            .jump(at, arrival.as_ref(), due.map(|(_, due)| due), |it| self.act(due, scanned, is_start, it));
        // The sensitivities of algebraic states were last solved for at the moving time.
        for newton in self.newton.iter().filter(|_| arrival.is_some()) {
            self.shell.b.when(self.shell.is_running(), || {
                self.schedule.into_iter().for_each(|schedule| schedule.refresh(self.t));
                newton.restore(at);
            });
        }
    }

    /// Does all that happens at the member's time. This is the only place where states and discrete values
    /// jump. `due` has whether anything in the timetable is due, and what. `scanned` led there, unless
    /// nothing is scanned or it `is_start`.
    fn act(
        &self,
        due: Option<(Value<'b>, &Due<'b>)>,
        scanned: Option<&Scanned<'b>>,
        is_start: bool,
        JumpHooks { give, retime }: JumpHooks<'_, 'b>,
    ) {
        let (b, at, timetable) = (self.shell.b, (self.t, &self.y), self.timetable.zip(due));
        let doses = timetable.filter(|(timetable, _)| !timetable.infusions.is_empty());
        // Triggers see the firing of a reaction as they see a dose.
        let reactions = self.gillespie.as_ref().filter(|_| self.is_observed && !is_start);
        let is_jump_due = [doses.map(|(_, (is_due, _))| is_due), reactions.map(|_| self.is_reaction_due())];
        let give = || {
            doses.is_some().then(give);
            reactions.into_iter().for_each(|gillespie| b.when(self.is_reaction_due(), || gillespie.fire()));
        };
        let constrain = || {
            self.events.iter().zip(self.schedule).for_each(|(_, schedule)| schedule.refresh(self.t));
            self.newton
                .iter()
                .for_each(|newton| if is_start { newton.start(at) } else { newton.restore(at) });
        };
        let crossing = Vec::from_iter(0..scanned.map_or(0, |scanned| scanned.came_from.len()));
        let timed = timetable.map(|(timetable, (_, due))| timetable.timed_events(due));
        let hooks = Hooks {
            crossed: scanned.map(|scanned| Marks { flags: &scanned.came_from, entries: &crossing }),
            timed: timed
                .filter(|(_, entries)| !entries.is_empty())
                .map(|(flags, entries)| Marks { flags, entries }),
            doses: is_jump_due.into_iter().flatten().reduce(|a, b| a | b).map(|is_due| (is_due, &give as _)),
            on_firing: &|| self.gillespie.iter().for_each(|gillespie| gillespie.disturb()),
            constrain: self.newton.as_ref().map(|_| &constrain as _),
            choose_branches: &|| {
                self.scan.as_ref().map_or_else(|| b.list(&[]), |scan| scan.choose_branches(at))
            },
            retime,
        };
        let Some(events) = &self.events else { return hooks.without_events(b) };
        events.act(at, &hooks, is_start);
        self.schedule.into_iter().for_each(|schedule| schedule.refresh(self.t));
        self.scan.iter().for_each(|scan| scan.refresh(self.t));
        // The states may have been at rest, so the last step's length says nothing of what a timed `set`
        // begins.
        if let Some(Marks { flags, .. }) = hooks.timed.filter(|_| events.plan.has_timed_sets && !is_start) {
            b.when(flags.any(|clock| flags.get(clock).ne(0.0)), || self.control.switched());
        }
    }

    /// Goes on from the member's time, where a step has ended. If it `is_cut` or ends at anything else that
    /// changes the states or the equations, that is done, and the stepper restarts.
    pub(super) fn resume(
        &self,
        is_cut: Value<'b>,
        is_at_switch: Value<'b>,
        scanned: Option<&Scanned<'b>>,
        approach: Option<&Approach<'_, 'b>>,
    ) {
        let (b, at, is_due) = (self.shell.b, (self.t, &self.y), self.is_due(self.t));
        let mut reacts = self.is_reaction_due();
        for gillespie in self.gillespie.iter() {
            b.when(is_due | is_at_switch, || gillespie.disturb());
            if !self.is_observed {
                b.when(reacts, || gillespie.fire());
                reacts = b.mask(false);
            }
        }
        // A general trigger such as `floor(t) >= 10` may become true at the very end, where no switch is
        // seen.
        let follows_end =
            self.scans_triggers() || self.gradients.as_ref().is_some_and(MemberGradients::follow_end);
        let is_at_end = self.t.eq(self.shell.memory.end()) & follows_end;
        let is_firing_due = self.is_firing_due(self.t);
        let jumps_at_switch = is_at_switch & (self.newton.is_some() || self.follows_switches());
        let may_jump = is_cut | is_due | reacts | is_firing_due | is_at_end | jumps_at_switch;
        b.when(may_jump | is_at_switch, || {
            b.when(is_at_switch, || {
                self.schedule.into_iter().for_each(Schedule::advance);
                self.control.switched();
            });
            // As after a timed `set`, the last step's length says nothing of what a delayed one begins.
            b.when(is_firing_due, || self.control.switched());
            self.events.iter().for_each(|events| events.clear_stalls(is_at_switch | is_due | is_firing_due));
            b.when(may_jump, || {
                let arrival = self.arrive(approach);
                let due = self.timetable.map(|timetable| timetable.advance(self.t, is_due));
                self.jump(due.as_ref().map(|due| (is_due, due)), scanned, false, arrival);
            });
            self.scan.iter().for_each(|scan| _ = scan.choose_branches(at));
            let rates = self.restart();
            // A reaction that takes a `when` across zero makes it fire, as the next step begins.
            b.when(!reacts, || {
                self.scan.iter().zip(scanned).for_each(|(scan, scanned)| scan.settle(scanned, at, &rates))
            });
            self.shell.refund_if(is_at_switch | is_due | scanned.map_or(b.mask(false), |it| it.is_at_switch));
        });
    }
}
