//! Sparse matrices and iterative solvers, checked against plain loops over triplets.

mod construction;
mod eigenpairs;
mod long_solves;
mod partitioned;
mod preconditioners;
mod products;
mod scaling;
mod solves;
mod stepping;
mod stopping;

use std::fmt::Debug;

use clotilla::{CsrMatrix, Error, InputErrorKind, IterativeSolve, Real, Scheduler, Task};
use futures::executor::block_on;

type Triplets = Vec<(usize, usize, f64)>;

/// `f32` or `f64`, with the conversion that the tests need.
trait Float: Real {
    fn of(value: f64) -> Self;
}

impl Float for f32 {
    fn of(value: f64) -> Self {
        value as f32
    }
}

impl Float for f64 {
    fn of(value: f64) -> Self {
        value
    }
}

fn from_f64<T: Float>(values: &[f64]) -> Vec<T> {
    values.iter().map(|&value| T::of(value)).collect()
}

fn to_f64<T: Real>(values: &[T]) -> Vec<f64> {
    values.iter().map(|&value| value.into()).collect()
}

fn csr<T: Float>(rows: usize, columns: usize, triplets: &[(usize, usize, f64)]) -> CsrMatrix<T> {
    let triplets = triplets.iter().map(|&(row, column, value)| (row, column, T::of(value)));
    CsrMatrix::from_triplets(rows, columns, triplets).unwrap()
}

fn product(rows: usize, triplets: &[(usize, usize, f64)], x: &[f64]) -> Vec<f64> {
    let mut y = vec![0.0; rows];
    triplets.iter().for_each(|&(row, column, value)| y[row] += value * x[column]);
    y
}

fn relative_residual(triplets: &[(usize, usize, f64)], x: &[f64], b: &[f64]) -> f64 {
    let errors = product(b.len(), triplets, x).into_iter().zip(b).map(|(y, b)| b - y);
    errors.fold(0.0, f64::hypot) / b.iter().copied().fold(f64::MIN_POSITIVE, f64::hypot)
}

/// The five-point matrix of diffusion on a grid `width` cells wide, with this much `advection` and with
/// `decay` in each cell. Without advection it is symmetric positive definite.
fn diffusion_matrix(cells: usize, width: usize, advection: f64, decay: impl Fn(usize) -> f64) -> Triplets {
    let mut triplets: Triplets = (0..cells).map(|cell| (cell, cell, 4.0 + decay(cell))).collect();
    for (cell, step) in (0..cells).flat_map(|cell| [(cell, 1), (cell, width)]) {
        if cell + step < cells {
            triplets.extend([(cell, cell + step, advection - 1.0), (cell + step, cell, -advection - 1.0)]);
        }
    }
    triplets
}

/// `count` entries at scattered places, which are small integers, so that sums of their products are exact.
fn scattered(rows: usize, columns: usize, count: usize) -> Triplets {
    (1..=count).map(|at| (at * at * 31 % 1009 % rows, at * 7919 % columns, (at % 7) as f64 - 3.0)).collect()
}

fn run<T: Task>(scheduler: &Scheduler, device: &str, task: T) -> T::Output {
    block_on(scheduler.submit(task).device(device)).unwrap()
}

#[track_caller]
fn assert_refused(
    result: impl Future<Output = Result<impl Debug, Error>>,
    kind: InputErrorKind,
    cause: &str,
) {
    match block_on(result) {
        Err(Error::Input(error)) if error.kind() == kind && error.to_string().contains(cause) => {}
        other => panic!("not refused for {cause:?}: {other:?}"),
    }
}

const METHODS: [&str; 3] = ["cg", "bicgstab", "gmres"];

fn solve<T: Float>(method: &str, triplets: &[(usize, usize, f64)], b: &[f64]) -> IterativeSolve<T> {
    let (matrix, b) = (csr::<T>(b.len(), b.len(), triplets), from_f64::<T>(b));
    match method {
        "cg" => IterativeSolve::cg(matrix, b),
        "bicgstab" => IterativeSolve::bicgstab(matrix, b),
        _ => IterativeSolve::gmres(matrix, b),
    }
}
