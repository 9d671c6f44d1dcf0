//! The task that builds a preconditioner, and the handle that it gives.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use clotilla_core::data::csr::{CsrOperand, CsrOperandExt};
use clotilla_core::data::{Deferrable, Pending, Promises};
use clotilla_core::task::{Sealed, misshapen};
use clotilla_core::{Plan, Real, Task};
use clotilla_input::InputError;

use super::job::{DeriveJob, Operation};
use crate::sparse::precondition::{Inverse, Preconditioner};

/// Builds a preconditioner for a square sparse matrix, for any number of later solves.
///
/// The host's threads do the building. Deferred, the task gives a [`Pending`] of its output.
#[derive(Clone, Debug)]
#[must_use = "a task does nothing until it is submitted"]
pub struct Precondition<T> {
    matrix: CsrOperand<T>,
    kind: Preconditioner,
}

impl<T: Real> Precondition<T> {
    /// The task that builds a preconditioner of this `kind`.
    pub fn new(matrix: impl Into<CsrOperand<T>>, kind: Preconditioner) -> Self {
        Self { matrix: matrix.into(), kind }
    }
}

impl<T: Real> Sealed for Precondition<T> {}

impl<T: Real> Task for Precondition<T> {
    type Output = ResidentPreconditioner<T>;

    fn plan(&self) -> Result<Plan<Self::Output>, InputError> {
        let matrix = self.matrix.untyped().clone();
        matrix.metadata.square_rows()?;
        self.kind.check(&matrix.metadata, T::PRECISION)?;
        let job =
            DeriveJob { precision: T::PRECISION, matrix, operation: Operation::Precondition(self.kind) };
        Ok(Plan::joining(job, |mut parts| Some(ResidentPreconditioner(Arc::new(parts.pop()?), PhantomData))))
    }
}

impl<T: Real> Deferrable for Precondition<T> {
    type Handle = Pending<Self::Output>;

    fn promise(&self, promises: &mut Promises) -> Result<Self::Handle, InputError> {
        Ok(promises.pending())
    }
}

/// A preconditioner that [`Precondition`] has built, for a task's `preconditioned_by`.
///
/// Like a [`Resident`](clotilla_core::data::Resident), it is immutable and cheap to clone, is copied to a device
/// when a task first needs it there, and is accepted only by the scheduler that made it.
#[derive(Clone)]
pub struct ResidentPreconditioner<T>(Arc<Inverse>, PhantomData<T>);

impl<T> ResidentPreconditioner<T> {
    /// What kind it is.
    pub fn kind(&self) -> Preconditioner {
        self.0.kind
    }

    /// The number of rows of the matrices that it fits.
    pub fn rows(&self) -> usize {
        self.0.rows
    }

    /// What a task applies for a matrix of this many `rows`, which is nothing for the kind `None`.
    pub(in crate::sparse) fn for_rows(&self, rows: usize) -> Result<Option<Arc<Inverse>>, InputError> {
        if self.rows() != rows {
            let message =
                format!("the preconditioner is for {} rows, and the matrix has {rows}", self.rows());
            return Err(misshapen(message));
        }
        Ok((self.kind() != Preconditioner::None).then(|| self.0.clone()))
    }
}

impl<T> fmt::Debug for ResidentPreconditioner<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bytes: usize = self.0.operands().map(|operand| operand.size()).sum();
        (f.debug_struct("ResidentPreconditioner").field("kind", &self.kind()).field("rows", &self.rows()))
            .field("bytes", &bytes)
            .finish_non_exhaustive()
    }
}
