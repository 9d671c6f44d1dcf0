//! Reporting to the process's recorder of the `metrics` crate.
//!
//! A task is counted on its caller's thread, when the caller learns how it ended. All else is read from
//! snapshots. Every value is reported as a change, so the schedulers of one process add up.

mod catalog;
mod outcome;
mod sampler;
mod tasks;
mod tenant_labels;

pub(crate) use outcome::Outcome;
pub(crate) use sampler::{SAMPLE_INTERVAL, Sampler};
pub(crate) use tasks::{TaskMetrics, Timing};
pub(crate) use tenant_labels::label_tenant;
