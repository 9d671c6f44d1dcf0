//! The shell of a member: what every kind of solver does around its steps.

mod checkpoint;
mod memory;
mod run;
mod written;

pub(super) use checkpoint::Checkpoint;
pub(super) use memory::Memory;
pub(crate) use run::MAX_BUDGET;
pub(super) use run::{Shell, Simulation};
pub(super) use written::WrittenStates;
