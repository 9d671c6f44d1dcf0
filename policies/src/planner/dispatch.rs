//! Offering the waiting tasks to the policy, and turning its choice into an order.

use smallvec::SmallVec;

use super::history::Build;
use super::load::SHORT;
use super::progress::Progress;
use super::queue::Class;
use super::{Decision, Health, Order, Planner, Running};
use crate::choose::{self, Candidate, Demand};
use crate::config::Strategy;
use crate::{Device, DeviceSet, Kind, Priority, Task, TaskId};

/// The most tasks that run as one.
const MERGED: usize = 64;

/// Seconds that a unit of `work` operations takes by the device's guessed speeds.
pub(super) fn nominal(device: &Device, index: usize, progress: &Progress, work: f64) -> f64 {
    let offer = progress.task.offers[index].unwrap_or_default();
    let moving = offer.traffic / progress.task.units as f64 / device.bandwidth;
    work.max(1.0) / (device.rate * offer.efficiency) + moving
}

impl Planner {
    /// The next thing to do, or nothing until the next event.
    pub fn next(&mut self, now: f64) -> Option<Decision> {
        if self.decided.is_empty() {
            self.dispatch(now);
        }
        self.decided.pop_front()
    }

    /// Starts the builds that `task` would start, without running it: at once or, if it is
    /// `repeated`, in the end. Returns the devices that must be told to build, and all those that the
    /// task would wait for.
    pub fn prepare(&mut self, task: Task, repeated: bool, now: f64) -> (Vec<usize>, DeviceSet) {
        let allowed = self.allowed(&task).filter(|device| self.slots[device].health == Health::Up);
        let density = task.work_per_unit * self.knowledge.get(task.key, &self.devices).work_factor;
        let progress = Progress::new(task.into(), allowed, density);
        let builds = &self.knowledge.kinds[&progress.task.key].builds;
        let buildable = allowed.filter(|device| !matches!(builds[device], Build::Failed(_)));
        let candidates = self.candidates(&progress, buildable, |_| false, now, Vec::new());
        let demand = Demand { remaining: progress.task.units, waiting: 1 };
        let wanted = self.builds_for(&progress, &candidates, demand, repeated);
        let started = self.start_builds(progress.task.key, &wanted, now);
        (started, wanted.into_iter().collect())
    }

    fn dispatch(&mut self, now: f64) {
        // Devices that are emptying for a suspect, and so take nothing from those behind it.
        let mut reserved = DeviceSet::default();
        for (rank, priority) in self.queue.priorities().enumerate() {
            // Urgent work need not wait for a chunk to end, unless it has had more than its share.
            let urgent = priority == Priority::High && rank == 0;
            let open: DeviceSet =
                (0..self.slots.len()).filter(|&device| self.has_room(device, urgent)).collect();
            let mut from = 0;
            while let Some((class, next)) = self.queue.class_from(priority, from).filter(|_| !open.is_empty())
            {
                from = next;
                if self.offer(&class, open.without(reserved), now) {
                    return;
                }
                if class.suspect {
                    class.devices.iter().for_each(|device| reserved.insert(device));
                }
            }
        }
    }

    fn has_room(&self, device: usize, urgent: bool) -> bool {
        let slot = &self.slots[device];
        let depth = self.devices[device].kind.depth() + f64::from(urgent);
        slot.health == Health::Up && slot.exclusive.is_none() && slot.load.places() < depth - 1e-6
    }

