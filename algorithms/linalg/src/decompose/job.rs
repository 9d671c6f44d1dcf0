//! The job of every decomposition that runs on the host device alone.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use clotilla_core::data::{
    Dimensions, Layout, MatrixOperand, MatrixOperandExt, VectorOperandExt, host_bytes,
};
use clotilla_core::task::{key_of, misshapen};
use clotilla_core::{Precision, PrecisionExt, Real, with_real};
use clotilla_device_actors::memory::Bytes;
use clotilla_device_actors::opencl::Session;
use clotilla_device_actors::{Capabilities, DeviceKind, Done, Host, Job, JobError, Operand, Profile, Shape};
use clotilla_input::{InputError, InputErrorKind};
use futures::FutureExt;
use futures::future::{BoxFuture, LocalBoxFuture};

use super::householder::{Householder, Pivoting};
use super::scaled::{Failure, Scaled};
use super::{least_squares, spectral};
use crate::assemble::checked_result_len;
use crate::dense_host::WORK_PER_VALUE;
use crate::direct::input_error;
use crate::outputs::{Checked, Results};

const HOST_ONLY: &str = "this decomposition runs on the host device alone";
/// The most rows or columns. Only a matrix with no values can have more and fit in memory.
const MAX_LINES: usize = (1 << 31) - 1;

#[derive(Clone)]
pub(super) enum Decomposition {
    Qr,
    /// With the user's rank tolerance, if any.
    PivotedQr(Option<f64>),
    LeastSquares {
        b: Operand,
        dimensions: Dimensions,
        rank_tolerance: Option<f64>,
    },
    SymmetricEigen {
        has_vectors: bool,
    },
    Eigenvalues,
    Svd {
        has_vectors: bool,
    },
}

impl Decomposition {
    /// Checks the task that makes this decomposition of `matrix`.
    pub(super) fn check<T: Real>(self, matrix: &MatrixOperand<T>, keep: bool) -> Result<Checked, InputError> {
        self.check_untyped(T::PRECISION, matrix.values().untyped(), matrix.dimensions(), keep)
    }

    fn check_untyped(
        self,
        precision: Precision,
        values: &Operand,
        a: Dimensions,
        keep: bool,
    ) -> Result<Checked, InputError> {
        let by_columns = |rows, columns| Dimensions { rows, columns, layout: Layout::ColumnMajor };
        let (least, mut given_tolerance) = (a.rows.min(a.columns), None);
        let shapes = match self {
            Self::SymmetricEigen { .. } | Self::Eigenvalues if a.rows != a.columns => {
                return Err(misshapen(format!("a {a} matrix is not square")));
            }
            Self::LeastSquares { dimensions: b, .. } if b.rows != a.rows => {
                return Err(misshapen(format!("a {a} matrix cannot have a right side of {} rows", b.rows)));
            }
            Self::Qr | Self::PivotedQr(_) => vec![by_columns(a.rows, least), by_columns(least, a.columns)],
            Self::LeastSquares { dimensions: b, .. } => vec![Dimensions { rows: a.columns, ..b }],
            Self::SymmetricEigen { has_vectors: true } => {
                vec![by_columns(least, 1), by_columns(least, least)]
            }
            Self::Eigenvalues => vec![by_columns(least, 1); 2],
            Self::Svd { has_vectors: true } => {
                vec![by_columns(a.rows, least), by_columns(least, 1), by_columns(a.columns, least)]
            }
            Self::SymmetricEigen { .. } | Self::Svd { .. } => vec![by_columns(least, 1)],
        };
        if let Self::PivotedQr(rank_tolerance) | Self::LeastSquares { rank_tolerance, .. } = self {
            given_tolerance = rank_tolerance;
        }
        if let Some(tolerance) = given_tolerance.filter(|tolerance| !(0.0..1.0).contains(tolerance)) {
            let message = format!("the rank tolerance is {tolerance}, and must be at least 0 and below 1");
            return Err(input_error(InputErrorKind::Invalid, message));
        }
        for shape in shapes.iter().chain([&a]) {
            if shape.rows.max(shape.columns) > MAX_LINES {
                let message = format!("a {shape} matrix is above the limit of {MAX_LINES} rows or columns");
                return Err(input_error(InputErrorKind::Limit, message));
            }
            checked_result_len::<f64>(&[shape.rows, shape.columns])?;
        }
        // The rounding of the factorisation, which is in f64, and that of the matrix's own values.
        let noise = a.rows.max(a.columns) as f64 * f64::EPSILON + (least as f64).sqrt() * precision.epsilon();
        let job = DecompositionJob {
            decomposition: self,
            precision,
            values: values.clone(),
            dimensions: a,
            rank_tolerance: given_tolerance.unwrap_or(noise),
            shapes: shapes.clone(),
            keep,
        };
        Ok(Checked { job: Arc::new(job), shapes })
    }
}

