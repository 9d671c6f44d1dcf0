//! The [`Scheduler`] handle: submitting tasks and taking snapshots.

use std::fmt;
use std::sync::Arc;

use crate::admission::{Denied, Tenant};
use crate::inner::SchedulerInner;
use crate::router::Request;
use crate::{Chunks, DeviceInfo, DeviceProblem, Error, Snapshot, StreamTask, Submit, Task, TrySubmitError};

/// A pool of devices that runs tasks. Clones are cheap, and are the same pool.
///
/// A scheduler stops in the background once its last clone and its last future are dropped.
/// [`shutdown`](Self::shutdown) stops it sooner, and waits until it has stopped.
#[derive(Clone)]
pub struct Scheduler {
    pub(crate) inner: Arc<SchedulerInner>,
    pub(crate) tenant: Arc<Tenant>,
}

impl Scheduler {
    /// The devices in use: the OpenCL ones in their drivers' order, and then the host.
    pub fn devices(&self) -> &[DeviceInfo] {
        &self.inner.devices
    }

    /// The drivers and devices that could not be used at the start, and why, and the words in the
    /// configuration that named no device.
    pub fn problems(&self) -> &[DeviceProblem] {
        &self.inner.problems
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
        Submit::new(&self.inner, &self.tenant, &task)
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
        let mut submit = Submit::new(&self.inner, &self.tenant, &task);
        submit.submission.try_admit().map(|()| submit).map_err(|denied| try_submit_error(denied, task))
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
        Chunks::new(&self.inner, &self.tenant, &task)
    }

    /// Like [`stream`](Self::stream), but admits the task now or refuses it.
    ///
    /// # Errors
    /// Hands the task back if the queue is full or the scheduler has shut down. An invalid task fails in
    /// its stream instead.
    pub fn try_stream<T: StreamTask>(&self, task: T) -> Result<Chunks<T>, TrySubmitError<T>> {
        let mut chunks = Chunks::new(&self.inner, &self.tenant, &task);
        chunks.submission.try_admit().map(|()| chunks).map_err(|denied| try_submit_error(denied, task))
    }

    /// The current state of the queue and of each device.
    ///
    /// # Errors
    /// If the scheduler has shut down.
    pub fn snapshot(&self) -> impl Future<Output = Result<Snapshot, Error>> + Send + use<> {
        let shared = self.inner.clone();
        async move { shared.ask(Request::Snapshot).await }
    }
}

fn try_submit_error<T>(denied: Denied, task: T) -> TrySubmitError<T> {
    match denied {
        Denied::Full(_) => TrySubmitError::Full(task),
        Denied::ShutDown => TrySubmitError::ShutDown(task),
    }
}

impl fmt::Debug for Scheduler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let devices: Vec<_> = self.devices().iter().map(DeviceInfo::id).collect();
        f.debug_struct("Scheduler")
            .field("devices", &devices)
            .field("tenant", &self.tenant.name)
            .finish_non_exhaustive()
    }
}
