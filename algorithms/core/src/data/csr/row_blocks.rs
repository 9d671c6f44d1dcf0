//! Sharing a matrix's rows among work-groups, so that each gets about as many entries.
//!
//! Consecutive rows form a block that fits in local memory, after the CSR-Stream of Greathouse and
//! Daga (SC14). A row too long for that is cut into pieces, which a launch of their own sums first.
//!
//! A product is bound by memory. So where a block's columns lie in a few pages, as they do in a band
//! or a mesh, each also gets a code of 16 bits, which a GPU reads in place of its index.

use super::csr::spans;

/// The most entries in a block or a piece.
#[doc(hidden)]
pub const TILE: usize = 2048;
/// The most rows in a block, and the group size that it is made for.
const ROWS: usize = 256;
/// The most entries that one work-item adds up while the rest of its group may be idle.
const SERIAL: usize = 128;
/// A code is one of four pages, and then this many bits of a column.
#[doc(hidden)]
pub const PAGE_BITS: u32 = 14;
const NO_PAGES: [u32; 4] = [u32::MAX; 4];

#[doc(hidden)]
pub struct Schedule {
    /// Four for each block, and then for each piece. Of a block: its first row, its rows, its first
    /// entry and its entries. Of a long row: the row, 0, its first piece and its pieces. Of a piece:
    /// its row, 0, its first entry and its entries.
    ///
    /// Then the first columns of each block's pages, or all ones if it has no codes. Then, if any
    /// block has, a code for each entry.
    #[doc(hidden)]
    pub words: Vec<u32>,
    #[doc(hidden)]
    pub blocks: usize,
    #[doc(hidden)]
    pub pieces: usize,
}

impl Schedule {
    #[doc(hidden)]
    pub fn new(offsets: &[u32], indices: &[u32]) -> Self {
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
        let mut words = blocks.iter().chain(&pieces).flatten().map(|&word| word as u32).collect();
        append_codes(&mut words, &blocks, indices);
        Self { words, blocks: blocks.len(), pieces: pieces.len() }
    }
}

fn append_codes(words: &mut Vec<u32>, blocks: &[[usize; 4]], indices: &[u32]) {
    let (start, mut coded) = (words.len(), 0);
    let end_of_pages = start + 4 * blocks.len();
    words.resize(end_of_pages, u32::MAX);
    words.resize(end_of_pages + indices.len().div_ceil(2), 0);
    let (pages, codes) = words[start..].split_at_mut(end_of_pages - start);
    let codes = bytemuck::cast_slice_mut(codes);
    for (&[_, rows, first, len], pages) in blocks.iter().zip(pages.as_chunks_mut().0) {
        if rows > 0
            && let Some(found) = encode(&indices[first..first + len], &mut codes[first..first + len])
        {
            (*pages, coded) = (found, coded + len);
        }
    }
    if coded < indices.len() / 2 {
        // Too few to be worth their memory.
        words.truncate(end_of_pages);
        words[start..].fill(u32::MAX);
        words.shrink_to_fit();
    }
}

/// Gives the pages of `columns` and fills in their `codes`, unless they lie in more than four.
fn encode(columns: &[u32], codes: &mut [u16]) -> Option<[u32; 4]> {
    let mut pages = NO_PAGES;
    for (&column, code) in columns.iter().zip(codes) {
        let page = column >> PAGE_BITS << PAGE_BITS;
        let slot = pages.iter().position(|&known| known == page || known == u32::MAX)?;
        (pages[slot], *code) = (page, (slot << PAGE_BITS) as u16 | (column - page) as u16);
    }
    Some(pages)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(lengths: impl IntoIterator<Item = u32>) -> Schedule {
        let ends = lengths.into_iter().scan(0, |end, len| Some(std::mem::replace(end, *end + len) + len));
        let offsets: Vec<_> = [0].into_iter().chain(ends).collect();
        let mut schedule = Schedule::new(&offsets, &Vec::from_iter(0..offsets[offsets.len() - 1]));
        schedule.words.truncate(4 * (schedule.blocks + schedule.pieces));
        schedule
    }

    #[test]
    fn columns_in_four_pages_get_codes_and_those_in_five_do_not() {
        let columns = [1, 16_384, 40_000, 2_000_000, 3_000_000];
        let words = Schedule::new(&[0, 4], &columns[..4]).words;
        assert_eq!(words[4..8], [0, 16_384, 32_768, 1_998_848]);
        assert_eq!(bytemuck::cast_slice::<_, u16>(&words[8..]), [1, 16_384, 40_000, 3 * 16_384 + 1152]);
        assert_eq!(Schedule::new(&[0, 5], &columns).words[4..], NO_PAGES);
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
