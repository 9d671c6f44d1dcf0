//! Sharing a matrix's rows among work-groups, so that each gets about as many entries.
//!
//! Consecutive rows form a block that fits in local memory, after the CSR-Stream of Greathouse and
//! Daga (SC14). A row too long for that is cut into pieces, which a launch of their own sums first.

use super::csr::spans;

/// The most entries in a block or a piece.
pub(super) const TILE: usize = 2048;
/// The most rows in a block, and the group size that it is made for.
const ROWS: usize = 256;
/// The most entries that one work-item adds up while the rest of its group may be idle.
const SERIAL: usize = 128;

pub(super) struct Schedule {
    /// Four for each block, and then for each piece. Of a block: its first row, its rows, its first
    /// entry and its entries. Of a long row: the row, 0, its first piece and its pieces. Of a piece:
    /// its row, 0, its first entry and its entries.
    pub(super) words: Vec<u32>,
    pub(super) blocks: usize,
    pub(super) pieces: usize,
}

impl Schedule {
    pub(super) fn new(offsets: &[u32]) -> Self {
        let (mut blocks, mut pieces, mut longest) = (Vec::<[usize; 4]>::new(), Vec::new(), 0);
        for (row, span) in spans(offsets).enumerate() {
            let len = span.len();
            if len > TILE {
                blocks.push([row, 0, pieces.len(), len.div_ceil(TILE)]);
                pieces.extend(
                    span.clone().step_by(TILE).map(|first| [row, 0, first, TILE.min(span.end - first)]),
                );
                continue;
            }
            longest = len.max(longest);
            match blocks.last_mut() {
                Some([_, rows @ 1..ROWS, _, entries])
                    if *entries + len <= TILE
                        && longest <= SERIAL * ROWS / (*rows + 1).next_power_of_two() =>
                {
                    (*rows, *entries) = (*rows + 1, *entries + len);
                }
                _ => {
                    blocks.push([row, 1, span.start, len]);
                    longest = len;
                }
            }
        }
        let words = blocks.iter().chain(&pieces).flatten().map(|&word| word as u32).collect();
        Self { words, blocks: blocks.len(), pieces: pieces.len() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(lengths: impl IntoIterator<Item = u32>) -> Schedule {
        let ends = lengths.into_iter().scan(0, |end, len| Some(std::mem::replace(end, *end + len) + len));
        Schedule::new(&[0].into_iter().chain(ends).collect::<Vec<_>>())
    }

    #[test]
    fn short_rows_fill_their_blocks() {
        assert_eq!(of([7; 300]).words, [0, 256, 0, 1792, 256, 44, 1792, 308]);
        assert_eq!(of([1024; 3]).words, [0, 2, 0, 2048, 2, 1, 2048, 1024]);
    }

    #[test]
    fn a_long_row_is_shared_among_groups() {
        let Schedule { words, blocks, pieces } = of([1, 4097, 1]);
        assert_eq!((blocks, pieces), (3, 3));
        assert_eq!(words[..12], [0, 1, 0, 1, 1, 0, 0, 3, 2, 1, 4098, 1]);
        assert_eq!(words[12..], [1, 0, 1, 2048, 1, 0, 2049, 2048, 1, 0, 4097, 1]);
    }

    #[test]
    fn a_row_far_longer_than_its_neighbours_gets_several_work_items() {
        assert_eq!(of([1000].into_iter().chain([1; 100])).words[..4], [0, 32, 0, 1031]);
    }
}
