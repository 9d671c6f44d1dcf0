//! The deadlines of tasks that have a timeout, all served by one timer.
//!
//! The router keeps them because the caller's executor may have no timer. An actor polls all of its timers
//! whenever it wakes, so a timer for each task would make every message slow.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use clotilla_policies::TaskId;
use foldhash::HashMap;

use crate::completion::Completion;

#[derive(Default)]
pub(super) struct Deadlines {
    /// Each task's completion and the timeout that was set, the earliest deadline first.
    by_time: BTreeMap<(Instant, TaskId), (Arc<Completion>, Duration)>,
    by_task: HashMap<TaskId, Instant>,
}

impl Deadlines {
    pub(super) fn insert(&mut self, completion: Arc<Completion>, deadline: Instant, timeout: Duration) {
        self.by_task.insert(completion.id, deadline);
        self.by_time.insert((deadline, completion.id), (completion, timeout));
    }

    pub(super) fn remove(&mut self, task: TaskId) {
        if let Some(deadline) = self.by_task.remove(&task) {
            self.by_time.remove(&(deadline, task));
        }
    }

    pub(super) fn next(&self) -> Option<Instant> {
        self.by_time.first_key_value().map(|(&(deadline, _), _)| deadline)
    }

    pub(super) fn pop_due(&mut self, now: Instant) -> Option<(Arc<Completion>, Duration)> {
        let due = self.by_time.first_entry().filter(|first| first.key().0 <= now)?.remove();
        self.by_task.remove(&due.0.id);
        Some(due)
    }
}
