//! Counting a submitted task in the metrics.

use super::submission::Submission;
use crate::metrics::{Outcome, Timing};

impl Submission {
    /// Counts the task with the outcome that its caller is about to see. Only the first call counts.
    pub(super) fn count(&self, outcome: Outcome) {
        // In a forked child, a lock of the recorder's may be held by a thread that no longer exists.
        if self.envelope.scheduler.check_process().is_ok() {
            self.envelope.completion.metrics.count(&self.tenant.name, outcome, || self.timing());
        }
    }

    /// `None` if the task has not ended, or had nothing for a device to do.
    fn timing(&self) -> Option<Timing<'_>> {
        let (wait, &(device, _)) = (self.waited?, self.shares.iter().max_by_key(|&&(_, units)| units)?);
        let device = self.envelope.scheduler.devices[device].id();
        Some(Timing { wait, run: self.elapsed?.saturating_sub(wait), device })
    }
}
