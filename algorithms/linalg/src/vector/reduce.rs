//! Reducing vectors to one number.

use std::ops::Range;

use clotilla_core::data::{VectorOperand, VectorOperandExt};
use clotilla_core::task::Sealed;
use clotilla_core::{Plan, Real, Task};
use clotilla_device_actors::launch::{Group, Request};
use clotilla_device_actors::opencl::{Argument, Need, Session};
use clotilla_device_actors::{Host, JobError};
use clotilla_input::InputError;
use rayon::prelude::*;

use super::inputs::{VALUES_PER_THREAD, VectorInputs};
use super::job::{Operation, VectorJob};
use super::partial::{Partial, Reduction};
use crate::dense_host::FaerReal;
use crate::opencl::max_group_size;

/// The largest number of values that are added up in their own precision. Such sums are then added in f64.
const MAX_TERMS: usize = 4096;

/// The dot product of two vectors. It is 0 for empty vectors.
#[derive(Clone, Debug)]
#[must_use = "a task does nothing until it is submitted"]
pub struct Dot<T>(VectorOperand<T>, VectorOperand<T>);

impl<T: Real> Dot<T> {
    /// The task that computes `x·y`. The lengths are checked when it is submitted.
    pub fn new(x: impl Into<VectorOperand<T>>, y: impl Into<VectorOperand<T>>) -> Self {
        Self(x.into(), y.into())
    }
}

/// A norm of a vector. It is NaN if any value is.
#[derive(Clone, Debug)]
#[must_use = "a task does nothing until it is submitted"]
pub struct Norm<T>(VectorOperand<T>, Reduction);

impl<T: Real> Norm<T> {
    /// The sum of the magnitudes.
    pub fn l1(x: impl Into<VectorOperand<T>>) -> Self {
        Self(x.into(), Reduction::L1)
    }

    /// The Euclidean norm. It overflows or underflows only if the norm itself does.
    pub fn l2(x: impl Into<VectorOperand<T>>) -> Self {
        Self(x.into(), Reduction::L2)
    }

    /// The largest magnitude.
    pub fn max(x: impl Into<VectorOperand<T>>) -> Self {
        Self(x.into(), Reduction::MaxMagnitude)
    }
}

macro_rules! of_one_vector {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug)]
        #[must_use = "a task does nothing until it is submitted"]
        pub struct $name<T>(VectorOperand<T>);

        impl<T: Real> $name<T> {
            /// The task for `x`, which may be a host, resident or shared vector.
            pub fn new(x: impl Into<VectorOperand<T>>) -> Self {
                Self(x.into())
            }
        }
    )*};
}

of_one_vector! {
    /// The sum of a vector's values.
    Sum;
    /// The index and value of a vector's least value, or `None` for an empty vector.
    ///
    /// Of equal values it gives the first, and if there is a NaN, the first NaN.
    Min;
    /// The index and value of a vector's greatest value, or `None` for an empty vector.
    ///
    /// Of equal values it gives the first, and if there is a NaN, the first NaN.
    Max;
}

macro_rules! reductions {
    ($(
        $type:ident, $name:literal, |$task:ident| $reduction:expr, $y:expr, $finish:ident -> $output:ty;
    )*) => {$(
        impl<T: Real> Sealed for $type<T> {}

        impl<T: Real> Task for $type<T> {
            type Output = $output;

            fn plan(&self) -> Result<Plan<$output>, InputError> {
                let $task = self;
                let reduction = $reduction;
                let inputs = VectorInputs::new($name, T::PRECISION, self.0.untyped(), $y, false)?;
                Ok(Plan::joining(VectorJob { inputs, operation: reduction }, move |parts: Vec<Partial>| {
                    Some($finish(reduction, reduction.join_all(parts)))
                }))
            }
        }
    )*};
}

