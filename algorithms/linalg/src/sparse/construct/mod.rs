//! Making new sparse matrices on the host's threads. Each function yields often, so that it can be cancelled.

mod product;
mod rows;
mod transpose;

pub(super) use product::multiply;
pub(super) use rows::{Accumulator, ROWS_BETWEEN_YIELDS, build_rows, map_rows, map_values};
pub(super) use transpose::transpose;
