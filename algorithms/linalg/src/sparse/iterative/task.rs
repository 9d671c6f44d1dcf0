//! The task of an iterative solve: its options, and the checks of its operands.

use std::sync::Arc;

use clotilla_core::data::csr::{CsrOperand, CsrOperandExt};
use clotilla_core::data::{
    self, DeferKept, Dimensions, Fulfil, Keep, Keepable, Pending, Promises, Resident, ResultArray, Slots,
    Vector, VectorOperand, VectorOperandExt,
};
use clotilla_core::task::{Sealed, key_of, misshapen};
use clotilla_core::{Plan, Precision, PrecisionExt, Real, Task};
use clotilla_device_actors::Job;
use clotilla_input::{InputError, InputErrorKind, Key};

use super::job::SolveJob;
use super::problem::Problem;
use super::settings::{Method, Settings};
use super::{Solution, partitioned};
use crate::sparse::derive::ResidentPreconditioner;
use crate::sparse::precondition::Preconditioner;
use crate::sparse::scale::{has_invertible_diagonal, scale_of};

/// The longest cycle of GMRES. The work of a cycle grows with the square of its length.
const MAX_RESTART: usize = 1000;

/// The solution of `A·x = b` for a square sparse matrix, by iteration.
///
/// The task succeeds whether or not the iteration converges, and its [`Solution`] says which. It
/// has converged when the true residual has `‖b − A·x‖₂ ≤ max(rtol·‖b‖₂, atol)`.
///
/// That rule sees only the largest rows. Where some are far larger than the rest, as with a penalty for
/// boundary conditions, it can hold far from the solution: use
/// [`stop_on_scaled_residual`](Self::stop_on_scaled_residual).
///
/// ```
/// # use clotilla::{CsrMatrix, IterativeSolve, Scheduler};
/// # futures::executor::block_on(async {
/// # let scheduler = Scheduler::builder().start().await?;
/// let a = CsrMatrix::from_triplets(2, 2, [(0, 0, 2.0), (0, 1, 1.0), (1, 1, 4.0)])?;
/// let solution = scheduler.submit(IterativeSolve::gmres(&a, [4.0, 8.0]).rtol(1e-12)).await?;
/// assert!(solution.converged() && f64::abs(solution.x()[1] - 2.0) < 1e-10);
/// # Ok::<(), clotilla::Error>(()) }).unwrap();
/// ```
#[derive(Clone, Debug)]
#[must_use = "a task does nothing until it is submitted"]
pub struct IterativeSolve<T> {
    method: Method,
    matrix: CsrOperand<T>,
    b: VectorOperand<T>,
    guess: Option<VectorOperand<T>>,
    preconditioner: Option<Preconditioner>,
    /// A preconditioner that is built already, and is of the kind `preconditioner`.
    built: Option<ResidentPreconditioner<T>>,
    rtol: f64,
    atol: f64,
    stops_on_scaled: bool,
    max_iterations: u64,
    restart: usize,
}

impl<T: Real> IterativeSolve<T> {
    /// Solves by conjugate gradients, for a symmetric positive definite matrix.
    pub fn cg(matrix: impl Into<CsrOperand<T>>, b: impl Into<VectorOperand<T>>) -> Self {
        Self::new(Method::Cg, matrix.into(), b.into())
    }

    /// Solves by BiCGStab, for any matrix. It restarts when it breaks down. An iteration has two
    /// products with the matrix.
    pub fn bicgstab(matrix: impl Into<CsrOperand<T>>, b: impl Into<VectorOperand<T>>) -> Self {
        Self::new(Method::BiCgStab, matrix.into(), b.into())
    }

    /// Solves by restarted GMRES, for any matrix. Its residual never grows.
    pub fn gmres(matrix: impl Into<CsrOperand<T>>, b: impl Into<VectorOperand<T>>) -> Self {
        Self::new(Method::Gmres, matrix.into(), b.into())
    }

