//! The tasks of QR and least squares.

use clotilla_core::Real;
use clotilla_core::data::{
    Dimensions, Matrix, MatrixOperand, MatrixOperandExt, Pending, Resident, Vector, VectorOperand,
    VectorOperandExt,
};
use clotilla_input::InputError;

use super::job::Decomposition;
use super::{LeastSquaresReport, Pivoting};
use crate::outputs::{Checked, keepable_tasks};

/// The thin factorisation `A = Q·R` of any matrix. It runs on the host device.
///
/// Its output is `Q` and `R`, both column-major. `Q` has orthonormal columns, as many as the lesser of the
/// rows and columns of `A`. `R` is upper triangular, with no negative entry on its diagonal.
#[derive(Clone, Debug)]
#[must_use = "a task does nothing until it is submitted"]
pub struct Qr<T>(MatrixOperand<T>);

impl<T: Real> Qr<T> {
    /// The task that factorises `matrix`, which is checked when the task is submitted.
    pub fn new(matrix: impl Into<MatrixOperand<T>>) -> Self {
        Self(matrix.into())
    }

    fn check(&self, keep: bool) -> Result<Checked, InputError> {
        Decomposition::Qr.check(&self.0, keep)
    }
}

/// [`Qr`] with the columns taken in the order that makes the diagonal of `R` fall, which reveals the rank.
///
/// Its output is `Q`, `R` and the [`Pivoting`].
#[derive(Clone, Debug)]
#[must_use = "a task does nothing until it is submitted"]
pub struct PivotedQr<T>(MatrixOperand<T>, Option<f64>);

impl<T: Real> PivotedQr<T> {
    /// The task that factorises `matrix`, which is checked when the task is submitted.
    pub fn new(matrix: impl Into<MatrixOperand<T>>) -> Self {
        Self(matrix.into(), None)
    }

    /// Counts towards the rank only diagonal entries of `R` above `tolerance` times the first. By default it is
    /// about the rounding error: `max(m, n)·2⁻⁵² + √min(m, n)·ε` for an `m × n` matrix and the epsilon of `T`.
    pub fn rank_tolerance(self, tolerance: f64) -> Self {
        Self(self.0, Some(tolerance))
    }

    fn check(&self, keep: bool) -> Result<Checked, InputError> {
        Decomposition::PivotedQr(self.1).check(&self.0, keep)
    }
}

/// The `x` that minimises `‖b − A·x‖₂`, for `A` of any shape and rank. Of several, it is the one of least
/// norm. It runs on the host device.
///
/// Its output is `x` and a [`LeastSquaresReport`].
#[derive(Clone, Debug)]
#[must_use = "a task does nothing until it is submitted"]
pub struct LeastSquares<T> {
    a: MatrixOperand<T>,
    b: VectorOperand<T>,
    rank_tolerance: Option<f64>,
}

impl<T: Real> LeastSquares<T> {
    /// The task that solves for `b`. The operands are checked when it is submitted.
    pub fn new(a: impl Into<MatrixOperand<T>>, b: impl Into<VectorOperand<T>>) -> Self {
        Self { a: a.into(), b: b.into(), rank_tolerance: None }
    }

    /// Decides the rank of `A` as [`PivotedQr::rank_tolerance`] does.
    pub fn rank_tolerance(self, tolerance: f64) -> Self {
        Self { rank_tolerance: Some(tolerance), ..self }
    }

    fn check(&self, keep: bool) -> Result<Checked, InputError> {
        let (b, dimensions) = (self.b.untyped().clone(), Dimensions::column(self.b.length()));
        Decomposition::LeastSquares { b, dimensions, rank_tolerance: self.rank_tolerance }
            .check(&self.a, keep)
    }
}

/// [`LeastSquares`] for a right side in each column of `B`. `X` has the layout of `B`.
#[derive(Clone, Debug)]
#[must_use = "a task does nothing until it is submitted"]
pub struct LeastSquaresMany<T> {
    a: MatrixOperand<T>,
    b: MatrixOperand<T>,
    rank_tolerance: Option<f64>,
}

impl<T: Real> LeastSquaresMany<T> {
    /// The task that solves for `b`. The operands are checked when it is submitted.
    pub fn new(a: impl Into<MatrixOperand<T>>, b: impl Into<MatrixOperand<T>>) -> Self {
        Self { a: a.into(), b: b.into(), rank_tolerance: None }
    }

    /// Decides the rank of `A` as [`PivotedQr::rank_tolerance`] does.
    pub fn rank_tolerance(self, tolerance: f64) -> Self {
        Self { rank_tolerance: Some(tolerance), ..self }
    }

    fn check(&self, keep: bool) -> Result<Checked, InputError> {
        let (b, dimensions) = (self.b.values().untyped().clone(), self.b.dimensions());
        Decomposition::LeastSquares { b, dimensions, rank_tolerance: self.rank_tolerance }
            .check(&self.a, keep)
    }
}

keepable_tasks! {
    Qr => (Matrix<T>, Matrix<T>),
        (Resident<Matrix<T>>, Resident<Matrix<T>>),
        (Resident<Matrix<T>>, Resident<Matrix<T>>);
    PivotedQr => (Matrix<T>, Matrix<T>, Pivoting),
        (Resident<Matrix<T>>, Resident<Matrix<T>>, Pivoting),
        (Resident<Matrix<T>>, Resident<Matrix<T>>, Pending<Pivoting>);
    LeastSquares => (Vector<T>, LeastSquaresReport),
        (Resident<Vector<T>>, LeastSquaresReport),
        (Resident<Vector<T>>, Pending<LeastSquaresReport>);
    LeastSquaresMany => (Matrix<T>, LeastSquaresReport),
        (Resident<Matrix<T>>, LeastSquaresReport),
        (Resident<Matrix<T>>, Pending<LeastSquaresReport>);
}
