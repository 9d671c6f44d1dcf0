//! Matrices in compressed sparse row form.

use std::marker::PhantomData;
use std::ops::Range;

use clotilla_device_actors::Operand;
use clotilla_device_actors::memory::Bytes;
use clotilla_input::{InputError, InputErrorKind, Key};

use super::schedule::Schedule;
use crate::Real;
use crate::data::{IntoStorable, Resident, Storable, Vector};
use crate::task::{Sealed, misshapen};

/// The most rows, columns or entries, so that kernels can count in 32 bits and not wrap.
const LIMIT: usize = i32::MAX as usize;

/// All of a sparse matrix but its arrays.
#[derive(Clone, Copy, Debug)]
pub struct Outline {
    #[doc(hidden)]
    pub rows: usize,
    #[doc(hidden)]
    pub columns: usize,
    #[doc(hidden)]
    pub entries: usize,
    /// As its [`Schedule`] has them.
    #[doc(hidden)]
    pub blocks: usize,
    #[doc(hidden)]
    pub pieces: usize,
    /// The largest magnitude of an entry.
    #[doc(hidden)]
    pub largest: f64,
    /// The smallest magnitude on the diagonal, and its row.
    #[doc(hidden)]
    pub weakest_diagonal: (f64, usize),
}

impl Outline {
    /// The values that a product touches.
    #[doc(hidden)]
    pub fn work(&self) -> f64 {
        (self.entries as f64 + 2.0 * self.rows as f64).max(1.0)
    }
}

/// A sparse matrix in host memory, in compressed sparse row form. Cloning it copies nothing.
///
/// Its entries are finite, and those of a row are in the order of their columns, one for each.
/// It has at most 2³¹ − 1 rows, columns and entries. Rows and columns count from 0.
#[derive(Clone, Debug)]
pub struct CsrMatrix<T: Real> {
    outline: Outline,
    values: Vector<T>,
    indices: Vector<u32>,
    offsets: Vector<u32>,
    schedule: Vector<u32>,
}

impl<T: Real> CsrMatrix<T> {
    /// A matrix of `(row, column, value)` entries in any order. Those at one place are summed.
    ///
    /// # Errors
    /// If an index is out of range, a sum is not finite, or the matrix is above the limits.
    pub fn from_triplets(
        rows: usize,
        columns: usize,
        triplets: impl IntoIterator<Item = (usize, usize, T)>,
    ) -> Result<Self, InputError> {
        check_limits(rows, columns, 0)?;
        let mut offsets = bytemuck::allocation::try_zeroed_vec::<u32>(rows + 1)
            .map_err(|()| too_large(format!("there is not enough memory for {rows} rows")))?;
        let mut listed = Vec::new();
        for (row, column, value) in triplets {
            if row >= rows || column >= columns {
                return Err(outside(row, column, rows, columns));
            }
            check_limits(rows, columns, listed.len() + 1)?;
            listed.push((row as u32, column as u32, value));
            offsets[row + 1] += 1;
        }
        // A counting sort by row, in which each row's end advances from its start.
        let mut start = 0;
        offsets[1..].iter_mut().for_each(|slot| start += std::mem::replace(slot, start));
        let (mut indices, mut values) = (vec![0; listed.len()], vec![T::default(); listed.len()]);
        for (row, column, value) in listed {
            let end = &mut offsets[row as usize + 1];
            (indices[*end as usize], values[*end as usize]) = (column, value);
            *end += 1;
        }
        Self::from_arrays(rows, columns, offsets, indices, values)
    }

