//! Implementation detail of `clotilla`: solving a model for many members.
//!
//! Each module uses only those before it:
//!
//! - `define`: what users write, with builders or in a file. Nothing is checked yet.
//! - `layout`: one typed description of what a member reads and writes.
//! - `members`: each member's varied values, from its number alone.
//! - `solver`: a member's run, as one program for every back end. It never depends on a sweep's
//!   numbers, so new numbers need no new build.
//! - `check`: from a sweep's definition to a `Problem`, which has no mistake left.
//! - `results`: what a sweep gives back.
//! - `run`: the jobs that launch a solver.
//! - `sweep` and `task`: the tasks that users submit.
//! - `sbml`: sweeps of SBML models.
//! - `fit`: the search for the least loss, by one sweep after another.

mod check;
mod define;
pub mod fit;
mod layout;
mod limits;
mod members;
mod numbers;
mod results;
mod run;
#[cfg(feature = "sbml")]
mod sbml;
mod solver;
mod status;
mod sweep;
mod task;

pub use check::{Column, ColumnKind, Schema};
pub use define::{
    Axis, Calculus, Data, Distribution, DoseRecord, DoseRecords, Method, Rescue, Sample, Sampling,
};
pub use results::{
    Chunk, Ensemble, Extreme, Firing, Histogram, Member, Members, Occurrences, Point, Quantity, SobolIndex,
    Statistics, Values,
};
pub use run::{indices_source, quantiles_source, statistics_source};
#[cfg(feature = "sbml")]
pub use sbml::Import;
pub use status::Status;
pub use sweep::{AnySweep, Reduction, Sweep};

/// The names by which a policy's rules refer to this crate's tasks.
pub const TASK_NAMES: &[&str] = &["sweep"];
