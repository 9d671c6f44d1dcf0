//! The budget of a launch: how many attempts at a step it allows each member.
//!
//! Most members should finish in their first launch. The rest continue in another, packed together, so
//! that a slow one idles its neighbours' lanes only for a while. No result depends on a budget.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::check::Problem;
use crate::define::Method;
use crate::solver::MAX_BUDGET;

/// The attempts that an adaptive member is taken to need, until some members have been solved.
const GUESSED_ATTEMPTS: u64 = 100;
/// A first launch allows this many times the attempts that members have needed on average.
const FIRST_BUDGET_FACTOR: u64 = 3;
/// A smaller budget than this is not worth a launch.
const MIN_BUDGET: u64 = 64;

/// Under `ssa` the lengths of members differ widely, and an average says little. So a first launch allows only
/// this share of the average, and each later one this share more than the last.
const UNEVEN_SHARES: [u64; 2] = [32, 8];
/// The least budget for that.
const MIN_UNEVEN_BUDGET: u64 = 256;

/// Chooses budgets, from what the members of one sweep have needed so far.
pub(super) struct BudgetEstimator {
    /// The operations in one attempt.
    attempt_work: f64,
    mean_attempts: AtomicU64,
    are_lengths_uneven: bool,
}

impl BudgetEstimator {
    pub(super) fn new(problem: &Problem) -> Self {
        Self {
            attempt_work: problem.solver.attempt_work,
            mean_attempts: Self::guess(problem).into(),
            are_lengths_uneven: problem.settings.method == Method::Ssa,
        }
    }

    /// The attempts that a member will need, before any has been solved.
    pub(super) fn guess(problem: &Problem) -> u64 {
        problem.required_steps.unwrap_or(GUESSED_ATTEMPTS).max(1)
    }

    /// The budget for a launch of this many `lanes`, which may do `work` operations in all. `previous`
    /// is the budget of the last launch of the same members.
    pub(super) fn budget(&self, previous: Option<u32>, lanes: usize, work: f64) -> u32 {
        let (mean, previous) = (self.mean_attempts.load(Relaxed), previous.map(u64::from));
        let wanted = if self.are_lengths_uneven {
            let [first, growth] = UNEVEN_SHARES;
            previous.map_or(mean / first, |budget| budget + budget / growth).max(MIN_UNEVEN_BUDGET)
        } else {
            previous.map_or(FIRST_BUDGET_FACTOR * mean, |budget| 2 * budget)
        };
        // A launch counts its attempts in 32 bits.
        let affordable = (work / self.attempt_work).min(u32::MAX.into()) / lanes as f64;
        wanted.max(MIN_BUDGET).min(affordable as u64).clamp(1, MAX_BUDGET.into()) as u32
    }

    /// Notes that this many `members` needed this many `attempts` in all.
    pub(super) fn record(&self, attempts: u64, members: usize) {
        self.mean_attempts.store(attempts / members.max(1) as u64, Relaxed);
    }
}
