//! Building a task's kernels ahead of time, and listing their code.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::Poll;

use clotilla_device_actors::Job;
use clotilla_policies::{DeviceSet, Ticket};

use crate::completion::{Completion, CompletionGuard};
use crate::inner::SchedulerInner;
use crate::offers::Placement;
use crate::router::{PendingPrepare, Request};
use crate::submit::Source;
use crate::{DeviceInfo, Error, InputError, Scheduler, Task};

/// A caller's wait for builds. Dropping it drops those that have not started.
struct Preparation {
    scheduler: Arc<SchedulerInner>,
    ticket: Ticket,
    completion: Arc<Completion>,
}

impl Drop for Preparation {
    fn drop(&mut self) {
        if self.scheduler.check_process().is_err() {
            return;
        }
        self.completion.end(Ok(()));
        self.scheduler.planning.remove(self.ticket);
        self.scheduler.send(Request::DropPrepares);
    }
}

impl Scheduler {
    /// Builds the kernels that tasks like `task` would come to use, and waits for them.
    ///
    /// Calling this is optional. It moves the wait for the compiler to a time of your choosing, such as the
    /// start of a service. For a task that no built kernel would speed up, it returns at once.
    ///
    /// # Errors
    /// If the task is wrong or has no device. A failed build shows only when the task is run.
    pub fn prepare<T: Task>(&self, task: &T) -> impl Future<Output = Result<(), Error>> + Send + use<T> {
        self.build_for(task, true)
    }

    /// Like [`prepare`](Self::prepare), for a task that is to run only once. If the host would finish the
    /// task within moments, nothing is built.
    ///
    /// # Errors
    /// If the task is wrong or has no device. A failed build shows only when the task is run.
    pub fn prepare_once<T: Task>(&self, task: &T) -> impl Future<Output = Result<(), Error>> + Send + use<T> {
        self.build_for(task, false)
    }

    fn build_for<T: Task>(
        &self,
        task: &T,
        repeated: bool,
    ) -> impl Future<Output = Result<(), Error>> + Send + use<T> {
        let (scheduler, span) = (self.inner.clone(), tracing::Span::current());
        let placement = Placement { tenant: self.tenant.id, ..Placement::default() };
        let source = Source::of(task);
        async move {
            scheduler.check_process()?;
            let ticket = placement.ticket(scheduler.task_id());
            let waiting = Preparation {
                scheduler: scheduler.clone(),
                ticket,
                completion: Completion::new(ticket.task, 0),
            };
            let guard = CompletionGuard::new(&waiting.completion);
            let send = move |job: Result<Arc<dyn Job>, InputError>| {
                let planned = job.map_err(Error::from).and_then(|job| {
                    let has_units = job.profile().units > 0;
                    Ok((has_units.then(|| scheduler.pool.task(&*job, &placement, false)).transpose()?, job))
                });
                match planned {
                    Ok((Some(task), job)) => {
                        let pending =
                            PendingPrepare { ticket, job, span, guard, devices: DeviceSet::default() };
                        scheduler.send(Request::Prepare { pending: Box::new(pending), task, repeated });
                    }
                    nothing_to_build => guard.0.end(nothing_to_build.map(drop)),
                }
            };
            match source {
                Source::Planned(job) => send(job),
                Source::Unplanned(_, plan) => {
                    waiting.scheduler.planning.push(ticket, &waiting.completion, Box::new(|| send(plan())));
                }
            }
            poll_fn(|context| {
                waiting.completion.take(context.waker()).1.map_or(Poll::Pending, |end| Poll::Ready(end.0))
            })
            .await
        }
    }

    /// The code that `task` would run on each device that can run it: OpenCL C, or for the host a
    /// listing of instructions. It is for reading, and changes between releases.
    ///
    /// # Errors
    /// If the task is wrong.
    pub fn kernels<T: Task>(&self, task: &T) -> Result<Vec<(&DeviceInfo, String)>, Error> {
        let job = task.plan()?.job;
        let devices = self.inner.devices.iter().zip(&self.inner.pool.backends);
        let able = devices.filter(|(_, backend)| job.shape(&backend.capabilities).is_ok());
        Ok(able.filter_map(|(device, backend)| Some((device, job.listing(&backend.capabilities)?))).collect())
    }
}
