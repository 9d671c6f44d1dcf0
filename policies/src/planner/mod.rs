//! The state of all waiting and running work. It is told what happened, and asked what to do next.

mod dispatch;
mod history;
mod load;
mod progress;
mod queue;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use foldhash::{HashMap, HashMapExt, HashSet};
use history::{Build, Knowledge};
use load::Load;
use progress::{Piece, Progress};
use queue::{Class, Queue};
use smallvec::SmallVec;

use crate::choose::{Candidate, Turns};
use crate::config::Routing;
use crate::{Device, DeviceSet, Kind, Priority, Task, TaskId};

/// Losses of a device in a row after which a task keeps off it, if it has any other.
const LOSSES: u8 = 3;

/// Identifies an order while a device holds it.
pub type OrderId = u64;

/// Work for one device.
#[derive(Clone, Debug, PartialEq)]
pub struct Order {
    /// For [`Planner::ended`].
    pub id: OrderId,
    /// The device's index.
    pub device: usize,
    /// One task, or several indivisible ones that are to run as one.
    pub tasks: SmallVec<[TaskId; 1]>,
    /// The units to run.
    pub range: Range<u64>,
    /// The most operations that one launch should do.
    pub launch_work: f64,
}

/// What the planner wants done.
#[derive(Clone, Debug, PartialEq)]
pub enum Decision {
    /// Run this order, and report with [`Planner::ended`].
    Run(Order),
    /// Build a task's code, and report with [`Planner::built`].
    Build {
        /// Where.
        device: usize,
        /// Whose code.
        task: TaskId,
    },
    /// The task has no units left, and the planner has forgotten it.
    Finish(TaskId),
    /// The task cannot finish, and the planner has forgotten it.
    Fail(TaskId, Failure),
}

/// Why a task cannot finish.
#[derive(Clone, Debug, PartialEq)]
pub enum Failure {
    /// The rules leave none of the devices that could run it.
    Rules,
    /// Its last device could not build it, and this is the log.
    Build(usize, Arc<str>),
    /// Even one unit does not fit in its last device's memory.
    OutOfMemory(usize),
    /// Its last device keeps failing to restart.
    DeviceGone(usize),
    /// Devices were lost under it again and again, this one among them.
    Suspect(usize),
}

/// How an order ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    /// Its results were delivered, after this many operations.
    Done(f64),
    /// It did not fit in the device's memory.
    OutOfMemory,
    /// It was given up through no fault of the device. Tasks that remain will run it again.
    Dropped,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Health {
    Up,
    /// Work waits for it if it has nowhere else to go.
    Restarting,
    /// Work does not wait for it.
    Gone,
}

#[derive(Debug)]
struct Slot {
    health: Health,
    load: Load,
    /// The order that must have the device to itself.
    exclusive: Option<OrderId>,
    /// Seconds that its last build took.
    build_time: f64,
}

#[derive(Debug)]
struct Running {
    device: usize,
    pieces: SmallVec<[(TaskId, Piece); 1]>,
    priority: Priority,
    /// The seconds that its priority was charged.
    charged: f64,
}

/// Decides which device runs which units of which task, and when.
#[derive(Debug)]
pub struct Planner {
    devices: Vec<Device>,
    slots: Vec<Slot>,
    routing: Routing,
    turns: Turns,
    knowledge: Knowledge,
    tasks: HashMap<TaskId, Box<Progress>>,
    last_added: Option<Rc<Task>>,
    queue: Queue,
    running: HashMap<OrderId, Running>,
    next_order: OrderId,
    decided: VecDeque<Decision>,
    /// Room for one decision's candidates, kept so that none needs to allocate.
    spare: Vec<Candidate>,
}

impl Planner {
    /// A planner with nothing to do, over at most [`MAX_DEVICES`](crate::MAX_DEVICES).
    pub fn new(devices: Vec<Device>, routing: Routing) -> Self {
        let slot = |_| Slot { health: Health::Up, load: Load::default(), exclusive: None, build_time: 1.0 };
        Self {
            slots: devices.iter().map(slot).collect(),
            turns: Turns::new(devices.len()),
            devices,
            routing,
            knowledge: Knowledge::default(),
            tasks: HashMap::new(),
            last_added: None,
            queue: Queue::default(),
            running: HashMap::new(),
            next_order: 0,
            decided: VecDeque::new(),
            spare: Vec::new(),
        }
    }

    /// Takes a task.
    pub fn add(&mut self, id: TaskId, task: Task) {
        let allowed = self.allowed(&task);
        if allowed.is_empty() {
            return self.decided.push_back(Decision::Fail(id, Failure::Rules));
        }
        let known = self.knowledge.get(task.key, &self.devices);
        known.tasks += 1;
        let density = task.work_per_unit * known.work_factor;
        let task = self.last_added.take().filter(|last| **last == task).unwrap_or_else(|| Rc::new(task));
        self.last_added = Some(task.clone());
        self.tasks.insert(id, Box::new(Progress::new(task, allowed, density)));
        self.requeue(id);
    }

