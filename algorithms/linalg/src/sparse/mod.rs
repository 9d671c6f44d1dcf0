//! Sparse matrices: their products, preconditioners, iterative solvers and eigenpairs.

mod construct;
mod cost;
mod derive;
mod device;
mod eigen;
mod error;
mod host;
mod iterative;
mod jacobi_eigen;
mod partitioned;
mod precondition;
mod residual;
mod scale;
mod site;
mod spmm;
mod spmv;
mod update_values;
mod yielder;

pub use derive::{Precondition, ResidentPreconditioner, Spgemm, Transpose};
pub use eigen::{Eigenpairs, SingularTriplets, SparseEigen, SparseSvd};
pub use iterative::{IterativeSolve, IterativeSolveMany, Solution, Solutions, StopReason};
pub use precondition::Preconditioner;
pub use spmm::Spmm;
pub use spmv::Spmv;
pub use update_values::UpdateValues;
