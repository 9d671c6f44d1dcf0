//! Products of matrices, alone or in batches.

mod batch;
mod block;
mod call;
mod device;
mod host;
mod job;
mod kernels;
mod problem;
mod selection;
mod task;
mod tiling;

pub use batch::{Batch, GemmBatch};
pub(crate) use call::{GemmCall, MatrixView};
pub(crate) use kernels::GemmKernels;
pub use task::Gemm;
