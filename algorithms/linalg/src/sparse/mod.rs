//! Sparse matrices, their products and the iterative solvers.

mod cost;
mod device;
mod host;
mod iterative;
mod spmv;

pub use iterative::{IterativeSolve, Preconditioner, Solution, StopReason};
pub use spmv::Spmv;
