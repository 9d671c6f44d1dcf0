//! The kinds of preconditioner, and the matrices that each can be built for.

use clotilla_core::Precision;
use clotilla_core::data::csr::CsrMetadata;
use clotilla_input::{InputError, Key};

use crate::sparse::scale::has_invertible_diagonal;

/// An approximate inverse, with which an [`IterativeSolve`](crate::IterativeSolve) needs fewer iterations. All
/// but `None` need a diagonal with no zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Preconditioner {
    /// No preconditioner.
    None,
    /// The inverse of the diagonal.
    Jacobi,
    /// An LU factorisation that keeps only the matrix's own pattern.
    Ilu0,
    /// A Cholesky factorisation that keeps only the matrix's own pattern, for a symmetric positive definite
    /// matrix. If it meets a pivot that is not positive, it starts again with a larger diagonal.
    Ic0,
    /// A cycle of smoothed-aggregation multigrid, for diffusion and the like. The number of iterations then
    /// hardly grows with the size of the mesh.
    Amg,
}

impl Preconditioner {
    /// Checks that it can be built for the square matrix of `metadata`.
    pub(in crate::sparse) fn check(
        self,
        metadata: &CsrMetadata,
        precision: Precision,
    ) -> Result<(), InputError> {
        if self == Self::None || has_invertible_diagonal(metadata, precision) {
            return Ok(());
        }
        let (value, row) = metadata.min_diagonal;
        let message = format!("{self:?} divides by the diagonal, which is {value:e} in row {row}");
        Err(Key::of(&["preconditioner"]).invalid(message))
    }
}
