//! Blocked Cholesky factorisation. It yields between updates, so that it can be cancelled.

use clotilla_device_actors::{Host, yield_now};
use clotilla_input::{InputError, InputErrorKind};
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor as llt;
use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::{Accum, MatMut, MatRef, Par};

use super::square::{PANEL_COLUMNS, input_error};
use crate::dense_host::{self, FaerReal, parallelism_for, yield_ranges};
use crate::direct::triangle::Triangle;

/// Replaces the lower triangle of the column-major `square` by L.
pub(super) async fn factorise<T: FaerReal>(
    square: &mut [T],
    order: usize,
    host: &Host,
) -> Result<(), InputError> {
    let mut square = MatMut::from_column_major_slice_mut(square, order, order);
    for first in (0..order).step_by(PANEL_COLUMNS) {
        let (width, height) = (PANEL_COLUMNS.min(order - first), order - first);
        let (mut diagonal_block, _, mut below, mut trailing) =
            square.as_mut().get_mut(first.., first..).split_at_mut(width, width);
        let (work_per_column, minus_one) = ((height * width) as f64, T::nearest(-1.0));
        let parallelism = parallelism_for(work_per_column * width as f64 / 2.0, host);
        if let Err(row) = factor_diagonal_block(diagonal_block.as_mut(), parallelism) {
            return Err(indefinite_error(first + row));
        }
        Triangle::LOWER.solve(diagonal_block.as_ref(), below.as_mut().transpose_mut(), parallelism);
        for columns in yield_ranges(height - width, work_per_column, PANEL_COLUMNS, host) {
            yield_now().await;
            let (top, bottom) =
                trailing.as_mut().get_mut(columns.start.., columns.clone()).split_at_row_mut(columns.len());
            let (beside_top, beside_bottom) =
                below.as_ref().get(columns.start.., ..).split_at_row(columns.len());
            let (lower, rectangular) = (BlockStructure::TriangularLower, BlockStructure::Rectangular);
            triangular::matmul(
                top,
                lower,
                Accum::Add,
                beside_top,
                rectangular,
                beside_top.transpose(),
                rectangular,
                minus_one,
                parallelism,
            );
            dense_host::multiply(
                bottom,
                Accum::Add,
                beside_bottom,
                beside_top.transpose(),
                minus_one,
                parallelism,
            );
        }
    }
    Ok(())
}

/// Factorises a block on the diagonal in place. The error is the first row whose pivot is not positive.
fn factor_diagonal_block<T: FaerReal>(diagonal_block: MatMut<'_, T>, parallelism: Par) -> Result<(), usize> {
    let mut scratch = MemBuffer::new(llt::cholesky_in_place_scratch::<T>(
        diagonal_block.nrows(),
        parallelism,
        Default::default(),
    ));
    let stack = MemStack::new(&mut scratch);
    let result =
        llt::cholesky_in_place(diagonal_block, Default::default(), parallelism, stack, Default::default());
    result.map(drop).map_err(|llt::LltError::NonPositivePivot { index }| index)
}

fn indefinite_error(row: usize) -> InputError {
    let message = format!("the matrix is not positive definite: the pivot of row {row} is not above 0");
    input_error(InputErrorKind::NotPositiveDefinite, message)
}

/// Each diagonal entry of the factor in `square`, and that of `matrix`.
pub(super) fn pivot_sizes<T: FaerReal>(square: &[T], matrix: MatRef<'_, T>) -> Vec<[f64; 2]> {
    let order = matrix.nrows();
    (0..order).map(|row| [square[row * order + row].into(), matrix[(row, row)].into()]).collect()
}

/// The smallest pivot of [`pivot_sizes`], as a fraction of the matrix's diagonal entry. Gives an error if a
/// pivot is not a finite number above 0.
pub(super) fn smallest_pivot(sizes: &[[f64; 2]]) -> Result<f64, InputError> {
    sizes.iter().enumerate().try_fold(1.0, |smallest: f64, (row, &[root, entry])| {
        let is_positive = root > 0.0 && root.is_finite();
        if is_positive { Ok(smallest.min(root / entry * root)) } else { Err(indefinite_error(row)) }
    })
}
