//! The statement language, in which each algorithm is written once for every back end.
//!
//! A program describes the work of one lane. The GPU back end gives each work-item one lane. The CPU
//! and host back ends run many lanes as vectors, after `predicate` has turned branches into masks.
//! Every rounding is spelt out, fused or not, so no compiler has a choice that could change a result.

mod access;
mod array;
mod builder;
mod control;
pub mod host;
mod op;
pub mod opencl;
mod predicate;
mod program;
mod prune;
mod spill;
mod value;
mod verify;

pub use access::{Flags, IndexTable};
pub use array::Array;
pub use builder::Builder;
pub use op::{EXP_BITS, LOG_BITS, Op, TablePart, Type};
pub use program::{Buffer, Interface, Program};
pub use spill::spill;
pub use value::{IntoValue, Value};
