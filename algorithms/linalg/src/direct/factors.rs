//! The handle through which users solve with a factorised matrix.

use std::marker::PhantomData;

use clotilla_core::Real;
use clotilla_core::data::{MatrixOperand, VectorOperand};

use super::factorisation::Factorisation;
use super::{DirectSolve, DirectSolveMany};

/// A factorised matrix `A`, from [`Lu`](crate::Lu), [`Cholesky`](crate::Cholesky) or
/// [`Triangular`](crate::Triangular), that solves `A·x = b` for any number of right sides.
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
pub struct Factors<T>(Factorisation, PhantomData<T>);

impl<T: Real> Factors<T> {
    pub(super) fn new(factorisation: Factorisation) -> Self {
        Self(factorisation, PhantomData)
    }

    /// The number of rows of `A`, which is also its number of columns.
    pub fn rows(&self) -> usize {
        self.0.dimensions.rows
    }

    /// The factors of `Aᵀ`, as another handle to the same memory.
    #[must_use]
    pub fn transposed(&self) -> Self {
        Self(
            Factorisation { substitutions: self.0.substitutions.transposed(), ..self.0.clone() },
            PhantomData,
        )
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
