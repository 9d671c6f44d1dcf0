//! The tasks that make a sparse matrix from others.

use clotilla_core::data::csr::{CsrMatrix, CsrOperand, CsrOperandExt};
use clotilla_core::data::{self, DeferKept, Keep, Keepable, Pending, Promises, Resident};
use clotilla_core::task::Sealed;
use clotilla_core::{Plan, Real, Task};
use clotilla_input::InputError;

use super::job::{DeriveJob, Operation};

/// The transpose of a sparse matrix, as a new one.
///
/// ```
/// # use clotilla::{CsrMatrix, Scheduler, sparse::Transpose};
/// # futures::executor::block_on(async {
/// # let scheduler = Scheduler::builder().start().await?;
/// let a = CsrMatrix::from_triplets(2, 3, [(0, 2, 5.0)])?;
/// assert_eq!(scheduler.submit(Transpose::new(&a)).await?.get(2, 0), Some(5.0));
/// # Ok::<(), clotilla::Error>(()) }).unwrap();
/// ```
#[derive(Clone, Debug)]
#[must_use = "a task does nothing until it is submitted"]
pub struct Transpose<T>(CsrOperand<T>);

impl<T: Real> Transpose<T> {
    /// The task that computes `Aᵀ`.
    pub fn new(matrix: impl Into<CsrOperand<T>>) -> Self {
        Self(matrix.into())
    }

    fn job(&self, keep: bool) -> Result<DeriveJob, InputError> {
        let operation = Operation::Transpose { keep };
        Ok(DeriveJob { precision: T::PRECISION, matrix: self.0.untyped().clone(), operation })
    }
}

/// The product of two sparse matrices.
///
/// Terms are summed in f64. An entry whose terms cancel is stored, so the result's pattern depends only on the
/// operands' patterns.
///
/// ```
/// # use clotilla::{CsrMatrix, Scheduler, sparse::Spgemm};
/// # futures::executor::block_on(async {
/// # let scheduler = Scheduler::builder().start().await?;
/// let a = CsrMatrix::from_triplets(2, 2, [(0, 1, 2.0), (1, 0, 3.0)])?;
/// let square = scheduler.submit(Spgemm::new(&a, &a)).await?;
/// assert_eq!(Vec::from_iter(square.triplets()), [(0, 0, 6.0), (1, 1, 6.0)]);
/// # Ok::<(), clotilla::Error>(()) }).unwrap();
/// ```
#[derive(Clone, Debug)]
#[must_use = "a task does nothing until it is submitted"]
pub struct Spgemm<T>(CsrOperand<T>, CsrOperand<T>);

impl<T: Real> Spgemm<T> {
    /// The task that computes `A·B`. The shapes are checked when it is submitted.
    pub fn new(a: impl Into<CsrOperand<T>>, b: impl Into<CsrOperand<T>>) -> Self {
        Self(a.into(), b.into())
    }

    fn job(&self, keep: bool) -> Result<DeriveJob, InputError> {
        let (matrix, right) = (self.0.untyped().clone(), self.1.untyped().clone());
        matrix.metadata.check_product(&right.metadata)?;
        Ok(DeriveJob { precision: T::PRECISION, matrix, operation: Operation::Multiply { right, keep } })
    }
}

macro_rules! sparse_results {
    ($($task:ident),*) => {$(
        impl<T: Real> $task<T> {
            /// Makes the result resident: the task's output becomes a `Resident<CsrMatrix<T>>`.
            ///
            /// Deferred, it gives a [`Pending`] of that handle.
            pub fn keep(self) -> Keep<Self> {
                data::keep(self)
            }
        }

        impl<T: Real> Sealed for $task<T> {}

        impl<T: Real> Task for $task<T> {
            type Output = CsrMatrix<T>;

            fn plan(&self) -> Result<Plan<CsrMatrix<T>>, InputError> {
                Ok(Plan::single(self.job(false)?))
            }
        }

        impl<T: Real> Keepable for $task<T> {
            type Kept = Resident<CsrMatrix<T>>;

            fn plan_kept(&self) -> Result<Plan<Self::Kept>, InputError> {
                Ok(Plan::single(self.job(true)?))
            }
        }

        impl<T: Real> DeferKept for $task<T> {
            type Handle = Pending<Self::Kept>;

            fn promise(&self, promises: &mut Promises) -> Result<Self::Handle, InputError> {
                Ok(promises.pending())
            }
        }
    )*};
}

sparse_results!(Transpose, Spgemm);
