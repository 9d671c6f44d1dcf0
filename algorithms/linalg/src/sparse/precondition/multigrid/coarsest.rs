//! The inverse of the coarsest level's matrix, which may be singular.

use super::level::Level;
use crate::sparse::host::HostCsr;

/// The dense inverse, by Gauss and Jordan's elimination down the diagonal, which keeps symmetry.
///
/// A pivot that is below `noise` times the mass that has gone into it is rounding error, and is replaced by that
/// mass. For a singular matrix the result is then a generalised inverse that does not magnify the null space.
pub(super) fn inverse(level: &Level, noise: f64) -> HostCsr<f64> {
    let (size, mut masses) = (level.matrix.row_count(), level.masses.clone());
    let mut values = vec![0.0; size * size];
    for row in 0..size {
        level.matrix.row(row).for_each(|(column, value)| values[row * size + column] = value);
    }
    for step in 0..size {
        let mut pivot_row = values[step * size..][..size].to_vec();
        let pivot = std::mem::replace(&mut pivot_row[step], 1.0);
        let pivot = if pivot.abs() > noise * masses[step] {
            pivot
        } else {
            masses[step].copysign(level.weights[step])
        };
        pivot_row.iter_mut().for_each(|value| *value /= pivot);
        for (row, values) in values.chunks_exact_mut(size).enumerate() {
            let factor = std::mem::take(&mut values[step]);
            if row == step {
                values.copy_from_slice(&pivot_row);
            } else if factor != 0.0 {
                values.iter_mut().zip(&pivot_row).for_each(|(value, other)| *value -= factor * other);
                masses[row] += (factor / pivot).abs().min(1.0) * masses[step];
            }
        }
    }
    let indices = Vec::from_iter((0..size).flat_map(|_| 0..size as u32));
    let offsets = Vec::from_iter((0..=size).map(|row| (row * size) as u32));
    HostCsr::from_arrays(size, [values.into(), indices.into(), offsets.into()])
}
