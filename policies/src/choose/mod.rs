//! The placement policies: given what each device would cost, which one takes a task's next chunk, and how
//! large that is.

mod candidate;
mod earliest;
mod round_robin;

pub(crate) use candidate::{Candidate, Demand};
pub(crate) use earliest::{finish_time, worth_building};
pub(crate) use round_robin::RoundRobin;

use crate::config::{Routing, Strategy};

/// The device that takes the next chunk and the chunk's size, or `None` if the task should wait.
pub(crate) fn choose(
    routing: &Routing,
    round_robin: &mut RoundRobin,
    candidates: &[Candidate],
    demand: Demand,
) -> Option<(usize, u64)> {
    match routing.strategy {
        Strategy::EarliestFinish | Strategy::Locality => earliest::choose(candidates, demand),
        Strategy::RoundRobin => round_robin.choose(candidates, demand, |_| 1.0),
        Strategy::Weighted => round_robin.choose(candidates, demand, |device| routing.weights[device]),
        Strategy::LeastLoaded => {
            let free = candidates.iter().filter(|candidate| candidate.has_capacity);
            let idlest = free.min_by_key(|candidate| candidate.orders)?;
            let share = demand.remaining as f64 / (2 * candidates.len()) as f64;
            Some((idlest.device, idlest.chunk(share, demand.remaining)))
        }
    }
}
