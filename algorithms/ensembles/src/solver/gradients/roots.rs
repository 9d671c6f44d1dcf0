//! How the times of switches and events move with the names.
//!
//! Each happens at a *root*, where some argument c meets a threshold. By the implicit function theorem, its
//! time moves by −(∂c/∂p) / (dc/dt). A root counts as being here if its argument is within rounding of the
//! threshold, so nothing depends on how the solver found it.

use std::collections::{HashMap, HashSet};

use clotilla_codegen::Function::*;
use clotilla_codegen::expr::{Graph, Id, Input, Node, Routine, Symbol, Symbols};
use clotilla_codegen::ir::TablePart;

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

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Threshold {
    Zero,
    /// Any whole number.
    Whole,
    /// Any point of the table with this number.
    Table(usize),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Root {
    argument: Id,
    threshold: Threshold,
}

/// What fires an event, as far as its time can move.
#[derive(Clone, Copy)]
pub(super) enum Firing {
    /// The event changes nothing.
    Ignored,
    When(Id),
    Trigger(Id),
    /// The timetable's target with this number.
    Clock(usize),
}

/// The expressions whose roots matter.
pub(super) struct Sources<'a> {
    /// The rates of the states, without any sensitivities.
    pub(super) rates: &'a [Id],
    /// Expressions in which a corner counts as well as a jump.
    pub(super) peaked: &'a [Id],
    /// For each event, with families written out.
    pub(super) firings: Vec<Firing>,
}

