//! Part of a step, with what is known of the watched functions at its ends.

use clotilla_codegen::ir::{Array, Builder, Type, Value};

/// The watched functions at one point, and their derivatives by the fraction θ of the step.
pub(super) struct Sample<'b>(pub(super) Array<'b>);

impl<'b> Sample<'b> {
    /// Variables for this many functions.
    pub(super) fn variables(b: &'b Builder, functions: usize) -> Self {
        Self(b.variables(Type::Real, 2 * functions))
    }

    pub(super) fn value(&self, function: Value<'b>) -> Value<'b> {
        self.0.get(function)
    }

    pub(super) fn rate(&self, function: Value<'b>) -> Value<'b> {
        self.0.get(function + self.0.len() / 2)
    }
}

/// The part of a step that a scan is looking at. Every field is a variable.
pub(super) struct Interval<'b> {
    /// The fraction of the step at which it starts.
    pub(super) start: Value<'b>,
    /// The fraction of the step at which it ends.
    pub(super) end: Value<'b>,
    pub(super) at_start: Sample<'b>,
    pub(super) at_end: Sample<'b>,
    /// For each function, a size below which it is only rounding.
    pub(super) noise: Array<'b>,
}

impl<'b> Interval<'b> {
    /// An interval of no length, at the start of a step, with room for this many functions.
    pub(super) fn new(b: &'b Builder, functions: usize) -> Self {
        let [start, end] = [(); 2].map(|()| b.variable(b.real(0.0)));
        let [at_start, at_end] = [(); 2].map(|()| Sample::variables(b, functions));
        Self { start, end, at_start, at_end, noise: b.variables(Type::Real, functions) }
    }

    pub(super) fn width(&self) -> Value<'b> {
        self.end - self.start
    }
}
