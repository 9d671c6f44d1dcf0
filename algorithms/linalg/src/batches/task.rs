//! The tasks on batches, and the handle to a batch's factors.

use std::marker::PhantomData;
use std::sync::Arc;
use std::vec::IntoIter;

use clotilla_core::data::{
    Awaitable, Deferrable, Dimensions, Fulfil, Layout, Pending, Promises, Resident, Slots, Vector,
    VectorOperand, VectorOperandExt,
};
use clotilla_core::task::{Sealed, misshapen};
use clotilla_core::{Plan, Precision, Real, Task};
use clotilla_device_actors::Promise;
use clotilla_input::{InputError, InputErrorKind};

use super::Statuses;
use super::job::BatchJob;
use super::problem::{BatchProblem, Goal, MAX_ORDER, MAX_RIGHT_SIDE_VALUES, Matrices, Squares};
use crate::assemble::checked_result_len;
use crate::direct::input_error;
use crate::gemm::Batch;
use crate::outputs::{Checked, Handle, Output, Remaining, keepable_tasks};

/// Kernels number matrices with 32 bits.
const MAX_COUNT: usize = (1 << 31) - 1;

fn matrices<T: Real>(batch: &Batch<T>) -> Matrices {
    let stride = batch.count.map_or(0, |_| batch.dimensions.rows * batch.dimensions.columns);
    Matrices { values: batch.values.untyped().clone(), dimensions: batch.dimensions, stride }
}

fn squares<T: Real>(batch: &Batch<T>, is_cholesky: bool) -> Squares {
    Squares { matrices: matrices(batch), count: batch.count, is_cholesky, factorised: None }
}

/// Checks the task that computes `goal` from `squares`. `sides` is the count of a batch of right sides.
fn check(
    precision: Precision,
    squares: &Squares,
    goal: Goal,
    sides: Option<usize>,
    keep: bool,
) -> Result<Checked, InputError> {
    let (a, count) = (squares.matrices.dimensions, squares.count.or(sides).unwrap_or(1));
    let problem = BatchProblem { precision, count, squares: squares.clone(), goal, keep };
    let (result, limit) = (problem.result(), |message| Err(input_error(InputErrorKind::Limit, message)));
    if a.rows != a.columns {
        return Err(misshapen(format!("a {a} matrix is not square")));
    } else if let Some(b) = problem.right_sides().filter(|b| b.dimensions.rows != a.rows) {
        return Err(misshapen(format!(
            "a {a} matrix cannot have a right side of {} rows",
            b.dimensions.rows
        )));
    } else if let Some(sides) = sides.filter(|&sides| sides != count) {
        return Err(misshapen(format!(
            "a batch of {count} matrices cannot have a batch of {sides} right sides"
        )));
    } else if a.rows > MAX_ORDER {
        return limit(format!(
            "a {a} matrix is above a batch's limit of {MAX_ORDER} rows; use `Lu` or `Cholesky`"
        ));
    } else if problem.result_len() > MAX_RIGHT_SIDE_VALUES {
        return limit(format!(
            "{result} right sides are above a batch's limit of {MAX_RIGHT_SIDE_VALUES} values"
        ));
    } else if count > MAX_COUNT {
        return limit(format!("{count} matrices are above a batch's limit of {MAX_COUNT}"));
    }
    checked_result_len::<f64>(&[count, problem.result_len()])?;
    // Each array has a row for each matrix.
    let lengths = match problem.goal {
        Goal::Factors => vec![problem.result_len(), problem.pivots_len(), 1, 1],
        _ => vec![problem.result_len(), 1],
    };
    let shapes =
        lengths.into_iter().map(|columns| Dimensions { rows: count, columns, layout: Layout::RowMajor });
    Ok(Checked { shapes: shapes.collect(), job: Arc::new(BatchJob(problem)) })
}

/// The LU factorisation of each matrix of a batch, with partial pivoting.
///
/// Its output is the [`BatchFactors`], which stay resident, and each matrix's status.
#[derive(Clone, Debug)]
#[must_use = "a task does nothing until it is submitted"]
pub struct LuBatch<T>(Squares, PhantomData<T>);

