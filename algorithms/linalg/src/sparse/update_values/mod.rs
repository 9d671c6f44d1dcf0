//! New values on a sparse matrix's pattern.

mod fill;
mod job;
mod task;

pub use task::UpdateValues;
