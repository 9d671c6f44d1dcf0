//! The planner's decisions in small scenarios, with imaginary devices and time.

mod fixtures;
mod placement;
mod sharing;
