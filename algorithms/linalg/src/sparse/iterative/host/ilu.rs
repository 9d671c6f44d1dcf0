//! Incomplete LU factorisation with no fill (Meijerink and van der Vorst, 1977).

use clotilla_input::{InputErrorKind, Key};

use super::{Failure, Pace};
use crate::dense_host::zeros;
use crate::sparse::host::{OnHost, row_times};
use clotilla_core::Real;
use clotilla_core::data::csr::spans;

/// Both factors, in the matrix's own pattern. L has a unit diagonal, and U's is stored inverted.
pub(super) struct Ilu<T> {
    values: Vec<T>,
    /// Where each row's diagonal is.
    diagonals: Vec<u32>,
}

impl<T: Real> Ilu<T> {
    /// Of `scale` times a matrix that has every diagonal entry.
    pub(super) async fn new(matrix: &OnHost<T>, scale: T, pace: &mut Pace) -> Result<Self, Failure> {
        let (offsets, indices) = (matrix.offsets(), matrix.indices());
        let (mut values, mut diagonals) = (zeros::<T>(indices.len())?, zeros::<u32>(offsets.len() - 1)?);
        values.iter_mut().zip(matrix.values()).for_each(|(to, &value)| *to = scale * value);
        for (row, span) in spans(offsets).enumerate() {
            let diagonal = span.start + indices[span.clone()].partition_point(|&column| column < row as u32);
            let mut work = span.len();
            for entry in span.start..diagonal {
                let above = indices[entry] as usize;
                let (ours, theirs) =
                    (entry + 1..span.end, diagonals[above] as usize + 1..offsets[above + 1] as usize);
                let factor = values[entry] * values[theirs.start - 1];
                values[entry] = factor;
                work += ours.len().min(theirs.len());
                in_both(&indices[ours.clone()], &indices[theirs.clone()], |here, there| {
                    values[ours.start + here] =
                        values[ours.start + here] - factor * values[theirs.start + there];
                });
            }
            let (pivot, inverse) = (values[diagonal], T::nearest(1.0) / values[diagonal]);
            if !(pivot * inverse).into().is_finite() {
                let why = format!("ILU(0) met a pivot of {pivot} in row {row}; use another preconditioner");
                return Err(Failure::Input(Key::default().error(InputErrorKind::Singular, why)));
            }
            (values[diagonal], diagonals[row]) = (inverse, diagonal as u32);
            pace.after(work as f64).await;
        }
        Ok(Self { values, diagonals })
    }

    /// Solves `L·U·z = r`.
    pub(super) fn solve(&self, matrix: &OnHost<T>, r: &[T], z: &mut [T]) {
        let (offsets, indices, values) = (matrix.offsets(), matrix.indices(), &self.values);
        for (row, &diagonal) in self.diagonals.iter().enumerate() {
            let lower = offsets[row] as usize..diagonal as usize;
            z[row] = r[row] - row_times(&indices[lower.clone()], &values[lower], z);
        }
        for (row, &diagonal) in self.diagonals.iter().enumerate().rev() {
            let upper = diagonal as usize + 1..offsets[row + 1] as usize;
            z[row] =
                (z[row] - row_times(&indices[upper.clone()], &values[upper], z)) * values[diagonal as usize];
        }
    }
}

/// Gives `found` the two positions of each column that both sorted lists have. It searches the
/// longer list, so that one dense row does not make the factorisation quadratic.
fn in_both(left: &[u32], right: &[u32], mut found: impl FnMut(usize, usize)) {
    let swapped = left.len() > right.len();
    let (short, long) = if swapped { (right, left) } else { (left, right) };
    for (at, column) in short.iter().enumerate() {
        match long.binary_search(column) {
            Ok(other) if swapped => found(other, at),
            Ok(other) => found(at, other),
            Err(_) => {}
        }
    }
}
