//! `round-robin` and `weighted`: fixed proportions, whatever the devices' speeds.

use super::{Candidate, Demand};

/// The turns that each device has had, over its weight.
#[derive(Clone, Debug)]
pub(crate) struct Turns {
    taken: Vec<f64>,
    /// The count of the device that was last chosen. One that was away restarts from here, so it
    /// is not owed a burst.
    level: f64,
}

impl Turns {
    pub(crate) fn new(devices: usize) -> Self {
        Self { taken: vec![0.0; devices], level: 0.0 }
    }

    pub(super) fn choose(
        &mut self,
        candidates: &[Candidate],
        demand: Demand,
        weight: impl Fn(usize) -> f64,
    ) -> Option<(usize, u64)> {
        let taken = |candidate: &Candidate| self.taken[candidate.device].max(self.level);
        let next = candidates.iter().min_by(|a, b| taken(a).total_cmp(&taken(b)))?;
        if !next.has_room {
            return None;
        }
        // Turns give the right proportions only if every device gets chunks of one size.
        let share = demand.remaining as f64 / (4 * candidates.len()) as f64;
        let units = candidates.iter().map(|candidate| candidate.chunk(share, demand.remaining)).min()?;
        self.level = taken(next);
        self.taken[next.device] = self.level + 1.0 / weight(next.device);
        Some((next.device, units))
    }
}
