//! A sparse matrix in host memory: building it, and reading its entries.

use std::sync::Arc;

use clotilla_device_actors::memory::Bytes;
use clotilla_input::{InputError, InputErrorKind, Key};

use super::arrays::{
    check_limits, check_offsets, limit_error, out_of_range_error, row_ranges, sort_and_sum_duplicates,
};
use super::row_blocks::RowBlocks;
use super::{CsrMetadata, CsrPart};
use crate::Real;
use crate::data::{IntoStorable, Storable, Vector};
use crate::task::Sealed;

/// A sparse matrix in host memory, in compressed sparse row form. Cloning it copies nothing.
///
/// Its entries are finite. Within a row they are sorted by column, and no column repeats.
/// It has at most 2³¹ − 1 rows, columns and entries. Rows and columns count from 0.
#[derive(Clone, Debug)]
pub struct CsrMatrix<T: Real> {
    metadata: CsrMetadata,
    values: Vector<T>,
    indices: Vector<u32>,
    offsets: Vector<u32>,
    /// The words of the matrix's [`RowBlocks`], which OpenCL kernels read.
    row_blocks: Vector<u32>,
}

impl<T: Real> CsrMatrix<T> {
    /// A matrix of `(row, column, value)` entries in any order. Entries with the same row and column
    /// are summed.
    ///
    /// # Errors
    /// If an index is out of range, a sum is not finite, or there are more than 2³¹ − 1 rows, columns
    /// or entries.
    pub fn from_triplets(
        rows: usize,
        columns: usize,
        triplets: impl IntoIterator<Item = (usize, usize, T)>,
    ) -> Result<Self, InputError> {
        check_limits(rows, columns, 0)?;
        let mut offsets = bytemuck::allocation::try_zeroed_vec::<u32>(rows + 1)
            .map_err(|()| limit_error(format!("there is not enough memory for {rows} rows")))?;
        let mut entries = Vec::new();
        for (row, column, value) in triplets {
            if row >= rows || column >= columns {
                return Err(out_of_range_error(row, column, rows, columns));
            }
            check_limits(rows, columns, entries.len() + 1)?;
            entries.push((row as u32, column as u32, value));
            offsets[row + 1] += 1;
        }
        // A counting sort by row. `offsets[row + 1]` goes from the row's length to its start, and then
        // advances to its end as the row's entries are written.
        let mut start = 0;
        offsets[1..].iter_mut().for_each(|slot| start += std::mem::replace(slot, start));
        let (mut indices, mut values) = (vec![0; entries.len()], vec![T::default(); entries.len()]);
        for (row, column, value) in entries {
            let end = &mut offsets[row as usize + 1];
            (indices[*end as usize], values[*end as usize]) = (column, value);
            *end += 1;
        }
        Self::from_arrays(rows, columns, offsets, indices, values)
    }

