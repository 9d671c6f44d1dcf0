//! The jobs that run a solver on the host or on an OpenCL device.

mod budget;
mod cost;
mod device;
mod host;
mod job;
mod launch_shape;
mod part;
mod piece;
mod reduce;
mod rescue;
mod source;

pub(crate) use job::SweepJob;
pub(crate) use part::{PartResult, SweepPart};
pub use reduce::statistics_source;
