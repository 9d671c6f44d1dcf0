//! Regrouping long sums into partial sums of like terms. Only rounding changes.
//!
//! As they are written, sums of different lengths all have different shapes, and one long sum is work for
//! one part. Partial sums have a few lengths, and the parts can divide them. Products, minima and maxima are
//! regrouped as sums are.

use std::collections::HashMap;

use super::shapes::{Expressions, shape_of, temporary};
use crate::Function::{self, Add, Neg, Sub};
use crate::expr::chains::{Chains, Term, link};
use crate::expr::routine::cost;
use crate::expr::{Graph, Id, Node};

/// A sum of no more terms than this stays as it is written, since its order may guard against cancellation.
const MAX_KEPT_TERMS: usize = 12;
/// The fewest terms in a partial sum.
const MIN_PARTIAL_TERMS: usize = 4;
/// A term of fewer operations than this costs less where it is than as a temporary.
const MIN_SEPARATE_OPERATIONS: usize = 4;

/// What `outputs` need of `graph`, with its long sums regrouped.
pub(super) fn regroup(graph: &Graph, outputs: &[Id]) -> Expressions {
    let (needed, uses) = (graph.needed(outputs), graph.uses(outputs));
    let chains = Chains::new(graph, &needed, &uses);
    // Longer partial sums take more code, and shorter ones more memory.
    let max_terms = (needed.len().isqrt() / 16).next_power_of_two().clamp(8, 64);
    let mut writer = Writer { out: Expressions::default(), shapes: Vec::new(), max_terms };
    let mut ids = vec![Id(0); graph.node_count()];
    for id in needed {
        ids[id.0] = match chains.ending_at(graph, id, MAX_KEPT_TERMS) {
            Some((operation, mut terms)) => {
                terms.iter_mut().for_each(|(term, _)| *term = ids[term.0]);
                writer.sum(operation, terms)
            }
            None => writer.push(graph.node(id).map_operands(|operand| ids[operand.0])),
        };
        if uses[id.0] > 1 && !graph.node(id).operands().is_empty() {
            writer.shapes[ids[id.0].0] = shape_of(temporary(0), &[]);
        }
    }
    Expressions { outputs: outputs.iter().map(|output| ids[output.0]).collect(), ..writer.out }
}

/// Makes a temporary of each term of an outermost sum that is costly, and has the shape of several others.
pub(super) fn separate_terms(Expressions { graph, outputs, is_temporary }: &mut Expressions) {
    let (needed, uses) = (graph.needed(outputs), graph.uses(outputs));
    let (mut shapes, mut sizes) = (vec![0; graph.node_count()], vec![0; graph.node_count()]);
    for &id in &needed {
        let node = graph.node(id);
        if is_temporary[id.0] || uses[id.0] > 1 && !node.operands().is_empty() {
            shapes[id.0] = shape_of(temporary(0), &[]);
        } else {
            shapes[id.0] = shape_of(node, &shapes);
            sizes[id.0] = node.operands().iter().map(|operand| sizes[operand.0]).sum::<usize>() + cost(node);
        }
    }
    let (mut is_outermost, mut terms) = (vec![false; graph.node_count()], HashMap::<_, Vec<_>>::new());
    outputs.iter().for_each(|output| is_outermost[output.0] = true);
    for id in needed.into_iter().rev() {
        match graph.node(id) {
            _ if !is_outermost[id.0] && uses[id.0] == 1 => {}
            node @ Node::Apply(Add | Sub | Neg, _) => {
                node.operands().iter().for_each(|it| is_outermost[it.0] = true)
            }
            _ if sizes[id.0] >= MIN_SEPARATE_OPERATIONS => terms.entry(shapes[id.0]).or_default().push(id),
            _ => {}
        }
    }
    let repeated = terms.into_values().filter(|terms| terms.len() >= MIN_PARTIAL_TERMS);
    repeated.flatten().for_each(|term| is_temporary[term.0] = true);
}

struct Writer {
    out: Expressions,
    /// The shape of each node, as its users see it.
    shapes: Vec<u64>,
    /// The most terms in a partial sum.
    max_terms: usize,
}

impl Writer {
    fn push(&mut self, node: Node) -> Id {
        self.shapes.push(shape_of(node, &self.shapes));
        self.out.is_temporary.push(false);
        self.out.graph.push(node)
    }

    fn sum(&mut self, operation: Function, mut terms: Vec<Term>) -> Id {
        loop {
            let key = |&(term, is_subtracted): &Term| (is_subtracted, self.shapes[term.0]);
            terms.sort_by_key(key);
            let runs: Vec<_> = terms.chunk_by(|a, b| key(a) == key(b)).collect();
            if terms.len() <= MAX_KEPT_TERMS || runs.iter().all(|run| run.len() < MIN_PARTIAL_TERMS) {
                return self.chain(operation, &terms);
            }
            terms = runs.into_iter().flat_map(|run| self.partial_sums(operation, run)).collect();
        }
    }

    /// Fewer terms with the same sum as `run`, whose terms all have one shape and one sign.
    fn partial_sums(&mut self, operation: Function, mut run: &[Term]) -> Vec<Term> {
        let mut terms = Vec::new();
        while run.len() >= MIN_PARTIAL_TERMS {
            let (taken, rest) = run.split_at(self.max_terms.min(1 << run.len().ilog2()));
            let partial =
                self.chain(operation, &Vec::from_iter(taken.iter().map(|&(term, _)| (term, false))));
            (self.out.is_temporary[partial.0], self.shapes[partial.0]) = (true, shape_of(temporary(0), &[]));
            terms.push((partial, taken[0].1));
            run = rest;
        }
        terms.extend(run);
        terms
    }

    fn chain(&mut self, operation: Function, terms: &[Term]) -> Id {
        link(operation, terms, |function, operands| self.push(Node::Apply(function, operands)))
    }
}
