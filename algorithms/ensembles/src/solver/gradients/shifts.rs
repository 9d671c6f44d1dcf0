//! How the times of switches and events move with the names.
//!
//! By the implicit function theorem, the time of a root of the argument c moves by −(∂c/∂p) / (dc/dt). A root
//! counts as being here if c is within rounding of its threshold, so nothing depends on how the solver found it.

use std::collections::HashMap;

use clotilla_codegen::Function::*;
use clotilla_codegen::expr::{Graph, Id, Input, Routine, Symbol, Symbols};
use clotilla_codegen::ir::TablePart;

use super::roots::{Firing, Roots, Threshold};
use super::sensitivities::{Sensitivities, Time, may_be_infinite};
use crate::solver::groups::{BIAS, DUE_SHIFTS, MOMENT, OFFSETS, SIZES, STATES, TANGENT, TIME};

/// An argument is at its threshold if it is within this many times the first-order bound on its error.
pub(super) const ROUNDINGS: f64 = 64.0;

/// The places in the group [`MOMENT`], for the routines of roots.
#[derive(Clone, Copy)]
pub(super) enum Moment {
    /// The error of the time, in roundings.
    TimeError,
    /// The end of the span less its start.
    Span,
    /// How long ago the last jump was.
    Elapsed,
}

/// The routines that [`jumps`](super::jumps) calls. Each reads the time, the states and the group [`OFFSETS`].
pub(super) struct RootCode {
    /// Gives the velocity of each state. That of an algebraic one is its entry in the group [`BIAS`].
    pub(super) velocities: Routine,
    /// From the velocities, gives the offset that takes each switch past its root if that is here, and
    /// otherwise zero. Then gives for each whether it has yet to be passed.
    pub(super) offsets: Routine,
    /// From the velocities, gives a row for each switch, each event and each dosed state, and one for the
    /// ends of infusions. A row has whether it knows a shift, and then that for each name that has one.
    pub(super) shifts: Routine,
}

/// What [`RootCode`] must know of the rest of the sweep.
pub(super) struct Context<'a> {
    pub(super) sensitivities: &'a Sensitivities,
    pub(super) rates: &'a [Id],
    pub(super) is_algebraic: &'a [bool],
    /// Whether velocities are corrected by the group [`BIAS`].
    pub(super) is_stiff: bool,
    /// For each name, the place of its first entry in the group [`DUE_SHIFTS`], if it has any.
    pub(super) due_shifts: &'a [Option<usize>],
    /// How many states can be dosed, and how many targets the timetable has in all.
    pub(super) targets: [usize; 2],
    pub(super) epsilon: f64,
}

