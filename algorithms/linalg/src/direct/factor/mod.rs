//! LU, Cholesky and triangular factorisations.

mod cholesky;
mod condition;
mod device;
mod job;
mod lu;
mod panels;
mod problem;
mod square;
mod task;

pub(crate) use square::{check_finite, input_error};
pub use task::{Cholesky, Lu, Triangular};
