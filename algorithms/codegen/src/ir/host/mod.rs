//! The host back end: an interpreter whose every instruction works on a block of lanes.
//!
//! Decoding is then a small part of the cost, the arithmetic runs on the widest vectors that the
//! processor has, and nothing has to be compiled before the first result.

mod assemble;
mod assembly;
mod elementary;
mod environment;
mod execute;
mod lane;
mod liveness;
mod machine;
mod power;
mod random;
mod register;

pub use assembly::Assembly;
pub(crate) use elementary::split_log2;
pub use environment::Environment;
pub use lane::Lane;
pub(super) use lane::{RECIPROCAL_SEED_F32, RECIPROCAL_SEED_F64};
pub use machine::Machine;