    /// A matrix whose row `i` has the columns and values at `row_offsets[i]..row_offsets[i + 1]`.
    ///
    /// The arrays are not copied, unless a row's columns are out of order or repeat. Such a row is
    /// sorted, and its entries at one place are summed.
    ///
    /// # Errors
    /// If the arrays do not fit each other, an index is out of range, a value is not finite, or
    /// the matrix is above the limits.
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
        if !spans(&offsets).all(|span| indices[span].is_sorted_by(|left, right| left < right)) {
            (offsets, indices, values) = sorted(&offsets, &indices, &values);
        }
        let (mut largest, mut weakest_diagonal) = (0.0, (f64::INFINITY, 0));
        for (row, span) in spans(&offsets).enumerate() {
            let mut diagonal = 0.0;
            for (&column, &value) in indices[span.clone()].iter().zip(&values[span]) {
                let (column, magnitude) = (column as usize, value.into().abs());
                if column >= columns {
                    return Err(outside(row, column, rows, columns));
                } else if !magnitude.is_finite() {
                    let message = format!("the entry at ({row}, {column}) is {value}, which is not finite");
                    return Err(Key::default().error(InputErrorKind::NotFinite, message));
                } else if column == row {
                    diagonal = magnitude;
                }
                largest = magnitude.max(largest);
            }
            if diagonal < weakest_diagonal.0 {
                weakest_diagonal = (diagonal, row);
            }
        }
        let (Schedule { words, blocks, pieces }, entries) = (Schedule::new(&offsets, &indices), values.len());
        let outline = Outline { rows, columns, entries, blocks, pieces, largest, weakest_diagonal };
        Ok(Self { outline, values, indices, offsets, schedule: words.into() })
    }

    /// How many rows it has.
    pub fn rows(&self) -> usize {
        self.outline.rows
    }

    /// How many columns it has.
    pub fn columns(&self) -> usize {
        self.outline.columns
    }

    /// Where each row starts in the other two arrays, and then where the last one ends.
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

    /// The value in this row and column, if it has them: 0 where nothing is stored.
    pub fn get(&self, row: usize, column: usize) -> Option<T> {
        (row < self.rows() && column < self.columns()).then(|| {
            let span = self.offsets[row] as usize..self.offsets[row + 1] as usize;
            let found = self.indices[span.clone()].binary_search(&(column as u32));
            found.map_or(T::default(), |position| self.values[span.start + position])
        })
    }

    /// Each stored entry as `(row, column, value)`, row by row.
    pub fn triplets(&self) -> impl Iterator<Item = (usize, usize, T)> {
        spans(&self.offsets).enumerate().flat_map(move |(row, span)| {
            span.map(move |entry| (row, self.indices[entry] as usize, self.values[entry]))
        })
    }
}

/// The entries of each row.
#[doc(hidden)]
pub fn spans(offsets: &[u32]) -> impl Iterator<Item = Range<usize>> {
    offsets.windows(2).map(|ends| ends[0] as usize..ends[1] as usize)
}

fn too_large(message: String) -> InputError {
    Key::default().error(InputErrorKind::Limit, message)
}

fn outside(row: usize, column: usize, rows: usize, columns: usize) -> InputError {
    misshapen(format!("the entry at ({row}, {column}) is outside a {rows} × {columns} matrix"))
}

#[inline]
fn check_limits(rows: usize, columns: usize, entries: usize) -> Result<(), InputError> {
    match [(rows, "rows"), (columns, "columns"), (entries, "entries")]
        .iter()
        .find(|(count, _)| *count > LIMIT)
    {
        Some((count, noun)) => {
            Err(too_large(format!("{count} {noun} are above a sparse matrix's limit of {LIMIT}")))
        }
        None => Ok(()),
    }
}

fn check_offsets(rows: usize, offsets: &[u32], indices: usize, values: usize) -> Result<(), InputError> {
    Err(misshapen(if offsets.len() != rows + 1 {
        format!("{rows} rows need {} row offsets, not {}", rows + 1, offsets.len())
    } else if indices != values {
        format!("there are {indices} column indices for {values} values")
    } else if (offsets[0], offsets[rows] as usize) != (0, values) {
        format!("the row offsets must run from 0 to {values}, not from {} to {}", offsets[0], offsets[rows])
    } else if let Some(row) = spans(offsets).position(|span| span.end < span.start) {
        format!("row {row} ends at offset {}, before its start at {}", offsets[row + 1], offsets[row])
    } else {
        return Ok(());
    }))
}

