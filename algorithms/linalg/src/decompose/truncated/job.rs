//! A truncated SVD as the scheduler sees it.

use std::ops::Range;
use std::sync::Arc;

use clotilla_core::data::{Layout, ResultArray, host_bytes};
use clotilla_core::task::key_of;
use clotilla_core::{Precision, PrecisionExt, with_real};
use clotilla_device_actors::opencl::Session;
use clotilla_device_actors::{Capabilities, DeviceKind, Done, Host, Job, JobError, Operand, Profile, Shape};
use futures::FutureExt;
use futures::future::{BoxFuture, LocalBoxFuture};

use super::lanczos::Problem;
use super::workspace::{GEMM_LAYOUTS, OnDevice, OnHost};
use crate::decompose::scaled::Failure;
use crate::dense_host::{self, FaerReal};
use crate::gemm::GemmKernels;
use crate::outputs::Results;

/// The iterations that the scheduler expects.
const USUAL_ITERATIONS: f64 = 3.0;
/// An iteration's launches, and its small decompositions on the host, take a GPU as long as this many
/// multiplications of a large product.
const OVERHEAD_WORK: f64 = 1e11;

pub(super) struct TruncatedSvdJob {
    pub(super) precision: Precision,
    pub(super) problem: Problem,
    pub(super) values: Operand,
    pub(super) keep: bool,
}

impl TruncatedSvdJob {
    async fn run_on_host<T: FaerReal>(&self, host: &Host) -> Result<(Results, u64), Failure> {
        let mut workspace = OnHost::<T>::new(&self.values, &self.problem.lengths(), host).await?;
        let convergence = self.problem.solve(&mut workspace).await?;
        let (iterations, mut results) =
            (convergence.iterations(), Results { arrays: Vec::new(), report: Some(Box::new(convergence)) });
        for array in self.problem.result_arrays() {
            results.push_on_host(workspace.take(array), self.keep, host);
        }
        Ok((results, iterations))
    }

    async fn run_on_device<T: FaerReal>(&self, session: &Session) -> Result<(Results, u64), Failure> {
        let mut workspace = OnDevice::new::<T>(&self.values, &self.problem.lengths(), session).await?;
        let convergence = self.problem.solve::<T>(&mut workspace).await?;
        let (iterations, mut results) =
            (convergence.iterations(), Results { arrays: Vec::new(), report: Some(Box::new(convergence)) });
        for array in self.problem.result_arrays() {
            results
                .arrays
                .push(ResultArray::on_device(workspace.buffers[array].clone(), self.keep, session).await?);
        }
        Ok((results, iterations))
    }

    /// The end of a run, from its results and its iterations.
    fn done(&self, outcome: Result<(Results, u64), Failure>) -> Result<Done, JobError> {
        let iterations = outcome.as_ref().map_or(1, |(_, iterations)| *iterations).max(1);
        let work = self.problem.work_per_iteration() * iterations as f64;
        Ok(Results::done(Failure::nest(outcome.map(|(results, _)| results))?, work))
    }
}

impl Job for TruncatedSvdJob {
    fn profile(&self) -> Profile {
        Profile {
            name: "truncated_svd",
            size: (self.values.size() / self.precision.bytes()) as u64,
            key: key_of(("truncated_svd", self.precision)),
            merge_key: None,
            units: 1,
            work_per_unit: USUAL_ITERATIONS * self.problem.work_per_iteration(),
            input_bytes: host_bytes([&self.values]),
            output_bytes_per_unit: 0,
        }
    }

    fn shape(&self, device: &Capabilities) -> Result<Shape, String> {
        let work = self.problem.work_per_iteration();
        let efficiency = match device.kind {
            DeviceKind::Host => dense_host::EFFICIENCY / 2.0,
            DeviceKind::Cpu => 0.05,
            _ => 0.4 * work / (work + OVERHEAD_WORK),
        };
        let (efficiency, needs_build) =
            (efficiency * self.precision.efficiency(device)?, device.kind != DeviceKind::Host);
        Ok(Shape { efficiency, needs_build, ..Shape::default() })
    }

    fn operands(&self) -> Vec<&Operand> {
        vec![&self.values]
    }

    /// The sources of its programs, with a form feed between each two.
    fn listing(&self, device: &Capabilities) -> Option<String> {
        let source = |layouts: [Layout; 2]| GemmKernels::source(device, self.precision, layouts).text;
        (device.kind != DeviceKind::Host).then(|| GEMM_LAYOUTS.map(source).join("\x0c"))
    }

    fn build(self: Arc<Self>, session: Session) -> LocalBoxFuture<'static, Result<(), JobError>> {
        async move { OnDevice::kernels(self.precision, &session).await.map(drop) }.boxed_local()
    }

    fn on_host(self: Arc<Self>, _: Range<u64>, host: Host) -> BoxFuture<'static, Result<Done, JobError>> {
        async move { self.done(with_real!(self.precision, T => self.run_on_host::<T>(&host).await)) }.boxed()
    }

    fn on_opencl(
        self: Arc<Self>,
        _: Range<u64>,
        session: Session,
    ) -> LocalBoxFuture<'static, Result<Done, JobError>> {
        async move { self.done(with_real!(self.precision, T => self.run_on_device::<T>(&session).await)) }
            .boxed_local()
    }
}
