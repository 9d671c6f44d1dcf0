//! Taking a snapshot of the router's queue and devices.

use std::time::Duration;

use super::device::DeviceHandle;
use super::state::Router;
use crate::{DeviceSnapshot, Snapshot};

impl Router {
    /// The state of the queue and the devices. The caller fills in the counts that admission keeps.
    pub(super) fn snapshot(&mut self) -> Snapshot {
        let (now, work) = (self.now(), self.devices.iter().map(|handle| handle.work).sum::<f64>());
        let device = |(index, handle): (usize, &DeviceHandle)| DeviceSnapshot {
            id: self.pool.devices[index].id.clone(),
            health: handle.health,
            faults: handle.faults,
            last_fault: handle.last_fault.clone(),
            running_chunks: self.running.values().filter(|running| running.device == index).count() as u64,
            finished_chunks: handle.chunks,
            builds: handle.builds,
            share: if work > 0.0 { handle.work / work } else { 0.0 },
            busy: Duration::from_secs_f64(self.planner.busy(index, now)),
            device_bytes: handle.meter.device_bytes(),
            pooled_bytes: handle.meter.pooled_bytes(),
            uploaded_bytes: handle.meter.transfers().uploaded_bytes,
            downloaded_bytes: handle.meter.transfers().downloaded_bytes,
            evictions: handle.meter.transfers().evictions,
        };
        let devices = self.devices.iter().enumerate().map(device).collect();
        Snapshot { queued_tasks: 0, queued_bytes: 0, waiting_tasks: self.planner.waiting() as u64, devices }
    }
}
