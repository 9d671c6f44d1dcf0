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

pub(crate) fn seconds<S: serde::Serializer>(duration: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_f64(duration.as_secs_f64())
}

impl Report {
    /// From the first poll until a device was given work: for room, in the queue and for builds.
    pub fn waited(&self) -> Duration {
        self.waited
    }

    /// From the first poll until the last result was ready.
    pub fn elapsed(&self) -> Duration {
        self.elapsed
    }

    /// The devices that did any of it, in the scheduler's order.
    pub fn shares(&self) -> &[DeviceShare] {
        &self.shares
    }
}

impl DeviceShare {
    /// The device.
    pub fn device(&self) -> &DeviceInfo {
        &self.device
    }

    /// What it did: members of a sweep, rows of a product, or 1 for a task that is not divided.
    pub fn units(&self) -> u64 {
        self.units
    }
}