    /// Offers the first task of `class` to the policy. Returns whether that led to any decision.
    fn offer(&mut self, class: &Class, open: DeviceSet, now: f64) -> bool {
        let (waiting, Some(id)) = (self.queue.tasks(class).len(), self.queue.tasks(class).next()) else {
            return false;
        };
        if class.devices.and(open).is_empty() {
            return false;
        }
        let up = class.devices.filter(|device| self.slots[device].health == Health::Up);
        up.iter().for_each(|device| self.slots[device].load.advance(now));
        let (spare, progress) = (std::mem::take(&mut self.spare), &self.tasks[&id]);
        let together = if class.merge_key.is_some() { waiting.min(MERGED) } else { 1 };
        let demand = Demand { remaining: progress.remaining(), waiting: waiting.div_ceil(together) };
        let key = progress.task.key;
        let has_room =
            |device| open.contains(device) && !(class.suspect && self.slots[device].load.orders().len() > 0);
        let mut candidates = self.candidates(progress, up, has_room, now, spare);
        // Merged tasks share one launch, and each still brings its own work.
        candidates.iter_mut().for_each(|candidate| candidate.per_unit *= together as f64);

        // Again after each chunk, whose cost may show that the task is larger than was guessed.
        if progress.builds_considered != Some(up) && candidates.iter().any(|candidate| !candidate.ready) {
            // A build outlasts a task's last few units, so which device suits those does not matter.
            let whole = Demand { remaining: progress.task.units, ..demand };
            let wanted = self.builds_for(progress, &candidates, whole, false);
            let started = self.start_builds(key, &wanted, now);
            self.decided.extend(started.into_iter().map(|device| Decision::Build { device, task: id }));
        }
        let builds = &self.knowledge.kinds[&key].builds;
        candidates.retain(|candidate| candidate.ready || builds[candidate.device] != Build::Absent);
        let Some(progress) = self.tasks.get_mut(&id) else { return false };
        progress.builds_considered = Some(up);

        if self.routing.strategy.learns() {
            let ready = candidates.iter().filter(|c| c.ready).map(|c| c.device).collect();
            if progress.side.is_none_or(|(then, _)| then != ready) {
                progress.side = Some((ready, rivals_left_out(&candidates, demand, true)));
            }
            let left_out = progress.side.map(|(_, left_out)| left_out).unwrap_or_default();
            candidates.retain(|candidate| !left_out.contains(candidate.device));
            if class.merge_key.is_some() {
                keep_for_merging(&mut candidates);
            }
        }
        if let Some((device, units)) = choose::choose(&self.routing, &mut self.turns, &candidates, demand)
            && let Some(candidate) = candidates.iter().find(|candidate| candidate.device == device)
        {
            let units = units.min(progress.available());
            let mut orders = vec![self.order(class, candidate, units)];
            // Deciding costs more than a tiny task does, so its equals follow it, up to the device's share.
            // Priorities take turns by the order, which a run would upset.
            let alone = self.queue.priorities().all(|priority| priority == class.priority);
            let share = ((SHORT / candidate.time(units)) as usize).min(waiting / candidates.len());
            while alone && orders.len() < share && self.may_follow(id, units, class, device) {
                orders.push(self.order(class, candidate, units));
            }
            // Ahead of any failure that requeueing decided, which makes the router forget the task.
            orders.into_iter().rev().for_each(|order| self.decided.push_front(Decision::Run(order)));
        }
        self.spare = candidates;
        !self.decided.is_empty()
    }

    /// Whether the first task of `class` is just like `leader`, all of whose `units` went to `device`.
    fn may_follow(&self, leader: TaskId, units: u64, class: &Class, device: usize) -> bool {
        let is_plain = self.routing.strategy.learns() && class.merge_key.is_none() && !class.suspect;
        let leader = self.tasks.get(&leader).filter(|leader| leader.task.units == units);
        let Some(leader) = leader.filter(|_| is_plain && self.has_room(device, false)) else { return false };
        self.queue.tasks(class).next().map(|next| &self.tasks[&next]).is_some_and(|next| {
            next.task.units == units && next.available() == units && next.task.offers == leader.task.offers
        })
    }

    fn candidates(
        &self,
        progress: &Progress,
        devices: DeviceSet,
        has_room: impl Fn(usize) -> bool,
        now: f64,
        mut candidates: Vec<Candidate>,
    ) -> Vec<Candidate> {
        let known = &self.knowledge.kinds[&progress.task.key];
        let candidate = |device: usize| {
            let (offer, slot, cost) =
                (progress.task.offers[device]?, &self.slots[device], &known.costs[device]);
            let ready = !offer.needs_build || known.builds[device] == Build::Done;
            let building = match known.builds[device] {
                _ if ready => 0.0,
                Build::Running { since } => (slot.build_time - (now - since)).max((now - since) / 2.0),
                _ => slot.build_time,
            };
            let nominal = nominal(&self.devices[device], device, progress, progress.density.0);
            let record = progress.records[device];
            Some(Candidate {
                device,
                kind: self.devices[device].kind,
                offer,
                has_room: ready && has_room(device),
                ready,
                orders: slot.load.orders().len(),
                backlog: slot.load.backlog().max(building),
                launch: cost.launch(),
                per_unit: nominal * cost.slowness(),
                cautious_per_unit: nominal * cost.slowness().max(record.last_slowness),
                proven: record.proven,
            })
        };
        candidates.clear();
        candidates.extend(devices.iter().filter_map(candidate));
        let least = candidates.iter().map(|candidate| candidate.offer.fallback_rank).min();
        candidates.retain(|candidate| Some(candidate.offer.fallback_rank) == least);
        if self.routing.strategy == Strategy::Locality {
            let most = candidates.iter().map(|candidate| candidate.offer.resident).max();
            candidates.retain(|candidate| Some(candidate.offer.resident) == most);
        }
        candidates
    }

