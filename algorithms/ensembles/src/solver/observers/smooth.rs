//! What is needed to follow a smooth function along a step: its derivative, rounding errors and bounds, and
//! those of the dense output that it is a function of.

use clotilla_codegen::expr::{Graph, Id, Input, Routine};
use clotilla_codegen::ir::{Builder, Op, Value};

use crate::solver::groups::{POINT, POINT_BOUNDS, TANGENT, TANGENT_BOUNDS};
use crate::solver::shell::Memory;
use crate::solver::steppers::{Dense, Step};

/// A value is taken to be rounding if it is within this many times the first-order bound on its error.
pub(crate) const NOISE: f64 = 8.0;

/// The dense output may be this many tolerances off near the start of a step.
const MAX_DENSE_ERROR: f64 = 1.5;

impl<'b> Step<'b> {
    /// About the fraction of the step that one unit of time is.
    pub(crate) fn per_time(&self) -> Value<'b> {
        self.h.abs().apply(Op::RoughReciprocal, &[])
    }

    /// Fractions of the step that are closer than this cannot be told apart.
    pub(crate) fn resolution(&self, b: &'b Builder) -> Value<'b> {
        (self.t.apply(Op::MaxAbs, &[self.end]) * self.per_time()).max_number(2.0) * b.float.epsilon()
    }

    /// The error of the time at `theta`, in roundings.
    pub(crate) fn time_error(&self, theta: Value<'b>) -> Value<'b> {
        (self.time(theta).abs() + (self.h * theta).abs()) * 0.5
    }
}

impl<'b> Dense<'b> {
    /// The error of a state anywhere in the step, in roundings.
    pub(crate) fn magnitude(&self, state: Value<'b>) -> Value<'b> {
        self.0[1..].iter().take(2).fold(self.0[0].get(state).abs(), |sum, term| sum + term.get(state).abs())
    }

    /// Gives the lower and upper bound of a state between two fractions of the step, and those of its
    /// derivative.
    pub(crate) fn bounds(
        &self,
        b: &'b Builder,
        start: Value<'b>,
        end: Value<'b>,
    ) -> impl Fn(Value<'b>) -> [Value<'b>; 4] {
        let (middle, radius) = ((start + end) * 0.5, (end - start) * 0.5);
        move |state| {
            // The greatest that the state's second derivative can be, anywhere in the step.
            let terms = (2..).zip(&self.0[2..]);
            let curvature =
                b.combine(terms.map(|(power, term)| (f64::from(power * (power - 1)), term.get(state).abs())));
            let ([value, rate], rate_change) = (self.at(middle, state), curvature * radius);
            let change = rate_change.mul_add(0.5, rate.abs()) * radius;
            [value - change, value + change, rate - rate_change, rate + rate_change]
        }
    }

    /// Whether the step is too long for this dense output of all states to be within the tolerances at
    /// `theta`.
    ///
    /// The error control measures a state at the step's end, and the dense output's error falls as θ² from
    /// there. A state that grows faster than that from nothing is less accurate early in the step.
    pub(crate) fn is_too_long_for(&self, b: &'b Builder, memory: Memory<'b>, theta: Value<'b>) -> Value<'b> {
        self.0[0].any(|state| {
            let [there, at_end] = [theta, b.real(1.0)].map(|theta| {
                let terms = self.0.iter().rev().map(|term| term.get(state).abs());
                memory.tolerance(state, terms.fold(b.real(0.0), |sum, term| sum.mul_add(theta, term)))
            });
            (at_end * theta * theta).gt(there * MAX_DENSE_ERROR)
        })
    }
}

/// The entry of [`TANGENT`] that goes with an input, if that is an entry of [`POINT`].
fn tangent(graph: &mut Graph, input: Input) -> Option<Id> {
    let Input::Variable(POINT, place) = input else { return None };
    Some(graph.input(Input::Variable(TANGENT, place)))
}

/// `functions`, and then their derivatives along the tangent.
pub(crate) fn with_derivatives(graph: &mut Graph, functions: &[Id]) -> Vec<Id> {
    let (rates, zero) = (graph.derive(&graph.needed(functions), functions, tangent), graph.constant(0.0));
    functions.iter().copied().chain(rates.into_iter().map(|rate| rate.unwrap_or(zero))).collect()
}

/// From a point and its errors in roundings, gives each function's error in roundings.
pub(crate) fn errors(graph: &mut Graph, functions: &[Id]) -> Routine {
    let errors = graph.bound_errors(functions, tangent);
    Routine::new(graph, &errors)
}

/// Gives what an [`Enclosure`](super::Enclosure) reads. `time` is the place of the time in a point.
pub(crate) fn enclosure(graph: &mut Graph, functions: &[Id], time: usize) -> Routine {
    let outputs = with_derivatives(graph, functions);
    let enclosure = graph.enclose(&outputs, |input| match input {
        Input::Variable(POINT, place) => Some(POINT_BOUNDS.map(|group| Input::Variable(group, place))),
        // The time changes at one rate throughout a step.
        Input::Variable(TANGENT, place) if place == time => {
            Some([Input::Variable(TANGENT_BOUNDS[0], place); 2])
        }
        Input::Variable(TANGENT, place) => Some(TANGENT_BOUNDS.map(|group| Input::Variable(group, place))),
        _ => None,
    });
    Routine::new(
        graph,
        &[enclosure.bounds.as_flattened(), &[enclosure.nonlinearity, enclosure.may_jump]].concat(),
    )
}
