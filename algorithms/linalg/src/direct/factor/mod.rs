//! LU, Cholesky and triangular factorisations, which run on the host device.

mod cholesky;
mod condition;
mod job;
mod lu;
mod square;
mod task;

pub use task::{Cholesky, Lu, Triangular};
