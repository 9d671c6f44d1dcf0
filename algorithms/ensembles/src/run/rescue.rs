//! Solving a chunk's failed members again, wherever that is quickest.

use std::ops::Range;
use std::sync::Arc;

use clotilla_device_actors::opencl::Session;
use clotilla_device_actors::{Capabilities, Done, Host, Job, JobError, Profile, Shape};
use futures::FutureExt;
use futures::future::{BoxFuture, LocalBoxFuture};

use super::job::SweepJob;
use super::{Batch, Harvest, Pace, device, host};
use crate::Statistics;
use crate::check::Problem;
use crate::results::Solved;

/// The most device memory that it uses at once. Unlike a sweep, it cannot be given a smaller chunk.
const MOST_BYTES: u64 = 128 << 20;

pub(super) struct RescueJob {
    first_try: Batch,
    harvest: Harvest,
    /// The failed members, listed and numbered from 0.
    second_try: SweepJob,
}

impl RescueJob {
    pub(super) fn new(batch: &Batch, rescue: &Arc<Problem>, harvest: Harvest) -> Self {
        let values =
            |name| harvest.failed.iter().map(|&member| batch.problem.varied_value(name, member)).collect();
        let second_try = Batch {
            problem: rescue.clone(),
            members: 0..harvest.failed.len() as u64,
            listed: (0..batch.problem.varied.len()).map(values).collect(),
            pace: Arc::new(Pace::new(rescue)),
            reduces: false,
        };
        Self { first_try: batch.clone(), harvest, second_try: SweepJob(second_try) }
    }

    /// The first harvest, with its failed members replaced by those of the `second`.
    fn done(&self, second: &Harvest) -> Result<Done, JobError> {
        let (mut harvest, failed) = (self.harvest.clone(), &self.harvest.failed);
        let mut again = second
            .rows
            .iter()
            .flat_map(|solved| (0..solved.geometry.count).map(move |slot| (&**solved, slot)));
        if self.first_try.reduces {
            let mut rescued = Solved::blank(self.first_try.problem.clone(), 0, failed.len())?;
            again.by_ref().enumerate().for_each(|(slot, result)| rescued.replace(slot, result));
            harvest.statistics.forget_failures();
            harvest.statistics.absorb(&Statistics::of(&rescued, 0..failed.len(), Some(failed)));
        }
        for rows in harvest.rows.iter_mut().filter(|rows| rows.failures().next().is_some()) {
            // A copy, since this job may be run again after a fault.
            let mut mended = rows.duplicate()?;
            rows.failures()
                .zip(&mut again)
                .for_each(|(member, result)| mended.replace((member - rows.first) as usize, result));
            *rows = Arc::new(mended);
        }
        Ok(Done::part(harvest, SweepJob::work(&self.second_try.0, second)))
    }
}

impl Job for RescueJob {
    fn profile(&self) -> Profile {
        let each = self.second_try.profile();
        Profile {
            key: clotilla_core::task::key_of(("rescue", each.key)),
            units: 1,
            work_per_unit: each.work_per_unit * each.units as f64,
            output_bytes_per_unit: 0,
            ..each
        }
    }

    fn shape(&self, capabilities: &Capabilities) -> Result<Shape, String> {
        let Shape { efficiency, min_saturating_units, traffic, needs_build, .. } =
            self.second_try.shape(capabilities)?;
        let busy = (self.second_try.0.count() as f64 / min_saturating_units as f64).min(1.0);
        Ok(Shape { efficiency: efficiency * busy, traffic, needs_build, ..Shape::default() })
    }

    fn build(self: Arc<Self>, session: Session) -> LocalBoxFuture<'static, Result<(), JobError>> {
        async move { device::build(&self.second_try.0, &session).await }.boxed_local()
    }

    fn on_host(self: Arc<Self>, _: Range<u64>, host: Host) -> BoxFuture<'static, Result<Done, JobError>> {
        async move { self.done(&host::solve(&self.second_try.0, &host).await?) }.boxed()
    }

    fn on_opencl(
        self: Arc<Self>,
        _: Range<u64>,
        session: Session,
    ) -> LocalBoxFuture<'static, Result<Done, JobError>> {
        async move {
            let (batch, mut second) = (&self.second_try.0, Harvest::default());
            let shape = device::shape(&batch.problem, session.device());
            let size = (MOST_BYTES / shape.memory_per_unit).clamp(1, shape.max_units);
            for first in batch.members.clone().step_by(size as usize) {
                second.append(
                    device::solve(&batch.part(first..batch.members.end.min(first + size)), &session).await?,
                );
            }
            self.done(&second)
        }
        .boxed_local()
    }
}
