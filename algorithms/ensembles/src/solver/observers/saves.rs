//! Saving the states at given times.
//!
//! A time is saved only once a step has passed it. One at the very end of a step is thus left to
//! the next, or to the member's end, and sees what any event there has done.

use super::carried::Carried;
use super::step::{Dense, Step};
use super::system::{Point, System};
use super::{data, word};
use clotilla_codegen::ir::{Op, Space, Value};

/// A saved time within this many roundings of an event's time counts as that time.
const SLACK: f64 = 8.0;

pub(super) struct Saves<'a, 'b> {
    system: &'a System<'b>,
    /// The number of the next time to save.
    next: Value<'b>,
    count: Value<'b>,
    first: Value<'b>,
}

impl<'a, 'b> Saves<'a, 'b> {
    pub(super) fn new(system: &'a System<'b>, carried: &Carried<'b>) -> Self {
        let b = system.b;
        Self {
            system,
            next: carried.variable(b.int(0)),
            count: b.word(word::SAVES),
            first: b.word(word::SAVES_AT).spread(),
        }
    }

    fn time(&self) -> Value<'b> {
        self.system.b.data(self.first + self.next)
    }

    /// How far the next time is beyond `t`, along the integration.
    fn lead(&self, t: Value<'b>) -> Value<'b> {
        (self.time() - t) * self.system.b.data(data::DIRECTION)
    }

    /// Whether a time that is not yet saved comes before `t`.
    pub(super) fn is_due(&self, t: Value<'b>) -> Value<'b> {
        self.lead(t).lt(0.0)
    }

    /// A little before `t`, which is the time of an event in `step`.
    pub(super) fn just_before(&self, step: &Step<'b>, t: Value<'b>) -> Value<'b> {
        let b = self.system.b;
        (step.t.apply(Op::MaxAbs, &[step.end]) * b.data(data::DIRECTION))
            .mul_add(-SLACK * b.precision.epsilon(), t)
    }

    fn save(&self, value: impl Fn(Value<'b>) -> Value<'b>) {
        let (b, layout) = (self.system.b, self.system.layout);
        let first = self.next * layout.states + layout.saved(0);
        b.each(0, layout.states, |state| b.store(Space::Result, first + state.spread(), value(state)));
        self.next.set(self.next + 1);
    }

    /// Saves the times in `step` before `limit`.
    pub(super) fn save_before(&self, step: &Step<'b>, dense: &Dense<'b>, limit: Value<'b>) {
        self.system.b.repeat(
            self.count,
            || self.is_due(limit),
            || {
                let theta = ((self.time() - step.t) / step.h).max(0.0);
                self.save(|state| dense.at(theta, state)[0]);
            },
        );
    }

    /// Saves the remaining times of a member that has ended. Those that it did not reach are absent.
    pub(super) fn finish(&self, (t, y): Point<'_, 'b>) {
        let b = self.system.b;
        b.repeat(
            self.count,
            || self.next.lt(self.count.spread()),
            || {
                let was_reached = self.lead(t).le(t.abs() * (SLACK * b.precision.epsilon()));
                self.save(|state| was_reached.select(y.get(state), f64::NAN));
            },
        );
    }
}
