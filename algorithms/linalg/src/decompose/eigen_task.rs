//! The tasks that compute all eigenvalues or all singular values of a matrix.

use clotilla_core::Real;
use clotilla_core::data::{Matrix, MatrixOperand, Resident, Vector};
use clotilla_input::InputError;

use super::job::Decomposition;
use crate::outputs::{Checked, keepable_tasks};

/// The eigenvalues and eigenvectors of a symmetric matrix, of which only the lower triangle is read. It runs on
/// the host device.
///
/// Its output is the eigenvalues, rising, and a column-major matrix whose columns are their orthonormal
/// vectors.
#[derive(Clone, Debug)]
#[must_use = "a task does nothing until it is submitted"]
pub struct SymmetricEigen<T>(MatrixOperand<T>);

impl<T: Real> SymmetricEigen<T> {
    /// The task that decomposes `matrix`, which is checked when the task is submitted.
    pub fn new(matrix: impl Into<MatrixOperand<T>>) -> Self {
        Self(matrix.into())
    }

    fn check(&self, keep: bool) -> Result<Checked, InputError> {
        Decomposition::SymmetricEigen { has_vectors: true }.check(&self.0, keep)
    }
}

/// The eigenvalues of [`SymmetricEigen`] without the vectors, which takes less time.
#[derive(Clone, Debug)]
#[must_use = "a task does nothing until it is submitted"]
pub struct SymmetricEigenvalues<T>(MatrixOperand<T>);

impl<T: Real> SymmetricEigenvalues<T> {
    /// The task that finds the eigenvalues of `matrix`, which is checked when the task is submitted.
    pub fn new(matrix: impl Into<MatrixOperand<T>>) -> Self {
        Self(matrix.into())
    }

    fn check(&self, keep: bool) -> Result<Checked, InputError> {
        Decomposition::SymmetricEigen { has_vectors: false }.check(&self.0, keep)
    }
}

/// The eigenvalues of any square matrix. It runs on the host device.
///
/// Its output is their real parts and their imaginary parts, sorted by the real part and then by the imaginary.
#[derive(Clone, Debug)]
#[must_use = "a task does nothing until it is submitted"]
pub struct Eigenvalues<T>(MatrixOperand<T>);

impl<T: Real> Eigenvalues<T> {
    /// The task that finds the eigenvalues of `matrix`, which is checked when the task is submitted.
    pub fn new(matrix: impl Into<MatrixOperand<T>>) -> Self {
        Self(matrix.into())
    }

    fn check(&self, keep: bool) -> Result<Checked, InputError> {
        Decomposition::Eigenvalues.check(&self.0, keep)
    }
}

/// The thin singular value decomposition `A = U·diag(s)·Vᵀ` of any matrix. It runs on the host device.
///
/// Its output is `U`, `s` and `V`. There are as many singular values as the lesser of the rows and columns,
/// and they fall. `U` and `V` are column-major, with an orthonormal column for each.
#[derive(Clone, Debug)]
#[must_use = "a task does nothing until it is submitted"]
pub struct Svd<T>(MatrixOperand<T>);

impl<T: Real> Svd<T> {
    /// The task that decomposes `matrix`, which is checked when the task is submitted.
    pub fn new(matrix: impl Into<MatrixOperand<T>>) -> Self {
        Self(matrix.into())
    }

    fn check(&self, keep: bool) -> Result<Checked, InputError> {
        Decomposition::Svd { has_vectors: true }.check(&self.0, keep)
    }
}

/// The singular values of [`Svd`] without the vectors, which takes less time.
#[derive(Clone, Debug)]
#[must_use = "a task does nothing until it is submitted"]
pub struct SingularValues<T>(MatrixOperand<T>);

impl<T: Real> SingularValues<T> {
    /// The task that finds the singular values of `matrix`, which is checked when the task is submitted.
    pub fn new(matrix: impl Into<MatrixOperand<T>>) -> Self {
        Self(matrix.into())
    }

    fn check(&self, keep: bool) -> Result<Checked, InputError> {
        Decomposition::Svd { has_vectors: false }.check(&self.0, keep)
    }
}

keepable_tasks! {
    SymmetricEigen => (Vector<T>, Matrix<T>),
        (Resident<Vector<T>>, Resident<Matrix<T>>),
        (Resident<Vector<T>>, Resident<Matrix<T>>);
    SymmetricEigenvalues => Vector<T>,
        Resident<Vector<T>>,
        Resident<Vector<T>>;
    Eigenvalues => (Vector<T>, Vector<T>),
        (Resident<Vector<T>>, Resident<Vector<T>>),
        (Resident<Vector<T>>, Resident<Vector<T>>);
    Svd => (Matrix<T>, Vector<T>, Matrix<T>),
        (Resident<Matrix<T>>, Resident<Vector<T>>, Resident<Matrix<T>>),
        (Resident<Matrix<T>>, Resident<Vector<T>>, Resident<Matrix<T>>);
    SingularValues => Vector<T>,
        Resident<Vector<T>>,
        Resident<Vector<T>>;
}
