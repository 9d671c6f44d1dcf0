//! Preconditioners that are built once, on the host's threads, and applied on any device.
//!
//! Every kind is built as an [`Inverse`]: some arrays, and a list of steps over them. So the host and the
//! OpenCL devices each have one interpreter, and take the same number of iterations.

mod device;
mod host;
mod incomplete;
mod inverse;
mod kind;
mod multigrid;
mod setup;

pub(super) use device::{DeviceInverse, program, source};
pub(super) use host::{HostInverse, scale};
pub(super) use inverse::Inverse;
pub use kind::Preconditioner;
pub(super) use setup::{build, build_work};
