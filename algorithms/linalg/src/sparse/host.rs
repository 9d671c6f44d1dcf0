//! Sparse products and passes over vectors, on the host's threads.
//!
//! Work is halved at places that depend only on the sizes, so sums do not depend on the number of threads.

use std::marker::PhantomData;
use std::ops::Range;

use clotilla_core::Real;
use clotilla_core::data::csr::row_blocks::RowBlocks;
use clotilla_core::data::csr::{CsrArrays, row_ranges};
use clotilla_device_actors::memory::Bytes;
use clotilla_device_actors::{JobError, Operand};

use super::site::Site;

/// Fewer values than this take less time than waking another thread.
pub(super) const VALUES_PER_THREAD: usize = 1 << 16;

/// Two dot products, in f64 whatever the precision of the vectors.
pub(super) type Sums = [f64; 2];

/// Runs `left` and `right` in parallel, and adds their results.
fn join_and_add(left: impl FnOnce() -> Sums + Send, right: impl FnOnce() -> Sums + Send) -> Sums {
    let (left, right) = rayon::join(left, right);
    [left[0] + right[0], left[1] + right[1]]
}

/// Divides `range` among threads, calls `pass` with each part and the same part of each of `outputs`, and
/// adds up the results.
pub(super) fn parallel_pass<T: Real, const N: usize>(
    range: Range<usize>,
    outputs: [&mut [T]; N],
    pass: &(impl Fn(Range<usize>, [&mut [T]; N]) -> Sums + Sync),
) -> Sums {
    if range.len() <= VALUES_PER_THREAD / 2 {
        return pass(range, outputs);
    }
    let (half, mut right) = (range.len() / 2, outputs);
    let left = right.each_mut().map(|output| output.split_off_mut(..half).unwrap_or_default());
    join_and_add(
        || parallel_pass(range.start..range.start + half, left, pass),
        || parallel_pass(range.start + half..range.end, right, pass),
    )
}

/// Divides `vector` among threads, and calls `pass` with each part and its range.
pub(super) fn update<T: Real>(vector: &mut [T], pass: impl Fn(Range<usize>, &mut [T]) + Sync) {
    parallel_pass(0..vector.len(), [vector], &|rows, [part]| {
        pass(rows, part);
        [0.0; 2]
    });
}

/// A pseudo-random number from -1 to 1, with no pattern that a matrix is likely to share. The OpenCL kernels
/// use the same sequence.
pub(super) fn noise(index: usize, seed: u32) -> f64 {
    let bits = (index as u32).wrapping_add(seed.wrapping_mul(0x9e37_79b9)).wrapping_mul(0x85eb_ca6b);
    let bits = (bits ^ (bits >> 15)).wrapping_mul(0xc2b2_ae35);
    f64::from((bits ^ (bits >> 13)) as i32) / f64::from(1u32 << 31)
}

/// Whether `value` is still finite once it is rounded to `T`.
pub(super) fn is_finite_in<T: Real>(value: f64) -> bool {
    T::nearest(value).into().is_finite()
}

/// The sum of `term(a[i], b[i])`, in several lanes so that it can be vectorised.
#[inline]
pub(super) fn sum_over<T: Real>(a: &[T], b: &[T], term: impl Fn(f64, f64) -> f64) -> f64 {
    let ((a, a_tail), (b, b_tail), mut lanes) = (a.as_chunks::<8>(), b.as_chunks::<8>(), [0.0; 8]);
    for (a, b) in a.iter().zip(b) {
        lanes = std::array::from_fn(|lane| lanes[lane] + term(a[lane].into(), b[lane].into()));
    }
    a_tail.iter().zip(b_tail).map(|(&a, &b)| term(a.into(), b.into())).chain(lanes).sum()
}

pub(super) fn dot<T: Real>(a: &[T], b: &[T]) -> f64 {
    sum_over(a, b, |a, b| a * b)
}

/// `y = alpha·x + beta·y`.
pub(super) fn axpby<T: Real>(alpha: f64, x: &[T], beta: f64, y: &mut [T]) {
    let (alpha, beta) = (T::nearest(alpha), T::nearest(beta));
    y.iter_mut().zip(x).for_each(|(y, &x)| *y = alpha * x + beta * *y);
}

/// A sparse matrix in host memory. Cloning it copies nothing.
#[derive(Clone)]
pub(super) struct HostCsr<T> {
    pub(super) columns: usize,
    values: Bytes,
    indices: Bytes,
    offsets: Bytes,
    precision: PhantomData<T>,
}

impl<T: Real> HostCsr<T> {
    pub(super) async fn new(matrix: &CsrArrays, site: &impl Site) -> Result<Self, JobError> {
        let [values, indices, offsets, _] = &matrix.arrays;
        let arrays = [site.read(values).await?, site.read(indices).await?, site.read(offsets).await?];
        Ok(Self::from_arrays(matrix.metadata.columns, arrays))
    }

    /// The matrix with these values, column indices and row offsets.
    pub(super) fn from_arrays(columns: usize, [values, indices, offsets]: [Bytes; 3]) -> Self {
        Self { columns, values, indices, offsets, precision: PhantomData }
    }

