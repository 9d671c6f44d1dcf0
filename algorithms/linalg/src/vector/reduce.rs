//! Reducing vectors to one number.

use std::ops::Range;
use std::sync::Arc;

use clotilla_device_actors::launch::{Group, Request};
use clotilla_device_actors::opencl::{Argument, Need, Session};
use clotilla_device_actors::{Capabilities, Done, Host, Job, JobError, Operand, Profile, Shape};
use clotilla_input::InputError;
use futures::FutureExt;
use futures::future::{BoxFuture, LocalBoxFuture};
use rayon::prelude::*;

use super::partial::{Operation, Partial};
use super::{Inputs, VALUES_PER_THREAD};
use crate::dense_host::{Dense, with_real};
use crate::group_size;
use clotilla_core::data::VectorOperand;
use clotilla_core::task::Sealed;
use clotilla_core::{Plan, Real, Task};

/// The most values that are added up in their own precision. Such sums are then added in f64.
const MOST_IN_SUM: usize = 4096;

/// The dot product of two vectors. That of empty ones is 0.
#[derive(Clone, Debug)]
#[must_use = "a task does nothing until it is submitted"]
pub struct Dot<T>(VectorOperand<T>, VectorOperand<T>);

impl<T: Real> Dot<T> {
    /// The lengths are checked when it is submitted.
    pub fn new(x: impl Into<VectorOperand<T>>, y: impl Into<VectorOperand<T>>) -> Self {
        Self(x.into(), y.into())
    }
}

/// A norm of a vector. It is NaN if any value is.
#[derive(Clone, Debug)]
#[must_use = "a task does nothing until it is submitted"]
pub struct Norm<T>(VectorOperand<T>, Operation);

impl<T: Real> Norm<T> {
    /// The sum of the magnitudes.
    pub fn l1(x: impl Into<VectorOperand<T>>) -> Self {
        Self(x.into(), Operation::L1)
    }

    /// The Euclidean norm. It overflows or underflows only if the norm itself does.
    pub fn l2(x: impl Into<VectorOperand<T>>) -> Self {
        Self(x.into(), Operation::L2)
    }

    /// The largest magnitude.
    pub fn max(x: impl Into<VectorOperand<T>>) -> Self {
        Self(x.into(), Operation::Largest)
    }
}

macro_rules! of_one_vector {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug)]
        #[must_use = "a task does nothing until it is submitted"]
        pub struct $name<T>(VectorOperand<T>);

        impl<T: Real> $name<T> {
            /// Of a host, resident or shared vector.
            pub fn new(x: impl Into<VectorOperand<T>>) -> Self {
                Self(x.into())
            }
        }
    )*};
}

of_one_vector! {
    /// The sum of a vector's values.
    Sum;
    /// The index and value of a vector's least value, unless it is empty.
    ///
    /// Of equal values it gives the first, and if there is a NaN, the first NaN.
    Min;
    /// The index and value of a vector's greatest value, unless it is empty.
    ///
    /// Of equal values it gives the first, and if there is a NaN, the first NaN.
    Max;
}

macro_rules! reductions {
    ($($type:ident, $name:literal, |$task:ident| $operation:expr, $y:expr, $finish:ident -> $output:ty;)*) => {$(
        impl<T: Real> Sealed for $type<T> {}

        impl<T: Real> Task for $type<T> {
            type Output = $output;

            fn plan(&self) -> Result<Plan<$output>, InputError> {
                let $task = self;
                let (operation, inputs) = ($operation, Inputs::new($name, T::PRECISION, &self.0.0, $y, false)?);
                Ok(Plan::joining(ReduceJob { inputs, operation }, move |parts: Vec<Partial>| {
                    Some($finish(operation, operation.join_all(parts)))
                }))
            }
        }
    )*};
}

reductions! {
    Dot, "dot", |task| Operation::Dot, Some(&task.1.0), number -> T;
    Norm, "norm", |task| task.1, None, number -> T;
    Sum, "sum", |_task| Operation::Sum, None, number -> T;
    Min, "min", |_task| Operation::Min, None, extreme -> Option<(usize, T)>;
    Max, "max", |_task| Operation::Max, None, extreme -> Option<(usize, T)>;
}

fn number<T: Real>(operation: Operation, all: Partial) -> T {
    T::nearest(if operation == Operation::L2 { all.euclidean_norm(T::PRECISION) } else { all.value })
}

fn extreme<T: Real>(_: Operation, all: Partial) -> Option<(usize, T)> {
    Some((all.index?, T::nearest(all.value)))
}

