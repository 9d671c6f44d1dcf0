//! The state of a scheduler and its devices at one moment.

use std::fmt;
use std::time::Duration;

use serde::Serialize;

/// A scheduler's state at one moment.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Snapshot {
    /// The number of tasks that are admitted and have not ended.
    pub queued_tasks: u64,
    /// The bytes of operands and results that the admitted tasks count against the limit.
    pub queued_bytes: u64,
    /// The number of admitted tasks that have no chunk on a device.
    pub waiting_tasks: u64,
    /// The state of each of [`Scheduler::devices`](crate::Scheduler::devices), in that order.
    pub devices: Vec<DeviceSnapshot>,
    /// The number of callers that wait for room in the queue.
    pub waiting_for_room: u64,
    /// The state of each tenant that is listed in the configuration or in use, sorted by name.
    pub tenants: Vec<TenantSnapshot>,
}

/// One tenant's state. The totals of a tenant that is not listed in the configuration may start again from
/// zero after it has been idle.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct TenantSnapshot {
    /// The tenant's name.
    pub name: String,
    /// The tenant's weight.
    pub weight: f64,
    /// The number of the tenant's tasks that are admitted and have not ended.
    pub queued_tasks: u64,
    /// The bytes of operands and results that those tasks count against the limits.
    pub queued_bytes: u64,
    /// The bytes of resident data that the tenant's tasks have made and that still exist.
    pub resident_bytes: u64,
    /// The number of the tenant's callers that wait for room in the queue.
    pub waiting_for_room: u64,
    /// How often a task has been handed back because there was no room.
    pub refusals: u64,
    /// The device time that the tenant's work has taken, summed over the devices.
    #[serde(rename = "busy_seconds", serialize_with = "crate::report::seconds")]
    pub busy: Duration,
}

/// One device's state. Totals are since the scheduler started.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct DeviceSnapshot {
    /// The device's id, such as `gpu:0`.
    pub id: String,
    /// Whether the device is in use.
    pub health: Health,
    /// How often the device has failed and been taken out of use.
    pub faults: u64,
    /// The cause of the device's latest failure.
    pub last_fault: Option<String>,
    /// The number of chunks that the device holds now.
    pub running_chunks: u64,
    /// The number of chunks that the device has finished, and whose results counted.
    pub finished_chunks: u64,
    /// The number of kernel builds that the device has begun, cached or not.
    pub builds: u64,
    /// The device's part of the arithmetic in all finished chunks, from 0 to 1.
    pub share: f64,
    /// For how long the device has had work.
    #[serde(rename = "busy_seconds", serialize_with = "crate::report::seconds")]
    pub busy: Duration,
    /// Bytes of the device's own memory that running work and resident data hold.
    pub device_bytes: u64,
    /// Bytes of the device's pooled host memory that results and transfers hold.
    pub pooled_bytes: u64,
    /// Bytes copied from host memory to the device. The host device copies nothing.
    pub uploaded_bytes: u64,
    /// Bytes copied from the device to host memory.
    pub downloaded_bytes: u64,
    /// How often resident data has been evicted from the device's memory.
    pub evictions: u64,
    /// How many late chunks of other devices the device has been given to run again.
    pub backup_chunks: u64,
    /// The number of chunks that left the device with no result that counted: another device's run of them
    /// won, they failed or were cancelled, or the device failed.
    pub discarded_chunks: u64,
}

/// Whether a device is in use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Health {
    /// The device takes work.
    Healthy,
    /// The device failed and is being restarted. Work that has no other device waits for it.
    Restarting,
    /// The device keeps failing to restart. Restarts go on, but work no longer waits for it.
    Failed,
    /// The device works, but has been taken out of use. It may still be finishing earlier work.
    Drained,
}

impl fmt::Display for Health {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Healthy => "healthy",
            Self::Restarting => "restarting",
            Self::Failed => "failed",
            Self::Drained => "drained",
        })
    }
}
