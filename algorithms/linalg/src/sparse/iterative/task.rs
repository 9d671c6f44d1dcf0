//! Krylov solvers.
//!
//! A solve is a series of cycles, which [`cycles`] drives on any device. A cycle solves for a
//! correction, with the residual scaled to a norm of 1 and the matrix to entries below 2, so its dot
//! products neither overflow nor vanish. The true residual then decides what happens next.

mod cycles;
#[path = "device/vectors.rs"]
mod device;
#[path = "host/workspace.rs"]
mod host;
mod job;
mod solution;

use clotilla_input::{InputError, InputErrorKind, Key};
pub use solution::{Solution, StopReason};

use super::CsrOperand;
use clotilla_core::data::csr::Outline;
use clotilla_core::data::{Keep, Keepable, Made, Resident, Vector, VectorOperand};
use clotilla_core::task::{Sealed, key_of, misshapen};
use clotilla_core::{Plan, Precision, Real, Task};

/// The longest cycle of GMRES, whose work grows with the square of that.
const LONGEST_RESTART: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Method {
    Cg,
    BiCgStab,
    Gmres,
}

/// An approximate inverse, with which an [`IterativeSolve`] needs fewer iterations.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Preconditioner {
    /// No preconditioner.
    None,
    /// The inverse of the diagonal, which must have no zero.
    Jacobi,
    /// An LU factorisation that keeps only the matrix's own pattern. The diagonal must have no
    /// zero. A solve that uses it runs on the host device.
    Ilu0,
}

/// The solution of `A·x = b` for a square sparse matrix, by iteration.
///
/// The task succeeds whether or not the iteration converges, and its [`Solution`] says which. It
/// has converged when the true residual has `‖b − A·x‖₂ ≤ max(rtol·‖b‖₂, atol)`.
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
    rtol: f64,
    atol: f64,
    max_iterations: u64,
    restart: usize,
}

impl<T: Real> IterativeSolve<T> {
    /// By conjugate gradients, for a symmetric positive definite matrix.
    pub fn cg(matrix: impl Into<CsrOperand<T>>, b: impl Into<VectorOperand<T>>) -> Self {
        Self::new(Method::Cg, matrix.into(), b.into())
    }

    /// By BiCGStab, for any matrix. It starts afresh when it breaks down. An iteration has two
    /// products with the matrix.
    pub fn bicgstab(matrix: impl Into<CsrOperand<T>>, b: impl Into<VectorOperand<T>>) -> Self {
        Self::new(Method::BiCgStab, matrix.into(), b.into())
    }

    /// By restarted GMRES, for any matrix. Its residual never grows.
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
            rtol,
            atol: 0.0,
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

    /// The default is 10,000. With 0, the task gives the true residual of the initial guess.
    pub fn max_iterations(self, max_iterations: u64) -> Self {
        Self { max_iterations, ..self }
    }

    /// The iterations of GMRES between restarts, from 1 to 1,000; the default is 30. Each takes the
    /// memory of one vector. The other methods do not use it.
    pub fn restart(self, restart: usize) -> Self {
        Self { restart, ..self }
    }

    /// The default is Jacobi where the diagonal allows it, and otherwise none.
    pub fn preconditioner(self, preconditioner: Preconditioner) -> Self {
        Self { preconditioner: Some(preconditioner), ..self }
    }

    /// Where to start. The default is zeros.
    pub fn initial_guess(self, x: impl Into<VectorOperand<T>>) -> Self {
        Self { guess: Some(x.into()), ..self }
    }

    /// Leaves `x` on the device.
    pub fn keep(self) -> Keep<Self> {
        Keep(self)
    }

