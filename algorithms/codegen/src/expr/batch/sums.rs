//! Regrouping long sums into partial sums of like terms. Only rounding changes.
//!
//! As they are written, sums of different lengths all have different shapes, and one long sum is work for
//! one part. Partial sums have a few lengths, and the parts can divide them.

use std::collections::HashMap;

use super::shapes::{Expressions, shape_of, temporary};
use crate::Function::{Add, Neg, Sub};
use crate::expr::routine::cost;
use crate::expr::{Graph, Id, Node};

/// A sum of no more terms than this stays as it is written, since its order may guard against cancellation.
const MAX_KEPT_TERMS: usize = 12;
/// The fewest terms in a partial sum.
const MIN_PARTIAL_TERMS: usize = 4;
/// A term of fewer operations than this costs less where it is than as a temporary.
const MIN_SEPARATE_OPERATIONS: usize = 4;

/// A term, and whether it is subtracted.
type Term = (Id, bool);

/// What `outputs` need of `graph`, with its long sums regrouped.
pub(super) fn regroup(graph: &Graph, outputs: &[Id]) -> Expressions {
    let (needed, uses) = (graph.needed(outputs), graph.uses(outputs));
    let is_sum = |id: Id| matches!(graph.node(id), Node::Apply(Add | Sub, _));
    let mut is_inner = vec![false; graph.node_count()];
    for operand in needed.iter().filter(|&&id| is_sum(id)).flat_map(|id| graph.nodes[id.0].operands()) {
        is_inner[operand.0] = is_sum(*operand) && uses[operand.0] == 1;
    }
    // Longer partial sums take more code, and shorter ones more memory.
    let max_terms = (needed.len().isqrt() / 16).next_power_of_two().clamp(8, 64);
    let mut writer = Writer { out: Expressions::default(), shapes: Vec::new(), max_terms };
    let mut ids = vec![Id(0); graph.node_count()];
    for id in needed {
        let terms = if is_sum(id) && !is_inner[id.0] { terms(graph, id, &is_inner) } else { Vec::new() };
        ids[id.0] = if terms.len() > MAX_KEPT_TERMS {
            writer.sum(terms.into_iter().map(|(term, is_subtracted)| (ids[term.0], is_subtracted)).collect())
        } else {
            writer.push(graph.node(id).map_operands(|operand| ids[operand.0]))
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

/// The terms of a sum, from left to right.
fn terms(graph: &Graph, sum: Id, is_inner: &[bool]) -> Vec<Term> {
    let (mut pending, mut terms) = (vec![(sum, false)], Vec::new());
    while let Some((id, is_subtracted)) = pending.pop() {
        match graph.node(id) {
            Node::Apply(function, [left, right, _]) if id == sum || is_inner[id.0] => {
                pending.extend([(right, is_subtracted != (function == Sub)), (left, is_subtracted)]);
            }
            _ => terms.push((id, is_subtracted)),
        }
    }
    terms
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

    fn sum(&mut self, mut terms: Vec<Term>) -> Id {
        loop {
            let key = |&(term, is_subtracted): &Term| (is_subtracted, self.shapes[term.0]);
            terms.sort_by_key(key);
            let runs: Vec<_> = terms.chunk_by(|a, b| key(a) == key(b)).collect();
            if terms.len() <= MAX_KEPT_TERMS || runs.iter().all(|run| run.len() < MIN_PARTIAL_TERMS) {
                return self.chain(&terms);
            }
            terms = runs.into_iter().flat_map(|run| self.partial_sums(run)).collect();
        }
    }

    /// Fewer terms with the same sum as `run`, whose terms all have one shape and one sign.
    fn partial_sums(&mut self, mut run: &[Term]) -> Vec<Term> {
        let mut terms = Vec::new();
        while run.len() >= MIN_PARTIAL_TERMS {
            let (taken, rest) = run.split_at(self.max_terms.min(1 << run.len().ilog2()));
            let partial = self.chain(&Vec::from_iter(taken.iter().map(|&(term, _)| (term, false))));
            (self.out.is_temporary[partial.0], self.shapes[partial.0]) = (true, shape_of(temporary(0), &[]));
            terms.push((partial, taken[0].1));
            run = rest;
        }
        terms.extend(run);
        terms
    }

    /// The sum of `terms`, from left to right.
    fn chain(&mut self, terms: &[Term]) -> Id {
        let (first, is_subtracted) = terms[0];
        let first = if is_subtracted { self.push(Node::Apply(Neg, [first; 3])) } else { first };
        terms[1..].iter().fold(first, |sum, &(term, is_subtracted)| {
            self.push(Node::Apply(if is_subtracted { Sub } else { Add }, [sum, term, sum]))
        })
    }
}
