//! Sobol indices, as running totals that merge. Run directories store them, so their form may not change.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use clotilla_core::Real;
use serde::{Deserialize, Serialize};

use super::{DrawSums, Quantity, ResultBlock, packed};
use crate::check::Problem;

/// Stands for each value of a member that failed. Any other value that is not finite is kept as infinity.
const FAILED: f64 = f64::NEG_INFINITY;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
struct Reals(#[serde(with = "packed")] Vec<f64>);

/// The totals of a sample by Saltelli's scheme, whose draws have consecutive members: A, B, and then A with each
/// name from B in turn.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Indices {
    names: Arc<[String]>,
    /// The members in a point.
    members: u64,
    /// For each point that has a whole draw, the [`DrawSums`] of each quantity and name.
    sums: BTreeMap<u64, Reals>,
    /// Each quantity's value, for the members whose draws are not yet whole.
    waiting: BTreeMap<u64, Reals>,
}

/// How much of one quantity's variance is due to one drawn name.
#[derive(Clone, Debug, PartialEq)]
pub struct SobolIndex {
    quantity: String,
    name: String,
    count: u64,
    /// The first-order index and the total one, each with half the width of its interval.
    estimates: [Option<[f64; 2]>; 2],
}

impl SobolIndex {
    /// The name of the state, the value or the summary.
    pub fn quantity(&self) -> &str {
        &self.quantity
    }

    /// The drawn name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// How many draws it is over. One with a failed member is left out, and so is one without finite values.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// The share of the variance that the name causes alone. There is none if the quantity does not vary.
    pub fn first(&self) -> Option<f64> {
        self.estimates[0].map(|[index, _]| index)
    }

    /// The share of the variance that the name causes alone or together with others.
    pub fn total(&self) -> Option<f64> {
        self.estimates[1].map(|[index, _]| index)
    }

    /// The 95% interval of [`first`](Self::first).
    pub fn first_interval(&self) -> Option<[f64; 2]> {
        self.estimates[0].map(|[index, reach]| [index - reach, index + reach])
    }

    /// The 95% interval of [`total`](Self::total).
    pub fn total_interval(&self) -> Option<[f64; 2]> {
        self.estimates[1].map(|[index, reach]| [index - reach, index + reach])
    }
}

fn as_sums(reals: &[f64]) -> &[DrawSums] {
    bytemuck::try_cast_slice(reals).unwrap_or_default()
}

impl Indices {
    /// The totals of no member, if the sweep samples by Saltelli's scheme and has a quantity.
    pub(crate) fn empty(problem: &Problem) -> Option<Self> {
        let sample = problem.settings.saltelli().filter(|_| !problem.at_end().is_empty())?;
        let (names, members) =
            (sample.varied.iter().map(|(name, _)| name.clone()), problem.members.members_per_point);
        Some(Self { names: names.collect(), members, sums: BTreeMap::new(), waiting: BTreeMap::new() })
    }

    /// The members in a draw.
    pub(crate) fn draw_size(&self) -> usize {
        self.names.len() + 2
    }

    /// The sums of the point that has `member`, in a sweep with this many quantities.
    fn sums_of(&mut self, member: u64, quantities: usize) -> &mut [DrawSums] {
        let zeros =
            || Reals(vec![0.0; quantities * self.names.len() * size_of::<DrawSums>() / size_of::<f64>()]);
        let reals = self.sums.entry(member / self.members.max(1)).or_insert_with(zeros);
        bytemuck::try_cast_slice_mut(&mut reals.0).unwrap_or_default()
    }

    /// Adds the draw that starts with `member`. `value` takes a quantity and a member's place in the draw.
    fn add_draw(&mut self, member: u64, quantities: usize, value: impl Fn(usize, usize) -> f64) {
        let names = self.names.len().max(1);
        for (quantity, sums) in self.sums_of(member, quantities).chunks_mut(names).enumerate() {
            let [a, b] = [0, 1].map(|place| value(quantity, place));
            for (sums, mixed) in sums.iter_mut().zip((2..).map(|place| value(quantity, place))) {
                if a.is_finite() && b.is_finite() && mixed.is_finite() {
                    sums.add(a, b, mixed);
                }
            }
        }
    }