    fn builds_for(
        &self,
        progress: &Progress,
        candidates: &[Candidate],
        demand: Demand,
        repeated: bool,
    ) -> Vec<usize> {
        if !self.routing.strategy.learns() {
            return candidates.iter().filter(|c| !c.ready).map(|c| c.device).collect();
        }
        let left_out = rivals_left_out(candidates, demand, false);
        let spent = if repeated { f64::INFINITY } else { self.knowledge.kinds[&progress.task.key].spent };
        choose::worth_building(candidates, left_out, demand, spent)
    }

    /// Marks the builds on `devices` as running, and returns those that were not already.
    fn start_builds(&mut self, key: u128, devices: &[usize], now: f64) -> Vec<usize> {
        let builds = &mut self.knowledge.get(key, &self.devices).builds;
        let absent: Vec<_> =
            devices.iter().copied().filter(|&device| builds[device] == Build::Absent).collect();
        absent.iter().for_each(|&device| builds[device] = Build::Running { since: now });
        absent
    }

    fn order(&mut self, class: &Class, candidate: &Candidate, units: u64) -> Order {
        let (id, device) = (self.next_order, candidate.device);
        self.next_order += 1;
        let together = if class.merge_key.is_some() { MERGED } else { 1 };
        let tasks: SmallVec<[TaskId; 1]> = self.queue.tasks(class).take(together).collect();
        let (mut pieces, mut per_operation) = (SmallVec::<[_; 1]>::new(), 0.0);
        let mut whole_place = class.merge_key.is_some();
        for &task in &tasks {
            let Some(progress) = self.tasks.get_mut(&task) else { continue };
            per_operation = candidate.per_unit / progress.density.0.max(1.0);
            pieces.push((task, progress.take(units)));
            whole_place |= !progress.pending.is_empty();
            progress.used.insert(device);
            progress.builds_considered = None;
            self.requeue(task);
        }
        let expected = candidate.time(units);
        let breadth = (units as f64 / candidate.offer.min_saturating_units as f64).min(1.0);
        let slot = &mut self.slots[device];
        slot.load.start(id, expected, breadth, whole_place);
        slot.exclusive = class.suspect.then_some(id);
        let (priority, charged) = (class.priority, expected * breadth);
        self.queue.charge(priority, charged);
        let range = pieces[0].1.range.clone();
        self.running.insert(id, Running { device, pieces, priority, charged });
        let launch_work = candidate.kind.launch_limit() / per_operation;
        Order { id, device, tasks, range, launch_work }
    }
}

/// A task that waits for a faster GPU joins its next launch, at almost no cost. Sending it to the
/// CPU meanwhile would only take cores from the callers that keep the GPU fed.
fn keep_for_merging(candidates: &mut Vec<Candidate>) {
    let soon = |c: &&Candidate| c.kind.is_discrete() && c.ready && c.backlog < c.kind.chunk_time();
    let fastest = candidates.iter().filter(soon).map(|c| c.time(1)).fold(f64::INFINITY, f64::min);
    candidates.retain(|c| c.kind.is_discrete() || c.time(1) <= fastest);
}

/// The host and OpenCL on the CPU compete for the same cores, so a task gets one or the other.
/// Returns the losers. With `as_they_are`, a device that is still building does not compete.
fn rivals_left_out(candidates: &[Candidate], demand: Demand, as_they_are: bool) -> DeviceSet {
    let of_kind = |kind| candidates.iter().filter(move |candidate| candidate.kind == kind);
    if of_kind(Kind::Host).next().is_none() || of_kind(Kind::Cpu).next().is_none() {
        return DeviceSet::default();
    }
    let finish = |kind| {
        let competing = of_kind(kind).filter(|candidate| candidate.ready || !as_they_are);
        let idle: SmallVec<[_; 2]> =
            competing.map(|&candidate| Candidate { backlog: 0.0, ..candidate }).collect();
        choose::finish(&idle, demand)
    };
    let loser = if finish(Kind::Host) <= finish(Kind::Cpu) { Kind::Cpu } else { Kind::Host };
    of_kind(loser).map(|candidate| candidate.device).collect()
}
