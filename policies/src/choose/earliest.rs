//! `earliest-finish`: fill the devices like water, so that they all end together.

use smallvec::SmallVec;

use super::{Candidate, Demand};
use crate::{DeviceSet, Kind};

/// A device this many times slower than the fastest is a minor one: it can gain little, and lose
/// much by being late.
const MINOR: f64 = 8.0;
/// Seconds by which any chunk may be late through no fault of its device.
const JITTER: f64 = 10e-3;
/// Seconds of one kind of task after which it is worth building for a better device.
const BUILD_AFTER: f64 = 25e-3;

/// The devices that take part, and when they would end.
struct Team<'a> {
    members: SmallVec<[&'a Candidate; 8]>,
    horizon: f64,
}

fn team<'a>(candidates: impl IntoIterator<Item = &'a Candidate>, demand: Demand) -> Team<'a> {
    let first_finish = |c: &Candidate| c.backlog + c.time(c.least(demand.remaining));
    let mut members: SmallVec<[_; 8]> = candidates.into_iter().collect();
    members.sort_by(|a, b| first_finish(a).total_cmp(&first_finish(b)));

    let total = demand.remaining as f64 * demand.waiting as f64;
    let (mut horizon, mut rate, mut late_units) = (f64::INFINITY, 0.0, 0.0);
    // With the launch spread over the largest chunk that it could get.
    let per_unit = |c: &Candidate| {
        let chunk = demand.remaining.min(c.offer.max_units);
        (c.launch / chunk as f64 + c.per_unit).max(1e-15)
    };
    members.retain(|c| {
        let joins = first_finish(c) < horizon;
        if joins {
            rate += 1.0 / per_unit(c);
            late_units += c.backlog / per_unit(c);
            horizon = ((total + late_units) / rate).max(first_finish(c));
        }
        joins
    });

    let fastest = members.iter().map(|c| per_unit(c)).fold(f64::INFINITY, f64::min);
    members.retain(|c| per_unit(c) < MINOR * fastest || 2.0 * first_finish(c) + JITTER < horizon);
    Team { members, horizon }
}

/// Seconds until `candidates` together would have done the work.
pub(crate) fn finish<'a>(candidates: impl IntoIterator<Item = &'a Candidate>, demand: Demand) -> f64 {
    team(candidates, demand).horizon
}

pub(super) fn choose(candidates: &[Candidate], demand: Demand) -> Option<(usize, u64)> {
    if let [only] = candidates {
        return only
            .has_room
            .then(|| (only.device, only.chunk(demand.remaining as f64 / 2.0, demand.remaining)));
    }
    let Team { members, horizon } = team(candidates, demand);
    let chunk = |c: &Candidate| {
        // Half its share: the other half is handed out later, on better estimates.
        c.chunk((horizon - c.backlog) / c.cautious_per_unit / 2.0, demand.remaining)
    };
    let per_unit = |c: &Candidate, units: u64| (c.backlog + c.time(units)) / units as f64;
    let open = members.into_iter().filter(|c| c.has_room).map(|c| (c, chunk(c)));
    let (best, units) = open.min_by(|a, b| per_unit(a.0, a.1).total_cmp(&per_unit(b.0, b.1)))?;
    Some((best.device, units))
}

/// Which of the devices that are not ready should build, given `spent` seconds on such tasks so far.
/// Those `left_out` would not be used even if every device were ready.
///
/// A build takes seconds, so small work never starts one. Once enough of it has gone by, the build
/// runs in the background and later tasks gain.
pub(crate) fn worth_building(
    candidates: &[Candidate],
    left_out: DeviceSet,
    demand: Demand,
    spent: f64,
) -> Vec<usize> {
    let idle: Vec<_> = candidates.iter().map(|&c| Candidate { backlog: 0.0, ..c }).collect();
    let as_things_are = finish(idle.iter().filter(|c| c.ready), demand);
    if spent + as_things_are < BUILD_AFTER {
        return Vec::new();
    }
    let Team { members, horizon } = team(idle.iter().filter(|c| !left_out.contains(c.device)), demand);
    if horizon > as_things_are * if as_things_are < BUILD_AFTER { 0.5 } else { 0.95 } {
        return Vec::new();
    }
    let fastest = members.iter().map(|c| c.per_unit).fold(f64::INFINITY, f64::min);
    // A minor device repays its build only on a long job. Beside a faster GPU, so does OpenCL on the
    // CPU, which builds slowly and only takes the host's place.
    let is_second = |c: &Candidate| {
        c.kind == Kind::Cpu
            && members.iter().any(|other| other.kind.is_discrete() && other.per_unit < c.per_unit)
    };
    let repays = |c: &Candidate| (c.per_unit < MINOR * fastest && !is_second(c)) || horizon > 10.0;
    members.iter().filter(|c| !c.ready && repays(c)).map(|c| c.device).collect()
}