/// The roots of a sweep. Those of the switches come first, and the others are only in events' conditions.
pub(super) struct Roots {
    all: Vec<Root>,
    /// How many belong to switches.
    pub(super) switches: usize,
    /// The number of the root of each operation that has one.
    of_nodes: HashMap<Id, usize>,
    /// For each event, what fires it, and the number of the root of its whole `when`.
    firings: Vec<(Firing, Option<usize>)>,
    /// The operations in the rates that can jump.
    pub(super) jumping: Vec<Id>,
    /// The arguments of `abs` that it makes a jump of, as in `x / abs(x)`.
    divided: HashSet<Id>,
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

/// The root of a node that can jump. Equality counts only in a trigger, since it holds for no length of time.
fn jump_of(graph: &mut Graph, id: Id, is_in_trigger: bool) -> Option<Root> {
    let (argument, threshold) = match graph.node(id) {
        Node::Apply(Equal | NotEqual, _) if !is_in_trigger => return None,
        Node::Apply(function, [a, b, _]) if function.is_comparison() => {
            (graph.apply(Sub, &[a, b]), Threshold::Zero)
        }
        Node::Apply(Sign, [a, ..]) => (a, Threshold::Zero),
        Node::Apply(Floor, [a, ..]) => (a, Threshold::Whole),
        Node::Table { table, at, .. } => (at, Threshold::Table(table)),
        _ => return None,
    };
    Some(Root { argument, threshold })
}

fn corner_of(graph: &mut Graph, id: Id) -> Option<Root> {
    let argument = match graph.node(id) {
        Node::Apply(Min | Max, [a, b, _]) => graph.apply(Sub, &[a, b]),
        Node::Apply(Abs, [a, ..]) => a,
        _ => return None,
    };
    Some(Root { argument, threshold: Threshold::Zero })
}

/// Each `abs` among `needed` that is a factor of a divisor, or whose argument is, with that argument.
fn divided_magnitudes(graph: &Graph, needed: &[Id]) -> Vec<(Id, Id)> {
    let mut divides = HashSet::new();
    for &id in needed.iter().rev() {
        match graph.node(id) {
            Node::Apply(Div, [_, divisor, _]) => _ = divides.insert(divisor),
            Node::Apply(Mul | Neg | Pow, [a, b, _]) if divides.contains(&id) => divides.extend([a, b]),
            _ => {}
        }
    }
    let magnitude = |&id: &Id| match graph.node(id) {
        Node::Apply(Abs, [a, ..]) if divides.contains(&id) || divides.contains(&a) => Some((id, a)),
        _ => None,
    };
    needed.iter().filter_map(magnitude).collect()
}

impl Roots {
    pub(super) fn find(graph: &mut Graph, Sources { rates, peaked, firings }: Sources<'_>) -> Self {
        let condition = |firing: &Firing| match *firing {
            Firing::When(condition) | Firing::Trigger(condition) => Some(condition),
            Firing::Ignored | Firing::Clock(_) => None,
        };
        let conditions = Vec::from_iter(firings.iter().filter_map(condition));
        let (in_rates, in_peaks) = (graph.needed(rates), graph.needed(peaked));
        let (in_conditions, magnitudes) = (graph.needed(&conditions), divided_magnitudes(graph, &in_rates));

        let zero = |argument| Root { argument, threshold: Threshold::Zero };
        let mut found =
            Vec::from_iter(in_rates.iter().filter_map(|&id| Some((id, jump_of(graph, id, false)?))));
        found.extend(magnitudes.iter().map(|&(id, argument)| (id, zero(argument))));
        let jumping = found.len();
        for id in in_peaks {
            found.extend(jump_of(graph, id, false).or_else(|| corner_of(graph, id)).map(|root| (id, root)));
        }
        let switches = found.len();
        found.extend(in_conditions.into_iter().filter_map(|id| Some((id, jump_of(graph, id, true)?))));

        // An argument that changes only by jumps meets no threshold by itself.
        let arguments = Vec::from_iter(found.iter().map(|(_, root)| root.argument).chain(conditions));
        let speeds = graph.derive(&graph.needed(&arguments), &arguments, |graph, input| {
            let drifts = match input {
                Input::Variable(STATES, state) => graph.value(rates[state]) != Some(0.0),
                _ => input == Input::Variable(TIME, 0),
            };
            drifts.then(|| graph.input(input))
        });
        let drifting: HashSet<_> =
            arguments.iter().zip(speeds).filter_map(|(&id, it)| it.map(|_| id)).collect();
        let drifts = |root: &Root| drifting.contains(&root.argument);

        let (mut all, mut numbers) = (Vec::new(), HashMap::new());
        let mut number = |root: Root| {
            drifts(&root).then(|| {
                *numbers.entry(root).or_insert_with(|| {
                    all.push(root);
                    all.len() - 1
                })
            })
        };
        let numbered = Vec::from_iter(found.iter().map(|&(id, root)| Some((id, number(root)?))));
        let mut with_root = |firing| match firing {
            Firing::When(when) => (firing, number(zero(when))),
            _ => (firing, None),
        };
        let firings = firings.into_iter().map(&mut with_root).collect();
        Self {
            switches: numbered[..switches].iter().flatten().map(|&(_, number)| number + 1).max().unwrap_or(0),
            jumping: numbered[..jumping].iter().flatten().map(|&(id, _)| id).collect(),
            of_nodes: numbered.into_iter().flatten().collect(),
            divided: magnitudes.into_iter().map(|(_, argument)| argument).collect(),
            firings,
            all,
        }
    }

    pub(super) fn arguments(&self) -> Vec<Id> {
        self.all.iter().map(|root| root.argument).collect()
    }

    pub(super) fn events(&self) -> usize {
        self.firings.len()
    }

