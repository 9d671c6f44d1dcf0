//! A search for eigenpairs as the scheduler sees it.

use std::ops::Range;
use std::sync::Arc;

use clotilla_core::data::host_bytes;
use clotilla_core::task::key_of;
use clotilla_core::{PrecisionExt, with_real};
use clotilla_device_actors::opencl::Session;
use clotilla_device_actors::{Capabilities, DeviceKind, Done, Host, Job, JobError, Operand, Profile, Shape};
use futures::FutureExt;
use futures::future::{BoxFuture, LocalBoxFuture};

use super::blocks::RESULT;
use super::problem::{Problem, Wanted};
use super::results::Found;
use super::{device, host};
use crate::sparse::error::{RunError, done};
use crate::sparse::{cost, precondition};

/// The cost of starting and ending a search, in iterations.
const SETUP_ITERATIONS: f64 = 4.0;
/// A guess at the number of iterations.
const ITERATIONS: u64 = 200;

pub(super) struct SearchJob(pub(super) Problem);

impl SearchJob {
    fn work(&self, iterations: u64) -> f64 {
        self.0.iteration_work() * (iterations as f64 + SETUP_ITERATIONS)
    }

    fn done<T: Send + 'static>(&self, result: Result<Found<T>, RunError>) -> Result<Done, JobError> {
        done(result, |found| self.work(found.spectrum.iterations))
    }
}

impl Job for SearchJob {
    fn profile(&self) -> Profile {
        let name = if self.0.wanted == Wanted::Singular { "sparse_svd" } else { "sparse_eigen" };
        let values: usize = self.0.block_shapes()[RESULT..].iter().map(|[len, count]| len * count).sum();
        Profile {
            name,
            size: self.0.matrix.metadata.entries as u64,
            key: key_of((name, self.0.precision, self.0.inverse.is_some())),
            merge_key: None,
            units: 1,
            work_per_unit: self.work(ITERATIONS.min(self.0.max_iterations)),
            input_bytes: host_bytes(self.operands()),
            output_bytes_per_unit: if self.0.keep { 0 } else { (values * self.0.precision.bytes()) as u64 },
        }
    }

    fn shape(&self, device: &Capabilities) -> Result<Shape, String> {
        let shape =
            cost::shape(device, self.0.precision, self.0.iteration_work(), self.0.iteration_launches())?;
        let serial =
            self.0.inverse.as_ref().map_or(0.0, |inverse| inverse.serial_work()) * self.0.width() as f64;
        let shape = cost::with_serial(shape, device, self.0.iteration_work(), serial);
        Ok(Shape { traffic: self.profile().output_bytes_per_unit as f64, ..shape })
    }

    fn operands(&self) -> Vec<&Operand> {
        self.0
            .matrix
            .arrays
            .iter()
            .chain(self.0.inverse.iter().flat_map(|inverse| inverse.operands()))
            .collect()
    }

    fn listing(&self, capabilities: &Capabilities) -> Option<String> {
        (capabilities.kind != DeviceKind::Host).then(|| device::source(self.0.precision, capabilities).text)
    }

    fn build(self: Arc<Self>, session: Session) -> LocalBoxFuture<'static, Result<(), JobError>> {
        async move {
            if self.0.inverse.is_some() {
                precondition::program(self.0.precision, &session).await?;
            }
            device::program(self.0.precision, &session).await.map(drop)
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
