//! ILU(0): incomplete LU factorisation with no fill-in (Meijerink and van der Vorst, 1977).

use clotilla_core::Real;
use clotilla_core::data::csr::row_ranges;
use clotilla_device_actors::memory::zeros;
use clotilla_input::{InputErrorKind, Key};

use super::yielder::Yielder;
use crate::sparse::host::{HostCsr, row_dot};
use crate::sparse::iterative::cycles::SolveError;

/// Both factors, in the matrix's own sparsity pattern. L has a unit diagonal, and U's diagonal is stored
/// inverted.
pub(super) struct Ilu<T> {
    values: Vec<T>,
    /// The position of each row's diagonal entry in `values`.
    diagonals: Vec<u32>,
}

impl<T: Real> Ilu<T> {
    /// Factorises `scale` times `matrix`, which must have every diagonal entry.
    pub(super) async fn new(
        matrix: &HostCsr<T>,
        scale: T,
        yielder: &mut Yielder,
    ) -> Result<Self, SolveError> {
        let (offsets, indices) = (matrix.offsets(), matrix.indices());
        let (mut values, mut diagonals) = (zeros::<T>(indices.len())?, zeros::<u32>(offsets.len() - 1)?);
        values.iter_mut().zip(matrix.values()).for_each(|(to, &value)| *to = scale * value);
        for (row, entries) in row_ranges(offsets).enumerate() {
            let diagonal =
                entries.start + indices[entries.clone()].partition_point(|&column| column < row as u32);
            let mut work = entries.len();
            for entry in entries.start..diagonal {
                let pivot_index = indices[entry] as usize;
                let (this_row, pivot_row) = (
                    entry + 1..entries.end,
                    diagonals[pivot_index] as usize + 1..offsets[pivot_index + 1] as usize,
                );
                let factor = values[entry] * values[pivot_row.start - 1];
                values[entry] = factor;
                work += this_row.len().min(pivot_row.len());
                for_common_columns(
                    &indices[this_row.clone()],
                    &indices[pivot_row.clone()],
                    |in_this_row, in_pivot_row| {
                        values[this_row.start + in_this_row] = values[this_row.start + in_this_row]
                            - factor * values[pivot_row.start + in_pivot_row];
                    },
                );
            }
            let (pivot, inverse) = (values[diagonal], T::nearest(1.0) / values[diagonal]);
            if !(pivot * inverse).into().is_finite() {
                let why = format!("ILU(0) met a pivot of {pivot} in row {row}; use another preconditioner");
                return Err(SolveError::Input(Key::default().error(InputErrorKind::Singular, why)));
            }
            (values[diagonal], diagonals[row]) = (inverse, diagonal as u32);
            yielder.record_work(work as f64).await;
        }
        Ok(Self { values, diagonals })
    }

    /// Solves `L·U·z = r`.
    pub(super) fn solve(&self, matrix: &HostCsr<T>, r: &[T], z: &mut [T]) {
        let (offsets, indices, values) = (matrix.offsets(), matrix.indices(), &self.values);
        for (row, &diagonal) in self.diagonals.iter().enumerate() {
            let lower = offsets[row] as usize..diagonal as usize;
            z[row] = r[row] - row_dot(&indices[lower.clone()], &values[lower], z);
        }
        for (row, &diagonal) in self.diagonals.iter().enumerate().rev() {
            let upper = diagonal as usize + 1..offsets[row + 1] as usize;
            z[row] =
                (z[row] - row_dot(&indices[upper.clone()], &values[upper], z)) * values[diagonal as usize];
        }
    }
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