    /// `rates` and the roots' arguments, with each switch's entry of [`OFFSETS`] added to its argument. That
    /// decides the branch of a switch that is within rounding of its root.
    fn with_offsets(&self, graph: &mut Graph, rates: &[Id]) -> [Vec<Id>; 2] {
        let needed = graph.needed(&[rates, &self.arguments()].concat());
        let is_divided =
            |root: &Root| root.threshold == Threshold::Zero && self.divided.contains(&root.argument);
        let divided: HashMap<_, _> = (self.all[..self.switches].iter().zip(0..))
            .filter_map(|(root, number)| is_divided(root).then_some((root.argument, number)))
            .collect();
        let symbols = &Symbols::new(graph);
        let offset = |number| symbols.input(Input::Variable(OFFSETS, number));
        let (mut new, mut plain) = (HashMap::<Id, Symbol<'_, '_>>::new(), HashMap::new());
        for id in needed {
            let switch = self.of_nodes.get(&id).copied().filter(|&number| number < self.switches);
            let rebuilt = match (symbols.of(id).node(), switch) {
                (Node::Apply(function @ (Less | LessOrEqual), [a, b, _]), Some(number)) => {
                    (new[&a] - new[&b] + offset(number)).with(function, 0.0)
                }
                (Node::Apply(Sign | Floor, _) | Node::Table { .. }, Some(number)) => {
                    symbols.rebuild(id, |operand| new[&operand] + offset(number))
                }
                _ => symbols.rebuild(id, |operand| new[&operand]),
            };
            plain.insert(id, rebuilt.id);
            new.insert(id, divided.get(&id).map_or(rebuilt, |&number| rebuilt + offset(number)));
        }
        [
            rates.iter().map(|rate| new[rate].id).collect(),
            self.all.iter().map(|root| plain[&root.argument]).collect(),
        ]
    }

    pub(super) fn code(&self, graph: &mut Graph, context: &Context<'_>) -> RootCode {
        let [rates, arguments] = self.with_offsets(graph, context.rates);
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
        let in_conditions = graph.needed(&Vec::from_iter(self.firings.iter().filter_map(|it| match it.0 {
            Firing::When(condition) | Firing::Trigger(condition) => Some(condition),
            Firing::Ignored | Firing::Clock(_) => None,
        })));

        let symbols = &Symbols::new(graph);
        let [span, elapsed] =
            [Moment::Span, Moment::Elapsed].map(|it| symbols.input(Input::Variable(MOMENT, it as usize)));
        let (mut offsets, mut unpassed, mut crossings) = (Vec::new(), Vec::new(), Vec::new());
        for (number, root) in self.all.iter().enumerate() {
            let distance = distance(symbols.of(arguments[number]), root.threshold);
            let speed = speeds[number].map_or(symbols.constant(0.0), |speed| symbols.of(speed));
            let window = symbols.of(errors[number]) * (ROUNDINGS * context.epsilon);
            // An argument that rests at its threshold does not cross it.
            let nearness = (speed * span).abs().gt(window).select(distance / window, f64::INFINITY);
            let nearness = nearness.min_number(f64::INFINITY);
            if number < self.switches {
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
        let mut rows = Vec::from_iter(crossings[..self.switches].iter().map(|it| (one, it.shifts.clone())));
        let nearest = self.nearest_within(symbols, &in_conditions, &crossings);
        for &(firing, own) in &self.firings {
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
        RootCode {
            velocities: Routine::new(graph, &velocities),
            offsets: Routine::new(graph, &[offsets, unpassed].concat()),
            shifts: Routine::new(graph, &shifts),
        }
    }

    /// For each of the `needed` nodes that is computed from any root, the crossing of the nearest.
    fn nearest_within<'s, 'g>(
        &self,
        symbols: &'s Symbols<'g>,
        needed: &[Id],
        crossings: &[Crossing<'s, 'g>],
    ) -> HashMap<Id, Crossing<'s, 'g>> {
        let mut nearest = HashMap::new();
        for &id in needed {
            let node = symbols.of(id).node();
            let inner = node.operands().iter().filter_map(|operand| nearest.get(operand));
            let own = self.of_nodes.get(&id).map(|&number| &crossings[number]);
            if let Some(crossing) = inner.chain(own).cloned().reduce(Crossing::nearer) {
                nearest.insert(id, crossing);
            }
        }
        nearest
    }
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
