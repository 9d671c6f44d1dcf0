//! Ending a task early, and stopping the work that it has on devices.

use clotilla_device_actors::Command;
use clotilla_policies::TaskId;

use super::state::Router;
use crate::Error;
use crate::completion::Completion;

impl Router {
    /// Forgets a task whose completion has ended, with its follow-ups, and tells devices to stop its work
    /// orders.
    pub(super) fn cancel(&mut self, task: TaskId) {
        self.deadlines.remove(task);
        for id in self.follow_ups.remove(&task).into_iter().flatten().chain([task]) {
            self.planner.remove(id);
            if self.entries.remove(&id).is_some() {
                let holding = self
                    .running
                    .values()
                    .filter(|running| running.recipients.tasks.iter().any(|recipient| recipient.task == id));
                holding.for_each(|running| {
                    self.devices[running.device].actor.do_send(Command::CheckCancellations)
                });
            }
        }
    }

    /// Fails the task with this id or, if the id is a follow-up's, the task that it belongs to.
    pub(super) fn fail(&mut self, id: TaskId, error: Error) {
        if let Some(completion) = self.entries.get(&id).map(|entry| entry.guard.0.clone()) {
            self.cancel_with(&completion, error);
        }
    }

    pub(super) fn cancel_with(&mut self, completion: &Completion, error: Error) {
        completion.end(Err(error));
        self.cancel(completion.id);
    }
}
