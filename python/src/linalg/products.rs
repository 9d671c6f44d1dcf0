//! Products and norms.

use clotilla::sparse::{Spgemm, Spmm, Transpose};
use clotilla::{Axpy, Dot, Gemm, GemmBatch, Gemv, Norm, Spmv};
use pyo3::prelude::*;

use super::operand::{Operand, SparseArrays, Stack, submit, with_precision};
use crate::array::{Array, Float};
use crate::error::invalid;
use crate::pending::Pending;
use crate::scheduler::Scheduler;

#[pyfunction]
pub fn axpy(scheduler: &Scheduler, alpha: f64, x: &Operand, y: &Operand, keep: bool) -> PyResult<Pending> {
    with_precision!(x.is_f32(), T => {
        Ok(submit!(scheduler, Axpy::new(T::from_f64(alpha), x.as_vector()?, y.as_vector()?), keep))
    })
}

#[pyfunction]
pub fn dot(scheduler: &Scheduler, x: &Operand, y: &Operand) -> PyResult<Pending> {
    with_precision!(x.is_f32(), T => {
        Ok(scheduler.pending(Dot::<T>::new(x.as_vector()?, y.as_vector()?), |it| it))
    })
}

#[pyfunction]
pub fn norm(scheduler: &Scheduler, x: &Operand, order: f64) -> PyResult<Pending> {
    with_precision!(x.is_f32(), T => {
        let task = match order {
            1.0 => Norm::<T>::l1(x.as_vector()?),
            2.0 => Norm::l2(x.as_vector()?),
            f64::INFINITY => Norm::max(x.as_vector()?),
            _ => return Err(invalid(format!("a norm's order is 1, 2 or inf, and not {order}"))),
        };
        Ok(scheduler.pending(task, |it| it))
    })
}

#[pyfunction]
pub fn matvec(scheduler: &Scheduler, a: &Operand, x: &Operand, keep: bool) -> PyResult<Pending> {
    with_precision!(a.is_f32(), T => Ok(match a.as_matrix::<T>() {
        Ok(a) => submit!(scheduler, Gemv::new(a, x.as_vector()?), keep),
        Err(_) => submit!(scheduler, Spmv::<T>::new(a.as_sparse()?, x.as_vector()?), keep),
    }))
}

#[pyfunction]
pub fn matmul(scheduler: &Scheduler, a: &Operand, b: &Operand, keep: bool) -> PyResult<Pending> {
    with_precision!(a.is_f32(), T => Ok(match (a.as_sparse::<T>(), b.as_sparse::<T>()) {
        (Ok(a), Ok(b)) if keep => scheduler.pending(Spgemm::new(a, b).keep(), Operand::from),
        (Ok(a), Ok(b)) => scheduler.pending(Spgemm::new(a, b), SparseArrays::from),
        (Ok(a), Err(_)) => submit!(scheduler, Spmm::new(a, b.as_matrix()?), keep),
        (Err(_), _) => submit!(scheduler, Gemm::<T>::new(a.as_matrix()?, b.as_matrix()?), keep),
    }))
}

#[pyfunction]
pub fn matmul_stacks(scheduler: &Scheduler, a: Stack<'_>, b: Stack<'_>, keep: bool) -> PyResult<Pending> {
    with_precision!(a.is_f32(), T => Ok(submit!(scheduler, GemmBatch::<T>::new(a.batch()?, b.batch()?), keep)))
}

/// The transpose of a sparse matrix, as a new resident one.
#[pyfunction]
pub fn transpose(scheduler: &Scheduler, a: &Operand) -> PyResult<Pending> {
    with_precision!(a.is_f32(), T => {
        Ok(scheduler.pending(Transpose::<T>::new(a.as_sparse()?).keep(), Operand::from))
    })
}
