//! Incomplete factorisations with no fill-in (Meijerink and van der Vorst, 1977).
//!
//! Cholesky's is kept as `L·(D·Lᵀ)`, which is the LU factorisation of a symmetric matrix. So both have one
//! elimination, and both substitutions run along rows.

use clotilla_core::data::csr::row_ranges;
use clotilla_core::{PrecisionExt, Real};
use clotilla_device_actors::memory::{Bytes, zeros};
use clotilla_device_actors::{JobError, yield_now};
use clotilla_input::{InputErrorKind, Key};

use super::inverse::{Inverse, Step, Triangle};
use crate::sparse::construct::{
    Accumulator, ROWS_BETWEEN_YIELDS, build_rows, map_rows, map_values, transpose,
};
use crate::sparse::error::RunError;
use crate::sparse::host::{HostCsr, is_finite_in};

/// The number of operations of an elimination between two yields.
const WORK_BETWEEN_YIELDS: usize = 1 << 20;
/// After a breakdown, Cholesky's diagonal grows by this fraction, and then by twice as much each time, as in
/// Manteuffel (1980).
const FIRST_SHIFT: f64 = 1e-3;
/// A pivot of Cholesky's below this fraction of its diagonal entry is a breakdown: its inverse would swamp the
/// rest of the preconditioner.
const LEAST_PIVOT: f64 = 1e-6;

/// Makes `inverse` the ILU(0) of `matrix`.
pub(super) async fn lu<T: Real>(inverse: &mut Inverse, matrix: HostCsr<f64>) -> Result<(), RunError> {
    let diagonals = diagonal_positions(&matrix).await;
    let is_usable = |pivot: f64, _| is_finite_in::<T>(pivot) && is_finite_in::<T>(1.0 / pivot);
    match eliminate(&matrix, &diagonals, 0.0, is_usable).await? {
        Ok(factors) => Ok(finish::<T>(inverse, factors, diagonals).await?),
        Err((row, pivot)) => {
            let why = format!("ILU(0) met a pivot of {pivot} in row {row}; use another preconditioner");
            Err(Key::default().error(InputErrorKind::Singular, why).into())
        }
    }
}

/// Makes `inverse` the IC(0) of `matrix`.
pub(super) async fn cholesky<T: Real>(inverse: &mut Inverse, matrix: HostCsr<f64>) -> Result<(), RunError> {
    let matrix = symmetric_part(&matrix, inverse.scale, T::PRECISION.epsilon().sqrt()).await?;
    let (diagonals, mut shift) = (diagonal_positions(&matrix).await, 0.0);
    let is_usable =
        |pivot: f64, diagonal: f64| pivot > LEAST_PIVOT * diagonal && is_finite_in::<T>(1.0 / pivot);
    loop {
        match eliminate(&matrix, &diagonals, shift, is_usable).await? {
            Ok(factors) => return Ok(finish::<T>(inverse, factors, diagonals).await?),
            // With a shift of its number of rows, a positive definite matrix is diagonally dominant.
            Err((row, _)) if shift > matrix.row_count() as f64 => return Err(not_positive_definite(row)),
            Err(_) => shift = FIRST_SHIFT.max(2.0 * shift),
        }
    }
}

fn not_positive_definite(row: usize) -> RunError {
    let why = format!("IC(0) needs a positive definite matrix, and row {row} shows that this is not one");
    Key::default().error(InputErrorKind::NotPositiveDefinite, why).into()
}

/// The mean of `matrix` and its transpose, if they differ by no more than `tolerance` of the diagonal and could
/// be positive definite. `matrix` is `scale` times the user's.
async fn symmetric_part(matrix: &HostCsr<f64>, scale: f64, tolerance: f64) -> Result<HostCsr<f64>, RunError> {
    let (mirror, rows) = (transpose(matrix).await?, matrix.row_count());
    let terms = |row| matrix.row_range(row).len() + mirror.row_range(row).len();
    let add_row = |row, sums: &mut Accumulator| {
        matrix.row(row).chain(mirror.row(row)).for_each(|(column, value)| sums.add(column, 0.5 * value));
    };
    let mean = build_rows::<f64>([rows, rows], terms, add_row).await?;
    let roots = map_rows(matrix, |row| matrix.diagonal(row).sqrt()).await;
    if let Some(row) = roots.iter().position(|root| root.is_nan()) {
        return Err(not_positive_definite(row));
    }
    let fault = |row: usize| {
        // Both rows are sorted, and the mean's has every column of the matrix's.
        let mut means = mean.row(row);
        matrix.row(row).find_map(|(column, value)| {
            let (mean, bound) = (means.find(|&(other, _)| other == column)?.1, roots[row] * roots[column]);
            let is_symmetric = (value - mean).abs() <= tolerance * bound;
            (!is_symmetric || mean.abs() > (1.0 + tolerance) * bound).then_some((
                column,
                value,
                mean,
                is_symmetric,
            ))
        })
    };
    let Some(row) =
        map_rows(matrix, |row| fault(row).is_some()).await.iter().position(|&has_fault| has_fault)
    else {
        return Ok(mean);
    };
    let Some((column, value, mean, false)) = fault(row) else { return Err(not_positive_definite(row)) };
    let (own, other) = (value / scale, (2.0 * mean - value) / scale);
    let why = format!(
        "IC(0) needs a symmetric matrix, and this has {own:.6e} at ({row}, {column}) but {other:.6e} at \
         ({column}, {row})"
    );
    Err(Key::of(&["preconditioner"]).invalid(why).into())
}

