//! Dense factorisations and solves, of one matrix or of a stack.

use clotilla::batches::{DeterminantBatch, InverseBatch, SolveBatch, Statuses};
use clotilla::{Cholesky, Factors, Lu, Task, Triangular, Vector};
use futures::FutureExt;
use pyo3::prelude::*;

use super::operand::{Operand, Stack, Value, submit, with_precision};
use crate::array::{Array, Float};
use crate::error::{Raise, invalid};
use crate::pending::Pending;
use crate::scheduler::Scheduler;

#[pyfunction]
pub fn factorize(scheduler: &Scheduler, a: &Operand, kind: &str) -> PyResult<Pending> {
    with_precision!(a.is_f32(), T => {
        let (a, handle) = (a.as_matrix()?, |factors: Factors<T>| Operand::new(Value::Factors(factors)));
        match kind {
            "lu" => Ok(scheduler.pending(Lu::new(a), handle)),
            "cholesky" => Ok(scheduler.pending(Cholesky::new(a), handle)),
            "lower" => Ok(scheduler.pending(Triangular::lower(a), handle)),
            "upper" => Ok(scheduler.pending(Triangular::upper(a), handle)),
            _ => Err(invalid(format!("unknown factorisation {kind:?}"))),
        }
    })
}

#[pyfunction]
pub fn solve(scheduler: &Scheduler, factors: &Operand, b: &Operand, keep: bool) -> PyResult<Pending> {
    with_precision!(factors.is_f32(), T => {
        let factors = factors.as_factors::<T>()?;
        Ok(match b.as_matrix() {
            Ok(b) => submit!(scheduler, factors.solve_many(b), keep),
            Err(_) => submit!(scheduler, factors.solve(b.as_vector()?), keep),
        })
    })
}

/// Submits a task over a stack, which fails if any of its matrices does.
fn all_or_nothing<T: Float>(
    scheduler: &Scheduler,
    task: impl Task<Output = (Vector<T>, Statuses)>,
) -> Pending {
    Pending::new(scheduler.submit(task).map(|output| {
        let (values, statuses) = output.map_err(Raise::raise)?;
        statuses.check().map(|()| Array::from(values)).map_err(Raise::raise)
    }))
}

#[pyfunction]
pub fn solve_stack(scheduler: &Scheduler, a: Stack<'_>, b: Stack<'_>) -> PyResult<Pending> {
    with_precision!(a.is_f32(), T => {
        Ok(all_or_nothing(scheduler, SolveBatch::<T>::new(a.batch()?, b.batch()?)))
    })
}

#[pyfunction]
pub fn invert_stack(scheduler: &Scheduler, a: Stack<'_>) -> PyResult<Pending> {
    with_precision!(a.is_f32(), T => Ok(all_or_nothing(scheduler, InverseBatch::<T>::new(a.batch()?))))
}

#[pyfunction]
pub fn determinants(scheduler: &Scheduler, a: Stack<'_>) -> PyResult<Pending> {
    with_precision!(a.is_f32(), T => {
        Ok(scheduler.pending(DeterminantBatch::<T>::new(a.batch()?), |(values, _)| Array::from(values)))
    })
}
