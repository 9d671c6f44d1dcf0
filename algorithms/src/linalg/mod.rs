//! Linear algebra.

mod gemv;
mod operand;

pub use gemv::Gemv;
pub use operand::{Layout, Matrix, Vector};
