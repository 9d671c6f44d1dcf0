//! The free list of a slab of pooled memory.

use std::collections::BTreeMap;
use std::ops::Range;

/// The free byte ranges of a slab, as a map from start to end. Adjacent ranges are always merged.
pub(super) struct FreeRanges(BTreeMap<usize, usize>);

impl FreeRanges {
    pub(super) fn new(len: usize) -> Self {
        Self([(0, len)].into())
    }

    /// Takes `len` bytes from the lowest range that fits, so that a steady load reuses the same pages.
    pub(super) fn take(&mut self, len: usize) -> Option<Range<usize>> {
        let (&start, &end) = self.0.iter().find(|&(start, end)| end - start >= len)?;
        self.0.remove(&start);
        if start + len < end {
            self.0.insert(start + len, end);
        }
        Some(start..start + len)
    }

    pub(super) fn give_back(&mut self, range: Range<usize>) {
        let end = self.0.remove(&range.end).unwrap_or(range.end);
        let before = self.0.range(..range.start).next_back().filter(|&(_, &end)| end == range.start);
        self.0.insert(before.map_or(range.start, |(&start, _)| start), end);
    }

    pub(super) fn total(&self) -> usize {
        self.0.iter().map(|(start, end)| end - start).sum()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn ranges_never_overlap_and_join_up_again(steps in prop::collection::vec((1..40usize, any::<bool>()), 0..80)) {
            let (mut free, mut taken) = (FreeRanges::new(300), Vec::<Range<usize>>::new());
            for (size, take) in steps {
                if !take && !taken.is_empty() {
                    free.give_back(taken.swap_remove(size % taken.len()));
                } else if let Some(range) = free.take(size) {
                    prop_assert!(range.len() == size && range.end <= 300);
                    prop_assert!(taken.iter().all(|other| other.end <= range.start || range.end <= other.start));
                    taken.push(range);
                }
            }
            taken.into_iter().for_each(|range| free.give_back(range));
            prop_assert_eq!(free.take(300), Some(0..300));
        }
    }
}
