//! Statistics over members. Run directories store them, so their serialised form may not change.

use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::ops::Range;

use clotilla_core::task::misshapen;
use clotilla_core::with_real;
use clotilla_input::{InputError, compact};
use serde::{Deserialize, Serialize};

use super::point::Points;
use super::quantity::{Quantiles, add};
use super::{Indices, Point, Quantity, ResultBlock, SobolIndex, Totals};
use crate::Status;
use crate::check::Problem;

/// Statistics over some members of a sweep, accumulated in `f64`. The default is those of none.
///
/// However the members were divided, counts and extremes are the same, quantiles keep
/// [their bound](Quantity::quantiles), and the rest agrees to rounding.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Statistics {
    status: BTreeMap<Status, u64>,
    rescued: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    firings_left_out: Option<NonZeroU64>,
    end: Vec<Quantity>,
    saved: Vec<(f64, Vec<Quantity>)>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    points: Option<Points>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    indices: Option<Indices>,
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

    /// How many firings the members' logs lack because of
    /// [`max_records`](clotilla_models::Event::max_records).
    pub fn firings_left_out(&self) -> u64 {
        self.firings_left_out.map_or(0, NonZeroU64::get)
    }

    /// The states and the values where the members ended, and then the summaries.
    pub fn at_end(&self) -> &[Quantity] {
        &self.end
    }

    /// The one of [`at_end`](Self::at_end) with this name.
    pub fn get(&self, name: &str) -> Option<&Quantity> {
        let name = compact(name);
        self.end.iter().find(|quantity| quantity.name() == name)
    }

    /// Each saved time with the states and the values there, if the sweep
    /// [asks for that](crate::Sweep::statistics_at_saved).
    pub fn at_saved(&self) -> impl ExactSizeIterator<Item = (f64, &[Quantity])> {
        self.saved.iter().map(|(time, states)| (*time, &states[..]))
    }

    /// Each point that they have a member of, in order, if the sweep
    /// [asks for that](crate::Sweep::statistics_by_point).
    pub fn points(&self) -> impl Iterator<Item = Point<'_>> {
        self.points.iter().flat_map(|points| points.iter(&self.end, &self.saved, self.indices.as_ref()))
    }

    /// The Sobol indices of each of [`at_end`](Self::at_end) by each drawn name, if the sweep samples by
    /// [Saltelli's scheme](crate::Sampling::Saltelli). Where statistics are by point, only the points have them.
    pub fn indices(&self) -> Vec<SobolIndex> {
        let indices = self.indices.as_ref().filter(|_| self.points.is_none());
        indices.map_or_else(Vec::new, |indices| indices.of_point(0, &self.end))
    }

    /// Adds the statistics of other members of the same sweep.
    ///
    /// # Errors
    /// If they have other quantities, times, bins, quantiles or points, or are seen to have some of the same
    /// members. Nothing is changed then.
    pub fn merge(&mut self, other: &Self) -> Result<(), InputError> {
        fn quantities(all: &Statistics) -> impl Iterator<Item = (Option<f64>, &Quantity)> {
            let saved =
                all.saved.iter().flat_map(|(time, states)| states.iter().map(|state| (Some(*time), state)));
            all.end.iter().map(|quantity| (None, quantity)).chain(saved)
        }
        let shapes = |all| quantities(all).map(|(time, quantity)| (time, quantity.shape()));
        let mut pairs = quantities(self).zip(quantities(other));
        let are_alike = self.end.is_empty()
            || other.end.is_empty()
            || self.points.is_some() == other.points.is_some()
                && self.indices.is_some() == other.indices.is_some()
                && shapes(self).eq(shapes(other));
        if !are_alike {
            return Err(misshapen("the statistics are of different sweeps".into()));
        } else if !pairs.all(|((_, ours), (_, theirs))| ours.quantiles_fit(theirs))
            || self
                .points
                .as_ref()
                .zip(other.points.as_ref())
                .is_some_and(|(ours, theirs)| !ours.fits(theirs))
            || self
                .indices
                .as_ref()
                .zip(other.indices.as_ref())
                .is_some_and(|(ours, theirs)| !ours.fits(theirs))
        {
            return Err(misshapen("the statistics are of different sweeps, or of the same members".into()));
        }
        drop(pairs);
        if self.end.is_empty() {
            (self.end, self.saved) = (other.end.clone(), other.saved.clone());
        } else {
            let ours = self.end.iter_mut().chain(self.saved.iter_mut().flat_map(|(_, states)| states));
            ours.zip(quantities(other)).for_each(|(ours, (_, theirs))| ours.merge(theirs));
        }
        match (&mut self.points, &other.points) {
            (Some(ours), Some(theirs)) => ours.merge(theirs),
            (ours @ None, theirs) => ours.clone_from(theirs),
            (Some(_), None) => {}
        }
        match (&mut self.indices, &other.indices) {
            (Some(ours), Some(theirs)) => ours.merge(theirs),
            (ours @ None, theirs) => ours.clone_from(theirs),
            (Some(_), None) => {}
        }
        other.status.iter().for_each(|(&status, &count)| add(self.status.entry(status).or_default(), count));
        add(&mut self.rescued, other.rescued);
        self.firings_left_out =
            NonZeroU64::new(self.firings_left_out().saturating_add(other.firings_left_out()));
        Ok(())
    }

    /// `counts` has the members with each status, and `groups` the number and the totals of each group.
    pub(crate) fn new(problem: &Problem, counts: &[u64], mut groups: Vec<(u64, Totals)>) -> Self {
        let (layout, grouping) = (problem.layout(), &problem.grouping);
        let (all, points) = if grouping.is_by_point {
            let mut all = Totals { sketches: Vec::new(), ..Totals::empty(problem) };
            groups.iter().for_each(|(_, totals)| all.add_sums(totals));
            (all, Some(Points::new(grouping, groups)))
        } else {
            (groups.pop().map_or_else(|| Totals::empty(problem), |(_, totals)| totals), None)
        };
        let open = all
            .sketches
            .into_iter()
            .map(|sketch| Quantiles::Open { levels: grouping.levels.clone(), sketch });
        let known =
            all.quantiles.chunks(grouping.levels.len().max(1)).map(|known| Quantiles::Known(known.into()));
        let (mut quantiles, mut cells) = (open.chain(known), &all.cells[..]);
        let mut quantities = problem.statistics.iter().zip(all.moments).map(|(column, moments)| {
            Quantity::new(
                column,
                moments,
                cells.split_off(..column.cells()).unwrap_or_default(),
                quantiles.next(),
            )
        });
        let end = quantities.by_ref().take(layout.counts.written + layout.counts.summaries).collect();
        let times = problem.saved_times.iter().filter(|_| problem.settings.statistics_at_saved);
        let saved =
            times.map(|&time| (time, quantities.by_ref().take(layout.counts.written).collect())).collect();
        let status =
            Status::ALL.iter().copied().zip(counts.iter().copied()).filter(|&(_, count)| count > 0).collect();
        Self {
            status,
            rescued: 0,
            firings_left_out: None,
            end,
            saved,
            points,
            indices: Indices::empty(problem),
        }
    }

    pub(crate) fn with_indices(self, indices: Option<Indices>) -> Self {
        Self { indices, ..self }
    }

    /// The statistics of no member, with every quantity named.
    pub(crate) fn empty(problem: &Problem) -> Self {
        Self::new(problem, &[], Vec::new())
    }

    /// The statistics of some `positions` in a block. `numbers` has the member at each position, unless
    /// the members are consecutive. If the failed ones await their rescue, their points are left open for them.
    pub(crate) fn of(
        results: &ResultBlock,
        positions: Range<usize>,
        numbers: Option<&[u64]>,
        await_rescue: bool,
    ) -> Self {
        let problem = &*results.problem;
        let outcomes = &results.outcomes()[positions.clone()];
        let firings_left_out = NonZeroU64::new(results.firings_left_out(positions.clone()));
        let (mut counts, mut rescued) = ([0; Status::ALL.len()], 0);
        for outcome in outcomes {
            counts[outcome.status() as usize] += 1;
            rescued += u64::from(outcome.was_rescued());
        }
        let number = |position| numbers.map_or(results.first + position as u64, |numbers| numbers[position]);
        let mut indices = Indices::empty(problem);
        if let Some(indices) = &mut indices {
            with_real!(problem.precision(), T => indices.add_block::<T>(results, positions.clone(), number, await_rescue));
        }
        let (mut groups, mut rest, size) = (Vec::new(), positions, problem.grouping.members);
        while !rest.is_empty() {
            let (first, group) = (number(rest.start), number(rest.start) / size);
            let length = match numbers {
                Some(numbers) => numbers[rest.clone()].partition_point(|member| member / size == group),
                None => ((group + 1) * size - first).min(rest.len() as u64) as usize,
            };
            let own = rest.start..rest.start + length;
            let included = (own.clone().zip(&results.outcomes()[own.clone()]))
                .map(|(position, outcome)| (!outcome.status().is_failure()).then(|| number(position)));
            let members = if await_rescue { included.clone().flatten().count() } else { length } as u64;
            rest.start = own.end;
            groups.push((
                group,
                with_real!(problem.precision(), T => Totals::of::<T>(results, own, included, members)),
            ));
        }
        Self { rescued, firings_left_out, indices, ..Self::new(problem, &counts, groups) }
    }

    /// Adds the statistics of other members of the same problem, which always fit.
    pub(crate) fn absorb(&mut self, other: &Self) {
        let merged = self.merge(other);
        debug_assert!(merged.is_ok());
    }

    /// Leaves out the failed members, which are to be counted again.
    pub(crate) fn forget_failures(&mut self) {
        self.status.retain(|status, _| !status.is_failure());
    }
}
