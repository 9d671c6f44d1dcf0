//! The times that are known before a member starts: those of its doses and of its timed events.
//!
//! They are data, as [series in tracks](crate::layout::SeriesPart). A member keeps its next time, so a step
//! costs a comparison however many there are. At that time it visits only the series that have begun and are
//! not over. How far a series has got follows from the time alone, and the rates of the infusions are summed
//! afresh, so no rounding adds up.
//!
//! - `plan` is all that the code depends on.
//! - `series` is the arithmetic of one series.
//! - `tracks` reads series, and keeps a member's place among them.
//! - `slopes` sums the derivatives of what is due, for gradients.
//! - `follow` takes a member from one time to the next.

mod follow;
mod plan;
mod series;
mod slopes;
mod tracks;

pub(super) use follow::{Due, Timetable};
pub(super) use plan::TimetableCode;
pub(crate) use plan::{SeriesShape, TimetablePlan};
