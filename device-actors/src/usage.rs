//! A device's memory use and transfer totals, for snapshots.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use crate::state::DeviceState;

/// The data that a device has transferred and evicted since the scheduler started.
#[derive(Clone, Copy, Debug, Default)]
pub struct TransferTotals {
    /// Bytes copied from the host to the device.
    pub uploaded_bytes: u64,
    /// Bytes copied from the device to the host.
    pub downloaded_bytes: u64,
    /// Copies of resident data that were evicted to make room for others.
    pub evictions: u64,
}

/// Reads a device's memory use and transfer totals from any thread. It follows the device across restarts.
#[derive(Clone)]
pub struct UsageMeter(Arc<Mutex<Arc<DeviceState>>>);

impl UsageMeter {
    pub(crate) fn new(state: Arc<DeviceState>) -> Self {
        Self(Arc::new(Mutex::new(state)))
    }

    /// Follows a newly opened device. Its counters are set to `so_far`, which leaves out the test transfer
    /// that it made while starting.
    pub(crate) fn switch_to(&self, state: Arc<DeviceState>, so_far: TransferTotals) {
        state.transfers.uploaded_bytes.store(so_far.uploaded_bytes, Relaxed);
        state.transfers.downloaded_bytes.store(so_far.downloaded_bytes, Relaxed);
        state.transfers.evictions.store(so_far.evictions, Relaxed);
        *self.0.lock() = state;
    }

    /// Bytes of device memory that running work and resident data hold.
    pub fn device_bytes(&self) -> u64 {
        self.0.lock().device_bytes.load(Relaxed)
    }

    /// A counter that changes whenever the device shows that it is alive.
    pub fn progress(&self) -> u64 {
        self.0.lock().progress.load(Relaxed)
    }

    /// The device's transfers and evictions, summed over its restarts.
    pub fn transfers(&self) -> TransferTotals {
        let transfers = &self.0.lock().transfers;
        TransferTotals {
            uploaded_bytes: transfers.uploaded_bytes.load(Relaxed),
            downloaded_bytes: transfers.downloaded_bytes.load(Relaxed),
            evictions: transfers.evictions.load(Relaxed),
        }
    }

    /// Bytes of the device's pool of host memory that results and transfers hold.
    pub fn pooled_bytes(&self) -> u64 {
        self.0.lock().pool.in_use()
    }
}
