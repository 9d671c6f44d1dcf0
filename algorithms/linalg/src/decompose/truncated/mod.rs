//! The largest singular values of a dense matrix and their vectors, on any device.

mod job;
mod lanczos;
mod task;
mod workspace;

pub use lanczos::SvdConvergence;
pub use task::TruncatedSvd;
