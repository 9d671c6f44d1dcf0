//! Many products of one shape, as one task.

use std::ops::Range;
use std::sync::Arc;

use clotilla_core::data::{
    self, DeferKept, Dimensions, Keep, Keepable, Layout, MatrixOperand, MatrixOperandExt, Partition,
    Promises, Resident, ResultArray, ScalarOperand, Vector, VectorOperand, VectorOperandExt,
};
use clotilla_core::task::{Sealed, misshapen};
use clotilla_core::{Plan, Real, Task};
use clotilla_device_actors::{Job, Operand};
use clotilla_input::InputError;

use super::job::GemmJob;
use super::problem::{GemmProblem, Multiplicand};
use crate::assemble::{assembling_plan, checked_result_len};
use crate::vector::scaled_product;

/// Matrices of one shape, one after another in a host or resident vector, for a [`GemmBatch`] or a task of
/// `clotilla::batches`.
#[derive(Clone, Debug)]
pub struct Batch<T> {
    /// The number of matrices. `None` if one matrix is repeated in every product.
    pub(crate) count: Option<usize>,
    /// The dimensions of each matrix.
    pub(crate) dimensions: Dimensions,
    pub(crate) values: VectorOperand<T>,
}

impl<T: Real> Batch<T> {
    /// Reads `values` as `count` matrices, each in this layout.
    ///
    /// # Errors
    /// If there are not `count × rows × columns` values.
    pub fn new(
        count: usize,
        rows: usize,
        columns: usize,
        layout: Layout,
        values: impl Into<VectorOperand<T>>,
    ) -> Result<Self, InputError> {
        let (dimensions, values) = (Dimensions { rows, columns, layout }, values.into());
        let len = values.length();
        if rows.checked_mul(columns).and_then(|each| each.checked_mul(count)) != Some(len) {
            return Err(misshapen(format!(
                "{count} matrices of {dimensions} cannot be made of {len} values"
            )));
        }
        Ok(Self { count: Some(count), dimensions, values })
    }

    /// One matrix as a factor of every product.
    pub fn repeat(matrix: impl Into<MatrixOperand<T>>) -> Self {
        let matrix = matrix.into();
        Self { count: None, dimensions: matrix.dimensions(), values: matrix.values().clone() }
    }

    /// The transpose of each matrix: the same values, read in the other layout.
    #[must_use]
    pub fn transposed(&self) -> Self {
        Self { dimensions: self.dimensions.transposed(), ..self.clone() }
    }

    /// These rows of the only matrix, which must be row-major.
    fn rows(&self, rows: &Range<usize>) -> Self {
        let values =
            self.values.slice(&(rows.start * self.dimensions.columns..rows.end * self.dimensions.columns));
        Self { count: self.count, dimensions: Dimensions { rows: rows.len(), ..self.dimensions }, values }
    }
}

/// The product of each pair of matrices in two batches: `Aᵢ·Bᵢ`, or `alpha·Aᵢ·Bᵢ + beta·Cᵢ`.
///
/// The results lie one after another, each in the layout of `C`, or the layout of `A` if there is no `C`.
///
/// ```
/// # use clotilla::{Batch, GemmBatch, Layout, Matrix, Scheduler};
/// # futures::executor::block_on(async {
/// # let scheduler = Scheduler::builder().start().await?;
/// let quarter_turn = Matrix::from_row_major(2, 2, [0.0, -1.0, 1.0, 0.0])?;
/// let points = Batch::new(2, 2, 1, Layout::RowMajor, [1.0, 2.0, 3.0, 4.0])?;
/// let turned = scheduler.submit(GemmBatch::new(Batch::repeat(quarter_turn), points)).await?;
/// assert_eq!(turned, [-2.0, 1.0, -4.0, 3.0]);
/// # Ok::<(), clotilla::Error>(()) }).unwrap();
/// ```
#[derive(Clone, Debug)]
#[must_use = "a task does nothing until it is submitted"]
pub struct GemmBatch<T> {
    a: Batch<T>,
    b: Batch<T>,
    alpha: ScalarOperand<T>,
    /// `beta` and the matrices `Cᵢ`.
    addend: Option<(ScalarOperand<T>, Batch<T>)>,
}

impl<T: Real> GemmBatch<T> {
    /// The task that computes each `Aᵢ·Bᵢ`. The shapes and counts are checked when it is submitted.
    pub fn new(a: Batch<T>, b: Batch<T>) -> Self {
        Self { a, b, alpha: ScalarOperand::Value(T::nearest(1.0)), addend: None }
    }

    /// Scales the products.
    pub fn alpha(self, alpha: T) -> Self {
        Self { alpha: ScalarOperand::Value(alpha), ..self }
    }

    /// Like [`alpha`](Self::alpha), with a resident number.
    pub fn alpha_from(self, alpha: &Resident<T>) -> Self {
        Self { alpha: alpha.into(), ..self }
    }

    /// Adds `beta·Cᵢ`. `c` must have a matrix for each product. With a `beta` of 0 its values are not read.
    pub fn plus(self, beta: T, c: Batch<T>) -> Self {
        Self { addend: Some((ScalarOperand::Value(beta), c)), ..self }
    }

    /// Like [`plus`](Self::plus), with a resident `beta`.
    pub fn plus_from(self, beta: &Resident<T>, c: Batch<T>) -> Self {
        Self { addend: Some((beta.into(), c)), ..self }
    }

