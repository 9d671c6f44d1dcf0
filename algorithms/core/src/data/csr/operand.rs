//! A sparse matrix as the operand of a task, in host memory or resident.

use std::marker::PhantomData;
use std::sync::Arc;

use clotilla_device_actors::{Data, Operand};

use super::{CsrArrays, CsrMatrix, CsrMetadata, CsrPart};
use crate::Real;
use crate::data::{Resident, Storable};

impl<T: Real> Resident<CsrMatrix<T>> {
    /// How many rows it has.
    pub fn rows(&self) -> usize {
        self.metadata.0.rows
    }

    /// How many columns it has.
    pub fn columns(&self) -> usize {
        self.metadata.0.columns
    }
}

/// The handle of the matrix with these [arrays](CsrArrays::arrays), and these `parts` if it is partitioned.
pub fn resident_csr<T: Real>(
    metadata: CsrMetadata,
    arrays: [Data; 4],
    parts: Option<Arc<[CsrPart]>>,
) -> Resident<CsrMatrix<T>> {
    Resident { metadata: (metadata, parts), arrays: arrays.into() }
}

/// A sparse matrix that a task reads: a [`CsrMatrix`] or a [`Resident`] one.
///
/// Tasks convert their arguments to this, so it is seldom named.
#[derive(Clone, Debug)]
pub struct CsrOperand<T>(CsrArrays, Option<Arc<[CsrPart]>>, PhantomData<T>);

/// What the algorithms need of a [`CsrOperand`]. It is a trait so that it stays out of the public API.
pub trait CsrOperandExt {
    /// The matrix, without its type of value.
    fn untyped(&self) -> &CsrArrays;

    /// The matrix's parts, if it is partitioned. [`untyped`](Self::untyped) is then its copy in host memory.
    fn parts(&self) -> Option<&Arc<[CsrPart]>>;
}

impl<T> CsrOperandExt for CsrOperand<T> {
    fn untyped(&self) -> &CsrArrays {
        &self.0
    }

    fn parts(&self) -> Option<&Arc<[CsrPart]>> {
        self.1.as_ref()
    }
}

impl<T: Real> From<&CsrMatrix<T>> for CsrOperand<T> {
    fn from(matrix: &CsrMatrix<T>) -> Self {
        let ((metadata, _), arrays) = matrix.to_parts();
        let arrays = std::array::from_fn(|array| Operand::Host(arrays[array].clone()));
        Self(CsrArrays { metadata, arrays }, None, PhantomData)
    }
}

impl<T: Real> From<&Resident<CsrMatrix<T>>> for CsrOperand<T> {
    fn from(matrix: &Resident<CsrMatrix<T>>) -> Self {
        let arrays = std::array::from_fn(|array| matrix.operand(array));
        Self(CsrArrays { metadata: matrix.metadata.0, arrays }, matrix.metadata.1.clone(), PhantomData)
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
