//! Firing events, each once for each crossing.
//!
//! An event knows which side of zero it is on: 1 or −1. When it has just fired, or starts at zero,
//! its side is 0 until its function is clear of rounding. If its `set` has turned it back, as at a
//! bounce, the side is half of the one that it must return to. Sinking the other way is `chatter`.

use clotilla_codegen::ir::{Array, Value};
use clotilla_models::{Direction, STATES, TIME};

use super::observed::Observed;
use super::scan::{Change, Interval, Sample, Scan};
use crate::Status;
use crate::solver::shell::{Checkpoint, Shell};
use crate::solver::steppers::Step;
use crate::solver::system::System;

/// An event that sets states again within this many roundings of the time is piling up.
const TOO_SOON: f64 = 8.0;

struct Record<'b> {
    count: Value<'b>,
    first: Value<'b>,
    last: Value<'b>,
}

pub(crate) struct Events<'a, 'b> {
    system: &'a System<'b>,
    observed: &'a Observed,
    /// Of the events, and then of the switches.
    sides: Vec<Value<'b>>,
    records: Vec<Record<'b>>,
}

/// The events during one step.
pub(crate) struct Firing<'a, 'b> {
    events: &'a Events<'a, 'b>,
    scan: &'a Scan<'a, 'b>,
    /// For each event that fired at the latest interval's end, the side that it came from, or else 0.
    came_from: Vec<Value<'b>>,
}

impl<'a, 'b> Events<'a, 'b> {
    pub(crate) fn new(system: &'a System<'b>, observed: &'a Observed, checkpoint: &Checkpoint<'b>) -> Self {
        let (b, never) = (system.b, || checkpoint.variable(system.b.real(f64::NAN)));
        let record = |_| Record { count: checkpoint.variable(b.int(0)), first: never(), last: never() };
        let sides = (0..observed.crossings()).map(|_| checkpoint.variable(b.real(0.0))).collect();
        Self { system, observed, sides, records: observed.events.iter().map(record).collect() }
    }

    pub(crate) fn begin(&'a self, scan: &'a Scan<'a, 'b>) -> Firing<'a, 'b> {
        for (index, &side) in self.sides.iter().enumerate() {
            let value = scan.here.values[index];
            side.set((side.eq(0.0) & value.abs().gt(scan.noise[index])).select(value.sign(), side));
        }
        let b = self.system.b;
        Firing {
            events: self,
            scan,
            came_from: self.records.iter().map(|_| b.variable(b.real(0.0))).collect(),
        }
    }

    pub(crate) fn store(&self) {
        let (memory, layout) = (self.system.memory, self.system.memory.layout);
        for (event, record) in self.records.iter().enumerate() {
            memory.store(layout.event_counts.at(event), record.count);
            memory.store(layout.event_firsts.at(event), record.first);
            memory.store(layout.event_lasts.at(event), record.last);
        }
    }

    fn sets_states(&self, index: usize) -> bool {
        self.observed.events.get(index).is_some_and(|event| !event.states.is_empty())
    }
}

