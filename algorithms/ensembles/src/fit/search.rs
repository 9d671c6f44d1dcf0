//! The rounds of a fit.

use clotilla_core::Real;
use clotilla_input::InputError;

use super::builder::Checked;
use super::descent::Descent;
use super::experiments::Experiments;
use super::report::{best_start, fitted, series};
use super::{Fit, Fitted};
use crate::{Ensemble, Sweep};

/// A thread takes starts with about this many operations of linear algebra at least.
const THREAD_OPERATIONS: u64 = 500_000;

/// How far a fit has got.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Progress {
    starts: u64,
    finished: u64,
    rounds: u64,
    loss: Option<f64>,
}

impl Progress {
    /// How many starts there are.
    pub fn starts(&self) -> u64 {
        self.starts
    }

    /// How many of them have ended, in any way.
    pub fn finished(&self) -> u64 {
        self.finished
    }

    /// How many sweeps have been solved. In each, the starts that have not ended try one step.
    pub fn rounds(&self) -> u64 {
        self.rounds
    }

    /// The least loss so far.
    pub fn loss(&self) -> Option<f64> {
        self.loss
    }
}

/// Runs `fit`, whose sweeps it hands to `solve`. Between them it blocks, and uses up to this many `threads`.
///
/// # Errors
/// A mistake in the fit, or the first error of `solve`.
pub async fn search<T: Real, E: From<InputError>, F: Future<Output = Result<Ensemble<T>, E>>>(
    fit: Fit<T>,
    threads: usize,
    solve: impl Fn(Sweep<T>) -> F,
    mut report: impl FnMut(Progress),
) -> Result<Fitted, E> {
    // A sweep that is checked here needs no trip to the scheduler's planning threads.
    let solve = |sweep: Sweep<T>| sweep.checked().map(|_| solve(sweep));
    let Checked { experiments, mut starts, warnings } = fit.checked()?;
    let mut progress = Progress { starts: starts.len() as u64, finished: 0, rounds: 0, loss: None };
    let names = experiments.space.parameters.len() as u64;
    let operations = 3 * (experiments.measurements() + 4 * names) * (names + 4).pow(2);
    report(progress);
    while progress.finished < progress.starts {
        let descending = starts.iter_mut().filter(|start| start.status.is_none());
        let mut round = Vec::from_iter(descending.take(experiments.points_per_round()));
        let results =
            solve(experiments.sweep(&Vec::from_iter(round.iter().map(|start| &start.trial[..]))))?.await?;
        let per_thread =
            round.len().div_ceil(threads.max(1)).max(THREAD_OPERATIONS.div_ceil(operations) as usize);
        advance(&experiments, &results, &mut round, per_thread);
        progress.finished += round.iter().filter(|start| start.status.is_some()).count() as u64;
        progress.loss =
            round.iter().filter_map(|start| start.loss()).chain(progress.loss).min_by(f64::total_cmp);
        progress.rounds += 1;
        report(progress);
    }

    let (best, mut all_series) = (best_start(&experiments, &starts), Vec::new());
    if let Some(best) = best {
        let (at_data, mut curves) = (solve(experiments.sweep(&[&best.values]))?.await?, None);
        if fit.curve_points > 0 {
            let (sweep, times) = experiments.curves(&best.values, fit.curve_points);
            curves = Some((solve(sweep)?.await?, times));
        }
        all_series = series(&experiments, &at_data, curves);
    }
    Ok(fitted(&experiments, &starts, best, all_series, warnings))
}

/// Gives each start of a round its `results`, with a thread for each `per_thread` of them.
fn advance<T: Real>(
    experiments: &Experiments<T>,
    results: &Ensemble<T>,
    round: &mut [&mut Descent],
    per_thread: usize,
) {
    let work = |(part, starts): (usize, &mut [&mut Descent])| {
        for (place, start) in (part * per_thread..).zip(starts) {
            let found = experiments.linearise(results, place, &start.trial);
            start.advance(&experiments.space, found);
        }
    };
    let parts = std::sync::Mutex::new(round.chunks_mut(per_thread).enumerate());
    let next = || parts.lock().ok()?.next();
    std::thread::scope(|scope| {
        // A thread that cannot be started leaves its part to the others.
        for _ in 1..results.len().div_ceil(experiments.count * per_thread) {
            _ = std::thread::Builder::new().spawn_scoped(scope, || std::iter::from_fn(next).for_each(work));
        }
        std::iter::from_fn(next).for_each(work);
    });
}
