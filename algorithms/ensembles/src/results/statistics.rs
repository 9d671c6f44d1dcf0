//! Statistics over members. Run directories store them, so their serialised form may not change.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use clotilla_input::InputError;
use serde::{Deserialize, Serialize};

use super::{Moments, Solved, Status};
use crate::check::{Measure, Problem};
use clotilla_core::task::misshapen;
use clotilla_core::{Precision, Real};

/// Statistics over some members of a sweep, accumulated in `f64`. The default is those of none.
///
/// However the members were divided, counts and extremes are the same, and the rest agrees to rounding.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Statistics {
    status: BTreeMap<Status, u64>,
    rescued: u64,
    end: Vec<Quantity>,
    saved: Vec<(f64, Vec<Quantity>)>,
}

/// The statistics of one state or summary, over the members that did not fail and have a finite
/// value of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Quantity {
    name: Arc<str>,
    #[serde(flatten)]
    moments: Moments,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    histogram: Option<Histogram>,
}

/// The least or the greatest value of a [`Quantity`].
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Extreme {
    value: f64,
    member: u64,
}

/// Counts in bins of equal width. Each has its lower edge, and the last its upper edge too.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Histogram {
    range: [f64; 2],
    counts: Vec<u64>,
    below: u64,
    above: u64,
}

impl Statistics {
    /// How many members they cover, the failed ones included.
    pub fn member_count(&self) -> u64 {
        self.status.values().fold(0, |sum, &count| sum.saturating_add(count))
    }

    /// How many members ended with `status`.
    pub fn count(&self, status: Status) -> u64 {
        self.status.get(&status).copied().unwrap_or(0)
    }

    /// How many members failed at first, and then did not when they were solved again.
    pub fn rescued(&self) -> u64 {
        self.rescued
    }

    /// The states where the members ended, and then the summaries.
    pub fn at_end(&self) -> &[Quantity] {
        &self.end
    }

    /// The one of [`at_end`](Self::at_end) with this name.
    pub fn get(&self, name: &str) -> Option<&Quantity> {
        self.end.iter().find(|quantity| quantity.name() == name)
    }

    /// Each saved time with the states there, if the sweep
    /// [asks for that](crate::Sweep::statistics_at_saved).
    pub fn at_saved(&self) -> impl ExactSizeIterator<Item = (f64, &[Quantity])> {
        self.saved.iter().map(|(time, states)| (*time, &states[..]))
    }

    /// Adds the statistics of other members of the same sweep.
    ///
    /// # Errors
    /// If they have other quantities, times or bins. Nothing is changed then.
    pub fn merge(&mut self, other: &Self) -> Result<(), InputError> {
        fn quantities(all: &Statistics) -> impl Iterator<Item = (Option<f64>, &Quantity)> {
            let saved =
                all.saved.iter().flat_map(|(time, states)| states.iter().map(|state| (Some(*time), state)));
            all.end.iter().map(|quantity| (None, quantity)).chain(saved)
        }
        let shapes = |all| quantities(all).map(|(time, quantity)| (time, quantity.shape()));
        if self.end.is_empty() {
            (self.end, self.saved) = (other.end.clone(), other.saved.clone());
        } else if other.end.is_empty() || shapes(self).eq(shapes(other)) {
            let ours = self.end.iter_mut().chain(self.saved.iter_mut().flat_map(|(_, states)| states));
            ours.zip(quantities(other)).for_each(|(ours, (_, theirs))| ours.merge(theirs));
        } else {
            return Err(misshapen("the statistics are of different sweeps".into()));
        }
        other.status.iter().for_each(|(&status, &count)| add(self.status.entry(status).or_default(), count));
        add(&mut self.rescued, other.rescued);
        Ok(())
    }

    /// `counts` are for each status, and `quantity` is called for each of the problem's measures.
    pub(crate) fn new(problem: &Problem, counts: &[u64], quantity: impl FnMut(&Measure) -> Quantity) -> Self {
        let (layout, mut quantities) = (problem.layout(), problem.measures.iter().map(quantity));
        let end = quantities.by_ref().take(layout.states + layout.summaries).collect();
        let times = problem.saved_times.iter().filter(|_| problem.settings.statistics_at_saved);
        let saved = times.map(|&time| (time, quantities.by_ref().take(layout.states).collect())).collect();
        let status =
            Status::ALL.iter().copied().zip(counts.iter().copied()).filter(|&(_, count)| count > 0).collect();
        Self { status, rescued: 0, end, saved }
    }

    /// Those of no member, with every quantity named.
    pub(crate) fn empty(problem: &Problem) -> Self {
        Self::new(problem, &[], |measure| Quantity::new(measure, Moments::default(), &[]))
    }

