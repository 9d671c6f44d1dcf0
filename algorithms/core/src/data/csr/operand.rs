//! A sparse matrix as the operand of a task, in host memory or resident.

use std::marker::PhantomData;

use clotilla_device_actors::Operand;

use super::{CsrMatrix, CsrMetadata};
use crate::Real;
use crate::data::{Resident, Storable};

impl<T: Real> Resident<CsrMatrix<T>> {
    /// How many rows it has.
    pub fn rows(&self) -> usize {
        self.metadata.rows
    }

    /// How many columns it has.
    pub fn columns(&self) -> usize {
        self.metadata.columns
    }
}

/// A sparse matrix as a job holds it: of either precision, in host memory or resident.
#[derive(Clone, Debug)]
pub struct CsrArrays {
    /// The matrix's sizes and statistics.
    pub metadata: CsrMetadata,
    /// The values, the column indices, the row offsets and the [row blocks](super::row_blocks).
    pub arrays: [Operand; 4],
}

/// A sparse matrix that a task reads: a [`CsrMatrix`] or a [`Resident`] one.
///
/// Tasks convert their arguments to this, so it is seldom named.
#[derive(Clone, Debug)]
pub struct CsrOperand<T>(CsrArrays, PhantomData<T>);

/// What the algorithms need of a [`CsrOperand`]. It is a trait so that it stays out of the public API.
pub trait CsrOperandExt {
    /// The matrix, without its type of value.
    fn untyped(&self) -> &CsrArrays;
}

impl<T> CsrOperandExt for CsrOperand<T> {
    fn untyped(&self) -> &CsrArrays {
        &self.0
    }
}

impl<T: Real> From<&CsrMatrix<T>> for CsrOperand<T> {
    fn from(matrix: &CsrMatrix<T>) -> Self {
        let (metadata, arrays) = matrix.to_parts();
        let arrays = std::array::from_fn(|array| Operand::Host(arrays[array].clone()));
        Self(CsrArrays { metadata, arrays }, PhantomData)
    }
}

impl<T: Real> From<&Resident<CsrMatrix<T>>> for CsrOperand<T> {
    fn from(matrix: &Resident<CsrMatrix<T>>) -> Self {
        let arrays = std::array::from_fn(|array| matrix.operand(array));
        Self(CsrArrays { metadata: matrix.metadata, arrays }, PhantomData)
    }
}

impl<T: Real> From<CsrMatrix<T>> for CsrOperand<T> {
    fn from(matrix: CsrMatrix<T>) -> Self {
        Self::from(&matrix)
    }
}

impl<T: Real> From<Resident<CsrMatrix<T>>> for CsrOperand<T> {
    fn from(matrix: Resident<CsrMatrix<T>>) -> Self {
        Self::from(&matrix)
    }
}