    /// Forgets a task. Its orders still count until they have [`ended`](Self::ended).
    pub fn remove(&mut self, id: TaskId) {
        let Some(progress) = self.tasks.remove(&id) else { return };
        if let Some(place) = progress.place {
            self.queue.remove(place);
        }
        let known = self.knowledge.get(progress.task.key, &self.devices);
        known.tasks -= 1;
        progress.allowed.without(progress.used).iter().for_each(|device| known.costs[device].pass_over());
    }

    /// Notes that a stream's reader has taken the first `units`.
    pub fn read(&mut self, id: TaskId, units: u64) {
        if let Some(progress) = self.tasks.get_mut(&id) {
            progress.read = progress.read.max(units);
            if progress.place.is_none() {
                self.requeue(id);
            }
        }
    }

    /// Changes the policy and rules. A task that the new rules leave no device keeps the old ones.
    pub fn set_routing(&mut self, routing: Routing) {
        (self.routing, self.turns) = (routing, Turns::new(self.devices.len()));
        for id in self.task_ids() {
            let allowed = self.allowed(&self.tasks[&id].task);
            if let Some(progress) = self.tasks.get_mut(&id).filter(|_| !allowed.is_empty()) {
                (progress.allowed, progress.side, progress.builds_considered) = (allowed, None, None);
            }
            self.requeue(id);
        }
    }

    /// Notes the end of an order. One that [`lost`](Self::lost) has taken back is ignored.
    pub fn ended(&mut self, order: OrderId, outcome: Outcome, now: f64) {
        let Some(Running { device, pieces, priority, charged }) = self.running.remove(&order) else { return };
        let slot = &mut self.slots[device];
        slot.load.advance(now);
        let seconds = slot.load.end(order);
        self.queue.refund(priority, (charged - seconds).max(0.0));
        slot.exclusive.take_if(|exclusive| *exclusive == order);
        let merged = pieces.len() > 1;
        if let (true, Outcome::Done(work)) = (merged, outcome) {
            self.learn_merged(device, &pieces, work, seconds);
        }
        for (id, piece) in pieces {
            let Some(progress) = self.tasks.get_mut(&id) else { continue };
            progress.land(&piece);
            let units = piece.range.end - piece.range.start;
            match outcome {
                Outcome::Done(_) if merged => {}
                Outcome::Done(work) => {
                    let work = work.max(1.0);
                    let nominal =
                        dispatch::nominal(&self.devices[device], device, progress, work / units as f64);
                    let fill = progress.task.offers[device].map_or(1, |offer| offer.min_saturating_units);
                    let known = self.knowledge.get(progress.task.key, &self.devices);
                    let slowness = known.costs[device].observe(nominal * units.max(fill) as f64, seconds);
                    known.spent += seconds;
                    known.work_factor = work / units as f64 / progress.task.work_per_unit.max(1.0);
                    progress.learn(device, &piece.range, work, slowness);
                }
                Outcome::Dropped => progress.put_back(piece),
                Outcome::OutOfMemory => {
                    progress.put_back(piece);
                    let task = Rc::make_mut(&mut progress.task);
                    let offer = &mut task.offers[device];
                    match offer {
                        Some(_) if merged => task.merge_key = None,
                        Some(offer) if units > 1 => offer.max_units = offer.max_units.min(units / 2),
                        _ => {
                            *offer = None;
                            progress.allowed = progress.allowed.filter(|other| other != device);
                        }
                    }
                    if progress.allowed.is_empty() {
                        self.fail(id, Failure::OutOfMemory(device));
                    }
                }
            }
            self.requeue(id);
        }
    }

    /// Under steady load nearly every order is merged, and those must show that the CPU is slow and a
    /// build is worthwhile. A GPU's merged launch says little about a lone one.
    fn learn_merged(&mut self, device: usize, pieces: &[(TaskId, Piece)], work: f64, seconds: f64) {
        let Some(progress) = pieces.iter().find_map(|(id, _)| self.tasks.get(id)) else { return };
        let known = self.knowledge.get(progress.task.key, &self.devices);
        known.spent += seconds;
        if !self.devices[device].kind.is_discrete() {
            known.costs[device]
                .observe(dispatch::nominal(&self.devices[device], device, progress, work), seconds);
        }
    }

    /// Notes the end of a build, or the compiler's log if it failed.
    pub fn built(&mut self, device: usize, key: u128, result: Result<(), Arc<str>>, now: f64) {
        let build = &mut self.knowledge.get(key, &self.devices).builds[device];
        if let Build::Running { since } = *build {
            self.slots[device].build_time = now - since;
        }
        let failed = result.is_err();
        *build = result.map_or_else(Build::Failed, |()| Build::Done);
        if failed {
            self.requeue_all();
        }
    }

