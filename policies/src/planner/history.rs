//! The history of each kind of task: its builds and its measured costs. Tasks are of one kind if their
//! [`Task::key`](crate::Task::key) is equal.

use std::sync::Arc;

use foldhash::HashMap;

use crate::cost::CostModel;
use crate::{Device, Offer};

/// The most kinds of task remembered, so that a service that compiles a new model for each request stays
/// bounded. A device keeps about as many programs, so a build remembered as done is still there.
const MAX_KINDS: usize = 128;

/// The state of one kind of task's code on one device. A failed build holds the compiler's log.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Build {
    Absent,
    Running { since: f64 },
    Done,
    Failed(Arc<str>),
}

impl Build {
    /// Whether a device that made `offer`, and has this build, can run the task now.
    pub(super) fn is_ready_for(&self, offer: &Offer) -> bool {
        !offer.needs_build || *self == Self::Done
    }
}

#[derive(Debug)]
pub(super) struct KindHistory {
    /// The cost model for each device.
    pub(super) costs: Vec<CostModel>,
    /// The state of the build on each device.
    pub(super) builds: Vec<Build>,
    /// The measured operations in a unit, divided by the task's own estimate.
    pub(super) work_factor: f64,
    /// Seconds that devices have spent on tasks of this kind.
    pub(super) spent: f64,
    /// The number of tasks of this kind in the planner. While there are any, the kind is not forgotten.
    pub(super) tasks: usize,
    last_used: u64,
}

#[derive(Debug, Default)]
pub(super) struct History {
    pub(super) kinds: HashMap<u128, KindHistory>,
    /// Counts look-ups, to tell which kind was used least recently.
    clock: u64,
}

impl History {
    /// The history of the kind `key`. A new kind may displace the least recently used ones that have no
    /// tasks.
    pub(super) fn get(&mut self, key: u128, devices: &[Device]) -> &mut KindHistory {
        self.clock += 1;
        if self.kinds.len() >= MAX_KINDS && !self.kinds.contains_key(&key) {
            let unused = self.kinds.iter().filter(|(_, known)| known.tasks == 0);
            let mut unused: Vec<_> = unused.map(|(&key, known)| (known.last_used, key)).collect();
            unused.sort_unstable();
            let excess = self.kinds.len() + 1 - MAX_KINDS;
            unused.iter().take(excess).for_each(|(_, key)| _ = self.kinds.remove(key));
        }
        let known = self.kinds.entry(key).or_insert_with(|| KindHistory {
            costs: devices.iter().map(|device| CostModel::new(device.launch)).collect(),
            builds: vec![Build::Absent; devices.len()],
            work_factor: 1.0,
            spent: 0.0,
            tasks: 0,
            last_used: 0,
        });
        known.last_used = self.clock;
        known
    }
}
