//! What the factorisations share: checking and copying the square matrix, and the errors for bad ones.

use std::ops::Range;

use clotilla_core::data::{Dimensions, Layout};
use clotilla_device_actors::JobError;
use clotilla_device_actors::memory::zeros;
use clotilla_input::{InputError, InputErrorKind, Key};
use rayon::prelude::*;

use crate::dense_host::FaerReal;
use crate::direct::triangle::Triangle;

/// The columns that are factorised at a time: enough for the matrix products that update the rest of the
/// matrix to run at full speed.
pub(super) const PANEL_COLUMNS: usize = 512;
/// The columns that one thread copies or checks at a time.
pub(super) const COLUMNS_PER_THREAD: usize = 32;

pub(crate) fn input_error(kind: InputErrorKind, message: String) -> InputError {
    Key::default().error(kind, message)
}

pub(super) fn singular_error(cause: String) -> InputError {
    input_error(InputErrorKind::Singular, format!("the matrix is singular: {cause}"))
}

/// Checks that `triangle` of the matrix, or with `None` all of it, holds no NaN or infinity. The error
/// calls the matrix `name`.
pub(crate) fn check_finite<T: FaerReal>(
    name: &str,
    values: &[T],
    dimensions: Dimensions,
    triangle: Option<Triangle>,
) -> Result<(), InputError> {
    let by_rows = dimensions.layout == Layout::RowMajor;
    let order = if by_rows { dimensions.columns } else { dimensions.rows };
    let triangle = triangle.map(|triangle| if by_rows { triangle.transposed() } else { triangle });
    let lines = values.par_chunks(order.max(1)).enumerate().with_min_len(COLUMNS_PER_THREAD);
    let found = lines.find_map_first(|(line, values)| {
        let mut positions = triangle.map_or(0..order, |triangle| triangle.rows(line, order));
        if T::largest_magnitude(&values[positions.clone()]).is_finite() {
            return None;
        }
        let position = positions.find(|&position| !values[position].into().is_finite())?;
        Some((if by_rows { (line, position) } else { (position, line) }, values[position]))
    });
    found.map_or(Ok(()), |((row, column), value)| {
        let message = format!("the {name} is not finite: it has {value} in row {row}, column {column}");
        Err(input_error(InputErrorKind::NotFinite, message))
    })
}

/// Copies `triangle` of the matrix, or with `None` all of it, into column-major order. The rest is zeros.
pub(super) fn copy_by_columns<T: FaerReal>(
    values: &[T],
    dimensions: Dimensions,
    triangle: Option<Triangle>,
) -> Result<Vec<T>, JobError> {
    let (order, mut square) = (dimensions.rows, zeros::<T>(values.len())?);
    let rows = |column| triangle.map_or(0..order, |triangle| triangle.rows(column, order));
    square.par_chunks_mut((order * COLUMNS_PER_THREAD).max(1)).enumerate().for_each(|(index, to)| {
        let columns = (index * COLUMNS_PER_THREAD..order).take(COLUMNS_PER_THREAD);
        if dimensions.layout == Layout::ColumnMajor {
            for (column, to) in columns.zip(to.chunks_mut(order)) {
                to[rows(column)].copy_from_slice(&values[column * order..][rows(column)]);
            }
            return;
        }
        for first in (0..order).step_by(COLUMNS_PER_THREAD) {
            for (column, to) in columns.clone().zip(to.chunks_mut(order)) {
                let Range { start, end } = rows(column);
                (start.max(first)..end.min(first + COLUMNS_PER_THREAD))
                    .for_each(|row| to[row] = values[row * order + column]);
            }
        }
    });
    Ok(square)
}