    /// Leaves the results on the device: the task's output becomes a `Resident<Vector<T>>`.
    pub fn keep(self) -> Keep<Self> {
        data::keep(self)
    }

    /// The number of products, or an error if the batches disagree about it.
    fn count(&self) -> Result<usize, InputError> {
        let addend_count = self.addend.as_ref().map(|(_, c)| c.count.unwrap_or(1));
        let count = self.a.count.or(self.b.count).or(addend_count).unwrap_or(1);
        if let Some(other) = self.b.count.filter(|&other| other != count) {
            Err(misshapen(format!("a batch of {count} cannot multiply a batch of {other}")))
        } else if let Some(other) = addend_count.filter(|&other| other != count) {
            Err(misshapen(format!("a batch of {other} cannot be added to {count} products")))
        } else {
            Ok(count)
        }
    }

    /// Checks the shapes and counts. Returns the dimensions of each result, and the number of values in all.
    pub(super) fn checked_result(&self) -> Result<(Dimensions, usize), InputError> {
        let (a, b, c) = (self.a.dimensions, self.b.dimensions, self.addend.as_ref().map(|(_, c)| c));
        let result =
            Dimensions { rows: a.rows, columns: b.columns, layout: c.map_or(a, |c| c.dimensions).layout };
        if a.columns != b.rows {
            return Err(misshapen(format!("a {a} matrix cannot multiply a {b} matrix")));
        } else if let Some(c) = c.map(|c| c.dimensions).filter(|&c| c != result) {
            return Err(misshapen(format!("a {c} matrix cannot be added to a {result} product")));
        }
        Ok((result, checked_result_len::<T>(&[self.count()?, result.rows, result.columns])?))
    }

    /// The partition of `A` by rows, if there is one product and it can run on each part.
    fn partition(&self, count: usize, result: Dimensions) -> Option<Partition> {
        let Dimensions { columns, layout, .. } = self.a.dimensions;
        let others = [&self.b].into_iter().chain(self.addend.as_ref().map(|(_, c)| c));
        let is_shared = others.map(|batch| batch.values.untyped()).any(|it| matches!(it, Operand::Shared(_)));
        let is_by_rows = count == 1 && layout == Layout::RowMajor && result.layout == Layout::RowMajor;
        let a = (self.a.values.untyped(), columns.saturating_mul(size_of::<T>()));
        Partition::of((is_by_rows && !is_shared && result.columns > 0).then_some(a))
    }

    /// The job of the task `name`, whose results have been checked.
    fn job(&self, name: &'static str, result: Dimensions, keep: bool) -> Result<Arc<dyn Job>, InputError> {
        let count = self.count()?;
        if let Some(partition) = self.partition(count, result) {
            return partition.job(|rows| {
                let addend = self.addend.as_ref().map(|(beta, c)| (beta.clone(), c.rows(rows)));
                let part = Self { a: self.a.rows(rows), addend, ..self.clone() };
                part.job(name, Dimensions { rows: rows.len(), ..result }, keep)
            });
        }
        let multiplicand = |batch: &Batch<T>| Multiplicand {
            values: batch.values.untyped().clone(),
            // Jobs make row-major results, and a column-major A·B is a row-major Bᵀ·Aᵀ.
            dimensions: if result.layout == Layout::RowMajor {
                batch.dimensions
            } else {
                batch.dimensions.transposed()
            },
            is_repeated: batch.count.is_none() || count == 1,
        };
        let [a, b] = if result.layout == Layout::RowMajor { [&self.a, &self.b] } else { [&self.b, &self.a] }
            .map(multiplicand);
        let addend = self.addend.as_ref().map(|(beta, c)| (beta, c.values.untyped()));
        let len = count.saturating_mul(result.rows).saturating_mul(result.columns);
        Ok(scaled_product(&self.alpha, addend, len, keep, |alpha, addend, keep| {
            let (alpha, addend) = (alpha.into(), addend.map(|(beta, c)| (beta.into(), c)));
            GemmJob::shared(GemmProblem { precision: T::PRECISION, count, a, b, alpha, addend }, name, keep)
        }))
    }

    /// The plan of the task `name`. `finish` makes its output from the results and the dimensions of each.
    pub(super) fn plan_with<Output: Send + 'static>(
        &self,
        name: &'static str,
        keep: bool,
        finish: fn(ResultArray<T>, Dimensions) -> Option<Output>,
    ) -> Result<Plan<Output>, InputError> {
        let (each, len) = self.checked_result()?;
        Ok(assembling_plan(self.job(name, each, keep)?, len, move |results| finish(results, each)))
    }
}

impl<T: Real> Sealed for GemmBatch<T> {}

impl<T: Real> Task for GemmBatch<T> {
    type Output = Vec<T>;

    fn plan(&self) -> Result<Plan<Vec<T>>, InputError> {
        self.plan_with("gemm_batch", false, |results, _| results.into_vec())
    }
}

impl<T: Real> Keepable for GemmBatch<T> {
    type Kept = Resident<Vector<T>>;

    fn plan_kept(&self) -> Result<Plan<Self::Kept>, InputError> {
        self.plan_with("gemm_batch", true, |results, _| results.into_resident_vector())
    }
}

impl<T: Real> DeferKept for GemmBatch<T> {
    type Handle = Self::Kept;

    fn promise(&self, promises: &mut Promises) -> Result<Self::Kept, InputError> {
        Ok(promises.vector(self.checked_result()?.1))
    }
}
