//! A sweep as a job, whose units are members.

use clotilla_core::PrecisionExt;
use std::ops::Range;
use std::sync::Arc;

use clotilla_device_actors::opencl::Session;
use clotilla_device_actors::{Capabilities, DeviceKind, Done, Host, Job, JobError, Product, Profile, Shape};
use futures::FutureExt;
use futures::future::{BoxFuture, LocalBoxFuture};

use super::rescue::RescueJob;
use super::{Batch, Harvest, Pace, device, host, source};
use crate::results::Geometry;
use clotilla_core::task::key_of;

pub(super) struct SweepJob(pub(super) Batch);

impl SweepJob {
    fn batch(&self, units: Range<u64>) -> Batch {
        self.0.part(self.0.members.start + units.start..self.0.members.start + units.end)
    }

    /// The operations that a harvest took. Starting and storing a member is about one turn.
    pub(super) fn work(batch: &Batch, harvest: &Harvest) -> f64 {
        (harvest.turns + batch.count() as u64) as f64 * batch.problem.solver.turn_work
    }

    fn done(batch: &Batch, harvest: Harvest) -> Done {
        let work = Self::work(batch, &harvest);
        match batch.problem.rescue.as_ref().filter(|_| !harvest.failed.is_empty()) {
            Some(rescue) => Done {
                products: vec![Product::FollowUp(Arc::new(RescueJob::new(batch, rescue, harvest)))],
                work,
            },
            None => Done::part(harvest, work),
        }
    }
}

impl Job for SweepJob {
    fn profile(&self) -> Profile {
        let Batch { problem, members, listed, reduces, .. } = &self.0;
        let units = members.end - members.start;
        Profile {
            name: "sweep",
            size: units,
            key: if *reduces { key_of(("reduced", problem.solver.key)) } else { problem.solver.key },
            merge_key: None,
            units,
            work_per_unit: Pace::guess(problem) as f64 * problem.solver.turn_work,
            input_bytes: problem.data.bytes().len() as u64 + (listed.len() * size_of::<f64>()) as u64 * units,
            output_bytes_per_unit: if *reduces { 0 } else { Geometry::member_bytes(problem) },
        }
    }

    fn shape(&self, capabilities: &Capabilities) -> Result<Shape, String> {
        let (problem, profile) = (&*self.0.problem, self.profile());
        let shape = if capabilities.kind == DeviceKind::Host { host::shape } else { device::shape }(
            problem,
            capabilities,
        );
        // Pinned memory moves several times as fast as the scheduler assumes, and beside the kernels.
        let traffic =
            (profile.input_bytes as f64 + profile.units as f64 * profile.output_bytes_per_unit as f64) / 8.0;
        Ok(Shape { efficiency: problem.precision().efficiency(capabilities)?, traffic, ..shape })
    }

    fn listing(&self, capabilities: &Capabilities) -> Option<String> {
        let solver = &self.0.problem.solver;
        Some(match capabilities.kind {
            DeviceKind::Host => solver.assembly().to_string(),
            _ => source::source(solver, capabilities).text,
        })
    }

    fn build(self: Arc<Self>, session: Session) -> LocalBoxFuture<'static, Result<(), JobError>> {
        async move { device::build(&self.0, &session).await }.boxed_local()
    }

    fn on_host(self: Arc<Self>, units: Range<u64>, host: Host) -> BoxFuture<'static, Result<Done, JobError>> {
        let batch = self.batch(units);
        async move { Ok(Self::done(&batch, host::solve(&batch, &host).await?)) }.boxed()
    }

    fn on_opencl(
        self: Arc<Self>,
        units: Range<u64>,
        session: Session,
    ) -> LocalBoxFuture<'static, Result<Done, JobError>> {
        let batch = self.batch(units);
        async move { Ok(Self::done(&batch, device::solve(&batch, &session).await?)) }.boxed_local()
    }
}
