//! The roots at which switches and events happen: where some argument meets a threshold.

use std::collections::{HashMap, HashSet};

use clotilla_codegen::Function::*;
use clotilla_codegen::expr::{Graph, Id, Input, Node, Symbol, Symbols};

use crate::solver::groups::{OFFSETS, STATES, TIME};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Threshold {
    Zero,
    /// Any whole number.
    Whole,
    /// Any point of the table with this number.
    Table(usize),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Root {
    pub(super) argument: Id,
    pub(super) threshold: Threshold,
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

impl Firing {
    pub(super) fn condition(&self) -> Option<Id> {
        match *self {
            Self::When(condition) | Self::Trigger(condition) => Some(condition),
            Self::Ignored | Self::Clock(_) => None,
        }
    }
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
    pub(super) all: Vec<Root>,
    /// How many belong to switches.
    pub(super) switches: usize,
    /// The number of the root of each operation that has one.
    pub(super) of_nodes: HashMap<Id, usize>,
    /// For each event, what fires it, and the number of the root of its whole `when`.
    pub(super) firings: Vec<(Firing, Option<usize>)>,
    /// The operations in the rates that can jump.
    pub(super) jumping: Vec<Id>,
    /// The arguments of `abs` that it makes a jump of, as in `x / abs(x)`.
    divided: HashSet<Id>,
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
        let conditions = Vec::from_iter(firings.iter().filter_map(Firing::condition));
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
    pub(super) fn with_offsets(&self, graph: &mut Graph, rates: &[Id]) -> [Vec<Id>; 2] {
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
}
