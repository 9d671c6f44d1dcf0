//! The task that multiplies a dense matrix by a vector.

use clotilla_core::data::{
    self, Keep, Keepable, MatrixOperand, MatrixOperandExt, Resident, ResultArray, Vector, VectorOperand,
    VectorOperandExt,
};
use clotilla_core::task::{Sealed, misshapen};
use clotilla_core::{Plan, Real, Task};
use clotilla_input::InputError;

use super::job::{GemvJob, GemvOperands};
use crate::assemble::checked_result_len;

/// The product of a matrix and a vector: `A·x`, or `alpha·A·x + beta·y`.
///
/// Products `A·x` of one resident matrix with host vectors are merged into one launch while they
/// wait for a device. For `Aᵀ·x`, give the matrix's `transposed()`.
///
/// ```
/// # use clotilla::{Gemv, Matrix, Scheduler};
/// # futures::executor::block_on(async {
/// # let scheduler = Scheduler::builder().start().await?;
/// let a = scheduler.upload(Matrix::from_row_major(2, 2, [1.0, 2.0, 3.0, 4.0])?).await?;
/// let (x, b) = (vec![1.0, 1.0], vec![4.0, 7.0]);
/// let residual = scheduler.submit(Gemv::new(&a, &x).alpha(-1.0).plus(1.0, b)).await?;
/// assert_eq!(residual, [1.0, 0.0]);
/// # Ok::<(), clotilla::Error>(()) }).unwrap();
/// ```
#[derive(Clone, Debug)]
#[must_use = "a task does nothing until it is submitted"]
pub struct Gemv<T> {
    matrix: MatrixOperand<T>,
    x: VectorOperand<T>,
    alpha: T,
    /// `beta` and `y`.
    addend: Option<(T, VectorOperand<T>)>,
}

impl<T: Real> Gemv<T> {
    /// The task that computes `A·x`. The shapes are checked when it is submitted.
    pub fn new(matrix: impl Into<MatrixOperand<T>>, x: impl Into<VectorOperand<T>>) -> Self {
        Self { matrix: matrix.into(), x: x.into(), alpha: T::nearest(1.0), addend: None }
    }

    /// Scales the product.
    pub fn alpha(self, alpha: T) -> Self {
        Self { alpha, ..self }
    }

    /// Adds `beta·y`. With a `beta` of 0 the values of `y` are not read, so they may be NaN.
    pub fn plus(self, beta: T, y: impl Into<VectorOperand<T>>) -> Self {
        Self { addend: Some((beta, y.into())), ..self }
    }

    /// Leaves the result on the device: the task's output becomes a `Resident<Vector<T>>`.
    pub fn keep(self) -> Keep<Self> {
        data::keep(self)
    }

    fn job(&self, keep: bool) -> Result<GemvJob<T>, InputError> {
        let (dimensions, len) = (self.matrix.dimensions(), self.x.length());
        if dimensions.columns != len {
            return Err(misshapen(format!("a {dimensions} matrix cannot multiply a vector of {len}")));
        } else if let Some((_, y)) = self.addend.as_ref().filter(|(_, y)| y.length() != dimensions.rows) {
            let (rows, len) = (dimensions.rows, y.length());
            return Err(misshapen(format!("a vector of {len} cannot be added to a product of {rows}")));
        }
        checked_result_len::<T>(&[dimensions.rows])?;
        let addend = self.addend.as_ref().filter(|(beta, _)| *beta != T::default());
        let operands = GemvOperands {
            matrix: self.matrix.values().untyped().clone(),
            dimensions,
            x: self.x.untyped().clone(),
            alpha: self.alpha,
            addend: addend.map(|(beta, y)| (*beta, y.untyped().clone())),
        };
        Ok(GemvJob::new(operands, keep))
    }
}

impl<T: Real> Sealed for Gemv<T> {}

impl<T: Real> Task for Gemv<T> {
    type Output = Vec<T>;

    fn plan(&self) -> Result<Plan<Vec<T>>, InputError> {
        Ok(Plan::joining(self.job(false)?, ResultArray::concatenate))
    }
}

impl<T: Real> Keepable for Gemv<T> {
    type Kept = Resident<Vector<T>>;

    fn plan_kept(&self) -> Result<Plan<Self::Kept>, InputError> {
        Ok(Plan::joining(self.job(true)?, ResultArray::resident_vector))
    }
}
