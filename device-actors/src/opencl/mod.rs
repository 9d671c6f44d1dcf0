//! OpenCL devices. Only OpenCL 1.2 is used.

mod buffers;
mod compiler;
mod context;
mod discovery;
mod disk_cache;
mod exit;
mod handle;
mod installed;
mod session;
mod status;
mod worker;

pub use buffers::Buffer;
pub use compiler::{Program, Source};
pub(crate) use discovery::DeviceId;
pub use discovery::{Discovery, discover};
pub use exit::guard_exit;
pub use session::{Argument, Session};
pub(crate) use worker::start;
