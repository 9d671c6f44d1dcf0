//! When to restart and when to stop, the same on every device.

use clotilla_device_actors::JobError;
use clotilla_input::{InputErrorKind, Key};

use super::job::Failure;
use super::solution::Outcome;
use super::{Method, Settings, StopReason};

/// A cycle has made progress if it brought the best residual down by this factor.
const PROGRESS: f64 = 0.999;
/// The cycles in a row that may make none.
const PATIENCE: u32 = 10;

/// Why a cycle ended, by the method's own recurrence. `solver.cl` has the same numbers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum End {
    Limit = 0,
    Reached = 1,
    Breakdown = 2,
}

pub(super) struct Cycle {
    /// Of the residual that it starts from.
    pub(super) norm: f64,
    /// The factor by which that should fall.
    pub(super) target: f64,
    /// The most iterations, at least 1.
    pub(super) limit: u32,
    /// Unless it is 0, BiCGStab makes its shadow residual of noise from this.
    pub(super) seed: u32,
}

/// A solve's vectors on one device: `x`, its residual, and a candidate for the next `x`.
pub(super) trait Iteration {
    /// `‖b‖`.
    async fn norm_of_b(&mut self) -> Result<f64, JobError>;

    /// Makes the initial guess the candidate.
    async fn guess(&mut self) -> Result<(), JobError>;

    /// Iterates from `x` and its residual to a candidate. Returns the iterations and their end.
    async fn cycle(&mut self, cycle: &Cycle) -> Result<(u32, End), JobError>;

    /// Computes the candidate's residual, and returns its norm, which is not finite if the
    /// candidate is not.
    async fn residual(&mut self) -> Result<f64, JobError>;

    /// Makes the candidate `x`.
    fn accept(&mut self);
}

/// `vectors` start with an `x` of zeros, whose residual is `b`.
pub(super) async fn solve(
    vectors: &mut impl Iteration,
    settings: Settings,
    has_guess: bool,
) -> Result<Outcome, Failure> {
    let Settings { method, preconditioner, max_iterations, .. } = settings;
    let not_finite = |noun| {
        let message = format!("the {noun} is not finite, or so large that it overflows");
        Failure::Input(Key::default().error(InputErrorKind::NotFinite, message))
    };
    let size = Some(vectors.norm_of_b().await?)
        .filter(|size| size.is_finite())
        .ok_or_else(|| not_finite("right side"))?;
    let mut norm = size;
    if has_guess && size > 0.0 {
        vectors.guess().await?;
        norm = Some(vectors.residual().await?)
            .filter(|norm| norm.is_finite())
            .ok_or_else(|| not_finite("initial guess"))?;
        vectors.accept();
    }

    let goal = (settings.rtol * size).max(settings.atol);
    let longest = if method == Method::Gmres { settings.restart as u64 } else { u32::MAX.into() };
    let (mut iterations, mut best, mut idle, mut breakdowns, mut end) = (0, norm, 0, 0u32, End::Limit);
    let stop_reason = loop {
        let stuck = |end| if end == End::Breakdown { StopReason::Breakdown } else { StopReason::Stagnation };
        if norm <= goal {
            break StopReason::Converged;
        } else if iterations == max_iterations {
            break StopReason::IterationLimit;
        } else if idle == PATIENCE {
            break stuck(end);
        }
        // A recurrence means nothing below the precision, and a cycle that aimed only just under
        // the goal would miss it again and again.
        let target = (goal / norm).clamp(settings.epsilon, 0.5);
        let limit = (max_iterations - iterations).min(longest) as u32;
        let seed = if end == End::Breakdown { breakdowns } else { 0 };
        let done;
        (done, end) = vectors.cycle(&Cycle { norm, target, limit, seed }).await?;
        iterations += u64::from(done);
        breakdowns = breakdowns.wrapping_add((end == End::Breakdown).into());

        let next = vectors.residual().await?;
        if !next.is_finite() {
            break StopReason::Breakdown;
        } else if method == Method::Gmres && next >= norm {
            // It minimises the residual, so the next cycle would be this one again.
            break if iterations == max_iterations { StopReason::IterationLimit } else { stuck(end) };
        }
        vectors.accept();
        norm = next;
        (best, idle) = if norm < PROGRESS * best { (norm, 0) } else { (best, idle + 1) };
    };
    Ok(Outcome {
        iterations,
        residual: if size > 0.0 { norm / size } else { 0.0 },
        stop_reason,
        preconditioner,
    })
}

/// The norm of a vector, from the largest magnitude in each of its parts and the sum of squares of
/// that part divided by it.
pub(super) fn norm_of_parts(parts: impl Iterator<Item = [f64; 2]>) -> f64 {
    let norms: Vec<_> = parts.map(|[largest, squares]| largest * squares.sqrt()).collect();
    let largest = norms.iter().fold(f64::MIN_POSITIVE, |largest, &norm| norm.max(largest));
    largest * norms.iter().map(|norm| (norm / largest).powi(2)).sum::<f64>().sqrt()
}
