use std::ops::Range;
use std::str::FromStr;

/// How many blocks of parts a shard is dealt. More would even out the costs better, and fewer would
/// make longer tasks for its devices.
const ROUNDS: u64 = 16;

/// One of several shares of a run's parts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    pub index: u64,
    pub count: u64,
}

impl Shard {
    pub const WHOLE: Self = Self { index: 0, count: 1 };

    /// Its parts among the first `parts`, as ranges in order.
    ///
    /// Equal blocks are dealt out, and then the parts that are left, one at a time. The deal goes
    /// forwards and then backwards, so that a cost that rises along the sweep favours no shard.
    pub fn blocks(self, parts: u64) -> Vec<Range<u64>> {
        let deal = |start: u64, end: u64, size: u64| {
            (0..ROUNDS).map_while(move |round| {
                let seat = if round.is_multiple_of(2) { self.index } else { self.count - 1 - self.index };
                let first = round.checked_mul(self.count)?.checked_add(seat)?.checked_mul(size)?;
                (first < end - start).then(|| start + first..start + first + size)
            })
        };
        let size = parts / ROUNDS / self.count;
        let (in_blocks, mut blocks) = (size * ROUNDS * self.count, Vec::<Range<u64>>::new());
        for block in deal(0, in_blocks, size).chain(deal(in_blocks, parts, 1)) {
            match blocks.last_mut() {
                Some(last) if last.end == block.start => last.end = block.end,
                _ => blocks.push(block),
            }
        }
        blocks
    }
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let numbers =
            text.split_once('/').and_then(|(i, n)| Some((i.trim().parse().ok()?, n.trim().parse().ok()?)));
        match numbers {
            Some((index, count)) if index < count => Ok(Self { index, count }),
            _ => Err("expected I/N, with I from 0 to N - 1, such as 0/4".into()),
        }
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
            let mut dealt: Vec<_> = (0..count).flat_map(|index| parts(index, count, all)).collect();
            dealt.sort_unstable();
            assert_eq!(dealt, Vec::from_iter(0..all));
            assert!((0..count).all(|index| parts(index, count, all).count() as u64 - all / count <= 1));
        }
        assert!(parts(7, u64::MAX, 1 << 48).eq([7]));
        assert_eq!(Shard::WHOLE.blocks((1 << 48) + 5).len(), 1);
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
