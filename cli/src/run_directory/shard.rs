use std::str::FromStr;

/// One of several shares of a run's parts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    pub index: u64,
    pub count: u64,
}

impl Shard {
    pub const WHOLE: Self = Self { index: 0, count: 1 };

    /// Its parts among the first `parts`.
    pub fn parts(self, parts: u64) -> impl Iterator<Item = u64> {
        (0..).map_while(move |round| self.part(round)).take_while(move |&part| part < parts)
    }

    /// Parts are dealt out forwards and then backwards, so that a cost that rises along the sweep
    /// favours no shard.
    pub(super) fn part(self, round: u64) -> Option<u64> {
        let seat = if round.is_multiple_of(2) { self.index } else { self.count - 1 - self.index };
        round.checked_mul(self.count)?.checked_add(seat)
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

    #[test]
    fn shards_cover_each_part_once() {
        for (count, parts) in (1..9).flat_map(|count| (0..30).map(move |parts| (count, parts))) {
            let mut all: Vec<_> = (0..count).flat_map(|index| Shard { index, count }.parts(parts)).collect();
            all.sort_unstable();
            assert_eq!(all, Vec::from_iter(0..parts));
        }
    }

    #[test]
    fn a_cost_that_rises_steadily_is_shared_equally() {
        let cost = |index| Shard { index, count: 4 }.parts(256).sum::<u64>();
        assert_eq!([1, 2, 3].map(cost), [cost(0); 3]);
    }
}