/// The position of each row's diagonal among the entries.
async fn diagonal_positions(matrix: &HostCsr<f64>) -> Vec<u32> {
    map_rows(matrix, |row| {
        let entries = matrix.row_range(row);
        (entries.start + matrix.indices()[entries].partition_point(|&column| column < row as u32)) as u32
    })
    .await
}

/// The factors of `matrix` with its diagonal grown by the fraction `shift`, or the first row and pivot that
/// `is_usable` refuses. That is given each pivot and the diagonal entry that it came from.
async fn eliminate(
    matrix: &HostCsr<f64>,
    diagonals: &[u32],
    shift: f64,
    is_usable: impl Fn(f64, f64) -> bool,
) -> Result<Result<HostCsr<f64>, (usize, f64)>, JobError> {
    let (offsets, indices) = (matrix.offsets(), matrix.indices());
    let (mut values, mut work) = (map_values(matrix.values(), |value| value).await?, 0);
    for (row, entries) in row_ranges(offsets).enumerate() {
        let diagonal = diagonals[row] as usize;
        values[diagonal] *= 1.0 + shift;
        for entry in entries.start..diagonal {
            let pivot_index = indices[entry] as usize;
            let this_row = entry + 1..entries.end;
            let pivot_row = diagonals[pivot_index] as usize + 1..offsets[pivot_index + 1] as usize;
            let factor = values[entry] * values[pivot_row.start - 1];
            values[entry] = factor;
            work += this_row.len().min(pivot_row.len());
            for_common_columns(&indices[this_row.clone()], &indices[pivot_row.clone()], |own, other| {
                values[this_row.start + own] -= factor * values[pivot_row.start + other];
            });
        }
        if !is_usable(values[diagonal], matrix.values()[diagonal]) {
            return Ok(Err((row, values[diagonal])));
        }
        (values[diagonal], work) = (1.0 / values[diagonal], work + entries.len());
        if work >= WORK_BETWEEN_YIELDS {
            work = 0;
            yield_now().await;
        }
    }
    Ok(Ok(matrix.with_values(values)))
}

/// Calls `found` with the positions in `left` and in `right` of each column that both sorted lists have. It
/// searches the longer list by bisection, so that one dense row does not make the factorisation quadratic.
fn for_common_columns(left: &[u32], right: &[u32], mut found: impl FnMut(usize, usize)) {
    let swapped = left.len() > right.len();
    let (short, long) = if swapped { (right, left) } else { (left, right) };
    for (position, column) in short.iter().enumerate() {
        match long.binary_search(column) {
            Ok(other) if swapped => found(other, position),
            Ok(other) => found(position, other),
            Err(_) => {}
        }
    }
}

/// Adds `factors` and their two substitutions to `inverse`.
async fn finish<T: Real>(
    inverse: &mut Inverse,
    factors: HostCsr<f64>,
    diagonals: Vec<u32>,
) -> Result<(), JobError> {
    inverse.add_matrix::<T>(&factors).await?;
    let diagonals = inverse.add_array(diagonals);
    for is_upper in [false, true] {
        let (order, host_starts) = levels(&factors, is_upper).await?;
        let (order, starts) = (inverse.add_array(order), inverse.add_array(host_starts.clone()));
        inverse.steps.push(Step::Substitute(Triangle { is_upper, diagonals, order, starts, host_starts }));
    }
    Ok(())
}

/// [`Triangle::order`] and [`Triangle::starts`]: the level scheduling of Anderson and Saad (1989).
async fn levels(factors: &HostCsr<f64>, is_upper: bool) -> Result<(Vec<u32>, Bytes), JobError> {
    let rows = factors.row_count();
    // Levels count from 1, so that the rows of the other triangle, which have none yet, count as 0.
    let (mut levels, mut ends) = (zeros::<u32>(rows)?, vec![0u32]);
    for step in 0..rows {
        let row = if is_upper { rows - 1 - step } else { step };
        let level = 1 + factors.row(row).map(|(column, _)| levels[column]).max().unwrap_or(0) as usize;
        ends.resize(ends.len().max(level + 1), 0);
        (levels[row], ends[level]) = (level as u32, ends[level] + 1);
        if step % ROWS_BETWEEN_YIELDS == 0 {
            yield_now().await;
        }
    }
    // `ends[level]` goes from the level's size to its start, and then advances to its end.
    let (mut start, mut order) = (0, zeros::<u32>(rows)?);
    ends.iter_mut().for_each(|slot| start += std::mem::replace(slot, start));
    for (row, level) in levels.into_iter().enumerate() {
        order[ends[level as usize] as usize] = row as u32;
        ends[level as usize] += 1;
    }
    Ok((order, ends.into()))
}
