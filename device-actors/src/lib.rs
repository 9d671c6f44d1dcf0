//! Implementation detail of `clotilla`: one actor for each compute device, and every OpenCL call.
//!
//! Design decisions:
//!
//! - A [`Job`] is `async` code. Each `await` is a point where it yields its device to other work,
//!   and cancelling it is dropping its future.
//! - A [`DeviceActor`] never blocks. Driver calls run on the device's worker thread and builds on
//!   its compiler thread, so the actor can watch both, and abandon them if they stop answering.
//! - Results go from the worker straight to their [`Recipients`]. The router only hears that an
//!   order has ended.
//! - Memory that the device may still touch is owned by the [`Session`](opencl::Session) that
//!   enqueued the command, and is leaked if that command never ends.
//! - [`Data`] is immutable and stays on devices between jobs. A run reserves its whole working set
//!   at once, and whatever no run is using may be evicted.
//! - Errors are sorted by what the scheduler can do about them: see [`JobError`].

mod actor;
mod error;
mod host;
mod info;
mod job;
pub mod launch;
pub mod memory;
pub mod opencl;
mod operand;
mod order;
mod resident;
mod state;
#[cfg(feature = "testing")]
pub mod testing;
mod threads;

pub use actor::{Command, DeviceActor, Event, Gauge, Stop, Tell, Traffic};
pub use error::JobError;
pub use host::{Host, yield_now};
pub use info::{Capabilities, DeviceInfo, DeviceKind, DeviceProblem};
pub use job::{Done, Job, Part, Product, Profile, Shape};
pub use operand::{Distance, Operand};
pub use order::{Ending, Order, Recipients};
pub use resident::{Data, Owner};
pub use state::{Backend, Environment, Opened};
pub use threads::Threads;
