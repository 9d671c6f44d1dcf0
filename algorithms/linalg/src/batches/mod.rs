//! Factorisations and solves of many small matrices, as one task.

mod device;
mod host;
mod job;
mod matrix;
mod problem;
mod status;
mod task;

pub use status::{MatrixStatus, Statuses};
pub use task::{BatchFactors, CholeskyBatch, DeterminantBatch, InverseBatch, LuBatch, SolveBatch};