    fn new(method: Method, matrix: CsrOperand<T>, b: VectorOperand<T>) -> Self {
        let rtol = if T::PRECISION == Precision::F32 { 1e-5 } else { 1e-8 };
        Self {
            method,
            matrix,
            b,
            guess: None,
            preconditioner: None,
            built: None,
            rtol,
            atol: 0.0,
            stops_on_scaled: false,
            max_iterations: 10_000,
            restart: 30,
        }
    }

    /// The tolerance relative to `‖b‖₂`. The default is 1e-8 in f64 and 1e-5 in f32.
    pub fn rtol(self, rtol: f64) -> Self {
        Self { rtol, ..self }
    }

    /// The absolute tolerance. The default is 0.
    pub fn atol(self, atol: f64) -> Self {
        Self { atol, ..self }
    }

    /// Applies the tolerances to the scaled residual, in which every row counts alike. With `D` as the
    /// largest magnitude in each row of `A`, the solve has then converged when
    /// `‖D⁻¹·(b − A·x)‖₂ ≤ max(rtol·‖D⁻¹·b‖₂, atol)`.
    ///
    /// BiCGStab and GMRES then take the memory of a second copy of the matrix's values.
    pub fn stop_on_scaled_residual(self) -> Self {
        Self { stops_on_scaled: true, ..self }
    }

    /// The limit on iterations; the default is 10,000. With 0, the task gives the true residual of the
    /// initial guess.
    pub fn max_iterations(self, max_iterations: u64) -> Self {
        Self { max_iterations, ..self }
    }

    /// The iterations of GMRES between restarts, from 1 to 1,000; the default is 30. Each takes the
    /// memory of one vector. The other methods do not use it.
    pub fn restart(self, restart: usize) -> Self {
        Self { restart, ..self }
    }

    /// The preconditioner, which this solve builds. The default is Jacobi if the diagonal has no zero, and otherwise none.
    pub fn preconditioner(self, preconditioner: Preconditioner) -> Self {
        Self { preconditioner: Some(preconditioner), built: None, ..self }
    }

    /// Uses a preconditioner that is built already, for this matrix or a similar one of the same size.
    pub fn preconditioned_by(self, preconditioner: &ResidentPreconditioner<T>) -> Self {
        Self { preconditioner: Some(preconditioner.kind()), built: Some(preconditioner.clone()), ..self }
    }

    /// The `x` to start from. The default is zeros.
    pub fn initial_guess(self, x: impl Into<VectorOperand<T>>) -> Self {
        Self { guess: Some(x.into()), ..self }
    }

    /// Leaves `x` on the device: the task's output becomes a `Solution<Resident<Vector<T>>>`.
    ///
    /// Deferred, it gives the handle of `x`, and a [`Pending`] `Solution<()>` that tells whether it converged.
    pub fn keep(self) -> Keep<Self> {
        data::keep(self)
    }

    /// The number of rows of the matrix, if it is square.
    pub(super) fn rows(&self) -> Result<usize, InputError> {
        self.matrix.untyped().metadata.square_rows()
    }

    /// The job for one right side.
    fn job(&self, keep: bool) -> Result<Arc<dyn Job>, InputError> {
        let rows = self.rows()?;
        for (noun, vector) in
            [("right side", &self.b)].into_iter().chain(self.guess.iter().map(|x| ("initial guess", x)))
        {
            let (len, values) =
                (vector.length(), vector.untyped().as_host().map_or(&[][..], |bytes| bytes.as_slice::<T>()));
            if len != rows {
                return Err(misshapen(format!("the {noun} has {len} values, and the matrix {rows} rows")));
            } else if let Some(index) = values.iter().position(|&value| !value.into().is_finite()) {
                let message =
                    format!("value {index} of the {noun} is {}, which is not finite", values[index]);
                return Err(Key::default().error(InputErrorKind::NotFinite, message));
            }
        }
        let problem = self.problem(Dimensions::column(rows), Dimensions::column(rows), keep)?;
        Ok(match self.matrix.parts().filter(|_| partitioned::can_solve(&problem)) {
            Some(parts) => partitioned::job(SolveJob(problem), parts),
            None => Arc::new(SolveJob(problem)),
        })
    }

