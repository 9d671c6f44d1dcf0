//! Dividing a sparse matrix's rows among work-groups, so that each gets about as many entries.
//!
//! Consecutive rows form a block that fits in local memory, after the CSR-Stream of Greathouse and
//! Daga (SC14). A row too long for a block is cut into segments, which a separate launch sums first.
//!
//! A product is bound by memory bandwidth, so column indices are compressed where they can be. A page is
//! an aligned run of 2¹⁴ columns. If a block's columns lie in at most four pages, as they do in a band or
//! a mesh, each entry also gets a 16-bit index, which a GPU reads in place of the 32-bit one.

use super::CsrMetadata;
use super::arrays::row_ranges;

/// The largest number of entries in a block, or in a segment of a long row.
pub const MAX_BLOCK_ENTRIES: usize = 2048;
/// The largest number of rows in a block, and the work-group size that blocks are planned for.
const MAX_BLOCK_ROWS: usize = 256;
/// The largest number of entries that one work-item adds up while the rest of its work-group may be idle.
const MAX_SERIAL_ENTRIES: usize = 128;
/// The low bits of a 16-bit index, which give the column within a page. The top two choose the page.
pub const PAGE_BITS: u32 = 14;
/// The page table of a block that has no 16-bit indices.
const NO_PAGES: [u32; 4] = [u32::MAX; 4];

/// A sparse matrix's rows, grouped into blocks, in the form that OpenCL kernels read.
pub struct RowBlocks {
    /// Three tables, one after another:
    ///
    /// 1. A descriptor of four words for each block, and then for each segment.
    ///    - A block of rows: its first row, its number of rows, its first entry, its number of entries.
    ///    - A block that is one long row: the row, 0, its first segment, its number of segments.
    ///    - A segment: its row, 0, its first entry, its number of entries.
    /// 2. For each block, the first column of each of its four pages. All bits are set if the block has
    ///    no 16-bit indices.
    /// 3. A 16-bit index for each entry of the matrix, unless no block has them.
    pub words: Vec<u32>,
    /// The number of blocks.
    pub blocks: usize,
    /// The number of segments of long rows.
    pub segments: usize,
}

impl RowBlocks {
    /// The blocks of the matrix with these row offsets and column indices.
    pub fn new(offsets: &[u32], indices: &[u32]) -> Self {
        let (mut blocks, mut segments, mut longest_row) = (Vec::<[usize; 4]>::new(), Vec::new(), 0);
        for (row, range) in row_ranges(offsets).enumerate() {
            let len = range.len();
            if len > MAX_BLOCK_ENTRIES {
                blocks.push([row, 0, segments.len(), len.div_ceil(MAX_BLOCK_ENTRIES)]);
                segments.extend(
                    range
                        .clone()
                        .step_by(MAX_BLOCK_ENTRIES)
                        .map(|first| [row, 0, first, MAX_BLOCK_ENTRIES.min(range.end - first)]),
                );
                continue;
            }
            longest_row = len.max(longest_row);
            match blocks.last_mut() {
                Some([_, rows @ 1..MAX_BLOCK_ROWS, _, entries])
                    if *entries + len <= MAX_BLOCK_ENTRIES
                        && longest_row
                            <= MAX_SERIAL_ENTRIES * MAX_BLOCK_ROWS / (*rows + 1).next_power_of_two() =>
                {
                    (*rows, *entries) = (*rows + 1, *entries + len);
                }
                _ => {
                    blocks.push([row, 1, range.start, len]);
                    longest_row = len;
                }
            }
        }
        let mut words = blocks.iter().chain(&segments).flatten().map(|&word| word as u32).collect();
        append_short_indices(&mut words, &blocks, indices);
        Self { words, blocks: blocks.len(), segments: segments.len() }
    }

    /// The metadata of the matrix of these blocks, for one that is only multiplied by: it has no statistics of
    /// its values.
    pub fn metadata(&self, rows: usize, columns: usize, entries: usize) -> CsrMetadata {
        let Self { blocks, segments, .. } = *self;
        CsrMetadata { rows, columns, entries, blocks, segments, max_magnitude: 0.0, min_diagonal: (0.0, 0) }
    }
}

