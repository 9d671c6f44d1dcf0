//! The scaled matrix on the host, and what one cycle of a method works with.

use clotilla_core::Real;
use clotilla_device_actors::JobError;
use clotilla_device_actors::memory::zeros;

use super::preconditioner::HostPreconditioner;
use crate::sparse::host::{HostCsr, Sums, dot, update};
use crate::sparse::iterative::problem::Problem;
use crate::sparse::iterative::settings::Settings;
use crate::sparse::residual::{divide_rows, row_maxima};
use crate::sparse::yielder::Yielder;

/// What one cycle of a method reads and writes.
pub(super) struct CycleContext<'a, T> {
    pub(super) system: &'a System<T>,
    pub(super) preconditioner: &'a mut HostPreconditioner<T>,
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

/// The matrix that cycles solve with, which is `scale` times `matrix`.
pub(super) struct System<T> {
    /// The user's matrix, or a copy of it with divided rows if [`Settings::divides_rows`].
    pub(super) matrix: HostCsr<T>,
    /// The largest magnitude in each row of the user's matrix.
    pub(super) row_maxima: Vec<T>,
    pub(super) scale: T,
    pub(super) settings: Settings,
    pub(super) rows: usize,
    /// The number of values that one iteration touches.
    pub(super) iteration_work: f64,
}

impl<T: Real> System<T> {
    /// `matrix` is that of `problem`.
    pub(super) fn new(problem: &Problem, matrix: &HostCsr<T>) -> Result<Self, JobError> {
        let (settings, rows, row_maxima) =
            (problem.settings, problem.matrix.metadata.rows, row_maxima(matrix)?);
        let matrix = if settings.divides_rows() { divide_rows(matrix, &row_maxima)? } else { matrix.clone() };
        let (scale, iteration_work) = (T::nearest(settings.scale), problem.iteration_work());
        Ok(Self { matrix, row_maxima, scale, settings, rows, iteration_work })
    }

    /// Sets `y = A·x`, and returns the dot products `y·w` and `y·y`.
    pub(super) fn multiply_and_dot(&self, x: &[T], y: &mut [T], w: &[T]) -> Sums {
        self.matrix.multiply(self.scale, x, T::default(), y, |rows, y| [dot(y, &w[rows]), dot(y, y)])
    }

    pub(super) fn divide(&self, vector: &mut [T], divisor: f64) {
        let divisor = T::nearest(divisor);
        update(vector, |_, part| part.iter_mut().for_each(|value| *value = *value / divisor));
    }
}
