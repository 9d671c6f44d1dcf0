//! Solving with the factors of a matrix, on any device.

mod device;
mod job;
mod problem;
mod task;

pub use task::{DirectSolve, DirectSolveMany};
