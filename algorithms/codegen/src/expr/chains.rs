//! Chains of one associative operation, such as long sums, which can be regrouped so that only rounding changes.

use super::{Graph, Id, Node};
use crate::Function::{self, *};

/// A chain of no more terms than this is never balanced.
const MAX_UNBALANCED_TERMS: usize = 32;
/// A balanced chain keeps runs of this many terms, so that most products still fuse with their sums.
const RUN: usize = 8;

/// A term of a chain, and whether it is subtracted.
pub(super) type Term = (Id, bool);

/// The chains among the nodes that some outputs need.
pub(super) struct Chains {
    /// For each node, whether its only user is the next link of its chain.
    is_inner: Vec<bool>,
}

/// The operation of the chain that a node could be a link of. A difference is a link of a sum.
fn operation(node: Node) -> Option<Function> {
    match node {
        Node::Apply(Add | Sub, _) => Some(Add),
        Node::Apply(function @ (Mul | Min | Max | MinNumber | MaxNumber), _) => Some(function),
        _ => None,
    }
}

impl Chains {
    /// `needed` and `uses` are what the graph gives for some outputs.
    pub(super) fn new(graph: &Graph, needed: &[Id], uses: &[usize]) -> Self {
        let mut is_inner = vec![false; graph.node_count()];
        for node in needed.iter().map(|&id| graph.node(id)).filter(|&node| operation(node).is_some()) {
            for operand in node.operands() {
                is_inner[operand.0] =
                    operation(graph.node(*operand)) == operation(node) && uses[operand.0] == 1;
            }
        }
        Self { is_inner }
    }

    /// The operation of the chain that ends at `last`, and its terms from left to right, if it has more than `few`.
    pub(super) fn ending_at(&self, graph: &Graph, last: Id, few: usize) -> Option<(Function, Vec<Term>)> {
        let operation = operation(graph.node(last)).filter(|_| !self.is_inner[last.0])?;
        let (mut pending, mut terms) = (vec![(last, false)], Vec::new());
        while let Some((id, is_subtracted)) = pending.pop() {
            match graph.node(id) {
                Node::Apply(function, [left, right, _]) if id == last || self.is_inner[id.0] => {
                    pending.extend([(right, is_subtracted != (function == Sub)), (left, is_subtracted)]);
                }
                _ => terms.push((id, is_subtracted)),
            }
        }
        (terms.len() > few).then_some((operation, terms))
    }
}

/// Joins `terms` from left to right, with the nodes that `apply` adds.
pub(super) fn link(
    operation: Function,
    terms: &[Term],
    mut apply: impl FnMut(Function, [Id; 3]) -> Id,
) -> Id {
    let (first, is_subtracted) = terms[0];
    let first = if is_subtracted { apply(Neg, [first; 3]) } else { first };
    terms[1..].iter().fold(first, |total, &(term, is_subtracted)| {
        apply(if is_subtracted { Sub } else { operation }, [total, term, total])
    })
}

impl Graph {
    /// Nodes for the values of `outputs`, with each long chain as a balanced tree.
    ///
    /// Derivatives, bounds and switches all use a chain's partial results. Down a long chain each of those
    /// waits for the one before it, and depends on half of all the terms on average.
    pub fn balance(&mut self, outputs: &[Id]) -> Vec<Id> {
        let needed = self.needed(outputs);
        let chains = Chains::new(self, &needed, &self.uses(outputs));
        let mut new: Vec<Id> = (0..self.node_count()).map(Id).collect();
        for id in needed {
            new[id.0] = match chains.ending_at(self, id, MAX_UNBALANCED_TERMS) {
                Some((operation, mut terms)) => {
                    terms.iter_mut().for_each(|(term, _)| *term = new[term.0]);
                    self.tree(operation, &terms)
                }
                None => self
                    .with_operands(id, &Vec::from_iter(self.node(id).operands().iter().map(|it| new[it.0]))),
            };
        }
        outputs.iter().map(|output| new[output.0]).collect()
    }

    fn tree(&mut self, operation: Function, terms: &[Term]) -> Id {
        if terms.len() <= RUN {
            return link(operation, terms, |function, operands| {
                self.apply(function, &operands[..function.arity()])
            });
        }
        let (left, right) = terms.split_at(terms.len().next_power_of_two() / 2);
        let halves = [left, right].map(|half| self.tree(operation, half));
        self.apply(operation, &halves)
    }
}
