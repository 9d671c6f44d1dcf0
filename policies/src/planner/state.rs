//! The planner's data. The sibling modules extend [`Planner`] with its operations.

use std::collections::VecDeque;
use std::rc::Rc;

use foldhash::{HashMap, HashMapExt};
use smallvec::SmallVec;

use super::decision::{Decision, OrderId};
use super::history::History;
use super::load::Load;
use super::progress::{Chunk, TaskProgress};
use super::queue::Queue;
use crate::choose::{Candidate, RoundRobin};
use crate::config::Routing;
use crate::{Device, Priority, Task, TaskId};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Health {
    Up,
    /// The device failed and is restarting. Work that has no other device waits for it.
    Restarting,
    /// The device keeps failing to restart, and work no longer waits for it.
    Gone,
}

/// What the planner tracks of one device.
#[derive(Debug)]
pub(super) struct DeviceStatus {
    pub(super) health: Health,
    pub(super) load: Load,
    /// A work order that must have the device to itself, because a device was lost under its chunk before.
    pub(super) exclusive: Option<OrderId>,
    /// Seconds that the device's last build took, as the estimate for its next.
    pub(super) build_time: f64,
}

/// A work order that a device holds.
#[derive(Debug)]
pub(super) struct RunningOrder {
    pub(super) device: usize,
    pub(super) chunks: SmallVec<[(TaskId, Chunk); 1]>,
    pub(super) priority: Priority,
    /// The seconds of device time that the order's priority was charged in advance.
    pub(super) charged: f64,
}

/// Decides which device runs which units of which task, and when.
#[derive(Debug)]
pub struct Planner {
    pub(super) devices: Vec<Device>,
    /// The status of each of `devices`.
    pub(super) statuses: Vec<DeviceStatus>,
    pub(super) routing: Routing,
    pub(super) round_robin: RoundRobin,
    pub(super) history: History,
    pub(super) tasks: HashMap<TaskId, Box<TaskProgress>>,
    /// The latest task's description, which the next task shares if it is equal.
    pub(super) last_added: Option<Rc<Task>>,
    pub(super) queue: Queue,
    pub(super) running: HashMap<OrderId, RunningOrder>,
    pub(super) next_order: OrderId,
    /// Decisions that [`Planner::next`] has yet to hand out.
    pub(super) decided: VecDeque<Decision>,
    /// The allocation for one decision's candidates, kept so that no decision needs to allocate.
    pub(super) candidate_buffer: Vec<Candidate>,
}

impl Planner {
    /// A planner with no tasks, over at most [`MAX_DEVICES`](crate::MAX_DEVICES) devices.
    pub fn new(devices: Vec<Device>, routing: Routing) -> Self {
        let status =
            |_| DeviceStatus { health: Health::Up, load: Load::default(), exclusive: None, build_time: 1.0 };
        Self {
            statuses: devices.iter().map(status).collect(),
            round_robin: RoundRobin::new(devices.len()),
            devices,
            routing,
            history: History::default(),
            tasks: HashMap::new(),
            last_added: None,
            queue: Queue::default(),
            running: HashMap::new(),
            next_order: 0,
            decided: VecDeque::new(),
            candidate_buffer: Vec::new(),
        }
    }

    /// Seconds for which a device has had work.
    pub fn busy(&mut self, device: usize, now: f64) -> f64 {
        self.statuses[device].load.advance(now);
        self.statuses[device].load.busy
    }

    /// The number of tasks that have no work order on any device.
    pub fn waiting(&self) -> usize {
        self.tasks.values().filter(|progress| progress.in_flight == 0).count()
    }

    /// Whether nothing is left but streams that wait for their readers.
    pub fn waits_only_for_readers(&self) -> bool {
        self.running.is_empty() && self.queue.priorities().next().is_none()
    }
}
