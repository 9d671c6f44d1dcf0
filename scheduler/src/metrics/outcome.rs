//! The ways in which a task can end, as its caller sees them.

use crate::Error;
use crate::admission::{Denied, Limit};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Outcome {
    Finished,
    /// A device, a build or the task itself failed.
    Failed,
    /// The task was wrong, or no device could or might run it.
    Invalid,
    /// The task was handed back, because this limit was met.
    Refused(Limit),
    /// The task's result was above its tenant's quota of resident data.
    OverQuota,
    TimedOut,
    /// The tasks of the task's tenant were cancelled.
    Cancelled,
    ShutDown,
    /// The caller dropped the future or the stream before it had given everything.
    Dropped,
}

impl Outcome {
    /// The values of the label `outcome`.
    pub(super) const LABELS: [&str; 9] = [
        "finished",
        "failed",
        "invalid",
        "refused",
        "over_quota",
        "timed_out",
        "cancelled",
        "shut_down",
        "dropped",
    ];

    pub(crate) fn of<T>(result: &Result<T, Error>) -> Self {
        match result {
            Ok(_) => Self::Finished,
            Err(Error::Input(_) | Error::NoDevice { .. }) => Self::Invalid,
            Err(Error::ResidentQuota { .. }) => Self::OverQuota,
            Err(Error::Timeout { .. }) => Self::TimedOut,
            Err(Error::Cancelled) => Self::Cancelled,
            Err(Error::ShutDown) => Self::ShutDown,
            Err(_) => Self::Failed,
        }
    }

    /// The outcome's position in [`LABELS`](Self::LABELS).
    pub(super) fn index(self) -> usize {
        match self {
            Self::Finished => 0,
            Self::Failed => 1,
            Self::Invalid => 2,
            Self::Refused(_) => 3,
            Self::OverQuota => 4,
            Self::TimedOut => 5,
            Self::Cancelled => 6,
            Self::ShutDown => 7,
            Self::Dropped => 8,
        }
    }
}

impl From<Denied> for Outcome {
    fn from(denied: Denied) -> Self {
        match denied {
            Denied::Full(limit) => Self::Refused(limit),
            Denied::ShutDown => Self::ShutDown,
        }
    }
}
