use std::fmt;
use std::time::Duration;

use serde::Serialize;

/// A scheduler's state at one moment.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Snapshot {
    /// Tasks that are admitted and have not ended.
    pub queued_tasks: u64,
    /// The bytes that they were admitted with.
    pub queued_bytes: u64,
    /// Those of them that have nothing on a device.
    pub waiting_tasks: u64,
    /// One for each of [`Scheduler::devices`](crate::Scheduler::devices).
    pub devices: Vec<DeviceSnapshot>,
}

/// One device's state. Totals are since the scheduler started.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct DeviceSnapshot {
    /// Such as `gpu:0`.
    pub id: String,
    /// Whether it is in use.
    pub health: Health,
    /// How often it has been set aside.
    pub faults: u64,
    /// Why it was last set aside.
    pub last_fault: Option<String>,
    /// Chunks that it holds now.
    pub running_chunks: u64,
    /// Chunks that it has finished.
    pub finished_chunks: u64,
    /// Kernel builds that it has been asked for, cached or not.
    pub builds: u64,
    /// Its part of all the arithmetic done, from 0 to 1.
    pub share: f64,
    /// For how long it has had work.
    #[serde(rename = "busy_seconds", serialize_with = "crate::report::seconds")]
    pub busy: Duration,
    /// Bytes of its own memory that running work and resident data hold.
    pub device_bytes: u64,
    /// Bytes of its pooled host memory that results and transfers hold.
    pub pooled_bytes: u64,
    /// Bytes that it has taken from host memory. The host device moves nothing.
    pub uploaded_bytes: u64,
    /// Bytes that it has sent to host memory.
    pub downloaded_bytes: u64,
    /// How often resident data has made way in its memory.
    pub evictions: u64,
}

/// Whether a device is in use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Health {
    /// It takes work.
    Healthy,
    /// It was set aside after a fault. Work that has no other device waits for it.
    Restarting,
    /// It keeps failing to restart. Restarts go on, but work no longer waits for it.
    Failed,
}

impl fmt::Display for Health {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Healthy => "healthy",
            Self::Restarting => "restarting",
            Self::Failed => "failed",
        })
    }
}
