//! Computing something for each row of a sparse matrix, in parallel.

use std::ops::Range;

use clotilla_core::Real;
use clotilla_core::data::csr::MAX_COUNT;
use clotilla_device_actors::memory::zeros;
use clotilla_device_actors::{JobError, yield_now};
use clotilla_input::{InputError, InputErrorKind, Key};
use rayon::prelude::*;

use crate::sparse::error::RunError;
use crate::sparse::host::{HostCsr, VALUES_PER_THREAD};

/// The number of rows that a serial pass over a matrix takes between two yields.
pub(in crate::sparse) const ROWS_BETWEEN_YIELDS: usize = 1 << 16;
/// The number of chunks for each thread between two yields. With fewer, threads would wait for each other.
const CHUNKS_BETWEEN_YIELDS: usize = 16;

fn chunks_in_batch() -> usize {
    CHUNKS_BETWEEN_YIELDS * rayon::current_num_threads()
}

/// Divides `rows` into ranges whose total `cost`, in values touched, is worth a thread.
fn chunks(rows: usize, cost: impl Fn(usize) -> usize) -> Vec<Range<usize>> {
    let (mut chunks, mut start, mut total) = (Vec::new(), 0, 0);
    for row in 0..rows {
        total += 1 + cost(row);
        if total >= VALUES_PER_THREAD || row + 1 == rows {
            chunks.push(start..row + 1);
            (start, total) = (row + 1, 0);
        }
    }
    chunks
}

/// The `value` of each row of `matrix`.
pub(in crate::sparse) async fn map_rows<T: Real, V: Send>(
    matrix: &HostCsr<T>,
    value: impl Fn(usize) -> V + Sync,
) -> Vec<V> {
    let (mut values, rows) = (Vec::with_capacity(matrix.row_count()), matrix.row_count());
    let step = (chunks_in_batch() * VALUES_PER_THREAD / (1 + matrix.values().len() / rows.max(1))).max(1);
    for first in (0..rows).step_by(step) {
        let batch = (first..rows.min(first + step)).into_par_iter();
        values.par_extend(batch.with_min_len(1 + step / chunks_in_batch()).map(&value));
        yield_now().await;
    }
    values
}

/// Each of `values`, converted.
pub(in crate::sparse) async fn map_values<T: Real, U: Real>(
    values: &[T],
    convert: impl Fn(T) -> U + Sync,
) -> Result<Vec<U>, JobError> {
    let (mut converted, step) = (zeros(values.len())?, chunks_in_batch() * VALUES_PER_THREAD);
    for (to, from) in converted.chunks_mut(step).zip(values.chunks(step)) {
        to.par_chunks_mut(VALUES_PER_THREAD)
            .zip(from.par_chunks(VALUES_PER_THREAD))
            .for_each(|(to, from)| to.iter_mut().zip(from).for_each(|(to, &from)| *to = convert(from)));
        yield_now().await;
    }
    Ok(converted)
}

/// Adds up the terms of one row at a time. It is a hash table, so its memory does not grow with the matrix's
/// columns.
#[derive(Default)]
pub(in crate::sparse) struct Accumulator {
    /// For each slot, 1 more than a position in `entries`, or 0. Its length is a power of two.
    slots: Vec<u32>,
    /// The column and the sum of each entry.
    pub(in crate::sparse) entries: Vec<(u32, f64)>,
}

impl Accumulator {
    /// Begins a row of at most this many `entries`.
    fn begin(&mut self, entries: usize) {
        self.entries.clear();
        self.slots.clear();
        self.slots.resize((2 * entries).next_power_of_two(), 0);
    }

    #[inline]
    pub(in crate::sparse) fn add(&mut self, column: usize, term: f64) {
        let mut slot = ((column as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as usize;
        loop {
            slot &= self.slots.len() - 1;
            let Some(position) = self.slots[slot].checked_sub(1) else {
                self.entries.push((column as u32, term));
                self.slots[slot] = self.entries.len() as u32;
                return;
            };
            let (known, sum) = &mut self.entries[position as usize];
            if *known as usize == column {
                return *sum += term;
            }
            slot += 1;
        }
    }
}

/// Consecutive rows of a matrix that is being built.
#[derive(Default)]
struct Piece<T> {
    /// Where each row ends in `indices` and `values`.
    ends: Vec<u32>,
    indices: Vec<u32>,
    values: Vec<T>,
}

pub(super) fn too_many_entries() -> InputError {
    let message = format!("the result has more entries than a sparse matrix's limit of {MAX_COUNT}");
    Key::default().error(InputErrorKind::Limit, message)
}

/// The matrix each of whose rows is the sum of the terms that `add_row` gives, of which there are at most
/// `terms` for that row.
pub(in crate::sparse) async fn build_rows<T: Real>(
    [rows, columns]: [usize; 2],
    terms: impl Fn(usize) -> usize + Sync,
    add_row: impl Fn(usize, &mut Accumulator) + Sync,
) -> Result<HostCsr<T>, RunError> {
    let build = |rows: &Range<usize>| {
        let (mut piece, mut row_sums) = (Piece::default(), Accumulator::default());
        for row in rows.clone() {
            row_sums.begin(terms(row).min(columns));
            add_row(row, &mut row_sums);
            row_sums.entries.sort_unstable_by_key(|&(column, _)| column);
            piece.indices.extend(row_sums.entries.iter().map(|&(column, _)| column));
            piece.values.extend(row_sums.entries.iter().map(|&(_, sum)| T::nearest(sum)));
            piece.ends.push(piece.indices.len() as u32);
        }
        piece
    };
    let (mut pieces, mut entries) = (Vec::<Piece<T>>::new(), 0);
    for batch in chunks(rows, &terms).chunks(chunks_in_batch()) {
        pieces.par_extend(batch.par_iter().map(build));
        entries += pieces[pieces.len() - batch.len()..].iter().map(|piece| piece.values.len()).sum::<usize>();
        if entries > MAX_COUNT {
            return Err(too_many_entries().into());
        }
        yield_now().await;
    }

    let (mut values, mut indices, mut offsets) = (zeros::<T>(entries)?, zeros(entries)?, zeros(rows + 1)?);
    let (mut free, mut start, mut copies) =
        ((&mut values[..], &mut indices[..], &mut offsets[1..]), 0, Vec::new());
    for piece in pieces {
        let len = piece.values.len();
        let values = free.0.split_off_mut(..len).unwrap_or_default();
        let indices = free.1.split_off_mut(..len).unwrap_or_default();
        let ends: &mut [u32] = free.2.split_off_mut(..piece.ends.len()).unwrap_or_default();
        copies.push((piece, start, values, indices, ends));
        start += len as u32;
    }
    while !copies.is_empty() {
        let batch = copies.split_off(copies.len().saturating_sub(chunks_in_batch()));
        batch.into_par_iter().for_each(|(piece, start, values, indices, ends)| {
            values.copy_from_slice(&piece.values);
            indices.copy_from_slice(&piece.indices);
            ends.iter_mut().zip(piece.ends).for_each(|(to, end)| *to = start + end);
        });
        yield_now().await;
    }
    drop(copies);
    Ok(HostCsr::from_arrays(columns, [values.into(), indices.into(), offsets.into()]))
}
