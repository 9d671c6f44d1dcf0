//! The code of one shape of relation, and the side of zero that a member keeps for each relation.
//!
//! A side is kept, and not computed afresh, since an expression that has just crossed zero may round either
//! way.

use clotilla_codegen::expr::{Group, Input, Node, Pattern, Routine};
use clotilla_codegen::ir::{Array, Value};

use super::conditions::{Kind, Role};
use crate::solver::groups::{POINT, TANGENT, TIME};
use crate::solver::observers::smooth;
use crate::solver::system::System;

/// The sides of a relation. It holds if its side is positive, and held just before if its size is 1.
pub(super) mod side {
    pub(crate) const TRUE: f64 = 1.0;
    /// It has just become true, and its expression is still zero.
    pub(crate) const RISEN: f64 = 0.5;
    pub(crate) const FALSE: f64 = 0.0;
    /// A `when` has just fired, and a `set` has put it on the false side, perhaps only by rounding.
    pub(crate) const RESET: f64 = -0.25;
    /// It was turned back as it became true, and is not yet clear of zero. Sinking through is `chatter`.
    pub(crate) const RETURNING: f64 = -0.5;
    /// It has just become false, and its expression is still zero.
    pub(crate) const FALLEN: f64 = -1.0;

    /// A value that is positive if a relation on this `side` held just before.
    pub(crate) fn before(side: super::Value<'_>) -> super::Value<'_> {
        side.abs() - 0.75
    }
}

/// The routines of a shape. They read its states and then the time as a [`POINT`], and its other columns.
pub(super) struct Relation {
    pub(super) kind: Kind,
    /// Whether the expression can be NaN where its states are not.
    pub(super) may_be_undefined: bool,
    /// The column of each state in a point.
    pub(super) states: Vec<usize>,
    /// From a point and its tangent, gives the expression and its derivative.
    pub(super) sample: Routine,
    /// From a point and its errors in roundings, gives the expression's error in roundings.
    pub(super) errors: Routine,
    /// Bounds the expression and its derivative, from the bounds of a point and of its tangent.
    pub(super) enclosure: Routine,
}

/// The group that a column reads, if it reads variables.
pub(super) fn group_of(column: &[Node]) -> Option<Group> {
    if let Node::Input(Input::Variable(group, _)) = column[0] { Some(group) } else { None }
}

impl Relation {
    pub(super) fn new(kind: Kind, Pattern { graph, root, columns, .. }: &mut Pattern) -> Self {
        let states = Vec::from_iter((0..columns.len()).filter(|&it| group_of(&columns[it]) == Some(POINT)));
        let expression = graph.rename_inputs(&[*root], |input| match input {
            Input::Variable(_, column) if let Ok(place) = states.binary_search(&column) => {
                Input::Variable(POINT, place)
            }
            Input::Variable(_, column) if group_of(&columns[column]) == Some(TIME) => {
                Input::Variable(POINT, states.len())
            }
            _ => input,
        });
        let outputs = smooth::with_derivatives(graph, &expression);
        Self {
            kind,
            may_be_undefined: graph.may_be_undefined()[expression[0].index()],
            sample: Routine::new(graph, &outputs),
            errors: smooth::errors(graph, &expression),
            enclosure: smooth::enclosure(graph, &expression, states.len()),
            states,
        }
    }

    /// About how many operations it takes to bound the expression over a whole step.
    pub(super) fn bound_operations(&self) -> usize {
        self.enclosure.operations() / 2 + 16 * self.states.len() + 8
    }

    /// About how many operations it takes to search one interval of a step.
    pub(super) fn interval_operations(&self) -> usize {
        self.sample.operations()
            + self.errors.operations()
            + self.enclosure.operations()
            + 40 * self.states.len()
            + 80
    }

    /// Whether the relation holds where its expression has this `value`.
    pub(super) fn holds<'b>(&self, value: Value<'b>) -> Value<'b> {
        match self.kind {
            Kind { is_negated: false, is_closed, .. } => {
                if is_closed {
                    value.ge(0.0)
                } else {
                    value.gt(0.0)
                }
            }
            Kind { is_closed, .. } => !if is_closed { value.lt(0.0) } else { value.le(0.0) },
        }
    }

    /// Whether it reads no state and is false at its root, as `t > 10` is.
    pub(super) fn is_strict_in_time(&self) -> bool {
        self.states.is_empty() && !self.kind.is_closed
    }

    /// Whether it is one direction of a `when`.
    pub(super) fn is_crossing(&self) -> bool {
        matches!(self.kind.role, Role::Crossing { .. })
    }

    /// The side of a relation that was on the side `old`, and has been moved to the time `t` and these
    /// `entries` in its columns.
    pub(super) fn side_at<'b>(
        &self,
        system: &System<'b>,
        t: Value<'b>,
        entries: &[Value<'b>],
        old: Value<'b>,
    ) -> Value<'b> {
        let (b, value, point) = (system.b, self.value(system, t, entries), self.point(t, entries));
        let errors = point.iter().map(|entry| entry.abs()).collect();
        let is_near = value.abs().le(self.noise(system, entries, [point, errors]));
        let (has_risen, holds) = (is_near & old.eq(side::RISEN), self.holds(value));
        if self.is_crossing() {
            // A `when` that is put at zero must get clear of it before it can fire.
            let at_zero = (has_risen | old.eq(side::FALLEN)).select(old, side::TRUE);
            let if_false =
                (old.eq(side::RISEN) | old.eq(side::RESET)).select(b.real(side::RESET), side::FALSE);
            return is_near.select(at_zero, holds.select(b.real(side::TRUE), if_false));
        }
        holds.select(has_risen.select(old, side::TRUE), side::FALSE)
    }

    /// A size below which the expression is only rounding, at a point that has these errors in roundings.
    pub(super) fn noise<'b>(
        &self,
        system: &System<'b>,
        entries: &[Value<'b>],
        [point, errors]: [Vec<Value<'b>>; 2],
    ) -> Value<'b> {
        let error =
            Self::evaluate(system, &self.errors, entries, &[(POINT, point), (TANGENT, errors)]).get(0);
        error.is_finite().select(error * (smooth::NOISE * system.b.float.epsilon()), 0.0)
    }

    fn point<'b>(&self, t: Value<'b>, entries: &[Value<'b>]) -> Vec<Value<'b>> {
        self.states.iter().map(|&column| entries[column]).chain([t]).collect()
    }

    /// Evaluates one of its routines, with `entries` in its columns.
    pub(super) fn evaluate<'b>(
        system: &System<'b>,
        routine: &Routine,
        entries: &[Value<'b>],
        points: &[(Group, Vec<Value<'b>>)],
    ) -> Array<'b> {
        let b = system.b;
        let lists: Vec<_> = points.iter().map(|(group, point)| (*group, b.list(point))).collect();
        let entries = b.list(entries);
        let arguments =
            lists.iter().map(|(group, list)| (*group, list)).chain([(Pattern::COLUMNS, &entries)]);
        b.with_unrolling(true, || system.evaluate(routine, &Vec::from_iter(arguments)))
    }

    /// The expression at the time `t`, with `entries` in its columns.
    pub(super) fn value<'b>(&self, system: &System<'b>, t: Value<'b>, entries: &[Value<'b>]) -> Value<'b> {
        let point = self.point(t, entries);
        Self::evaluate(system, &self.sample, entries, &[(POINT, point.clone()), (TANGENT, point)]).get(0)
    }
}
