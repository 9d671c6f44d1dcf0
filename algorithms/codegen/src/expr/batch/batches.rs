//! A routine as batches.

use super::shapes::{Batch, cut};
use super::sums::{regroup, separate_terms};
use crate::Function::{Add, Mul, Neg, Sub};
use crate::expr::{Graph, Group, Id, Input, Node, Routine};

/// With more code than this, the terms of sums may become batches of their own, which takes more memory.
const MAX_WHOLE_OPERATIONS: usize = 1_500;

/// Some outputs of a routine, as batches of expressions of one shape.
pub struct Batches {
    /// A level reads only the temporaries of those before it. The last gives the outputs.
    pub(super) levels: Vec<Vec<Batch>>,
    /// How many values pass from one level to another.
    pub(super) temporaries: usize,
    outputs: usize,
    hoisted: Option<Box<Self>>,
}

impl Batches {
    /// The group in which the batches read the outputs of [`hoisted`](Self::hoisted).
    pub const HOISTED: Group = Group(u8::MAX - 1);

    /// The batches for the `outputs` of `routine` that have these numbers.
    ///
    /// `locate` says where a parameter is: among the constant reals, if it gives a parameter, and otherwise
    /// in a group. If the batches `will_repeat`, costly work on parameters alone is set apart.
    pub fn new(
        routine: &Routine,
        outputs: impl IntoIterator<Item = usize>,
        locate: impl Fn(usize) -> Input,
        will_repeat: bool,
    ) -> Self {
        let (mut graph, ids) = copy(routine);
        let outputs: Vec<_> = outputs.into_iter().map(|output| ids[routine.outputs[output].0]).collect();
        let hoisted = if will_repeat { worth_hoisting(&graph, &outputs) } else { Vec::new() };
        for node in &mut graph.nodes {
            if let Node::Input(Input::Parameter(parameter)) = *node {
                *node = Node::Input(locate(parameter));
            }
        }
        let batches = (!hoisted.is_empty()).then(|| Box::new(Self::of(&graph, &hoisted)));
        for (place, id) in hoisted.into_iter().enumerate() {
            graph.nodes[id.0] = Node::Input(Input::Variable(Self::HOISTED, place));
        }
        Self { hoisted: batches, ..Self::of(&graph, &outputs) }
    }

    fn of(graph: &Graph, outputs: &[Id]) -> Self {
        let mut expressions = regroup(graph, outputs);
        let batches = |expressions: &_| {
            let (levels, temporaries) = cut(expressions);
            Self { levels, temporaries, outputs: outputs.len(), hoisted: None }
        };
        let whole = batches(&expressions);
        if whole.code_size(usize::MAX) <= MAX_WHOLE_OPERATIONS {
            return whole;
        }
        // Equations that all differ are often sums of a few kinds of term, as in a network of reactions.
        separate_terms(&mut expressions);
        Some(batches(&expressions))
            .filter(|it| 2 * it.code_size(usize::MAX) < whole.code_size(usize::MAX))
            .unwrap_or(whole)
    }

    /// What depends on parameters alone, and must be computed once before these batches run.
    pub fn hoisted(&self) -> Option<&Self> {
        self.hoisted.as_deref()
    }

    /// How many outputs they have.
    pub fn outputs(&self) -> usize {
        self.outputs
    }

    /// How many values pass from one expression to others.
    pub fn temporaries(&self) -> usize {
        self.temporaries
    }

    /// About how many operations their code has, if this many `parts` each take their instances with no loop.
    /// With `usize::MAX` parts, that is the code of [`emit_loops`](Self::emit_loops).
    pub fn code_size(&self, parts: usize) -> usize {
        self.levels.iter().flatten().map(|batch| batch.code_size(parts)).sum()
    }

    /// The batches that give the outputs.
    pub(super) fn last_level(&self) -> &[Batch] {
        self.levels.last().map_or(&[], Vec::as_slice)
    }
}

/// The nodes of a routine as a graph of their own, which finds no equal nodes, and each one's new id.
fn copy(routine: &Routine) -> (Graph, Vec<Id>) {
    let count = routine.order.iter().map(|(id, _)| id.0 + 1).max().unwrap_or(0);
    let (mut graph, mut ids) = (Graph::default(), vec![Id(0); count]);
    for &(id, node) in &routine.order {
        ids[id.0] = graph.push(node.map_operands(|operand| ids[operand.0]));
    }
    (graph, ids)
}

/// The nodes that depend only on parameters, and are costly or have several users. A cheap one with one
/// user is not worth its memory, since a model may have as many as it has pairs of states.
fn worth_hoisting(graph: &Graph, outputs: &[Id]) -> Vec<Id> {
    let (invariant, uses) = (graph.invariants(), graph.uses(outputs));
    let (mut is_reached, mut hoisted) = (vec![false; graph.node_count()], Vec::new());
    outputs.iter().for_each(|output| is_reached[output.0] = true);
    for (index, node) in graph.nodes.iter().enumerate().rev() {
        let is_cheap = matches!(node, Node::Apply(Neg | Add | Sub | Mul, _)) && uses[index] == 1;
        if is_reached[index] && invariant[index] && !is_cheap && !node.operands().is_empty() {
            hoisted.push(Id(index));
        } else if is_reached[index] {
            node.operands().iter().for_each(|operand| is_reached[operand.0] = true);
        }
    }
    hoisted.reverse();
    hoisted
}
