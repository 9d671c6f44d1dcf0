//! Adding and removing tasks, and keeping each in the queue with the devices that may run its next chunk.

use std::rc::Rc;

use super::classes::TaskClass;
use super::decision::{Decision, Failure};
use super::history::Build;
use super::progress::{Chunk, TaskProgress};
use super::state::{Health, Planner};
use crate::choose::Remembered;
use crate::config::Routing;
use crate::{DeviceSet, Kind, Task, TaskId};

/// How many times in a row a device may be lost under one task before that task avoids it, if it has
/// another.
const MAX_LOSSES_IN_A_ROW: u8 = 3;

impl Planner {
    /// Adds a task. If no device is allowed to run it, the next decision is its failure.
    pub fn add(&mut self, id: TaskId, task: Task) {
        let allowed = self.allowed(&task);
        match allowed.iter().next().filter(|_| allowed.without(self.drained).is_empty()) {
            Some(device) => self.decided.push_back(Decision::Fail(id, Failure::Drained(device))),
            None => self.insert(id, task, allowed),
        }
    }

    /// Adds a task that completes an earlier one, and so may use a drained device if it has no other.
    pub fn add_follow_up(&mut self, id: TaskId, task: Task) {
        let allowed = self.allowed(&task);
        self.insert(id, task, allowed);
    }

    fn insert(&mut self, id: TaskId, task: Task, allowed: DeviceSet) {
        if allowed.is_empty() {
            return self.decided.push_back(Decision::Fail(id, self.rule_failure(&task)));
        }
        let known = self.history.get(task.key, &self.devices);
        known.tasks += 1;
        let unit_work = task.work_per_unit * known.work_factor;
        let task = self.last_added.take().filter(|last| **last == task).unwrap_or_else(|| Rc::new(task));
        self.last_added = Some(task.clone());
        self.tasks.insert(id, Box::new(TaskProgress::new(task, allowed, unit_work)));
        self.requeue(id);
    }

    /// Forgets a task. Its work orders still count as load until they have [`ended`](Self::ended).
    pub fn remove(&mut self, id: TaskId) {
        let Some(progress) = self.tasks.remove(&id) else { return };
        if let Some(position) = progress.position {
            self.queue.remove(position);
        }
        if !progress.builds_wanted.is_empty() {
            self.drop_builds(progress.task.ticket(id));
        }
        let known = self.history.get(progress.task.key, &self.devices);
        known.tasks -= 1;
        progress.allowed.without(progress.used).iter().for_each(|device| known.costs[device].record_skip());
    }

    /// Records that a stream's reader has taken the task's first `units`, which lets the task run further
    /// ahead.
    pub fn read(&mut self, id: TaskId, units: u64) {
        if let Some(progress) = self.tasks.get_mut(&id) {
            progress.read = progress.read.max(units);
            if progress.position.is_none() {
                self.requeue(id);
            }
        }
    }

    /// Changes the policy and rules. A task that the new rules leave no device keeps the old ones.
    pub fn set_routing(&mut self, routing: Routing) {
        self.routing = routing;
        self.reroute();
    }

    /// Takes these devices out of use, and all others back. A task that has no other device keeps its drained
    /// ones, but a new task like it fails.
    pub fn set_drained(&mut self, devices: DeviceSet) {
        self.drained = devices;
        self.reroute();
    }

    /// Whether a device has been taken out of use by [`set_drained`](Self::set_drained).
    pub fn is_drained(&self, device: usize) -> bool {
        self.drained.contains(device)
    }

    fn reroute(&mut self) {
        for id in self.task_ids() {
            let allowed = self.allowed(&self.tasks[&id].task);
            if let Some(progress) = self.tasks.get_mut(&id).filter(|_| !allowed.is_empty()) {
                (progress.allowed, progress.remembered, progress.held) =
                    (allowed, Remembered::default(), None);
            }
            self.requeue(id);
        }
    }

    /// The devices that can run `task` and that the routing rules allow. They are drained ones only if there
    /// are no others.
    pub(super) fn allowed(&self, task: &Task) -> DeviceSet {
        let offered = (0..task.offers.len()).filter(|&device| task.offers[device].is_some()).collect();
        let allowed =
            self.routing.rule_for(task.name, task.size).map_or(offered, |(_, set)| set.and(offered));
        Some(allowed.without(self.drained)).filter(|in_use| !in_use.is_empty()).unwrap_or(allowed)
    }

