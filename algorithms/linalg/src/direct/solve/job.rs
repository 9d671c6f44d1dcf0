//! A solve with factors as the scheduler sees it, and its run on the host device.

use std::ops::Range;
use std::sync::Arc;

use clotilla_core::data::{ResultArray, host_bytes};
use clotilla_core::task::key_of;
use clotilla_core::{PrecisionExt, with_real};
use clotilla_device_actors::opencl::Session;
use clotilla_device_actors::{
    Capabilities, DeviceKind, Done, Host, Job, JobError, Operand, Profile, Shape, yield_now,
};
use futures::FutureExt;
use futures::future::{BoxFuture, LocalBoxFuture};

use super::device;
use super::problem::SolveProblem;
use crate::dense_host::{self, FaerReal, WORK_PER_VALUE, parallelism_for, yield_ranges};
use crate::direct::factorisation::Factorisation;

pub(super) struct SolveJob(pub(super) SolveProblem);

impl SolveJob {
    /// The multiplications for one right side.
    fn work_per_solution(&self) -> f64 {
        (self.0.dimensions.rows as f64).powi(2) / 2.0 * self.0.factors.substitutions.triangles.len() as f64
    }

    /// The cost of the job, in multiplications. With few right sides, it is that of reading the factors.
    fn work(&self) -> f64 {
        (self.work_per_solution() * (self.0.dimensions.columns as f64).max(WORK_PER_VALUE)).max(1.0)
    }

    async fn run_on_host<T: FaerReal>(&self, host: &Host) -> Result<ResultArray<T>, JobError> {
        let Factorisation { dimensions, values, pivots, substitutions } = &self.0.factors;
        let (square, mut x) = (
            host.read(values).await?,
            dense_host::parallel_copy(host.read(&self.0.b).await?.as_slice::<T>())?,
        );
        let pivots =
            if let Some(pivots) = pivots { host.read(pivots).await? } else { Vec::<u32>::new().into() };
        let count = if x.is_empty() { 0 } else { self.0.dimensions.columns };
        for columns in yield_ranges(count, self.work_per_solution(), 256, host) {
            if columns.start > 0 {
                yield_now().await;
            }
            let x = dense_host::view_mut(&mut x, self.0.dimensions).subcols_mut(columns.start, columns.len());
            let square = dense_host::view(square.as_slice(), *dimensions);
            substitutions.solve(square, pivots.as_slice(), x, parallelism_for(self.work(), host));
        }
        Ok(ResultArray::on_host(x, self.0.keep, host))
    }
}

impl Job for SolveJob {
    fn profile(&self) -> Profile {
        let layouts: Vec<_> = self
            .0
            .factors
            .substitutions
            .triangles
            .iter()
            .map(|&triangle| self.0.dimensions_for(triangle).layout)
            .collect();
        Profile {
            name: "direct_solve",
            size: (self.0.factors.dimensions.rows * self.0.factors.dimensions.columns) as u64,
            // Few right sides are bound by memory and launches, and many by arithmetic, so each case gets its
            // own measured speed.
            key: key_of(("direct_solve", self.0.precision, layouts, self.0.dimensions.columns > 16)),
            merge_key: None,
            units: 1,
            work_per_unit: self.work(),
            input_bytes: host_bytes([&self.0.b]) + if self.0.keep { 0 } else { self.0.b.size() as u64 },
            output_bytes_per_unit: 0,
        }
    }

    fn shape(&self, device: &Capabilities) -> Result<Shape, String> {
        let efficiency = match device.kind {
            DeviceKind::Host => dense_host::EFFICIENCY,
            DeviceKind::Cpu => 0.05,
            // The launches cost as much as 1e7 multiplications for each row of the matrix.
            _ => 0.8 * self.work() / (self.work() + 1e7 * self.0.dimensions.rows as f64),
        };
        Ok(Shape {
            efficiency: self.0.precision.efficiency(device)? * efficiency,
            traffic: if self.0.keep { 0.0 } else { self.0.b.size() as f64 },
            needs_build: device.kind != DeviceKind::Host,
            ..Shape::default()
        })
    }

    fn operands(&self) -> Vec<&Operand> {
        [&self.0.factors.values, &self.0.b].into_iter().chain(&self.0.factors.pivots).collect()
    }

    fn listing(&self, device: &Capabilities) -> Option<String> {
        (device.kind != DeviceKind::Host).then(|| device::source(device, self.0.precision).text)
    }

    fn build(self: Arc<Self>, session: Session) -> LocalBoxFuture<'static, Result<(), JobError>> {
        async move { self.0.kernels(&session).await.map(drop) }.boxed_local()
    }

    fn on_host(self: Arc<Self>, _: Range<u64>, host: Host) -> BoxFuture<'static, Result<Done, JobError>> {
        async move {
            with_real!(self.0.precision, T => {
                Ok(Done::part(self.run_on_host::<T>(&host).await?, self.work()))
            })
        }
        .boxed()
    }

    fn on_opencl(
        self: Arc<Self>,
        _: Range<u64>,
        session: Session,
    ) -> LocalBoxFuture<'static, Result<Done, JobError>> {
        async move {
            let work = self.work();
            with_real!(self.0.precision, T => {
                Ok(Done::part(self.0.run_on_device::<T>(&session).await?, work))
            })
        }
        .boxed_local()
    }
}
