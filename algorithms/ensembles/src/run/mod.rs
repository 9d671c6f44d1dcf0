//! The jobs that run a solver on the host or on an OpenCL device.

mod budget;
mod cost;
mod device;
mod host;
mod indices;
mod job;
mod launch_shape;
mod part;
mod piece;
mod quantiles;
mod reduce;
mod rescue;
mod resident;
mod sketches;
mod source;

pub use indices::indices_source;
pub(crate) use job::SweepJob;
pub(crate) use part::{PartResult, SweepPart};
pub use quantiles::quantiles_source;
pub use reduce::statistics_source;
