//! Which members a run directory has.

use std::collections::BTreeSet;
use std::fmt;
use std::ops::Range;

use clotilla::Schema;

use super::partition::Partition;
use super::shard::Shard;
use crate::message::abbreviated;

/// Which members a run directory had at one moment. A part that is damaged or unfinished counts as missing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RunStatus {
    partition: Partition,
    finished: BTreeSet<u64>,
}

impl RunStatus {
    pub(crate) fn new(partition: Partition, finished: BTreeSet<u64>) -> Self {
        Self { partition, finished }
    }

    /// The status that a new run directory for this sweep would have, for planning without making one.
    pub fn not_started(schema: &Schema) -> Self {
        Self::new(Partition::new(schema), BTreeSet::new())
    }

    /// How many members the complete run has.
    pub fn member_count(&self) -> u64 {
        self.partition.members
    }

    /// How many parts the complete run has. Shards beyond that number have nothing to solve.
    pub fn part_count(&self) -> u64 {
        self.partition.parts()
    }

    /// Whether no member is missing.
    pub fn is_complete(&self) -> bool {
        self.is_shard_complete(Shard::default())
    }

    /// Whether no member of `shard` is missing.
    pub fn is_shard_complete(&self, shard: Shard) -> bool {
        shard.blocks(self.part_count()).into_iter().flatten().all(|part| self.finished.contains(&part))
    }

    /// The numbers of the missing members, in order.
    pub fn missing(&self) -> Vec<Range<u64>> {
        let starts = [0].into_iter().chain(self.finished_parts().map(|part| part + 1));
        let gaps =
            starts.zip(self.finished_parts().chain([self.part_count()])).map(|(start, end)| start..end);
        gaps.filter(|parts| !parts.is_empty()).map(|parts| self.partition.members_of(&parts)).collect()
    }

    pub(crate) fn finished_parts(&self) -> impl Iterator<Item = u64> {
        self.finished.iter().copied()
    }
}

impl fmt::Display for RunStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (missing, members) = (self.missing(), self.member_count());
        if missing.is_empty() {
            return write!(f, "all {members} members are stored");
        }
        let count: u64 = missing.iter().map(|gap| gap.end - gap.start).sum();
        let gaps: Vec<_> = missing.iter().map(|gap| format!("{}-{}", gap.start, gap.end - 1)).collect();
        write!(f, "{count} of {members} members are missing or damaged: {}", abbreviated(&gaps, ", "))
    }
}
