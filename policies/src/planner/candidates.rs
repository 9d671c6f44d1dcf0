//! Estimating what a task would cost on each device, and ruling out the devices that no policy should use.

use smallvec::SmallVec;

use super::history::Build;
use super::progress::TaskProgress;
use super::state::Planner;
use crate::choose::{self, Candidate, Demand};
use crate::config::Strategy;
use crate::{Device, DeviceSet, Kind};

/// Seconds that a unit of `work` operations takes, with its transfers, by the device's initial estimates.
pub(super) fn nominal_unit_seconds(device: &Device, index: usize, progress: &TaskProgress, work: f64) -> f64 {
    let offer = progress.task.offers[index].unwrap_or_default();
    let transfer_seconds = offer.traffic / progress.task.units as f64 / device.bandwidth;
    work.max(1.0) / (device.rate * offer.efficiency) + transfer_seconds
}

impl Planner {
    /// Describes `devices` to the policy as they apply to one task. `candidates` only lends its allocation.
    pub(super) fn candidates(
        &self,
        progress: &TaskProgress,
        devices: DeviceSet,
        has_capacity: impl Fn(usize) -> bool,
        now: f64,
        mut candidates: Vec<Candidate>,
    ) -> Vec<Candidate> {
        let known = &self.history.kinds[&progress.task.key];
        let candidate = |device: usize| {
            let (offer, status, cost) =
                (progress.task.offers[device]?, &self.statuses[device], &known.costs[device]);
            let ready = known.builds[device].is_ready_for(&offer);
            let building = match known.builds[device] {
                _ if ready => 0.0,
                Build::Running { since } => (status.build_time - (now - since)).max((now - since) / 2.0),
                // Each tenant with a build waiting may go first, after the build that is under way.
                _ => {
                    status.build_time
                        * (status.queued_builds.tenants().max(1) + usize::from(status.is_building)) as f64
                }
            };
            let nominal = nominal_unit_seconds(&self.devices[device], device, progress, progress.unit_work.0);
            let record = progress.records[device];
            Some(Candidate {
                device,
                kind: self.devices[device].kind,
                offer,
                has_capacity: ready && has_capacity(device),
                ready,
                is_on_probation: cost.is_on_probation(),
                orders: status.load.orders().len(),
                backlog: status.load.backlog().max(building),
                launch: cost.launch(),
                per_unit: nominal * cost.slowdown(),
                cautious_per_unit: nominal * cost.slowdown().max(record.last_slowdown),
                ramp_limit: record.ramp_limit,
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
}

/// Drops the CPU candidates that are slower than a GPU that will soon be free. A mergeable task that waits
/// for that GPU joins its next launch at almost no cost, while running it on the CPU would take cores from
/// the callers that keep the GPU fed.
pub(super) fn prefer_merging_on_gpu(candidates: &mut Vec<Candidate>) {
    let soon = |c: &&Candidate| c.kind.is_discrete() && c.ready && c.backlog < c.kind.target_chunk_seconds();
    let fastest = candidates.iter().filter(soon).map(|c| c.time(1)).fold(f64::INFINITY, f64::min);
    candidates.retain(|c| c.kind.is_discrete() || c.time(1) <= fastest);
}

/// The host and OpenCL on the CPU compete for the same cores, so a task gets only the faster of the two.
/// Returns the devices of the other kind. With `ready_only`, a device that is still building does not
/// compete.
pub(super) fn excluded_cpu_devices(candidates: &[Candidate], demand: Demand, ready_only: bool) -> DeviceSet {
    let of_kind = |kind| candidates.iter().filter(move |candidate| candidate.kind == kind);
    if of_kind(Kind::Host).next().is_none() || of_kind(Kind::Cpu).next().is_none() {
        return DeviceSet::default();
    }
    let finish = |kind| {
        let competing = of_kind(kind).filter(|candidate| candidate.ready || !ready_only);
        let idle: SmallVec<[_; 2]> =
            competing.map(|&candidate| Candidate { backlog: 0.0, ..candidate }).collect();
        choose::finish_time(&idle, demand)
    };
    let loser = if finish(Kind::Host) <= finish(Kind::Cpu) { Kind::Cpu } else { Kind::Host };
    of_kind(loser).map(|candidate| candidate.device).collect()
}
