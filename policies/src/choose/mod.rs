//! The policies: given what each device would cost, who takes the next chunk, and how much.

mod earliest;
mod round_robin;

pub(crate) use earliest::{finish, worth_building};
pub(crate) use round_robin::Turns;

use crate::config::{Routing, Strategy};
use crate::{Kind, Offer};

/// One device, as seen by one task at one moment.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Candidate {
    pub(crate) device: usize,
    pub(crate) kind: Kind,
    pub(crate) offer: Offer,
    /// Whether it can take an order now.
    pub(crate) has_room: bool,
    /// Whether its code is built.
    pub(crate) ready: bool,
    pub(crate) orders: usize,
    /// Seconds until its queued work, and any build, is done.
    pub(crate) backlog: f64,
    pub(crate) launch: f64,
    /// Seconds a unit, by the cost model.
    pub(crate) per_unit: f64,
    /// Seconds a unit, by this task's last chunk there if that was slower.
    pub(crate) cautious_per_unit: f64,
    /// The largest chunk that this task's progress there justifies.
    pub(crate) proven: u64,
}

impl Candidate {
    /// Seconds that a chunk takes, once it starts.
    pub(crate) fn time(&self, units: u64) -> f64 {
        self.launch + units.max(self.offer.min_saturating_units) as f64 * self.per_unit
    }

    /// The smallest chunk worth its launch.
    fn least(&self, remaining: u64) -> u64 {
        let amortised = (8.0 * self.launch / self.cautious_per_unit) as u64;
        amortised
            .min(self.proven)
            .max(self.offer.min_efficient_units)
            .min(self.offer.max_units)
            .min(remaining)
    }

    /// A chunk of about `wanted` units, within the device's limits.
    fn chunk(&self, wanted: f64, remaining: u64) -> u64 {
        let least = self.least(remaining);
        let timely = self.kind.chunk_time() / self.cautious_per_unit;
        let units = (wanted.min(timely) as u64).min(self.proven).min(remaining).max(least);
        let units = units.next_multiple_of(self.offer.granularity);
        // A sliver at the end would cost a launch of its own.
        let units = if remaining.saturating_sub(units) < least / 2 { remaining } else { units };
        units.min(self.offer.max_units)
    }
}

/// The work to place.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Demand {
    /// Units of the first task that have not been handed out.
    pub(crate) remaining: u64,
    /// Waiting tasks like it, itself included.
    pub(crate) waiting: usize,
}

/// The device that takes the next chunk and the chunk's size, or nothing if the task should wait.
pub(crate) fn choose(
    routing: &Routing,
    turns: &mut Turns,
    candidates: &[Candidate],
    demand: Demand,
) -> Option<(usize, u64)> {
    match routing.strategy {
        Strategy::EarliestFinish | Strategy::Locality => earliest::choose(candidates, demand),
        Strategy::RoundRobin => turns.choose(candidates, demand, |_| 1.0),
        Strategy::Weighted => turns.choose(candidates, demand, |device| routing.weights[device]),
        Strategy::LeastLoaded => {
            let open = candidates.iter().filter(|candidate| candidate.has_room);
            let idlest = open.min_by_key(|candidate| candidate.orders)?;
            let share = demand.remaining as f64 / (2 * candidates.len()) as f64;
            Some((idlest.device, idlest.chunk(share, demand.remaining)))
        }
    }
}