    fn check_settings(&self) -> Result<(), InputError> {
        for (name, tolerance) in [("rtol", self.rtol), ("atol", self.atol)] {
            if !(0.0..f64::INFINITY).contains(&tolerance) {
                return Err(
                    Key::of(&[name]).invalid(format!("it must be finite and not negative, not {tolerance}"))
                );
            }
        }
        if !(1..=MAX_RESTART).contains(&self.restart) {
            let message = format!("it must be from 1 to {MAX_RESTART}, not {}", self.restart);
            return Err(Key::of(&["restart"]).error(InputErrorKind::Limit, message));
        }
        Ok(())
    }

    /// The checked problem, whose right sides and guess have these dimensions, which fit the matrix.
    pub(super) fn problem(
        &self,
        sides: Dimensions,
        guess: Dimensions,
        keep: bool,
    ) -> Result<Problem, InputError> {
        self.check_settings()?;
        let (metadata, rows) = (&self.matrix.untyped().metadata, sides.rows);
        let scale = scale_of(metadata, T::PRECISION);
        let preconditioner = match self.preconditioner {
            Some(chosen) => chosen,
            None if has_invertible_diagonal(metadata, T::PRECISION) => Preconditioner::Jacobi,
            None => Preconditioner::None,
        };
        let inverse = match &self.built {
            Some(built) => built.for_rows(rows)?,
            None => preconditioner.check(metadata, T::PRECISION).map(|()| None)?,
        };
        let Self { method, rtol, atol, stops_on_scaled, max_iterations, .. } = *self;
        let restart = self.restart.min(rows).min(max_iterations.try_into().unwrap_or(usize::MAX)).max(1);
        let epsilon = T::PRECISION.epsilon();
        let mut settings = Settings {
            method,
            preconditioner,
            rtol,
            atol,
            stops_on_scaled,
            max_iterations,
            restart,
            scale,
            epsilon,
        };
        if settings.divides_rows() {
            // The largest entry of each divided row is 1 already.
            settings.scale = 1.0;
        }
        Ok(Problem {
            precision: T::PRECISION,
            key: key_of((method.name(), T::PRECISION, settings.measures_scaled())),
            matrix: self.matrix.untyped().clone(),
            b: self.b.untyped().clone(),
            sides,
            guess: self.guess.as_ref().map(|values| (values.untyped().clone(), guess)),
            inverse,
            keep,
            settings,
        })
    }
}

impl<T: Real> Sealed for IterativeSolve<T> {}

impl<T: Real> Task for IterativeSolve<T> {
    type Output = Solution<Vec<T>>;

    fn plan(&self) -> Result<Plan<Self::Output>, InputError> {
        Ok(Plan::joining_shared(self.job(false)?, |parts| Solution::from_parts(parts, ResultArray::into_vec)))
    }
}

impl<T: Real> Keepable for IterativeSolve<T> {
    type Kept = Solution<Resident<Vector<T>>>;

    fn plan_kept(&self) -> Result<Plan<Self::Kept>, InputError> {
        Ok(Plan::joining_shared(self.job(true)?, |parts| {
            Solution::from_parts(parts, ResultArray::into_resident_vector)
        }))
    }
}

impl<T: Real> DeferKept for IterativeSolve<T> {
    type Handle = (Resident<Vector<T>>, Pending<Solution<()>>);

    fn promise(&self, promises: &mut Promises) -> Result<Self::Handle, InputError> {
        Ok((promises.vector(self.b.length()), promises.pending()))
    }
}

impl<T: Real> Fulfil<Solution<Resident<Vector<T>>>> for (Resident<Vector<T>>, Pending<Solution<()>>) {
    fn fulfil(Solution { x, convergence }: Solution<Resident<Vector<T>>>, slots: &mut Slots) -> Option<()> {
        Resident::fulfil(x, slots)?;
        Pending::fulfil(Solution { x: (), convergence }, slots)
    }
}
