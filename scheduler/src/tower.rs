//! The scheduler as a [tower](https://docs.rs/tower) service. It needs the feature `tower`.
//!
//! ```
//! use clotilla::tower::TaskService;
//! use clotilla::{Dot, Priority, Scheduler};
//! use tower::{Service, ServiceExt};
//!
//! # futures::executor::block_on(async {
//! # let scheduler = Scheduler::builder().start().await?;
//! let mut service = TaskService::new(scheduler.tenant("lab-a")).priority(Priority::High);
//! assert_eq!(service.ready().await?.call(Dot::new([2.0], [3.0])).await?, 6.0);
//! # Ok::<(), clotilla::Error>(()) }).unwrap();
//! ```

use std::fmt;
use std::marker::PhantomData;
use std::task::{Context, Poll, ready};

use futures::FutureExt;
use tower_service::Service;

use crate::reserve::{Reservation, Reserve};
use crate::{Error, Priority, Scheduler, Submit, Task};

/// A service that runs tasks of the type `T` for one tenant, and is ready when the queue has room.
///
/// `poll_ready` [reserves](Scheduler::reserve) a place in the queue, which the service holds until its next
/// `call` or until it is dropped. It fails only if the scheduler has shut down. A clone starts with no place.
/// A `call` to a service that is not ready waits for room in its future, as [`Scheduler::submit`] does.
pub struct TaskService<T> {
    scheduler: Scheduler,
    priority: Priority,
    readiness: Readiness,
    /// With one type of request, the compiler can infer it for `poll_ready` and for layers.
    request: PhantomData<fn(T)>,
}

#[derive(Debug, Default)]
enum Readiness {
    #[default]
    Idle,
    Waiting(Reserve),
    Ready(Reservation),
}

impl<T: Task> TaskService<T> {
    /// A service whose tasks count as those of this handle's [tenant](Scheduler::tenant).
    pub fn new(scheduler: Scheduler) -> Self {
        Self { scheduler, priority: Priority::default(), readiness: Readiness::Idle, request: PhantomData }
    }

    /// Sets the priority of the service's tasks, and of its later waits for room.
    #[must_use]
    pub fn priority(self, priority: Priority) -> Self {
        Self { priority, ..self }
    }
}

impl<T: Task> Service<T> for TaskService<T> {
    type Response = T::Output;
    type Error = Error;
    type Future = Submit<T>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), Error>> {
        if matches!(self.readiness, Readiness::Idle) {
            self.readiness = Readiness::Waiting(self.scheduler.reserve().priority(self.priority));
        }
        if let Readiness::Waiting(reserve) = &mut self.readiness {
            self.readiness = Readiness::Ready(ready!(reserve.poll_unpin(context))?);
        }
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, task: T) -> Submit<T> {
        let submit = match std::mem::take(&mut self.readiness) {
            Readiness::Ready(reservation) => reservation.submit(task),
            Readiness::Idle | Readiness::Waiting(_) => self.scheduler.submit(task),
        };
        submit.priority(self.priority)
    }
}

impl<T: Task> Clone for TaskService<T> {
    fn clone(&self) -> Self {
        Self::new(self.scheduler.clone()).priority(self.priority)
    }
}

impl<T> fmt::Debug for TaskService<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TaskService")
            .field("scheduler", &self.scheduler)
            .field("priority", &self.priority)
            .field("is_ready", &matches!(self.readiness, Readiness::Ready(_)))
            .finish()
    }
}
