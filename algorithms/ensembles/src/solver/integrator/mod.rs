//! Integrating ordinary differential equations: a stepper, its step-size control and the observers.

mod jumps;
mod program;
mod state;
mod stepping;

pub(super) use program::program;
