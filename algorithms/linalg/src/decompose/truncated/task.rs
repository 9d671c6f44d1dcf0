//! The task that computes the largest singular values of a dense matrix.

use std::sync::Arc;

use clotilla_core::data::{
    Dimensions, Layout, Matrix, MatrixOperand, MatrixOperandExt, Pending, Resident, Vector, VectorOperandExt,
};
use clotilla_core::task::misshapen;
use clotilla_core::{PrecisionExt, Real};
use clotilla_input::{InputError, InputErrorKind};

use super::SvdConvergence;
use super::job::TruncatedSvdJob;
use super::lanczos::Problem;
use crate::direct::input_error;
use crate::outputs::{Checked, keepable_tasks};

/// The largest singular values of a dense matrix, and their vectors. It runs on any device, and reads the
/// matrix only through products.
///
/// Its output is `U`, `s` and `V` as for [`Svd`](crate::decompose::Svd), with `count` values, and the
/// [`SvdConvergence`]. Not converging is no error, so check that.
#[derive(Clone, Debug)]
#[must_use = "a task does nothing until it is submitted"]
pub struct TruncatedSvd<T> {
    matrix: MatrixOperand<T>,
    count: usize,
    rtol: f64,
    max_iterations: u64,
}

impl<T: Real> TruncatedSvd<T> {
    /// The task that finds the `count` largest singular values of `matrix`. Both are checked when it is
    /// submitted.
    pub fn new(matrix: impl Into<MatrixOperand<T>>, count: usize) -> Self {
        Self {
            matrix: matrix.into(),
            count,
            rtol: T::PRECISION.epsilon().powf(2.0 / 3.0),
            max_iterations: 100,
        }
    }

    /// The most that a [residual](SvdConvergence::residuals) may be. The default is about 4e-11 in `f64`, and
    /// 2e-5 in `f32`.
    pub fn rtol(self, rtol: f64) -> Self {
        Self { rtol, ..self }
    }

    /// The most [iterations](SvdConvergence::iterations) to take. The default is 100.
    pub fn max_iterations(self, max_iterations: u64) -> Self {
        Self { max_iterations, ..self }
    }

    fn check(&self, keep: bool) -> Result<Checked, InputError> {
        let (&Self { count, rtol, max_iterations, .. }, dimensions) = (self, self.matrix.dimensions());
        let (least, invalid) = (dimensions.rows.min(dimensions.columns), |message| {
            input_error(InputErrorKind::Invalid, message)
        });
        if count > least {
            return Err(misshapen(format!(
                "a {dimensions} matrix has {least} singular values, and {count} were asked for"
            )));
        } else if !(0.0..f64::INFINITY).contains(&rtol) {
            return Err(invalid(format!("rtol is {rtol}, and must be a finite number, not negative")));
        } else if max_iterations == 0 {
            return Err(invalid("max_iterations is 0, and must be at least 1".into()));
        }
        let shapes = [(dimensions.rows, count), (count, 1), (dimensions.columns, count)];
        let job = TruncatedSvdJob {
            precision: T::PRECISION,
            problem: Problem { dimensions, count, rtol, max_iterations },
            values: self.matrix.values().untyped().clone(),
            keep,
        };
        let shapes = shapes.map(|(rows, columns)| Dimensions { rows, columns, layout: Layout::ColumnMajor });
        Ok(Checked { job: Arc::new(job), shapes: shapes.into() })
    }
}

keepable_tasks! {
    TruncatedSvd => (Matrix<T>, Vector<T>, Matrix<T>, SvdConvergence),
        (Resident<Matrix<T>>, Resident<Vector<T>>, Resident<Matrix<T>>, SvdConvergence),
        (Resident<Matrix<T>>, Resident<Vector<T>>, Resident<Matrix<T>>, Pending<SvdConvergence>);
}
