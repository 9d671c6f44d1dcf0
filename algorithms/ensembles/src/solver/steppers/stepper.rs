//! What every method does in a step.

use clotilla_codegen::ir::{Array, Value};

use crate::solver::right_side::Point;

/// A step from the states `y` at the time `t` to the time `end`.
pub(crate) struct Step<'b> {
    pub(crate) t: Value<'b>,
    pub(crate) end: Value<'b>,
    /// Exactly `end − t`, so that the states advance by just as much as the rounded time does.
    pub(crate) h: Value<'b>,
    pub(crate) y: Array<'b>,
}

impl<'b> Step<'b> {
    /// The time of a stage at a constant `fraction` of the step. It is never beyond the end.
    pub(crate) fn stage_time(&self, fraction: f64) -> Value<'b> {
        if fraction == 1.0 { self.end } else { self.h.mul_add(fraction, self.t) }
    }

    /// The time at a fraction θ of the step.
    pub(crate) fn time(&self, theta: Value<'b>) -> Value<'b> {
        let time = self.h.mul_add(theta, self.t);
        (theta.lt(1.0) & ((self.end - time) * self.h.sign()).gt(0.0)).select(time, self.end)
    }
}

/// What a method made of a [`Step`].
pub(crate) struct Attempt<'b> {
    /// The states at the step's end.
    pub(crate) y: Array<'b>,
    /// The estimated error of each state.
    pub(crate) error: Array<'b>,
    /// False if the attempt must be rejected whatever its error, as after a bad pivot.
    pub(crate) is_reliable: Value<'b>,
    pub(crate) stages: Vec<Array<'b>>,
}

/// A method of integration. Each of these functions emits code.
pub(crate) trait Stepper<'b> {
    /// The power of a step's length that its estimated error grows with.
    fn error_order(&self) -> f64;

    /// Prepares to step from a point that no step has led to, and gives the derivative there.
    fn restart(&self, at: Point<'_, 'b>) -> Array<'b>;

    /// Computes a step, which may then be accepted or rejected.
    fn attempt(&self, step: &Step<'b>) -> Attempt<'b>;

    /// Does what only an accepted step needs.
    fn accept(&self, _step: &Step<'b>, _attempt: &mut Attempt<'b>) {}

    /// The dense output of an accepted step.
    fn dense(&self, step: &Step<'b>, attempt: &Attempt<'b>) -> Dense<'b>;

    /// Prepares to step on from the end of an accepted step.
    fn advance(&self, _attempt: &Attempt<'b>) {}

    /// Moves the variables of a point on, by any number of steps that nothing follows and that end before
    /// `horizon`. They must give what attempts would.
    fn coast(&self, _at: Point<'_, 'b>, _horizon: Value<'b>) {}
}

/// The states along a step, as the terms in 1, θ, θ² and so on of a polynomial.
pub(crate) struct Dense<'b>(pub(crate) Vec<Array<'b>>);

impl<'b> Dense<'b> {
    /// A state and its derivative by θ.
    pub(crate) fn at(&self, theta: Value<'b>, state: Value<'b>) -> [Value<'b>; 2] {
        let term = |power: usize| self.0[power].get(state);
        let degree = self.0.len() - 1;
        let highest = term(degree);
        let first = [highest.mul_add(theta, term(degree - 1)), highest];
        (0..degree - 1).rev().fold(first, |[value, rate], power| {
            [value.mul_add(theta, term(power)), rate.mul_add(theta, value)]
        })
    }
}