impl Operation {
    fn join_all(self, parts: impl IntoIterator<Item = Partial>) -> Partial {
        parts.into_iter().fold(Partial::default(), |a, b| self.join(a, b))
    }
}

struct ReduceJob {
    inputs: Inputs,
    operation: Operation,
}

impl ReduceJob {
    async fn run_on_host<T: Dense>(&self, values: Range<usize>, host: &Host) -> Result<Partial, JobError> {
        let Self { inputs, operation } = self;
        let (x, y) = (host.read(&inputs.x).await?, host.read(inputs.y.as_ref().unwrap_or(&inputs.x)).await?);
        let (x, y) = (x.as_slice::<T>(), y.as_slice::<T>());
        let share = |start: usize| {
            let end = values.end.min(start + VALUES_PER_THREAD);
            (start..end).step_by(MOST_IN_SUM).fold(Partial::default(), |before, first| {
                let few = first..end.min(first + MOST_IN_SUM);
                operation.extend(before, first, &x[few.clone()], &y[few])
            })
        };
        // Joined in order, so that the result does not depend on the threads.
        let parts: Vec<_> = values.clone().into_par_iter().step_by(VALUES_PER_THREAD).map(share).collect();
        Ok(operation.join_all(parts))
    }

    async fn run_on_device<T: Dense>(
        &self,
        values: Range<usize>,
        session: &Session,
    ) -> Result<Partial, JobError> {
        let (Self { inputs, operation }, device) = (self, session.device());
        let (program, [x, y]) = (inputs.program(session).await?, inputs.parts::<T>(&values, session).await?);
        let group = if device.kind.is_cpu() { 1 } else { group_size(session, &program, operation.kernel())? };
        // As many groups as the device holds at once, since each brings a result to download.
        let per_item = values.len().div_ceil(device.compute_units.max(1) as usize * 4 * group);
        let share = group * per_item.clamp(1, MOST_IN_SUM).next_multiple_of(8);
        let groups = values.len().div_ceil(share);
        let y = y.as_ref().or(inputs.y.as_ref()).map_or(Need::Fresh(0), Need::Read);
        let buffers = session
            .reserve([
                Need::Read(x.as_ref().unwrap_or(&inputs.x)),
                y,
                Need::Fresh(groups * Partial::size::<T>()),
            ])
            .await?;
        let sizes = [values.len() as u64, share as u64];
        let arguments =
            [&buffers.each_ref().map(Argument::Buffer)[..], &sizes.each_ref().map(Argument::value)].concat();
        let request = Request {
            items: [groups * group, 1, 1],
            dimensions: 1,
            group: Group::Exactly([group, 1, 1]),
            guards_tail: false,
        };
        // SAFETY: it reads `len` values of `x`, and of `y` only for a dot product, and writes a result
        // for each group. A group is a power of two, and no larger than the kernel's local array.
        unsafe { session.launch(&program, operation.kernel(), &request, &arguments)? };
        let results = session.download(&buffers[2], 0..buffers[2].bytes()).await?;
        let parts = results.as_slice::<u8>().chunks(Partial::size::<T>());
        Ok(operation.join_all(parts.map(|bytes| Partial::read::<T>(bytes, values.start))))
    }
}

impl Job for ReduceJob {
    fn profile(&self) -> Profile {
        self.inputs.profile(0)
    }

    fn shape(&self, device: &Capabilities) -> Result<Shape, String> {
        self.inputs.shape(device, 0)
    }

    fn operands(&self) -> Vec<&Operand> {
        self.inputs.operands()
    }

    fn listing(&self, device: &Capabilities) -> Option<String> {
        self.inputs.listing(device)
    }

    fn build(self: Arc<Self>, session: Session) -> LocalBoxFuture<'static, Result<(), JobError>> {
        async move { self.inputs.program(&session).await.map(drop) }.boxed_local()
    }

    fn on_host(self: Arc<Self>, range: Range<u64>, host: Host) -> BoxFuture<'static, Result<Done, JobError>> {
        let values = self.inputs.values(range);
        let work = self.inputs.work(values.len());
        async move { with_real!(self.inputs.precision, T => Ok(Done::part(self.run_on_host::<T>(values, &host).await?, work))) }.boxed()
    }

    fn on_opencl(
        self: Arc<Self>,
        range: Range<u64>,
        session: Session,
    ) -> LocalBoxFuture<'static, Result<Done, JobError>> {
        let values = self.inputs.values(range);
        let work = self.inputs.work(values.len());
        async move { with_real!(self.inputs.precision, T => Ok(Done::part(self.run_on_device::<T>(values, &session).await?, work))) }.boxed_local()
    }
}
