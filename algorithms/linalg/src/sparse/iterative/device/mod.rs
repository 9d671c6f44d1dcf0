//! The iterative methods on an OpenCL device.
//!
//! Several iterations are enqueued at a time, and the host then polls: it reads eight bytes to see whether
//! the cycle has ended. At each poll the solve can be cancelled, and other tasks get a turn.

mod methods;
mod program;
mod vectors;
mod workspace;

pub(super) use program::{program, source};
pub(super) use workspace::run;
