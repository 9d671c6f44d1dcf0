//! Many products of one shape, as one task.

use clotilla_core::data::{
    self, Dimensions, Keep, Keepable, Layout, MatrixOperand, MatrixOperandExt, Resident, ResultArray, Vector,
    VectorOperand, VectorOperandExt,
};
use clotilla_core::task::{Sealed, misshapen};
use clotilla_core::{Plan, Real, Task};
use clotilla_input::InputError;

use super::job::GemmJob;
use super::problem::{GemmProblem, Multiplicand};
use crate::assemble::{assembling_plan, checked_result_len};

/// Matrices of one shape for a [`GemmBatch`], one after another in a host or resident vector.
#[derive(Clone, Debug)]
pub struct Batch<T> {
    /// The number of matrices. `None` if one matrix is repeated in every product.
    count: Option<usize>,
    /// The dimensions of each matrix.
    dimensions: Dimensions,
    values: VectorOperand<T>,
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
    alpha: T,
    /// `beta` and the matrices `Cᵢ`.
    addend: Option<(T, Batch<T>)>,
}

impl<T: Real> GemmBatch<T> {
    /// The task that computes each `Aᵢ·Bᵢ`. The shapes and counts are checked when it is submitted.
    pub fn new(a: Batch<T>, b: Batch<T>) -> Self {
        Self { a, b, alpha: T::nearest(1.0), addend: None }
    }

    /// Scales the products.
    pub fn alpha(self, alpha: T) -> Self {
        Self { alpha, ..self }
    }

    /// Adds `beta·Cᵢ`. `c` must have a matrix for each product. With a `beta` of 0 its values are not read.
    pub fn plus(self, beta: T, c: Batch<T>) -> Self {
        Self { addend: Some((beta, c)), ..self }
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

    /// Checks the shapes and counts. Returns the products to compute, and the dimensions of each result.
    pub(super) fn checked_problem(&self) -> Result<(GemmProblem, Dimensions), InputError> {
        let (a, b, c) = (self.a.dimensions, self.b.dimensions, self.addend.as_ref().map(|(_, c)| c));
        let result =
            Dimensions { rows: a.rows, columns: b.columns, layout: c.map_or(a, |c| c.dimensions).layout };
        if a.columns != b.rows {
            return Err(misshapen(format!("a {a} matrix cannot multiply a {b} matrix")));
        } else if let Some(c) = c.map(|c| c.dimensions).filter(|&c| c != result) {
            return Err(misshapen(format!("a {c} matrix cannot be added to a {result} product")));
        }
        let count = self.count()?;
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
        let addend = self.addend.as_ref().filter(|(beta, _)| *beta != T::default());
        let addend = addend.map(|(beta, c)| ((*beta).into(), c.values.untyped().clone()));
        Ok((GemmProblem { precision: T::PRECISION, count, a, b, alpha: self.alpha.into(), addend }, result))
    }

    fn plan_with<Output: Send + 'static>(
        &self,
        keep: bool,
        finish: fn(ResultArray<T>) -> Option<Output>,
    ) -> Result<Plan<Output>, InputError> {
        let (problem, each) = self.checked_problem()?;
        let len = checked_result_len::<T>(&[problem.count, each.rows, each.columns])?;
        Ok(assembling_plan(GemmJob::shared(problem, "gemm_batch", keep), len, finish))
    }
}

impl<T: Real> Sealed for GemmBatch<T> {}

impl<T: Real> Task for GemmBatch<T> {
    type Output = Vec<T>;

    fn plan(&self) -> Result<Plan<Vec<T>>, InputError> {
        self.plan_with(false, ResultArray::into_vec)
    }
}

impl<T: Real> Keepable for GemmBatch<T> {
    type Kept = Resident<Vector<T>>;

    fn plan_kept(&self) -> Result<Plan<Self::Kept>, InputError> {
        self.plan_with(true, ResultArray::into_resident_vector)
    }
}
