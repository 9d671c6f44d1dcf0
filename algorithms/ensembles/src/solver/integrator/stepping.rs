//! Starting a member, and attempting and taking its steps.

use clotilla_codegen::ir::{Array, Op, Value};

use super::state::Integrator;
use crate::Status;
use crate::solver::events::{MemberEvents, Search};
use crate::solver::gradients::{Approach, MemberGradients};
use crate::solver::next_time::NextTime;
use crate::solver::observers::Scan;
use crate::solver::shell::Simulation;
use crate::solver::steppers::{Attempt, Dense, Step};
use crate::solver::switches::Schedule;
use crate::solver::timetable::Timetable;

/// The length of a segment between two switches is uncertain by about 1% if it is this many roundings.
const UNRESOLVED_ROUNDINGS: f64 = 64.0;
/// A member fails if a state changes by this many tolerances in such a segment.
const UNRESOLVED_CHANGE: f64 = 100.0;
/// After a trigger, the next step is shortened as if this many times as much of the last one had been used.
/// Among many triggers, the time to the next one varies widely, and a step that falls short of it is wasted.
const TRIGGER_SPACING: f64 = 4.0;
/// Coasting ends this many resolutions of the time before anything is due, so that no rounding takes it too far.
const COASTING_MARGIN: f64 = 4.0;

impl<'b> Simulation<'b> for Integrator<'_, 'b> {
    fn start(&self) {
        self.system.initialize(&self.routines.initial, &self.y);
        self.shell.end_if(!self.y.is_finite(), Status::NotFinite);
        if !self.system.discrete.is_empty() {
            self.system.initialize(&self.routines.initial_discrete, &self.system.discrete);
        }
        self.schedule.into_iter().for_each(Schedule::advance);
        self.scan.iter().for_each(Scan::enter);
        self.events.iter().for_each(MemberEvents::start);
        let due = self.timetable.map(Timetable::start);
        self.gradients.iter().for_each(MemberGradients::start);
        if self.events.is_some() || due.is_some() || self.newton.is_some() || self.follows_switches() {
            self.shell.b.when(self.shell.is_running(), || {
                let arrival = self.arrive(None);
                self.jump(due.as_ref().map(|due| (self.shell.b.mask(true), due)), None, true, arrival)
            });
        }
        self.end_if_done();
        for scan in self.scan.iter() {
            scan.choose_branches((self.t, &self.y));
            scan.start((self.t, &self.y));
        }
        let rates = self.restart();
        self.shell.end_if(!rates.is_finite(), Status::NotFinite);
        self.control.start(&self.y, &rates);
    }

    fn attempt(&self) {
        self.coast();
        let (b, t, span_end) = (self.shell.b, self.t.snapshot(), self.shell.memory.end());
        let stop = self.schedule.map_or(span_end, Schedule::stop);
        let end = self.control.end(t, self.next_times().fold(stop, |stop, next| next.stop(stop)));
        let ends_at_switch = self.schedule.map_or(b.mask(false), |_| end.eq(stop) & end.ne(span_end));
        let step = Step { t, end, h: end - t, y: self.y.clone() };
        self.newton.iter().for_each(|newton| newton.weigh((t, &self.y)));
        let mut attempt = self.stepper.attempt(&step);
        b.when(
            self.control.judge(&step, &attempt, ends_at_switch | self.is_due(end) | self.is_firing_due(end)),
            || {
                self.stepper.accept(&step, &mut attempt);
                self.schedule
                    .into_iter()
                    .for_each(|schedule| self.check_resolved(schedule, &step, &attempt, ends_at_switch));
                if self.is_followed {
                    self.follow(&step, &attempt, ends_at_switch);
                } else {
                    self.finish(&step, &attempt, ends_at_switch);
                }
                self.control.reached(&step, self.t);
                self.gillespie.is_none().then(|| self.shell.count_step());
                self.end_if_done();
            },
        );
    }

