//! Refusing a task that would use the application's buffer while another task writes it, or the reverse.
//!
//! The claims are process-wide, since several schedulers may share a buffer. A run claims its buffers when it
//! starts and not when its task is made, so tasks that are made together and awaited in turn do not conflict.

use std::ops::Range;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use crate::state::DeviceState;
use crate::{JobError, Recipients};

/// The runs that have claimed buffers, until they are dropped.
static CLAIMANTS: Mutex<Vec<Weak<Claimant>>> = Mutex::new(Vec::new());

/// The bytes of one OpenCL allocation that a shared buffer covers.
#[derive(Clone, Debug)]
pub(super) struct Extent {
    /// The address of the `cl_mem`, or for a sub-buffer that of its parent.
    pub(super) allocation: usize,
    pub(super) bytes: Range<usize>,
}

/// One use of a shared buffer.
pub(super) struct Access {
    pub(super) extent: Extent,
    pub(super) writes: bool,
}

impl Access {
    fn conflicts_with(&self, other: &Self) -> bool {
        let (a, b) = (&self.extent, &other.extent);
        (self.writes || other.writes)
            && a.allocation == b.allocation
            && a.bytes.start.max(b.bytes.start) < a.bytes.end.min(b.bytes.end)
    }
}

/// One run of a work order, with the shared buffers that it uses. Dropping it releases them.
pub(super) struct Claimant {
    accesses: Vec<Access>,
    recipients: Arc<dyn Recipients>,
    device: Arc<DeviceState>,
}

impl Claimant {
    /// Claims `accesses` for the run that delivers to `recipients`, unless another run's conflict with them.
    pub(super) fn claim(
        accesses: Vec<Access>,
        recipients: Arc<dyn Recipients>,
        device: Arc<DeviceState>,
    ) -> Result<Arc<Self>, JobError> {
        let mut claimants = CLAIMANTS.lock();
        claimants.retain(|claimant| claimant.strong_count() > 0);
        let conflicts = |other: Arc<Self>| {
            !Arc::ptr_eq(&other.recipients, &recipients)
                && other.accesses.iter().any(|a| accesses.iter().any(|b| a.conflicts_with(b)))
                && other.is_active()
        };
        if claimants.iter().filter_map(Weak::upgrade).any(conflicts) {
            let why = "another task uses its shared buffer, and one of them writes it: await that task first";
            return Err(JobError::Refused(why.into()));
        }
        let claimant = Arc::new(Self { accesses, recipients, device });
        claimants.push(Arc::downgrade(&claimant));
        Ok(claimant)
    }

    /// A run that was cancelled, or lost with its device, holds no claim even before its worker notices.
    fn is_active(&self) -> bool {
        !self.recipients.are_cancelled() && !self.device.is_stopped()
    }
}
