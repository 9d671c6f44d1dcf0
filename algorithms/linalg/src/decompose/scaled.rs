//! The matrix that the host's decompositions work on.
//!
//! It is in `f64` whatever the task's precision, so that faer's decompositions are compiled only once. Its
//! values are scaled to about 1, so that no square of one overflows or underflows.

use clotilla_core::data::{Dimensions, Layout};
use clotilla_device_actors::JobError;
use clotilla_device_actors::memory::zeros;
use clotilla_input::{InputError, InputErrorKind};
use faer::{MatMut, MatRef};
use rayon::prelude::*;

use crate::dense_host::{self, FaerReal};
use crate::direct::{Triangle, check_finite, input_error};

/// The values that one thread converts at a time.
const VALUES_PER_THREAD: usize = 1 << 15;

/// Why a decomposition has no results.
pub(super) enum Failure {
    Job(JobError),
    /// A fault of the operands.
    Input(InputError),
}

impl From<JobError> for Failure {
    fn from(error: JobError) -> Self {
        Self::Job(error)
    }
}

impl From<InputError> for Failure {
    fn from(error: InputError) -> Self {
        Self::Input(error)
    }
}

impl Failure {
    /// `outcome`, with a fault of the operands as the inner error and one of the device as the outer.
    pub(super) fn nest<V>(outcome: Result<V, Self>) -> Result<Result<V, InputError>, JobError> {
        match outcome {
            Ok(value) => Ok(Ok(value)),
            Err(Self::Input(error)) => Ok(Err(error)),
            Err(Self::Job(error)) => Err(error),
        }
    }
}

/// A column-major matrix: `values` times 2 to the power of `exponent`.
pub(super) struct Scaled {
    pub(super) rows: usize,
    pub(super) columns: usize,
    pub(super) values: Vec<f64>,
    pub(super) exponent: i32,
}

impl Scaled {
    pub(super) fn zeros(rows: usize, columns: usize, exponent: i32) -> Result<Self, JobError> {
        Ok(Self { rows, columns, values: zeros(rows.saturating_mul(columns))?, exponent })
    }

    /// A copy of the matrix of `values`, or with `lower_only` of its lower triangle. An error calls it `name`.
    pub(super) fn load<T: FaerReal>(
        name: &str,
        values: &[T],
        dimensions: Dimensions,
        lower_only: bool,
    ) -> Result<Self, Failure> {
        check_finite(name, values, dimensions, lower_only.then_some(Triangle::LOWER))?;
        let (Dimensions { rows, columns, .. }, from) = (dimensions, dense_host::view(values, dimensions));
        let mut copy = Self::zeros(rows, columns, 0)?;
        let largest = copy.values.par_chunks_mut(VALUES_PER_THREAD).enumerate().map(|(chunk, to)| {
            let (mut row, mut column) = (chunk * VALUES_PER_THREAD % rows, chunk * VALUES_PER_THREAD / rows);
            for to in to.iter_mut() {
                *to = if lower_only && row < column { 0.0 } else { from[(row, column)].into() };
                (row, column) = if row + 1 == rows { (0, column + 1) } else { (row + 1, column) };
            }
            f64::largest_magnitude(to)
        });
        let exponent = libm::frexp(largest.reduce(|| 0.0, f64::max)).1;
        copy.values.par_chunks_mut(VALUES_PER_THREAD).for_each(|values| {
            values.iter_mut().for_each(|value| *value = libm::ldexp(*value, -exponent));
        });
        Ok(Self { exponent, ..copy })
    }

    /// The values that it stands for, in `layout`.
    ///
    /// # Errors
    /// If one is beyond the range of `T`.
    pub(super) fn store<T: FaerReal>(&self, layout: Layout) -> Result<Vec<T>, Failure> {
        let mut stored = zeros::<T>(self.values.len())?;
        stored.par_chunks_mut(VALUES_PER_THREAD).enumerate().for_each(|(chunk, to)| {
            for (to, at) in to.iter_mut().zip(chunk * VALUES_PER_THREAD..) {
                let by_rows = layout == Layout::RowMajor;
                let from = if by_rows { at % self.columns * self.rows + at / self.columns } else { at };
                *to = T::nearest(libm::ldexp(self.values[from], self.exponent));
            }
        });
        if T::largest_magnitude(&stored).is_finite() {
            return Ok(stored);
        }
        Err(input_error(InputErrorKind::NotFinite, format!("the result overflows {}", T::PRECISION)).into())
    }

    pub(super) fn view(&self) -> MatRef<'_, f64> {
        MatRef::from_column_major_slice(&self.values, self.rows, self.columns)
    }

    pub(super) fn view_mut(&mut self) -> MatMut<'_, f64> {
        MatMut::from_column_major_slice_mut(&mut self.values, self.rows, self.columns)
    }

    pub(super) fn column(&self, column: usize) -> &[f64] {
        &self.values[column * self.rows..][..self.rows]
    }

    pub(super) fn column_mut(&mut self, column: usize) -> &mut [f64] {
        &mut self.values[column * self.rows..][..self.rows]
    }
}

/// The Euclidean norm of `values`, however small they are.
pub(super) fn norm(values: &[f64]) -> f64 {
    faer::ColRef::from_slice(values).norm_l2()
}
