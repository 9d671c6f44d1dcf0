//! The futures that give a task's whole output.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use clotilla_core::{Collect, Plan, SlowPlan};
use clotilla_device_actors::Job;
use clotilla_input::{InputErrorKind, Key};
use futures::FutureExt;
use futures::channel::oneshot;

use super::submission::Submission;
use super::work::Source;
use crate::admission::Tenant;
use crate::inner::SchedulerInner;
use crate::{Error, Report, Task};

/// The largest result that is collected in memory. A larger one must be streamed.
const MAX_RESULT_BYTES: u64 = 16 << 30;

/// The future of a task's output, from [`Scheduler::submit`](crate::Scheduler::submit). Dropping it cancels
/// the work.
#[must_use = "a task does nothing until its future is polled"]
pub struct Submit<T: Task> {
    pub(crate) submission: Submission,
    /// Assembles the delivered parts into the output. `None` for an invalid task, and after the end.
    collect: Option<Box<dyn Collect<T::Output>>>,
    /// Brings `collect` from the planning thread, before the task can have a result. `None` for a task that
    /// was planned at once.
    planned_collect: Option<oneshot::Receiver<Box<dyn Collect<T::Output>>>>,
    /// An error in an operand that only a run could find, and delivered in place of a result.
    operand_error: Option<crate::InputError>,
}

impl<T: Task> Submit<T> {
    pub(crate) fn new(scheduler: &Arc<SchedulerInner>, tenant: &Arc<Tenant>, task: &T) -> Self {
        let (mut collect, mut planned_collect) = (None, None);
        let source = match task.slow_plan() {
            None => Source::Planned(split(task.plan(), |planned| collect = Some(planned))),
            Some(SlowPlan { input_bytes, plan }) => {
                let (sender, receiver) = oneshot::channel();
                planned_collect = Some(receiver);
                Source::Unplanned(
                    input_bytes,
                    Box::new(|| split(plan(), |planned| drop(sender.send(planned)))),
                )
            }
        };
        let submission = Submission::new(scheduler, tenant, source, false);
        Self { submission, collect, planned_collect, operand_error: None }
    }

    super::settings!();

    /// Where the task has run up to the last poll, and how long it has waited and taken.
    pub fn report(&self) -> Report {
        self.submission.report()
    }

    /// Also gives a [`Report`] of where the task ran and how long it waited.
    pub fn with_report(self) -> WithReport<T> {
        WithReport(self)
    }
}

/// The job of `plan`, unless its result is too large to collect. Its collector goes to `keep`.
fn split<Output>(
    plan: Result<Plan<Output>, crate::InputError>,
    keep: impl FnOnce(Box<dyn Collect<Output>>),
) -> Result<Arc<dyn Job>, crate::InputError> {
    let Plan { job, collect } = plan?;
    let profile = job.profile();
    let bytes = profile.units.saturating_mul(profile.output_bytes_per_unit);
    if bytes <= MAX_RESULT_BYTES {
        keep(collect);
        return Ok(job);
    }
    let (size, limit) = (bytes.div_ceil(1 << 30), MAX_RESULT_BYTES >> 30);
    let message = format!("a result of {size} GiB is above the limit of {limit} GiB; take it with `stream`");
    Err(Key::default().error(InputErrorKind::Limit, message))
}

impl<T: Task> Future for Submit<T> {
    type Output = Result<T::Output, Error>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let Self { submission, collect, planned_collect, operand_error } = self.get_mut();
        let mut receive = |collect: &mut Option<_>| {
            if let Some(mut receiver) = planned_collect.take() {
                *collect = receiver.try_recv().ok().flatten();
            }
        };
        let ending = ready!(submission.poll(context, |delivery| {
            receive(collect);
            match (delivery.part.downcast(), &mut *collect) {
                (Ok(error), _) => *operand_error = Some(*error),
                (Err(part), Some(collect)) => collect.push(delivery.range, part),
                (Err(_), None) => {}
            }
        }));
        receive(collect);
        let (collect, ending) =
            (collect.take(), operand_error.take().map_or(ending, |error| Err(error.into())));
        let mismatch =
            || Error::Task { device: "host".into(), cause: "its results did not fit together".into() };
        let result = ending.and_then(|()| collect.and_then(Collect::finish).ok_or_else(mismatch));
        #[cfg(feature = "metrics")]
        submission.count(crate::metrics::Outcome::of(&result));
        Poll::Ready(result)
    }
}

impl<T: Task> fmt::Debug for Submit<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Submit").field(&self.submission).finish()
    }
}

/// The future of a task's output and its [`Report`], from [`Submit::with_report`].
#[must_use = "a task does nothing until its future is polled"]
pub struct WithReport<T: Task>(Submit<T>);

impl<T: Task> Future for WithReport<T> {
    type Output = Result<(T::Output, Report), Error>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        self.0.poll_unpin(context).map_ok(|output| (output, self.0.submission.report()))
    }
}

impl<T: Task> fmt::Debug for WithReport<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("WithReport").field(&self.0).finish()
    }
}