/// The arrays with each row in order, and entries at one place summed in the order that they had.
fn sorted<T: Real>(offsets: &[u32], indices: &[u32], values: &[T]) -> (Vector<u32>, Vector<u32>, Vector<T>) {
    let (mut ends, mut row) = (vec![0], Vec::new());
    let (mut columns, mut sums) = (Vec::with_capacity(values.len()), Vec::with_capacity(values.len()));
    for span in spans(offsets) {
        row.clear();
        row.extend(span.map(|entry| (indices[entry], values[entry])));
        row.sort_by_key(|&(column, _)| column);
        for place in row.chunk_by(|left, right| left.0 == right.0) {
            columns.push(place[0].0);
            sums.push(place[1..].iter().fold(place[0].1, |sum, &(_, value)| sum + value));
        }
        ends.push(sums.len() as u32);
    }
    (ends.into(), columns.into(), sums.into())
}

impl<T: Real> Sealed for CsrMatrix<T> {}

impl<T: Real> Storable for CsrMatrix<T> {
    type Outline = Outline;
    const VALUE_BYTES: usize = size_of::<T>();

    fn split(&self) -> (Outline, Vec<Bytes>) {
        let arrays = [&self.values.0, &self.indices.0, &self.offsets.0, &self.schedule.0];
        (self.outline, arrays.map(Bytes::clone).into())
    }

    fn join(outline: Outline, arrays: Vec<Bytes>) -> Option<Self> {
        let [values, indices, offsets, schedule] = arrays.try_into().ok()?;
        let [indices, offsets, schedule] = [indices, offsets, schedule].map(Vector::from_bytes);
        Some(Self { outline, values: Vector::from_bytes(values), indices, offsets, schedule })
    }
}

impl<T: Real> IntoStorable for &CsrMatrix<T> {
    type Stored = CsrMatrix<T>;

    fn into_storable(self) -> CsrMatrix<T> {
        self.clone()
    }
}

impl<T: Real> Resident<CsrMatrix<T>> {
    /// How many rows it has.
    pub fn rows(&self) -> usize {
        self.outline.rows
    }

    /// How many columns it has.
    pub fn columns(&self) -> usize {
        self.outline.columns
    }
}

/// A sparse matrix of either precision, wherever it is.
#[derive(Clone, Debug)]
#[doc(hidden)]
pub struct Csr {
    #[doc(hidden)]
    pub outline: Outline,
    /// The values, the column indices, the row offsets and the schedule.
    #[doc(hidden)]
    pub arrays: [Operand; 4],
}

/// A sparse matrix that a task reads: a [`CsrMatrix`] or a [`Resident`] one.
///
/// Tasks convert their arguments to this, so it is seldom named.
#[derive(Clone, Debug)]
pub struct CsrOperand<T>(#[doc(hidden)] pub Csr, PhantomData<T>);

impl<T: Real> From<&CsrMatrix<T>> for CsrOperand<T> {
    fn from(matrix: &CsrMatrix<T>) -> Self {
        let (outline, arrays) = matrix.split();
        let arrays = std::array::from_fn(|array| Operand::Host(arrays[array].clone()));
        Self(Csr { outline, arrays }, PhantomData)
    }
}

impl<T: Real> From<&Resident<CsrMatrix<T>>> for CsrOperand<T> {
    fn from(matrix: &Resident<CsrMatrix<T>>) -> Self {
        let arrays = std::array::from_fn(|array| matrix.operand(array));
        Self(Csr { outline: matrix.outline, arrays }, PhantomData)
    }
}

impl<T: Real> From<CsrMatrix<T>> for CsrOperand<T> {
    fn from(matrix: CsrMatrix<T>) -> Self {
        Self::from(&matrix)
    }
}

impl<T: Real> From<Resident<CsrMatrix<T>>> for CsrOperand<T> {
    fn from(matrix: Resident<CsrMatrix<T>>) -> Self {
        Self::from(&matrix)
    }
}
