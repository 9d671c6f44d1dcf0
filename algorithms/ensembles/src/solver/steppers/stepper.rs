//! What every method does in a step.

use super::system::Point;
use clotilla_codegen::ir::{Array, Value};

/// A step from the states `y` at `t`.
pub(super) struct Step<'b> {
    pub(super) t: Value<'b>,
    pub(super) end: Value<'b>,
    /// Exactly `end − t`, so that rounding the time does not put it out of step with the states.
    pub(super) h: Value<'b>,
    pub(super) y: Array<'b>,
}

impl<'b> Step<'b> {
    /// The time of a stage, which is never beyond the end.
    pub(super) fn stage_time(&self, place: f64) -> Value<'b> {
        if place == 1.0 { self.end } else { self.h.mul_add(place, self.t) }
    }

    /// The time at a fraction θ of the step.
    pub(super) fn time(&self, theta: Value<'b>) -> Value<'b> {
        let time = self.h.mul_add(theta, self.t);
        (theta.lt(1.0) & ((self.end - time) * self.h.sign()).gt(0.0)).select(time, self.end)
    }
}

pub(super) struct Attempt<'b> {
    /// The states at the step's end.
    pub(super) y: Array<'b>,
    /// Their estimated errors.
    pub(super) error: Array<'b>,
    /// Whether the arithmetic could be trusted.
    pub(super) is_sound: Value<'b>,
    pub(super) stages: Vec<Array<'b>>,
}

pub(super) trait Stepper<'b> {
    /// The power of a step's length that its estimated error grows with.
    fn error_order(&self) -> f64;

    /// Prepares to step from a point that no step has led to, and gives the derivative there.
    fn restart(&self, at: Point<'_, 'b>) -> Array<'b>;

    fn attempt(&self, step: &Step<'b>) -> Attempt<'b>;

    /// Does what only an accepted step needs.
    fn accept(&self, _step: &Step<'b>, _attempt: &mut Attempt<'b>) {}

    fn dense(&self, step: &Step<'b>, attempt: &Attempt<'b>) -> Dense<'b>;

    /// Prepares to step on from the end of an accepted step.
    fn advance(&self, _attempt: &Attempt<'b>) {}
}

/// The states along a step, as the terms in 1, θ, θ² and so on of a polynomial.
pub(super) struct Dense<'b>(pub(super) Vec<Array<'b>>);

impl<'b> Dense<'b> {
    /// A state and its derivative by θ.
    pub(super) fn at(&self, theta: Value<'b>, state: Value<'b>) -> [Value<'b>; 2] {
        let term = |power: usize| self.0[power].get(state);
        let degree = self.0.len() - 1;
        let highest = term(degree);
        let first = [highest.mul_add(theta, term(degree - 1)), highest];
        (0..degree - 1).rev().fold(first, |[value, rate], power| {
            [value.mul_add(theta, term(power)), rate.mul_add(theta, value)]
        })
    }
}
