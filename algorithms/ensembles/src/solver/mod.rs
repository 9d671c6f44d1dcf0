//! A member's run, written once in the statement language.
//!
//! - `shell` starts a member or resumes it, keeps it to a launch's budget, and stores how it ended.
//!   It knows nothing of how a member advances.
//! - `steppers` has the methods, each of which attempts one step.
//! - `chance` has the stochastic methods.
//! - `switches` makes expressions smooth between their jumps and corners.
//! - `timetable` has the times of doses and timed events, at which steps end.
//! - `constraints` solves for the algebraic states where no step has.
//! - `observers` follow an accepted step, whatever its method: saves, summaries and events.
//! - `events` finds where triggers become true, and does what any event does when it fires.
//! - `gradients` adds sensitivities to the states, and carries them through jumps.
//! - `form` chooses how the program is laid out for a device: unrolled, looped, or shared by work-items.
//! - `integrator` joins a stepper, a step-size `control` and the observers into the shell's simulation.

mod cache;
mod chance;
mod compile;
mod constraints;
mod control;
mod events;
mod form;
mod gradients;
mod groups;
mod inputs;
mod integrator;
mod next_time;
mod observers;
mod options;
mod right_side;
mod routines;
mod shell;
mod steppers;
mod switches;
mod system;
mod timetable;

pub(crate) use chance::WHOLE_ROUNDINGS;
pub(crate) use compile::{Kernel, Sharing, Solver};
pub(crate) use form::{GroupLimits, Target, WARP};
pub(crate) use gradients::{GradientPlan, Subject};
pub(crate) use observers::{WINDOW_ROUNDINGS, WindowEnds};
pub(crate) use options::{DataPlan, SolverOptions};
pub(crate) use shell::MAX_BUDGET;
pub(crate) use timetable::{SeriesShape, TimetablePlan};
