//! The scaled matrix and its preconditioner on the host, and what one cycle of a method works with.

use std::ops::Range;

use clotilla_core::Real;
use clotilla_device_actors::JobError;
use clotilla_device_actors::memory::zeros;

use super::ilu::Ilu;
use super::row_scaling;
use super::yielder::Yielder;
use crate::sparse::host::{HostCsr, Sums, dot, parallel_pass};
use crate::sparse::iterative::cycles::{Cycle, CycleEnd, SolveError};
use crate::sparse::iterative::problem::Problem;
use crate::sparse::iterative::settings::{Preconditioner, Settings};

/// What one cycle of a method reads and writes.
pub(super) struct CycleContext<'a, T> {
    pub(super) system: &'a System<T>,
    pub(super) yielder: &'a mut Yielder,
    /// The residual, scaled to a norm of 1. The method may overwrite it.
    pub(super) r: &'a mut [T],
    /// The correction to `x`, which starts as zeros.
    pub(super) d: &'a mut [T],
    /// The method's own vectors, which are kept from one cycle to the next.
    pub(super) scratch: &'a mut Vec<Vec<T>>,
}

/// The first `N` vectors of `scratch`, which are allocated with `rows` values if they do not exist yet.
pub(super) fn scratch_vectors<T: Real, const N: usize>(
    scratch: &mut Vec<Vec<T>>,
    rows: usize,
) -> Result<[&mut [T]; N], JobError> {
    while scratch.len() < N {
        scratch.push(zeros(rows)?);
    }
    let mut vectors = scratch.iter_mut().map(Vec::as_mut_slice);
    Ok(std::array::from_fn(|_| vectors.next().unwrap_or_default()))
}

/// Whether `value` is still finite once it is rounded to `T`.
pub(super) fn is_finite_in<T: Real>(value: f64) -> bool {
    T::nearest(value).into().is_finite()
}

enum PreconditionerData<T> {
    None,
    /// The inverse of each diagonal entry.
    Jacobi(Vec<T>),
    Ilu(Ilu<T>),
}

/// The inverse of each diagonal entry of `scale` times `matrix`, which must have them all.
fn invert_diagonal<T: Real>(matrix: &HostCsr<T>, scale: T) -> Result<Vec<T>, JobError> {
    let mut inverse = zeros(matrix.offsets().len() - 1)?;
    matrix.parallel_row_pass(0, &mut inverse, &|rows, inverse| {
        for ((row, (columns, values)), inverse) in rows.clone().zip(matrix.rows(rows)).zip(inverse) {
            *inverse =
                T::nearest(1.0) / (scale * values[columns.partition_point(|&column| column < row as u32)]);
        }
        [0.0; 2]
    });
    Ok(inverse)
}

/// The matrix that cycles solve with, which is `scale` times `matrix`, and its preconditioner.
pub(super) struct System<T> {
    /// The user's matrix, or a copy of it with divided rows if [`Settings::divides_rows`].
    matrix: HostCsr<T>,
    /// The largest magnitude in each row of the user's matrix.
    pub(super) row_maxima: Vec<T>,
    preconditioner: PreconditionerData<T>,
    pub(super) scale: T,
    pub(super) settings: Settings,
    pub(super) rows: usize,
    /// The number of values that one iteration touches.
    pub(super) iteration_work: f64,
}

impl<T: Real> System<T> {
    /// Sets up the preconditioner of `problem`, whose matrix is `matrix`.
    pub(super) async fn new(
        problem: &Problem,
        matrix: &HostCsr<T>,
        yielder: &mut Yielder,
    ) -> Result<Self, SolveError> {
        let (settings, rows) = (problem.settings, problem.matrix.metadata.rows);
        let scale = T::nearest(settings.scale);
        let row_maxima = row_scaling::row_maxima(matrix)?;
        let matrix = if settings.divides_rows() {
            row_scaling::divide_rows(matrix, &row_maxima)?
        } else {
            matrix.clone()
        };
        let preconditioner = match settings.preconditioner {
            Preconditioner::None => PreconditionerData::None,
            Preconditioner::Jacobi => PreconditionerData::Jacobi(invert_diagonal(&matrix, scale)?),
            Preconditioner::Ilu0 => PreconditionerData::Ilu(Ilu::new(&matrix, scale, yielder).await?),
        };
        Ok(Self {
            matrix,
            row_maxima,
            preconditioner,
            scale,
            settings,
            rows,
            iteration_work: problem.iteration_work(),
        })
    }

    pub(super) fn is_preconditioned(&self) -> bool {
        !matches!(self.preconditioner, PreconditionerData::None)
    }

    /// Sets `y = A·x`, and returns the dot products `y·w` and `y·y`.
    pub(super) fn multiply_and_dot(&self, x: &[T], y: &mut [T], w: &[T]) -> Sums {
        self.matrix.multiply(self.scale, x, T::default(), y, |rows, y| [dot(y, &w[rows]), dot(y, y)])
    }

    /// Applies the preconditioner to `vector`, and returns the result in `buffer`. Without a preconditioner
    /// it returns `vector` itself.
    pub(super) fn preconditioned<'a>(&self, vector: &'a [T], buffer: &'a mut [T]) -> &'a [T] {
        match &self.preconditioner {
            PreconditionerData::None => return vector,
            PreconditionerData::Jacobi(inverse) => self.update(buffer, |rows, buffer| {
                let factors = vector[rows.clone()].iter().zip(&inverse[rows]);
                buffer.iter_mut().zip(factors).for_each(|(to, (&value, &inverse))| *to = inverse * value);
            }),
            PreconditionerData::Ilu(factors) => factors.solve(&self.matrix, vector, buffer),
        }
        buffer
    }

    /// Divides `vector` among threads, and calls `pass` with each part and its rows.
    pub(super) fn update(&self, vector: &mut [T], pass: impl Fn(Range<usize>, &mut [T]) + Sync) {
        parallel_pass(0..self.rows, [vector], &|rows, [part]| {
            pass(rows, part);
            [0.0; 2]
        });
    }

    pub(super) fn divide(&self, vector: &mut [T], divisor: f64) {
        let divisor = T::nearest(divisor);
        self.update(vector, |_, part| part.iter_mut().for_each(|value| *value = *value / divisor));
    }

    /// Whether a residual of this squared norm ends the cycle, and how.
    pub(super) fn check_residual(&self, squared: f64, cycle: &Cycle) -> Option<CycleEnd> {
        if squared <= cycle.target.powi(2) {
            return Some(CycleEnd::TargetReached);
        }
        (squared.is_nan() || squared >= self.settings.epsilon.powi(-2)).then_some(CycleEnd::Breakdown)
    }
}
