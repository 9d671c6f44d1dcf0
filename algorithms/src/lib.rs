//! Implementation detail of `clotilla`: typed tasks, each with its OpenCL code and its host code.
//!
//! Design decisions:
//!
//! - A [`Task`] is plain, cheaply cloned data. It is checked when it is planned into a job, so a
//!   job has no bad input left to meet.
//! - Host code is as serious as device code: it is the fallback, and the fastest way for small work.
//! - `unsafe` appears only to vouch for a kernel's bounds.

#[cfg(any(feature = "faer-0_24", feature = "nalgebra-0_35", feature = "ndarray-0_17"))]
mod convert;
pub mod data;
mod elementwise;
mod expr;
mod ir;
pub mod kernel;
pub mod linalg;
pub mod ode;
mod real;
mod task;
#[cfg(feature = "testing")]
pub mod testing;

pub use elementwise::Elementwise;
pub use real::{Precision, Real};
pub use task::{Collect, Plan, StreamTask, TASK_NAMES, Task};
