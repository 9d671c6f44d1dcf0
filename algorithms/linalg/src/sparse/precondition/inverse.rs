//! A preconditioner that has been built: its arrays, and the steps that apply it.

use clotilla_core::data::csr::CsrArrays;
use clotilla_core::{Precision, Real};
use clotilla_device_actors::memory::Bytes;
use clotilla_device_actors::{JobError, Operand};

use super::Preconditioner;
use crate::sparse::construct::map_values;
use crate::sparse::host::HostCsr;
use crate::sparse::site::Site;

/// The number of the vector that a preconditioner is applied to. No step writes it.
pub(super) const INPUT: usize = 0;
/// The number of the vector that holds the result. The scratch vectors follow it.
pub(super) const OUTPUT: usize = 1;

/// One pass over a vector. A `matrix` is a position in [`Inverse::matrices`], `weights` and the arrays of a
/// [`Triangle`] are positions in [`Inverse::arrays`], and the rest are numbers of vectors. Only a substitution
/// may read the vector that it writes.
#[derive(Clone, Debug)]
pub(super) enum Step {
    /// `to = factor·weights∘from`.
    Scale { factor: f64, weights: usize, from: usize, to: usize },
    /// `to = alpha·matrix·x + addend`.
    Multiply { alpha: f64, matrix: usize, x: usize, addend: Option<usize>, to: usize },
    /// `to = x + factor·weights∘(b − alpha·matrix·x)`.
    Relax { factor: f64, weights: usize, alpha: f64, matrix: usize, b: usize, x: usize, to: usize },
    /// Solves with one triangle of the first matrix: the lower from the input, or the upper in place.
    Substitute(Triangle),
}

/// A triangle of a matrix that holds `L` and `U`. `L` has a unit diagonal, and `U`'s is stored inverted.
#[derive(Clone, Debug)]
pub(super) struct Triangle {
    pub(super) is_upper: bool,
    /// The position of each row's diagonal among the matrix's entries.
    pub(super) diagonals: usize,
    /// The rows, sorted by level. A row depends only on rows of earlier levels.
    pub(super) order: usize,
    /// Where each level starts in `order`, and then where the last ends.
    pub(super) starts: usize,
    /// The contents of `starts`.
    pub(super) host_starts: Bytes,
}

/// An approximate inverse of `scale` times a matrix.
#[derive(Clone, Debug)]
pub(in crate::sparse) struct Inverse {
    pub(in crate::sparse) kind: Preconditioner,
    pub(in crate::sparse) rows: usize,
    pub(in crate::sparse) scale: f64,
    pub(super) matrices: Vec<CsrArrays>,
    pub(super) arrays: Vec<Operand>,
    /// The length of each vector, from [`INPUT`] on.
    pub(super) vectors: Vec<usize>,
    pub(super) steps: Vec<Step>,
}

impl Inverse {
    /// One with no steps yet.
    pub(super) fn new(kind: Preconditioner, rows: usize, scale: f64) -> Self {
        let (matrices, arrays, steps) = Default::default();
        Self { kind, rows, scale, matrices, arrays, vectors: vec![rows; 2], steps }
    }

    pub(super) fn add_vector(&mut self, len: usize) -> usize {
        self.vectors.push(len);
        self.vectors.len() - 1
    }

    pub(super) fn add_array(&mut self, array: impl Into<Bytes>) -> usize {
        self.arrays.push(Operand::Host(array.into()));
        self.arrays.len() - 1
    }

    /// Adds `values` as an array of `T`.
    pub(super) async fn add_values<T: Real>(&mut self, values: &[f64]) -> Result<usize, JobError> {
        Ok(self.add_array(map_values(values, T::nearest).await?))
    }

    /// Adds `matrix`, with its values as `T`.
    pub(super) async fn add_matrix<T: Real>(&mut self, matrix: &HostCsr<f64>) -> Result<usize, JobError> {
        self.matrices.push(if T::PRECISION == Precision::F64 {
            matrix.clone().into_operand()
        } else {
            matrix.with_values(map_values(matrix.values(), T::nearest).await?).into_operand()
        });
        Ok(self.matrices.len() - 1)
    }

    pub(in crate::sparse) fn operands(&self) -> impl Iterator<Item = &Operand> {
        self.matrices.iter().flat_map(|matrix| &matrix.arrays).chain(&self.arrays)
    }

    /// Turns every array in host memory into resident data.
    pub(in crate::sparse) fn into_resident(mut self, site: &impl Site) -> Self {
        for operand in self.matrices.iter_mut().flat_map(|matrix| &mut matrix.arrays).chain(&mut self.arrays)
        {
            if let Operand::Host(bytes) = operand {
                *operand = Operand::Resident(site.keep_bytes(bytes.clone()));
            }
        }
        self
    }

    /// The inverse of the diagonal, if that is all that it is.
    pub(in crate::sparse) fn jacobi(&self) -> Option<&Operand> {
        self.arrays.first().filter(|_| self.kind == Preconditioner::Jacobi)
    }

    /// The number of values that `step` touches.
    pub(super) fn step_work(&self, step: &Step) -> f64 {
        match *step {
            Step::Scale { to, .. } => 2.0 * self.vectors[to] as f64,
            Step::Multiply { matrix, .. } | Step::Relax { matrix, .. } => {
                self.matrices[matrix].metadata.product_work()
            }
            Step::Substitute(_) => self.matrices[0].metadata.product_work(),
        }
    }

    /// The number of values that one application touches.
    pub(in crate::sparse) fn work(&self) -> f64 {
        self.steps.iter().map(|step| self.step_work(step)).sum()
    }

    /// The part of [`work`](Self::work) that the host does on one thread.
    pub(in crate::sparse) fn serial_work(&self) -> f64 {
        self.steps
            .iter()
            .filter(|step| matches!(step, Step::Substitute(_)))
            .map(|step| self.step_work(step))
            .sum()
    }

    /// The most kernels that one application launches on an OpenCL device.
    pub(in crate::sparse) fn launches(&self) -> f64 {
        let launches = |step: &Step| match step {
            Step::Substitute(triangle) => triangle.host_starts.as_slice::<u32>().len() - 1,
            _ => 1,
        };
        self.steps.iter().map(launches).sum::<usize>() as f64
    }
}
