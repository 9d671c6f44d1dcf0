//! An iterative solve as the scheduler sees it.

use std::ops::Range;
use std::sync::Arc;

use clotilla_core::data::host_bytes;
use clotilla_core::with_real;
use clotilla_device_actors::opencl::Session;
use clotilla_device_actors::{Capabilities, DeviceKind, Done, Host, Job, JobError, Operand, Profile, Shape};
use futures::FutureExt;
use futures::future::{BoxFuture, LocalBoxFuture};

use super::cycles::SolveError;
use super::problem::Problem;
use super::{Preconditioner, Solution, device, host};
use crate::sparse::cost;

/// The cost of starting and ending a solve, in iterations. Without it, one short solve would make a device
/// look slow.
const SETUP_ITERATIONS: f64 = 8.0;

pub(super) struct SolveJob(pub(super) Problem);

impl SolveJob {
    /// The scheduler's view of a run. A fault in an operand's values is the run's result, since it is not a
    /// fault of the device.
    fn done<X: Send + 'static>(&self, result: Result<Solution<X>, SolveError>) -> Result<Done, JobError> {
        match result {
            Ok(solution) => {
                let work = self.0.iteration_work() * (solution.iterations() as f64 + SETUP_ITERATIONS);
                Ok(Done::part(solution, work))
            }
            Err(SolveError::Job(error)) => Err(error),
            Err(SolveError::Input(error)) => Ok(Done::part(error, 1.0)),
        }
    }
}

impl Job for SolveJob {
    fn profile(&self) -> Profile {
        // The guess at the number of iterations is about what a Poisson problem on a plane grid takes.
        let iterations = (3 * self.0.matrix.metadata.rows.isqrt() as u64).min(self.0.settings.max_iterations);
        Profile {
            name: self.0.settings.method.name(),
            size: self.0.matrix.metadata.entries as u64,
            key: self.0.key,
            merge_key: None,
            units: 1,
            work_per_unit: self.0.iteration_work() * (iterations as f64 + SETUP_ITERATIONS),
            input_bytes: host_bytes(self.operands()),
            output_bytes_per_unit: if self.0.keep { 0 } else { self.0.b.size() as u64 },
        }
    }

    fn shape(&self, device: &Capabilities) -> Result<Shape, String> {
        if self.0.settings.preconditioner == Preconditioner::Ilu0 && device.kind != DeviceKind::Host {
            return Err("ILU(0) runs only on the host device".into());
        }
        let shape =
            cost::shape(device, self.0.precision, self.0.iteration_work(), self.0.iteration_launches())?;
        Ok(Shape { traffic: self.profile().output_bytes_per_unit as f64, ..shape })
    }

    fn operands(&self) -> Vec<&Operand> {
        self.0.matrix.arrays.iter().chain([&self.0.b]).chain(&self.0.guess).collect()
    }

    fn listing(&self, capabilities: &Capabilities) -> Option<String> {
        let source = || device::source(self.0.settings, self.0.precision, capabilities).text;
        (capabilities.kind != DeviceKind::Host).then(source)
    }

    fn build(self: Arc<Self>, session: Session) -> LocalBoxFuture<'static, Result<(), JobError>> {
        async move { device::program(&self.0, &session).await.map(drop) }.boxed_local()
    }

    fn on_host(self: Arc<Self>, _: Range<u64>, host: Host) -> BoxFuture<'static, Result<Done, JobError>> {
        async move { with_real!(self.0.precision, T => self.done(host::run::<T>(&self.0, &host).await)) }
            .boxed()
    }

    fn on_opencl(
        self: Arc<Self>,
        _: Range<u64>,
        session: Session,
    ) -> LocalBoxFuture<'static, Result<Done, JobError>> {
        async move { with_real!(self.0.precision, T => self.done(device::run::<T>(&self.0, &session).await)) }
            .boxed_local()
    }
}
