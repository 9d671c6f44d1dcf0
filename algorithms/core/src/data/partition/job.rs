//! The job of a task on partitioned data, which is a job for each part.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use clotilla_device_actors::opencl::Session;
use clotilla_device_actors::{Capabilities, Done, Host, Job, JobError, Operand, Profile, Shape};
use clotilla_input::InputError;
use futures::FutureExt;
use futures::future::{BoxFuture, LocalBoxFuture};

use super::ranges::{Part, parts_of};

/// What is added to the fallback rank of the devices on which a part does not lie. It outweighs every other
/// reason to prefer a device.
const AWAY_RANK: u8 = 8;

/// How a task's lines, which are values or rows, are divided among devices. No part is empty.
#[derive(Clone, Debug)]
pub struct Partition(pub(super) Vec<Part>);

impl Partition {
    /// The partition of the first of `operands` that has one. Each comes with the bytes in one of its lines,
    /// and all have as many lines. `None` if none is partitioned between lines, or one is a shared buffer.
    pub fn of<'a>(operands: impl IntoIterator<Item = (&'a Operand, usize)>) -> Option<Self> {
        let mut parts = Vec::new();
        for (operand, line_bytes) in operands {
            match operand {
                Operand::Shared(_) => return None,
                Operand::Resident(data) if parts.is_empty() => parts = parts_of(data, line_bytes),
                _ => {}
            }
        }
        (!parts.is_empty()).then_some(Self(parts))
    }

    /// The partition of the results that `job` leaves on devices, if it has one.
    pub(crate) fn of_results(job: &dyn Job) -> Option<Self> {
        (job as &dyn Any).downcast_ref::<PartitionedJob>()?.partition.clone()
    }

    /// The lines of each part.
    pub fn ranges(&self) -> impl Iterator<Item = Range<usize>> {
        self.0.iter().map(Part::range)
    }

    /// The size and device of each part of an array that has `bytes` in all.
    pub(crate) fn sizes(&self, bytes: usize) -> impl Iterator<Item = (usize, &Arc<str>)> {
        let line_bytes = bytes / self.0.last().map_or(1, |last| last.range.end);
        self.0.iter().map(move |part| (part.range.len() * line_bytes, &part.device))
    }

    /// The job that has a unit for each part. `job_for` gives the job for a range of lines, which runs whole, and
    /// whose result is that unit's.
    ///
    /// # Errors
    /// The first error of `job_for`.
    pub fn job(
        self,
        mut job_for: impl FnMut(&Range<usize>) -> Result<Arc<dyn Job>, InputError>,
    ) -> Result<Arc<dyn Job>, InputError> {
        let job = |Part { range, device }: &Part| Ok(on_device(job_for(range)?, device));
        let parts = self.0.iter().map(job).collect::<Result<_, InputError>>()?;
        Ok(Arc::new(PartitionedJob { parts, partition: Some(self) }))
    }
}

pub(super) struct PartitionedJob {
    /// At least one.
    pub(super) parts: Vec<Arc<dyn Job>>,
    /// `None` if the parts' results are combined on the host.
    pub(super) partition: Option<Partition>,
}

const ONLY_PARTS_RUN: &str = "a partitioned job runs only as its parts";

impl Job for PartitionedJob {
    fn profile(&self) -> Profile {
        // A task that runs in rounds begins as one job, which stands for all of its parts.
        let units = self.partition.as_ref().map_or(self.parts.len(), |partition| partition.0.len()) as u64;
        let empty = Profile { size: 0, work_per_unit: 0.0, input_bytes: 0, ..self.parts[0].profile() };
        self.parts.iter().map(|part| part.profile()).fold(empty, |all, part| Profile {
            size: all.size + part.size,
            units,
            work_per_unit: all.work_per_unit + part.work_per_unit / units as f64,
            input_bytes: all.input_bytes + part.input_bytes + part.output_bytes_per_unit,
            output_bytes_per_unit: 0,
            ..all
        })
    }

    fn shape(&self, device: &Capabilities) -> Result<Shape, String> {
        let shapes = self.parts.iter().filter_map(|part| part.shape(device).ok());
        shapes.min_by_key(|shape| shape.fallback_rank).map_or_else(|| self.parts[0].shape(device), Ok)
    }

    fn operands(&self) -> Vec<&Operand> {
        self.parts.iter().flat_map(|part| part.operands()).collect()
    }

    fn parts(&self) -> &[Arc<dyn Job>] {
        &self.parts
    }

    fn listing(&self, device: &Capabilities) -> Option<String> {
        self.parts[0].listing(device)
    }

    fn build(self: Arc<Self>, session: Session) -> LocalBoxFuture<'static, Result<(), JobError>> {
        self.parts[0].clone().build(session)
    }

    fn on_host(self: Arc<Self>, _: Range<u64>, _: Host) -> BoxFuture<'static, Result<Done, JobError>> {
        futures::future::err(JobError::Refused(ONLY_PARTS_RUN.into())).boxed()
    }

    fn on_opencl(
        self: Arc<Self>,
        _: Range<u64>,
        _: Session,
    ) -> LocalBoxFuture<'static, Result<Done, JobError>> {
        futures::future::err(JobError::Refused(ONLY_PARTS_RUN.into())).boxed_local()
    }
}

/// `job` as a single unit, which runs on `device` unless that cannot or may not take it.
pub(super) fn on_device(job: Arc<dyn Job>, device: &Arc<str>) -> Arc<dyn Job> {
    Arc::new(PartJob { units: job.profile().units, job, device: device.clone() })
}

/// All `units` of `job` as one, which runs on `device` unless that cannot or may not take it.
struct PartJob {
    job: Arc<dyn Job>,
    units: u64,
    device: Arc<str>,
}

impl Job for PartJob {
    fn profile(&self) -> Profile {
        let whole = self.job.profile();
        Profile {
            merge_key: None,
            units: 1,
            work_per_unit: whole.work_per_unit * self.units as f64,
            output_bytes_per_unit: whole.output_bytes_per_unit.saturating_mul(self.units),
            ..whole
        }
    }

    fn shape(&self, device: &Capabilities) -> Result<Shape, String> {
        let Shape { efficiency, traffic, needs_build, needs_adopted, .. } = self.job.shape(device)?;
        let fallback_rank = if *device.id == *self.device { 0 } else { AWAY_RANK };
        Ok(Shape { efficiency, traffic, needs_build, needs_adopted, fallback_rank, ..Shape::default() })
    }

    fn operands(&self) -> Vec<&Operand> {
        self.job.operands()
    }

    fn listing(&self, device: &Capabilities) -> Option<String> {
        self.job.listing(device)
    }

    fn build(self: Arc<Self>, session: Session) -> LocalBoxFuture<'static, Result<(), JobError>> {
        self.job.clone().build(session)
    }

    fn on_host(self: Arc<Self>, _: Range<u64>, host: Host) -> BoxFuture<'static, Result<Done, JobError>> {
        self.job.clone().on_host(0..self.units, host)
    }

    fn on_opencl(
        self: Arc<Self>,
        _: Range<u64>,
        session: Session,
    ) -> LocalBoxFuture<'static, Result<Done, JobError>> {
        self.job.clone().on_opencl(0..self.units, session)
    }
}