    /// The failure of a task that is allowed no device.
    pub(super) fn rule_failure(&self, task: &Task) -> Failure {
        let rule = self.routing.rule_for(task.name, task.size);
        let (words, devices) =
            rule.map(|(position, set)| (self.routing.describe_rule(position), set)).unzip();
        Failure::Rule(words.unwrap_or_default(), devices.unwrap_or_default())
    }

    pub(super) fn fail(&mut self, id: TaskId, failure: Failure) {
        self.remove(id);
        self.decided.push_back(Decision::Fail(id, failure));
    }

    /// The tasks' ids in ascending order, so that the same events always give the same decisions.
    pub(super) fn task_ids(&self) -> Vec<TaskId> {
        let mut ids: Vec<_> = self.tasks.keys().copied().collect();
        ids.sort_unstable();
        ids
    }

    pub(super) fn requeue_all(&mut self) {
        for id in self.task_ids() {
            if let Some(progress) = self.tasks.get_mut(&id) {
                progress.remembered.builds_considered = None;
            }
            self.requeue(id);
        }
    }

    /// Puts a task at the back of its class in the queue. A task that has no units to hand out now stays
    /// out of the queue, and one that is complete or has no device left is ended.
    pub(super) fn requeue(&mut self, id: TaskId) {
        let Some(progress) = self.tasks.get(&id) else { return };
        if progress.pending.is_empty() && progress.in_flight == 0 {
            self.remove(id);
            return self.decided.push_back(Decision::Finish(id));
        }
        let devices = match progress.pending.first().map(|chunk| self.devices_for(progress, chunk)) {
            Some(Err(failure)) => return self.fail(id, failure),
            Some(Ok(devices)) => devices,
            None => DeviceSet::default(),
        };
        let Some(progress) = self.tasks.get_mut(&id) else { return };
        if let Some(position) = progress.position.take() {
            self.queue.remove(position);
        }
        if progress.available() > 0 {
            let (task, suspect) = (&progress.task, progress.pending[0].device_losses > 0);
            let rank = |device: usize| task.offers[device].map(|offer| offer.fallback_rank);
            let least_rank = devices.iter().filter_map(rank).min();
            let class = TaskClass {
                tenant: task.tenant,
                priority: task.priority,
                key: task.key,
                merge_key: task.merge_key.filter(|_| !suspect),
                devices,
                preferred: devices.filter(|device| rank(device) == least_rank),
                magnitude: (task.units as f64 * task.work_per_unit).log2() as i32,
                suspect,
            };
            progress.position = Some(self.queue.push(id, class));
        }
    }

    /// The devices that may run `chunk`, now or after a restart.
    fn devices_for(&self, progress: &TaskProgress, chunk: &Chunk) -> Result<DeviceSet, Failure> {
        let builds = &self.history.kinds[&progress.task.key].builds;
        let first = |set: DeviceSet| set.iter().next().unwrap_or(0);
        let buildable = progress.allowed.filter(|device| !matches!(builds[device], Build::Failed(_)));
        if let (true, Build::Failed(log)) = (buildable.is_empty(), &builds[first(progress.allowed)]) {
            return Err(Failure::Build(first(progress.allowed), log.clone()));
        }
        let alive = buildable.filter(|device| self.statuses[device].health != Health::Gone);
        if alive.is_empty() {
            return Err(Failure::DeviceGone(first(buildable)));
        }
        // The chunk's own count, below, stops one bad chunk. This count stops a long task from breaking a
        // device with each of its chunks in turn.
        let unharmed = alive.filter(|device| progress.records[device].losses < MAX_LOSSES_IN_A_ROW);
        let alive = if unharmed.is_empty() { alive } else { unharmed };
        let untried = alive.without(chunk.lost_on);
        let devices = match chunk.device_losses {
            0 => alive,
            // One device was lost under the chunk, which may not be the cause. It runs again alone,
            // elsewhere if it can.
            1 if untried.is_empty() => alive,
            1 => untried,
            // The chunk brought down a device that it had to itself. Only the host cannot be harmed by it.
            _ => untried.filter(|device| self.devices[device].kind == Kind::Host),
        };
        if devices.is_empty() { Err(Failure::Suspect(first(chunk.lost_on))) } else { Ok(devices) }
    }
}
