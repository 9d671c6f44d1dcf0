//! The tasks that find eigenpairs and singular values of a sparse matrix.

use clotilla_core::data::csr::{CsrMetadata, CsrOperand, CsrOperandExt};
use clotilla_core::data::{
    self, DeferKept, Dimensions, Keep, Keepable, Layout, Matrix, Pending, Promises, Resident, ResultArray,
};
use clotilla_core::task::{Sealed, misshapen};
use clotilla_core::{Plan, Precision, Real, Task};
use clotilla_input::{InputError, InputErrorKind, Key};

use super::job::SearchJob;
use super::problem::{Problem, Wanted};
use super::results::{Eigenpairs, Found, SingularTriplets};
use crate::sparse::derive::ResidentPreconditioner;
use crate::sparse::scale::scale_of;

/// The most pairs in one search. The host's work in each iteration grows with the cube of their number.
const MAX_PAIRS: usize = 128;

#[derive(Clone, Debug)]
struct Options<T> {
    matrix: CsrOperand<T>,
    wanted: Wanted,
    count: usize,
    preconditioner: Option<ResidentPreconditioner<T>>,
    rtol: f64,
    max_iterations: u64,
}

/// Turns a result's values into a matrix or a resident one.
type Convert<T, M> = fn(ResultArray<T>, Dimensions) -> Option<M>;

impl<T: Real> Options<T> {
    fn new(matrix: CsrOperand<T>, wanted: Wanted, count: usize) -> Self {
        let rtol = if T::PRECISION == Precision::F32 { 1e-5 } else { 1e-8 };
        Self { matrix, wanted, count, preconditioner: None, rtol, max_iterations: 10_000 }
    }

    fn job(&self, keep: bool) -> Result<SearchJob, InputError> {
        let (Self { wanted, count, rtol, max_iterations, .. }, matrix) =
            (self.clone(), self.matrix.untyped().clone());
        let CsrMetadata { rows, columns, .. } = matrix.metadata;
        if wanted != Wanted::Singular {
            matrix.metadata.square_rows()?;
        }
        if count > rows.min(columns) {
            return Err(misshapen(format!(
                "a {rows} × {columns} matrix does not have {count} values to find"
            )));
        } else if !(1..=MAX_PAIRS).contains(&count) {
            let message = format!("it must be from 1 to {MAX_PAIRS}, not {count}");
            return Err(Key::of(&["count"]).error(InputErrorKind::Limit, message));
        } else if !(0.0..f64::INFINITY).contains(&rtol) {
            return Err(Key::of(&["rtol"]).invalid(format!("it must be finite and not negative, not {rtol}")));
        } else if wanted == Wanted::Largest && self.preconditioner.is_some() {
            return Err(
                Key::of(&["preconditioner"]).invalid("it helps only the search for the smallest eigenvalues")
            );
        }
        let inverse = self.preconditioner.as_ref().map_or(Ok(None), |built| built.for_rows(rows))?;
        let (precision, scale) = (T::PRECISION, scale_of(&matrix.metadata, T::PRECISION));
        Ok(SearchJob(Problem {
            precision,
            matrix,
            inverse,
            wanted,
            count,
            rtol,
            max_iterations,
            scale,
            keep,
        }))
    }

    /// The dimensions of the left vectors, and of the right ones.
    fn dimensions(&self) -> [Dimensions; 2] {
        let CsrMetadata { rows, columns, .. } = self.matrix.untyped().metadata;
        [rows, columns].map(|rows| Dimensions { rows, columns: self.count, layout: Layout::ColumnMajor })
    }
}

/// A few of the smallest or largest eigenvalues of a symmetric sparse matrix, and their eigenvectors.
///
/// The method is LOBPCG, which finds a repeated eigenvalue as often as it occurs. The task succeeds whether or not
/// it converges, and its [`Eigenpairs`] say which. A pair has converged when the true `‖A·x − λ·x‖₂` is at most
/// `rtol·|λ|`, or no more than rounding could cause.
///
/// ```
/// # use clotilla::{CsrMatrix, Scheduler, sparse::SparseEigen};
/// # futures::executor::block_on(async {
/// # let scheduler = Scheduler::builder().start().await?;
/// let a = CsrMatrix::from_triplets(100, 100, (0..100).map(|row| (row, row, row as f64)))?;
/// let pairs = scheduler.submit(SparseEigen::largest(&a, 2)).await?;
/// assert!(pairs.converged() && (pairs.values()[1] - 98.0).abs() < 1e-9);
/// # Ok::<(), clotilla::Error>(()) }).unwrap();
/// ```
#[derive(Clone, Debug)]
#[must_use = "a task does nothing until it is submitted"]
pub struct SparseEigen<T>(Options<T>);

impl<T: Real> SparseEigen<T> {
    /// The task that finds the `count` lowest eigenvalues, counting negative ones as lower than positive ones.
    pub fn smallest(matrix: impl Into<CsrOperand<T>>, count: usize) -> Self {
        Self(Options::new(matrix.into(), Wanted::Smallest, count))
    }

