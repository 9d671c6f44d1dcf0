//! `--method qr`: least squares by a dense QR factorisation with column pivoting.

use std::time::Instant;

use clotilla::qr::LeastSquaresMany;
use clotilla::{CsrMatrix, Matrix, Scheduler, Vector};

use super::answer::{Answer, Attempt, device_of};
use super::system::System;
use super::tolerance::Tolerance;
use crate::failure::{Failure, Result};

/// Each refinement factorises the matrix again, and the first is nearly always enough.
const MAX_REFINEMENTS: usize = 2;

/// The numbers by which the rows and the columns of a system are divided.
pub struct Scales {
    rows: Vec<f64>,
    columns: Vec<f64>,
}

/// The largest magnitude in each of `len` lines, or 1 in a line of zeros.
fn largest_in_each(len: usize, entries: impl Iterator<Item = (usize, f64)>) -> Vec<f64> {
    let mut largest = vec![0.0_f64; len];
    entries.for_each(|(line, value)| largest[line] = largest[line].max(value.abs()));
    largest.into_iter().map(|size| if size > 0.0 { size } else { 1.0 }).collect()
}

fn row_sizes(matrix: &CsrMatrix<f64>) -> Vec<f64> {
    largest_in_each(matrix.rows(), matrix.triplets().map(|(row, _, value)| (row, value)))
}

impl Scales {
    /// The scales that keep a matrix's units from hiding its rank, and that leave the solution as it is if that
    /// rank is full. Scaled rows would weight a tall system's fit, and scaled columns a wide one's norm.
    pub fn equilibrating(matrix: &CsrMatrix<f64>) -> Self {
        let mut scales = Self::none(matrix);
        if matrix.rows() <= matrix.columns() {
            scales.rows = row_sizes(matrix);
        }
        if matrix.rows() >= matrix.columns() {
            let entries = matrix.triplets().map(|(row, column, value)| (column, value / scales.rows[row]));
            scales.columns = largest_in_each(matrix.columns(), entries);
        }
        scales
    }

    fn none(matrix: &CsrMatrix<f64>) -> Self {
        Self { rows: vec![1.0; matrix.rows()], columns: vec![1.0; matrix.columns()] }
    }

    /// The task that solves the scaled system.
    pub fn task(&self, system: &System) -> Result<LeastSquaresMany<f64>> {
        let (rows, columns) = (self.rows.len(), self.columns.len());
        let mut values = vec![0.0; rows * columns];
        for (row, column, value) in system.matrix.triplets() {
            values[column * rows + row] = value / self.rows[row] / self.columns[column];
        }
        let b = system.sides_matrix(|row| self.rows[row])?;
        if !b.values().iter().all(|value| value.is_finite()) {
            return Err(overflow());
        }
        Ok(LeastSquaresMany::new(Matrix::from_column_major(rows, columns, values)?, b))
    }

    /// The unknowns for the right side with this `index`, from the `solutions` of the scaled system.
    fn unknowns(&self, solutions: &Matrix<f64>, index: usize) -> impl Iterator<Item = f64> {
        solutions.values()[index * self.columns.len()..].iter().zip(&self.columns).map(|(x, scale)| x / scale)
    }
}

fn overflow() -> Failure {
    Failure::Runtime("the solution overflows f64".into())
}

/// Runs `task`, which `scales` made. If the rank is not full, it solves again without them.
pub async fn solve(
    scheduler: &Scheduler,
    system: &System,
    mut scales: Scales,
    task: LeastSquaresMany<f64>,
    tolerance: Tolerance,
) -> Result<Attempt> {
    let (start, System { matrix, sides }) = (Instant::now(), system);
    let ((mut solutions, mut found), report) = scheduler.submit(task).with_report().await?;
    if found.rank() < matrix.rows().min(matrix.columns()) {
        scales = Scales::none(matrix);
        (solutions, found) = scheduler.submit(scales.task(system)?).await?;
    }
    // Only independent rows have an exact solution for any right side. Otherwise the residual is the best
    // fit's.
    let tolerance = (found.rank() == matrix.rows()).then_some(tolerance);
    let mut answers = Vec::new();
    for (index, b) in sides.iter().enumerate() {
        answers.push(measure(matrix, b, scales.unknowns(&solutions, index).collect(), tolerance)?);
    }
    for _ in 0..MAX_REFINEMENTS {
        if answers.iter().all(|answer| answer.converged) {
            break;
        }
        let errors = sides.iter().zip(&answers).map(|(b, answer)| errors(matrix, b, &answer.x));
        let remainder = System { matrix: matrix.clone(), sides: errors.map(Vector::from).collect() };
        let (steps, _) = scheduler.submit(scales.task(&remainder)?).await?;
        for (index, answer) in answers.iter_mut().enumerate().filter(|(_, answer)| !answer.converged) {
            let x = answer.x.iter().zip(scales.unknowns(&steps, index)).map(|(x, step)| x + step);
            *answer = measure(matrix, &sides[index], x.collect(), tolerance)?;
        }
    }
    let (device, seconds) = (device_of(&report), start.elapsed().as_secs_f64());
    Ok(Attempt { answers, rank: Some(found.rank()), device, seconds })
}

/// `b − Ax`, with each row's rounding errors added up apart, so that cancellation cannot hide an error.
fn errors(matrix: &CsrMatrix<f64>, b: &[f64], x: &[f64]) -> Vec<f64> {
    let (mut sums, mut lost) = (b.to_vec(), vec![0.0; b.len()]);
    for (row, column, value) in matrix.triplets() {
        let (before, term) = (sums[row], -value * x[column]);
        sums[row] += term;
        let added = sums[row] - before;
        lost[row] += (before - (sums[row] - added)) + (term - added) - value.mul_add(x[column], term);
    }
    sums.into_iter().zip(lost).map(|(sum, lost)| sum + lost).collect()
}

/// `x` with its residuals. With no `tolerance`, it counts as converged.
fn measure(matrix: &CsrMatrix<f64>, b: &[f64], x: Vec<f64>, tolerance: Option<Tolerance>) -> Result<Answer> {
    let (errors, sizes) = (errors(matrix, b, &x), row_sizes(matrix));
    if !x.iter().chain(&errors).all(|value| value.is_finite()) {
        return Err(overflow());
    }
    let relative = |size: &dyn Fn(usize) -> f64| {
        let norm = |of: &[f64]| (0..of.len()).map(|row| of[row] / size(row)).fold(0.0, f64::hypot);
        norm(&errors) / norm(b).max(f64::MIN_POSITIVE)
    };
    let (residual, scaled_residual) = (relative(&|_| 1.0), relative(&|row| sizes[row]));
    let answer = Answer { x, converged: true, residual, scaled_residual, iterations: None };
    Ok(Answer { converged: tolerance.is_none_or(|it| it.residual(&answer) <= it.rtol), ..answer })
}
