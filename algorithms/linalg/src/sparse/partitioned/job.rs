//! One part's step as the scheduler sees it.

use std::ops::Range;
use std::sync::Arc;

use clotilla_core::task::key_of;
use clotilla_core::with_real;
use clotilla_device_actors::opencl::Session;
use clotilla_device_actors::{Capabilities, DeviceKind, Done, Host, Job, JobError, Operand, Profile, Shape};
use futures::FutureExt;
use futures::future::{BoxFuture, LocalBoxFuture};

use super::step::{PartStep, Step};
use super::{device, host};
use crate::sparse::cost;

pub(super) struct StepJob {
    pub(super) step: PartStep,
    /// The profile of the whole task, whose name and size rules match.
    pub(super) task: Profile,
}

impl StepJob {
    fn work(&self) -> f64 {
        let PartStep { step, part, inputs, .. } = &self.step;
        let vectors = if let Step::Share = step {
            part.shared.size()
        } else {
            (inputs.len() + step.outputs()) * part.rows.len()
        };
        1.0 + vectors as f64 + if step.reads_matrix() { part.matrix.metadata.entries as f64 } else { 0.0 }
    }
}

impl Job for StepJob {
    fn profile(&self) -> Profile {
        let key = key_of(("partitioned", self.step.precision));
        Profile { key, work_per_unit: self.work(), input_bytes: 0, output_bytes_per_unit: 0, ..self.task }
    }

    fn shape(&self, device: &Capabilities) -> Result<Shape, String> {
        cost::shape(device, self.step.precision, self.work(), 0.0)
    }

    fn operands(&self) -> Vec<&Operand> {
        let PartStep { part, inputs, ghosts, .. } = &self.step;
        part.matrix.arrays.iter().chain(inputs).chain([ghosts, &part.resident_shared]).collect()
    }

    fn listing(&self, device: &Capabilities) -> Option<String> {
        (device.kind != DeviceKind::Host).then(|| device::source(self.step.precision, device).text)
    }

    fn build(self: Arc<Self>, session: Session) -> LocalBoxFuture<'static, Result<(), JobError>> {
        async move { device::program(self.step.precision, &session).await.map(drop) }.boxed_local()
    }

    fn on_host(self: Arc<Self>, _: Range<u64>, host: Host) -> BoxFuture<'static, Result<Done, JobError>> {
        async move { with_real!(self.step.precision, T => Ok(Done::part(host::run::<T>(&self.step, &host).await?, self.work()))) }.boxed()
    }

    fn on_opencl(
        self: Arc<Self>,
        _: Range<u64>,
        session: Session,
    ) -> LocalBoxFuture<'static, Result<Done, JobError>> {
        async move { with_real!(self.step.precision, T => Ok(Done::part(device::run::<T>(&self.step, &session).await?, self.work()))) }.boxed_local()
    }
}
