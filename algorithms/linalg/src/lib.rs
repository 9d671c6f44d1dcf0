//! Implementation detail of `clotilla`: dense and sparse linear algebra.

mod assemble;
mod background;
pub mod batches;
pub mod decompose;
mod dense_host;
mod direct;
mod gemm;
mod gemv;
mod opencl;
mod outputs;
mod slicing;
mod sparse;
mod vector;

pub use direct::{Cholesky, DirectSolve, DirectSolveMany, Factors, Lu, Triangular};
pub use gemm::{Batch, Gemm, GemmBatch};
pub use gemv::Gemv;
pub use sparse::{
    Eigenpairs, IterativeSolve, IterativeSolveMany, Precondition, Preconditioner, ResidentPreconditioner,
    SingularTriplets, Solution, Solutions, SparseEigen, SparseSvd, Spgemm, Spmm, Spmv, StopReason, Transpose,
    UpdateValues,
};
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
    "lu_batch",
    "cholesky_batch",
    "solve_batch",
    "inverse_batch",
    "determinant_batch",
    "qr",
    "least_squares",
    "symmetric_eigen",
    "eigenvalues",
    "svd",
    "truncated_svd",
    "spmv",
    "spmm",
    "spgemm",
    "transpose",
    "update_values",
    "precondition",
    "sparse_eigen",
    "sparse_svd",
    "cg",
    "bicgstab",
    "gmres",
];
