//! The product of two sparse matrices, row by row (Gustavson, 1978).

use clotilla_core::Real;
use clotilla_core::data::csr::MAX_COUNT;

use super::rows::{Accumulator, build_rows, map_rows, too_many_entries};
use crate::sparse::error::RunError;
use crate::sparse::host::HostCsr;

/// `left·right`, summed in f64. An entry whose terms cancel is stored, so the pattern does not depend on values.
pub(in crate::sparse) async fn multiply<T: Real>(
    left: &HostCsr<T>,
    right: &HostCsr<T>,
) -> Result<HostCsr<T>, RunError> {
    // A row of the product has at most as many entries as it has terms, and at least those of its longest term.
    let bounds = map_rows(left, |row| {
        let lengths = left.row(row).map(|(middle, _)| right.row_range(middle).len() as u32);
        lengths.fold((0, 0), |(terms, longest), len| (terms + len, len.max(longest)))
    })
    .await;
    if bounds.iter().map(|&(_, longest)| u64::from(longest)).sum::<u64>() > MAX_COUNT as u64 {
        return Err(too_many_entries().into());
    }
    let add_row = |row, sums: &mut Accumulator| {
        for (middle, factor) in left.row(row) {
            right.row(middle).for_each(|(column, value)| sums.add(column, factor.into() * value.into()));
        }
    };
    build_rows([left.row_count(), right.columns], |row| bounds[row].0 as usize, add_row).await
}
