//! What is known about each kind of task: its builds and its measured costs.

use std::sync::Arc;

use foldhash::HashMap;

use crate::Device;
use crate::cost::Cost;

/// Kinds of task remembered. A service that compiles a new model for each request stays bounded.
const REMEMBERED: usize = 1024;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Build {
    Absent,
    Running { since: f64 },
    Done,
    Failed(Arc<str>),
}

#[derive(Debug)]
pub(super) struct Known {
    pub(super) costs: Vec<Cost>,
    pub(super) builds: Vec<Build>,
    /// The measured work of a unit over the guessed work.
    pub(super) work_factor: f64,
    /// Seconds that devices have spent on such tasks.
    pub(super) spent: f64,
    /// Tasks of this kind in the planner.
    pub(super) tasks: usize,
    last_used: u64,
}

#[derive(Debug, Default)]
pub(super) struct Knowledge {
    pub(super) kinds: HashMap<u128, Known>,
    clock: u64,
}

impl Knowledge {
    pub(super) fn get(&mut self, key: u128, devices: &[Device]) -> &mut Known {
        self.clock += 1;
        if self.kinds.len() >= REMEMBERED && !self.kinds.contains_key(&key) {
            let unused = self.kinds.iter().filter(|(_, known)| known.tasks == 0);
            if let Some((&oldest, _)) = unused.min_by_key(|(_, known)| known.last_used) {
                self.kinds.remove(&oldest);
            }
        }
        let known = self.kinds.entry(key).or_insert_with(|| Known {
            costs: devices.iter().map(|device| Cost::new(device.launch)).collect(),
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