    /// The values, the column indices and the row offsets.
    pub(super) fn into_arrays(self) -> [Bytes; 3] {
        [self.values, self.indices, self.offsets]
    }

    /// The matrix as an operand that is only multiplied by, and so has no statistics of its values.
    pub(super) fn into_operand(self) -> CsrArrays {
        let blocks = RowBlocks::new(self.offsets(), self.indices());
        let metadata = blocks.metadata(self.row_count(), self.columns, self.values().len());
        CsrArrays {
            metadata,
            arrays: [self.values, self.indices, self.offsets, blocks.words.into()].map(Operand::Host),
        }
    }

    /// The matrix with the same pattern and these other `values`.
    pub(super) fn with_values<U: Real>(&self, values: Vec<U>) -> HostCsr<U> {
        HostCsr::from_arrays(self.columns, [values.into(), self.indices.clone(), self.offsets.clone()])
    }

    pub(super) fn row_count(&self) -> usize {
        self.offsets().len() - 1
    }

    /// The positions of a row's entries in the indices and the values.
    #[inline]
    pub(super) fn row_range(&self, row: usize) -> Range<usize> {
        let offsets = self.offsets();
        offsets[row] as usize..offsets[row + 1] as usize
    }

    /// The columns and values of a row's entries.
    #[inline]
    pub(super) fn row(&self, row: usize) -> impl Iterator<Item = (usize, T)> + Clone {
        let range = self.row_range(row);
        let columns = self.indices()[range.clone()].iter().map(|&column| column as usize);
        columns.zip(self.values()[range].iter().copied())
    }

    /// A row's entry on the diagonal, or 0 if it has none.
    #[inline]
    pub(super) fn diagonal(&self, row: usize) -> T {
        self.row(row).find(|&(column, _)| column == row).map_or(T::default(), |(_, value)| value)
    }

    #[inline]
    pub(super) fn values(&self) -> &[T] {
        self.values.as_slice()
    }

    #[inline]
    pub(super) fn indices(&self) -> &[u32] {
        self.indices.as_slice()
    }

    #[inline]
    pub(super) fn offsets(&self) -> &[u32] {
        self.offsets.as_slice()
    }

    /// The columns and values of each of these rows.
    #[inline]
    pub(super) fn rows(&self, rows: Range<usize>) -> impl Iterator<Item = (&[u32], &[T])> {
        let (indices, values) = (self.indices(), self.values());
        row_ranges(&self.offsets()[rows.start..=rows.end])
            .map(move |range| (&indices[range.clone()], &values[range]))
    }

    /// Divides the rows from `first` on among threads, in parts with about as many entries. Calls `pass` with
    /// each part's rows and their values of `y`, and adds up the results.
    pub(super) fn parallel_row_pass(
        &self,
        first: usize,
        y: &mut [T],
        pass: &(impl Fn(Range<usize>, &mut [T]) -> Sums + Sync),
    ) -> Sums {
        let offsets = &self.offsets()[first..=first + y.len()];
        let entries = offsets[y.len()] - offsets[0];
        if y.len() <= 1 || entries as usize + y.len() <= VALUES_PER_THREAD {
            return pass(first..first + y.len(), y);
        }
        // Each half gets at least an eighth of the rows, which bounds the depth of the recursion.
        let min_rows = (y.len() / 8).max(1);
        let half = offsets
            .partition_point(|&offset| offset < offsets[0] + entries / 2)
            .clamp(min_rows, y.len() - min_rows);
        let (left, right) = y.split_at_mut(half);
        join_and_add(
            || self.parallel_row_pass(first, left, pass),
            || self.parallel_row_pass(first + half, right, pass),
        )
    }

    /// Sets `y = alpha·A·x + beta·y`. Calls `reduce` with each part of `y` while that is still in the cache,
    /// and returns the sum of its results.
    pub(super) fn multiply(
        &self,
        alpha: T,
        x: &[T],
        beta: T,
        y: &mut [T],
        reduce: impl Fn(Range<usize>, &[T]) -> Sums + Sync,
    ) -> Sums {
        self.parallel_row_pass(0, y, &|rows, y| {
            for ((columns, values), y) in self.rows(rows.clone()).zip(&mut *y) {
                let product = alpha
                    * if columns.len() <= VALUES_PER_THREAD {
                        row_dot(columns, values, x)
                    } else {
                        long_row_dot(columns, values, x)
                    };
                *y = if beta == T::default() { product } else { product + beta * *y };
            }
            reduce(rows, y)
        })
    }
}

/// The dot product of a sparse row with `x`.
#[inline(always)]
pub(super) fn row_dot<T: Real>(columns: &[u32], values: &[T], x: &[T]) -> T {
    columns.iter().zip(values).fold(T::default(), |sum, (&column, &value)| sum + value * x[column as usize])
}

/// The dot product with `x` of a row that is long enough to divide among threads.
#[cold]
fn long_row_dot<T: Real>(columns: &[u32], values: &[T], x: &[T]) -> T {
    let segment = |range: Range<usize>, []: [&mut [T]; 0]| {
        [row_dot(&columns[range.clone()], &values[range], x).into(), 0.0]
    };
    T::nearest(parallel_pass(0..columns.len(), [], &segment)[0])
}
