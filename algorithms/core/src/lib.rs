//! Implementation detail of `clotilla`: what a task is, and the operands that tasks take.
//!
//! Design decisions:
//!
//! - A [`Task`] is plain, cheaply cloned data. It is checked when it is planned into a job, so a
//!   job has no bad input left to meet.
//! - Host code is as serious as device code: it is the fallback, and the fastest way for small work.
//! - In the algorithms' crates, `unsafe` appears only to vouch for a kernel's bounds.

#[cfg(any(feature = "faer-0_24", feature = "nalgebra-0_35", feature = "ndarray-0_17"))]
mod convert;
pub mod data;
mod real;
pub mod task;
#[cfg(feature = "testing")]
pub mod testing;

pub use real::{Precision, PrecisionExt, Real};
pub use task::{Collect, Plan, StreamTask, Task};

/// The names by which a policy's rules refer to this crate's tasks.
pub const TASK_NAMES: &[&str] = &["upload", "download", "export"];
