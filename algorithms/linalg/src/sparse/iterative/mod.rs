//! Krylov solvers: CG, BiCGStab and GMRES.
//!
//! A solve is a series of restart cycles, which `cycles` drives on any device. Each cycle solves for a
//! correction to `x`, with the residual scaled to a norm of 1 and the matrix to entries below 2, so that its
//! dot products neither overflow nor underflow. The true residual then decides whether to go on.

mod cycles;
mod device;
mod host;
mod job;
mod many;
mod partitioned;
mod problem;
mod settings;
mod solution;
mod task;

pub use many::IterativeSolveMany;
pub use solution::{Solution, Solutions, StopReason};
pub use task::IterativeSolve;
