//! Statistics for each point of a sweep. Run directories store them, so their serialised form may not change.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use clotilla_input::compact;
use serde::{Deserialize, Serialize};

use super::quantity::Quantiles;
use super::{Indices, Quantity, SobolIndex, Totals};
use crate::check::Grouping;

/// The totals of each point that has a member so far.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Points {
    /// The members in a point.
    members: u64,
    levels: Arc<[f64]>,
    totals: BTreeMap<u64, Arc<Totals>>,
}

impl Points {
    /// `totals` has each point's number and totals.
    pub(super) fn new(grouping: &Grouping, totals: Vec<(u64, Totals)>) -> Self {
        let (members, levels) = (grouping.members, grouping.levels.clone());
        let finished = |(point, mut totals): (u64, Totals)| {
            totals.finish_if_whole(members, &levels);
            (point, Arc::new(totals))
        };
        Self { totals: totals.into_iter().map(finished).collect(), members, levels }
    }

    /// Whether `other` could be of other members of the same sweep.
    pub(super) fn fits(&self, other: &Self) -> bool {
        let has_room = |(point, theirs): (&u64, &Arc<Totals>)| {
            self.totals
                .get(point)
                .is_none_or(|ours| ours.members.saturating_add(theirs.members) <= self.members)
        };
        (self.members, &self.levels) == (other.members, &other.levels) && other.totals.iter().all(has_room)
    }

    pub(super) fn merge(&mut self, other: &Self) {
        for (&point, theirs) in &other.totals {
            match self.totals.entry(point) {
                Entry::Occupied(_) if theirs.members == 0 => {}
                Entry::Occupied(ours) if ours.get().members > 0 => {
                    let ours = Arc::make_mut(ours.into_mut());
                    ours.merge(theirs);
                    ours.finish_if_whole(self.members, &self.levels);
                }
                entry => drop(entry.insert_entry(theirs.clone())),
            }
        }
    }

    /// Each point. `end` and `saved` are the quantities of all members, whose names and bins a point's have too.
    pub(super) fn iter<'a>(
        &'a self,
        end: &'a [Quantity],
        saved: &'a [(f64, Vec<Quantity>)],
        indices: Option<&'a Indices>,
    ) -> impl Iterator<Item = Point<'a>> {
        self.totals.iter().map(move |(&number, totals)| Point {
            number,
            totals,
            points: self,
            end,
            saved,
            indices,
        })
    }
}

/// The statistics of one point: the draws and replicates of one listed member at one place in the grid.
///
/// [`Schema::point_value`](crate::Schema::point_value) tells which place that is.
#[derive(Clone, Copy)]
pub struct Point<'a> {
    number: u64,
    totals: &'a Totals,
    points: &'a Points,
    end: &'a [Quantity],
    saved: &'a [(f64, Vec<Quantity>)],
    indices: Option<&'a Indices>,
}

impl<'a> Point<'a> {
    /// Its number, from 0. Points are in the order of their members.
    pub fn number(&self) -> u64 {
        self.number
    }

    /// The numbers of its members.
    pub fn members(&self) -> Range<u64> {
        let first = self.number.saturating_mul(self.points.members);
        first..first.saturating_add(self.points.members)
    }

    /// As [`Statistics::at_end`](crate::Statistics::at_end).
    pub fn at_end(&self) -> Vec<Quantity> {
        self.quantities(self.end, &mut [0, 0])
    }

    /// The one of [`at_end`](Self::at_end) with this name.
    pub fn get(&self, name: &str) -> Option<Quantity> {
        let name = compact(name);
        let index = self.end.iter().position(|quantity| quantity.name() == name)?;
        self.quantities(&self.end[index..=index], &mut place_after(&self.end[..index])).pop()
    }

    /// As [`Statistics::at_saved`](crate::Statistics::at_saved).
    pub fn at_saved(&self) -> impl ExactSizeIterator<Item = (f64, Vec<Quantity>)> + use<'a> {
        let (point, mut place) = (*self, place_after(self.end));
        self.saved.iter().map(move |(time, of_all)| (*time, point.quantities(of_all, &mut place)))
    }

    /// As [`Statistics::indices`](crate::Statistics::indices).
    pub fn indices(&self) -> Vec<SobolIndex> {
        self.indices.map_or_else(Vec::new, |indices| indices.of_point(self.number, self.end))
    }

    /// Its own statistics of some consecutive quantities. The place of their first column and first cell
    /// among the totals is given, and is moved past them.
    fn quantities(&self, of_all: &[Quantity], [column, cell]: &mut [usize; 2]) -> Vec<Quantity> {
        let (totals, levels) = (self.totals, &self.points.levels);
        let own = |of_all: &Quantity| {
            let quantiles = match totals.sketches.get(*column) {
                Some(sketch) => Some(sketch.quantiles(levels)),
                None => totals.quantiles.chunks(levels.len().max(1)).nth(*column).map(Vec::from),
            };
            let quantity = of_all.with_totals(
                totals.moments.get(*column).copied().unwrap_or_default(),
                totals.cells.get(*cell..).unwrap_or_default(),
                quantiles.map(Quantiles::Known),
            );
            (*column, *cell) = (*column + 1, *cell + of_all.cell_count());
            quantity
        };
        of_all.iter().map(own).collect()
    }
}

/// How many columns, and how many cells of histograms, these quantities have.
fn place_after(quantities: &[Quantity]) -> [usize; 2] {
    [quantities.len(), quantities.iter().map(Quantity::cell_count).sum()]
}

impl fmt::Debug for Point<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Point")
            .field("number", &self.number)
            .field("at_end", &self.at_end())
            .finish_non_exhaustive()
    }
}
