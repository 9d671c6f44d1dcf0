use std::fmt;
use std::time::Duration;

use crate::InputError;

/// Why a task has no result, or a scheduler did not start. A `device` is an id, such as `gpu:0`.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The task or the configuration is wrong, so trying again cannot help.
    #[error(transparent)]
    Input(#[from] InputError),

    /// No device can run the task and is allowed to.
    #[error("no device can run this task: {reason}")]
    #[non_exhaustive]
    NoDevice {
        /// What rules each device out.
        reason: String,
    },

    /// The task's kernel did not build, and it has no other device.
    #[error("the kernel did not build on {device}:\n{log}")]
    #[non_exhaustive]
    Build {
        /// Where.
        device: String,
        /// What the compiler said.
        log: String,
    },

    /// Even the smallest part of the task does not fit, and it has no other device.
    #[error("the task does not fit in the memory of {device}")]
    #[non_exhaustive]
    OutOfMemory {
        /// Where.
        device: String,
    },

    /// The task's devices failed under it repeatedly, or could not be restarted.
    #[error("{device} failed: {cause}")]
    #[non_exhaustive]
    Device {
        /// One of them.
        device: String,
        /// What went wrong there.
        cause: String,
    },

    /// The task itself failed while it ran. No other task is affected.
    #[error("the task failed on {device}: {cause}")]
    #[non_exhaustive]
    Task {
        /// Where.
        device: String,
        /// What went wrong.
        cause: String,
    },

    /// The only copy of a [`Resident`](crate::Resident) operand was on a device that failed.
    #[error("resident data was lost when {device} failed")]
    #[non_exhaustive]
    DataLost {
        /// Where it was.
        device: String,
    },

    /// The task's timeout passed. Its work has been stopped.
    #[error("the task did not finish within {timeout:?}")]
    #[non_exhaustive]
    Timeout {
        /// The timeout that was set.
        timeout: Duration,
    },

    /// The scheduler was shut down first.
    #[error("the scheduler has shut down")]
    ShutDown,

    /// Another scheduler is the process's default already.
    #[error("another scheduler is the process's default already")]
    GlobalAlreadySet,

    /// The scheduler's threads, or all of its devices, failed to start.
    #[error("the scheduler could not start: {cause}")]
    #[non_exhaustive]
    Start {
        /// What went wrong.
        cause: String,
    },
}

/// A task that was not admitted, handed back.
#[derive(Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum TrySubmitError<T> {
    /// There is no room for it now.
    #[error("the scheduler's queue is full")]
    Full(T),
    /// There never will be.
    #[error("the scheduler has shut down")]
    ShutDown(T),
}

impl<T> TrySubmitError<T> {
    /// The task.
    pub fn into_task(self) -> T {
        match self {
            Self::Full(task) | Self::ShutDown(task) => task,
        }
    }
}

impl<T> fmt::Debug for TrySubmitError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Full(_) => "Full(..)",
            Self::ShutDown(_) => "ShutDown(..)",
        })
    }
}
