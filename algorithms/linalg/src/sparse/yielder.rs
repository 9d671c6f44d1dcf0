//! Yielding the host device often enough for cancellation and urgent tasks, and no more often.

use clotilla_device_actors::{Host, yield_now};

/// Counts the work since the last yield, in values touched.
pub(super) struct Yielder {
    work_between_yields: f64,
    work_since_yield: f64,
}

impl Yielder {
    pub(super) fn new(host: &Host) -> Self {
        Self { work_between_yields: host.slice_work(), work_since_yield: 0.0 }
    }

    /// Counts `work` that has just been done, and yields if it is time to.
    pub(super) async fn record_work(&mut self, work: f64) {
        self.work_since_yield += work;
        if self.work_since_yield >= self.work_between_yields {
            self.work_since_yield = 0.0;
            yield_now().await;
        }
    }
}
