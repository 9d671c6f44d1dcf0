//! What follows an accepted step, whatever its method: saves, summaries, events and scanned switches.
//!
//! The error control knows nothing of these expressions, so one step may hold many of their zeros.
//! `scan` divides a step into intervals on each of which `bounds` shows that nothing can hide, `locate`
//! finds the first thing that happens in one, and `events`, `branches`, `extremes` and `integrals` each
//! take their part.

mod bounds;
mod branches;
mod cursor;
mod definitions;
mod events;
mod extremes;
mod integrals;
mod interval;
mod locate;
mod loss;
mod peak_times;
mod rebounds;
mod sampler;
mod saves;
mod scan;
pub(super) mod smooth;
mod summaries;
mod watched;
mod windows;
mod written;

pub(super) use bounds::Enclosure;
pub(super) use definitions::Definitions;
pub(super) use interval::Interval;
pub(super) use loss::{LossTerms, squared_residuals};
pub(super) use saves::Saves;
pub(super) use scan::{Scan, Scanned};
pub(super) use summaries::Reduction;
pub(super) use watched::Watched;
pub(crate) use windows::{WINDOW_ROUNDINGS, WindowEnds};
pub(super) use written::Written;
