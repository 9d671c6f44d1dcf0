//! Products of matrices, alone or in batches.

mod batch;
mod block;
mod job;
mod kernels;
mod tiling;

pub use batch::{Batch, GemmBatch};
use clotilla_input::InputError;
use job::{Factor, Product};
pub(super) use kernels::{Kernels, Place, Products};

use super::assemble::{assembled, into_vector, result_len};
use clotilla_core::data::{Dimensions, Keep, Keepable, Layout, Made, Matrix, MatrixOperand, Resident};
use clotilla_core::task::{Sealed, misshapen};
use clotilla_core::{Plan, Real, Task};

/// Those of A and B.
type Layouts = [Layout; 2];

/// The product of two matrices: `A·B`, or `alpha·A·B + beta·C`.
///
/// The result has the layout of `C`, or without one that of `A`. For a transposed operand, give its
/// `transposed()`, which copies nothing. A product whose result goes to the host is divided into
/// panels when it is too large for a device, or when several devices would finish it sooner.
///
/// ```
/// # use clotilla::{Gemm, Matrix, Scheduler};
/// # futures::executor::block_on(async {
/// # let scheduler = Scheduler::builder().start().await?;
/// let a = Matrix::from_row_major(2, 2, [1.0, 2.0, 3.0, 4.0])?;
/// let gram = scheduler.submit(Gemm::new(&a, a.transposed())).await?;
/// assert_eq!(gram.values(), [5.0, 11.0, 11.0, 25.0]);
/// # Ok::<(), clotilla::Error>(()) }).unwrap();
/// ```
#[derive(Clone, Debug)]
#[must_use = "a task does nothing until it is submitted"]
pub struct Gemm<T>(GemmBatch<T>);

impl<T: Real> Gemm<T> {
    /// The shapes are checked when it is submitted.
    pub fn new(a: impl Into<MatrixOperand<T>>, b: impl Into<MatrixOperand<T>>) -> Self {
        Self(GemmBatch::new(Batch::repeat(a), Batch::repeat(b)))
    }

    /// Scales the product.
    pub fn alpha(self, alpha: T) -> Self {
        Self(self.0.alpha(alpha))
    }

    /// Adds `beta·C`. With a `beta` of 0 the values of `C` are not read, so they may be NaN.
    pub fn plus(self, beta: T, c: impl Into<MatrixOperand<T>>) -> Self {
        Self(self.0.plus(beta, Batch::repeat(c)))
    }

    /// Leaves the result on the device.
    pub fn keep(self) -> Keep<Self> {
        Keep(self)
    }
}

impl<T: Real> Sealed for Gemm<T> {}

impl<T: Real> Task for Gemm<T> {
    type Output = Matrix<T>;

    fn plan(&self) -> Result<Plan<Matrix<T>>, InputError> {
        let (product, dimensions) = self.0.product()?;
        let len = result_len::<T>(&[dimensions.rows, dimensions.columns])?;
        let finish = move |made| Some(Matrix { dimensions, values: into_vector(made)? });
        Ok(assembled(product.into_job("gemm", false), len, finish))
    }
}

impl<T: Real> Keepable for Gemm<T> {
    type Kept = Resident<Matrix<T>>;

    fn plan_kept(&self) -> Result<Plan<Self::Kept>, InputError> {
        let (product, dimensions) = self.0.product()?;
        let len = result_len::<T>(&[dimensions.rows, dimensions.columns])?;
        let finish = move |made: Made<T>| Some(Resident::new(dimensions, Made::kept(vec![made])?));
        Ok(assembled(product.into_job("gemm", true), len, finish))
    }
}

impl<T: Real> GemmBatch<T> {
    /// Checks the shapes, and gives those of each result too.
    fn product(&self) -> Result<(Product, Dimensions), InputError> {
        let (a, b, c) = (self.a.dimensions, self.b.dimensions, self.addend.as_ref().map(|(_, c)| c));
        let result =
            Dimensions { rows: a.rows, columns: b.columns, layout: c.map_or(a, |c| c.dimensions).layout };
        if a.columns != b.rows {
            return Err(misshapen(format!("a {a} matrix cannot multiply a {b} matrix")));
        } else if let Some(c) = c.map(|c| c.dimensions).filter(|&c| c != result) {
            return Err(misshapen(format!("a {c} matrix cannot be added to a {result} product")));
        }
        let count = self.count()?;
        let factor = |batch: &Batch<T>| Factor {
            values: batch.values.0.clone(),
            // Jobs make row-major results, and a column-major A·B is a row-major Bᵀ·Aᵀ.
            dimensions: if result.layout == Layout::RowMajor {
                batch.dimensions
            } else {
                batch.dimensions.transposed()
            },
            is_repeated: batch.count.is_none() || count == 1,
        };
        let [a, b] = if result.layout == Layout::RowMajor { [&self.a, &self.b] } else { [&self.b, &self.a] }
            .map(factor);
        let addend = self.addend.as_ref().filter(|(beta, _)| *beta != T::default());
        let addend = addend.map(|(beta, c)| ((*beta).into(), c.values.0.clone()));
        Ok((Product { precision: T::PRECISION, count, a, b, alpha: self.alpha.into(), addend }, result))
    }
}