/// The Cholesky factorisation of each symmetric positive definite matrix of a batch.
///
/// Only the lower triangles are read. Its output is the [`BatchFactors`], which stay resident, and each
/// matrix's status.
#[derive(Clone, Debug)]
#[must_use = "a task does nothing until it is submitted"]
pub struct CholeskyBatch<T>(Squares, PhantomData<T>);

macro_rules! factorisations {
    ($($task:ident, $is_cholesky:literal;)*) => {$(
        impl<T: Real> $task<T> {
            /// The task that factorises `matrices`, which are checked when it is submitted.
            pub fn new(matrices: Batch<T>) -> Self {
                Self(squares(&matrices, $is_cholesky), PhantomData)
            }

            fn check(&self) -> Result<Checked, InputError> {
                check(T::PRECISION, &self.0, Goal::Factors, None, true)
            }
        }

        impl<T: Real> Sealed for $task<T> {}

        impl<T: Real> Task for $task<T> {
            type Output = (BatchFactors<T>, Statuses);

            fn plan(&self) -> Result<Plan<Self::Output>, InputError> {
                Ok(self.check()?.plan())
            }
        }

        impl<T: Real> Deferrable for $task<T> {
            type Handle = (BatchFactors<T>, Pending<Statuses>);

            fn promise(&self, promises: &mut Promises) -> Result<Self::Handle, InputError> {
                Ok(self.check()?.promise(promises))
            }
        }
    )*};
}

factorisations! {
    LuBatch, false;
    CholeskyBatch, true;
}

/// Solves `Aᵢ·Xᵢ = Bᵢ` for each matrix of a batch.
///
/// Its output is the solutions, one after another in the layout of `B`, and each matrix's status.
#[derive(Clone, Debug)]
#[must_use = "a task does nothing until it is submitted"]
pub struct SolveBatch<T>(Squares, Batch<T>);

impl<T: Real> SolveBatch<T> {
    /// The task that solves by LU with partial pivoting. Each matrix of `b` has a right side in each column.
    /// The shapes and counts are checked when it is submitted.
    pub fn new(a: Batch<T>, b: Batch<T>) -> Self {
        Self(squares(&a, false), b)
    }

    fn check(&self, keep: bool) -> Result<Checked, InputError> {
        check(T::PRECISION, &self.0, Goal::Solutions(matrices(&self.1)), self.1.count, keep)
    }
}

/// Inverts each matrix of a batch.
///
/// Its output is the inverses, one after another in the layout of the batch, and each matrix's status.
#[derive(Clone, Debug)]
#[must_use = "a task does nothing until it is submitted"]
pub struct InverseBatch<T>(Squares, PhantomData<T>);

impl<T: Real> InverseBatch<T> {
    /// The task that inverts `matrices` by LU with partial pivoting. They are checked when it is submitted.
    pub fn new(matrices: Batch<T>) -> Self {
        Self(squares(&matrices, false), PhantomData)
    }

    fn check(&self, keep: bool) -> Result<Checked, InputError> {
        check(T::PRECISION, &self.0, Goal::Inverses, None, keep)
    }
}

/// The determinant of each matrix of a batch.
///
/// Its output is the determinants and each matrix's status. That of a singular matrix is 0.
#[derive(Clone, Debug)]
#[must_use = "a task does nothing until it is submitted"]
pub struct DeterminantBatch<T>(Squares, PhantomData<T>);

impl<T: Real> DeterminantBatch<T> {
    /// The task that computes them by LU with partial pivoting. `matrices` are checked when it is submitted.
    pub fn new(matrices: Batch<T>) -> Self {
        Self(squares(&matrices, false), PhantomData)
    }

    fn check(&self, keep: bool) -> Result<Checked, InputError> {
        check(T::PRECISION, &self.0, Goal::Determinants, None, keep)
    }
}

keepable_tasks! {
    SolveBatch => (Vector<T>, Statuses),
        (Resident<Vector<T>>, Statuses),
        (Resident<Vector<T>>, Pending<Statuses>);
    InverseBatch => (Vector<T>, Statuses),
        (Resident<Vector<T>>, Statuses),
        (Resident<Vector<T>>, Pending<Statuses>);
    DeterminantBatch => (Vector<T>, Statuses),
        (Resident<Vector<T>>, Statuses),
        (Resident<Vector<T>>, Pending<Statuses>);
}

