//! The task of an iterative solve with several right sides.

use clotilla_core::data::csr::CsrOperand;
use clotilla_core::data::{
    self, DeferKept, Dimensions, Fulfil, Keep, Keepable, Matrix, MatrixOperand, MatrixOperandExt, Pending,
    Promises, Resident, Slots, VectorOperand,
};
use clotilla_core::task::{Sealed, misshapen};
use clotilla_core::{Plan, Real, Task};
use clotilla_input::{InputError, InputErrorKind, Key};

use super::job::SolveJob;
use super::{IterativeSolve, Solutions};
use crate::sparse::derive::ResidentPreconditioner;
use crate::sparse::precondition::Preconditioner;

/// The most right sides in one solve.
const MAX_SIDES: usize = 1 << 20;

/// The solution of `A·X = B` for a square sparse matrix, with a right side in each column of `B`.
///
/// The columns are solved one after another on one device, with one preconditioner. Each is judged alone, as by an
/// [`IterativeSolve`] with the same settings. `X` has the layout of `B`.
///
/// ```
/// # use clotilla::{CsrMatrix, Matrix, Scheduler, sparse::IterativeSolveMany};
/// # futures::executor::block_on(async {
/// # let scheduler = Scheduler::builder().start().await?;
/// let a = CsrMatrix::from_triplets(2, 2, [(0, 0, 2.0), (1, 1, 4.0)])?;
/// let b = Matrix::from_row_major(2, 2, [2.0, 0.0, 0.0, 8.0])?;
/// let solutions = scheduler.submit(IterativeSolveMany::cg(&a, &b)).await?;
/// assert!(solutions.converged() && solutions.x().values() == [1.0, 0.0, 0.0, 2.0]);
/// # Ok::<(), clotilla::Error>(()) }).unwrap();
/// ```
#[derive(Clone, Debug)]
#[must_use = "a task does nothing until it is submitted"]
pub struct IterativeSolveMany<T> {
    /// A solve whose right side and guess are all the values of the matrices.
    solve: IterativeSolve<T>,
    sides: Dimensions,
    guess: Dimensions,
}

impl<T: Real> IterativeSolveMany<T> {
    /// As [`IterativeSolve::cg`].
    pub fn cg(matrix: impl Into<CsrOperand<T>>, b: impl Into<MatrixOperand<T>>) -> Self {
        Self::new(b.into(), |b| IterativeSolve::cg(matrix, b))
    }

    /// As [`IterativeSolve::bicgstab`].
    pub fn bicgstab(matrix: impl Into<CsrOperand<T>>, b: impl Into<MatrixOperand<T>>) -> Self {
        Self::new(b.into(), |b| IterativeSolve::bicgstab(matrix, b))
    }

    /// As [`IterativeSolve::gmres`].
    pub fn gmres(matrix: impl Into<CsrOperand<T>>, b: impl Into<MatrixOperand<T>>) -> Self {
        Self::new(b.into(), |b| IterativeSolve::gmres(matrix, b))
    }

    fn new(b: MatrixOperand<T>, solve: impl FnOnce(VectorOperand<T>) -> IterativeSolve<T>) -> Self {
        Self { solve: solve(b.values().clone()), sides: b.dimensions(), guess: b.dimensions() }
    }

    /// As [`IterativeSolve::rtol`].
    pub fn rtol(self, rtol: f64) -> Self {
        Self { solve: self.solve.rtol(rtol), ..self }
    }

    /// As [`IterativeSolve::atol`].
    pub fn atol(self, atol: f64) -> Self {
        Self { solve: self.solve.atol(atol), ..self }
    }

    /// As [`IterativeSolve::stop_on_scaled_residual`].
    pub fn stop_on_scaled_residual(self) -> Self {
        Self { solve: self.solve.stop_on_scaled_residual(), ..self }
    }

    /// As [`IterativeSolve::max_iterations`], for each column.
    pub fn max_iterations(self, max_iterations: u64) -> Self {
        Self { solve: self.solve.max_iterations(max_iterations), ..self }
    }

    /// As [`IterativeSolve::restart`].
    pub fn restart(self, restart: usize) -> Self {
        Self { solve: self.solve.restart(restart), ..self }
    }

    /// As [`IterativeSolve::preconditioner`]. It is built once for all columns.
    pub fn preconditioner(self, preconditioner: Preconditioner) -> Self {
        Self { solve: self.solve.preconditioner(preconditioner), ..self }
    }

    /// As [`IterativeSolve::preconditioned_by`].
    pub fn preconditioned_by(self, preconditioner: &ResidentPreconditioner<T>) -> Self {
        Self { solve: self.solve.preconditioned_by(preconditioner), ..self }
    }

    /// The `X` to start from, in any layout. The default is zeros.
    pub fn initial_guess(self, x: impl Into<MatrixOperand<T>>) -> Self {
        let x = x.into();
        Self { solve: self.solve.initial_guess(x.values().clone()), guess: x.dimensions(), ..self }
    }

    /// Leaves `X` on the device: the task's output becomes a `Solutions<Resident<Matrix<T>>>`.
    ///
    /// Deferred, it gives the handle of `X`, and a [`Pending`] `Solutions<()>` that tells whether it converged.
    pub fn keep(self) -> Keep<Self> {
        data::keep(self)
    }

    fn job(&self, keep: bool) -> Result<SolveJob, InputError> {
        let (rows, sides, guess) = (self.solve.rows()?, self.sides, self.guess);
        if sides.rows != rows {
            return Err(misshapen(format!("the right sides are {sides}, and the matrix has {rows} rows")));
        } else if (guess.rows, guess.columns) != (rows, sides.columns) {
            return Err(misshapen(format!("the initial guess is {guess}, and the right sides are {sides}")));
        } else if sides.columns > MAX_SIDES {
            let message = format!("{} right sides are above the limit of {MAX_SIDES}", sides.columns);
            return Err(Key::default().error(InputErrorKind::Limit, message));
        }
        Ok(SolveJob(self.solve.problem(sides, guess, keep)?))
    }
}

impl<T: Real> Sealed for IterativeSolveMany<T> {}

impl<T: Real> Task for IterativeSolveMany<T> {
    type Output = Solutions<Matrix<T>>;

    fn plan(&self) -> Result<Plan<Self::Output>, InputError> {
        let sides = self.sides;
        Ok(Plan::joining(self.job(false)?, move |parts| {
            Solutions::from_parts(parts, |x| x.into_matrix(sides))
        }))
    }
}

impl<T: Real> Keepable for IterativeSolveMany<T> {
    type Kept = Solutions<Resident<Matrix<T>>>;

    fn plan_kept(&self) -> Result<Plan<Self::Kept>, InputError> {
        let sides = self.sides;
        Ok(Plan::joining(self.job(true)?, move |parts| {
            Solutions::from_parts(parts, |x| x.into_resident_matrix(sides))
        }))
    }
}

impl<T: Real> DeferKept for IterativeSolveMany<T> {
    type Handle = (Resident<Matrix<T>>, Pending<Solutions<()>>);

    fn promise(&self, promises: &mut Promises) -> Result<Self::Handle, InputError> {
        Ok((promises.matrix(self.sides), promises.pending()))
    }
}

impl<T: Real> Fulfil<Solutions<Resident<Matrix<T>>>> for (Resident<Matrix<T>>, Pending<Solutions<()>>) {
    fn fulfil(Solutions { x, columns }: Solutions<Resident<Matrix<T>>>, slots: &mut Slots) -> Option<()> {
        Resident::fulfil(x, slots)?;
        Pending::fulfil(Solutions { x: (), columns }, slots)
    }
}
