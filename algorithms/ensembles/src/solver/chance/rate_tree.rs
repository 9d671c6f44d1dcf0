//! The rates of a large network. A firing computes again only those that read what it changed, as in M. Gibson and
//! J. Bruck, "Efficient exact stochastic simulation of chemical systems with many species and many channels" (2000).
//!
//! The rates are the leaves of a binary tree of sums, in which the node n has the children 2n and 2n + 1. Each sum
//! is made afresh from its children, so no rounding adds up, and the tree follows from the states alone.

use std::collections::HashMap;

use clotilla_codegen::expr::{Graph, Input, Operands, Routine};
use clotilla_codegen::ir::{Array, Builder, Type, Value};

use super::rates::{Counts, Propensity, Rates, Sums};
use crate::Status;
use crate::solver::events::{Lists, Shape, Shapes, plain};
use crate::solver::groups::{STATES, VARIED};
use crate::solver::inputs::Inputs;
use crate::solver::right_side::Point;
use crate::solver::system::{Arguments, Function, System};

/// A rate with more nodes than this, as a tree, is *wide*. It reads so much that most firings change it.
const MAX_NODES: usize = 200;
/// About how many operations it takes to pass one level of the tree.
const LEVEL_OPERATIONS: usize = 12;

pub(super) struct TreePlan {
    /// The rates that are not wide.
    shapes: Shapes<Routine>,
    /// The leaf of each of those.
    leaves: Vec<usize>,
    /// Gives the wide rates, whose leaves follow.
    wide: Routine,
    wide_leaves: Vec<usize>,
    /// For each reaction, its changes. Each is a place in the two lists that follow.
    changes: Lists,
    changed_states: Vec<usize>,
    amounts: Vec<f64>,
    /// For each state, the items of `shapes` that read it.
    readers: Lists,
    /// The levels below the root.
    depth: u32,
    /// About how many operations a firing takes.
    pub(super) operations: usize,
}

impl TreePlan {
    pub(super) fn new(graph: &mut Graph, all: &[Propensity], states: usize, inputs: &Inputs<'_>) -> Self {
        let (first_leaf, mut sizes) = (all.len().next_power_of_two(), Vec::<usize>::new());
        for node in (0..graph.node_count()).map(|index| graph.node(graph.id(index))) {
            sizes.push(node.operands().iter().fold(1, |size, it| size.saturating_add(sizes[it.index()])));
        }
        let (narrow, wide): (Vec<_>, Vec<_>) = all
            .iter()
            .map(|it| it.rate)
            .zip(first_leaf..)
            .partition(|(rate, _)| sizes[rate.index()] <= MAX_NODES);
        let [(narrow, narrow_leaves), (wide, wide_leaves)] =
            [narrow, wide].map(|rates| rates.into_iter().unzip::<_, _, Vec<_>, Vec<_>>());
        let locate = |input| if let Input::Parameter(input) = input { inputs.locate(input) } else { input };
        let (narrow, mut shapes, mut leaves) =
            (graph.rename_inputs(&narrow, locate), Shapes::default(), vec![0; narrow.len()]);
        shapes
            .add(graph, &narrow, plain)
            .into_iter()
            .zip(narrow_leaves)
            .for_each(|(item, leaf)| leaves[item] = leaf);

        let (mut by_input, mut readers, mut reader_counts) = (shapes.readers(), Lists::default(), Vec::new());
        for state in 0..states {
            let mut items = by_input.remove(&Input::Variable(STATES, state)).unwrap_or_default();
            items.sort_unstable();
            items.dedup();
            reader_counts.push(items.len());
            readers.push(items);
        }
        let (mut changes, mut changed_states, mut amounts) = (Lists::default(), Vec::new(), Vec::new());
        let (mut places, mut updates) = (HashMap::new(), 0);
        for reaction in all {
            let place = |&(state, amount): &(usize, f64)| {
                updates += reader_counts[state];
                *places.entry((state, amount.to_bits())).or_insert_with(|| {
                    changed_states.push(state);
                    amounts.push(amount);
                    amounts.len() - 1
                })
            };
            changes.push(reaction.changes.iter().map(place).collect());
        }
        let (wide, depth) = (Routine::new(graph, &wide), first_leaf.ilog2());
        let climb = LEVEL_OPERATIONS * depth as usize;
        let operations = updates.div_ceil(all.len()) * (4 * shapes.mean(Shape::operations) + climb)
            + wide.operations()
            + (wide_leaves.len() + 2) * climb;
        Self {
            shapes,
            leaves,
            wide,
            wide_leaves,
            changes,
            changed_states,
            amounts,
            readers,
            depth,
            operations,
        }
    }
}

pub(super) struct RateTree<'a, 'b> {
    b: &'b Builder,
    system: &'a System<'b>,
    plan: &'b TreePlan,
    counts: Counts<'a, 'b>,
    /// The values that are held between switches, each with a copy that a member's own subscripts reach.
    held: Vec<[Array<'b>; 2]>,
    operands: Operands<'b>,
    wide: Option<Function<'b>>,
    nodes: Array<'b>,
}

impl<'a, 'b> RateTree<'a, 'b> {
    pub(super) fn new(
        system: &'a System<'b>,
        plan: &'b TreePlan,
        counts: Counts<'a, 'b>,
        held: Arguments<'_, 'b>,
        y: &Array<'b>,
    ) -> Self {
        let (b, mut operands) = (system.b, system.operands(&[(STATES, y)]));
        let variables = |len| b.in_memory(len).into_variables(Type::Real);
        let copies =
            Vec::from_iter(held.iter().map(|&(_, values)| [values.clone(), variables(values.len())]));
        operands
            .groups
            .extend(held.iter().zip(&copies).map(|(&(group, _), [_, copy])| (group, copy.clone())));
        operands.groups.insert(VARIED, system.varied.to_memory());
        let wide = (!plan.wide_leaves.is_empty())
            .then(|| b.with_unrolling(false, || system.function(&plan.wide, held)));
        Self { b, system, plan, counts, held: copies, operands, wide, nodes: variables(2 << plan.depth) }
    }