    fn check(&self) -> Result<(), InputError> {
        let Outline { rows, columns, .. } = self.matrix.0.outline;
        if rows != columns {
            return Err(misshapen(format!("a {rows} × {columns} matrix is not square")));
        }
        for (noun, vector) in
            [("right side", &self.b)].into_iter().chain(self.guess.iter().map(|x| ("initial guess", x)))
        {
            let (len, values) =
                (vector.len(), vector.0.as_host().map_or(&[][..], |bytes| bytes.as_slice::<T>()));
            if len != rows {
                return Err(misshapen(format!("the {noun} has {len} values, and the matrix {rows} rows")));
            } else if let Some(at) = values.iter().position(|&value| !value.into().is_finite()) {
                let message = format!("value {at} of the {noun} is {}, which is not finite", values[at]);
                return Err(Key::default().error(InputErrorKind::NotFinite, message));
            }
        }
        for (name, tolerance) in [("rtol", self.rtol), ("atol", self.atol)] {
            if !(0.0..f64::INFINITY).contains(&tolerance) {
                return Err(
                    Key::of(&[name]).invalid(format!("it must be finite and not negative, not {tolerance}"))
                );
            }
        }
        if !(1..=LONGEST_RESTART).contains(&self.restart) {
            let message = format!("it must be from 1 to {LONGEST_RESTART}, not {}", self.restart);
            return Err(Key::of(&["restart"]).error(InputErrorKind::Limit, message));
        }
        Ok(())
    }

    fn job(&self, keep: bool) -> Result<job::SolveJob, InputError> {
        self.check()?;
        let Outline { rows, largest, weakest_diagonal: (weakest, row), .. } = self.matrix.0.outline;
        let (epsilon, exponents) = match T::PRECISION {
            Precision::F32 => (f32::EPSILON.into(), f32::MAX_EXP - 2),
            _ => (f64::EPSILON, f64::MAX_EXP - 2),
        };
        // A power of two, so that it changes no digit.
        let scale = if largest > 0.0 {
            libm::ldexp(1.0, -libm::ilogb(largest).clamp(-exponents, exponents))
        } else {
            1.0
        };
        let invertible = weakest * scale >= libm::ldexp(1.0, -exponents);
        let preconditioner = match self.preconditioner {
            None if invertible => Preconditioner::Jacobi,
            None | Some(Preconditioner::None) => Preconditioner::None,
            Some(chosen) if invertible => chosen,
            Some(chosen) => {
                let message =
                    format!("{chosen:?} divides by the diagonal, which is {weakest:e} in row {row}");
                return Err(Key::of(&["preconditioner"]).invalid(message));
            }
        };
        let Self { method, rtol, atol, max_iterations, .. } = *self;
        let restart = self.restart.min(rows).min(max_iterations.try_into().unwrap_or(usize::MAX)).max(1);
        Ok(job::SolveJob {
            precision: T::PRECISION,
            key: key_of((method.name(), T::PRECISION)),
            matrix: self.matrix.0.clone(),
            b: self.b.0.clone(),
            guess: self.guess.as_ref().map(|guess| guess.0.clone()),
            keep,
            settings: Settings {
                method,
                preconditioner,
                rtol,
                atol,
                max_iterations,
                restart,
                scale,
                epsilon,
            },
        })
    }
}

/// How a checked solve is to run.
#[derive(Clone, Copy)]
struct Settings {
    method: Method,
    preconditioner: Preconditioner,
    rtol: f64,
    atol: f64,
    max_iterations: u64,
    restart: usize,
    /// What cycles multiply the matrix by.
    scale: f64,
    epsilon: f64,
}

impl Method {
    fn name(self) -> &'static str {
        match self {
            Self::Cg => "cg",
            Self::BiCgStab => "bicgstab",
            Self::Gmres => "gmres",
        }
    }
}

impl<T: Real> Sealed for IterativeSolve<T> {}

impl<T: Real> Task for IterativeSolve<T> {
    type Output = Solution<Vec<T>>;

    fn plan(&self) -> Result<Plan<Self::Output>, InputError> {
        Ok(Plan::joining(self.job(false)?, |parts| Solution::of(parts, Made::concatenate)))
    }
}

impl<T: Real> Keepable for IterativeSolve<T> {
    type Kept = Solution<Resident<Vector<T>>>;

    fn plan_kept(&self) -> Result<Plan<Self::Kept>, InputError> {
        Ok(Plan::joining(self.job(true)?, |parts| Solution::of(parts, Made::kept_vector)))
    }
}
