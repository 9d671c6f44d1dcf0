//! A solve, as the scheduler sees it.

use std::ops::Range;
use std::sync::Arc;

use clotilla_device_actors::opencl::Session;
use clotilla_device_actors::{Capabilities, DeviceKind, Done, Host, Job, JobError, Operand, Profile, Shape};
use clotilla_input::InputError;
use futures::FutureExt;
use futures::future::{BoxFuture, LocalBoxFuture};

use super::{Method, Preconditioner, Settings, Solution, device, host};
use clotilla_core::Precision;
use clotilla_core::data::csr::Csr;
use clotilla_core::data::{Made, host_bytes};

/// The iterations that a solve costs before and after its own. Left out, they would make a device
/// look slow after one short solve.
const SETTING_UP: f64 = 8.0;

/// Not generic, so that its code is compiled here and not in every crate that submits one.
pub(super) struct SolveJob {
    pub(super) precision: Precision,
    pub(super) key: u128,
    pub(super) matrix: Csr,
    pub(super) b: Operand,
    pub(super) guess: Option<Operand>,
    pub(super) keep: bool,
    pub(super) settings: Settings,
}

impl SolveJob {
    /// The values that an iteration touches, and its launches.
    pub(super) fn iteration(&self) -> (f64, f64) {
        let (product, rows) = (self.matrix.outline.work(), self.matrix.outline.rows as f64);
        match self.settings.method {
            Method::Cg => (product + 5.0 * rows, 3.0),
            Method::BiCgStab => (2.0 * product + 12.0 * rows, 5.0),
            Method::Gmres => (product + (5.0 + 1.5 * self.settings.restart as f64) * rows, 7.0),
        }
    }

    pub(super) fn done<T: Send + 'static>(&self, solution: Solution<Made<T>>) -> Done {
        let work = self.iteration().0 * (solution.iterations() as f64 + SETTING_UP);
        Done::part(solution, work)
    }
}

/// Why a run has no solution.
pub(super) enum Failure {
    Job(JobError),
    /// An operand's values are at fault.
    Input(InputError),
}

impl From<JobError> for Failure {
    fn from(error: JobError) -> Self {
        Self::Job(error)
    }
}

fn settle(result: Result<Done, Failure>) -> Result<Done, JobError> {
    result.or_else(|failure| match failure {
        Failure::Job(error) => Err(error),
        Failure::Input(error) => Ok(Done::part(error, 1.0)),
    })
}

impl Job for SolveJob {
    fn profile(&self) -> Profile {
        // About what a problem on a plane grid takes.
        let iterations = (3 * self.matrix.outline.rows.isqrt() as u64).min(self.settings.max_iterations);
        Profile {
            name: self.settings.method.name(),
            size: self.matrix.outline.entries as u64,
            key: self.key,
            merge_key: None,
            units: 1,
            work_per_unit: self.iteration().0 * (iterations as f64 + SETTING_UP),
            input_bytes: host_bytes(self.operands()),
            output_bytes_per_unit: if self.keep { 0 } else { self.b.size() as u64 },
        }
    }

    fn shape(&self, device: &Capabilities) -> Result<Shape, String> {
        if self.settings.preconditioner == Preconditioner::Ilu0 && device.kind != DeviceKind::Host {
            return Err("ILU(0) runs only on the host device".into());
        }
        let (work, launches) = self.iteration();
        let shape = super::super::shape(device, self.precision, work, launches)?;
        Ok(Shape { traffic: self.profile().output_bytes_per_unit as f64, ..shape })
    }

    fn operands(&self) -> Vec<&Operand> {
        self.matrix.arrays.iter().chain([&self.b]).chain(&self.guess).collect()
    }

    fn listing(&self, capabilities: &Capabilities) -> Option<String> {
        let source = || device::source(self.settings.method, self.precision, capabilities).text;
        (capabilities.kind != DeviceKind::Host).then(source)
    }

    fn build(self: Arc<Self>, session: Session) -> LocalBoxFuture<'static, Result<(), JobError>> {
        async move { device::program(&self, &session).await.map(drop) }.boxed_local()
    }

    fn on_host(self: Arc<Self>, _: Range<u64>, host: Host) -> BoxFuture<'static, Result<Done, JobError>> {
        match self.precision {
            Precision::F32 => host::run::<f32>(self, host).map(settle).boxed(),
            _ => host::run::<f64>(self, host).map(settle).boxed(),
        }
    }

    fn on_opencl(
        self: Arc<Self>,
        _: Range<u64>,
        session: Session,
    ) -> LocalBoxFuture<'static, Result<Done, JobError>> {
        match self.precision {
            Precision::F32 => device::run::<f32>(self, session).map(settle).boxed_local(),
            _ => device::run::<f64>(self, session).map(settle).boxed_local(),
        }
    }
}
