//! The outer loop of every iterative method on every device: when to restart, and when to stop.

use clotilla_device_actors::JobError;
use clotilla_input::{InputError, InputErrorKind, Key};

use super::settings::{Method, Settings};
use super::solution::{Convergence, StopReason};

/// A cycle has made progress if it brought the residual below this fraction of the best one so far.
const PROGRESS_FACTOR: f64 = 0.999;
/// The solve stops after this many consecutive cycles without progress.
const MAX_CYCLES_WITHOUT_PROGRESS: u32 = 10;

/// Why a run has no solution.
pub(super) enum SolveError {
    /// The device failed, or ran out of memory.
    Job(JobError),
    /// An operand's values are at fault.
    Input(InputError),
}

impl From<JobError> for SolveError {
    fn from(error: JobError) -> Self {
        Self::Job(error)
    }
}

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
    /// The norm of the residual that the cycle starts from.
    pub(super) norm: f64,
    /// The factor by which the residual's norm should fall.
    pub(super) target: f64,
    /// The limit on the cycle's iterations, at least 1.
    pub(super) limit: u32,
    /// The seed of a random shadow residual for BiCGStab. With 0, the shadow residual is the residual itself.
    pub(super) seed: u32,
}

/// A solve's vectors on one device: `x`, its residual, and a candidate for the next `x`.
pub(super) trait Workspace {
    /// The Euclidean norm of the right side.
    async fn norm_of_b(&mut self) -> Result<f64, JobError>;

    /// Makes the initial guess the candidate.
    async fn load_guess(&mut self) -> Result<(), JobError>;

    /// Iterates from `x` and its residual to a candidate. Returns the number of iterations, and why they
    /// ended.
    async fn cycle(&mut self, cycle: &Cycle) -> Result<(u32, CycleEnd), JobError>;

    /// Computes the candidate's residual, and returns its norm, which is not finite if the
    /// candidate is not.
    async fn residual(&mut self) -> Result<f64, JobError>;

    /// Makes the candidate the new `x`.
    fn accept(&mut self);
}

/// Runs cycles until a stopping rule holds. `workspace` must start with an `x` of zeros, whose residual is
/// `b`.
pub(super) async fn solve(
    workspace: &mut impl Workspace,
    settings: Settings,
    has_guess: bool,
) -> Result<Convergence, SolveError> {
    let Settings { method, preconditioner, max_iterations, .. } = settings;
    let not_finite = |noun| {
        let message = format!("the {noun} is not finite, or so large that it overflows");
        SolveError::Input(Key::default().error(InputErrorKind::NotFinite, message))
    };
    let b_norm = Some(workspace.norm_of_b().await?)
        .filter(|b_norm| b_norm.is_finite())
        .ok_or_else(|| not_finite("right side"))?;
    let mut norm = b_norm;
    if has_guess && b_norm > 0.0 {
        workspace.load_guess().await?;
        norm = Some(workspace.residual().await?)
            .filter(|norm| norm.is_finite())
            .ok_or_else(|| not_finite("initial guess"))?;
        workspace.accept();
    }

    let goal = (settings.rtol * b_norm).max(settings.atol);
    let max_cycle_length = if method == Method::Gmres { settings.restart as u64 } else { u32::MAX.into() };
    let (mut iterations, mut best, mut cycles_without_progress, mut breakdowns, mut end) =
        (0, norm, 0, 0u32, CycleEnd::IterationLimit);
    let stop_reason = loop {
        let stalled =
            |end| if end == CycleEnd::Breakdown { StopReason::Breakdown } else { StopReason::Stagnation };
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
        let done;
        (done, end) = workspace.cycle(&Cycle { norm, target, limit, seed }).await?;
        iterations += u64::from(done);
        breakdowns = breakdowns.wrapping_add((end == CycleEnd::Breakdown).into());

        let next = workspace.residual().await?;
        if !next.is_finite() {
            break StopReason::Breakdown;
        } else if method == Method::Gmres && next >= norm {
            // GMRES minimises the residual, so from the same `x` the next cycle would repeat this one.
            break if iterations == max_iterations { StopReason::IterationLimit } else { stalled(end) };
        }
        workspace.accept();
        norm = next;
        (best, cycles_without_progress) =
            if norm < PROGRESS_FACTOR * best { (norm, 0) } else { (best, cycles_without_progress + 1) };
    };
    Ok(Convergence {
        iterations,
        residual: if b_norm > 0.0 { norm / b_norm } else { 0.0 },
        stop_reason,
        preconditioner,
    })
}

/// The norm of a vector, without overflow. Each of its `parts` gives its largest magnitude, and its sum of
/// squares divided by the square of that.
pub(super) fn combine_norms(parts: impl Iterator<Item = [f64; 2]>) -> f64 {
    let norms: Vec<_> = parts.map(|[largest, squares]| largest * squares.sqrt()).collect();
    let largest = norms.iter().fold(f64::MIN_POSITIVE, |largest, &norm| norm.max(largest));
    largest * norms.iter().map(|norm| (norm / largest).powi(2)).sum::<f64>().sqrt()
}
