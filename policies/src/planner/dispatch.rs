//! Offering the waiting tasks to the placement policy, and turning its choices into work orders.

use smallvec::SmallVec;

use super::candidates::{excluded_cpu_devices, prefer_merging_on_gpu};
use super::decision::{Decision, WorkOrder};
use super::history::Build;
use super::load::SHORT_ORDER_SECONDS;
use super::queue::TaskClass;
use super::state::{Health, Planner, RunningOrder};
use crate::choose::{self, Candidate, Demand};
use crate::{DeviceSet, Priority, TaskId};

/// The most tasks that are merged into one work order.
const MAX_MERGED_TASKS: usize = 64;

impl Planner {
    /// The next decision to carry out, or `None` until the planner is told of another event.
    pub fn next(&mut self, now: f64) -> Option<Decision> {
        if self.decided.is_empty() {
            self.dispatch(now);
        }
        self.decided.pop_front()
    }

    /// Offers the waiting classes of task to the policy, by priority and age, until one leads to a
    /// decision.
    fn dispatch(&mut self, now: f64) {
        // Devices that are emptying so that a suspect chunk, under which a device was lost, can run alone.
        // Classes behind that chunk get none of them.
        let mut reserved = DeviceSet::default();
        for (rank, priority) in self.queue.priorities().enumerate() {
            // High-priority work need not wait for a chunk to end, unless it has had more than its share of
            // time.
            let urgent = priority == Priority::High && rank == 0;
            let free: DeviceSet =
                (0..self.statuses.len()).filter(|&device| self.has_capacity(device, urgent)).collect();
            let mut from = 0;
            while let Some((class, next)) = self.queue.class_from(priority, from).filter(|_| !free.is_empty())
            {
                from = next;
                if self.offer_to_policy(&class, free.without(reserved), now) {
                    return;
                }
                if class.suspect {
                    class.devices.iter().for_each(|device| reserved.insert(device));
                }
            }
        }
    }

    /// Whether the device can take another work order. Urgent work may use one extra pipeline slot.
    fn has_capacity(&self, device: usize, urgent: bool) -> bool {
        let status = &self.statuses[device];
        let pipeline_depth = self.devices[device].kind.pipeline_depth() + f64::from(urgent);
        status.health == Health::Up
            && status.exclusive.is_none()
            && status.load.slots_used() < pipeline_depth - 1e-6
    }

    /// Offers the first task of `class` to the policy. Returns whether that led to any decision.
    fn offer_to_policy(&mut self, class: &TaskClass, free: DeviceSet, now: f64) -> bool {
        let (waiting, Some(id)) = (self.queue.tasks(class).len(), self.queue.tasks(class).next()) else {
            return false;
        };
        if class.devices.and(free).is_empty() {
            return false;
        }
        let up = class.devices.filter(|device| self.statuses[device].health == Health::Up);
        up.iter().for_each(|device| self.statuses[device].load.advance(now));
        let (candidate_buffer, progress) = (std::mem::take(&mut self.candidate_buffer), &self.tasks[&id]);
        let merge_count = if class.merge_key.is_some() { waiting.min(MAX_MERGED_TASKS) } else { 1 };
        let demand = Demand { remaining: progress.remaining(), waiting: waiting.div_ceil(merge_count) };
        let key = progress.task.key;
        let has_capacity = |device| {
            free.contains(device) && !(class.suspect && self.statuses[device].load.orders().len() > 0)
        };
        let mut candidates = self.candidates(progress, up, has_capacity, now, candidate_buffer);
        // Merged tasks share one launch, but each brings its own work.
        candidates.iter_mut().for_each(|candidate| candidate.per_unit *= merge_count as f64);

        // Builds are considered again after each chunk, whose cost may show that the task is larger than
        // estimated.
        if progress.builds_considered != Some(up) && candidates.iter().any(|candidate| !candidate.ready) {
            // Judged by the whole task: a build outlasts the last few units, so the best device for those
            // does not matter.
            let whole_task = Demand { remaining: progress.task.units, ..demand };
            let wanted = self.wanted_builds(progress, &candidates, whole_task, false);
            let started = self.start_builds(key, &wanted, now);
            self.decided.extend(started.into_iter().map(|device| Decision::Build { device, task: id }));
        }
        let builds = &self.history.kinds[&key].builds;
        candidates.retain(|candidate| candidate.ready || builds[candidate.device] != Build::Absent);
        let Some(progress) = self.tasks.get_mut(&id) else { return false };
        progress.builds_considered = Some(up);

        if self.routing.strategy.learns() {
            let ready = candidates.iter().filter(|c| c.ready).map(|c| c.device).collect();
            if progress.cpu_choice.is_none_or(|(then, _)| then != ready) {
                progress.cpu_choice = Some((ready, excluded_cpu_devices(&candidates, demand, true)));
            }
            let excluded = progress.cpu_choice.map(|(_, excluded)| excluded).unwrap_or_default();
            candidates.retain(|candidate| !excluded.contains(candidate.device));
            if class.merge_key.is_some() {
                prefer_merging_on_gpu(&mut candidates);
            }
        }
        if let Some((device, units)) =
            choose::choose(&self.routing, &mut self.round_robin, &candidates, demand)
            && let Some(candidate) = candidates.iter().find(|candidate| candidate.device == device)
        {
            let units = units.min(progress.available());
            let mut orders = vec![self.make_order(class, candidate, units)];
            // A decision costs more than a tiny task does, so identical tasks behind this one go to the
            // same device, up to that device's share. Not while other priorities wait: they take turns by
            // work order, and a run of orders would upset their shares.
            let alone = self.queue.priorities().all(|priority| priority == class.priority);
            let share =
                ((SHORT_ORDER_SECONDS / candidate.time(units)) as usize).min(waiting / candidates.len());
            while alone && orders.len() < share && self.can_reuse_decision(id, units, class, device) {
                orders.push(self.make_order(class, candidate, units));
            }
            // The work orders go ahead of any failure that requeueing has decided, because a failure makes
            // the router forget the task.
            orders.into_iter().rev().for_each(|order| self.decided.push_front(Decision::Run(order)));
        }
        self.candidate_buffer = candidates;
        !self.decided.is_empty()
    }

