//! The product of a sparse matrix and a dense one.

mod device;
mod job;
mod task;

pub(super) use device::{KERNELS, Placed, SOURCE, multiply};
pub use task::Spmm;
