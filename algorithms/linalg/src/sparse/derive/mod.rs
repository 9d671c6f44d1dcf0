//! Tasks that derive something new from sparse matrices: a transpose, a product or a preconditioner.
//!
//! Their work is the analysis of patterns, which the host's threads do whichever device has the task.

mod job;
mod matrices;
mod preconditioner;

pub use matrices::{Spgemm, Transpose};
pub use preconditioner::{Precondition, ResidentPreconditioner};