    /// Adds the sums of each quantity and name, over some whole draws of the point that has `member`.
    pub(crate) fn add_sums(&mut self, member: u64, sums: &[DrawSums]) {
        let ours = self.sums_of(member, sums.len() / self.names.len().max(1));
        ours.iter_mut().zip(sums).for_each(|(ours, &theirs)| *ours = ours.merged(theirs));
    }

    /// Adds one member's values, in the form of [`waiting`](Self::waiting).
    pub(crate) fn add_member(&mut self, member: u64, values: Vec<f64>) {
        let (size, quantities) = (self.draw_size() as u64, values.len());
        let draw = member - member % size..(member - member % size).saturating_add(size);
        self.waiting.insert(member, Reals(values));
        if self.waiting.contains_key(&(draw.end - 1))
            && self.waiting.range(draw.clone()).count() as u64 == size
        {
            let members = Vec::from_iter(draw.clone().filter_map(|member| self.waiting.remove(&member)));
            if !members.iter().any(|values| values.0.first() == Some(&FAILED)) {
                let value =
                    |quantity, place: usize| members[place].0.get(quantity).copied().unwrap_or(FAILED);
                self.add_draw(draw.start, quantities, value);
            }
        }
    }

    /// Adds some `positions` in a block, whose members `number` gives. Failed members are left out if they
    /// `await_rescue`.
    pub(super) fn add_block<T: Real>(
        &mut self,
        results: &ResultBlock,
        mut positions: Range<usize>,
        number: impl Fn(usize) -> u64,
        await_rescue: bool,
    ) {
        let columns = Vec::from_iter(results.problem.at_end().iter().map(|it| results.reals::<T>(it.column)));
        let (size, outcomes) = (self.draw_size(), results.outcomes());
        let has_failed = |position: usize| outcomes[position].status().is_failure();
        while let Some(first) = positions.next() {
            let (member, last) = (number(first), first + size - 1);
            let is_whole =
                member % size as u64 == 0 && last < positions.end && number(last) - member < size as u64;
            if is_whole && !(first..=last).any(has_failed) {
                self.add_draw(member, columns.len(), |quantity, place| {
                    columns[quantity][first + place].into()
                });
                positions.start = last + 1;
            } else if !(has_failed(first) && await_rescue) {
                let kept = |column: &&[T]| match column[first].into() {
                    _ if has_failed(first) => FAILED,
                    value if f64::is_finite(value) => value,
                    _ => f64::INFINITY,
                };
                self.add_member(member, columns.iter().map(kept).collect());
            }
        }
    }

    /// Whether `other` could be of other members of the same sweep.
    pub(super) fn fits(&self, other: &Self) -> bool {
        (&self.names, self.members) == (&other.names, other.members)
            && !other.waiting.keys().any(|member| self.waiting.contains_key(member))
    }

    pub(super) fn merge(&mut self, other: &Self) {
        for (point, sums) in &other.sums {
            self.add_sums(point.saturating_mul(self.members), as_sums(&sums.0));
        }
        other.waiting.iter().for_each(|(&member, values)| self.add_member(member, values.0.clone()));
    }

    /// A point's indices, for each of the quantities at the `end` and each name.
    pub(super) fn of_point(&self, point: u64, end: &[Quantity]) -> Vec<SobolIndex> {
        let mut sums = self.sums.get(&point).map_or(&[][..], |sums| as_sums(&sums.0)).iter().copied();
        let index = |(quantity, name): (&Quantity, &String)| {
            let sums = sums.next().unwrap_or_default();
            let estimates = sums.estimates().map(|pair| pair.iter().all(|it| it.is_finite()).then_some(pair));
            SobolIndex {
                quantity: quantity.name().into(),
                name: name.clone(),
                count: sums.count() as u64,
                estimates,
            }
        };
        end.iter()
            .flat_map(|quantity| self.names.iter().map(move |name| (quantity, name)))
            .map(index)
            .collect()
    }
}
