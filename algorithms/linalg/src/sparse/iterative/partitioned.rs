//! Conjugate gradients on a matrix that is partitioned over devices.
//!
//! An iteration is two rounds, one for each of its dot products. The exchange for the product needs none of its
//! own: the parts share `z` along with its dot product, and the host forms the shared values of `p` from those.

use std::sync::Arc;

use clotilla_core::data::csr::CsrPart;
use clotilla_core::{Real, with_real};
use clotilla_device_actors::{Job, JobError, Operand, Part};
use futures::FutureExt;

use super::cycles::{self, Cycle, CycleEnd, Workspace};
use super::job::SolveJob;
use super::problem::Problem;
use super::settings::{Method, Settings};
use super::solution::Solved;
use crate::sparse::error::RunError;
use crate::sparse::host::{axpby, is_finite_in};
use crate::sparse::partitioned::{Outcome, Parts, Step, can_divide};
use crate::sparse::precondition::Preconditioner;
use crate::sparse::residual::Norms;

/// Whether `problem`, which has one right side, can be solved on parts.
pub(super) fn can_solve(problem: &Problem) -> bool {
    let vectors = [&problem.b].into_iter().chain(problem.guess.iter().map(|(guess, _)| guess));
    problem.settings.method == Method::Cg && !problem.has_steps() && can_divide(vectors)
}

/// The job that does the work of `whole` on the `parts` of its matrix.
pub(super) fn job(whole: SolveJob, parts: &Arc<[CsrPart]>) -> Arc<dyn Job> {
    let Problem { precision, settings, keep, .. } = whole.0;
    with_real!(precision, T => {
        let divide = |vector| Parts::<T>::divide(parts, vector);
        let (b, guess) = (divide(&whole.0.b), whole.0.guess.as_ref().map(|(guess, _)| divide(guess)));
        let weights = whole.0.given_jacobi().map(divide);
        let vectors = b.iter().chain(guess.iter().chain(&weights).flatten()).cloned().collect();
        Parts::<T>::job(parts, whole.profile(), vectors, |parts| drive(parts, settings, b, guess, weights, keep).boxed())
    })
}

async fn drive<T: Real>(
    parts: Parts<T>,
    settings: Settings,
    b: Vec<Operand>,
    guess: Option<Vec<Operand>>,
    given_weights: Option<Vec<Operand>>,
    keep: bool,
) -> Result<Part, JobError> {
    let jacobi = settings.preconditioner == Preconditioner::Jacobi && given_weights.is_none();
    let [row_maxima, weights, zeros] =
        parts.run(Step::Prepare { scale: settings.scale, jacobi }, &[], &[]).await?.vectors;
    let has_guess = guess.is_some();
    let mut workspace = PartitionedWorkspace {
        settings,
        guess: guess.unwrap_or_default(),
        weights: given_weights.unwrap_or(weights),
        x: zeros.clone(),
        candidate: zeros.clone(),
        shared: parts.shared_zeros(),
        r: Vec::new(),
        b,
        row_maxima,
        zeros,
        parts,
    };
    match cycles::solve(&mut workspace, settings, has_guess, None).await {
        Ok(convergence) => {
            let PartitionedWorkspace { parts, x, zeros, .. } = workspace;
            let x = parts.result(COPY, &[&x, &zeros], &[], keep).await?;
            Ok(Box::new(Solved { x, columns: vec![convergence] }))
        }
        Err(RunError::Input(error)) => Ok(Box::new(error)),
        Err(RunError::Job(error)) => Err(error),
    }
}

/// The step that copies a vector, when its correction is zeros.
const COPY: Step = Step::Correct { norm: 1.0, scale: 1.0 };

/// Each vector is an operand for each part.
struct PartitionedWorkspace<T> {
    parts: Parts<T>,
    settings: Settings,
    b: Vec<Operand>,
    guess: Vec<Operand>,
    row_maxima: Vec<Operand>,
    /// The diagonal preconditioner, which is ones if there is none.
    weights: Vec<Operand>,
    zeros: Vec<Operand>,
    x: Vec<Operand>,
    candidate: Vec<Operand>,
    /// The shared values of the candidate.
    shared: Vec<T>,
    /// The residual.
    r: Vec<Operand>,
}

fn total(sums: &[[f64; 2]]) -> [f64; 2] {
    [0, 1].map(|which| sums.iter().map(|sums| sums[which]).sum())
}

impl<T: Real> Workspace for PartitionedWorkspace<T> {
    async fn norms_of_b(&mut self) -> Result<Norms, JobError> {
        // The candidate is still zeros.
        self.residual().await
    }

    async fn load_guess(&mut self) -> Result<(), JobError> {
        Outcome { vectors: [self.candidate], shared: self.shared, .. } =
            self.parts.run(COPY, &[&self.guess, &self.zeros], &[]).await?;
        Ok(())
    }

    async fn cycle(&mut self, cycle: &Cycle) -> Result<(u32, CycleEnd), JobError> {
        let Self { parts, settings, weights, row_maxima, zeros, .. } = &*self;
        let plain_per_scaled = if settings.measures_scaled() { cycle.plain_per_scaled } else { 0.0 };
        let (mut r, [mut d, mut p, mut q]) = (self.r.clone(), [(); 3].map(|()| zeros.clone()));
        let (mut alpha, mut norm, mut rho, mut iterations, mut shared_p) =
            (0.0, cycle.norm, 1.0, 0, parts.shared_zeros());
        let end = loop {
            let step = Step::Advance { alpha, norm, plain_per_scaled };
            let Outcome { vectors: [z, next_r, next_d], sums, shared } =
                parts.run(step, &[&r, &d, &p, &q, weights, row_maxima], &[]).await?;
            let [next_rho, squared] = total(&sums);
            let beta = next_rho / rho;
            (r, d, norm, rho) = (next_r, next_d, 1.0, next_rho);
            if let Some(end) = cycle.check_residual(squared, settings.epsilon) {
                break end;
            } else if iterations == cycle.limit {
                break CycleEnd::IterationLimit;
            } else if !is_finite_in::<T>(beta) || beta == 0.0 {
                break CycleEnd::Breakdown;
            }
            axpby(1.0, &shared, beta, &mut shared_p);
            let product =
                parts.run(Step::Direct { beta, scale: settings.scale }, &[&z, &p], &shared_p).await?;
            ([p, q], alpha) = (product.vectors, rho / total(&product.sums)[0]);
            if !is_finite_in::<T>(alpha) {
                break CycleEnd::Breakdown;
            }
            iterations += 1;
        };
        let step = Step::Correct { norm: cycle.norm, scale: settings.scale };
        Outcome { vectors: [self.candidate], shared: self.shared, .. } =
            self.parts.run(step, &[&self.x, &d], &[]).await?;
        Ok((iterations, end))
    }

    async fn residual(&mut self) -> Result<Norms, JobError> {
        let outcome = self
            .parts
            .run(Step::Residual, &[&self.candidate, &self.b, &self.row_maxima], &self.shared)
            .await?;
        let [plain, scaled] = [0, 1].map(|which| {
            T::nearest(outcome.sums.iter().map(|norms| norms[which]).fold(0.0, f64::hypot)).into()
        });
        [self.r] = outcome.vectors;
        Ok(Norms { plain, scaled })
    }

    fn accept(&mut self) {
        std::mem::swap(&mut self.x, &mut self.candidate);
    }
}
