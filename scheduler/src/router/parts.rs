//! Giving a task to the planner: whole or, if its data is partitioned, as a job for each part.

use std::time::Instant;

use clotilla_policies::{Task, TaskId};

use super::state::Router;
use crate::recipients::ChunkOrigin;

impl Router {
    /// Lets the planner schedule the task whose entry has this id.
    pub(super) fn add_to_planner(&mut self, id: TaskId, task: Task) {
        let parts = self.entries.get(&id).map(|entry| entry.job.parts().to_vec()).unwrap_or_default();
        if parts.is_empty() {
            return self.planner.add(id, task);
        }
        let count = parts.len() as u64;
        for (unit, job) in (0..).zip(parts) {
            let end = if unit + 1 == count { task.units } else { unit + 1 };
            self.follow_up(id, &ChunkOrigin { range: unit..end, device: None, started: Instant::now() }, job);
        }
    }
}
