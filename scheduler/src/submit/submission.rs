//! The caller's side of a task, from its first poll to its end: admission, the request to the router,
//! results and cancellation. Futures and streams both wrap a [`Submission`].

use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use clotilla_device_actors::Job;
use clotilla_device_actors::opencl::guard_exit;
use futures::FutureExt;
use futures::future::BoxFuture;
use smallvec::SmallVec;
use tokio::sync::TryAcquireError;
use tracing::{Span, field};

use crate::admission::Permit;
use crate::completion::{Completion, CompletionGuard, Delivery};
use crate::inner::SchedulerInner;
use crate::offers::Placement;
use crate::router::{Request, TaskEntry};
use crate::{DeviceShare, Error, Report};

enum Stage {
    /// Not polled yet. It has a permit already if it came from `try_submit` or `try_stream`.
    New(Arc<dyn Job>, Option<Permit>),
    /// Waiting for admission.
    Waiting(Arc<dyn Job>, BoxFuture<'static, Option<Permit>>),
    /// Sent to the router, or failed before that. Either way the completion will give the outcome.
    Sent,
    /// The outcome has been handed to the caller.
    Ended,
}

pub(crate) struct Submission {
    pub(super) placement: Placement,
    pub(super) timeout: Option<Duration>,
    scheduler: Arc<SchedulerInner>,
    completion: Arc<Completion>,
    stage: Stage,
    streamed: bool,
    span: Span,
    first_poll: Option<Instant>,
    /// The time from the first poll until the earliest delivered chunk was given to a device.
    waited: Option<Duration>,
    /// The time from the first poll until the task ended.
    elapsed: Option<Duration>,
    /// The units delivered so far by each device, sorted by the device's index.
    shares: SmallVec<[(usize, u64); 1]>,
}

impl Submission {
    pub(super) fn new(
        scheduler: &Arc<SchedulerInner>,
        job: Result<Arc<dyn Job>, Error>,
        streamed: bool,
    ) -> Self {
        guard_exit();
        let job = scheduler.check_process().and(job);
        let (scheduler, profile) = (scheduler.clone(), job.as_ref().ok().map(|job| job.profile()));
        let completion = Completion::new(scheduler.task_id(), profile.map_or(0, |profile| profile.units));
        let (kind, size) = profile.map(|profile| (profile.name, profile.size)).unzip();
        let span = tracing::info_span!("task", id = completion.id, kind, size, error = field::Empty);
        let stage = job.map(|job| Stage::New(job, None)).unwrap_or_else(|error| {
            completion.end(Err(error));
            Stage::Sent
        });
        let (placement, timeout, first_poll, waited, elapsed, shares) = Default::default();
        Self {
            placement,
            timeout,
            scheduler,
            completion,
            stage,
            streamed,
            span,
            first_poll,
            waited,
            elapsed,
            shares,
        }
    }

    /// Takes the task's admission permit without waiting.
    pub(crate) fn try_admit(&mut self) -> Result<(), TryAcquireError> {
        if let Stage::New(job, permit) = &mut self.stage {
            *permit =
                Some(self.scheduler.admission.try_admit(self.scheduler.pool.bytes(&**job, self.streamed))?);
        }
        Ok(())
    }

    pub(super) fn has_ended(&self) -> bool {
        matches!(self.stage, Stage::Ended)
    }

    /// Hands each new delivery to `take`. Returns `Ready`, once only, when there will be no more.
    pub(super) fn poll(
        &mut self,
        context: &mut Context<'_>,
        mut take: impl FnMut(Delivery),
    ) -> Poll<Result<(), Error>> {
        if self.has_ended() {
            return Poll::Pending;
        }
        if let Err(error) = self.scheduler.check_process() {
            // Forgotten, since returning its permit could wait for a lock that the parent held.
            std::mem::forget(std::mem::replace(&mut self.stage, Stage::Ended));
            return Poll::Ready(Err(error));
        }
        let first_poll = *self.first_poll.get_or_insert_with(Instant::now);
        self.admit_and_send(first_poll, context);
        if self.should_spin(first_poll) {
            context.waker().wake_by_ref();
            return Poll::Pending;
        }
        let (deliveries, ending) = self.completion.take(context.waker());
        for delivery in deliveries {
            let (waited, units) = (delivery.started - first_poll, delivery.range.end - delivery.range.start);
            self.waited = Some(self.waited.map_or(waited, |earliest| earliest.min(waited)));
            match self.shares.binary_search_by_key(&delivery.device, |&(device, _)| device) {
                Ok(position) => self.shares[position].1 += units,
                Err(position) => self.shares.insert(position, (delivery.device, units)),
            }
            take(delivery);
        }
        let Some((result, when)) = ending else { return Poll::Pending };
        if let Err(error) = &result {
            self.span.record("error", field::display(error));
            // The router may hold a deadline for the task, even if the task itself never reached it.
            self.scheduler.send(Request::Cancel(self.completion.id));
        }
        (self.stage, self.span, self.elapsed) = (Stage::Ended, Span::none(), Some(when - first_poll));
        self.scheduler
            .recent_latency
            .iter()
            .for_each(|recent_latency| recent_latency.record(when - first_poll));
        Poll::Ready(result)
    }

