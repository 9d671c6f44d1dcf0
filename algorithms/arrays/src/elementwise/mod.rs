//! An expression, computed for each element of some vectors.

mod compile;
mod host;
mod job;
mod kernel;
mod task;

pub use task::Elementwise;
