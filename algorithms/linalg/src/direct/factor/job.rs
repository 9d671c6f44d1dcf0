//! The job that checks a matrix, factorises it, and refuses it if it is singular. Its run on the host device.

use std::ops::Range;
use std::sync::Arc;

use clotilla_core::data::host_bytes;
use clotilla_core::task::key_of;
use clotilla_core::{PrecisionExt, with_real};
use clotilla_device_actors::opencl::Session;
use clotilla_device_actors::{Capabilities, DeviceKind, Done, Host, Job, JobError, Operand, Profile, Shape};
use clotilla_input::InputError;
use futures::FutureExt;
use futures::future::{BoxFuture, LocalBoxFuture};

use super::panels::{PanelKernels, PanelSizes};
use super::problem::{FactorProblem, MAX_REFACTORISATIONS, Method};
use super::square::{copy_by_columns, singular_error};
use super::{cholesky, device, lu};
use crate::dense_host::{self, FaerReal};
use crate::direct::factorisation::Factorisation;

/// The launches for one row of a matrix take a GPU as long as this many multiplications of a large product.
const LAUNCH_WORK_PER_ROW: f64 = 2e7;

pub(super) struct FactorJob {
    pub(super) problem: FactorProblem,
    pub(super) values: Operand,
}

impl FactorJob {
    /// The inner error is a fault of the matrix, and the outer one a fault of the device.
    async fn run_on_host<T: FaerReal>(
        &self,
        host: &Host,
    ) -> Result<Result<Factorisation, InputError>, JobError> {
        let (bytes, problem @ FactorProblem { precision, method, dimensions }) =
            (host.read(&self.values).await?, self.problem);
        let (values, order) = (bytes.as_slice::<T>(), dimensions.rows);
        let matrix = dense_host::view(values, dimensions);
        if let Err(error) = problem.check_finite(values) {
            return Ok(Err(error));
        }
        if let Method::Triangular(triangle) = method {
            if let Some(row) =
                (0..order).find(|&row| !triangle.unit_diagonal && matrix[(row, row)] == T::default())
            {
                return Ok(Err(singular_error(format!("the diagonal is 0 in row {row}"))));
            }
            let values = match &self.values {
                Operand::Host(bytes) => Operand::Resident(host.keep(bytes.clone())),
                resident => resident.clone(),
            };
            let substitutions = method.substitutions();
            return Ok(Ok(Factorisation { dimensions, values, pivots: None, substitutions }));
        }

        let (mut square, mut pivots) =
            (copy_by_columns(values, dimensions, problem.triangle_read())?, Vec::new());
        let smallest_pivot = if problem.is_lu() {
            pivots = lu::factorise(&mut square, order, host).await;
            lu::smallest_pivot(&lu::pivot_sizes(&square, order), precision)
        } else {
            let factorised = cholesky::factorise(&mut square, order, host).await;
            factorised.and_then(|()| cholesky::smallest_pivot(&cholesky::pivot_sizes(&square, matrix)))
        };
        let outcome = match smallest_pivot {
            Ok(pivot) if problem.is_doubtful(pivot) => {
                self.improve(values, &mut square, &mut pivots, host).await?
            }
            other => other.map(drop),
        };
        Ok(outcome.map(|()| problem.factorisation(host.keep(square.into()), host.keep(pivots.into()))))
    }

    /// Examines doubtful factors, and replaces them by better ones if the rows' scales misled LU's pivoting.
    /// The inner error is that the matrix is singular.
    async fn improve<T: FaerReal>(
        &self,
        values: &[T],
        square: &mut Vec<T>,
        pivots: &mut Vec<u32>,
        host: &Host,
    ) -> Result<Result<(), InputError>, JobError> {
        let (FactorProblem { precision, dimensions, .. }, mut retries) = (self.problem, MAX_REFACTORISATIONS);
        loop {
            let verdict = self.problem.examine(values, square, pivots, retries > 0).await;
            let Some(scales) = verdict.row_scales else { return Ok(verdict.outcome) };
            let mut again = copy_by_columns(values, dimensions, None)?;
            lu::divide_rows(&mut again, &scales);
            let better = lu::factorise(&mut again, dimensions.rows, host).await;
            if !lu::restore_rows(&mut again, &better, &scales) {
                return Ok(verdict.outcome);
            } else if let Err(error) =
                lu::smallest_pivot(&lu::pivot_sizes(&again, dimensions.rows), precision)
            {
                return Ok(Err(error));
            }
            (*square, *pivots, retries) = (again, better, retries - 1);
        }
    }

    fn done(&self, outcome: Result<Factorisation, InputError>) -> Done {
        match outcome {
            Ok(factors) => Done::part(factors, self.problem.work()),
            Err(error) => Done::part(error, self.problem.work()),
        }
    }
}

impl Job for FactorJob {
    fn profile(&self) -> Profile {
        let FactorProblem { precision, method, dimensions } = self.problem;
        let name = match method {
            Method::Lu => "lu",
            Method::Cholesky => "cholesky",
            Method::Triangular(_) => "triangular",
        };
        Profile {
            name,
            size: (dimensions.rows * dimensions.columns) as u64,
            key: key_of((name, precision)),
            merge_key: None,
            units: 1,
            work_per_unit: self.problem.work(),
            input_bytes: host_bytes([&self.values]),
            output_bytes_per_unit: 0,
        }
    }

    fn shape(&self, device: &Capabilities) -> Result<Shape, String> {
        let (speed, work) = (self.problem.precision.efficiency(device)?, self.problem.work().max(1.0));
        if device.kind == DeviceKind::Host {
            return Ok(Shape { efficiency: speed * dense_host::EFFICIENCY, ..Shape::default() });
        } else if matches!(self.problem.method, Method::Triangular(_)) {
            return Err("a triangle is checked on the host device alone".into());
        }
        PanelSizes::of(device)?;
        let launches = LAUNCH_WORK_PER_ROW * self.problem.dimensions.rows.max(1) as f64;
        let efficiency = if device.kind.is_cpu() { 0.05 } else { 0.8 * work / (work + launches) };
        Ok(Shape { efficiency: speed * efficiency, needs_build: true, ..Shape::default() })
    }

    fn operands(&self) -> Vec<&Operand> {
        vec![&self.values]
    }

    fn listing(&self, device: &Capabilities) -> Option<String> {
        let has_kernels = device.kind != DeviceKind::Host && self.shape(device).is_ok();
        Some(PanelSizes::of(device).ok().filter(|_| has_kernels)?.source(device, self.problem.precision).text)
    }

    fn build(self: Arc<Self>, session: Session) -> LocalBoxFuture<'static, Result<(), JobError>> {
        async move { PanelKernels::new(self.problem, &session).await.map(drop) }.boxed_local()
    }

    fn on_host(self: Arc<Self>, _: Range<u64>, host: Host) -> BoxFuture<'static, Result<Done, JobError>> {
        async move { Ok(self.done(with_real!(self.problem.precision, T => self.run_on_host::<T>(&host).await)?)) }
            .boxed()
    }

    fn on_opencl(
        self: Arc<Self>,
        _: Range<u64>,
        session: Session,
    ) -> LocalBoxFuture<'static, Result<Done, JobError>> {
        async move {
            let Self { problem, values } = &*self;
            Ok(self.done(
                with_real!(problem.precision, T => device::run::<T>(*problem, values, &session).await)?,
            ))
        }
        .boxed_local()
    }
}
