//! The outer loop of every iterative method on every device: when to restart, and when to stop.

use clotilla_device_actors::JobError;
use clotilla_input::{InputErrorKind, Key};

use super::settings::{Method, Settings};
use super::solution::{Convergence, StopReason};
use crate::sparse::error::RunError;
use crate::sparse::residual::Norms;

/// A cycle has made progress if it brought the residual below this fraction of the best one so far.
const PROGRESS_FACTOR: f64 = 0.999;
/// The solve stops after this many consecutive cycles without progress.
const MAX_CYCLES_WITHOUT_PROGRESS: u32 = 10;

/// Why a cycle ended, judged by the method's own estimate of the residual. The kernels in `solver.cl` report
/// the same numbers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum CycleEnd {
    IterationLimit = 0,
    TargetReached = 1,
    Breakdown = 2,
}

/// What one cycle of iterations is asked to do.
pub(super) struct Cycle {
    /// The norm of the residual that the cycle starts from, in the system that it solves.
    pub(super) norm: f64,
    /// The plain norm of that residual divided by its scaled norm. A cycle that measures the scaled residual
    /// multiplies it by this, so that its measure starts at 1.
    pub(super) plain_per_scaled: f64,
    /// The factor by which the residual's norm should fall.
    pub(super) target: f64,
    /// The limit on the cycle's iterations, at least 1.
    pub(super) limit: u32,
    /// The seed of a random shadow residual for BiCGStab. With 0, the shadow residual is the residual itself.
    pub(super) seed: u32,
}

impl Cycle {
    /// Whether a residual of this squared norm ends the cycle, and how, in a precision of this `epsilon`.
    pub(super) fn check_residual(&self, squared: f64, epsilon: f64) -> Option<CycleEnd> {
        if squared <= self.target.powi(2) {
            return Some(CycleEnd::TargetReached);
        }
        (squared.is_nan() || squared >= epsilon.powi(-2)).then_some(CycleEnd::Breakdown)
    }
}

/// A solve's vectors on one device: `x`, its residual, and a candidate for the next `x`.
pub(super) trait Workspace {
    /// The norms of the right side.
    async fn norms_of_b(&mut self) -> Result<Norms, JobError>;

    /// Makes the initial guess the candidate.
    async fn load_guess(&mut self) -> Result<(), JobError>;

    /// Iterates from `x` and its residual to a candidate. Returns the number of iterations, and why they
    /// ended.
    async fn cycle(&mut self, cycle: &Cycle) -> Result<(u32, CycleEnd), JobError>;

    /// Computes the candidate's residual, and returns its norms, which are not finite if the
    /// candidate is not.
    async fn residual(&mut self) -> Result<Norms, JobError>;

    /// Makes the candidate the new `x`.
    fn accept(&mut self);
}

/// Runs cycles until a stopping rule holds. `workspace` must start with an `x` of zeros, whose residual is
/// `b`. `column` is the number of the right side, if there are several.
pub(super) async fn solve(
    workspace: &mut impl Workspace,
    settings: Settings,
    has_guess: bool,
    column: Option<usize>,
) -> Result<Convergence, RunError> {
    let Settings { method, preconditioner, max_iterations, .. } = settings;
    let not_finite = |noun| {
        let place = column.map(|column| format!("column {column} of ")).unwrap_or_default();
        let message = format!("{place}the {noun} is not finite, or so large that it overflows");
        RunError::Input(Key::default().error(InputErrorKind::NotFinite, message))
    };
    // The norm that the tolerances apply to.
    let judged = |norms: Norms| if settings.stops_on_scaled { norms.scaled } else { norms.plain };
    let is_finite = |norms: &Norms| norms.plain.is_finite() && judged(*norms).is_finite();
    let b_norms =
        Some(workspace.norms_of_b().await?).filter(is_finite).ok_or_else(|| not_finite("right side"))?;
    let mut norms = b_norms;
    if has_guess && b_norms.plain > 0.0 {
        workspace.load_guess().await?;
        norms =
            Some(workspace.residual().await?).filter(is_finite).ok_or_else(|| not_finite("initial guess"))?;
        workspace.accept();
    }

    let goal = (settings.rtol * judged(b_norms)).max(settings.atol);
    let max_cycle_length = if method == Method::Gmres { settings.restart as u64 } else { u32::MAX.into() };
    let (mut iterations, mut best, mut cycles_without_progress, mut breakdowns, mut end) =
        (0, judged(norms), 0, 0u32, CycleEnd::IterationLimit);
    let stop_reason = loop {
        let stalled =
            |end| if end == CycleEnd::Breakdown { StopReason::Breakdown } else { StopReason::Stagnation };
        let norm = judged(norms);
        if norm <= goal {
            break StopReason::Converged;
        } else if iterations == max_iterations {
            break StopReason::IterationLimit;
        } else if cycles_without_progress == MAX_CYCLES_WITHOUT_PROGRESS {
            break stalled(end);
        }
        // The method's estimate means nothing below the precision. And a cycle must at least halve the
        // residual, since one that aimed only just under the goal would miss it again and again.
        let target = (goal / norm).clamp(settings.epsilon, 0.5);
        let limit = (max_iterations - iterations).min(max_cycle_length) as u32;
        let seed = if end == CycleEnd::Breakdown { breakdowns } else { 0 };
        let cycle = Cycle {
            norm: if settings.divides_rows() { norms.scaled } else { norms.plain },
            plain_per_scaled: norms.plain / norms.scaled,
            target,
            limit,
            seed,
        };
        let done;
        (done, end) = workspace.cycle(&cycle).await?;
        iterations += u64::from(done);
        breakdowns = breakdowns.wrapping_add((end == CycleEnd::Breakdown).into());

        let next = workspace.residual().await?;
        if !is_finite(&next) {
            break StopReason::Breakdown;
        } else if method == Method::Gmres && judged(next) >= norm {
            // GMRES minimises the residual, so from the same `x` the next cycle would repeat this one.
            break if iterations == max_iterations { StopReason::IterationLimit } else { stalled(end) };
        }
        workspace.accept();
        norms = next;
        let norm = judged(norms);
        (best, cycles_without_progress) =
            if norm < PROGRESS_FACTOR * best { (norm, 0) } else { (best, cycles_without_progress + 1) };
    };
    let relative = |norm: f64, of_b: f64| if of_b > 0.0 { norm / of_b } else { 0.0 };
    Ok(Convergence {
        iterations,
        residual: relative(norms.plain, b_norms.plain),
        scaled_residual: relative(norms.scaled, b_norms.scaled),
        stop_reason,
        preconditioner,
    })
}
