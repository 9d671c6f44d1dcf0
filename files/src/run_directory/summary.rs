//! What solving into a run directory tells its caller, on the way and at the end.

use clotilla::{Report, Statistics};

/// How far a [`Solve`](crate::Solve) has got, in members of its shard.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Progress {
    pub(super) total: u64,
    pub(super) stored: u64,
    pub(super) resumed: u64,
}

impl Progress {
    /// How many members the shard has.
    pub fn total(&self) -> u64 {
        self.total
    }

    /// How many of them are known to be in finished parts.
    pub fn stored(&self) -> u64 {
        self.stored
    }

    /// How many of the stored members are in parts that were finished before. Leave them out of a rate.
    pub fn resumed(&self) -> u64 {
        self.resumed
    }
}

/// What came of a [`Solve`](crate::Solve).
#[derive(Clone, Debug, PartialEq)]
pub struct RunSummary {
    pub(super) statistics: Statistics,
    pub(super) reports: Vec<Report>,
}

impl RunSummary {
    /// The statistics of every member of the shard, those that were stored before included.
    pub fn statistics(&self) -> &Statistics {
        &self.statistics
    }

    /// The report of each task that was run. Each span of consecutive missing parts is one task.
    pub fn reports(&self) -> &[Report] {
        &self.reports
    }
}
