//! A few extreme eigenpairs of a symmetric sparse matrix, and the largest singular values of any.
//!
//! `lobpcg` is the method, on any device. It keeps the small matrices on the host, and the long vectors behind the
//! trait in `blocks`.

mod blocks;
mod device;
mod host;
mod job;
mod lobpcg;
mod problem;
mod results;
mod task;

pub use results::{Eigenpairs, SingularTriplets};
pub use task::{SparseEigen, SparseSvd};
