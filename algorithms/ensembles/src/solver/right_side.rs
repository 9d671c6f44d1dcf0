//! The right side of the equations, as a stepper sees it: smooth, with every switch frozen.

use clotilla_codegen::expr::Routine;
use clotilla_codegen::ir::{Array, Value};

use super::groups::{STATES, TIME};
use super::switches::Schedule;
use super::system::{Arguments, Function, System};

/// A time, and the states at that time.
pub(crate) type Point<'a, 'b> = (Value<'b>, &'a Array<'b>);

/// The states' derivatives, and other functions of the same arguments such as their Jacobian.
pub(crate) struct RightSide<'a, 'b> {
    pub(crate) system: &'a System<'b>,
    /// The values that are held between switches.
    held: Arguments<'a, 'b>,
    /// The segment of time that evaluations must keep inside, if they could be undefined at its ends.
    segment: Option<&'a Schedule<'a, 'b>>,
    rates: Function<'b>,
}

impl<'a, 'b> RightSide<'a, 'b> {
    pub(crate) fn new(
        system: &'a System<'b>,
        rates: &'b Routine,
        held: Arguments<'a, 'b>,
        segment: Option<&'a Schedule<'a, 'b>>,
    ) -> Self {
        Self { system, held, segment, rates: system.rates(rates, held) }
    }

    /// The same, with other `rates` of the same arguments.
    pub(crate) fn with_rates(&self, rates: &'b Routine) -> Self {
        Self::new(self.system, rates, self.held, self.segment)
    }

    /// Prepares some outputs of another routine of the time and the states, for [`call`](Self::call).
    pub(crate) fn function(&self, routine: &'b Routine, outputs: Vec<usize>) -> Function<'b> {
        self.system.matrix_function(routine, outputs, self.held)
    }

    pub(crate) fn call(&self, function: &Function<'b>, at: Point<'_, 'b>) -> Array<'b> {
        self.call_with(function, at, &[])
    }

    fn call_with(
        &self,
        function: &Function<'b>,
        (t, y): Point<'_, 'b>,
        more: Arguments<'_, 'b>,
    ) -> Array<'b> {
        let time = self.system.b.list(&[self.segment.map_or(t, |segment| segment.inside(t))]);
        self.system.call(function, &[&[(TIME, &time), (STATES, y)], more].concat())
    }

    /// The states' derivatives at a point.
    pub(crate) fn rates(&self, at: Point<'_, 'b>) -> Array<'b> {
        self.call(&self.rates, at)
    }

    /// As [`rates`](Self::rates), for a right side that has `more` arguments.
    pub(crate) fn rates_with(&self, at: Point<'_, 'b>, more: Arguments<'_, 'b>) -> Array<'b> {
        self.call_with(&self.rates, at, more)
    }
}
