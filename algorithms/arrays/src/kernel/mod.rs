//! The user's own OpenCL C, as a task.

mod argument;
mod call;
mod code;
mod job;
mod outputs;
mod shared_access;
mod signature;
mod spec;

pub use call::{KernelCall, KernelTask};
pub use code::Kernel;
pub use outputs::{KernelOutputs, ThenOutput};