    /// Whether the next task of `class` may go to `device` with no new decision, because it is identical to
    /// `leader`, all of whose `units` just went there.
    fn can_reuse_decision(&self, leader: TaskId, units: u64, class: &TaskClass, device: usize) -> bool {
        let is_plain = self.routing.strategy.learns() && class.merge_key.is_none() && !class.suspect;
        let leader = self.tasks.get(&leader).filter(|leader| leader.task.units == units);
        let Some(leader) = leader.filter(|_| is_plain && self.has_capacity(device, false)) else {
            return false;
        };
        self.queue.tasks(class).next().map(|next| &self.tasks[&next]).is_some_and(|next| {
            next.task.units == units && next.available() == units && next.task.offers == leader.task.offers
        })
    }

    /// Makes a work order of `units` from the first task of `class`, or of several tasks if the class
    /// merges.
    fn make_order(&mut self, class: &TaskClass, candidate: &Candidate, units: u64) -> WorkOrder {
        let (id, device) = (self.next_order, candidate.device);
        self.next_order += 1;
        let merge_count = if class.merge_key.is_some() { MAX_MERGED_TASKS } else { 1 };
        let tasks: SmallVec<[TaskId; 1]> = self.queue.tasks(class).take(merge_count).collect();
        let (mut chunks, mut per_operation) = (SmallVec::<[_; 1]>::new(), 0.0);
        let mut whole_slot = class.merge_key.is_some();
        for &task in &tasks {
            let Some(progress) = self.tasks.get_mut(&task) else { continue };
            per_operation = candidate.per_unit / progress.unit_work.0.max(1.0);
            chunks.push((task, progress.take(units)));
            whole_slot |= !progress.pending.is_empty();
            progress.used.insert(device);
            progress.builds_considered = None;
            self.requeue(task);
        }
        let expected = candidate.time(units);
        let occupancy = (units as f64 / candidate.offer.min_saturating_units as f64).min(1.0);
        let status = &mut self.statuses[device];
        status.load.start(id, expected, occupancy, whole_slot);
        status.exclusive = class.suspect.then_some(id);
        let (priority, charged) = (class.priority, expected * occupancy);
        self.queue.charge(priority, charged);
        let range = chunks[0].1.range.clone();
        self.running.insert(id, RunningOrder { device, chunks, priority, charged });
        let launch_work = candidate.kind.max_launch_seconds() / per_operation;
        WorkOrder { id, device, tasks, range, launch_work }
    }
}