    /// Whether to ask for another poll at once instead of sleeping until a wake-up: this is the only
    /// admitted task, and it should be nearly done. The executor still runs its other futures in between.
    fn should_spin(&self, first_poll: Instant) -> bool {
        self.scheduler
            .recent_latency
            .as_ref()
            .is_some_and(|recent_latency| recent_latency.expects_end_soon(first_poll))
            && !self.streamed
            && matches!(self.stage, Stage::Sent)
            && !self.completion.has_ended()
            && self.scheduler.admission.in_use().0 <= 1
    }

    /// Moves the task through admission, and sends it to the router once it is admitted.
    fn admit_and_send(&mut self, first_poll: Instant, context: &mut Context<'_>) {
        let (job, mut admission) = match std::mem::replace(&mut self.stage, Stage::Sent) {
            Stage::New(job, _) if job.profile().units == 0 => return self.completion.end(Ok(())),
            Stage::New(job, permit) => {
                if let Some(timeout) = self.timeout
                    && let Some(deadline) = first_poll.checked_add(timeout)
                {
                    self.scheduler.send(Request::Deadline {
                        completion: self.completion.clone(),
                        deadline,
                        timeout,
                    });
                }
                let bytes = self.scheduler.pool.bytes(&*job, self.streamed);
                // This jumps no queue: the semaphores give free permits to earlier waiters first.
                match permit.or_else(|| self.scheduler.admission.try_admit(bytes).ok()) {
                    Some(permit) => return self.send(job, permit),
                    None => (job, self.scheduler.admission.clone().admit(bytes).boxed()),
                }
            }
            Stage::Waiting(job, admission) => (job, admission),
            Stage::Sent | Stage::Ended => return,
        };
        match admission.poll_unpin(context) {
            Poll::Ready(Some(permit)) => self.send(job, permit),
            Poll::Ready(None) => self.completion.end(Err(Error::ShutDown)),
            Poll::Pending => self.stage = Stage::Waiting(job, admission),
        }
    }

    fn send(&self, job: Arc<dyn Job>, permit: Permit) {
        match self.scheduler.pool.task(&*job, &self.placement, self.streamed) {
            Err(error) => self.completion.end(Err(error)),
            Ok(task) => {
                self.completion.hold_permit(permit);
                let (guard, span) = (CompletionGuard::new(&self.completion), self.span.clone());
                let entry = TaskEntry { job, guard, span, placement: self.placement.clone(), origin: None };
                self.scheduler.send(Request::Submit(entry, task));
            }
        }
    }

    /// Tells the router that a stream's reader has taken the first `units`.
    pub(super) fn report_read(&self, units: u64) {
        if !self.completion.has_ended() {
            self.scheduler.send(Request::Read(self.completion.id, units));
        }
    }

    pub(super) fn report(&self) -> Report {
        let elapsed = self.elapsed.or(self.first_poll.map(|start| start.elapsed())).unwrap_or_default();
        let share = |&(device, units): &(usize, u64)| DeviceShare {
            device: self.scheduler.devices[device].clone(),
            units,
        };
        Report {
            waited: self.waited.unwrap_or(elapsed),
            elapsed,
            shares: self.shares.iter().map(share).collect(),
        }
    }
}

impl Drop for Submission {
    fn drop(&mut self) {
        if self.first_poll.is_some() && !self.has_ended() && self.scheduler.check_process().is_ok() {
            // Nobody reads this error. Ending the completion is what stops the work and releases the
            // permit.
            self.completion.end(Err(Error::ShutDown));
            self.scheduler.send(Request::Cancel(self.completion.id));
        }
    }
}

impl std::fmt::Debug for Submission {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "task {}", self.completion.id)
    }
}
