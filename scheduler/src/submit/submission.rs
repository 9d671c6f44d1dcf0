//! A task from its first poll to its end: admission, the message to the router, and cancellation.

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
use crate::completion::{Delivery, Promise, Ticket};
use crate::offers::Placement;
use crate::router::{Entry, Request};
use crate::scheduler::Shared;
use crate::{DeviceShare, Error, Report, Scheduler};

enum Stage {
    /// Not polled yet, with its room if that was taken early.
    New(Arc<dyn Job>, Option<Permit>),
    Waiting(Arc<dyn Job>, BoxFuture<'static, Option<Permit>>),
    Sent,
    Ended,
}

pub(crate) struct Flight {
    pub(super) placement: Placement,
    pub(super) timeout: Option<Duration>,
    shared: Arc<Shared>,
    ticket: Arc<Ticket>,
    stage: Stage,
    streamed: bool,
    span: Span,
    first_poll: Option<Instant>,
    waited: Option<Duration>,
    elapsed: Option<Duration>,
    /// The device of each delivery's units, added up.
    shares: SmallVec<[(usize, u64); 1]>,
}

impl Flight {
    pub(super) fn new(scheduler: &Scheduler, job: Result<Arc<dyn Job>, Error>, streamed: bool) -> Self {
        guard_exit();
        let (shared, profile) = (scheduler.0.clone(), job.as_ref().ok().map(|job| job.profile()));
        let ticket = Ticket::new(shared.task_id(), profile.map_or(0, |profile| profile.units));
        let (kind, size) = profile.map(|profile| (profile.name, profile.size)).unzip();
        let span = tracing::info_span!("task", id = ticket.id, kind, size, error = field::Empty);
        let stage = job.map(|job| Stage::New(job, None)).unwrap_or_else(|error| {
            ticket.end(Err(error));
            Stage::Sent
        });
        let (placement, timeout, first_poll, waited, elapsed, shares) = Default::default();
        Self {
            placement,
            timeout,
            shared,
            ticket,
            stage,
            streamed,
            span,
            first_poll,
            waited,
            elapsed,
            shares,
        }
    }

    pub(crate) fn admit_now(&mut self) -> Result<(), TryAcquireError> {
        if let Stage::New(job, permit) = &mut self.stage {
            *permit = Some(self.shared.admission.try_admit(self.shared.fleet.bytes(&**job, self.streamed))?);
        }
        Ok(())
    }

    pub(super) fn has_ended(&self) -> bool {
        matches!(self.stage, Stage::Ended)
    }

    /// Hands each new delivery to `take`, and is ready, once only, when there will be no more.
    pub(super) fn poll(
        &mut self,
        context: &mut Context<'_>,
        mut take: impl FnMut(Delivery),
    ) -> Poll<Result<(), Error>> {
        if self.has_ended() {
            return Poll::Pending;
        }
        let first_poll = *self.first_poll.get_or_insert_with(Instant::now);
        self.depart(first_poll, context);
        if self.is_worth_polling(first_poll) {
            context.waker().wake_by_ref();
            return Poll::Pending;
        }
        let (deliveries, ending) = self.ticket.take(context.waker());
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
            // It may have a deadline on record, though it never reached the router itself.
            self.shared.send(Request::Cancel(self.ticket.id));
        }
        (self.stage, self.span, self.elapsed) = (Stage::Ended, Span::none(), Some(when - first_poll));
        self.shared.pace.iter().for_each(|pace| pace.record(when - first_poll));
        Poll::Ready(result)
    }

    /// Whether to ask for another poll at once, and not for a wake-up: it is the only task, and
    /// should be nearly done. The executor still runs its other futures in between.
    fn is_worth_polling(&self, first_poll: Instant) -> bool {
        self.shared.pace.as_ref().is_some_and(|pace| pace.expects_end_soon(first_poll))
            && !self.streamed
            && matches!(self.stage, Stage::Sent)
            && !self.ticket.has_ended()
            && self.shared.admission.in_use().0 <= 1
    }

    /// Gets the task as far as the router, if there is room.
    fn depart(&mut self, first_poll: Instant, context: &mut Context<'_>) {
        let (job, mut room) = match std::mem::replace(&mut self.stage, Stage::Sent) {
            Stage::New(job, _) if job.profile().units == 0 => return self.ticket.end(Ok(())),
            Stage::New(job, permit) => {
                if let Some(timeout) = self.timeout
                    && let Some(deadline) = first_poll.checked_add(timeout)
                {
                    self.shared.send(Request::Deadline { ticket: self.ticket.clone(), deadline, timeout });
                }
                let bytes = self.shared.fleet.bytes(&*job, self.streamed);
                // No one jumps the queue this way: the semaphores give room to waiters first.
                match permit.or_else(|| self.shared.admission.try_admit(bytes).ok()) {
                    Some(permit) => return self.send(job, permit),
                    None => (job, self.shared.admission.clone().admit(bytes).boxed()),
                }
            }
            Stage::Waiting(job, room) => (job, room),
            Stage::Sent | Stage::Ended => return,
        };
        match room.poll_unpin(context) {
            Poll::Ready(Some(permit)) => self.send(job, permit),
            Poll::Ready(None) => self.ticket.end(Err(Error::ShutDown)),
            Poll::Pending => self.stage = Stage::Waiting(job, room),
        }
    }

    fn send(&self, job: Arc<dyn Job>, permit: Permit) {
        match self.shared.fleet.task(&*job, &self.placement, self.streamed) {
            Err(error) => self.ticket.end(Err(error)),
            Ok(task) => {
                self.ticket.hold(permit);
                let (promise, span) = (Promise::new(&self.ticket), self.span.clone());
                let entry = Entry { job, promise, span, placement: self.placement.clone(), origin: None };
                self.shared.send(Request::Submit(entry, task));
            }
        }
    }

    /// Tells the router that a stream's reader has taken the first `units`.
    pub(super) fn read(&self, units: u64) {
        if !self.ticket.has_ended() {
            self.shared.send(Request::Read(self.ticket.id, units));
        }
    }

    pub(super) fn report(&self) -> Report {
        let elapsed = self.elapsed.or(self.first_poll.map(|start| start.elapsed())).unwrap_or_default();
        let share = |&(device, units): &(usize, u64)| DeviceShare {
            device: self.shared.devices[device].clone(),
            units,
        };
        Report {
            waited: self.waited.unwrap_or(elapsed),
            elapsed,
            shares: self.shares.iter().map(share).collect(),
        }
    }
}

impl Drop for Flight {
    fn drop(&mut self) {
        if self.first_poll.is_some() && !self.has_ended() {
            // Nobody reads this error. Ending the ticket is what stops the work and frees the room.
            self.ticket.end(Err(Error::ShutDown));
            self.shared.send(Request::Cancel(self.ticket.id));
        }
    }
}

impl std::fmt::Debug for Flight {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "task {}", self.ticket.id)
    }
}
