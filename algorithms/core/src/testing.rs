//! Tasks that exercise the scheduler and nothing else. Outside the compatibility promise.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use clotilla_device_actors::opencl::{Session, Source};
use clotilla_device_actors::{Capabilities, DeviceKind, Done, Host, Job, JobError, Product, Profile, Shape};
use clotilla_input::InputError;
use futures::FutureExt;
use futures::future::{BoxFuture, LocalBoxFuture};

use crate::task::Sealed;
use crate::{Plan, SlowPlan, Task};

/// A task of one unit that does no work. Its output is the number of probes in the run that it was part of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Probe {
    /// Succeeds.
    Empty,
    /// Succeeds, and is merged into one run with waiting probes that hold the same number.
    Mergeable(u64),
    /// Succeeds by way of a chain of follow-up jobs, one longer than this number.
    Relayed(u8),
    /// Panics.
    Panics,
    /// Makes every device that runs it report an error.
    Poison,
    /// Runs only on OpenCL, with a kernel that names the undeclared `no_such_name`.
    Unbuildable,
}

impl Sealed for Probe {}

impl Task for Probe {
    type Output = usize;

    fn plan(&self) -> Result<Plan<usize>, InputError> {
        Ok(Plan::single(ProbeJob { probe: *self, merged: 1 }))
    }
}

struct ProbeJob {
    probe: Probe,
    /// The number of probes that this job stands for.
    merged: usize,
}

impl ProbeJob {
    fn run(&self) -> Result<Done, JobError> {
        let product = |_| match self.probe {
            Probe::Relayed(0) => Product::FollowUp(Arc::new(Self { probe: Probe::Empty, merged: 1 })),
            Probe::Relayed(more) => {
                Product::FollowUp(Arc::new(Self { probe: Probe::Relayed(more - 1), merged: 1 }))
            }
            _ => Product::Part(Box::new(self.merged)),
        };
        match self.probe {
            // `resume_unwind` skips the panic hook, which would only clutter the test's output.
            Probe::Panics => std::panic::resume_unwind(Box::new("a probe")),
            Probe::Poison => Err(JobError::Device("a poisonous probe".into())),
            _ => Ok(Done { products: (0..self.merged).map(product).collect(), work: 1.0 }),
        }
    }
}

impl Job for ProbeJob {
    fn profile(&self) -> Profile {
        Profile {
            name: "probe",
            size: 0,
            key: u128::from(self.probe == Probe::Unbuildable),
            merge_key: if let Probe::Mergeable(key) = self.probe { Some(key) } else { None },
            units: 1,
            work_per_unit: 1.0,
            input_bytes: 0,
            output_bytes_per_unit: 0,
        }
    }

    fn shape(&self, device: &Capabilities) -> Result<Shape, String> {
        let needs_build = self.probe == Probe::Unbuildable;
        if needs_build && device.kind == DeviceKind::Host {
            return Err("it runs no OpenCL".into());
        }
        Ok(Shape { needs_build, ..Shape::default() })
    }

    fn build(self: Arc<Self>, session: Session) -> LocalBoxFuture<'static, Result<(), JobError>> {
        let source =
            Source { text: "__kernel void f(void) {\n  no_such_name = 1;\n}\n".into(), ..Source::default() };
        async move { session.program(self.profile().key, |_| source).await.map(drop) }.boxed_local()
    }

    fn on_host(self: Arc<Self>, _: Range<u64>, _: Host) -> BoxFuture<'static, Result<Done, JobError>> {
        std::future::ready(self.run()).boxed()
    }

    fn on_opencl(
        self: Arc<Self>,
        _: Range<u64>,
        _: Session,
    ) -> LocalBoxFuture<'static, Result<Done, JobError>> {
        std::future::ready(self.run()).boxed_local()
    }

    fn merge(self: Arc<Self>, others: Vec<Arc<dyn Job>>) -> Option<Arc<dyn Job>> {
        let alike = others.iter().all(|other| (&**other as &dyn Any).is::<Self>());
        alike.then(|| Arc::new(Self { probe: self.probe, merged: 1 + others.len() }) as _)
    }
}

/// A task that counts as slow to plan, and calls a test's hook on the thread that plans it.
#[derive(Clone)]
pub struct SlowToPlan<T>(pub T, pub Arc<dyn Fn() + Send + Sync>);

impl<T> Sealed for SlowToPlan<T> {}

impl<T: Task + Clone> Task for SlowToPlan<T> {
    type Output = T::Output;

    fn plan(&self) -> Result<Plan<T::Output>, InputError> {
        (self.1)();
        self.0.plan()
    }

    fn slow_plan(&self) -> Option<SlowPlan<T::Output>> {
        Some(SlowPlan::new(self.clone(), 0))
    }
}
