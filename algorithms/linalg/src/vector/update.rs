//! The vector tasks whose result is a vector: `Axpy` and `Scale`.

use std::ops::Range;
use std::sync::Arc;

use clotilla_core::data::{
    self, DeferKept, Keep, Keepable, Promises, Resident, ResultArray, ScalarOperand, Vector, VectorOperand,
    VectorOperandExt,
};
use clotilla_core::task::Sealed;
use clotilla_core::{Plan, Real, Task};
use clotilla_device_actors::memory::zeros;
use clotilla_device_actors::opencl::{Argument, Need, Session};
use clotilla_device_actors::{Host, Job, JobError};
use clotilla_input::InputError;
use rayon::prelude::*;

use super::inputs::{VALUES_PER_THREAD, VectorInputs, can_overwrite, checked_partition, update_launch};
use super::job::{Operation, VectorJob};
use super::scaled::{ScaledJob, Term};
use crate::assemble::assembling_plan;
use crate::dense_host::FaerReal;

/// A scaled vector plus another: `alpha·x + y`.
///
/// Given the last handle of a resident `y`, an OpenCL device writes the result into its memory.
///
/// ```
/// # use clotilla::{Axpy, Norm, Scheduler};
/// # futures::executor::block_on(async {
/// # let scheduler = Scheduler::builder().start().await?;
/// let y = scheduler.upload([1.0, 0.0]).await?;
/// let y = scheduler.submit(Axpy::new(2.0, [1.0, 2.0], y).keep()).await?;
/// assert_eq!(scheduler.submit(Norm::l2(&y)).await?, 5.0);
/// # Ok::<(), clotilla::Error>(()) }).unwrap();
/// ```
#[derive(Clone, Debug)]
#[must_use = "a task does nothing until it is submitted"]
pub struct Axpy<T> {
    alpha: ScalarOperand<T>,
    x: VectorOperand<T>,
    y: VectorOperand<T>,
}

impl<T: Real> Axpy<T> {
    /// The task that computes `alpha·x + y`. The lengths are checked when it is submitted.
    pub fn new(alpha: T, x: impl Into<VectorOperand<T>>, y: impl Into<VectorOperand<T>>) -> Self {
        Self { alpha: ScalarOperand::Value(alpha), x: x.into(), y: y.into() }
    }

    /// Like [`new`](Self::new), with a resident `alpha`.
    pub fn new_from(
        alpha: &Resident<T>,
        x: impl Into<VectorOperand<T>>,
        y: impl Into<VectorOperand<T>>,
    ) -> Self {
        Self { alpha: alpha.into(), x: x.into(), y: y.into() }
    }
}

/// A scaled vector: `alpha·x`.
///
/// Given the last handle of a resident `x`, an OpenCL device writes the result into its memory.
#[derive(Clone, Debug)]
#[must_use = "a task does nothing until it is submitted"]
pub struct Scale<T> {
    alpha: ScalarOperand<T>,
    x: VectorOperand<T>,
}

impl<T: Real> Scale<T> {
    /// The task that computes `alpha·x`, where `x` may be a host, resident or shared vector.
    pub fn new(alpha: T, x: impl Into<VectorOperand<T>>) -> Self {
        Self { alpha: ScalarOperand::Value(alpha), x: x.into() }
    }

    /// Like [`new`](Self::new), with a resident `alpha`.
    pub fn new_from(alpha: &Resident<T>, x: impl Into<VectorOperand<T>>) -> Self {
        Self { alpha: alpha.into(), x: x.into() }
    }
}

/// The job of the task `name`, which computes `alpha·x`, plus `y` if there is one.
fn job<T: Real>(
    name: &'static str,
    alpha: &ScalarOperand<T>,
    x: &VectorOperand<T>,
    y: Option<&VectorOperand<T>>,
    keep: bool,
) -> Result<Arc<dyn Job>, InputError> {
    if let Some(partition) = checked_partition(name, x, y)? {
        return partition
            .job(|values| job(name, alpha, &x.slice(values), y.map(|y| y.slice(values)).as_ref(), keep));
    }
    let (len, x, y) = (x.length(), x.untyped(), y.map(VectorOperand::untyped));
    Ok(match alpha.value() {
        Some(alpha) => Arc::new(VectorJob {
            inputs: VectorInputs::new(name, T::PRECISION, x, y, keep),
            operation: Update { alpha: alpha.into(), keep },
        }),
        None => Arc::new(ScaledJob {
            precision: T::PRECISION,
            len,
            alpha: alpha.map(Into::into),
            term: Term::Vector(name, x.clone()),
            addend: y.map(|y| (ScalarOperand::Value(1.0), y.clone())),
            keep,
        }),
    })
}

