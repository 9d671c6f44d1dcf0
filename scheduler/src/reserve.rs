//! Taking a place in the queue before the task is known, as backpressure needs.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Instant;

use crate::admission::{Permit, Waiter};
use crate::{Chunks, Error, Priority, Scheduler, StreamTask, Submit, Task};

impl Scheduler {
    /// Waits for a place in the queue, for one task that is given later.
    ///
    /// ```
    /// # use clotilla::{Dot, Scheduler};
    /// # futures::executor::block_on(async {
    /// # let scheduler = Scheduler::builder().start().await?;
    /// let place = scheduler.reserve().await?;
    /// assert_eq!(place.submit(Dot::new([2.0], [3.0])).await?, 6.0);
    /// # Ok::<(), clotilla::Error>(()) }).unwrap();
    /// ```
    ///
    /// # Errors
    /// If the scheduler shuts down first.
    pub fn reserve(&self) -> Reserve {
        Reserve { scheduler: self.clone(), priority: Priority::default(), waiter: None }
    }
}

/// The future of a [`Reservation`], from [`Scheduler::reserve`].
#[derive(Debug)]
#[must_use = "no place is reserved until the future is polled"]
pub struct Reserve {
    scheduler: Scheduler,
    priority: Priority,
    /// `None` unless the queue was full when the future was first polled.
    waiter: Option<Waiter>,
}

impl Reserve {
    /// Sets the priority of the wait, and of the task. This has no effect on a wait that has begun.
    pub fn priority(self, priority: Priority) -> Self {
        Self { priority, ..self }
    }
}

impl Future for Reserve {
    type Output = Result<Reservation, Error>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let Self { scheduler, priority, waiter } = self.get_mut();
        scheduler.inner.check_process()?;
        let at_once =
            waiter.is_none().then(|| Permit::try_new(&scheduler.tenant, 0, Instant::now()).ok()).flatten();
        let permit = match at_once {
            Some(permit) => Ok(permit),
            None => ready!(
                waiter.get_or_insert_with(|| Waiter::for_task(&scheduler.tenant, 0, *priority)).poll(context)
            ),
        };
        *waiter = None;
        Poll::Ready(permit.map(|permit| Reservation {
            scheduler: scheduler.clone(),
            priority: *priority,
            permit,
        }))
    }
}

/// A place in the queue, which counts as an admitted task. Dropping it gives the place up.
///
/// The task's bytes are counted when its future is first polled. If they do not fit, it waits for them ahead
/// of every task that has no place yet.
#[derive(Debug)]
#[must_use = "dropping a reservation gives its place up"]
pub struct Reservation {
    scheduler: Scheduler,
    priority: Priority,
    permit: Permit,
}

impl Reservation {
    /// Like [`Scheduler::submit`], in this place.
    pub fn submit<T: Task>(self, task: T) -> Submit<T> {
        let mut submit = self.scheduler.submit(task).priority(self.priority);
        submit.submission.admit_with(self.permit);
        submit
    }

    /// Like [`Scheduler::stream`], in this place.
    pub fn stream<T: StreamTask>(self, task: T) -> Chunks<T> {
        let mut chunks = self.scheduler.stream(task).priority(self.priority);
        chunks.submission.admit_with(self.permit);
        chunks
    }
}
