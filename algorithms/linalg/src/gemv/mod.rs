//! The product of a dense matrix and a vector.

mod job;
mod launch;
mod task;

pub use task::Gemv;
