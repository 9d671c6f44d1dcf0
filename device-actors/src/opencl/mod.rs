//! OpenCL devices. Only OpenCL 1.2 is used.

mod adopted;
mod buffers;
mod commands;
mod compiler;
mod context;
mod discovery;
mod disk_cache;
mod exit;
mod handle;
mod installed;
mod kernel;
mod pocl;
mod session;
#[cfg(unix)]
mod signals;
mod status;
mod worker;
mod working_set;

pub use adopted::{AdoptError, Queue, SharedMemory};
pub use buffers::Buffer;
pub use compiler::Source;
pub(crate) use discovery::DeviceId;
pub use discovery::{Discovery, discover};
pub use exit::guard_exit;
pub use kernel::{Parameter, Program, SIGNATURES_OPTION, Signature, Space};
pub use session::{Argument, Session};
pub(crate) use worker::start;
pub use working_set::Need;
