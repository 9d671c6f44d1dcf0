//! The task that gives a sparse matrix new values.

use clotilla_core::data::csr::{CsrMatrix, CsrOperand, CsrOperandExt};
use clotilla_core::data::{Deferrable, Pending, Promises, Resident, VectorOperand, VectorOperandExt};
use clotilla_core::task::{Sealed, misshapen};
use clotilla_core::{Plan, Real, Task};
use clotilla_input::InputError;

use super::fill::Fill;
use super::job::{Source, UpdateJob};

/// A resident sparse matrix with the pattern of another, and new values.
///
/// The two share the pattern and its analysis, so only the values move, and resident ones are not even copied.
/// The old matrix stays as it was. Deferred, the task gives a [`Pending`] of its output.
///
/// ```
/// # use clotilla::{CsrMatrix, Scheduler, Spmv, sparse::UpdateValues};
/// # futures::executor::block_on(async {
/// # let scheduler = Scheduler::builder().start().await?;
/// let a = scheduler.upload(CsrMatrix::from_triplets(2, 2, [(0, 1, 1.0), (1, 0, 1.0)])?).await?;
/// let next = scheduler.submit(UpdateValues::new(&a, [2.0, 3.0])).await?;
/// assert_eq!(scheduler.submit(Spmv::new(&next, [1.0, 10.0])).await?, [20.0, 3.0]);
/// # Ok::<(), clotilla::Error>(()) }).unwrap();
/// ```
#[derive(Clone, Debug)]
#[must_use = "a task does nothing until it is submitted"]
pub struct UpdateValues<T> {
    matrix: CsrOperand<T>,
    source: Source,
}

impl<T: Real> UpdateValues<T> {
    /// Takes a finite value for each stored entry, in the order of [`CsrMatrix::values`].
    pub fn new(matrix: impl Into<CsrOperand<T>>, values: impl Into<VectorOperand<T>>) -> Self {
        Self { matrix: matrix.into(), source: Source::Values(values.into().into_untyped()) }
    }

    /// Takes the values of `source`, which must have the same pattern.
    pub fn from_matrix(matrix: impl Into<CsrOperand<T>>, source: impl Into<CsrOperand<T>>) -> Self {
        Self { matrix: matrix.into(), source: Source::Matrix(source.into().untyped().clone()) }
    }

    /// Takes the values of `Aᵀ`, which must have the same pattern.
    pub fn from_transpose(matrix: impl Into<CsrOperand<T>>, a: impl Into<CsrOperand<T>>) -> Self {
        Self { matrix: matrix.into(), source: Source::Fill(Fill::Transpose(a.into().untyped().clone())) }
    }

    /// Takes the values of `A·B`, each of whose entries must be in the pattern. Any other entry becomes 0.
    pub fn from_product(
        matrix: impl Into<CsrOperand<T>>,
        a: impl Into<CsrOperand<T>>,
        b: impl Into<CsrOperand<T>>,
    ) -> Self {
        let factors = [a.into(), b.into()].map(|factor| factor.untyped().clone());
        Self { matrix: matrix.into(), source: Source::Fill(Fill::Product(factors.into())) }
    }

    fn check(&self) -> Result<(), InputError> {
        let own = self.matrix.untyped().metadata;
        let (rows, columns, entries) = match &self.source {
            Source::Values(values) => (own.rows, own.columns, values.size() / size_of::<T>()),
            // The run compares the patterns, and can then name a row.
            Source::Matrix(source) => (source.metadata.rows, source.metadata.columns, own.entries),
            Source::Fill(Fill::Transpose(a)) => (a.metadata.columns, a.metadata.rows, a.metadata.entries),
            Source::Fill(Fill::Product(factors)) => {
                let [a, b] = factors.each_ref().map(|factor| factor.metadata);
                a.check_product(&b)?;
                (a.rows, b.columns, own.entries)
            }
        };
        Err(misshapen(if (rows, columns) != (own.rows, own.columns) {
            format!(
                "the new values have another pattern: their matrix is {rows} × {columns}, not {} × {}",
                own.rows, own.columns
            )
        } else if entries != own.entries {
            format!("there are {entries} new values for a pattern of {} entries", own.entries)
        } else {
            return Ok(());
        }))
    }
}

impl<T: Real> Sealed for UpdateValues<T> {}

impl<T: Real> Task for UpdateValues<T> {
    type Output = Resident<CsrMatrix<T>>;

    fn plan(&self) -> Result<Plan<Self::Output>, InputError> {
        self.check()?;
        let (matrix, parts) = (self.matrix.untyped().clone(), self.matrix.parts().cloned());
        Ok(Plan::single(UpdateJob { precision: T::PRECISION, matrix, parts, source: self.source.clone() }))
    }
}

impl<T: Real> Deferrable for UpdateValues<T> {
    type Handle = Pending<Self::Output>;

    fn promise(&self, promises: &mut Promises) -> Result<Self::Handle, InputError> {
        Ok(promises.pending())
    }
}
