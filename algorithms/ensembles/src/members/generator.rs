//! Crossing a sweep's list, grid, sample and replicates, and a rule for each varied name.

use std::ops::Range;
use std::sync::Arc;

use clotilla_input::{InputError, InputErrorKind, Key};

use super::rule::{Rule, Shape, Source};
use super::{draws, grid, list};
use crate::define::{Axis, Points, Settings};
use crate::layout::Constants;
use crate::limits;

/// A column for each of the first varied names, with an entry for each listed row.
pub(crate) type Listed = Arc<[Arc<[f64]>]>;

/// How many members a sweep has, and how each gets its varied values.
///
/// From slowest to fastest, a member's number counts the listed rows, the grid, the draws and the replicates.
#[derive(Debug)]
pub(crate) struct MemberGenerator {
    pub(crate) count: u64,
    /// The consecutive members that share a listed row. At least 1.
    pub(crate) members_per_row: u64,
    /// The consecutive members that share a listed row and a place in the grid. At least 1.
    pub(crate) members_per_point: u64,
    replicates: u64,
    pub(crate) rules: Vec<Rule>,
    pub(crate) listed: Listed,
}

/// The varied names, each with its key: those of the list, of the grid, and of the sample.
pub(crate) fn varied_names(settings: &Settings) -> Vec<(&str, Key)> {
    let Settings { axes, sample, listed, .. } = settings;
    let listed = listed.iter().map(|(name, _)| (&**name, Key::of(&["members", name])));
    let axes = axes.iter().map(|(name, _)| (&**name, Key::of(&["sweep", name])));
    let drawn = sample
        .iter()
        .flat_map(|sample| &sample.varied)
        .map(|(name, _)| (&**name, Key::of(&["sample", "vary", name])));
    listed.chain(axes).chain(drawn).collect()
}

/// `members` for each of the `count` values at `key`.
fn crossed(members: u64, count: u64, key: &Key) -> Result<u64, InputError> {
    let product = members.checked_mul(count).filter(|product| *product.max(&count) <= limits::MEMBERS);
    product.ok_or_else(|| {
        let message = format!("the sweep has more than the limit of {} members", limits::MEMBERS);
        key.error(InputErrorKind::Limit, message)
    })
}

impl MemberGenerator {
    /// Appends to `constants` the tables that the rules refer to.
    pub(crate) fn new(settings: &Settings, constants: &mut Constants) -> Result<Self, InputError> {
        let (replicates, key) = (settings.replicates.unwrap_or(1), Key::of(&["solve", "replicates"]));
        if crossed(1, replicates, &key)? == 0 {
            return Err(key.invalid("must be at least 1"));
        }
        let draws =
            settings.sample.as_ref().map_or(1, |sample| sample.count.saturating_mul(sample.draw_size()));
        let mut count = crossed(replicates, draws, &Key::of(&["sample", "count"]))?;
        let members_per_point = count.max(1);
        let mut periods = vec![0; settings.axes.len()];
        for (period, (name, axis)) in periods.iter_mut().zip(&settings.axes).rev() {
            (*period, count) = (count.max(1), crossed(count, axis.count(), &Key::of(&["sweep", name]))?);
        }
        let (rows, members_per_row) = (list::rows(settings)?, count.max(1));
        let count = crossed(count, rows.unwrap_or(1), &Key::of(&["members"]))?;

        let (listed, period, axes): (Listed, _, &[_]) = match &settings.axes[..] {
            _ if settings.is_given_values => {
                (varied_names(settings).iter().map(|_| Arc::default()).collect(), 1, &[])
            }
            // A lone axis of values is treated as a list, so that each chunk uploads only its own values.
            [(_, Axis(Points::Values(values)))] if rows.is_none() => {
                ([values.clone()].into(), periods[0], &[])
            }
            axes => {
                (settings.listed.iter().map(|(_, values)| values.clone()).collect(), members_per_row, axes)
            }
        };
        let of_list =
            Rule { period, count: listed.len() as u64, ..Rule::new(Source::Listed, Shape::Values, 0) };
        let mut rules = vec![of_list; listed.len()];
        for ((name, axis), period) in axes.iter().zip(periods) {
            rules.push(Rule { period, ..grid::rule(axis, &Key::of(&["sweep", name]), constants)? });
        }
        if let Some(sample) = settings.sample.as_ref().filter(|_| !settings.is_given_values) {
            let drawn = draws::rules(sample, rules.len(), constants)?;
            let crossing = |rule| Rule { period: replicates, draws, members_per_row, ..rule };
            rules.extend(drawn.into_iter().map(crossing));
        }
        Ok(Self { count, members_per_row, members_per_point, replicates, rules, listed })
    }

    /// Adds a rule after those of the varied names, which gives the members of each listed row one of `values`.
    pub(crate) fn add_by_row(
        &mut self,
        values: impl ExactSizeIterator<Item = f64>,
        constants: &mut Constants,
    ) {
        let (period, count) = (self.members_per_row, values.len() as u64);
        self.rules.push(Rule {
            period,
            count,
            ..Rule::new(Source::Grid, Shape::Values, constants.push_reals(values))
        });
    }

    /// The row of the list that a member comes from.
    pub(crate) fn listed_row(&self, member: u64) -> u64 {
        member / self.members_per_row
    }

    pub(crate) fn replicate(&self, member: u64) -> u64 {
        member % self.replicates
    }

    /// The consecutive members that share an entry of [`Self::listed`].
    pub(crate) fn listed_period(&self) -> u64 {
        self.rules.first().filter(|_| !self.listed.is_empty()).map_or(1, |rule| rule.period)
    }

    /// The values in `listed` that a kernel needs for the members at these `indices`: by name if each member
    /// has its own, so that neighbours read side by side, and otherwise by row.
    pub(crate) fn listed_values(&self, listed: &Listed, indices: Range<u64>) -> impl Iterator<Item = f64> {
        let period = self.listed_period();
        let rows = (indices.start / period) as usize..indices.end.div_ceil(period) as usize;
        let [by_name, by_row] = if period == 1 { [rows, 0..0] } else { [0..0, rows] };
        let by_name = listed.iter().flat_map(move |values| &values[by_name.clone()]).copied();
        by_name.chain(by_row.flat_map(|row| listed.iter().map(move |values| values[row])))
    }
}