struct DecompositionJob {
    decomposition: Decomposition,
    precision: Precision,
    values: Operand,
    dimensions: Dimensions,
    rank_tolerance: f64,
    /// The shape of each result.
    shapes: Vec<Dimensions>,
    keep: bool,
}

impl DecompositionJob {
    /// The cost of the job, in multiplications.
    fn work(&self) -> f64 {
        let Dimensions { rows, columns, .. } = self.dimensions;
        let sides = if let Decomposition::LeastSquares { dimensions, .. } = self.decomposition {
            dimensions.columns
        } else {
            0
        };
        spectral::work(rows, columns) + (rows * columns + 1) as f64 * (WORK_PER_VALUE + 2.0 * sides as f64)
    }

    async fn run(&self, host: &Host) -> Result<Results, Failure> {
        let lower_only = matches!(self.decomposition, Decomposition::SymmetricEigen { .. });
        let a = self.load("matrix", &self.values, self.dimensions, lower_only, host).await?;
        let (threads, mut report) = (host.threads(), None::<Box<dyn Any + Send>>);
        let matrices = match self.decomposition {
            Decomposition::Qr => Householder::new(a, false, host).await?.factors(host).await?.into(),
            Decomposition::PivotedQr(_) => {
                let qr = Householder::new(a, true, host).await?;
                let factors = qr.factors(host).await?;
                report = Some(Box::new(Pivoting { rank: qr.rank(self.rank_tolerance), columns: qr.columns }));
                factors.into()
            }
            Decomposition::LeastSquares { ref b, dimensions, .. } => {
                let b = self.load("right side", b, dimensions, false, host).await?;
                let (x, found) = least_squares::solve(a, b, self.rank_tolerance, host).await?;
                report = Some(Box::new(found));
                vec![x]
            }
            Decomposition::SymmetricEigen { has_vectors } => {
                spectral::run(a, threads, move |a, par| spectral::symmetric(a, has_vectors, par)).await?
            }
            Decomposition::Eigenvalues => spectral::run(a, threads, spectral::general).await?,
            Decomposition::Svd { has_vectors } => {
                let [u, values, v] =
                    spectral::run(a, threads, move |a, par| spectral::singular(a, has_vectors, par)).await?;
                if has_vectors { vec![u, values, v] } else { vec![values] }
            }
        };
        let mut results = Results { arrays: Vec::new(), report };
        for (matrix, shape) in matrices.into_iter().zip(&self.shapes) {
            let stored: Bytes = with_real!(self.precision, T => matrix.store::<T>(shape.layout)?.into());
            results.push_on_host(stored, self.keep, host);
        }
        Ok(results)
    }

    async fn load(
        &self,
        name: &str,
        operand: &Operand,
        dimensions: Dimensions,
        lower_only: bool,
        host: &Host,
    ) -> Result<Scaled, Failure> {
        let bytes = host.read(operand).await?;
        with_real!(self.precision, T => Scaled::load::<T>(name, bytes.as_slice(), dimensions, lower_only))
    }
}

impl Job for DecompositionJob {
    fn profile(&self) -> Profile {
        let name = match self.decomposition {
            Decomposition::Qr | Decomposition::PivotedQr(_) => "qr",
            Decomposition::LeastSquares { .. } => "least_squares",
            Decomposition::SymmetricEigen { .. } => "symmetric_eigen",
            Decomposition::Eigenvalues => "eigenvalues",
            Decomposition::Svd { .. } => "svd",
        };
        Profile {
            name,
            size: (self.dimensions.rows * self.dimensions.columns) as u64,
            key: key_of((name, self.shapes.len())),
            merge_key: None,
            units: 1,
            work_per_unit: self.work(),
            input_bytes: host_bytes(self.operands()),
            output_bytes_per_unit: 0,
        }
    }

    fn shape(&self, device: &Capabilities) -> Result<Shape, String> {
        if device.kind == DeviceKind::Host { Ok(Shape::default()) } else { Err(HOST_ONLY.into()) }
    }

    fn operands(&self) -> Vec<&Operand> {
        let b = if let Decomposition::LeastSquares { b, .. } = &self.decomposition { Some(b) } else { None };
        [&self.values].into_iter().chain(b).collect()
    }

    fn on_host(self: Arc<Self>, _: Range<u64>, host: Host) -> BoxFuture<'static, Result<Done, JobError>> {
        async move { Ok(Results::done(Failure::nest(self.run(&host).await)?, self.work())) }.boxed()
    }

    fn on_opencl(
        self: Arc<Self>,
        _: Range<u64>,
        _: Session,
    ) -> LocalBoxFuture<'static, Result<Done, JobError>> {
        futures::future::err(JobError::Refused(HOST_ONLY.into())).boxed_local()
    }
}