macro_rules! updates {
    ($($type:ident, $name:literal, |$task:ident| $y:expr;)*) => {$(
        impl<T: Real> $type<T> {
            /// Leaves the result on the device: the task's output becomes a `Resident<Vector<T>>`.
            pub fn keep(self) -> Keep<Self> {
                data::keep(self)
            }

            fn job(&self, keep: bool) -> Result<Arc<dyn Job>, InputError> {
                let $task = self;
                job($name, &self.alpha, &self.x, $y, keep)
            }
        }

        impl<T: Real> Sealed for $type<T> {}

        impl<T: Real> Task for $type<T> {
            type Output = Vec<T>;

            fn plan(&self) -> Result<Plan<Vec<T>>, InputError> {
                Ok(assembling_plan(self.job(false)?, self.x.length(), ResultArray::into_vec))
            }
        }

        impl<T: Real> Keepable for $type<T> {
            type Kept = Resident<Vector<T>>;

            fn plan_kept(&self) -> Result<Plan<Self::Kept>, InputError> {
                Ok(assembling_plan(self.job(true)?, self.x.length(), ResultArray::into_resident_vector))
            }
        }

        impl<T: Real> DeferKept for $type<T> {
            type Handle = Self::Kept;

            fn promise(&self, promises: &mut Promises) -> Result<Self::Kept, InputError> {
                Ok(promises.vector(self.x.length()))
            }
        }
    )*};
}

updates! {
    Axpy, "axpy", |task| Some(&task.y);
    Scale, "scale", |_task| None;
}

/// `alpha·x`, plus `y` if there is one.
struct Update {
    alpha: f64,
    /// Whether the result stays on the device.
    keep: bool,
}

impl Operation for Update {
    type Part<T: FaerReal> = ResultArray<T>;

    fn result_bytes(&self, inputs: &VectorInputs) -> usize {
        if self.keep { 0 } else { inputs.x.size() }
    }

    async fn on_host<T: FaerReal>(
        &self,
        inputs: &VectorInputs,
        values: Range<usize>,
        host: &Host,
    ) -> Result<ResultArray<T>, JobError> {
        let (VectorInputs { x, y, .. }, alpha) = (inputs, T::nearest(self.alpha));
        let (has_y, x, y) = (y.is_some(), host.read(x).await?, host.read(y.as_ref().unwrap_or(x)).await?);
        let [x, y] =
            [&x, &y].map(|bytes| bytes.as_slice::<T>()[values.clone()].par_chunks(VALUES_PER_THREAD));
        let mut result = zeros(values.len())?;
        result.par_chunks_mut(VALUES_PER_THREAD).zip(x.zip(y)).for_each(|(result, (x, y))| {
            if has_y {
                result.iter_mut().zip(x).zip(y).for_each(|((result, &x), &y)| *result = alpha * x + y);
            } else {
                result.iter_mut().zip(x).for_each(|(result, &x)| *result = alpha * x);
            }
        });
        Ok(ResultArray::on_host(result, self.keep, host))
    }

    async fn on_device<T: FaerReal>(
        &self,
        inputs: &VectorInputs,
        values: Range<usize>,
        session: &Session,
    ) -> Result<ResultArray<T>, JobError> {
        let (program, [x, y]) = (inputs.program(session).await?, inputs.parts::<T>(&values, session).await?);
        let (x, y) = (x.as_ref().unwrap_or(&inputs.x), y.as_ref().or(inputs.y.as_ref()));
        // The result overwrites the last operand's buffer, unless another handle can still read that.
        let last = y.unwrap_or(x);
        let needs: &[_] = if can_overwrite(last) {
            &[Need::Read(x), Need::Update(last)]
        } else {
            &[Need::Read(x), Need::Read(last), Need::Fresh(last.size())]
        };
        let mut buffers = session.reserve_all(&needs[usize::from(y.is_none())..]).await?;

        let (request, values_per_group) = update_launch(session, &program, inputs.name, values.len())?;
        let (sizes, alpha) = ([values.len() as u64, values_per_group as u64], T::nearest(self.alpha));
        let result = buffers.len() - 1;
        let used = [0, usize::from(y.is_some()), result].map(|index| Argument::Buffer(&buffers[index]));
        let arguments =
            [&used[..], &sizes.each_ref().map(Argument::value), &[Argument::value(&alpha)]].concat();
        // SAFETY: every buffer has `len` values, and no other task can read the result's buffer.
        unsafe { session.launch(&program, inputs.name, &request, &arguments)? };
        ResultArray::on_device(buffers.swap_remove(result), self.keep, session).await
    }
}
