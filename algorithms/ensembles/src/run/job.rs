//! A sweep as a job, whose units are members.

use std::ops::Range;
use std::sync::Arc;

use clotilla_device_actors::opencl::Session;
use clotilla_device_actors::{Capabilities, DeviceKind, Done, Host, Job, JobError, Product, Profile, Shape};
use futures::FutureExt;
use futures::future::{BoxFuture, LocalBoxFuture};

use super::rescue::RescueJob;
use super::{PartResult, SweepPart, cost, device, host, launch_shape, source};

pub(crate) struct SweepJob(pub(crate) SweepPart);

impl SweepJob {
    fn part(&self, units: Range<u64>) -> SweepPart {
        self.0.slice(self.0.indices.start + units.start..self.0.indices.start + units.end)
    }

    /// The result of `part`, or the job that will rescue its failed members.
    fn done(part: &SweepPart, result: PartResult) -> Done {
        let work = part.work(&result);
        match part.problem.rescue.as_ref().filter(|_| !result.failed.is_empty()) {
            Some(rescue) => Done {
                products: vec![Product::FollowUp(Arc::new(RescueJob::new(part, rescue, result)))],
                work,
            },
            None => Done::part(result, work),
        }
    }
}

impl Job for SweepJob {
    fn profile(&self) -> Profile {
        cost::profile(&self.0)
    }

    fn shape(&self, device: &Capabilities) -> Result<Shape, String> {
        cost::shape(&self.0, device)
    }

    fn listing(&self, capabilities: &Capabilities) -> Option<String> {
        let solver = &self.0.problem.solver;
        Some(match capabilities.kind {
            DeviceKind::Host => solver.assembly().to_string(),
            _ => source::source(solver, capabilities, launch_shape::target(capabilities)).text,
        })
    }

    fn build(self: Arc<Self>, session: Session) -> LocalBoxFuture<'static, Result<(), JobError>> {
        async move { device::build(&self.0, &session).await }.boxed_local()
    }

    fn on_host(self: Arc<Self>, units: Range<u64>, host: Host) -> BoxFuture<'static, Result<Done, JobError>> {
        let part = self.part(units);
        async move { Ok(Self::done(&part, host::solve(&part, &host).await?)) }.boxed()
    }

    fn on_opencl(
        self: Arc<Self>,
        units: Range<u64>,
        session: Session,
    ) -> LocalBoxFuture<'static, Result<Done, JobError>> {
        let part = self.part(units);
        async move { Ok(Self::done(&part, device::solve(&part, &session).await?)) }.boxed_local()
    }
}
