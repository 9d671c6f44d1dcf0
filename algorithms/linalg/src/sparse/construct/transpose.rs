//! The transpose of a sparse matrix.

use clotilla_core::Real;
use clotilla_device_actors::memory::zeros;
use clotilla_device_actors::{JobError, yield_now};

use super::rows::ROWS_BETWEEN_YIELDS;
use crate::sparse::host::HostCsr;

/// A counting sort of the entries by column, which leaves each new row sorted.
pub(in crate::sparse) async fn transpose<T: Real>(matrix: &HostCsr<T>) -> Result<HostCsr<T>, JobError> {
    let (rows, entries) = (matrix.row_count(), matrix.values().len());
    let mut offsets = zeros::<u32>(matrix.columns + 1)?;
    for columns in matrix.indices().chunks(16 * ROWS_BETWEEN_YIELDS) {
        columns.iter().for_each(|&column| offsets[column as usize + 1] += 1);
        yield_now().await;
    }
    // `offsets[column + 1]` goes from the column's length to its start, and then advances to its end.
    let mut start = 0;
    offsets[1..].iter_mut().for_each(|slot| start += std::mem::replace(slot, start));
    let (mut values, mut indices) = (zeros::<T>(entries)?, zeros::<u32>(entries)?);
    for first in (0..rows).step_by(ROWS_BETWEEN_YIELDS) {
        for row in first..rows.min(first + ROWS_BETWEEN_YIELDS) {
            for (column, value) in matrix.row(row) {
                let end = &mut offsets[column + 1];
                (indices[*end as usize], values[*end as usize]) = (row as u32, value);
                *end += 1;
            }
        }
        yield_now().await;
    }
    Ok(HostCsr::from_arrays(rows, [values.into(), indices.into(), offsets.into()]))
}
