//! The callers of `prepare`, who wait for builds without running a task.

use clotilla_policies::{Task, TaskId};

use super::request::PendingPrepare;
use super::state::Router;
use crate::offers::Placement;

impl Router {
    pub(super) fn prepare(&mut self, mut pending: PendingPrepare, task: Task, repeated: bool) {
        match self.planner.prepare(pending.ticket.task, task, repeated, self.now()) {
            Ok(devices) => pending.devices = devices,
            Err(failure) => {
                return pending.guard.0.end(Err(self.error_for(
                    failure,
                    &*pending.job,
                    &Placement::default(),
                )));
            }
        }
        self.pending_prepares.push(pending);
        self.finish_prepares(|_, _| false);
    }

    /// Stops waiting for each build for whose key and device `is_over` returns true, and answers the
    /// callers that have no builds left to wait for.
    pub(super) fn finish_prepares(&mut self, is_over: impl Fn(u128, usize) -> bool) {
        let answered = self.pending_prepares.extract_if(.., |pending| {
            let key = pending.job.profile().key;
            pending.devices = pending.devices.iter().filter(|&device| !is_over(key, device)).collect();
            pending.devices.is_empty() || pending.guard.0.has_ended()
        });
        for pending in answered {
            self.planner.drop_builds(pending.ticket);
            pending.guard.0.end(Ok(()));
        }
    }

    pub(super) fn pending_prepare(&self, id: TaskId) -> Option<&PendingPrepare> {
        self.pending_prepares.iter().find(|pending| pending.ticket.task == id)
    }
}
