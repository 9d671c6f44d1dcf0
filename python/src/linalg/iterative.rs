//! Iterative methods: sparse solves, and a few eigenpairs or singular values.

use clotilla::eigen::TruncatedSvd;
use clotilla::sparse::{Precondition, SparseEigen, SparseSvd};
use clotilla::{IterativeSolve, Preconditioner, Solution};
use pyo3::prelude::*;

use super::operand::{Operand, Value, with_precision};
use crate::array::Array;
use crate::error::invalid;
use crate::pending::Pending;
use crate::scheduler::Scheduler;

/// A kind of preconditioner, or one that is built already.
#[derive(FromPyObject)]
enum Preconditioning<'py> {
    Kind(String),
    Built(PyRef<'py, Operand>),
}

/// The settings of an iterative solve. `None` leaves the default.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Settings<'py> {
    method: String,
    x0: Option<PyRef<'py, Operand>>,
    rtol: Option<f64>,
    atol: Option<f64>,
    maxiter: Option<u64>,
    restart: Option<usize>,
    preconditioner: Option<Preconditioning<'py>>,
}

/// Gives a task the tolerance and the most iterations, where they are not `None`.
macro_rules! with_limits {
    ($task:expr, $rtol:expr, $maxiter:expr) => {{
        let task = $rtol.into_iter().fold($task, |task, rtol| task.rtol(rtol));
        $maxiter.into_iter().fold(task, |task, maxiter| task.max_iterations(maxiter))
    }};
}

fn kind(word: &str) -> PyResult<Preconditioner> {
    match &*word.to_lowercase() {
        "none" => Ok(Preconditioner::None),
        "jacobi" => Ok(Preconditioner::Jacobi),
        "ilu0" => Ok(Preconditioner::Ilu0),
        "ic0" => Ok(Preconditioner::Ic0),
        "amg" => Ok(Preconditioner::Amg),
        _ => {
            Err(invalid(format!("unknown preconditioner {word:?}; expected none, jacobi, ilu0, ic0 or amg")))
        }
    }
}

#[pyfunction]
pub fn precondition(scheduler: &Scheduler, a: &Operand, word: &str) -> PyResult<Pending> {
    with_precision!(a.is_f32(), T => {
        let task = Precondition::<T>::new(a.as_sparse()?, kind(word)?);
        Ok(scheduler.pending(task, |built| Operand::new(Value::Preconditioner(built))))
    })
}

/// `x`, whether it converged, the iterations, the relative residual and why it stopped.
fn solution<V, X: From<V>>(solution: Solution<V>) -> (X, bool, u64, f64, String) {
    let (converged, iterations) = (solution.converged(), solution.iterations());
    let (residual, reason) = (solution.relative_residual(), solution.stop_reason().to_string());
    (solution.into_x().into(), converged, iterations, residual, reason)
}

#[pyfunction]
pub fn iterate(
    scheduler: &Scheduler,
    a: &Operand,
    b: &Operand,
    settings: Settings<'_>,
    keep: bool,
) -> PyResult<Pending> {
    let Settings { method, x0, rtol, atol, maxiter, restart, preconditioner } = settings;
    with_precision!(a.is_f32(), T => {
        let (a, b) = (a.as_sparse()?, b.as_vector()?);
        let mut task = match &*method {
            "cg" => IterativeSolve::<T>::cg(a, b),
            "bicgstab" => IterativeSolve::bicgstab(a, b),
            "gmres" => IterativeSolve::gmres(a, b),
            _ => return Err(invalid(format!("unknown method {method:?}"))),
        };
        if let Some(x0) = x0 {
            task = task.initial_guess(x0.as_vector()?);
        }
        task = match preconditioner {
            Some(Preconditioning::Kind(word)) => task.preconditioner(kind(&word)?),
            Some(Preconditioning::Built(built)) => task.preconditioned_by(built.as_preconditioner()?),
            None => task,
        };
        task = atol.into_iter().fold(with_limits!(task, rtol, maxiter), IterativeSolve::atol);
        task = restart.into_iter().fold(task, IterativeSolve::restart);
        Ok(if keep {
            scheduler.pending(task.keep(), solution::<_, Operand>)
        } else {
            scheduler.pending(task, solution::<_, Array>)
        })
    })
}

/// The values, the vectors, and whether they converged.
#[pyfunction]
pub fn eigenpairs(
    scheduler: &Scheduler,
    a: &Operand,
    count: usize,
    largest: bool,
    preconditioner: Option<&Operand>,
    rtol: Option<f64>,
    maxiter: Option<u64>,
) -> PyResult<Pending> {
    with_precision!(a.is_f32(), T => {
        let search = if largest { SparseEigen::<T>::largest } else { SparseEigen::smallest };
        let mut task = search(a.as_sparse()?, count);
        if let Some(built) = preconditioner {
            task = task.preconditioned_by(built.as_preconditioner()?);
        }
        Ok(scheduler.pending(with_limits!(task, rtol, maxiter), |found| {
            (Array::from(found.values().to_vec()), Array::from(found.vectors().clone()), found.converged())
        }))
    })
}

/// U, the values, V, and whether they converged.
#[pyfunction]
pub fn largest_singular_values(
    scheduler: &Scheduler,
    a: &Operand,
    count: usize,
    rtol: Option<f64>,
    maxiter: Option<u64>,
) -> PyResult<Pending> {
    with_precision!(a.is_f32(), T => Ok(match a.as_sparse::<T>() {
        Ok(a) => scheduler.pending(with_limits!(SparseSvd::largest(a, count), rtol, maxiter), |found| {
            let [u, v] = [found.u(), found.v()].map(|vectors| Array::from(vectors.clone()));
            (u, Array::from(found.values().to_vec()), v, found.converged())
        }),
        Err(_) => {
            let task = with_limits!(TruncatedSvd::<T>::new(a.as_matrix()?, count), rtol, maxiter);
            scheduler.pending(task, |(u, values, v, convergence)| {
                (Array::from(u), Array::from(values), Array::from(v), convergence.converged())
            })
        }
    }))
}
