//! Tasks on vectors alone. Each is bound by memory, and reads its operands once.

mod inputs;
mod job;
mod partial;
mod reduce;
mod update;

pub use reduce::{Dot, Max, Min, Norm, Sum};
pub use update::{Axpy, Scale};
