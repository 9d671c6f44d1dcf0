//! Offering a waiting task to the placement policy, and turning its choices into work orders.

use std::cell::Cell;

use smallvec::SmallVec;

use super::classes::ClassIndex;
use super::decision::{Decision, WorkOrder};
use super::load::SHORT_ORDER_SECONDS;
use super::state::{Health, Lateness, Planner, RunningOrder};
use crate::choose::{Candidate, Demand, Request, Verdict};
use crate::{DeviceSet, TaskId, Ticket};

/// The most tasks that are merged into one work order.
const MAX_MERGED_TASKS: usize = 64;

/// What came of offering a task to the policy.
pub(super) enum Offered {
    /// There are decisions to hand out.
    Decided,
    /// The task waits for room or for a build.
    Waits,
    /// The policy holds the task back.
    Held,
}

impl Planner {
    /// Offers the first task of a class to the policy.
    pub(super) fn offer_to_policy(&mut self, index: ClassIndex, free: DeviceSet, now: f64) -> Offered {
        let queued = &self.queue.classes[index];
        let (class, waiting) = (queued.class, queued.len());
        let Some((id, mut sequence)) = queued.tasks().next().zip(queued.first_sequence()) else {
            return Offered::Waits;
        };
        if class.devices.and(free).is_empty() {
            return Offered::Waits;
        }
        let up = class.devices.filter(|device| self.statuses[device].health == Health::Up);
        up.iter().for_each(|device| self.statuses[device].load.advance(now));
        let (candidate_buffer, progress) = (std::mem::take(&mut self.candidate_buffer), &self.tasks[&id]);
        let merge_count = if class.merge_key.is_some() { waiting.min(MAX_MERGED_TASKS) } else { 1 };
        let demand = Demand { remaining: progress.remaining(), waiting: waiting.div_ceil(merge_count) };
        let has_capacity = |device| {
            free.contains(device) && !(class.suspect && self.statuses[device].load.orders().len() > 0)
        };
        let mut candidates = self.candidates(progress, up, has_capacity, now, candidate_buffer);
        // Merged tasks share one launch, but each brings its own work.
        candidates.iter_mut().for_each(|candidate| candidate.per_unit *= merge_count as f64);

        let remembered = Cell::new(progress.remembered);
        let answer = self.routing.policy.ask(&Request {
            task: &progress.task,
            demand,
            inventory: &self.devices,
            candidates: &candidates,
            shown: candidates.iter().map(|candidate| candidate.device).collect(),
            is_mergeable: class.merge_key.is_some(),
            spent: self.history.kinds[&class.key].spent,
            now,
            remembered: &remembered,
        });
        let Some(progress) = self.tasks.get_mut(&id) else { return Offered::Waits };
        let (verdict, builds) = match answer {
            Ok((verdict, builds)) => (verdict, builds.without(progress.builds_wanted)),
            Err(cause) => {
                self.fail_for_policy(id, cause);
                return Offered::Decided;
            }
        };
        (progress.remembered, progress.builds_wanted) = (remembered.get(), progress.builds_wanted.or(builds));
        let (ticket, available) = (progress.task.ticket(id), progress.available());
        self.queue_builds(ticket, class.key, builds);
        if let Verdict::Hold = verdict {
            self.hold(id, now);
        }
        if let Verdict::Run(position, units) = verdict {
            let (candidate, units) = (&candidates[position], units.min(available));
            let (device, usable) = (candidate.device, candidates.iter().filter(|c| c.ready).count());
            self.make_order(index, candidate, units, 0, now);
            // A decision costs more than a tiny task does, so identical tasks behind this one go to the
            // same device, up to that device's share. Not while other tenants or priorities wait: they take
            // turns by work order, and a run of orders would upset their shares.
            let share = ((SHORT_ORDER_SECONDS / candidate.time(units)) as usize).min(waiting / usable);
            if share > 1 && self.queue.is_alone(index, &class) {
                for made in 1..share {
                    if !self.can_reuse_decision(id, units, index, device)
                        || self.queue.has_earlier_of_its_kind(index, sequence)
                    {
                        break;
                    }
                    sequence = self.queue.classes[index].first_sequence().unwrap_or(sequence);
                    self.make_order(index, candidate, units, made, now);
                }
            }
        }
        self.candidate_buffer = candidates;
        match verdict {
            _ if !self.decided.is_empty() => Offered::Decided,
            Verdict::Hold => Offered::Held,
            _ => Offered::Waits,
        }
    }

