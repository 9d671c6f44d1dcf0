//! The preconditioner of a solve on the host device.

use clotilla_core::Real;
use clotilla_device_actors::memory::{Bytes, zeros};
use clotilla_device_actors::{Host, JobError};

use crate::sparse::error::RunError;
use crate::sparse::host::HostCsr;
use crate::sparse::iterative::problem::{Preconditioning, Problem};
use crate::sparse::precondition::{HostInverse, scale};
use crate::sparse::yielder::Yielder;

pub(super) enum HostPreconditioner<T> {
    None,
    /// The inverse of each diagonal entry.
    Jacobi(Bytes),
    Steps(HostInverse<T>),
    /// Steps whose input is first multiplied by `factor` and the `row_maxima`, into `weighted`.
    Weighted {
        steps: HostInverse<T>,
        factor: f64,
        row_maxima: Vec<T>,
        weighted: Vec<T>,
    },
}

impl<T: Real> HostPreconditioner<T> {
    /// `matrix` is the one that cycles solve with, and `row_maxima` are those of the user's.
    pub(super) async fn new(
        problem: &Problem,
        matrix: &HostCsr<T>,
        row_maxima: &[T],
        host: &Host,
    ) -> Result<Self, RunError> {
        Ok(
            if let Some(Preconditioning { inverse, undoes_division }) =
                problem.preconditioning::<T>(host).await?
            {
                let steps = HostInverse::new(&inverse, host).await?;
                if undoes_division {
                    Self::Weighted {
                        steps,
                        factor: inverse.scale,
                        row_maxima: row_maxima.to_vec(),
                        weighted: zeros(inverse.rows)?,
                    }
                } else {
                    Self::Steps(steps)
                }
            } else if let Some(weights) = problem.given_jacobi() {
                Self::Jacobi(host.read(weights).await?)
            } else if problem.fuses_jacobi() {
                Self::Jacobi(invert_diagonal(matrix, T::nearest(problem.settings.scale))?.into())
            } else {
                Self::None
            },
        )
    }

    pub(super) fn is_some(&self) -> bool {
        !matches!(self, Self::None)
    }

    /// Applies the preconditioner to `vector`, and returns the result in `buffer`. Without a preconditioner
    /// it returns `vector` itself.
    pub(super) async fn apply<'a>(
        &mut self,
        vector: &'a [T],
        buffer: &'a mut [T],
        yielder: &mut Yielder,
    ) -> &'a [T] {
        match self {
            Self::None => return vector,
            Self::Jacobi(weights) => scale(1.0, weights.as_slice(), vector, buffer),
            Self::Steps(steps) => steps.apply(vector, buffer, yielder).await,
            Self::Weighted { steps, factor, row_maxima, weighted } => {
                scale(*factor, row_maxima, vector, weighted);
                steps.apply(weighted, buffer, yielder).await;
            }
        }
        buffer
    }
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
