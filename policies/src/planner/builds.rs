//! Deciding which devices build a task's code, and when.

use super::candidates::excluded_cpu_devices;
use super::history::Build;
use super::progress::TaskProgress;
use super::state::{Health, Planner};
use crate::choose::{self, Candidate, Demand};
use crate::{DeviceSet, Task};

impl Planner {
    /// Starts the builds that `task` would start, without running it: those that one run would start or, if
    /// it is `repeated`, those that many runs would. Returns the devices that must be told to build, and
    /// the set of all devices whose builds the caller should wait for.
    pub fn prepare(&mut self, task: Task, repeated: bool, now: f64) -> (Vec<usize>, DeviceSet) {
        let allowed = self.allowed(&task).filter(|device| self.statuses[device].health == Health::Up);
        let unit_work = task.work_per_unit * self.history.get(task.key, &self.devices).work_factor;
        let progress = TaskProgress::new(task.into(), allowed, unit_work);
        let builds = &self.history.kinds[&progress.task.key].builds;
        let buildable = allowed.filter(|device| !matches!(builds[device], Build::Failed(_)));
        let candidates = self.candidates(&progress, buildable, |_| false, now, Vec::new());
        let demand = Demand { remaining: progress.task.units, waiting: 1 };
        let wanted = self.wanted_builds(&progress, &candidates, demand, repeated);
        let started = self.start_builds(progress.task.key, &wanted, now);
        (started, wanted.into_iter().collect())
    }

    /// The candidates that should build the task's code, by the current policy.
    pub(super) fn wanted_builds(
        &self,
        progress: &TaskProgress,
        candidates: &[Candidate],
        demand: Demand,
        repeated: bool,
    ) -> Vec<usize> {
        if !self.routing.strategy.learns() {
            return candidates.iter().filter(|c| !c.ready).map(|c| c.device).collect();
        }
        let excluded = excluded_cpu_devices(candidates, demand, false);
        let spent = if repeated { f64::INFINITY } else { self.history.kinds[&progress.task.key].spent };
        choose::worth_building(candidates, excluded, demand, spent)
    }

    /// Marks the builds on `devices` as running, and returns the devices whose build had not been started.
    pub(super) fn start_builds(&mut self, key: u128, devices: &[usize], now: f64) -> Vec<usize> {
        let builds = &mut self.history.get(key, &self.devices).builds;
        let absent: Vec<_> =
            devices.iter().copied().filter(|&device| builds[device] == Build::Absent).collect();
        absent.iter().for_each(|&device| builds[device] = Build::Running { since: now });
        absent
    }
}
