//! Sparse matrices in compressed sparse row (CSR) form.
//!
//! They are here, and not with the sparse algorithms, because `Resident<CsrMatrix>` has inherent methods,
//! and only the crate that defines `Resident` can give it those.

mod arrays;
mod matrix;
mod metadata;
mod operand;
pub mod row_blocks;
mod untyped;

pub use arrays::{MAX_COUNT, row_ranges};
pub use matrix::CsrMatrix;
pub use metadata::CsrMetadata;
pub use operand::{CsrOperand, CsrOperandExt, resident_csr};
pub use untyped::{CsrArrays, CsrPart};
