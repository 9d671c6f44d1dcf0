//! Blocked LU factorisation with partial pivoting. It yields between updates, so that it can be cancelled.

use clotilla_core::Precision;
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

/// Divides each row of the column-major `square` by its scale. The scales are powers of two, so that this and
/// [`restore_rows`] round nothing.
pub(super) fn divide_rows<T: FaerReal>(square: &mut [T], scales: &[f64]) {
    square.par_chunks_mut(scales.len()).with_min_len(COLUMNS_PER_THREAD).for_each(|column| {
        column.iter_mut().zip(scales).for_each(|(value, scale)| *value = T::nearest((*value).into() / scale));
    });
}

/// Turns the factors of a matrix whose rows were divided by `scales` into those of the matrix itself. Returns
/// whether they are within the range of `T`.
pub(super) fn restore_rows<T: FaerReal>(square: &mut [T], pivots: &[u32], scales: &[f64]) -> bool {
    // If `S⁻¹·A = L·U` for the pivoted rows and their scales `S`, then `A = (S·L·S⁻¹)·(S·U)`.
    let scales: Vec<f64> = pivots.iter().map(|&row| scales[row as usize]).collect();
    square.par_chunks_mut(scales.len()).enumerate().with_min_len(COLUMNS_PER_THREAD).for_each(
        |(index, column)| {
            for (row, value) in column.iter_mut().enumerate() {
                let scale = if row > index { scales[row] / scales[index] } else { scales[row] };
                *value = T::nearest((*value).into() * scale);
            }
        },
    );
    T::largest_magnitude(square).is_finite()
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

/// The pivot of each column of the factors in `square`, and the largest magnitude in that column of U.
pub(super) fn pivot_sizes<T: FaerReal>(square: &[T], order: usize) -> Vec<[f64; 2]> {
    let columns = square.par_chunks(order.max(1)).enumerate().with_min_len(COLUMNS_PER_THREAD);
    columns.map(|(index, column)| [column[index].into(), T::largest_magnitude(&column[..=index])]).collect()
}

/// The smallest pivot of [`pivot_sizes`], as a fraction of the largest value in its column. Gives an error if a
/// pivot is 0 or U has overflowed.
pub(super) fn smallest_pivot(sizes: &[[f64; 2]], precision: Precision) -> Result<f64, InputError> {
    sizes.iter().enumerate().try_fold(1.0, |smallest: f64, (column, &[pivot, largest])| {
        if pivot == 0.0 {
            Err(singular_error(format!("column {column} has no pivot")))
        } else if largest.is_finite() {
            Ok(smallest.min(pivot.abs() / largest))
        } else {
            let message = format!("the matrix's factors overflow {precision} in column {column}");
            Err(input_error(InputErrorKind::NotFinite, message))
        }
    })
}
