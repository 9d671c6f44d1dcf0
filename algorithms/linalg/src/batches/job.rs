//! A task on a batch as the scheduler sees it. A unit is a matrix, unless the batch must stay whole.

use std::ops::Range;
use std::sync::Arc;

use clotilla_core::data::host_bytes;
use clotilla_core::task::key_of;
use clotilla_core::{PrecisionExt, with_real};
use clotilla_device_actors::opencl::Session;
use clotilla_device_actors::{Capabilities, DeviceKind, Done, Host, Job, JobError, Operand, Profile, Shape};
use futures::FutureExt;
use futures::future::{BoxFuture, LocalBoxFuture, try_join_all};

use super::problem::{BatchProblem, Goal};
use super::{device, host};

/// The work, in multiplications, below which a chunk leaves a compute unit of a GPU partly idle.
const SATURATING_WORK: f64 = 1e6;

pub(super) struct BatchJob(pub(super) BatchProblem);

impl BatchJob {
    fn units(&self) -> u64 {
        if self.0.is_divisible() { self.0.count as u64 } else { 1 }
    }

    /// The bytes of all results that reach host memory.
    fn downloaded_bytes(&self) -> u64 {
        let results = if self.0.keep { 0 } else { self.0.result_len() * self.0.precision.bytes() };
        (self.0.count * (results + size_of::<u32>())) as u64
    }
}

fn work(problem: &BatchProblem) -> f64 {
    problem.work_per_matrix() * problem.count.max(1) as f64
}

impl Job for BatchJob {
    fn profile(&self) -> Profile {
        let problem = &self.0;
        let name = match problem.goal {
            Goal::Factors if problem.squares.is_cholesky => "cholesky_batch",
            Goal::Factors => "lu_batch",
            Goal::Determinants => "determinant_batch",
            Goal::Inverses => "inverse_batch",
            Goal::Solutions(_) => "solve_batch",
        };
        Profile {
            name,
            size: (problem.count as u64)
                .saturating_mul(problem.order().pow(2).max(problem.result_len()) as u64),
            key: key_of((name, problem.precision, device::variant(problem))),
            merge_key: None,
            units: self.units(),
            work_per_unit: work(problem) / self.units() as f64,
            // The results count as input, since their size must not limit the chunks.
            input_bytes: host_bytes(problem.operands()) + self.downloaded_bytes(),
            output_bytes_per_unit: 0,
        }
    }

    fn shape(&self, device: &Capabilities) -> Result<Shape, String> {
        let (problem, speed, units) = (&self.0, self.0.precision.efficiency(device)?, self.units());
        if device.kind == DeviceKind::Host {
            // The host takes the whole batch or none of it, since joining results costs much of its time.
            let (min_saturating_units, min_efficient_units) = (units, units);
            return Ok(Shape {
                min_saturating_units,
                min_efficient_units,
                efficiency: speed,
                ..Shape::default()
            });
        }
        let saturating =
            f64::from(device.compute_units) * (SATURATING_WORK / problem.work_per_matrix()).max(1.0);
        let min_saturating_units = (saturating as u64).clamp(1, units);
        let values = 2 * (problem.order().pow(2) + problem.result_len()) + problem.order() + 1;
        Ok(Shape {
            min_saturating_units,
            min_efficient_units: min_saturating_units,
            efficiency: speed * if device.kind.is_cpu() { 0.05 } else { 0.25 },
            memory_per_unit: if units > 1 { (values * problem.precision.bytes()) as u64 } else { 0 },
            traffic: self.downloaded_bytes() as f64,
            needs_build: true,
            ..Shape::default()
        })
    }

    fn operands(&self) -> Vec<&Operand> {
        self.0.operands()
    }

    /// The sources of its programs, with a form feed between each two.
    fn listing(&self, device: &Capabilities) -> Option<String> {
        let sources = device::stages(&self.0, device).into_iter().map(|stage| stage.source(device).text);
        (device.kind != DeviceKind::Host).then(|| Vec::from_iter(sources).join("\x0c"))
    }

    fn build(self: Arc<Self>, session: Session) -> LocalBoxFuture<'static, Result<(), JobError>> {
        async move {
            let stages = device::stages(&self.0, session.device());
            try_join_all(stages.into_iter().map(|stage| stage.program(&session))).await.map(drop)
        }
        .boxed_local()
    }

    fn on_host(self: Arc<Self>, units: Range<u64>, host: Host) -> BoxFuture<'static, Result<Done, JobError>> {
        async move {
            let part = self.0.part(units);
            Ok(Done::part(with_real!(part.precision, T => host::run::<T>(&part, &host).await)?, work(&part)))
        }
        .boxed()
    }

    fn on_opencl(
        self: Arc<Self>,
        units: Range<u64>,
        session: Session,
    ) -> LocalBoxFuture<'static, Result<Done, JobError>> {
        async move {
            let part = self.0.part(units);
            Ok(Done::part(device::run(&part, part.count < self.0.count, &session).await?, work(&part)))
        }
        .boxed_local()
    }
}
