//! The statistics of one quantity. Run directories store them, so their serialised form may not change.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Moments;
use crate::check::{Bins, StatisticColumn};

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

pub(super) fn add(total: &mut u64, count: u64) {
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
    pub(crate) fn new(column: &StatisticColumn, moments: Moments, counts: &[u32]) -> Self {
        let empty = |Bins { range, count }| Histogram { range, counts: vec![0; count], below: 0, above: 0 };
        let mut histogram = column.bins.map(empty);
        histogram
            .iter_mut()
            .flat_map(Histogram::cells)
            .zip(counts)
            .for_each(|(cell, &count)| *cell = count.into());
        Self { name: column.name.clone(), moments, histogram }
    }

    /// The statistics of finite `values`, each with its member's number, in the members' order.
    pub(super) fn of(column: &StatisticColumn, values: impl Iterator<Item = (u64, f64)> + Clone) -> Self {
        let mut quantity = Self::new(column, Moments::of(values.clone()), &[]);
        if let Some((histogram, bins)) = quantity.histogram.as_mut().zip(column.bins) {
            let ([low, high], scale) = (bins.range, bins.scale());
            for (_, value) in values {
                *match value {
                    _ if value < low => &mut histogram.below,
                    _ if value > high => &mut histogram.above,
                    _ => &mut histogram.counts[(((value - low) * scale) as usize).min(bins.count - 1)],
                } += 1;
            }
        }
        quantity
    }

    /// What must be equal in two quantities for them to merge.
    pub(super) fn shape(&self) -> (&str, Option<([f64; 2], usize)>) {
        (&self.name, self.histogram.as_ref().map(|histogram| (histogram.range, histogram.counts.len())))
    }

    pub(super) fn merge(&mut self, other: &Self) {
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

    /// The count below the range, that of each bin, and the count above the range.
    fn cells(&mut self) -> impl Iterator<Item = &mut u64> {
        [&mut self.below].into_iter().chain(&mut self.counts).chain([&mut self.above])
    }
}
