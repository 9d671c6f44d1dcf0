//! QR, least squares, and all of a dense matrix's eigenvalues or singular values.

use clotilla::eigen::{Eigenvalues, SingularValues, Svd, SymmetricEigen, SymmetricEigenvalues};
use clotilla::qr::{LeastSquares, LeastSquaresMany, LeastSquaresReport, Qr};
use pyo3::prelude::*;

use super::operand::{Operand, with_precision};
use crate::array::Array;
use crate::error::invalid;
use crate::pending::Pending;
use crate::scheduler::Scheduler;

fn pair(arrays: (impl Into<Array>, impl Into<Array>)) -> (Array, Array) {
    (arrays.0.into(), arrays.1.into())
}

/// `kind` is NumPy's name for the decomposition.
#[pyfunction]
pub fn decompose(scheduler: &Scheduler, a: &Operand, kind: &str) -> PyResult<Pending> {
    with_precision!(a.is_f32(), T => {
        let a = a.as_matrix::<T>()?;
        Ok(match kind {
            "qr" => scheduler.pending(Qr::new(a), pair),
            "eigh" => scheduler.pending(SymmetricEigen::new(a), pair),
            "eigvalsh" => scheduler.pending(SymmetricEigenvalues::new(a), Array::from),
            "eigvals" => scheduler.pending(Eigenvalues::new(a), pair),
            "svd" => scheduler.pending(Svd::new(a), |(u, s, v)| [Array::from(u), s.into(), v.into()]),
            "svdvals" => scheduler.pending(SingularValues::new(a), Array::from),
            _ => return Err(invalid(format!("unknown decomposition {kind:?}"))),
        })
    })
}

/// The solution, the norm of each residual, and the rank.
#[pyfunction]
pub fn least_squares(scheduler: &Scheduler, a: &Operand, b: &Operand) -> PyResult<Pending> {
    fn output((x, report): (impl Into<Array>, LeastSquaresReport)) -> (Array, Array, usize) {
        (x.into(), report.residual_norms().to_vec().into(), report.rank())
    }
    with_precision!(a.is_f32(), T => Ok(match b.as_matrix::<T>() {
        Ok(b) => scheduler.pending(LeastSquaresMany::new(a.as_matrix()?, b), output),
        Err(_) => scheduler.pending(LeastSquares::<T>::new(a.as_matrix()?, b.as_vector()?), output),
    }))
}