    fn rate(&self, shape: &Shape<Routine>, instance: Value<'b>) -> Value<'b> {
        shape.value(self.system, &shape.read(self.b, &self.operands, instance))
    }

    /// Gives `take` the leaf and the value of each wide rate.
    fn each_wide(&self, y: &Array<'b>, take: impl Fn(Value<'b>, Value<'b>)) {
        for function in self.wide.iter() {
            let rates = self.system.call(function, &[(STATES, y)]);
            rates.each(|at| take(self.b.column(&self.plan.wide_leaves, 0, at), rates.get(at)));
        }
    }

    /// Computes every rate and every sum.
    fn rebuild(&self, y: &Array<'b>) {
        let (b, plan, least) = (self.b, self.plan, self.b.variable(self.b.real(0.0)));
        self.held.iter().for_each(|[values, copy]| copy.copy_from(values));
        self.nodes.fill(|_| b.real(0.0));
        let take = |leaf, rate| {
            self.nodes.set(leaf, rate);
            least.set(least.min_number(rate));
        };
        plan.shapes.each(b, |shape, instance, item| {
            take(b.column(&plan.leaves, 0, item), self.rate(shape, instance))
        });
        self.each_wide(y, take);
        for first in (0..plan.depth).rev().map(|level| 1usize << level) {
            b.each(first, 2 * first, |node| {
                self.nodes.set(node, self.nodes.get(node * 2) + self.nodes.get(node * 2 + 1))
            });
        }
        self.counts.shell.end_if(least.lt(0.0), Status::NegativeRate);
        self.counts.shell.charge(2 * (self.nodes.len() + y.len()) + 10 * plan.leaves.len());
    }

    /// Gives a `leaf` a new `rate`, and makes the sums above it again.
    fn update(&self, leaf: Value<'b>, rate: Value<'b>, is_stale: Value<'b>) {
        let (node, sum) = (self.b.variable(leaf.broadcast()), self.b.variable(rate));
        is_stale.set(is_stale | rate.lt(0.0));
        self.nodes.set(node, sum);
        self.b.each(0, self.plan.depth as usize, |_| {
            let parent = node >> 1;
            sum.set(sum + self.nodes.get(parent * 4 + 1 - node));
            self.nodes.set(parent, sum);
            node.set(parent);
        });
    }
}

impl<'b> Rates<'b> for RateTree<'_, 'b> {
    fn review(&self, (t, y): Point<'_, 'b>, is_stale: Value<'b>) -> Sums<'b> {
        self.b.when(is_stale, || {
            self.counts.check(y);
            self.b.with_unrolling(false, || self.rebuild(y));
            is_stale.set(false);
        });
        self.sums((t, y), is_stale)
    }

    fn sums(&self, _: Point<'_, 'b>, is_stale: Value<'b>) -> Sums<'b> {
        Sums { total: self.nodes.get(1), partial: Vec::new(), are_trusted: !is_stale }
    }

    fn choose(&self, _: &Sums<'b>, target: Value<'b>) -> Value<'b> {
        let (b, depth) = (self.b, self.plan.depth);
        let (node, target) = (b.variable(b.int(1)), b.variable(target));
        b.with_unrolling(false, || {
            b.each(0, depth as usize, |_| {
                let left = node * 2;
                let [first, second] = [left, left + 1].map(|child| self.nodes.get(child));
                // Rounding must not lead to a reaction that cannot fire.
                let is_past = target.ge(first) & second.gt(0.0);
                target.set(is_past.select(target - first, target));
                node.set(is_past.select(left + 1, left));
            });
        });
        node - (1usize << depth)
    }

    fn fire(&self, y: &Array<'b>, reaction: Value<'b>, is_stale: Value<'b>) {
        let (b, plan, counts) = (self.b, self.plan, &self.counts);
        let state_of = |change| b.column(&plan.changed_states, 0, change);
        b.with_unrolling(false, || {
            plan.changes.each(b, reaction, |_, change| {
                let state = state_of(change);
                let count = counts.count(state, y.get(state)) + b.entry(&plan.amounts, change);
                is_stale.set(is_stale | count.lt(0.0) | count.ge(counts.limit));
                y.set(state, counts.value(state, count));
            });
            plan.changes.each(b, reaction, |_, change| {
                plan.readers.each(b, state_of(change), |_, item| {
                    let rate = b.variable(b.real(0.0));
                    plan.shapes.select(b, item, |shape, instance| rate.set(self.rate(shape, instance)));
                    self.update(b.column(&plan.leaves, 0, item), rate, is_stale);
                });
            });
            self.each_wide(y, |leaf, rate| self.update(leaf, rate, is_stale));
        });
    }
}
