//! The matrix that takes a vector from the next coarser level to this one.

use super::aggregates::{Aggregates, NONE};
use super::level::Level;
use crate::sparse::construct::{Accumulator, build_rows};
use crate::sparse::error::RunError;
use crate::sparse::host::HostCsr;

/// The most entries in a row. Without a limit, one long row of the matrix would make the next level dense.
const MAX_ROW_ENTRIES: usize = 12;

/// Gives each unknown its aggregate's value, and then takes a Jacobi step of this `damping`. The step has the
/// weak couplings added to the diagonal, so that it spreads values only along strong ones.
pub(super) async fn prolongation(
    level: &Level,
    aggregates: &Aggregates,
    damping: f64,
) -> Result<HostCsr<f64>, RunError> {
    let matrix = &level.matrix;
    let add_row = |row: usize, sums: &mut Accumulator| {
        if aggregates.of[row] == NONE {
            return;
        }
        let (step, mut own) = (-damping * level.weights[row], 1.0);
        for (column, value) in matrix.row(row) {
            if level.coupling(row, value) < level.thresholds[row] {
                own += step * value;
            } else if aggregates.of[column] != NONE && damping > 0.0 {
                sums.add(aggregates.of[column] as usize, step * value);
            }
        }
        sums.add(aggregates.of[row] as usize, own);
        truncate(&mut sums.entries, aggregates.of[row]);
    };
    build_rows([matrix.row_count(), aggregates.count], |row| 1 + matrix.row_range(row).len(), add_row).await
}

/// Keeps the entry of the row's `own` aggregate and the largest others. The rest are added to its own, so that
/// constants stay constant.
fn truncate(entries: &mut Vec<(u32, f64)>, own: u32) {
    if entries.len() > MAX_ROW_ENTRIES {
        entries.sort_by(|a, b| (b.0 == own).cmp(&(a.0 == own)).then(b.1.abs().total_cmp(&a.1.abs())));
        entries[0].1 += entries.drain(MAX_ROW_ENTRIES..).map(|(_, value)| value).sum::<f64>();
    }
}
