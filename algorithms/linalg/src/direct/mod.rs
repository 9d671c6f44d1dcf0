//! Direct methods: factorisations, and solving with them.

mod factor;
mod factorisation;
mod factors;
mod solve;
mod triangle;

pub use factor::{Cholesky, Lu, Triangular};
pub use factors::Factors;
pub use solve::{DirectSolve, DirectSolveMany};
