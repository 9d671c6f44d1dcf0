//! Implementation detail of `clotilla`: dense and sparse linear algebra.

mod assemble;
mod dense_host;
mod direct;
mod gemm;
mod gemv;
mod opencl;
mod slicing;
mod sparse;
mod vector;

pub use direct::{Cholesky, DirectSolve, DirectSolveMany, Factors, Lu, Triangular};
pub use gemm::{Batch, Gemm, GemmBatch};
pub use gemv::Gemv;
pub use sparse::{IterativeSolve, Preconditioner, Solution, Spmv, StopReason};
pub use vector::{Axpy, Dot, Max, Min, Norm, Scale, Sum};

/// The names by which a policy's rules refer to this crate's tasks.
pub const TASK_NAMES: &[&str] = &[
    "axpy",
    "scale",
    "dot",
    "norm",
    "sum",
    "min",
    "max",
    "gemv",
    "gemm",
    "gemm_batch",
    "lu",
    "cholesky",
    "triangular",
    "direct_solve",
    "spmv",
    "cg",
    "bicgstab",
    "gmres",
];