reductions! {
    Dot, "dot", |task| Reduction::Dot, Some(task.1.untyped()), scalar_result -> T;
    Norm, "norm", |task| task.1, None, scalar_result -> T;
    Sum, "sum", |_task| Reduction::Sum, None, scalar_result -> T;
    Min, "min", |_task| Reduction::Min, None, extreme_result -> Option<(usize, T)>;
    Max, "max", |_task| Reduction::Max, None, extreme_result -> Option<(usize, T)>;
}

fn scalar_result<T: Real>(reduction: Reduction, total: Partial) -> T {
    T::nearest(if reduction == Reduction::L2 { total.euclidean_norm(T::PRECISION) } else { total.value })
}

fn extreme_result<T: Real>(_: Reduction, total: Partial) -> Option<(usize, T)> {
    Some((total.index?, T::nearest(total.value)))
}

impl Reduction {
    fn join_all(self, parts: impl IntoIterator<Item = Partial>) -> Partial {
        parts.into_iter().fold(Partial::default(), |a, b| self.join(a, b))
    }
}

impl Operation for Reduction {
    type Part<T: FaerReal> = Partial;

    async fn on_host<T: FaerReal>(
        &self,
        inputs: &VectorInputs,
        values: Range<usize>,
        host: &Host,
    ) -> Result<Partial, JobError> {
        let (x, y) = (host.read(&inputs.x).await?, host.read(inputs.y.as_ref().unwrap_or(&inputs.x)).await?);
        let (x, y) = (x.as_slice::<T>(), y.as_slice::<T>());
        let reduce_from = |start: usize| {
            let end = values.end.min(start + VALUES_PER_THREAD);
            (start..end).step_by(MAX_TERMS).fold(Partial::default(), |earlier, first| {
                let terms = first..end.min(first + MAX_TERMS);
                self.extend(earlier, first, &x[terms.clone()], &y[terms])
            })
        };
        // The threads' results are combined in order, so that the total does not depend on the number of
        // threads.
        let parts: Vec<_> =
            values.clone().into_par_iter().step_by(VALUES_PER_THREAD).map(reduce_from).collect();
        Ok(self.join_all(parts))
    }

    async fn on_device<T: FaerReal>(
        &self,
        inputs: &VectorInputs,
        values: Range<usize>,
        session: &Session,
    ) -> Result<Partial, JobError> {
        let device = session.device();
        let (program, [x, y]) = (inputs.program(session).await?, inputs.parts::<T>(&values, session).await?);
        let group =
            if device.kind.is_cpu() { 1 } else { max_group_size(session, &program, self.kernel_name())? };
        // Launch only as many groups as the device holds at once, since each has a result to download.
        let per_item = values.len().div_ceil(device.compute_units.max(1) as usize * 4 * group);
        let values_per_group = group * per_item.clamp(1, MAX_TERMS).next_multiple_of(8);
        let groups = values.len().div_ceil(values_per_group);
        let y = y.as_ref().or(inputs.y.as_ref()).map_or(Need::Fresh(0), Need::Read);
        let buffers = session
            .reserve([
                Need::Read(x.as_ref().unwrap_or(&inputs.x)),
                y,
                Need::Fresh(groups * Partial::size_on_device::<T>()),
            ])
            .await?;
        let sizes = [values.len() as u64, values_per_group as u64];
        let arguments =
            [&buffers.each_ref().map(Argument::Buffer)[..], &sizes.each_ref().map(Argument::value)].concat();
        let request = Request {
            items: [groups * group, 1, 1],
            dimensions: 1,
            group: Group::Exactly([group, 1, 1]),
            guards_tail: false,
        };
        // SAFETY: the kernel reads `len` values of `x`, and of `y` only for a dot product, and writes a
        // result for each group. The group size is a power of two, and no larger than the kernel's local
        // array.
        unsafe { session.launch(&program, self.kernel_name(), &request, &arguments)? };
        let results = session.download(&buffers[2], 0..buffers[2].bytes()).await?;
        let parts = results.as_slice::<u8>().chunks(Partial::size_on_device::<T>());
        Ok(self.join_all(parts.map(|bytes| Partial::read::<T>(bytes, values.start))))
    }
}
