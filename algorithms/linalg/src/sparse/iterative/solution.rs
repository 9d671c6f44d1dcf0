//! The result of an iterative solve.

use std::fmt;

use clotilla_core::data::ResultArray;

use crate::sparse::precondition::Preconditioner;

/// Why an [`IterativeSolve`](super::IterativeSolve), or a search for eigenpairs, stopped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum StopReason {
    /// The true residual is within the tolerance. This is the only success.
    Converged,
    /// It used all of its iterations.
    IterationLimit,
    /// The true residual no longer falls: the tolerance is beyond this precision, the matrix is
    /// singular, or the method does not suit it.
    Stagnation,
    /// The method divided by zero or diverged, and restarting did not help.
    Breakdown,
}

impl fmt::Display for StopReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Converged => "converged",
            Self::IterationLimit => "iteration limit",
            Self::Stagnation => "stagnation",
            Self::Breakdown => "breakdown",
        })
    }
}

/// How far a solve converged: everything in a [`Solution`] except `x`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Convergence {
    pub(super) iterations: u64,
    /// The true residual's norm, relative to that of the right side.
    pub(super) residual: f64,
    /// The same ratio, with each row of both vectors divided by the matrix's largest magnitude in that row.
    pub(super) scaled_residual: f64,
    pub(super) stop_reason: StopReason,
    pub(super) preconditioner: Preconditioner,
}

/// The result of an [`IterativeSolve`](super::IterativeSolve). `V` is a `Vec` or a resident vector.
#[derive(Clone, Debug)]
#[must_use = "the solve may not have converged"]
pub struct Solution<V> {
    pub(super) x: V,
    pub(super) convergence: Convergence,
}

/// The only part of a solve's job: `x`, and how each of its columns converged.
pub(super) struct Solved<T> {
    pub(super) x: ResultArray<T>,
    pub(super) columns: Vec<Convergence>,
}

impl<V> Solution<V> {
    /// The task's output from its job's parts, whose `x` is turned into a `V` by `convert`.
    pub(super) fn from_parts<T>(
        mut parts: Vec<Solved<T>>,
        convert: impl FnOnce(ResultArray<T>) -> Option<V>,
    ) -> Option<Self> {
        let Solved { x, mut columns } = parts.pop()?;
        Some(Self { x: convert(x)?, convergence: columns.pop()? })
    }

    /// The last iterate, which is finite whether or not the solve [`converged`](Self::converged).
    pub fn x(&self) -> &V {
        &self.x
    }

    /// Takes [`x`](Self::x).
    pub fn into_x(self) -> V {
        self.x
    }

    /// Whether the true residual is within the tolerance.
    pub fn converged(&self) -> bool {
        self.convergence.stop_reason == StopReason::Converged
    }

    /// Why it stopped.
    pub fn stop_reason(&self) -> StopReason {
        self.convergence.stop_reason
    }

    /// How many iterations it took, over all restarts.
    pub fn iterations(&self) -> u64 {
        self.convergence.iterations
    }

    /// The true `‖b − A·x‖₂ / ‖b‖₂`, or 0 if `b` is zero. It is computed from [`x`](Self::x) in
    /// twice the working precision, so cancellation cannot make it look smaller than it is.
    pub fn relative_residual(&self) -> f64 {
        self.convergence.residual
    }

    /// The true `‖D⁻¹·(b − A·x)‖₂ / ‖D⁻¹·b‖₂`, where `D` is the largest magnitude in each row of `A`, or 0 if
    /// `b` is zero. Multiplying an equation by a constant does not change it.
    ///
    /// If it is far above [`relative_residual`](Self::relative_residual), then large rows have hidden the
    /// error in small ones, and the solve needs
    /// [`stop_on_scaled_residual`](super::IterativeSolve::stop_on_scaled_residual).
    pub fn scaled_residual(&self) -> f64 {
        self.convergence.scaled_residual
    }

    /// The preconditioner that it used.
    pub fn preconditioner(&self) -> Preconditioner {
        self.convergence.preconditioner
    }
}

/// The result of an [`IterativeSolveMany`](super::IterativeSolveMany). `M` is a `Matrix` or a resident one.
#[derive(Clone, Debug)]
#[must_use = "the solve may not have converged"]
pub struct Solutions<M> {
    pub(super) x: M,
    pub(super) columns: Vec<Solution<()>>,
}

impl<M> Solutions<M> {
    /// As [`Solution::from_parts`].
    pub(super) fn from_parts<T>(
        mut parts: Vec<Solved<T>>,
        convert: impl FnOnce(ResultArray<T>) -> Option<M>,
    ) -> Option<Self> {
        let Solved { x, columns } = parts.pop()?;
        let columns = columns.into_iter().map(|convergence| Solution { x: (), convergence }).collect();
        Some(Self { x: convert(x)?, columns })
    }

    /// The last iterate for each right side, as a column.
    pub fn x(&self) -> &M {
        &self.x
    }

    /// Takes [`x`](Self::x).
    pub fn into_x(self) -> M {
        self.x
    }

    /// Whether every column has converged.
    pub fn converged(&self) -> bool {
        self.columns.iter().all(Solution::converged)
    }

    /// How far each column converged.
    pub fn columns(&self) -> &[Solution<()>] {
        &self.columns
    }
}
