//! The right side of the equations, as a stepper sees it.

use clotilla_codegen::expr::Routine;
use clotilla_codegen::ir::{Array, Value};
use clotilla_models::{STATES, TIME};

use super::system::{Function, System};

/// A time, and the states at that time.
pub(crate) type Point<'a, 'b> = (Value<'b>, &'a Array<'b>);

/// The states' derivatives, and other functions of the same arguments such as their Jacobian.
pub(crate) struct RightSide<'a, 'b> {
    pub(crate) system: &'a System<'b>,
    rates: Function<'b>,
}

impl<'a, 'b> RightSide<'a, 'b> {
    pub(crate) fn new(system: &'a System<'b>, rates: &'b Routine) -> Self {
        Self { system, rates: system.function(rates, &[]) }
    }

    /// Prepares another routine of the time and the states for [`call`](Self::call).
    pub(crate) fn function(&self, routine: &'b Routine) -> Function<'b> {
        self.system.function(routine, &[])
    }

    pub(crate) fn call(&self, function: &Function<'b>, (t, y): Point<'_, 'b>) -> Array<'b> {
        self.system.call(function, &[(TIME, &self.system.b.map(1, |_| t)), (STATES, y)])
    }

    /// The states' derivatives at a point.
    pub(crate) fn rates(&self, at: Point<'_, 'b>) -> Array<'b> {
        self.call(&self.rates, at)
    }
}
