//! The operands and settings of a checked search for eigenpairs, and its cost.

use std::sync::Arc;

use clotilla_core::Precision;
use clotilla_core::data::csr::CsrArrays;

use crate::sparse::precondition::Inverse;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Wanted {
    Smallest,
    Largest,
    /// The largest eigenvalues of `Aᵀ·A`.
    Singular,
}

pub(super) struct Problem {
    pub(super) precision: Precision,
    pub(super) matrix: CsrArrays,
    pub(super) inverse: Option<Arc<Inverse>>,
    pub(super) wanted: Wanted,
    /// The number of pairs to find, which is at least 1 and at most the matrix's rows and columns.
    pub(super) count: usize,
    pub(super) rtol: f64,
    pub(super) max_iterations: u64,
    /// The power of two by which the search multiplies the matrix, to bring its largest entry near 1.
    pub(super) scale: f64,
    /// Whether the vectors stay on the device.
    pub(super) keep: bool,
}

impl Problem {
    /// The number of vectors that are improved together. With a few more than are wanted, the last wanted ones
    /// converge even if the next eigenvalues are close to theirs.
    pub(super) fn width(&self) -> usize {
        (self.count + 2 + self.count / 8).min(self.matrix.metadata.columns)
    }

    /// The length and the number of the vectors in each of the [blocks](super::blocks).
    pub(super) fn block_shapes(&self) -> [[usize; 2]; 6] {
        let (len, width) = (self.matrix.metadata.columns, self.width());
        let rows = if self.wanted == Wanted::Singular { self.matrix.metadata.rows } else { 0 };
        let work = [len, 3 * width];
        [work, work, work, [rows, 2 * width], [len, self.count], [rows, self.count]]
    }

    /// The number of values that one iteration touches.
    pub(super) fn iteration_work(&self) -> f64 {
        let (metadata, width) = (&self.matrix.metadata, self.width() as f64);
        let products = if self.wanted == Wanted::Singular { 2.0 } else { 1.0 } * metadata.product_work();
        let preconditioner = self.inverse.as_ref().map_or(0.0, |inverse| inverse.work());
        width * (products + preconditioner + (20.0 + 5.0 * width) * metadata.columns as f64)
    }

    /// The cost of one iteration's launches and waits on an OpenCL device, in launches.
    pub(super) fn iteration_launches(&self) -> f64 {
        40.0 + self.width() as f64 * (3.0 + self.inverse.as_ref().map_or(0.0, |inverse| inverse.launches()))
    }
}
