//! Many products of one shape, as one task.

use clotilla_input::InputError;

use crate::assemble::{assembled, into_vec, result_len};
use clotilla_core::data::{
    Dimensions, Keep, Keepable, Layout, Made, MatrixOperand, Resident, Vector, VectorOperand,
};
use clotilla_core::task::{Sealed, misshapen};
use clotilla_core::{Plan, Real, Task};

/// Matrices of one shape for a [`GemmBatch`], one after another in a host or resident vector.
#[derive(Clone, Debug)]
pub struct Batch<T> {
    /// Nothing, if one matrix serves every product.
    pub(super) count: Option<usize>,
    pub(super) dimensions: Dimensions,
    pub(super) values: VectorOperand<T>,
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
        let len = values.len();
        if rows.checked_mul(columns).and_then(|each| each.checked_mul(count)) != Some(len) {
            return Err(misshapen(format!(
                "{count} matrices of {dimensions} cannot be made of {len} values"
            )));
        }
        Ok(Self { count: Some(count), dimensions, values })
    }

    /// One matrix as a factor of every product.
    pub fn repeat(matrix: impl Into<MatrixOperand<T>>) -> Self {
        let MatrixOperand { dimensions, values } = matrix.into();
        Self { count: None, dimensions, values }
    }

    /// The transpose of each matrix: the same values, read in the other layout.
    #[must_use]
    pub fn transposed(&self) -> Self {
        Self { dimensions: self.dimensions.transposed(), ..self.clone() }
    }
}

/// The product of each pair of matrices in two batches: `Aᵢ·Bᵢ`, or `alpha·Aᵢ·Bᵢ + beta·Cᵢ`.
///
/// The results lie one after another, in the layout of `C`, or without one in that of `A`.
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
    pub(super) a: Batch<T>,
    pub(super) b: Batch<T>,
    pub(super) alpha: T,
    pub(super) addend: Option<(T, Batch<T>)>,
}

impl<T: Real> GemmBatch<T> {
    /// The shapes and counts are checked when it is submitted.
    pub fn new(a: Batch<T>, b: Batch<T>) -> Self {
        Self { a, b, alpha: T::nearest(1.0), addend: None }
    }

    /// Scales the products.
    pub fn alpha(self, alpha: T) -> Self {
        Self { alpha, ..self }
    }

    /// Adds `beta·Cᵢ`. `c` must have a matrix for each product. With a `beta` of 0 they are not read.
    pub fn plus(self, beta: T, c: Batch<T>) -> Self {
        Self { addend: Some((beta, c)), ..self }
    }

    /// Leaves the results on the device.
    pub fn keep(self) -> Keep<Self> {
        Keep(self)
    }

    pub(super) fn count(&self) -> Result<usize, InputError> {
        let added = self.addend.as_ref().map(|(_, c)| c.count.unwrap_or(1));
        let count = self.a.count.or(self.b.count).or(added).unwrap_or(1);
        if let Some(other) = self.b.count.filter(|&other| other != count) {
            Err(misshapen(format!("a batch of {count} cannot multiply a batch of {other}")))
        } else if let Some(other) = added.filter(|&other| other != count) {
            Err(misshapen(format!("a batch of {other} cannot be added to {count} products")))
        } else {
            Ok(count)
        }
    }

    fn planned<Output: Send + 'static>(
        &self,
        keep: bool,
        finish: fn(Made<T>) -> Option<Output>,
    ) -> Result<Plan<Output>, InputError> {
        let (product, each) = self.product()?;
        let len = result_len::<T>(&[product.count, each.rows, each.columns])?;
        Ok(assembled(product.into_job("gemm_batch", keep), len, finish))
    }
}

impl<T: Real> Sealed for GemmBatch<T> {}

impl<T: Real> Task for GemmBatch<T> {
    type Output = Vec<T>;

    fn plan(&self) -> Result<Plan<Vec<T>>, InputError> {
        self.planned(false, into_vec)
    }
}

impl<T: Real> Keepable for GemmBatch<T> {
    type Kept = Resident<Vector<T>>;

    fn plan_kept(&self) -> Result<Plan<Self::Kept>, InputError> {
        self.planned(true, |made| Made::kept_vector(vec![made]))
    }
}
