//! What follows an accepted step, whatever its method: saves, summaries and events.

mod events;
mod observed;
mod saves;
mod scan;
mod summaries;

pub(super) use events::Events;
pub(super) use observed::Observed;
pub(super) use saves::Saves;
pub(super) use scan::{Sample, Scan};
pub(super) use summaries::Summaries;
