//! The caller's side of a task, from its first poll to its end: admission, planning, the request to the
//! router, results and cancellation. Futures and streams both wrap a [`Submission`].

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use clotilla_device_actors::opencl::guard_exit;
use clotilla_policies::config::DEFAULT_TENANT;
use futures::FutureExt;
use futures::channel::oneshot;
use smallvec::SmallVec;
use tracing::{Span, field};

use super::work::{Envelope, Source, Work};
use crate::admission::{Denied, Permit, Tenant, Waiter};
use crate::completion::{Completion, Delivery};
use crate::inner::SchedulerInner;
use crate::offers::Placement;
use crate::router::Request;
use crate::{DeviceShare, Error, Report};

enum Stage {
    /// Not polled yet. It has a permit already if it came from `try_submit`, `try_stream` or a reservation.
    New(Work, Option<Permit>),
    /// Waiting for room in the queue.
    Waiting(Work, Waiter),
    /// With the planning threads, which hand the task back only if it must wait for room for its results.
    Planning(oneshot::Receiver<Work>),
    /// Sent to the router, or failed before that. Either way the completion will give the outcome.
    Sent,
    /// The outcome has been handed to the caller.
    Ended,
}

pub(crate) struct Submission {
    pub(super) envelope: Envelope,
    pub(super) timeout: Option<Duration>,
    pub(super) tenant: Arc<Tenant>,
    stage: Stage,
    first_poll: Option<Instant>,
    /// Whether no other task was in the queue when this one was admitted.
    was_alone: bool,
    /// The time from the first poll until the earliest delivered chunk was given to a device.
    pub(super) waited: Option<Duration>,
    /// The time from the first poll until the task ended.
    pub(super) elapsed: Option<Duration>,
    /// The units delivered so far by each device, sorted by the device's index.
    pub(super) shares: SmallVec<[(usize, u64); 1]>,
}

impl Submission {
    pub(super) fn new(
        scheduler: &Arc<SchedulerInner>,
        tenant: &Arc<Tenant>,
        source: Source,
        streamed: bool,
    ) -> Self {
        guard_exit();
        let (work, profile) = match source {
            _ if scheduler.check_process().is_err() => (Err(Error::Forked), None),
            Source::Planned(Ok(job)) => {
                let profile = job.profile();
                let bytes = scheduler.pool.bytes(&*job, &profile, streamed);
                (Ok(Work::Planned { job, units: profile.units, bytes }), Some(profile))
            }
            Source::Planned(Err(error)) => (Err(error.into()), None),
            Source::Unplanned(bytes, plan) => (Ok(Work::Unplanned { plan, bytes }), None),
        };
        let completion = Completion::new(scheduler.task_id(), profile.map_or(0, |profile| profile.units));
        let (kind, size) = profile.map(|profile| (profile.name, profile.size)).unzip();
        #[cfg(feature = "metrics")]
        kind.inspect(|kind| completion.metrics.set_kind(kind));
        let name = || Some(&*tenant.name).filter(|&name| name != DEFAULT_TENANT);
        let span = tracing::info_span!(
            "task",
            id = completion.id,
            kind,
            size,
            tenant = name(),
            error = field::Empty
        );
        let stage = work.map(|work| Stage::New(work, None)).unwrap_or_else(|error| {
            completion.end(Err(error));
            Stage::Sent
        });
        let placement = Placement { tenant: tenant.id, ..Placement::default() };
        let envelope = Envelope { scheduler: scheduler.clone(), completion, placement, streamed, span };
        let (timeout, first_poll, was_alone, waited, elapsed, shares) = Default::default();
        Self {
            envelope,
            timeout,
            tenant: tenant.clone(),
            stage,
            first_poll,
            was_alone,
            waited,
            elapsed,
            shares,
        }
    }

    /// Takes the task's admission permit without waiting.
    pub(crate) fn try_admit(&mut self) -> Result<(), Denied> {
        let Stage::New(work, _) = &self.stage else { return Ok(()) };
        let permit = Permit::try_new(&self.tenant, work.bytes(), Instant::now());
        if let Err(Denied::Full(limit)) = permit {
            self.tenant.record_refusal(limit);
        }
        #[cfg(feature = "metrics")]
        let permit = permit.inspect_err(|&denied| self.count(denied.into()));
        permit.map(|permit| self.admit_with(permit))
    }

