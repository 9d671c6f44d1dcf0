//! Blocked LU factorisation with partial pivoting. It yields between updates, so that it can be cancelled.

use clotilla_device_actors::{Host, yield_now};
use clotilla_input::{InputError, InputErrorKind};
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::lu::partial_pivoting::factor as lu;
use faer::{Accum, MatMut};
use rayon::prelude::*;

use super::square::{COLUMNS_PER_THREAD, PANEL_COLUMNS, input_error, singular_error};
use crate::dense_host::{self, FaerReal, parallelism_for, yield_ranges};
use crate::direct::triangle::Triangle;

/// Replaces the column-major `square` by L and U. Returns the row permutation: for each row of the
/// factors, the row of the matrix that it comes from.
pub(super) async fn factorise<T: FaerReal>(square: &mut [T], order: usize, host: &Host) -> Vec<u32> {
    let mut pivots: Vec<u32> = (0..order as u32).collect();
    for first in (0..order).step_by(PANEL_COLUMNS) {
        let (width, height) = (PANEL_COLUMNS.min(order - first), order - first);
        let (factorised, trailing) = square.split_at_mut(first * order);
        let (panel, trailing) = trailing.split_at_mut(width * order);
        let mut panel = MatMut::from_column_major_slice_mut(panel, order, width).subrows_mut(first, height);
        let moves = factor_panel(panel.as_mut(), host);
        move_rows(&mut pivots[first..], &moves, &mut Vec::new());
        let permute = |columns: &mut [T]| {
            let columns = columns.par_chunks_mut(order).with_min_len(COLUMNS_PER_THREAD);
            columns
                .for_each_init(Vec::new, |scratch, column| move_rows(&mut column[first..], &moves, scratch));
        };
        permute(factorised);

        let ((diagonal_block, below), work_per_column) =
            (panel.as_ref().split_at_row(width), (height * width) as f64);
        for columns in yield_ranges(height - width, work_per_column, PANEL_COLUMNS, host) {
            yield_now().await;
            let parallelism = parallelism_for(work_per_column * columns.len() as f64, host);
            let updated = &mut trailing[columns.start * order..columns.end * order];
            permute(updated);
            let updated = MatMut::from_column_major_slice_mut(updated, order, columns.len());
            let (mut top, bottom) = updated.subrows_mut(first, height).split_at_row_mut(width);
            Triangle::UNIT_LOWER.solve(diagonal_block, top.as_mut(), parallelism);
            dense_host::multiply(bottom, Accum::Add, below, top.as_ref(), T::nearest(-1.0), parallelism);
        }
    }
    pivots
}

/// As [`factorise`], but chooses the pivots as if each row were divided by its entry of `row_scales`. The
/// factors are still those of the matrix itself. Returns `None` if the scaled values leave the range of `T`.
pub(super) async fn factorise_with_scaled_pivoting<T: FaerReal>(
    square: &mut [T],
    row_scales: &[f64],
    host: &Host,
) -> Option<Vec<u32>> {
    // Powers of two, so that scaling and undoing it round nothing.
    let (order, scales) =
        (row_scales.len(), Vec::from_iter(row_scales.iter().map(|scale| scale.log2().round().exp2())));
    square.par_chunks_mut(order).with_min_len(COLUMNS_PER_THREAD).for_each(|column| {
        column
            .iter_mut()
            .zip(&scales)
            .for_each(|(value, scale)| *value = T::nearest((*value).into() / scale));
    });
    let pivots = factorise(square, order, host).await;
    // If `S⁻¹·A = L·U` for the pivoted rows and their scales `S`, then `A = (S·L·S⁻¹)·(S·U)`.
    let scales: Vec<f64> = pivots.iter().map(|&row| scales[row as usize]).collect();
    square.par_chunks_mut(order).enumerate().with_min_len(COLUMNS_PER_THREAD).for_each(|(index, column)| {
        for (row, value) in column.iter_mut().enumerate() {
            let scale = if row > index { scales[row] / scales[index] } else { scales[row] };
            *value = T::nearest((*value).into() * scale);
        }
    });
    T::largest_magnitude(square).is_finite().then_some(pivots)
}

/// Factorises a panel of columns in place. Returns the rows that pivoting moved, as `(to, from)`.
fn factor_panel<T: FaerReal>(panel: MatMut<'_, T>, host: &Host) -> Vec<(usize, usize)> {
    let (height, width) = panel.shape();
    let parallelism = parallelism_for((height * width * width) as f64 / 2.0, host);
    let (mut from, mut inverse) = (vec![0_usize; height], vec![0; height]);
    let mut scratch =
        MemBuffer::new(lu::lu_in_place_scratch::<usize, T>(height, width, parallelism, Default::default()));
    lu::lu_in_place(
        panel,
        &mut from,
        &mut inverse,
        parallelism,
        MemStack::new(&mut scratch),
        Default::default(),
    );
    from.into_iter().enumerate().filter(|(to, from)| to != from).collect()
}

/// Applies the row `moves`, each `(to, from)`, to one column.
fn move_rows<V: Copy>(column: &mut [V], moves: &[(usize, usize)], scratch: &mut Vec<V>) {
    scratch.clear();
    scratch.extend(moves.iter().map(|&(_, from)| column[from]));
    moves.iter().zip(scratch).for_each(|(&(to, _), value)| column[to] = *value);
}

/// The smallest pivot of the factors in `square`, as a fraction of the largest value in its column of U.
/// Gives an error if a pivot is 0 or U has overflowed.
pub(super) fn smallest_pivot<T: FaerReal>(square: &[T], order: usize) -> Result<f64, InputError> {
    let columns = square.par_chunks(order.max(1)).enumerate().with_min_len(COLUMNS_PER_THREAD);
    let sizes: Vec<(f64, f64)> = columns
        .map(|(index, column)| (column[index].into().abs(), T::largest_magnitude(&column[..=index])))
        .collect();
    sizes.into_iter().enumerate().try_fold(1.0, |smallest: f64, (column, (pivot, largest))| {
        if pivot == 0.0 {
            Err(singular_error(format!("column {column} has no pivot")))
        } else if largest.is_finite() {
            Ok(smallest.min(pivot / largest))
        } else {
            let message = format!("the matrix's factors overflow {} in column {column}", T::PRECISION);
            Err(input_error(InputErrorKind::NotFinite, message))
        }
    })
}
