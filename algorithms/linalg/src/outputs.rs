//! Tasks whose output is several arrays, in host memory or resident, and perhaps a report on them.

use std::any::Any;
use std::sync::Arc;
use std::vec::IntoIter;

use clotilla_core::data::{Dimensions, Element, Matrix, Pending, Promises, Resident, ResultArray, Vector};
use clotilla_core::{Plan, Real};
use clotilla_device_actors::memory::Bytes;
use clotilla_device_actors::{Done, Host, Job};
use clotilla_input::InputError;

/// What one run of such a task's job gives.
#[derive(Default)]
pub(crate) struct Results {
    /// In the order of the task's output.
    pub(crate) arrays: Vec<ResultArray<u8>>,
    pub(crate) report: Option<Box<dyn Any + Send>>,
}

impl Results {
    /// Adds an array that the host device computed. With `keep`, it becomes resident there.
    pub(crate) fn push_on_host(&mut self, bytes: impl Into<Bytes>, keep: bool, host: &Host) {
        let bytes = bytes.into();
        self.arrays.push(if keep {
            ResultArray::Resident(host.keep(bytes))
        } else {
            ResultArray::Downloaded(bytes)
        });
    }

    /// The end of a run that took `work`. The error is a fault of the operands.
    pub(crate) fn done(outcome: Result<Self, InputError>, work: f64) -> Done {
        outcome.map_or_else(|error| Done::part(error, work), |results| Done::part(results, work))
    }
}

/// A task that has been checked.
pub(crate) struct Checked {
    /// The job, whose runs give [`Results`].
    pub(crate) job: Arc<dyn Job>,
    /// The shape of each of the output's arrays.
    pub(crate) shapes: Vec<Dimensions>,
}

impl Checked {
    pub(crate) fn plan<O: Output>(self) -> Plan<O> {
        let shapes = self.shapes.into_iter();
        Plan::joining_shared(self.job, move |mut runs: Vec<Results>| {
            let report = runs.last_mut()?.report.take();
            let runs = runs.into_iter().map(|run| run.arrays.into_iter()).collect();
            O::take(&mut Remaining { runs, shapes, report })
        })
    }

    pub(crate) fn promise<H: Handle>(self, promises: &mut Promises) -> H {
        H::promise(promises, &mut self.shapes.into_iter())
    }
}

/// The results of a job's runs that are not yet in its output.
pub(crate) struct Remaining {
    runs: Vec<IntoIter<ResultArray<u8>>>,
    shapes: IntoIter<Dimensions>,
    report: Option<Box<dyn Any + Send>>,
}

impl Remaining {
    /// The next array, joined from all runs, and its shape.
    pub(crate) fn array<T: Element>(&mut self) -> Option<(ResultArray<T>, Dimensions)> {
        let parts = self.runs.iter_mut().map(|run| run.next()?.cast()).collect::<Option<_>>()?;
        Some((ResultArray::join(parts)?, self.shapes.next()?))
    }

    pub(crate) fn report<R: 'static>(&mut self) -> Option<R> {
        Some(*self.report.take()?.downcast().ok()?)
    }
}

/// A task's output, or one item of it.
pub(crate) trait Output: Sized + Send + 'static {
    /// `None` if the job gave something else.
    fn take(remaining: &mut Remaining) -> Option<Self>;
}

/// What a deferred task gives at once for its output, or for one item of it.
pub(crate) trait Handle {
    /// Makes the handles, with the next of `shapes` for each array.
    fn promise(promises: &mut Promises, shapes: &mut IntoIter<Dimensions>) -> Self;
}

impl<T: Element> Output for Vector<T> {
    fn take(remaining: &mut Remaining) -> Option<Self> {
        remaining.array()?.0.into_vector()
    }
}

impl<T: Element> Output for Resident<Vector<T>> {
    fn take(remaining: &mut Remaining) -> Option<Self> {
        remaining.array()?.0.into_resident_vector()
    }
}

impl<T: Real> Output for Matrix<T> {
    fn take(remaining: &mut Remaining) -> Option<Self> {
        remaining.array().and_then(|(array, shape)| array.into_matrix(shape))
    }
}

impl<T: Real> Output for Resident<Matrix<T>> {
    fn take(remaining: &mut Remaining) -> Option<Self> {
        remaining.array().and_then(|(array, shape)| array.into_resident_matrix(shape))
    }
}

impl<T: Element> Handle for Resident<Vector<T>> {
    fn promise(promises: &mut Promises, shapes: &mut IntoIter<Dimensions>) -> Self {
        promises.vector(shapes.next().map_or(0, |shape| shape.rows * shape.columns))
    }
}

impl<T: Real> Handle for Resident<Matrix<T>> {
    fn promise(promises: &mut Promises, shapes: &mut IntoIter<Dimensions>) -> Self {
        promises.matrix(shapes.next().unwrap_or(Dimensions::column(0)))
    }
}

impl<V: Send + Sync + 'static> Handle for Pending<V> {
    fn promise(promises: &mut Promises, _: &mut IntoIter<Dimensions>) -> Self {
        promises.pending()
    }
}

macro_rules! tuples {
    ($(($($item:ident),*))*) => {$(
        impl<$($item: Output),*> Output for ($($item),*) {
            fn take(remaining: &mut Remaining) -> Option<Self> {
                Some(($($item::take(remaining)?),*))
            }
        }

        impl<$($item: Handle),*> Handle for ($($item),*) {
            fn promise(promises: &mut Promises, shapes: &mut IntoIter<Dimensions>) -> Self {
                ($($item::promise(promises, shapes)),*)
            }
        }
    )*};
}

tuples!((A, B)(A, B, C)(A, B, C, D));

/// Makes each type a task with a `keep` method. It needs a method `check(&self, keep)` that gives a
/// [`Checked`].
///
/// The types after it are its output, its kept output, and its handles if it is deferred.
macro_rules! keepable_tasks {
    ($($task:ident => $output:ty, $kept:ty, $handles:ty;)*) => {$(
        const _: () = {
            use clotilla_core::data::{DeferKept, Keep, Keepable, Promises};
            use clotilla_core::{Plan, Real, Task};
            use clotilla_input::InputError;

            impl<T: Real> $task<T> {
                #[doc = concat!("Leaves the arrays on the device: the output becomes `", stringify!($kept), "`.")]
                pub fn keep(self) -> Keep<Self> {
                    clotilla_core::data::keep(self)
                }
            }

            impl<T: Real> clotilla_core::task::Sealed for $task<T> {}

            impl<T: Real> Task for $task<T> {
                type Output = $output;

                fn plan(&self) -> Result<Plan<$output>, InputError> {
                    Ok(self.check(false)?.plan())
                }
            }

            impl<T: Real> Keepable for $task<T> {
                type Kept = $kept;

                fn plan_kept(&self) -> Result<Plan<$kept>, InputError> {
                    Ok(self.check(true)?.plan())
                }
            }

            impl<T: Real> DeferKept for $task<T> {
                type Handle = $handles;

                fn promise(&self, promises: &mut Promises) -> Result<$handles, InputError> {
                    Ok(self.check(true)?.promise(promises))
                }
            }
        };
    )*};
}

pub(crate) use keepable_tasks;