    /// Gives a task that has not been polled a permit, which need not cover its bytes.
    pub(crate) fn admit_with(&mut self, permit: Permit) {
        if let Stage::New(_, held) = &mut self.stage {
            *held = Some(permit);
        }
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
        if let Err(error) = self.envelope.scheduler.check_process() {
            // Forgotten, since returning its permit could wait for a lock that the parent held.
            std::mem::forget(std::mem::replace(&mut self.stage, Stage::Ended));
            return Poll::Ready(Err(error));
        }
        let first_poll = *self.first_poll.get_or_insert_with(Instant::now);
        if !matches!(self.stage, Stage::Sent) {
            // Checked afterwards too: a cancellation in between may have missed the task on its way.
            self.end_if_cancelled();
            self.admit_and_send(first_poll, context);
            self.end_if_cancelled();
        }
        if self.should_spin(first_poll) {
            context.waker().wake_by_ref();
            return Poll::Pending;
        }
        let (deliveries, ending) = self.envelope.completion.take(context.waker());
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
            self.envelope.span.record("error", field::display(error));
            self.withdraw();
        }
        let elapsed = when.saturating_duration_since(first_poll);
        (self.stage, self.envelope.span, self.elapsed) = (Stage::Ended, Span::none(), Some(elapsed));
        self.envelope
            .scheduler
            .recent_latency
            .iter()
            .for_each(|recent_latency| recent_latency.record(elapsed));
        Poll::Ready(result)
    }

    /// Whether to ask for another poll at once instead of sleeping until a wake-up: this is the only
    /// admitted task, and it should be nearly done. The executor still runs its other futures in between.
    fn should_spin(&self, first_poll: Instant) -> bool {
        let Envelope { scheduler, completion, streamed, .. } = &self.envelope;
        self.was_alone
            && scheduler.next_task.load(Relaxed) == completion.id + 1
            && scheduler.may_spin.load(Relaxed)
            && !streamed
            && matches!(self.stage, Stage::Sent)
            && !completion.has_ended()
            && scheduler.recent_latency.as_ref().is_some_and(|latency| latency.expects_end_soon(first_poll))
    }

    fn end_if_cancelled(&self) {
        if self.tenant.has_cancelled(self.envelope.completion.id) {
            self.envelope.completion.end(Err(Error::Cancelled));
        }
    }

    /// Moves the task through admission and planning, as far as it can go without waiting.
    fn admit_and_send(&mut self, first_poll: Instant, context: &mut Context<'_>) {
        while !self.envelope.completion.has_ended() {
            self.stage = match std::mem::replace(&mut self.stage, Stage::Sent) {
                Stage::New(Work::Planned { units: 0, .. }, _) => return self.envelope.completion.end(Ok(())),
                Stage::New(work, permit) => {
                    self.set_deadline(first_poll);
                    self.admit(work, permit, first_poll)
                }
                Stage::Waiting(work, mut waiter) => match waiter.poll(context) {
                    Poll::Ready(Ok(permit)) => self.start(work, permit),
                    Poll::Ready(Err(error)) => return self.envelope.completion.end(Err(error)),
                    Poll::Pending => return self.stage = Stage::Waiting(work, waiter),
                },
                Stage::Planning(mut returned) => match returned.poll_unpin(context) {
                    Poll::Ready(Ok(work)) => self.wait_for_bytes(work),
                    Poll::Ready(Err(oneshot::Canceled)) => return,
                    Poll::Pending => return self.stage = Stage::Planning(returned),
                },
                Stage::Sent | Stage::Ended => return,
            };
        }
    }

    fn set_deadline(&self, first_poll: Instant) {
        if let Some(timeout) = self.timeout
            && let Some(deadline) = first_poll.checked_add(timeout)
        {
            let completion = self.envelope.completion.clone();
            self.envelope.scheduler.send(Request::Deadline { completion, deadline, timeout });
        }
    }

    fn admit(&mut self, work: Work, permit: Option<Permit>, now: Instant) -> Stage {
        let Some(mut permit) = permit else {
            let (bytes, priority) = (work.bytes(), self.envelope.placement.priority);
            return match Permit::try_new(&self.tenant, bytes, now) {
                Ok(permit) => self.start(work, permit),
                Err(_) => Stage::Waiting(work, Waiter::for_task(&self.tenant, bytes, priority)),
            };
        };
        if permit.try_resize(work.bytes()) {
            return self.start(work, permit);
        }
        self.envelope.completion.hold_permit(permit);
        self.wait_for_bytes(work)
    }

    fn wait_for_bytes(&self, work: Work) -> Stage {
        let waiter = Waiter::for_bytes(&self.tenant, work.bytes());
        Stage::Waiting(work, waiter)
    }

    /// Passes an admitted task on to the router, or first to the planning threads.
    fn start(&mut self, work: Work, permit: Permit) -> Stage {
        self.was_alone = permit.was_alone;
        let Envelope { scheduler, completion, placement, .. } = &self.envelope;
        completion.hold_permit(permit);
        match work {
            Work::Planned { job, units, .. } => {
                self.envelope.send(job, units);
                Stage::Sent
            }
            Work::Unplanned { plan, .. } => {
                let (envelope, (hand_back, returned)) = (self.envelope.clone(), oneshot::channel());
                let planning = move || _ = envelope.plan_and_send(plan).map(|work| hand_back.send(work));
                scheduler.planning.push(placement.ticket(completion.id), completion, Box::new(planning));
                Stage::Planning(returned)
            }
        }
    }

    /// Takes a task that has ended early away from the planning threads and the router.
    fn withdraw(&self) {
        let Envelope { scheduler, completion, placement, .. } = &self.envelope;
        if matches!(self.stage, Stage::Planning(_)) {
            scheduler.planning.remove(placement.ticket(completion.id));
        }
        // The router may hold a deadline for the task, even if the task itself never reached it.
        scheduler.send(Request::Cancel(completion.id));
    }

    /// Tells the router that a stream's reader has taken the first `units`.
    pub(super) fn report_read(&self, units: u64) {
        if !self.envelope.completion.has_ended() {
            self.envelope.scheduler.send(Request::Read(self.envelope.completion.id, units));
        }
    }

    pub(super) fn report(&self) -> Report {
        let elapsed = self.elapsed.or(self.first_poll.map(|start| start.elapsed())).unwrap_or_default();
        let share = |&(device, units): &(usize, u64)| DeviceShare {
            device: self.envelope.scheduler.devices[device].clone(),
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
        #[cfg(feature = "metrics")]
        self.count(crate::metrics::Outcome::Dropped);
        if self.first_poll.is_some() && !self.has_ended() && self.envelope.scheduler.check_process().is_ok() {
            // Nobody reads this error. Ending the completion is what stops the work and releases the
            // permit.
            self.envelope.completion.end(Err(Error::ShutDown));
            self.withdraw();
        }
    }
}

impl std::fmt::Debug for Submission {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "task {}", self.envelope.completion.id)
    }
}