    /// Whether the next task of a class may go to `device` with no new decision, because it is identical to
    /// `leader`, all of whose `units` just went there.
    fn can_reuse_decision(&self, leader: TaskId, units: u64, index: ClassIndex, device: usize) -> bool {
        let queued = &self.queue.classes[index];
        let class = &queued.class;
        let is_plain = self.routing.strategy.learns() && class.merge_key.is_none() && !class.suspect;
        let leader = self.tasks.get(&leader).filter(|leader| leader.task.units == units);
        let Some(leader) = leader.filter(|_| is_plain && self.has_capacity(device, 0.0)) else {
            return false;
        };
        queued.tasks().next().map(|next| &self.tasks[&next]).is_some_and(|next| {
            next.task.units == units && next.available() == units && next.task.offers == leader.task.offers
        })
    }

    /// Decides on a work order of `units` from the first task of a class, or of several tasks if the class
    /// merges. It follows the `made` orders of the same round.
    fn make_order(&mut self, index: ClassIndex, candidate: &Candidate, units: u64, made: usize, now: f64) {
        let (id, device, class) = (self.next_order, candidate.device, self.queue.classes[index].class);
        let merge_count = if class.merge_key.is_some() { MAX_MERGED_TASKS } else { 1 };
        let mut tasks = SmallVec::<[TaskId; 1]>::new();
        self.queue.classes[index].tasks().take(merge_count).for_each(|task| tasks.push(task));
        let (mut chunks, mut launch_work, mut lateness) = (SmallVec::<[_; 1]>::new(), 0.0, None);
        let mut whole_slot = class.merge_key.is_some();
        // The policies that do not learn promise fixed shares, whatever the devices' speeds.
        let may_back_up = self.routing.strategy.learns() && tasks.len() == 1 && !class.suspect;
        for &task in &tasks {
            let Some(progress) = self.tasks.get_mut(&task) else { continue };
            launch_work = candidate.launch_work(progress.unit_work.0);
            if may_back_up && progress.task.repeatable && progress.allowed.iter().nth(1).is_some() {
                lateness = Some(Lateness::new(&progress.task, candidate, units, now));
            }
            chunks.push((task, progress.take(units)));
            whole_slot |= !progress.pending.is_empty();
            progress.used.insert(device);
            (progress.remembered.builds_considered, progress.held) = (None, None);
            match progress.position.take_if(|_| progress.pending.is_empty()) {
                Some(position) => self.queue.remove(position),
                None => self.requeue(task),
            }
        }
        let ticket = Ticket { tenant: class.tenant, priority: class.priority, task: tasks[0] };
        let (running, range) =
            (self.start_order(ticket, candidate, units, whole_slot, now), chunks[0].1.range.clone());
        let status = &mut self.statuses[device];
        let run = |(key, run): (u128, usize)| if key == class.key { run.saturating_add(1) } else { 1 };
        status.latest_kind = Some((class.key, status.latest_kind.map_or(usize::MAX, run)));
        status.exclusive = class.suspect.then_some(id);
        self.earliest_late =
            lateness.map_or(self.earliest_late, |times| times.late_at.min(self.earliest_late));
        let is_timed = running.is_timed;
        self.running.insert(id, RunningOrder { chunks, lateness, ..running });
        // Work orders go ahead of any failure that requeueing has decided, because a failure makes the router
        // forget the task.
        let order = WorkOrder { id, device, tasks, range, launch_work, backup_of: None, is_timed };
        self.decided.insert(made, Decision::Run(order));
    }

    /// Adds the work order `next_order` to the candidate's load, and charges for it. The order has no chunks
    /// yet.
    pub(super) fn start_order(
        &mut self,
        ticket: Ticket,
        candidate: &Candidate,
        units: u64,
        whole_slot: bool,
        now: f64,
    ) -> RunningOrder {
        let (device, expected) = (candidate.device, candidate.time(units));
        let occupancy = (units as f64 / candidate.offer.min_saturating_units as f64).min(1.0);
        let (status, charged) = (&mut self.statuses[device], expected * occupancy);
        let slots = status.load.start(self.next_order, expected, occupancy, whole_slot);
        let is_timed =
            status.meter.start(&self.queue.shares, (self.next_order, ticket.tenant), (charged, slots), now);
        self.next_order += 1;
        self.queue.charge(ticket, charged);
        let (chunks, measured, lateness, backup) = Default::default();
        RunningOrder { device, chunks, ticket, charged, is_timed, measured, lateness, backup }
    }
}
