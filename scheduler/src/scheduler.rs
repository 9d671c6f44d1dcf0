//! The [`Scheduler`] handle: submitting tasks, changing the policy and taking snapshots.

use std::fmt;
use std::sync::Arc;

use clotilla_policies::config::Routing;
use tokio::sync::TryAcquireError;

use crate::inner::SchedulerInner;
use crate::router::Request;
use crate::tasks::task_names;
use crate::{
    Chunks, DeviceInfo, DeviceProblem, Error, Policy, Snapshot, StreamTask, Submit, Task, TrySubmitError,
};

/// A pool of devices that runs tasks. Clones are cheap, and are the same pool.
///
/// A scheduler stops in the background once its last clone and its last future are dropped.
/// [`shutdown`](Self::shutdown) stops it sooner, and waits until it has stopped.
#[derive(Clone)]
pub struct Scheduler(pub(crate) Arc<SchedulerInner>);

impl Scheduler {
    /// The devices in use: the OpenCL ones in their drivers' order, and then the host.
    pub fn devices(&self) -> &[DeviceInfo] {
        &self.0.devices
    }

    /// The drivers and devices that could not be used at the start, and why.
    pub fn problems(&self) -> &[DeviceProblem] {
        &self.0.problems
    }

    /// Runs `task`. When the future is first polled, it waits until the queue has room for the task.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # use clotilla::{Dot, Priority, Scheduler};
    /// # futures::executor::block_on(async {
    /// # let scheduler = Scheduler::builder().start().await?;
    /// let task = scheduler.submit(Dot::new([1.0, 2.0], [3.0, 4.0]));
    /// let urgent = task.priority(Priority::High).timeout(Duration::from_secs(60));
    /// let (product, report) = urgent.with_report().await?;
    /// assert_eq!(product, 11.0);
    /// println!("{} ran it after {:?}", report.shares()[0].device().id(), report.waited());
    /// # Ok::<(), clotilla::Error>(()) }).unwrap();
    /// ```
    pub fn submit<T: Task>(&self, task: T) -> Submit<T> {
        Submit::new(&self.0, &task)
    }

    /// Like [`submit`](Self::submit), but admits the task now or refuses it.
    ///
    /// # Errors
    /// Hands the task back if the queue is full or the scheduler has shut down. An invalid task fails in
    /// its future instead.
    ///
    /// ```
    /// # use clotilla::{Config, Dot, Scheduler};
    /// # futures::executor::block_on(async {
    /// let scheduler = Scheduler::builder().config(Config::default().queued_tasks(1)).start().await?;
    /// let first = scheduler.try_submit(Dot::new([2.0], [3.0]))?;
    /// let refused = scheduler.try_submit(Dot::new([4.0], [5.0])).unwrap_err().into_task();
    /// assert_eq!(first.await?, 6.0);
    /// assert_eq!(scheduler.submit(refused).await?, 20.0);
    /// # Ok::<(), Box<dyn std::error::Error>>(()) }).unwrap();
    /// ```
    pub fn try_submit<T: Task>(&self, task: T) -> Result<Submit<T>, TrySubmitError<T>> {
        let mut submit = Submit::new(&self.0, &task);
        submit.submission.try_admit().map(|()| submit).map_err(|error| try_submit_error(&error, task))
    }

    /// Runs `task` and yields its result in order, a chunk at a time, in bounded memory.
    ///
    /// A slow reader slows this task and no other.
    ///
    /// ```
    /// # use clotilla::{Axis, Model, Scheduler, Sweep};
    /// use futures::TryStreamExt;
    /// # futures::executor::block_on(async {
    /// # let scheduler = Scheduler::builder().start().await?;
    /// let decay = Model::builder().parameter("k", 1.0).state("y", 1.0, "-k * y").build()?;
    /// let sweep = Sweep::<f64>::new(decay, 0.0..1.0).vary("k", Axis::linspace(0.1, 5.0, 1000));
    /// let (mut chunks, mut members) = (scheduler.stream(sweep), 0);
    /// while let Some(chunk) = chunks.try_next().await? {
    ///     members += chunk.len();
    /// }
    /// assert_eq!(members, 1000);
    /// # Ok::<(), clotilla::Error>(()) }).unwrap();
    /// ```
    pub fn stream<T: StreamTask>(&self, task: T) -> Chunks<T> {
        Chunks::new(&self.0, &task)
    }

    /// Like [`stream`](Self::stream), but admits the task now or refuses it.
    ///
    /// # Errors
    /// Hands the task back if the queue is full or the scheduler has shut down. An invalid task fails in
    /// its stream instead.
    pub fn try_stream<T: StreamTask>(&self, task: T) -> Result<Chunks<T>, TrySubmitError<T>> {
        let mut chunks = Chunks::new(&self.0, &task);
        chunks.submission.try_admit().map(|()| chunks).map_err(|error| try_submit_error(&error, task))
    }

    /// Changes the policy and its rules, for waiting work too. No task is lost: one that the new rules
    /// would leave with no device keeps the old rules.
    ///
    /// # Errors
    /// If the policy is invalid for this scheduler's devices. The old policy then stays in force.
    pub fn set_policy(&self, policy: impl Into<Policy>) -> Result<(), Error> {
        self.0.check_process()?;
        let routing = Routing::new(&policy.into(), &self.0.pool.devices, &task_names())?;
        if self.0.router.send(Request::SetRouting(routing)) { Ok(()) } else { Err(Error::ShutDown) }
    }

    /// The current state of the queue and of each device.
    ///
    /// # Errors
    /// If the scheduler has shut down.
    pub fn snapshot(&self) -> impl Future<Output = Result<Snapshot, Error>> + Send + use<> {
        let shared = self.0.clone();
        async move {
            let snapshot = shared.ask(Request::Snapshot).await?;
            let (queued_tasks, queued_bytes) = shared.admission.in_use();
            Ok(Snapshot { queued_tasks, queued_bytes, ..snapshot })
        }
    }
}

fn try_submit_error<T>(error: &TryAcquireError, task: T) -> TrySubmitError<T> {
    match error {
        TryAcquireError::NoPermits => TrySubmitError::Full(task),
        TryAcquireError::Closed => TrySubmitError::ShutDown(task),
    }
}

impl fmt::Debug for Scheduler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let devices: Vec<_> = self.devices().iter().map(DeviceInfo::id).collect();
        f.debug_struct("Scheduler").field("devices", &devices).finish_non_exhaustive()
    }
}