/// The factors of a batch, from [`LuBatch`] or [`CholeskyBatch`].
///
/// Like a [`Resident`], it is cheap to clone, and is accepted only by the scheduler that made it. A matrix that
/// could not be factorised has the same status in every task that uses these factors.
#[derive(Clone, Debug)]
pub struct BatchFactors<T: Real> {
    /// A row for each matrix, with a column for each value of its factors.
    shape: Dimensions,
    values: Resident<Vector<T>>,
    /// Empty for Cholesky.
    pivots: Resident<Vector<u32>>,
    statuses: Resident<Vector<u32>>,
}

impl<T: Real> BatchFactors<T> {
    /// The number of matrices.
    pub fn count(&self) -> usize {
        self.shape.rows
    }

    /// The number of rows of each matrix, which is also its number of columns.
    pub fn rows(&self) -> usize {
        self.shape.columns.isqrt()
    }

    /// Each matrix's factors as one row-major square, one after another. For LU that is `U`, and below the
    /// diagonal `L`, whose diagonal is ones. For Cholesky it is `L`, with zeros above the diagonal.
    pub fn values(&self) -> &Resident<Vector<T>> {
        &self.values
    }

    /// For each row of each `L·U`, the row of its matrix that it equals. Empty for Cholesky.
    pub fn pivots(&self) -> &Resident<Vector<u32>> {
        &self.pivots
    }

    /// The task that solves `Aᵢ·Xᵢ = Bᵢ` for each matrix.
    pub fn solve(&self, b: Batch<T>) -> SolveBatch<T> {
        SolveBatch(self.squares(), b)
    }

    /// The task that computes the inverses, which are row-major.
    pub fn inverses(&self) -> InverseBatch<T> {
        InverseBatch(self.squares(), PhantomData)
    }

    /// The task that computes the determinants.
    pub fn determinants(&self) -> DeterminantBatch<T> {
        DeterminantBatch(self.squares(), PhantomData)
    }

    fn squares(&self) -> Squares {
        let dimensions = Dimensions { rows: self.rows(), columns: self.rows(), layout: Layout::RowMajor };
        let values = VectorOperand::from(&self.values).into_untyped();
        Squares {
            matrices: Matrices { values, dimensions, stride: self.shape.columns },
            count: Some(self.count()),
            is_cholesky: self.pivots.is_empty(),
            factorised: Some([&self.pivots, &self.statuses].map(|it| VectorOperand::from(it).into_untyped())),
        }
    }
}

impl<T: Real> Output for BatchFactors<T> {
    fn take(remaining: &mut Remaining) -> Option<Self> {
        let ((values, shape), (pivots, statuses)) = (remaining.array()?, Output::take(remaining)?);
        Some(Self { shape, values: values.into_resident_vector()?, pivots, statuses })
    }
}

impl<T: Real> Handle for BatchFactors<T> {
    fn promise(promises: &mut Promises, shapes: &mut IntoIter<Dimensions>) -> Self {
        let shape = shapes.as_slice().first().copied().unwrap_or(Dimensions::column(0));
        let (values, pivots, statuses) = Handle::promise(promises, shapes);
        Self { shape, values, pivots, statuses }
    }
}

impl<T: Real> Fulfil<Self> for BatchFactors<T> {
    fn fulfil(output: Self, slots: &mut Slots) -> Option<()> {
        Resident::fulfil(output.values, slots)?;
        [output.pivots, output.statuses].into_iter().try_for_each(|array| Resident::fulfil(array, slots))
    }
}

impl<T: Real> Sealed for BatchFactors<T> {}

impl<T: Real> Awaitable for BatchFactors<T> {
    type Value = ();

    fn promised_by(&self) -> Option<Arc<dyn Promise>> {
        self.values.promised_by()
    }

    fn awaited_value(&self) -> Option<()> {
        Some(())
    }
}
