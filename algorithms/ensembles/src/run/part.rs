//! The jobs that run a solver.

mod device;
mod host;
mod job;
mod pace;
mod reduce;
mod rescue;
mod source;
mod task;

use std::ops::Range;
use std::sync::Arc;

use self::pace::Pace;
use super::Statistics;
use super::check::Problem;
use super::members::Listed;
use super::results::Solved;

/// Consecutive members, to be solved on one device.
#[derive(Clone)]
struct Batch {
    problem: Arc<Problem>,
    members: Range<u64>,
    /// By the members' numbers.
    listed: Listed,
    pace: Arc<Pace>,
    /// Whether only their statistics are wanted.
    reduces: bool,
}

impl Batch {
    fn count(&self) -> usize {
        (self.members.end - self.members.start) as usize
    }

    fn part(&self, members: Range<u64>) -> Self {
        Self { members, ..self.clone() }
    }

    /// What is kept of some members that have been solved.
    fn harvest(&self, solved: Solved, turns: u64) -> Harvest {
        let failed = if self.problem.rescue.is_some() { solved.failures().collect() } else { Vec::new() };
        if self.reduces {
            Harvest {
                statistics: Statistics::of(&solved, 0..solved.geometry.count, None),
                failed,
                turns,
                rows: Vec::new(),
            }
        } else {
            Harvest { rows: vec![Arc::new(solved)], failed, turns, ..Harvest::default() }
        }
    }
}

/// What came of a batch: its rows, or its statistics.
#[derive(Clone, Default)]
struct Harvest {
    rows: Vec<Arc<Solved>>,
    statistics: Statistics,
    /// The members to rescue, in order.
    failed: Vec<u64>,
    /// About how many steps were attempted.
    turns: u64,
}

impl Harvest {
    /// Adds that of the next members.
    fn append(&mut self, mut next: Self) {
        self.rows.append(&mut next.rows);
        self.statistics.absorb(&next.statistics);
        self.failed.append(&mut next.failed);
        self.turns += next.turns;
    }
}
