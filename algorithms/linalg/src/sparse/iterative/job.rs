//! An iterative solve as the scheduler sees it.

use std::ops::Range;
use std::sync::Arc;

use clotilla_core::data::host_bytes;
use clotilla_core::task::key_of;
use clotilla_core::with_real;
use clotilla_device_actors::opencl::Session;
use clotilla_device_actors::{Capabilities, DeviceKind, Done, Host, Job, JobError, Operand, Profile, Shape};
use futures::FutureExt;
use futures::future::{BoxFuture, LocalBoxFuture};

use super::problem::Problem;
use super::solution::Solved;
use super::{device, host};
use crate::sparse::cost;
use crate::sparse::error::{RunError, done};
use crate::sparse::precondition::{self, Preconditioner};

/// The cost of starting and ending a solve, in iterations. Without it, one short solve would make a device
/// look slow.
const SETUP_ITERATIONS: f64 = 8.0;
/// A guess at the number of iterations with multigrid.
const MULTIGRID_ITERATIONS: u64 = 20;

pub(super) struct SolveJob(pub(super) Problem);

impl SolveJob {
    /// Whether each run builds its preconditioner.
    fn builds(&self) -> bool {
        self.0.has_steps() && self.0.inverse.is_none()
    }

    /// The values touched in these many `iterations` of all right sides together.
    fn work(&self, iterations: f64) -> f64 {
        let Problem { settings, matrix, sides, .. } = &self.0;
        let build = if self.builds() {
            precondition::build_work(settings.preconditioner, &matrix.metadata)
        } else {
            0.0
        };
        build + self.0.iteration_work() * (iterations + SETUP_ITERATIONS * sides.columns.max(1) as f64)
    }

    fn done<T: Send + 'static>(&self, result: Result<Solved<T>, RunError>) -> Result<Done, JobError> {
        done(result, |solved| self.work(solved.columns.iter().map(|column| column.iterations as f64).sum()))
    }
}

impl Job for SolveJob {
    fn profile(&self) -> Profile {
        let Problem { settings, matrix, sides, key, .. } = &self.0;
        let iterations = match settings.preconditioner {
            Preconditioner::Amg => MULTIGRID_ITERATIONS,
            // About what a Poisson problem on a plane grid takes.
            _ => 3 * matrix.metadata.rows.isqrt() as u64,
        };
        Profile {
            name: settings.method.name(),
            size: matrix.metadata.entries as u64,
            key: if self.0.has_steps() {
                key_of((key, settings.preconditioner, self.builds()))
            } else {
                *key
            },
            merge_key: None,
            units: 1,
            work_per_unit: self.work(iterations.min(settings.max_iterations) as f64 * sides.columns as f64),
            input_bytes: host_bytes(self.operands()),
            output_bytes_per_unit: if self.0.keep { 0 } else { self.0.b.size() as u64 },
        }
    }

    fn shape(&self, device: &Capabilities) -> Result<Shape, String> {
        let shape =
            cost::shape(device, self.0.precision, self.0.iteration_work(), self.0.iteration_launches())?;
        let serial = self.0.inverse.as_ref().map_or(0.0, |inverse| inverse.serial_work());
        let shape = cost::with_serial(shape, device, self.0.iteration_work(), serial);
        // A device's speed on a factorisation depends on its levels, which are known only once it is built.
        let is_unknown = self.builds() && self.0.settings.preconditioner != Preconditioner::Amg;
        let fallback_rank = if is_unknown { cost::host_first(device) } else { 0 };
        Ok(Shape { traffic: self.profile().output_bytes_per_unit as f64, fallback_rank, ..shape })
    }

    fn operands(&self) -> Vec<&Operand> {
        let Problem { matrix, b, guess, inverse, .. } = &self.0;
        let given = matrix.arrays.iter().chain([b]).chain(guess.iter().map(|(guess, _)| guess));
        given.chain(inverse.iter().flat_map(|inverse| inverse.operands())).collect()
    }

    fn listing(&self, capabilities: &Capabilities) -> Option<String> {
        let source = || device::source(self.0.settings, self.0.precision, capabilities).text;
        (capabilities.kind != DeviceKind::Host).then(source)
    }

    fn build(self: Arc<Self>, session: Session) -> LocalBoxFuture<'static, Result<(), JobError>> {
        async move {
            if self.0.has_steps() {
                precondition::program(self.0.precision, &session).await?;
            }
            device::program(&self.0, &session).await.map(drop)
        }
        .boxed_local()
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
