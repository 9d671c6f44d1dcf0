//! The results of a search for eigenpairs or singular values.

use clotilla_core::Real;
use clotilla_core::data::ResultArray;

use crate::sparse::iterative::StopReason;

/// Everything in a result but its vectors.
#[derive(Clone, Debug)]
pub(super) struct Spectrum {
    pub(super) values: Vec<f64>,
    pub(super) residuals: Vec<f64>,
    pub(super) iterations: u64,
    pub(super) stop_reason: StopReason,
}

/// The only part of a search's job.
pub(super) struct Found<T> {
    pub(super) spectrum: Spectrum,
    pub(super) vectors: ResultArray<T>,
    /// The left singular vectors. Empty for eigenpairs.
    pub(super) left: ResultArray<T>,
}

/// The result of a [`SparseEigen`](super::SparseEigen). `M` is a `Matrix` or a resident one.
#[derive(Clone, Debug)]
#[must_use = "the search may not have converged"]
pub struct Eigenpairs<T, M> {
    pub(super) values: Vec<T>,
    pub(super) vectors: M,
    pub(super) spectrum: Spectrum,
}

impl<T: Real, M> Eigenpairs<T, M> {
    /// The eigenvalues, the most extreme first.
    pub fn values(&self) -> &[T] {
        &self.values
    }

    /// An eigenvector for each value, as orthonormal columns of a column-major matrix.
    pub fn vectors(&self) -> &M {
        &self.vectors
    }

    /// The true `‖A·x − λ·x‖₂` of each pair. The matrix has an eigenvalue within that distance of `λ`.
    pub fn residuals(&self) -> &[f64] {
        &self.spectrum.residuals
    }
}

/// The result of a [`SparseSvd`](super::SparseSvd). `M` is a `Matrix` or a resident one.
#[derive(Clone, Debug)]
#[must_use = "the search may not have converged"]
pub struct SingularTriplets<T, M> {
    pub(super) values: Vec<T>,
    pub(super) u: M,
    pub(super) v: M,
    pub(super) spectrum: Spectrum,
}

impl<T: Real, M> SingularTriplets<T, M> {
    /// The singular values, the largest first.
    pub fn values(&self) -> &[T] {
        &self.values
    }

    /// The left singular vectors `A·v / σ`, as columns of a column-major matrix. The column is zeros where `σ` is
    /// zero to working precision.
    pub fn u(&self) -> &M {
        &self.u
    }

    /// The right singular vectors, as orthonormal columns of a column-major matrix.
    pub fn v(&self) -> &M {
        &self.v
    }

    /// The true `‖Aᵀ·u − σ·v‖₂` of each triplet, or 0 where `u` is zeros.
    pub fn residuals(&self) -> &[f64] {
        &self.spectrum.residuals
    }
}

macro_rules! convergence {
    ($($result:ident),*) => {$(
        impl<T: Real, M> $result<T, M> {
            /// Whether every residual is within the tolerance.
            pub fn converged(&self) -> bool {
                self.spectrum.stop_reason == StopReason::Converged
            }

            /// Why the search stopped.
            pub fn stop_reason(&self) -> StopReason {
                self.spectrum.stop_reason
            }

            /// How many iterations it took.
            pub fn iterations(&self) -> u64 {
                self.spectrum.iterations
            }
        }
    )*};
}

convergence!(Eigenpairs, SingularTriplets);
