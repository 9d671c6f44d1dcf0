//! `--method lu`: a dense factorisation, and iterative refinement with it.

use clotilla::{IterativeSolve, Lu, Matrix, Scheduler, Solution, Spmv};

use super::system::System;
use super::tolerance::Tolerance;
use crate::failure::{Failure, Result};

/// The dense matrix and its factors take 16 bytes times the square of this.
const MAX_ROWS: usize = 20_000;
const MAX_REFINEMENTS: usize = 5;

pub fn factorisation(System { matrix, .. }: &System) -> Result<Lu<f64>> {
    let rows = matrix.rows();
    if rows > MAX_ROWS {
        let cause = format!(
            "lu is dense, and {rows} rows are above its limit of {MAX_ROWS}; use an iterative method"
        );
        return Err(Failure::Input(cause));
    }
    let mut values = vec![0.0; rows * rows];
    matrix.triplets().for_each(|(row, column, value)| values[column * rows + row] = value);
    Ok(Lu::new(Matrix::from_column_major(rows, rows, values)?))
}

pub async fn solve(
    scheduler: &Scheduler,
    System { matrix, b }: &System,
    task: Lu<f64>,
    tolerance: Tolerance,
) -> Result<Solution<Vec<f64>>> {
    // GMRES with no iterations only measures the true residual of `x`.
    let with_residual = |x: Vec<f64>| {
        scheduler.submit(tolerance.apply(IterativeSolve::gmres(matrix, b)).initial_guess(x).max_iterations(0))
    };
    let factors = scheduler.submit(task).await?;
    let x = scheduler.submit(factors.solve(b)).await?;
    if !x.iter().all(|value| value.is_finite()) {
        return Err(Failure::Runtime("the solution overflows f64".into()));
    }
    let mut best = with_residual(x).await?;
    for _ in 0..MAX_REFINEMENTS {
        if best.converged() {
            break;
        }
        let residual = scheduler.submit(Spmv::new(matrix, &best.x()[..]).alpha(-1.0).plus(1.0, b)).await?;
        let correction = scheduler.submit(factors.solve(residual)).await?;
        let next = with_residual(best.x().iter().zip(correction).map(|(x, step)| x + step).collect()).await?;
        if tolerance.residual(&next) >= tolerance.residual(&best) {
            break;
        }
        best = next;
    }
    Ok(best)
}
