//! Ensembles of ordinary differential equations.
//!
//! A sweep passes through these modules in order:
//!
//! - `define`: what users write, with builders or in a file. Nothing is checked yet.
//! - `check`: from that to a `Problem`, which has no mistake left.
//! - `members`: each member's varied values, from its number alone.
//! - `solver`: the integrator, as one program for every back end. It depends on the form of a
//!   problem and never on its numbers, so new numbers need no new build.
//! - `run`: the jobs that launch it.
//! - `results`: what comes back.

mod check;
mod define;
mod members;
mod results;
mod run;
mod solver;
mod sweep;

pub use check::{Column, ColumnKind, Schema};
use clotilla_models::{Direction, Event};
pub use define::{Axis, Distribution, Method, Rescue, Sample, Sampling};
pub use results::{
    Chunk, Ensemble, Extreme, Histogram, Member, Members, Occurrences, Quantity, Statistics, Status, Values,
};
pub use sweep::{AnySweep, Reduction, Sweep};

/// The names by which a policy's rules refer to this crate's tasks.
pub const TASK_NAMES: &[&str] = &["sweep"];