/// Appends each block's page table and each entry's 16-bit index to `words`.
fn append_short_indices(words: &mut Vec<u32>, blocks: &[[usize; 4]], indices: &[u32]) {
    let (start, mut compressed) = (words.len(), 0);
    let end_of_pages = start + 4 * blocks.len();
    words.resize(end_of_pages, u32::MAX);
    words.resize(end_of_pages + indices.len().div_ceil(2), 0);
    let (pages, short_indices) = words[start..].split_at_mut(end_of_pages - start);
    let short_indices = bytemuck::cast_slice_mut(short_indices);
    for (&[_, rows, first, len], pages) in blocks.iter().zip(pages.as_chunks_mut().0) {
        if rows > 0
            && let Some(found) =
                compress(&indices[first..first + len], &mut short_indices[first..first + len])
        {
            (*pages, compressed) = (found, compressed + len);
        }
    }
    if compressed < indices.len() / 2 {
        // So few entries have a 16-bit index that the table is not worth its memory.
        words.truncate(end_of_pages);
        words[start..].fill(u32::MAX);
        words.shrink_to_fit();
    }
}

/// Writes the 16-bit index of each of `columns`, and returns their page table. Returns `None` if the
/// columns lie in more than four pages.
fn compress(columns: &[u32], short_indices: &mut [u16]) -> Option<[u32; 4]> {
    let mut pages = NO_PAGES;
    for (&column, short_index) in columns.iter().zip(short_indices) {
        let page = column >> PAGE_BITS << PAGE_BITS;
        let slot = pages.iter().position(|&known| known == page || known == u32::MAX)?;
        (pages[slot], *short_index) = (page, (slot << PAGE_BITS) as u16 | (column - page) as u16);
    }
    Some(pages)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The block and segment descriptors of a matrix whose rows have these lengths.
    fn descriptors_for(lengths: impl IntoIterator<Item = u32>) -> RowBlocks {
        let ends = lengths.into_iter().scan(0, |end, len| Some(std::mem::replace(end, *end + len) + len));
        let offsets: Vec<_> = [0].into_iter().chain(ends).collect();
        let mut row_blocks = RowBlocks::new(&offsets, &Vec::from_iter(0..offsets[offsets.len() - 1]));
        row_blocks.words.truncate(4 * (row_blocks.blocks + row_blocks.segments));
        row_blocks
    }

    #[test]
    fn columns_in_four_pages_get_short_indices_and_those_in_five_do_not() {
        let columns = [1, 16_384, 40_000, 2_000_000, 3_000_000];
        let words = RowBlocks::new(&[0, 4], &columns[..4]).words;
        assert_eq!(words[4..8], [0, 16_384, 32_768, 1_998_848]);
        assert_eq!(bytemuck::cast_slice::<_, u16>(&words[8..]), [1, 16_384, 40_000, 3 * 16_384 + 1152]);
        assert_eq!(RowBlocks::new(&[0, 5], &columns).words[4..], NO_PAGES);
    }

    #[test]
    fn short_rows_fill_their_blocks() {
        assert_eq!(descriptors_for([7; 300]).words, [0, 256, 0, 1792, 256, 44, 1792, 308]);
        assert_eq!(descriptors_for([1024; 3]).words, [0, 2, 0, 2048, 2, 1, 2048, 1024]);
    }

    #[test]
    fn a_long_row_is_shared_among_groups() {
        let RowBlocks { words, blocks, segments } = descriptors_for([1, 4097, 1]);
        assert_eq!((blocks, segments), (3, 3));
        assert_eq!(words[..12], [0, 1, 0, 1, 1, 0, 0, 3, 2, 1, 4098, 1]);
        assert_eq!(words[12..], [1, 0, 1, 2048, 1, 0, 2049, 2048, 1, 0, 4097, 1]);
    }

    #[test]
    fn a_row_far_longer_than_its_neighbours_gets_several_work_items() {
        assert_eq!(descriptors_for([1000].into_iter().chain([1; 100])).words[..4], [0, 32, 0, 1031]);
    }
}