    /// Sets a device aside and takes back the orders that `reclaim` agrees to. The others have
    /// ended already, and will be reported.
    pub fn lost(&mut self, device: usize, mut reclaim: impl FnMut(OrderId) -> bool, now: f64) {
        self.slots[device].health = Health::Restarting;
        for known in self.knowledge.kinds.values_mut() {
            known.builds[device] = Build::Absent;
        }
        let mut struck = HashSet::default();
        for order in self.slots[device].load.orders().filter(|&order| reclaim(order)).collect::<Vec<_>>() {
            let Some(running) = self.running.get_mut(&order) else { continue };
            for (id, mut piece) in running.pieces.drain(..) {
                let Some(progress) = self.tasks.get_mut(&id) else { continue };
                progress.land(&piece);
                if struck.insert(id) {
                    progress.records[device].losses = progress.records[device].losses.saturating_add(1);
                }
                piece.strikes += 1;
                piece.lost_on.insert(device);
                progress.put_back(piece);
            }
            self.ended(order, Outcome::Dropped, now);
        }
        self.requeue_all();
    }

    /// Stops waiting for a device that keeps failing to restart.
    pub fn gone(&mut self, device: usize) {
        self.slots[device].health = Health::Gone;
        self.requeue_all();
    }

    /// Takes a device back into use.
    pub fn restored(&mut self, device: usize) {
        self.slots[device].health = Health::Up;
        self.requeue_all();
    }

    /// Seconds for which a device has had work.
    pub fn busy(&mut self, device: usize, now: f64) -> f64 {
        self.slots[device].load.advance(now);
        self.slots[device].load.busy
    }

    /// How many tasks have no order on any device.
    pub fn waiting(&self) -> usize {
        self.tasks.values().filter(|progress| progress.in_flight == 0).count()
    }

    /// Whether nothing is left but streams whose readers are behind.
    pub fn waits_only_for_readers(&self) -> bool {
        self.running.is_empty() && self.queue.priorities().next().is_none()
    }

    fn allowed(&self, task: &Task) -> DeviceSet {
        let offered = (0..task.offers.len()).filter(|&device| task.offers[device].is_some()).collect();
        self.routing.narrow(task.name, task.size, offered)
    }

    fn fail(&mut self, id: TaskId, failure: Failure) {
        self.remove(id);
        self.decided.push_back(Decision::Fail(id, failure));
    }

    /// In a fixed order, so that the same events always give the same decisions.
    fn task_ids(&self) -> Vec<TaskId> {
        let mut ids: Vec<_> = self.tasks.keys().copied().collect();
        ids.sort_unstable();
        ids
    }

    fn requeue_all(&mut self) {
        for id in self.task_ids() {
            if let Some(progress) = self.tasks.get_mut(&id) {
                progress.builds_considered = None;
            }
            self.requeue(id);
        }
    }

    /// Puts a task at the back of its class, or leaves it out of the queue while it has nothing to
    /// hand out, or ends it.
    fn requeue(&mut self, id: TaskId) {
        let Some(progress) = self.tasks.get(&id) else { return };
        if progress.pending.is_empty() && progress.in_flight == 0 {
            self.remove(id);
            return self.decided.push_back(Decision::Finish(id));
        }
        let devices = match progress.pending.first().map(|piece| self.devices_for(progress, piece)) {
            Some(Err(failure)) => return self.fail(id, failure),
            Some(Ok(devices)) => devices,
            None => DeviceSet::default(),
        };
        let Some(progress) = self.tasks.get_mut(&id) else { return };
        if let Some(place) = progress.place.take() {
            self.queue.remove(place);
        }
        if progress.available() > 0 {
            let (task, suspect) = (&progress.task, progress.pending[0].strikes > 0);
            let class = Class {
                priority: task.priority,
                key: task.key,
                merge_key: task.merge_key.filter(|_| !suspect),
                devices,
                magnitude: (task.units as f64 * task.work_per_unit).log2() as i32,
                suspect,
            };
            progress.place = Some(self.queue.push(id, class));
        }
    }

    /// The devices that may run `piece`, now or after a restart.
    fn devices_for(&self, progress: &Progress, piece: &Piece) -> Result<DeviceSet, Failure> {
        let builds = &self.knowledge.kinds[&progress.task.key].builds;
        let first = |set: DeviceSet| set.iter().next().unwrap_or(0);
        let buildable = progress.allowed.filter(|device| !matches!(builds[device], Build::Failed(_)));
        if let (true, Build::Failed(log)) = (buildable.is_empty(), &builds[first(progress.allowed)]) {
            return Err(Failure::Build(first(progress.allowed), log.clone()));
        }
        let alive = buildable.filter(|device| self.slots[device].health != Health::Gone);
        if alive.is_empty() {
            return Err(Failure::DeviceGone(first(buildable)));
        }
        // Strikes stop one piece. This stops a long task from breaking a device with each of its pieces.
        let unharmed = alive.filter(|device| progress.records[device].losses < LOSSES);
        let alive = if unharmed.is_empty() { alive } else { unharmed };
        let untried = alive.without(piece.lost_on);
        let devices = match piece.strikes {
            0 => alive,
            // It may have been a bystander, so it runs alone, elsewhere if it can.
            1 if untried.is_empty() => alive,
            1 => untried,
            // It brought down a device that it had to itself. Only the host cannot be harmed.
            _ => untried.filter(|device| self.devices[device].kind == Kind::Host),
        };
        if devices.is_empty() { Err(Failure::Suspect(first(piece.lost_on))) } else { Ok(devices) }
    }
}
