//! The tasks that factorise a matrix.

use clotilla_core::data::{Deferrable, Layout, MatrixOperand, MatrixOperandExt, Promises, VectorOperandExt};
use clotilla_core::task::{Sealed, misshapen};
use clotilla_core::{Plan, Real, Task};
use clotilla_device_actors::Operand;
use clotilla_input::InputError;

use super::job::FactorJob;
use super::problem::{FactorProblem, Method};
use crate::direct::Factors;
use crate::direct::factorisation::Factorisation;
use crate::direct::triangle::Triangle;

/// The LU factorisation of a square matrix, with partial pivoting. An OpenCL device chooses the
/// pivots by a tournament.
///
/// A matrix that is singular, exactly or to working precision, gives an error of the kind
/// [`Singular`](clotilla_input::InputErrorKind::Singular).
#[derive(Clone, Debug)]
#[must_use = "a task does nothing until it is submitted"]
pub struct Lu<T>(MatrixOperand<T>);

impl<T: Real> Lu<T> {
    /// The task that factorises `matrix`, which is checked when the task is submitted.
    pub fn new(matrix: impl Into<MatrixOperand<T>>) -> Self {
        Self(matrix.into())
    }
}

/// The Cholesky factorisation of a symmetric positive definite matrix.
///
/// Only the lower triangle is read. A matrix that is not positive definite gives an error of the
/// kind [`NotPositiveDefinite`](clotilla_input::InputErrorKind::NotPositiveDefinite).
#[derive(Clone, Debug)]
#[must_use = "a task does nothing until it is submitted"]
pub struct Cholesky<T>(MatrixOperand<T>);

impl<T: Real> Cholesky<T> {
    /// The task that factorises `matrix`, which is checked when the task is submitted.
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
    /// The lower triangle of `matrix`. Nothing above the diagonal is read.
    pub fn lower(matrix: impl Into<MatrixOperand<T>>) -> Self {
        Self(matrix.into(), Triangle::LOWER)
    }

    /// The upper triangle of `matrix`. Nothing below the diagonal is read.
    pub fn upper(matrix: impl Into<MatrixOperand<T>>) -> Self {
        Self(matrix.into(), Triangle::UPPER)
    }

    /// Takes the diagonal as ones, without reading it.
    pub fn unit_diagonal(self) -> Self {
        Self(self.0, Triangle { unit_diagonal: true, ..self.1 })
    }
}

fn plan<T: Real>(matrix: &MatrixOperand<T>, method: Method) -> Result<Plan<Factors<T>>, InputError> {
    let dimensions = matrix.dimensions();
    if dimensions.rows != dimensions.columns {
        return Err(misshapen(format!("a {dimensions} matrix is not square")));
    }
    let job = FactorJob {
        problem: FactorProblem { precision: T::PRECISION, method, dimensions },
        values: matrix.values().untyped().clone(),
    };
    Ok(Plan::joining(job, |mut parts| parts.pop().map(Factors::new)))
}

/// The handle of the factors that `method` will give.
fn promise<T: Real>(matrix: &MatrixOperand<T>, method: Method, promises: &mut Promises) -> Factors<T> {
    let mut dimensions = matrix.dimensions();
    if !matches!(method, Method::Triangular(_)) {
        dimensions.layout = Layout::ColumnMajor;
    }
    let values = Operand::Resident(promises.array(matrix.values().untyped().size()));
    let has_pivots = matches!(method, Method::Lu) && dimensions.rows > 0;
    let pivots = has_pivots.then(|| Operand::Resident(promises.array(dimensions.rows * size_of::<u32>())));
    Factors::new(Factorisation { dimensions, values, pivots, substitutions: method.substitutions() })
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

        impl<T: Real> Deferrable for $name<T> {
            type Handle = Factors<T>;

            fn promise(&self, promises: &mut Promises) -> Result<Factors<T>, InputError> {
                let $task = self;
                Ok(promise(&self.0, $method, promises))
            }
        }
    )*};
}

factorisations! {
    Lu, |_task| Method::Lu;
    Cholesky, |_task| Method::Cholesky;
    Triangular, |task| Method::Triangular(task.1);
}
