//! The shell of a member: what every kind of solver does around its steps.

mod checkpoint;
mod memory;
mod run;

pub(super) use checkpoint::Checkpoint;
pub(super) use memory::Memory;
pub(crate) use run::MAX_BUDGET;
pub(super) use run::{Shell, Simulation};
