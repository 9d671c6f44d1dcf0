//! One task's progress: what is left to hand out, and what its chunks have shown.

use std::ops::Range;
use std::rc::Rc;

use smallvec::SmallVec;

use super::queue::Place;
use crate::{DeviceSet, Task};

/// A chunk may be this many times the largest that has finished on its device.
const GROWTH: u64 = 4;

/// Units that are handed out together.
#[derive(Clone, Debug)]
pub(super) struct Piece {
    pub(super) range: Range<u64>,
    /// How often a device was lost while it held these units.
    pub(super) strikes: u8,
    pub(super) lost_on: DeviceSet,
}

/// What a task's chunks have shown on one device.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Record {
    pub(super) proven: u64,
    pub(super) last_slowness: f64,
    /// How often the device was lost under this task since a chunk of it last finished there.
    pub(super) losses: u8,
}

#[derive(Debug)]
pub(super) struct Progress {
    /// Shared with equal tasks that came in a row, so that a long queue stays in the cache.
    pub(super) task: Rc<Task>,
    /// The devices that its offers and the rules allow.
    pub(super) allowed: DeviceSet,
    /// Sorted, so that a retried piece, which a stream's reader waits for, goes first.
    pub(super) pending: SmallVec<[Piece; 1]>,
    pub(super) in_flight: usize,
    pub(super) suspect_in_flight: bool,
    pub(super) place: Option<Place>,
    /// Units that a stream's reader has taken.
    pub(super) read: u64,
    /// Operations in a unit, and the end of the chunk that showed it.
    pub(super) density: (f64, u64),
    pub(super) records: SmallVec<[Record; 3]>,
    pub(super) used: DeviceSet,
    /// The ready devices when it last chose between the host and OpenCL on the same cores, and
    /// those that it left out.
    pub(super) side: Option<(DeviceSet, DeviceSet)>,
    /// The devices that were up when builds were last considered.
    pub(super) builds_considered: Option<DeviceSet>,
}

impl Progress {
    pub(super) fn new(task: Rc<Task>, allowed: DeviceSet, density: f64) -> Self {
        let first = |offer: &Option<crate::Offer>| {
            offer.map_or(0, |offer| offer.min_efficient_units.saturating_mul(2))
        };
        Self {
            allowed,
            pending: [Piece { range: 0..task.units, strikes: 0, lost_on: DeviceSet::default() }].into(),
            in_flight: 0,
            suspect_in_flight: false,
            place: None,
            read: 0,
            density: (density, 0),
            records: task
                .offers
                .iter()
                .map(|offer| Record { proven: first(offer), ..Record::default() })
                .collect(),
            used: DeviceSet::default(),
            side: None,
            builds_considered: None,
            task,
        }
    }

    pub(super) fn remaining(&self) -> u64 {
        self.pending.iter().map(|piece| piece.range.end - piece.range.start).sum()
    }

    /// Units of the next piece that may go out now.
    pub(super) fn available(&self) -> u64 {
        let Some(next) = self.pending.first().filter(|_| !self.suspect_in_flight) else { return 0 };
        let length = next.range.end - next.range.start;
        let Some(window) = self.task.window else { return length };
        let open = self.read.saturating_add(window).saturating_sub(next.range.start);
        // Wait for a fair opening, or a slow reader would be fed ever smaller chunks.
        if open >= length.min(window.div_ceil(4)) { open.min(length) } else { 0 }
    }

    /// Takes `units` from the front of the next piece.
    pub(super) fn take(&mut self, units: u64) -> Piece {
        let next = &mut self.pending[0];
        let start = next.range.start;
        next.range.start += units;
        let piece = Piece { range: start..start + units, ..next.clone() };
        if next.range.is_empty() {
            self.pending.remove(0);
        }
        self.in_flight += 1;
        self.suspect_in_flight |= piece.strikes > 0;
        piece
    }

    /// Notes that `piece` is no longer on a device.
    pub(super) fn land(&mut self, piece: &Piece) {
        self.in_flight -= 1;
        self.suspect_in_flight &= piece.strikes == 0;
    }

    pub(super) fn put_back(&mut self, piece: Piece) {
        let position = self.pending.partition_point(|other| other.range.start < piece.range.start);
        self.pending.insert(position, piece);
    }

    pub(super) fn learn(&mut self, device: usize, range: &Range<u64>, work: f64, slowness: f64) {
        let units = range.end - range.start;
        // The members nearest to those still to come are the best guide to them.
        if range.end > self.density.1 {
            self.density = (work / units as f64, range.end);
        }
        let record = &mut self.records[device];
        let proven = record.proven.max(units.saturating_mul(GROWTH));
        *record = Record { proven, last_slowness: slowness, losses: 0 };
    }
}