impl RootCode {
    pub(super) fn new(graph: &mut Graph, roots: &Roots, context: &Context<'_>) -> Self {
        let [rates, arguments] = roots.with_offsets(graph, context.rates);
        let velocity = |(state, rate): (usize, Id)| match (context.is_algebraic[state], context.is_stiff) {
            (true, _) => graph.input(Input::Variable(BIAS, state)),
            (false, true) => {
                let bias = graph.input(Input::Variable(BIAS, state));
                graph.apply(Add, &[rate, bias])
            }
            (false, false) => rate,
        };
        let velocities = Vec::from_iter(rates.into_iter().enumerate().map(velocity));

        let (needed, may_be_infinite) = (graph.needed(&arguments), may_be_infinite(graph));
        let speeds =
            graph.derive_saturating(&needed, &arguments, &may_be_infinite, |graph, input| match input {
                Input::Variable(STATES, state) => Some(graph.input(Input::Variable(TANGENT, state))),
                _ => (input == Input::Variable(TIME, 0)).then(|| graph.constant(1.0)),
            });
        let errors = graph.bound_errors(&arguments, |graph, input| {
            let symbols = Symbols::new(graph);
            let time_error = symbols.input(Input::Variable(MOMENT, Moment::TimeError as usize));
            let Input::Variable(STATES, state) = input else {
                return (input == Input::Variable(TIME, 0)).then_some(time_error.id);
            };
            let [value, size, velocity] =
                [STATES, SIZES, TANGENT].map(|group| symbols.input(Input::Variable(group, state)));
            Some((value.abs() + size + velocity.abs() * time_error).id)
        });
        let partials = context.sensitivities.scaled(graph, &arguments, Time::Fixed);
        let shifting = context.sensitivities.shifting();
        let in_conditions =
            graph.needed(&Vec::from_iter(roots.firings.iter().filter_map(|it| it.0.condition())));

        let symbols = &Symbols::new(graph);
        let [span, elapsed] =
            [Moment::Span, Moment::Elapsed].map(|it| symbols.input(Input::Variable(MOMENT, it as usize)));
        let (mut offsets, mut unpassed, mut crossings) = (Vec::new(), Vec::new(), Vec::new());
        for (number, root) in roots.all.iter().enumerate() {
            let distance = distance(symbols.of(arguments[number]), root.threshold);
            let speed = speeds[number].map_or(symbols.constant(0.0), |speed| symbols.of(speed));
            let window = symbols.of(errors[number]) * (ROUNDINGS * context.epsilon);
            // An argument that rests at its threshold does not cross it.
            let nearness = (speed * span).abs().gt(window).select(distance / window, f64::INFINITY);
            let nearness = nearness.min_number(f64::INFINITY);
            if number < roots.switches {
                let heading = (speed * span).apply(Sign);
                let offset = nearness.le(1.0).select(heading * (distance + window * 0.125), 0.0);
                let earlier = symbols.input(Input::Variable(OFFSETS, number));
                let is_passed =
                    (earlier * heading).gt(0.0).select((speed * elapsed).abs().le(window * 2.5), 0.0);
                offsets.push(offset.id);
                unpassed.push(is_passed.select(0.0, nearness.le(1.0)).id);
            }
            let shift = |&name: &usize| match symbols.of(partials[name][number]) {
                partial if partial.value() == Some(0.0) => partial,
                partial => -partial / speed,
            };
            crossings.push(Crossing { nearness, shifts: shifting.iter().map(shift).collect() });
        }

        let (zero, one) = (symbols.constant(0.0), symbols.constant(1.0));
        let due = |target: usize| {
            let shift = |&name: &usize| {
                context.due_shifts[name]
                    .map_or(zero, |first| symbols.input(Input::Variable(DUE_SHIFTS, first + target)))
            };
            (one, Vec::from_iter(shifting.iter().map(shift)))
        };
        let mut rows = Vec::from_iter(crossings[..roots.switches].iter().map(|it| (one, it.shifts.clone())));
        let nearest = nearest_within(roots, symbols, &in_conditions, &crossings);
        for &(firing, own) in &roots.firings {
            // A `when` fires only at a root. A trigger with none here was fired by what happened before it.
            let (condition, limit) = match firing {
                Firing::When(when) => (Some(when), f64::INFINITY),
                Firing::Trigger(trigger) => (Some(trigger), 1.0),
                Firing::Ignored => (None, 0.0),
                Firing::Clock(target) => {
                    rows.push(due(target));
                    continue;
                }
            };
            let inner = condition.and_then(|condition| nearest.get(&condition));
            let crossing =
                inner.into_iter().chain(own.map(|own| &crossings[own])).cloned().reduce(Crossing::nearer);
            rows.push(
                crossing.map_or((zero, vec![zero; shifting.len()]), |it| (it.nearness.lt(limit), it.shifts)),
            );
        }
        let [dosed, targets] = context.targets;
        rows.extend((0..dosed).chain([targets]).map(due));
        let rows = rows.into_iter().flat_map(|(is_known, shifts)| [is_known].into_iter().chain(shifts));
        let shifts = Vec::from_iter(rows.map(|entry| entry.id));
        Self {
            velocities: Routine::new(graph, &velocities),
            offsets: Routine::new(graph, &[offsets, unpassed].concat()),
            shifts: Routine::new(graph, &shifts),
        }
    }
}

/// For each of the `needed` nodes that is computed from any root, the crossing of the nearest.
fn nearest_within<'s, 'g>(
    roots: &Roots,
    symbols: &'s Symbols<'g>,
    needed: &[Id],
    crossings: &[Crossing<'s, 'g>],
) -> HashMap<Id, Crossing<'s, 'g>> {
    let mut nearest = HashMap::new();
    for &id in needed {
        let node = symbols.of(id).node();
        let inner = node.operands().iter().filter_map(|operand| nearest.get(operand));
        let own = roots.of_nodes.get(&id).map(|&number| &crossings[number]);
        if let Some(crossing) = inner.chain(own).cloned().reduce(Crossing::nearer) {
            nearest.insert(id, crossing);
        }
    }
    nearest
}

/// How far `argument` is from the nearest of its thresholds.
fn distance<'s, 'g>(argument: Symbol<'s, 'g>, threshold: Threshold) -> Symbol<'s, 'g> {
    match threshold {
        Threshold::Zero => argument.abs(),
        Threshold::Whole => (argument - (argument + 0.5).apply(Floor)).abs(),
        Threshold::Table(table) => {
            let [below, above] = [TablePart::PointBelow, TablePart::PointAbove]
                .map(|part| (argument - argument.look_up(table, part)).abs());
            below.min_number(above)
        }
    }
}

/// A root, as it looks from one point.
#[derive(Clone)]
struct Crossing<'s, 'g> {
    /// Its argument's distance from the threshold, where rounding could explain up to 1.
    nearness: Symbol<'s, 'g>,
    /// How its time moves with each name that has a shift.
    shifts: Vec<Symbol<'s, 'g>>,
}

impl Crossing<'_, '_> {
    fn nearer(self, other: Self) -> Self {
        let is_other = other.nearness.lt(self.nearness);
        let shifts = other.shifts.iter().zip(self.shifts).map(|(&other, own)| is_other.select(other, own));
        Self { nearness: is_other.select(other.nearness, self.nearness), shifts: shifts.collect() }
    }
}
