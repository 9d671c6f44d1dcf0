//! Why a task was not admitted.

use std::fmt;
use std::time::Duration;

/// The limit that kept a task out of the queue. It displays as its key in a configuration file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Limit {
    /// The scheduler's `limits.queued_tasks`.
    QueuedTasks,
    /// The scheduler's `limits.queued_bytes`.
    QueuedBytes,
    /// The tenant's own `queued_tasks`.
    TenantQueuedTasks,
    /// The tenant's own `queued_bytes`.
    TenantQueuedBytes,
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::QueuedTasks => "limits.queued_tasks",
            Self::QueuedBytes => "limits.queued_bytes",
            Self::TenantQueuedTasks => "tenants.queued_tasks",
            Self::TenantQueuedBytes => "tenants.queued_bytes",
        })
    }
}

/// Why a task was handed back, from [`Scheduler::last_refusal`](crate::Scheduler::last_refusal).
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the queue is full ({limit}); try again in about {retry_after:.0?}")]
pub struct Refusal {
    pub(super) limit: Limit,
    pub(super) retry_after: Duration,
}

impl Refusal {
    /// The limit that was met.
    pub fn limit(&self) -> Limit {
        self.limit
    }

    /// About how long until there is room, from 1 ms to a minute. It is estimated from how long recent tasks
    /// stayed in the queue, and is a second until one has ended.
    pub fn retry_after(&self) -> Duration {
        self.retry_after
    }
}

/// Why a task cannot be admitted now.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Denied {
    Full(Limit),
    ShutDown,
}