    /// Those of some `slots`. `numbers` are their members, unless those are consecutive.
    pub(crate) fn of(solved: &Solved, slots: Range<usize>, numbers: Option<&[u64]>) -> Self {
        fn quantity<T: Real>(solved: &Solved, slots: &Range<usize>, measure: &Measure) -> Quantity {
            let members = solved.outcomes()[slots.clone()]
                .iter()
                .zip(&solved.reals::<T>(measure.column)[slots.clone()]);
            let values = (slots.start as u64..).zip(members).filter_map(|(slot, (outcome, &value))| {
                Some((slot, value.into()))
                    .filter(|(_, value): &(_, f64)| value.is_finite() && !outcome.status().is_failure())
            });
            let mut quantity = Quantity::new(measure, Moments::of(values.clone()), &[]);
            quantity
                .histogram
                .iter_mut()
                .for_each(|histogram| values.clone().for_each(|(_, value)| histogram.count(value)));
            quantity
        }
        let (mut counts, mut rescued) = ([0; Status::ALL.len()], 0);
        for outcome in &solved.outcomes()[slots.clone()] {
            counts[outcome.status() as usize] += 1;
            rescued += u64::from(outcome.was_rescued());
        }
        let number = |slot: u64| numbers.map_or(solved.first + slot, |numbers| numbers[slot as usize]);
        let statistics = Self::new(&solved.problem, &counts, |measure| {
            let mut quantity = match solved.problem.precision() {
                Precision::F32 => quantity::<f32>(solved, &slots, measure),
                _ => quantity::<f64>(solved, &slots, measure),
            };
            if let Moments { count: 1.., min_member, max_member, .. } = &mut quantity.moments {
                (*min_member, *max_member) = (number(*min_member), number(*max_member));
            }
            quantity
        });
        Self { rescued, ..statistics }
    }

    /// Adds those of other members of the same problem.
    pub(crate) fn absorb(&mut self, other: &Self) {
        let merged = self.merge(other);
        debug_assert!(merged.is_ok());
    }

    /// Leaves out the failed members, which are to be counted again.
    pub(crate) fn forget_failures(&mut self) {
        self.status.retain(|status, _| !status.is_failure());
    }
}

fn add(total: &mut u64, count: u64) {
    *total = total.saturating_add(count);
}

impl Quantity {
    /// The name of the state or summary.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// How many members it is over.
    pub fn count(&self) -> u64 {
        self.moments.count
    }

    /// The mean, if there is a member.
    pub fn mean(&self) -> Option<f64> {
        (self.count() > 0).then_some(self.moments.mean)
    }

    /// The sample variance, which divides by one less than the count, if there are two members.
    pub fn variance(&self) -> Option<f64> {
        let squares = if self.moments.squares < f64::MAX { self.moments.squares } else { f64::INFINITY };
        (self.count() > 1).then(|| squares / (self.count() - 1) as f64)
    }

    /// The least value, with the first member that has it.
    pub fn min(&self) -> Option<Extreme> {
        (self.count() > 0).then_some(Extreme { value: self.moments.min, member: self.moments.min_member })
    }

    /// The greatest value, with the first member that has it.
    pub fn max(&self) -> Option<Extreme> {
        (self.count() > 0).then_some(Extreme { value: self.moments.max, member: self.moments.max_member })
    }

    /// Its histogram, if the sweep [asks for one](crate::Sweep::histogram).
    pub fn histogram(&self) -> Option<&Histogram> {
        self.histogram.as_ref()
    }

    /// `counts` are those below the histogram, in each bin and above it, or none if all are 0.
    pub(crate) fn new(measure: &Measure, moments: Moments, counts: &[u32]) -> Self {
        let mut histogram = measure.histogram.as_deref().cloned();
        histogram
            .iter_mut()
            .flat_map(Histogram::cells)
            .zip(counts)
            .for_each(|(cell, &count)| *cell = count.into());
        Self { name: measure.name.clone(), moments, histogram }
    }

    fn shape(&self) -> (&str, Option<([f64; 2], usize)>) {
        (&self.name, self.histogram.as_ref().map(|histogram| (histogram.range, histogram.counts.len())))
    }

    fn merge(&mut self, other: &Self) {
        self.moments = self.moments.merged(other.moments);
        if let Some((ours, theirs)) = self.histogram.as_mut().zip(other.histogram.as_ref()) {
            let counts = [&theirs.below].into_iter().chain(&theirs.counts).chain([&theirs.above]);
            ours.cells().zip(counts).for_each(|(cell, &count)| add(cell, count));
        }
    }
}

impl Extreme {
    /// The value.
    pub fn value(&self) -> f64 {
        self.value
    }

    /// The number of the member.
    pub fn member(&self) -> u64 {
        self.member
    }
}

impl Histogram {
    /// From the first bin's lower edge to the last one's upper edge.
    pub fn range(&self) -> Range<f64> {
        self.range[0]..self.range[1]
    }

    /// How many members are in each bin.
    pub fn counts(&self) -> &[u64] {
        &self.counts
    }

    /// How many members are below the range.
    pub fn below(&self) -> u64 {
        self.below
    }

    /// How many members are above the range.
    pub fn above(&self) -> u64 {
        self.above
    }

    pub(crate) fn new(range: Range<f64>, bins: usize) -> Self {
        Self { range: [range.start, range.end], counts: vec![0; bins], below: 0, above: 0 }
    }

    /// Bins for each unit of the value.
    pub(crate) fn scale(&self) -> f64 {
        self.counts.len() as f64 / (self.range[1] - self.range[0])
    }

    fn cells(&mut self) -> impl Iterator<Item = &mut u64> {
        [&mut self.below].into_iter().chain(&mut self.counts).chain([&mut self.above])
    }

    fn count(&mut self, value: f64) {
        let bin = (((value - self.range[0]) * self.scale()) as usize).min(self.counts.len() - 1);
        *match value {
            _ if value < self.range[0] => &mut self.below,
            _ if value > self.range[1] => &mut self.above,
            _ => &mut self.counts[bin],
        } += 1;
    }
}