    fn waiting(&self) -> Option<Value<'b>> {
        self.waiting
    }

    fn catch_up(&self) {
        let no = self.shell.b.mask(false);
        self.waiting.into_iter().for_each(|waiting| waiting.set(no));
        self.resume(no, no, None, None);
        self.end_if_done();
    }

    fn store_results(&self) {
        let (memory, end) = (self.shell.memory, (self.t, &self.y));
        let values = self.written.values(end);
        let store = |column, value| memory.store_at(memory.layout.end_states, column, value);
        self.written.each(&self.y, |state| self.y.get(state), &values, store);
        self.scan.iter().for_each(|scan| scan.store(end));
        self.gradients.iter().zip(&self.scan).for_each(|(gradients, scan)| gradients.store(scan, end));
        self.events.iter().for_each(MemberEvents::store);
        self.saves.iter().for_each(|saves| saves.finish(end, &values));
        memory.store_end_time(self.t);
    }
}

impl<'b> Integrator<'_, 'b> {
    fn end_if_done(&self) {
        let is_done = self.t.eq(self.shell.memory.end());
        self.shell.end_if(self.waiting.map_or(is_done, |waiting| is_done & !waiting), Status::Ok);
    }

    /// Lets a stochastic stepper take the steps that nothing needs to see.
    fn coast(&self) {
        if self.routines.scheme.is_stochastic() && !self.is_observed {
            let stop = self.schedule.map_or(self.shell.memory.end(), Schedule::stop);
            let stop = self.next_times().fold(stop, |stop, next| next.stop(stop));
            let next = self.saves.as_ref().map_or(stop, |saves| saves.next_time().min(stop));
            self.stepper
                .coast((self.t, &self.y), self.shell.memory.resolution(next).mul_add(-COASTING_MARGIN, next));
        }
    }

    /// Whether a reaction must fire at the member's time.
    pub(super) fn is_reaction_due(&self) -> Value<'b> {
        self.gillespie.as_ref().map_or(self.shell.b.mask(false), |gillespie| gillespie.is_due(self.t))
    }

    /// Prepares the stepper at a point that no step has led to, and gives the states' derivatives there.
    pub(super) fn restart(&self) -> Array<'b> {
        let rates = self.stepper.restart((self.t, &self.y));
        self.newton.as_ref().map(|newton| newton.derivatives(&rates)).unwrap_or(rates)
    }

    /// Fails a member whose pulse is so short that rounding its ends changes what it delivers.
    fn check_resolved(
        &self,
        schedule: &Schedule<'_, 'b>,
        step: &Step<'b>,
        attempt: &Attempt<'b>,
        ends_at_switch: Value<'b>,
    ) {
        let (b, memory) = (self.shell.b, self.shell.memory);
        let is_short =
            (step.end - schedule.start).abs().le(step.t.abs() * (UNRESOLVED_ROUNDINGS * b.float.epsilon()));
        b.when(ends_at_switch & is_short & schedule.start.ne(memory.start()), || {
            let matters = self.y.any(|state| {
                let (before, after) = (step.y.get(state), attempt.y.get(state));
                (after - before)
                    .abs()
                    .gt(memory.tolerance(state, before.apply(Op::MaxAbs, &[after])) * UNRESOLVED_CHANGE)
            });
            self.shell.end_if(matters, Status::StepTooSmall);
        });
    }

    /// Moves the member to the end of an accepted step.
    fn advance(&self, step: &Step<'b>, attempt: &Attempt<'b>) {
        self.t.set(step.end);
        self.gillespie.is_none().then(|| self.y.copy_from(&attempt.y));
        self.stepper.advance(attempt);
    }

    /// Whether a dose or a timed event is due at `t`.
    pub(super) fn is_due(&self, t: Value<'b>) -> Value<'b> {
        self.timetable.map_or(self.shell.b.mask(false), |timetable| timetable.next.is_due(t))
    }

    /// Whether an event's delay is over at `t`.
    pub(super) fn is_firing_due(&self, t: Value<'b>) -> Value<'b> {
        self.next_firing().map_or(self.shell.b.mask(false), |next| next.is_due(t))
    }

    fn next_firing(&self) -> Option<NextTime<'b>> {
        self.events.as_ref()?.next_firing()
    }

    /// The times that no step may pass, beside those of switches.
    fn next_times(&self) -> impl Iterator<Item = NextTime<'b>> {
        self.timetable.map(|timetable| timetable.next).into_iter().chain(self.next_firing())
    }

    /// Whether some triggers change only at the switches that the scan finds.
    pub(super) fn scans_triggers(&self) -> bool {
        self.scan.is_some() && self.events.as_ref().is_some_and(|events| events.plan.has_general_triggers())
    }

    /// The time before which a step that gets as far as `t` saves.
    fn save_limit(&self, t: Value<'b>) -> Value<'b> {
        self.next_times().fold(t, |limit, next| next.save_limit(limit))
    }

    /// Takes an accepted step that nothing observes.
    fn finish(&self, step: &Step<'b>, attempt: &Attempt<'b>, ends_at_switch: Value<'b>) {
        let b = self.shell.b;
        if let Some(saves) = &self.saves {
            let limit = self.save_limit(step.end);
            b.when(saves.is_due(limit), || {
                saves.save_before(step, &self.stepper.dense(step, attempt), limit)
            });
        }
        self.advance(step, attempt);
        // An explicit method has overwritten its first stage, and here needs no dense output.
        let dense = || self.stepper.dense(step, attempt);
        let dense = self.routines.scheme.is_stiff().then_some(&dense as _);
        let approach = Approach { step, dense, theta: b.real(1.0) };
        match self.waiting {
            Some(waiting) => waiting.set(self.is_due(self.t)),
            None => self.resume(b.mask(false), ends_at_switch, None, Some(&approach)),
        }
    }

    /// Takes an accepted step as far as events and scanned switches allow.
    fn follow(&self, step: &Step<'b>, attempt: &Attempt<'b>, ends_at_switch: Value<'b>) {
        let (b, dense) = (self.shell.b, self.stepper.dense(step, attempt));
        let search = self.events.as_ref().and_then(|events| Search::run(events, step, &dense));
        let limit = search.as_ref().map(Search::limit);
        let scanned = self.scan.as_ref().map(|scan| scan.run(step, &dense, limit));
        let (theta, time, is_cut) = match (&scanned, limit) {
            (Some(scanned), _) => {
                (scanned.theta(), scanned.is_cut.select(scanned.time, step.end), scanned.is_cut)
            }
            (None, limit) => {
                let theta = limit.unwrap_or(b.real(1.0));
                (theta, step.time(theta), b.mask(false))
            }
        };
        let is_cut = search.as_ref().map_or(is_cut, |search| is_cut | search.has_limit());
        self.gradients.iter().zip(&self.scan).for_each(|(it, scan)| it.follow(scan, step, &dense, theta));
        search.iter().for_each(|search| search.arrive(theta, is_cut));
        if let Some(saves) = &self.saves {
            let mut limit = is_cut.select(saves.just_before(step, time), self.save_limit(step.end));
            if let Some(is_strict) = search.as_ref().and_then(|search| search.ends_step_strictly_at(theta)) {
                let is_alone =
                    scanned.as_ref().map_or(b.mask(true), |it| !(it.is_at_event | it.is_at_switch));
                limit = (is_strict & is_alone).select(self.save_limit(time), limit);
            }
            saves.save_before(step, &dense, limit);
        }
        b.when(!is_cut, || self.advance(step, attempt));
        b.when(is_cut, || {
            self.t.set(time);
            self.y.fill(|state| dense.at(theta, state)[0]);
            for scanned in scanned.iter() {
                b.when(scanned.is_at_event | scanned.is_too_long, || self.control.interrupted(step, theta));
            }
            let at_switch = (scanned.as_ref().filter(|_| self.scans_triggers()))
                .map(|scanned| scanned.is_at_switch & theta.gt(step.resolution(b) * 64.0));
            for may_fire in search.iter().map(|search| search.ends_step_at(theta)).chain(at_switch) {
                b.when(may_fire, || self.control.interrupted(step, theta * TRIGGER_SPACING));
            }
        });
        let approach = Approach { step, dense: Some(&|| Dense(dense.0.clone())), theta };
        self.resume(is_cut, ends_at_switch & self.t.eq(step.end), scanned.as_ref(), Some(&approach));
    }
}
