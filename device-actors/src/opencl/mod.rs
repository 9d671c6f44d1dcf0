//! OpenCL devices: finding them, and running jobs on them. Only OpenCL 1.2 is used.

mod adopted;
mod argument;
mod buffers;
mod chains;
mod claims;
mod commands;
mod compiler;
mod context;
mod describe;
mod device;
mod discovery;
mod disk_cache;
mod event;
mod exit;
mod handle;
mod handoff;
mod identity;
mod installed;
mod kernel;
mod launcher;
mod loop_limit;
mod mapped;
mod offload;
mod pocl;
mod programs;
mod session;
#[cfg(unix)]
mod signals;
mod source;
mod status;
mod timeline;
mod worker;
mod working_set;

pub use adopted::{AdoptError, Queue, SharedMemory};
pub use argument::Argument;
pub use buffers::Buffer;
pub use discovery::{Discovery, discover};
pub use exit::{EXITING_CAUSE, guard_exit};
pub(crate) use handle::DeviceId;
pub(crate) use identity::HardwareId;
pub use kernel::{Parameter, Program, SIGNATURES_OPTION, Signature, Space};
pub use session::Session;
pub use source::Source;
pub(crate) use worker::start;
pub use working_set::Need;
