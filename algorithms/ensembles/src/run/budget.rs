//! How many turns, or attempts at a step, one launch gives each member.
//!
//! Most members should finish in their first launch. The rest go on in another, packed together, so
//! that a slow one idles its neighbours' lanes only for a while. No result depends on these numbers.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::check::Problem;

const GUESSED_TURNS: u64 = 100;
/// A first launch allows this many times the turns that members have needed on average.
const PATIENCE: u64 = 3;
const LEAST_WORTH_A_LAUNCH: u64 = 64;

pub(super) struct Pace {
    turn_work: f64,
    mean_turns: AtomicU64,
}

impl Pace {
    pub(super) fn new(problem: &Problem) -> Self {
        Self { turn_work: problem.solver.turn_work, mean_turns: Self::guess(problem).into() }
    }

    /// The turns that a member will need.
    pub(super) fn guess(problem: &Problem) -> u64 {
        problem.fixed_steps.unwrap_or(GUESSED_TURNS).max(1)
    }

    /// The budget for `lanes` that may do `work` in all, after the `previous` one for the same members.
    pub(super) fn budget(&self, previous: Option<u32>, lanes: usize, work: f64) -> u32 {
        let wanted =
            previous.map_or(PATIENCE * self.mean_turns.load(Relaxed), |budget| 2 * u64::from(budget));
        // A launch counts its turns in 32 bits.
        let affordable = (work / self.turn_work).min(u32::MAX.into()) / lanes as f64;
        wanted.max(LEAST_WORTH_A_LAUNCH).min(affordable as u64).max(1) as u32
    }

    pub(super) fn learn(&self, turns: u64, members: usize) {
        self.mean_turns.store(turns / members.max(1) as u64, Relaxed);
    }
}
