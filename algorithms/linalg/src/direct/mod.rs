//! Direct methods: factorisations, and solving with them.

#[path = "factor/condition.rs"]
mod condition;
#[path = "factor/job.rs"]
mod factor;
#[path = "solve/device.rs"]
mod solve;
mod triangle;

use std::marker::PhantomData;

use clotilla_device_actors::Operand;
use clotilla_input::InputError;
use factor::{FactorJob, Method};
pub use solve::{DirectSolve, DirectSolveMany};
use triangle::Triangle;

use clotilla_core::data::{Dimensions, MatrixOperand, VectorOperand};
use clotilla_core::task::{Sealed, misshapen};
use clotilla_core::{Plan, Real, Task};

/// The LU factorisation of a square matrix, with partial pivoting. It runs on the host device.
///
/// A matrix that is singular, exactly or to working precision, gives an error of the kind
/// [`Singular`](clotilla_input::InputErrorKind::Singular).
#[derive(Clone, Debug)]
#[must_use = "a task does nothing until it is submitted"]
pub struct Lu<T>(MatrixOperand<T>);

impl<T: Real> Lu<T> {
    /// The matrix is checked when it is submitted.
    pub fn new(matrix: impl Into<MatrixOperand<T>>) -> Self {
        Self(matrix.into())
    }
}

/// The Cholesky factorisation of a symmetric positive definite matrix. It runs on the host device.
///
/// Only the lower triangle is read. A matrix that is not positive definite gives an error of the
/// kind [`NotPositiveDefinite`](clotilla_input::InputErrorKind::NotPositiveDefinite).
#[derive(Clone, Debug)]
#[must_use = "a task does nothing until it is submitted"]
pub struct Cholesky<T>(MatrixOperand<T>);

impl<T: Real> Cholesky<T> {
    /// The matrix is checked when it is submitted.
    pub fn new(matrix: impl Into<MatrixOperand<T>>) -> Self {
        Self(matrix.into())
    }
}

/// Takes one triangle of a square matrix as its own [`Factors`], without copying it.
///
/// It runs on the host device, and checks that the triangle is finite with no zero on its diagonal.
#[derive(Clone, Debug)]
#[must_use = "a task does nothing until it is submitted"]
pub struct Triangular<T>(MatrixOperand<T>, Triangle);

impl<T: Real> Triangular<T> {
    /// Nothing above the diagonal is read.
    pub fn lower(matrix: impl Into<MatrixOperand<T>>) -> Self {
        Self(matrix.into(), Triangle::LOWER)
    }

    /// Nothing below the diagonal is read.
    pub fn upper(matrix: impl Into<MatrixOperand<T>>) -> Self {
        Self(matrix.into(), Triangle::UPPER)
    }

    /// Takes the diagonal as ones, without reading it.
    pub fn unit_diagonal(self) -> Self {
        Self(self.0, Triangle { unit: true, ..self.1 })
    }
}

fn plan<T: Real>(matrix: &MatrixOperand<T>, method: Method) -> Result<Plan<Factors<T>>, InputError> {
    let dimensions = matrix.dimensions;
    if dimensions.rows != dimensions.columns {
        return Err(misshapen(format!("a {dimensions} matrix is not square")));
    }
    let job = FactorJob { precision: T::PRECISION, method, dimensions, values: matrix.values.0.clone() };
    Ok(Plan::joining(job, |mut parts| Some(Factors(parts.pop()?, PhantomData))))
}

macro_rules! factorisations {
    ($($name:ident, |$task:ident| $method:expr;)*) => {$(
        impl<T: Real> Sealed for $name<T> {}

        impl<T: Real> Task for $name<T> {
            type Output = Factors<T>;

            fn plan(&self) -> Result<Plan<Factors<T>>, InputError> {
                let $task = self;
                plan(&self.0, $method)
            }
        }
    )*};
}

factorisations! {
    Lu, |_task| Method::Lu;
    Cholesky, |_task| Method::Cholesky;
    Triangular, |task| Method::Triangular(task.1);
}

/// A factorised matrix `A`, from [`Lu`], [`Cholesky`] or [`Triangular`], that solves `A·x = b` for
/// any number of right sides.
///
/// Like a [`Resident`](clotilla_core::data::Resident), it is cheap to clone, is copied to a device when a
/// solve first needs it there, and is accepted only by the scheduler that made it.
///
/// ```
/// # use clotilla::{Lu, Matrix, Scheduler};
/// # futures::executor::block_on(async {
/// # let scheduler = Scheduler::builder().start().await?;
/// let factors = scheduler.submit(Lu::new(Matrix::from_row_major(2, 2, [0.0, 2.0, 1.0, 0.0])?)).await?;
/// assert_eq!(scheduler.submit(factors.solve([4.0, 3.0])).await?, [3.0, 2.0]);
/// assert_eq!(scheduler.submit(factors.transposed().solve([4.0, 3.0])).await?, [1.5, 4.0]);
/// # Ok::<(), clotilla::Error>(()) }).unwrap();
/// ```
#[derive(Clone, Debug)]
pub struct Factors<T>(Factored, PhantomData<T>);

impl<T: Real> Factors<T> {
    /// How many rows the matrix has, and as many columns.
    pub fn rows(&self) -> usize {
        self.0.dimensions.rows
    }

    /// The factors of `Aᵀ`, as another handle to the same memory.
    #[must_use]
    pub fn transposed(&self) -> Self {
        Self(Factored { steps: self.0.steps.transposed(), ..self.0.clone() }, PhantomData)
    }

    /// The task that solves `A·x = b`.
    pub fn solve(&self, b: impl Into<VectorOperand<T>>) -> DirectSolve<T> {
        DirectSolve { factors: self.0.clone(), b: b.into() }
    }

    /// The task that solves `A·X = B`, for a right side in each column of `b`.
    pub fn solve_many(&self, b: impl Into<MatrixOperand<T>>) -> DirectSolveMany<T> {
        DirectSolveMany { factors: self.0.clone(), b: b.into() }
    }
}

#[derive(Clone, Debug)]
struct Factored {
    dimensions: Dimensions,
    /// Every triangle, in one square.
    values: Operand,
    /// For each row of the factors, that of the matrix, as `u32`.
    pivots: Option<Operand>,
    steps: Steps,
}

/// How factors are applied to a right side.
#[derive(Clone, Debug)]
struct Steps {
    triangles: Vec<Triangle>,
    /// Whether the pivots reorder the solution, and not the right side.
    pivots_last: bool,
}

impl Steps {
    fn transposed(&self) -> Self {
        let triangles = self.triangles.iter().rev().map(|triangle| triangle.transposed()).collect();
        Self { triangles, pivots_last: !self.pivots_last }
    }
}
