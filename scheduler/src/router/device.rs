//! What the router keeps for each device.

use std::sync::Arc;

use clotilla_device_actors::{Command, DeviceAddress, DeviceEvent, Job, UsageMeter, WorkOrder};

use crate::Health;

/// The router's handle of one device: its actor, and its health and totals for snapshots.
pub(super) struct DeviceHandle {
    pub(super) actor: DeviceAddress,
    pub(super) last_fault: Option<String>,
    /// The work orders of the current round of decisions, which are sent together.
    pub(super) orders: Vec<WorkOrder>,
    pub(super) meter: UsageMeter,
    pub(super) health: Health,
    pub(super) faults: u64,
    /// Work orders whose results counted.
    pub(super) chunks: u64,
    /// Work orders that left the device with no result that counted.
    pub(super) discarded: u64,
    pub(super) builds: u64,
    /// Backups of late work orders that the device has been given.
    pub(super) backups: u64,
    /// Arithmetic operations in the work orders whose results counted.
    pub(super) work: f64,
}

impl DeviceHandle {
    pub(super) fn new((actor, meter): (DeviceAddress, UsageMeter)) -> Self {
        Self {
            actor,
            last_fault: None,
            orders: Vec::new(),
            meter,
            health: Health::Healthy,
            faults: 0,
            chunks: 0,
            discarded: 0,
            builds: 0,
            backups: 0,
            work: 0.0,
        }
    }

    pub(super) fn build(&mut self, job: Arc<dyn Job>, span: tracing::Span) {
        self.builds += 1;
        self.actor.mailbox.do_send(Command::Build(job, span));
    }
}

/// A device's index, and an event on that device.
pub(super) struct DeviceMessage(pub(super) usize, pub(super) DeviceEvent);
