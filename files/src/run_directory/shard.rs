//! Shards: shares of a run's parts, which processes solve with no coordination.

use std::fmt;
use std::ops::Range;
use std::str::FromStr;

/// How many blocks of parts a shard gets. More would even out the costs better, and fewer would make
/// longer tasks for its devices.
const BLOCKS_PER_SHARD: u64 = 16;

/// One of several shares of a run. It is written `I/N`, with I from 0. The default is the whole run.
///
/// Each share is spread along the sweep, so that a cost that changes along it is shared evenly.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Shard {
    index: u64,
    count: u64,
}

/// Text that is not a [`Shard`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected I/N, with I from 0 to N - 1, such as 0/4")]
#[non_exhaustive]
pub struct ParseShardError;

impl Shard {
    /// Share `index` of `count`, if `index` is below `count`.
    pub fn new(index: u64, count: u64) -> Option<Self> {
        (index < count).then_some(Self { index, count })
    }

    /// Which share it is, from 0.
    pub fn index(self) -> u64 {
        self.index
    }

    /// How many shares there are.
    pub fn count(self) -> u64 {
        self.count
    }

    /// Its parts in a run of this many `parts`, as ranges in order.
    ///
    /// Equal blocks are assigned in rounds, and then the parts that are left, one at a time. Every other
    /// round goes through the shards backwards, so that a cost that rises along the sweep favours none.
    pub(crate) fn blocks(self, parts: u64) -> Vec<Range<u64>> {
        let assign = |start: u64, end: u64, size: u64| {
            (0..BLOCKS_PER_SHARD).map_while(move |round| {
                let position = if round.is_multiple_of(2) { self.index } else { self.count - 1 - self.index };
                let first = round.checked_mul(self.count)?.checked_add(position)?.checked_mul(size)?;
                (first < end - start).then(|| start + first..start + first + size)
            })
        };
        let size = parts / BLOCKS_PER_SHARD / self.count;
        let (in_blocks, mut blocks) = (size * BLOCKS_PER_SHARD * self.count, Vec::<Range<u64>>::new());
        for block in assign(0, in_blocks, size).chain(assign(in_blocks, parts, 1)) {
            match blocks.last_mut() {
                Some(last) if last.end == block.start => last.end = block.end,
                _ => blocks.push(block),
            }
        }
        blocks
    }
}

impl Default for Shard {
    fn default() -> Self {
        Self { index: 0, count: 1 }
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

impl FromStr for Shard {
    type Err = ParseShardError;

    fn from_str(text: &str) -> Result<Self, ParseShardError> {
        let parse =
            |(index, count): (&str, &str)| Self::new(index.trim().parse().ok()?, count.trim().parse().ok()?);
        text.split_once('/').and_then(parse).ok_or(ParseShardError)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parts(index: u64, count: u64, parts: u64) -> impl Iterator<Item = u64> {
        Shard { index, count }.blocks(parts).into_iter().flatten()
    }

    #[test]
    fn shards_cover_each_part_once_and_differ_by_at_most_one() {
        for (count, all) in (1..9).flat_map(|count| (0..300).map(move |all| (count, all))) {
            let mut assigned: Vec<_> = (0..count).flat_map(|index| parts(index, count, all)).collect();
            assigned.sort_unstable();
            assert_eq!(assigned, Vec::from_iter(0..all));
            assert!((0..count).all(|index| parts(index, count, all).count() as u64 - all / count <= 1));
        }
        assert!(parts(7, u64::MAX, 1 << 48).eq([7]));
        assert_eq!(Shard::default().blocks((1 << 48) + 5).len(), 1);
    }

    #[test]
    fn a_cost_that_rises_along_the_sweep_is_shared_about_equally() {
        let steady = |index| parts(index, 4, 256).sum::<u64>();
        assert_eq!([1, 2, 3].map(steady), [steady(0); 3]);
        let thousandfold = |index| parts(index, 4, 7630).map(|part| 1e3f64.powf(part as f64 / 7630.0));
        let costs = [0, 1, 2, 3].map(|index| thousandfold(index).sum::<f64>());
        assert!(costs.iter().all(|cost| (cost / costs[0] - 1.0).abs() < 0.1), "{costs:?}");
    }
}
