//! The task that multiplies a dense matrix by a sparse one.

use std::sync::Arc;

use clotilla_core::data::csr::{CsrMetadata, CsrOperand, CsrOperandExt};
use clotilla_core::data::{
    self, DeferKept, Dimensions, Keep, Keepable, Matrix, MatrixOperand, MatrixOperandExt, Promises, Resident,
    ResultArray, ScalarOperand, VectorOperandExt,
};
use clotilla_core::task::{Sealed, misshapen};
use clotilla_core::{Plan, Real, Task};
use clotilla_device_actors::Job;
use clotilla_input::{InputError, InputErrorKind, Key};

use super::job::SpmmJob;
use crate::vector::scaled_product;

/// The product of a sparse matrix and a dense one: `A·B`, or `alpha·A·B + beta·C`.
///
/// The result has the layout of `C`, or else of `B`.
///
/// ```
/// # use clotilla::{CsrMatrix, Matrix, Scheduler, sparse::Spmm};
/// # futures::executor::block_on(async {
/// # let scheduler = Scheduler::builder().start().await?;
/// let a = CsrMatrix::from_triplets(1, 2, [(0, 1, 2.0)])?;
/// let b = Matrix::from_row_major(2, 2, [1.0, 2.0, 3.0, 4.0])?;
/// assert_eq!(scheduler.submit(Spmm::new(&a, &b)).await?.values(), [6.0, 8.0]);
/// # Ok::<(), clotilla::Error>(()) }).unwrap();
/// ```
#[derive(Clone, Debug)]
#[must_use = "a task does nothing until it is submitted"]
pub struct Spmm<T> {
    matrix: CsrOperand<T>,
    b: MatrixOperand<T>,
    alpha: ScalarOperand<T>,
    /// `beta` and `C`.
    addend: Option<(ScalarOperand<T>, MatrixOperand<T>)>,
}

impl<T: Real> Spmm<T> {
    /// The task that computes `A·B`. The shapes are checked when it is submitted.
    pub fn new(a: impl Into<CsrOperand<T>>, b: impl Into<MatrixOperand<T>>) -> Self {
        Self { matrix: a.into(), b: b.into(), alpha: ScalarOperand::Value(T::nearest(1.0)), addend: None }
    }

    /// Scales the product.
    pub fn alpha(self, alpha: T) -> Self {
        Self { alpha: ScalarOperand::Value(alpha), ..self }
    }

    /// Like [`alpha`](Self::alpha), with a resident number.
    pub fn alpha_from(self, alpha: &Resident<T>) -> Self {
        Self { alpha: alpha.into(), ..self }
    }

    /// Adds `beta·C`. With a `beta` of 0 the values of `C` are not read, so they may be NaN.
    pub fn plus(self, beta: T, c: impl Into<MatrixOperand<T>>) -> Self {
        Self { addend: Some((ScalarOperand::Value(beta), c.into())), ..self }
    }

    /// Like [`plus`](Self::plus), with a resident `beta`.
    pub fn plus_from(self, beta: &Resident<T>, c: impl Into<MatrixOperand<T>>) -> Self {
        Self { addend: Some((beta.into(), c.into())), ..self }
    }

    /// Leaves the result on the device: the task's output becomes a `Resident<Matrix<T>>`.
    pub fn keep(self) -> Keep<Self> {
        data::keep(self)
    }

    /// The dimensions of the result, if the operands fit each other.
    fn result(&self) -> Result<Dimensions, InputError> {
        let (CsrMetadata { rows, columns, .. }, b) = (self.matrix.untyped().metadata, self.b.dimensions());
        let result = Dimensions { rows, ..b };
        if columns != b.rows {
            return Err(misshapen(format!("a {rows} × {columns} matrix cannot multiply a {b} one")));
        } else if rows.saturating_mul(b.columns) > isize::MAX as usize / size_of::<T>() {
            let message = format!("a {result} result is larger than any memory");
            return Err(Key::default().error(InputErrorKind::Limit, message));
        }
        match self.addend.as_ref().map(|(_, c)| c.dimensions()) {
            Some(c) if (c.rows, c.columns) != (rows, b.columns) => {
                Err(misshapen(format!("a {c} matrix cannot be added to a {result} product")))
            }
            c => Ok(c.unwrap_or(result)),
        }
    }

    fn job(&self, result: Dimensions, keep: bool) -> Arc<dyn Job> {
        let addend = self.addend.as_ref().map(|(beta, c)| (beta, c.values().untyped()));
        scaled_product(&self.alpha, addend, result.rows * result.columns, keep, |alpha, addend, keep| {
            Arc::new(SpmmJob {
                precision: T::PRECISION,
                matrix: self.matrix.untyped().clone(),
                b: (self.b.values().untyped().clone(), self.b.dimensions()),
                scalars: [alpha.into(), addend.as_ref().map_or(0.0, |&(beta, _)| beta.into())],
                c: addend.map(|(_, c)| c),
                result,
                keep,
            })
        })
    }
}

impl<T: Real> Sealed for Spmm<T> {}

impl<T: Real> Task for Spmm<T> {
    type Output = Matrix<T>;

    fn plan(&self) -> Result<Plan<Matrix<T>>, InputError> {
        let result = self.result()?;
        Ok(Plan::joining_shared(self.job(result, false), move |parts| {
            ResultArray::join(parts)?.into_matrix(result)
        }))
    }
}

impl<T: Real> Keepable for Spmm<T> {
    type Kept = Resident<Matrix<T>>;

    fn plan_kept(&self) -> Result<Plan<Self::Kept>, InputError> {
        let result = self.result()?;
        Ok(Plan::joining_shared(self.job(result, true), move |parts| {
            ResultArray::join(parts)?.into_resident_matrix(result)
        }))
    }
}

impl<T: Real> DeferKept for Spmm<T> {
    type Handle = Self::Kept;

    fn promise(&self, promises: &mut Promises) -> Result<Self::Kept, InputError> {
        Ok(promises.matrix(self.result()?))
    }
}