impl<'b> Firing<'_, 'b> {
    pub(crate) fn crossings(&self, sample: &Sample<'b>) -> Vec<Change<'b>> {
        (0..self.events.sides.len()).map(|index| self.crossing(index, sample)).collect()
    }

    fn crossing(&self, index: usize, sample: &Sample<'b>) -> Change<'b> {
        let side = self.events.sides[index];
        let distance = sample.values[index] * side;
        let is_armed = match self.events.observed.events.get(index).map(|event| event.direction) {
            // Strictly past it, so that the next interval starts on the new branch.
            None => return Change { has_happened: distance.lt(0.0), distance },
            Some(Direction::Up) => side.eq(-1.0),
            Some(Direction::Down) => side.eq(1.0),
            Some(Direction::Both) => side.abs().eq(1.0),
        };
        if !self.events.sets_states(index) {
            return Change { has_happened: is_armed & distance.le(0.0), distance };
        }
        let is_returning = side.abs().eq(0.5);
        let distance = is_returning.select(distance + self.scan.noise[index], distance);
        let is_sinking = is_returning & (sample.rates[index] * side).lt(0.0);
        Change { has_happened: (is_armed | is_sinking) & distance.le(0.0), distance }
    }

    /// Records the events at the end of `interval`. Returns whether the step must end there.
    pub(crate) fn record(
        &self,
        step: &Step<'b>,
        interval: &Interval<'_, 'b>,
        shell: &Shell<'b>,
    ) -> Value<'b> {
        let (events, b) = (self.events, self.events.system.b);
        let (time, mut halts) = (step.time(interval.end), b.mask(false));
        for (index, &side) in events.sides.iter().enumerate() {
            let (value, mut fires) =
                (interval.after.values[index], self.crossing(index, interval.after).has_happened);
            let mut is_clear = value.abs().gt(self.scan.noise[index]);
            let mut kept = fires.select(b.real(0.0), side);
            if let Some((event, record)) = events.observed.events.get(index).zip(events.records.get(index)) {
                if event.stops || events.sets_states(index) {
                    halts = halts | fires;
                }
                if events.sets_states(index) {
                    let is_too_soon =
                        (time - record.last).abs().le(time.abs() * (TOO_SOON * b.float.epsilon()));
                    let (is_returning, reached) = (side.abs().eq(0.5), fires);
                    fires = reached & !(is_returning | is_too_soon);
                    shell.end_if(reached & !fires, Status::Chatter);
                    is_clear = is_clear & (!is_returning | (value * side).gt(0.0));
                    kept = fires.select(b.real(0.0), side);
                }
                self.came_from[index].set(fires.select(side, 0.0));
                record.first.set((fires & record.count.eq(0)).select(time, record.first));
                record.last.set(fires.select(time, record.last));
                record.count.set(fires.select(record.count + 1, record.count));
            }
            side.set(is_clear.select(value.sign(), kept));
        }
        halts
    }

    /// Carries out the events that ended the step, at `t`.
    pub(crate) fn act(&self, t: Value<'b>, y: &Array<'b>, shell: &Shell<'b>) {
        let (system, b) = (self.events.system, self.events.system.b);
        let fired = || self.events.observed.events.iter().zip(self.came_from.iter().map(|side| side.ne(0.0)));
        for (event, fired) in fired().filter(|(event, _)| !event.states.is_empty()) {
            b.when(fired, || {
                let values = system.evaluate(&event.values, &[(TIME, &b.map(1, |_| t)), (STATES, y)]);
                let are_finite = system.is_finite(&values);
                shell.end_if(!are_finite, Status::NotFinite);
                b.when(are_finite, || {
                    event
                        .states
                        .iter()
                        .enumerate()
                        .for_each(|(index, &state)| y.set(state, values.get(index)))
                });
            });
        }
        fired().filter(|(event, _)| event.stops).for_each(|(_, fired)| shell.end_if(fired, Status::Stopped));
    }

    /// Finds each side again after [`act`](Self::act), from the functions as they are `now`.
    pub(crate) fn settle(&self, now: &Sample<'b>) {
        let (b, then) = (self.events.system.b, &self.scan.here);
        for (index, &side) in self.events.sides.iter().enumerate() {
            let (value, rates) = (now.values[index], [then.rates[index], now.rates[index]]);
            let [was_leaving, is_leaving] = rates.map(|rate| (rate * side).lt(0.0));
            // Being moved across zero is no crossing, and nor is being set going from it.
            let is_lost = side.abs().eq(0.5).select(is_leaving & !was_leaving, (value * side).le(0.0));
            let mut settled = is_lost.select(b.real(0.0), side);
            if let Some(&origin) = self.came_from.get(index) {
                let [was_leaving, is_leaving] = rates.map(|rate| (rate * origin).lt(0.0));
                let is_near = value.abs().le(then.values[index].abs().mul_add(2.0, self.scan.noise[index]));
                let near = (was_leaving & !is_leaving).select(origin * 0.5, 0.0);
                settled = origin.ne(0.0).select(is_near.select(near, value.sign()), settled);
            }
            side.set(settled);
        }
    }
}
