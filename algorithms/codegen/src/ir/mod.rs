//! The statement language, in which each algorithm is written once for every back end.
//!
//! A program describes the work of one lane. The GPU back end gives each work-item one lane. The CPU
//! and host back ends run many lanes as vectors, after `predicate` has turned branches into masks.
//! On a GPU, several work-items may also share a lane: see [`Form`].
//! Every rounding is spelt out, fused or not, so no compiler has a choice that could change a result.

mod access;
mod allocate;
mod array;
mod builder;
mod control;
mod form;
pub mod host;
mod op;
pub mod opencl;
mod parts;
mod predicate;
mod program;
mod prune;
mod reduce;
mod spill;
mod synchronize;
mod value;
mod verify;

pub use access::{Flags, IndexTable};
pub use allocate::hot_memory;
pub use array::Array;
pub use builder::Builder;
pub use form::{Form, Partition, Vectors};
pub use op::{Address, EXP_BITS, LOG_BITS, Op, TablePart, Type};
pub(crate) use parts::without_gaps;
pub use program::{Buffer, Interface, Program};
pub use reduce::Fold;
pub use spill::spill;
pub use synchronize::share;
pub use value::{IntoValue, Value};
