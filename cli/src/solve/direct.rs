//! `--method lu`: a dense factorisation, and iterative refinement with it.

use std::time::Instant;

use clotilla::{CsrMatrix, Factors, IterativeSolve, Lu, Matrix, Scheduler, Spmv, Vector};

use super::answer::{Answer, Attempt, device_of};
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
    system: &System,
    task: Lu<f64>,
    tolerance: Tolerance,
) -> Result<Attempt> {
    let (start, rows) = (Instant::now(), system.matrix.rows());
    let (factors, report) = scheduler.submit(task).with_report().await?;
    let solutions = scheduler.submit(factors.solve_many(system.sides_matrix(|_| 1.0)?)).await?;
    if !solutions.values().iter().all(|value| value.is_finite()) {
        return Err(Failure::Runtime("the solution overflows f64".into()));
    }
    let mut answers = Vec::new();
    for (index, b) in system.sides.iter().enumerate() {
        let x = solutions.values()[index * rows..][..rows].to_vec();
        answers.push(refine(scheduler, &system.matrix, &factors, b, x, tolerance).await?);
    }
    Ok(Attempt { answers, rank: None, device: device_of(&report), seconds: start.elapsed().as_secs_f64() })
}

/// Improves `x` until it is within the tolerance, or no longer gets better.
async fn refine(
    scheduler: &Scheduler,
    matrix: &CsrMatrix<f64>,
    factors: &Factors<f64>,
    b: &Vector<f64>,
    x: Vec<f64>,
    tolerance: Tolerance,
) -> Result<Answer> {
    // GMRES with no iterations only measures the true residual of `x`.
    let with_residual = async |x: Vec<f64>| -> Result<Answer> {
        let task = tolerance.apply(IterativeSolve::gmres(matrix, b)).initial_guess(x).max_iterations(0);
        Ok(Answer { iterations: None, ..scheduler.submit(task).await?.into() })
    };
    let mut best = with_residual(x).await?;
    for _ in 0..MAX_REFINEMENTS {
        if best.converged {
            break;
        }
        let residual = scheduler.submit(Spmv::new(matrix, &best.x).alpha(-1.0).plus(1.0, b)).await?;
        let correction = scheduler.submit(factors.solve(residual)).await?;
        let next = with_residual(best.x.iter().zip(correction).map(|(x, step)| x + step).collect()).await?;
        if tolerance.residual(&next) >= tolerance.residual(&best) {
            break;
        }
        best = next;
    }
    Ok(best)
}
