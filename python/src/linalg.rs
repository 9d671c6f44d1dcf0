//! The tasks of linear algebra. With `keep`, a result is a resident [`Operand`] in place of an array.

use clotilla::{
    Axpy, Batch, Cholesky, Dot, Factors, Gemm, GemmBatch, Gemv, IterativeSolve, Layout, Lu, Matrix, Norm,
    Preconditioner, Resident, Solution, Spmv, Triangular, Vector,
};
use futures::TryFutureExt;
use pyo3::prelude::*;

use crate::array::{Array, Float};
use crate::error::{Raise, invalid};
use crate::operand::{Operand, Value, with_precision};
use crate::pending::Pending;
use crate::scheduler::{Scheduler, with_settings};

impl<T: Float> From<Resident<Vector<T>>> for Operand {
    fn from(vector: Resident<Vector<T>>) -> Self {
        Self::new(Value::ResidentVector(vector))
    }
}

impl<T: Float> From<Resident<Matrix<T>>> for Operand {
    fn from(matrix: Resident<Matrix<T>>) -> Self {
        Self::new(Value::ResidentMatrix(matrix))
    }
}

/// Submits a task whose result is a vector or a matrix, which it may keep on its device.
macro_rules! submit {
    ($scheduler:expr, $task:expr, $keep:expr) => {{
        let task = $task;
        if $keep {
            $scheduler.pending(task.keep(), Operand::from)
        } else {
            $scheduler.pending(task, Array::from)
        }
    }};
}

/// Uploads and downloads, which the scheduler makes itself.
macro_rules! transfer {
    ($scheduler:expr, $future:expr, $convert:expr) => {
        Pending::new(with_settings!($scheduler, $future).map_ok($convert).map_err(Raise::raise))
    };
}

#[pyfunction]
pub fn upload(scheduler: &Scheduler, operand: &Operand) -> PyResult<Pending> {
    let inner = &scheduler.inner;
    with_precision!(operand.is_f32(), T => Ok(match operand.value::<T>()? {
        Value::Vector(vector) => transfer!(scheduler, inner.upload(vector), Operand::from),
        Value::Matrix(matrix) => transfer!(scheduler, inner.upload(matrix), Operand::from),
        Value::Sparse(matrix) => {
            transfer!(scheduler, inner.upload(matrix), |it| Operand::new(Value::ResidentSparse(it)))
        }
        _ => return Err(invalid("the array is resident already")),
    }))
}

/// An array, or a sparse matrix's values, indices and offsets.
#[pyfunction]
pub fn download(scheduler: &Scheduler, operand: &Operand) -> PyResult<Pending> {
    let inner = &scheduler.inner;
    with_precision!(operand.is_f32(), T => Ok(match operand.value::<T>()? {
        Value::ResidentVector(vector) => transfer!(scheduler, inner.download(vector), |it| Array::from(it.to_vec())),
        Value::ResidentMatrix(matrix) => transfer!(scheduler, inner.download(matrix), Array::from),
        Value::ResidentSparse(matrix) => transfer!(scheduler, inner.download(matrix), |it| {
            let [indices, offsets] = [it.column_indices(), it.row_offsets()].map(|it| Array::from(it.to_vec()));
            (Array::from(it.values().to_vec()), indices, offsets)
        }),
        _ => return Err(invalid("only a resident array can be downloaded")),
    }))
}

#[pyfunction]
pub fn axpy(scheduler: &Scheduler, alpha: f64, x: &Operand, y: &Operand, keep: bool) -> PyResult<Pending> {
    with_precision!(x.is_f32(), T => {
        Ok(submit!(scheduler, Axpy::new(T::from_f64(alpha), x.as_vector()?, y.as_vector()?), keep))
    })
}

#[pyfunction]
pub fn dot(scheduler: &Scheduler, x: &Operand, y: &Operand) -> PyResult<Pending> {
    with_precision!(x.is_f32(), T => Ok(scheduler.pending(Dot::<T>::new(x.as_vector()?, y.as_vector()?), |it| it)))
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
    with_precision!(a.is_f32(), T => Ok(submit!(scheduler, Gemm::<T>::new(a.as_matrix()?, b.as_matrix()?), keep)))
}

/// One matrix to repeat, or the values of as many as `shape` starts with.
fn batch<T: Float>(operand: &Operand, [count, rows, columns]: [usize; 3]) -> PyResult<Batch<T>> {
    operand.as_matrix().map(Batch::repeat).or_else(|_| {
        Batch::new(count, rows, columns, Layout::RowMajor, operand.as_vector()?).map_err(Raise::raise)
    })
}

#[pyfunction]
pub fn matmul_batch(
    scheduler: &Scheduler,
    a: (PyRef<'_, Operand>, [usize; 3]),
    b: (PyRef<'_, Operand>, [usize; 3]),
    keep: bool,
) -> PyResult<Pending> {
    with_precision!(a.0.is_f32(), T => {
        Ok(submit!(scheduler, GemmBatch::<T>::new(batch(&a.0, a.1)?, batch(&b.0, b.1)?), keep))
    })
}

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

/// The settings of an iterative solve. `None` leaves the default.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Iteration<'py> {
    method: String,
    x0: Option<PyRef<'py, Operand>>,
    rtol: Option<f64>,
    atol: Option<f64>,
    maxiter: Option<u64>,
    restart: Option<usize>,
    preconditioner: Option<String>,
}

fn preconditioner(word: &str) -> PyResult<Preconditioner> {
    match &*word.to_lowercase() {
        "none" => Ok(Preconditioner::None),
        "jacobi" => Ok(Preconditioner::Jacobi),
        "ilu0" => Ok(Preconditioner::Ilu0),
        _ => Err(invalid(format!("unknown preconditioner {word:?}; expected none, jacobi or ilu0"))),
    }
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
    settings: Iteration<'_>,
    keep: bool,
) -> PyResult<Pending> {
    let Iteration { method, x0, rtol, atol, maxiter, restart, preconditioner: word } = settings;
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
        if let Some(word) = word {
            task = task.preconditioner(preconditioner(&word)?);
        }
        task = rtol.into_iter().fold(task, IterativeSolve::rtol);
        task = atol.into_iter().fold(task, IterativeSolve::atol);
        task = maxiter.into_iter().fold(task, IterativeSolve::max_iterations);
        task = restart.into_iter().fold(task, IterativeSolve::restart);
        Ok(if keep {
            scheduler.pending(task.keep(), solution::<_, Operand>)
        } else {
            scheduler.pending(task, solution::<_, Array>)
        })
    })
}
