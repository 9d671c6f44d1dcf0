//! The rates of a small network, which are all computed again after each firing, in registers and with no branch.

use std::collections::{BTreeMap, BTreeSet};

use clotilla_codegen::Function::{Add, MinNumber};
use clotilla_codegen::expr::{Graph, Id, Routine};
use clotilla_codegen::ir::{Array, Value};

use super::rates::{Counts, MAX_COASTED, Propensity, Rates, Sums};
use crate::Status;
use crate::solver::groups::{STATES, TIME};
use crate::solver::right_side::Point;
use crate::solver::system::{Arguments, Function, System};

pub(super) struct ListPlan {
    /// Gives the partial sums of the rates, the least rate that a firing can make negative, and the least constant
    /// of the others.
    routine: Routine,
    /// For each state that changes, its change in each reaction.
    changes: BTreeMap<usize, Vec<f64>>,
    /// The states that a reaction can take more of than there is.
    unguarded: BTreeSet<usize>,
    /// Whether a firing can make any rate negative.
    has_free_rates: bool,
}

impl ListPlan {
    pub(super) fn new(graph: &mut Graph, all: &[Propensity]) -> Self {
        let (zero, mut changes, mut unguarded) = (graph.constant(0.0), BTreeMap::new(), BTreeSet::new());
        let mut outputs = Vec::<Id>::new();
        for (number, reaction) in all.iter().enumerate() {
            outputs.push(graph.apply(Add, &[outputs.last().copied().unwrap_or(zero), reaction.rate]));
            for &(state, change) in &reaction.changes {
                changes.entry(state).or_insert_with(|| vec![0.0; all.len()])[number] = change;
                unguarded.extend((change < 0.0 && !reaction.is_mass_action).then_some(state));
            }
        }
        let free = Vec::from_iter(all.iter().filter(|it| it.constant.is_none()).map(|it| it.rate));
        for values in [&free, &Vec::from_iter(all.iter().filter_map(|it| it.constant))] {
            let least = values.iter().copied().reduce(|least, it| graph.apply(MinNumber, &[least, it]));
            outputs.push(least.unwrap_or(zero));
        }
        Self { routine: Routine::new(graph, &outputs), changes, unguarded, has_free_rates: !free.is_empty() }
    }

    /// About how many operations a firing takes.
    pub(super) fn operations(&self) -> usize {
        self.routine.operations() + 2 * (self.routine.outputs() + self.changes.len())
    }
}

pub(super) struct RateList<'a, 'b> {
    system: &'a System<'b>,
    plan: &'b ListPlan,
    counts: Counts<'a, 'b>,
    function: Function<'b>,
}

impl<'a, 'b> RateList<'a, 'b> {
    /// `held` has the values that are held between switches.
    pub(super) fn new(
        system: &'a System<'b>,
        plan: &'b ListPlan,
        counts: Counts<'a, 'b>,
        held: Arguments<'_, 'b>,
    ) -> Self {
        // It is unrolled in every form, so that every device rounds the sums alike.
        let function = system.b.with_unrolling(true, || system.function(&plan.routine, held));
        Self { system, plan, counts, function }
    }

    /// The sums, and the routine's two last outputs.
    fn evaluate(&self, (t, y): Point<'_, 'b>) -> (Sums<'b>, [Value<'b>; 2]) {
        let b = self.system.b;
        let outputs = b
            .with_unrolling(true, || self.system.call(&self.function, &[(TIME, &b.list(&[t])), (STATES, y)]));
        let count = outputs.len() - 2;
        let partial = Vec::from_iter((0..count).map(|reaction| outputs.get(reaction)));
        let sums = Sums { total: partial[count - 1], partial, are_trusted: b.mask(true) };
        (sums, [outputs.get(count), outputs.get(count + 1)])
    }
}

impl<'b> Rates<'b> for RateList<'_, 'b> {
    fn review(&self, (t, y): Point<'_, 'b>, is_stale: Value<'b>) -> Sums<'b> {
        let Counts { shell, species, limit, .. } = self.counts;
        let reach = (MAX_COASTED + 1) as f64 * species.largest_change;
        is_stale.set(self.counts.check(y).ge(limit - reach));
        let (sums, [rate, constant]) = self.evaluate((t, y));
        shell.end_if(rate.min_number(constant).lt(0.0), Status::NegativeRate);
        sums
    }

    fn sums(&self, (t, y): Point<'_, 'b>, _: Value<'b>) -> Sums<'b> {
        let (sums, [rate, _]) = self.evaluate((t, y));
        let signed = self.plan.unguarded.iter().map(|&state| y.get(state));
        let signed = signed.chain(self.plan.has_free_rates.then_some(rate));
        Sums { are_trusted: signed.fold(sums.are_trusted, |all, value| all & value.ge(0.0)), ..sums }
    }

    fn choose(&self, Sums { partial, .. }: &Sums<'b>, target: Value<'b>) -> Value<'b> {
        // A binary search with no branch: each comparison selects the half of the sums that is searched next.
        let (b, mut sums) = (self.system.b, partial[..partial.len() - 1].to_vec());
        let mut chosen = b.int(0);
        while !sums.is_empty() {
            // Of an even number, the lower half keeps the sum that was compared, so that both are equally long.
            let (half, skipped) = (sums.len() / 2, sums.len().div_ceil(2));
            let is_past = sums[skipped - 1].le(target);
            chosen = is_past.select(chosen + skipped, chosen);
            sums = (0..half).map(|at| is_past.select(sums[skipped + at], sums[at])).collect();
        }
        chosen
    }

    fn fire(&self, y: &Array<'b>, reaction: Value<'b>, _: Value<'b>) {
        let b = self.system.b;
        for (&state, changes) in &self.plan.changes {
            let state = b.index(state);
            let count = self.counts.count(state, y.get(state)) + b.entry(changes, reaction);
            y.set(state, self.counts.value(state, count));
        }
    }
}
