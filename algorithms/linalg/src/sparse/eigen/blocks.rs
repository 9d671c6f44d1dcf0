//! The long vectors of a search for eigenpairs, and what the method asks a device to do with them.
//!
//! A *block* is a column-major matrix. Blocks 0 to 2 take turns as the basis, its products with the matrix, and
//! spare room.

use std::ops::Range;

use clotilla_device_actors::JobError;
use faer::Mat;

/// The block for products with a matrix that are then multiplied by its transpose.
pub(super) const MIDDLE: usize = 3;
/// The block of the eigenvectors, or of the right singular vectors, that the task gives.
pub(super) const RESULT: usize = 4;
/// The block of the left singular vectors.
pub(super) const LEFT_RESULT: usize = 5;

/// Consecutive columns of one block.
#[derive(Clone, Copy)]
pub(super) struct Columns {
    pub(super) block: usize,
    pub(super) first: usize,
    pub(super) count: usize,
}

impl Columns {
    pub(super) fn new(block: usize, range: Range<usize>) -> Self {
        Self { block, first: range.start, count: range.len() }
    }

    pub(super) fn one(block: usize, column: usize) -> Self {
        Self { block, first: column, count: 1 }
    }
}

/// How [`Blocks::multiply`] multiplies.
#[derive(Clone, Copy)]
pub(super) struct Factor {
    pub(super) alpha: f64,
    /// Whether it is by the matrix's transpose, which exists only in a search for singular values.
    pub(super) is_transposed: bool,
    /// Whether the magnitudes of the matrix and the vectors are multiplied.
    pub(super) is_absolute: bool,
}

/// The block that a method writes is never one that it reads. Columns that do not fit are a bug, and a panic.
pub(super) trait Blocks {
    /// Fills `to` with pseudo-random numbers, which are the same on every device.
    async fn randomise(&mut self, to: Columns) -> Result<(), JobError>;

    async fn multiply(&mut self, factor: Factor, from: Columns, to: Columns) -> Result<(), JobError>;

    /// The dot product of each of `left` with each of `right`.
    async fn dots(&mut self, left: Columns, right: Columns) -> Result<Mat<f64>, JobError>;

    /// `to = from·weights`.
    async fn combine(&mut self, from: Columns, weights: &Mat<f64>, to: Columns) -> Result<(), JobError>;

    /// `to = from − factor·other`, for single columns.
    async fn subtract(
        &mut self,
        from: Columns,
        factor: f64,
        other: Columns,
        to: Columns,
    ) -> Result<(), JobError>;

    /// Applies the task's preconditioner to one column. If it has none, divides each value by `shift` plus the
    /// largest magnitude in its row of the scaled matrix, which is square.
    async fn precondition(&mut self, from: Columns, shift: f64, to: Columns) -> Result<(), JobError>;

    /// The eigenvalues of a small symmetric matrix in ascending order, and its eigenvectors.
    async fn eigen(&mut self, matrix: Mat<f64>) -> Result<(Vec<f64>, Mat<f64>), JobError>;
}
