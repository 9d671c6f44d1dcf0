//! The report of where one task ran and how long it took.

use std::time::Duration;

use serde::Serialize;

use crate::DeviceInfo;

/// Where a task ran, and how long it waited and took.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Report {
    #[serde(rename = "waited_seconds", serialize_with = "seconds")]
    pub(crate) waited: Duration,
    #[serde(rename = "elapsed_seconds", serialize_with = "seconds")]
    pub(crate) elapsed: Duration,
    pub(crate) shares: Vec<DeviceShare>,
}

/// One device's part in a task.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct DeviceShare {
    pub(crate) device: DeviceInfo,
    pub(crate) units: u64,
}

/// Serialises a duration as a number of seconds.
pub(crate) fn seconds<S: serde::Serializer>(duration: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_f64(duration.as_secs_f64())
}

impl Report {
    /// The time from the first poll until a device was given work. It covers admission, the queue and
    /// builds.
    pub fn waited(&self) -> Duration {
        self.waited
    }

    /// The time from the first poll until the last result was ready.
    pub fn elapsed(&self) -> Duration {
        self.elapsed
    }

    /// The devices that did any of the task, in the order of
    /// [`Scheduler::devices`](crate::Scheduler::devices).
    pub fn shares(&self) -> &[DeviceShare] {
        &self.shares
    }
}

impl DeviceShare {
    /// The device that did this part.
    pub fn device(&self) -> &DeviceInfo {
        &self.device
    }

    /// How much the device did: members of a sweep, rows of a product, or 1 for a task that is not divided.
    pub fn units(&self) -> u64 {
        self.units
    }
}
