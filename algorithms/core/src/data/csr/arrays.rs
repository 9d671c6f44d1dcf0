//! Reading, checking and sorting the three arrays of a CSR matrix: row offsets, column indices and values.

use std::ops::Range;

use clotilla_input::{InputError, InputErrorKind, Key};

use crate::Real;
use crate::data::Vector;
use crate::task::misshapen;

/// The largest number of rows, columns or entries. Kernels count in 32 bits, and must not wrap.
pub const MAX_COUNT: usize = i32::MAX as usize;

/// The positions of each row's entries in the column indices and the values.
#[inline]
pub fn row_ranges(offsets: &[u32]) -> impl Iterator<Item = Range<usize>> {
    offsets.windows(2).map(|ends| ends[0] as usize..ends[1] as usize)
}

pub(super) fn limit_error(message: String) -> InputError {
    Key::default().error(InputErrorKind::Limit, message)
}

pub(super) fn out_of_range_error(row: usize, column: usize, rows: usize, columns: usize) -> InputError {
    misshapen(format!("the entry at ({row}, {column}) is outside a {rows} × {columns} matrix"))
}

#[inline]
pub(super) fn check_limits(rows: usize, columns: usize, entries: usize) -> Result<(), InputError> {
    match [(rows, "rows"), (columns, "columns"), (entries, "entries")]
        .iter()
        .find(|(count, _)| *count > MAX_COUNT)
    {
        Some((count, noun)) => {
            Err(limit_error(format!("{count} {noun} are above a sparse matrix's limit of {MAX_COUNT}")))
        }
        None => Ok(()),
    }
}

pub(super) fn check_offsets(
    rows: usize,
    offsets: &[u32],
    indices: usize,
    values: usize,
) -> Result<(), InputError> {
    Err(misshapen(if offsets.len() != rows + 1 {
        format!("{rows} rows need {} row offsets, not {}", rows + 1, offsets.len())
    } else if indices != values {
        format!("there are {indices} column indices for {values} values")
    } else if (offsets[0], offsets[rows] as usize) != (0, values) {
        format!("the row offsets must run from 0 to {values}, not from {} to {}", offsets[0], offsets[rows])
    } else if let Some(row) = row_ranges(offsets).position(|range| range.end < range.start) {
        format!("row {row} ends at offset {}, before its start at {}", offsets[row + 1], offsets[row])
    } else {
        return Ok(());
    }))
}

/// The offsets, indices and values with each row sorted by column. Entries with the same row and column
/// are summed, in the order in which they were given.
pub(super) fn sort_and_sum_duplicates<T: Real>(
    offsets: &[u32],
    indices: &[u32],
    values: &[T],
) -> (Vector<u32>, Vector<u32>, Vector<T>) {
    let (mut sorted_offsets, mut row) = (vec![0], Vec::new());
    let (mut columns, mut sums) = (Vec::with_capacity(values.len()), Vec::with_capacity(values.len()));
    for range in row_ranges(offsets) {
        row.clear();
        row.extend(range.map(|entry| (indices[entry], values[entry])));
        row.sort_by_key(|&(column, _)| column);
        for duplicates in row.chunk_by(|left, right| left.0 == right.0) {
            columns.push(duplicates[0].0);
            sums.push(duplicates[1..].iter().fold(duplicates[0].1, |sum, &(_, value)| sum + value));
        }
        sorted_offsets.push(sums.len() as u32);
    }
    (sorted_offsets.into(), columns.into(), sums.into())
}
