//! Direct methods: factorisations, and solving with them.

mod factor;
mod factorisation;
mod factors;
mod solve;
mod triangle;

pub use factor::{Cholesky, Lu, Triangular};
pub(crate) use factor::{check_finite, input_error};
pub use factors::Factors;
pub use solve::{DirectSolve, DirectSolveMany};
pub(crate) use triangle::Triangle;