    /// A matrix whose row `i` has the columns and values at `row_offsets[i]..row_offsets[i + 1]`.
    ///
    /// The arrays are not copied, unless a row's columns are out of order or repeat. Such a row is
    /// sorted, and its entries in the same column are summed.
    ///
    /// # Errors
    /// If the arrays do not fit each other, an index is out of range, a value is not finite, or
    /// there are more than 2³¹ − 1 rows, columns or entries.
    pub fn from_arrays(
        rows: usize,
        columns: usize,
        row_offsets: impl Into<Vector<u32>>,
        column_indices: impl Into<Vector<u32>>,
        values: impl Into<Vector<T>>,
    ) -> Result<Self, InputError> {
        let (mut offsets, mut indices, mut values) =
            (row_offsets.into(), column_indices.into(), values.into());
        check_limits(rows, columns, values.len())?;
        check_offsets(rows, &offsets, indices.len(), values.len())?;
        if !row_ranges(&offsets).all(|range| indices[range].is_sorted_by(|left, right| left < right)) {
            (offsets, indices, values) = sort_and_sum_duplicates(&offsets, &indices, &values);
        }
        let (mut max_magnitude, mut min_diagonal) = (0.0, (f64::INFINITY, 0));
        for (row, range) in row_ranges(&offsets).enumerate() {
            let mut diagonal = 0.0;
            for (&column, &value) in indices[range.clone()].iter().zip(&values[range]) {
                let (column, magnitude) = (column as usize, value.into().abs());
                if column >= columns {
                    return Err(out_of_range_error(row, column, rows, columns));
                } else if !magnitude.is_finite() {
                    let message = format!("the entry at ({row}, {column}) is {value}, which is not finite");
                    return Err(Key::default().error(InputErrorKind::NotFinite, message));
                } else if column == row {
                    diagonal = magnitude;
                }
                max_magnitude = magnitude.max(max_magnitude);
            }
            if diagonal < min_diagonal.0 {
                min_diagonal = (diagonal, row);
            }
        }
        let (RowBlocks { words, blocks, segments }, entries) =
            (RowBlocks::new(&offsets, &indices), values.len());
        let metadata = CsrMetadata { rows, columns, entries, blocks, segments, max_magnitude, min_diagonal };
        Ok(Self { metadata, values, indices, offsets, row_blocks: words.into() })
    }

    /// How many rows it has.
    pub fn rows(&self) -> usize {
        self.metadata.rows
    }

    /// How many columns it has.
    pub fn columns(&self) -> usize {
        self.metadata.columns
    }

    /// Where each row starts in [`column_indices`](Self::column_indices) and [`values`](Self::values),
    /// and then where the last row ends.
    pub fn row_offsets(&self) -> &[u32] {
        &self.offsets
    }

    /// The column of each stored entry.
    pub fn column_indices(&self) -> &[u32] {
        &self.indices
    }

    /// The value of each stored entry. A zero that was given is stored.
    pub fn values(&self) -> &[T] {
        &self.values
    }

    /// The value in this row and column: 0 where nothing is stored, and `None` outside the matrix.
    pub fn get(&self, row: usize, column: usize) -> Option<T> {
        (row < self.rows() && column < self.columns()).then(|| {
            let range = self.offsets[row] as usize..self.offsets[row + 1] as usize;
            let found = self.indices[range.clone()].binary_search(&(column as u32));
            found.map_or(T::default(), |position| self.values[range.start + position])
        })
    }

    /// Each stored entry as `(row, column, value)`, row by row.
    pub fn triplets(&self) -> impl Iterator<Item = (usize, usize, T)> {
        row_ranges(&self.offsets).enumerate().flat_map(move |(row, range)| {
            range.map(move |entry| (row, self.indices[entry] as usize, self.values[entry]))
        })
    }
}

impl<T: Real> Sealed for CsrMatrix<T> {}

impl<T: Real> Storable for CsrMatrix<T> {
    /// With the parts of a resident matrix that is partitioned.
    type Metadata = (CsrMetadata, Option<Arc<[CsrPart]>>);
    const VALUE_BYTES: usize = size_of::<T>();

    fn to_parts(&self) -> (Self::Metadata, Vec<Bytes>) {
        let arrays = [&self.values.0, &self.indices.0, &self.offsets.0, &self.row_blocks.0];
        ((self.metadata, None), arrays.map(Bytes::clone).into())
    }

    fn from_parts((metadata, _): Self::Metadata, arrays: Vec<Bytes>) -> Option<Self> {
        let [values, indices, offsets, row_blocks] = arrays.try_into().ok()?;
        let [indices, offsets, row_blocks] = [indices, offsets, row_blocks].map(Vector::from_bytes);
        Some(Self { metadata, values: Vector::from_bytes(values), indices, offsets, row_blocks })
    }
}

impl<T: Real> IntoStorable for &CsrMatrix<T> {
    type Stored = CsrMatrix<T>;

    fn into_storable(self) -> CsrMatrix<T> {
        self.clone()
    }
}