    /// The task that finds the `count` highest eigenvalues.
    pub fn largest(matrix: impl Into<CsrOperand<T>>, count: usize) -> Self {
        Self(Options::new(matrix.into(), Wanted::Largest, count))
    }

    /// Speeds up [`smallest`](Self::smallest) with the preconditioner of a positive definite or semidefinite matrix
    /// like this one. The default divides each row by its largest magnitude.
    pub fn preconditioned_by(self, preconditioner: &ResidentPreconditioner<T>) -> Self {
        Self(Options { preconditioner: Some(preconditioner.clone()), ..self.0 })
    }

    fn plan_as<M: Send + 'static>(
        &self,
        keep: bool,
        convert: Convert<T, M>,
    ) -> Result<Plan<Eigenpairs<T, M>>, InputError> {
        let [_, dimensions] = self.0.dimensions();
        Ok(Plan::joining(self.0.job(keep)?, move |mut parts| {
            let Found { spectrum, vectors, .. } = parts.pop()?;
            let values = spectrum.values.iter().copied().map(T::nearest).collect();
            Some(Eigenpairs { values, vectors: convert(vectors, dimensions)?, spectrum })
        }))
    }
}

/// A few of the largest singular values of a sparse matrix, and their singular vectors.
///
/// It is a [`SparseEigen`] of `Aᵀ·A`, which is never formed. So a value below about the square root of the
/// precision, relative to the largest, has few correct digits. A triplet has converged when the true
/// `‖Aᵀ·u − σ·v‖₂` is at most `rtol·σ`, or no more than rounding could cause.
///
/// ```
/// # use clotilla::{CsrMatrix, Scheduler, sparse::SparseSvd};
/// # futures::executor::block_on(async {
/// # let scheduler = Scheduler::builder().start().await?;
/// let a = CsrMatrix::from_triplets(3, 2, [(0, 0, 3.0_f64), (1, 0, -4.0), (2, 1, 1.0)])?;
/// let triplets = scheduler.submit(SparseSvd::largest(&a, 1)).await?;
/// assert!(triplets.converged() && (triplets.values()[0] - 5.0).abs() < 1e-12);
/// # Ok::<(), clotilla::Error>(()) }).unwrap();
/// ```
#[derive(Clone, Debug)]
#[must_use = "a task does nothing until it is submitted"]
pub struct SparseSvd<T>(Options<T>);

impl<T: Real> SparseSvd<T> {
    /// The task that finds the `count` largest singular values.
    pub fn largest(matrix: impl Into<CsrOperand<T>>, count: usize) -> Self {
        Self(Options::new(matrix.into(), Wanted::Singular, count))
    }

    fn plan_as<M: Send + 'static>(
        &self,
        keep: bool,
        convert: Convert<T, M>,
    ) -> Result<Plan<SingularTriplets<T, M>>, InputError> {
        let [of_u, of_v] = self.0.dimensions();
        Ok(Plan::joining(self.0.job(keep)?, move |mut parts| {
            let Found { spectrum, vectors, left } = parts.pop()?;
            let values = spectrum.values.iter().copied().map(T::nearest).collect();
            Some(SingularTriplets { values, u: convert(left, of_u)?, v: convert(vectors, of_v)?, spectrum })
        }))
    }
}

macro_rules! searches {
    ($($task:ident => $result:ident),*) => {$(
        impl<T: Real> $task<T> {
            /// The tolerance of each residual, relative to its value. The default is 1e-8 in f64 and 1e-5 in f32.
            pub fn rtol(self, rtol: f64) -> Self {
                Self(Options { rtol, ..self.0 })
            }

            /// The limit on iterations; the default is 10,000.
            pub fn max_iterations(self, max_iterations: u64) -> Self {
                Self(Options { max_iterations, ..self.0 })
            }

            /// Leaves the vectors on the device, as resident matrices.
            ///
            /// Deferred, the task gives a [`Pending`] of its output.
            pub fn keep(self) -> Keep<Self> {
                data::keep(self)
            }
        }

        impl<T: Real> Sealed for $task<T> {}

        impl<T: Real> Task for $task<T> {
            type Output = $result<T, Matrix<T>>;

            fn plan(&self) -> Result<Plan<Self::Output>, InputError> {
                self.plan_as(false, ResultArray::into_matrix)
            }
        }

        impl<T: Real> Keepable for $task<T> {
            type Kept = $result<T, Resident<Matrix<T>>>;

            fn plan_kept(&self) -> Result<Plan<Self::Kept>, InputError> {
                self.plan_as(true, ResultArray::into_resident_matrix)
            }
        }

        impl<T: Real> DeferKept for $task<T> {
            type Handle = Pending<Self::Kept>;

            fn promise(&self, promises: &mut Promises) -> Result<Self::Handle, InputError> {
                Ok(promises.pending())
            }
        }
    )*};
}

searches!(SparseEigen => Eigenpairs, SparseSvd => SingularTriplets);
