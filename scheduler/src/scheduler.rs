use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread::JoinHandle;

use crate::tasks::task_names;
use clotilla_device_actors::opencl::guard_exit;
use clotilla_policies::config::{Routing, Settings};
use futures::FutureExt;
use futures::channel::oneshot;
use parking_lot::Mutex;
use tokio::sync::TryAcquireError;

use crate::admission::Admission;
use crate::offers::{Fleet, Placement};
use crate::router::{Inbox, Request};
use crate::runtime::{self, Sources};
use crate::spin::{self, Pace};
use crate::{
    AdoptedQueue, Chunks, Config, DeviceInfo, DeviceProblem, Error, Policy, Snapshot, StreamTask, Submit,
    Task, TrySubmitError,
};

/// A pool of devices that runs tasks. Clones are cheap, and are the same pool.
///
/// It stops in the background once its last clone and its last future are dropped;
/// [`shutdown`](Self::shutdown) also waits for that.
#[derive(Clone)]
pub struct Scheduler(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    router: Arc<Inbox<Request>>,
    pub(crate) admission: Admission,
    pub(crate) fleet: Arc<Fleet>,
    pub(crate) devices: Vec<DeviceInfo>,
    /// Only where a caller may stay awake.
    pub(crate) pace: Option<Pace>,
    problems: Vec<DeviceProblem>,
    next_task: AtomicU64,
    joined: futures::future::Shared<oneshot::Receiver<()>>,
    thread: Mutex<Option<JoinHandle<()>>>,
}

impl Shared {
    pub(crate) fn send(&self, request: Request) {
        self.router.send(request);
    }

    pub(crate) fn task_id(&self) -> u64 {
        self.next_task.fetch_add(1, Ordering::Relaxed)
    }

    async fn ask<T>(&self, request: impl FnOnce(oneshot::Sender<T>) -> Request) -> Result<T, Error> {
        let (reply, answer) = oneshot::channel();
        self.send(request(reply));
        answer.await.map_err(|_| Error::ShutDown)
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        self.send(Request::Abort);
    }
}

/// What becomes of admitted work at [`Scheduler::shutdown`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Shutdown {
    /// It is finished. Only a stream that nobody reads, or a future that nobody has begun to poll,
    /// is given up, after five seconds.
    Drain,
    /// It is stopped, and its futures give [`Error::ShutDown`].
    Abort,
}

/// Sets up a [`Scheduler`].
#[derive(Default)]
#[must_use]
pub struct SchedulerBuilder {
    config: Config,
    sources: Sources,
}

impl SchedulerBuilder {
    /// Replaces the default configuration.
    pub fn config(mut self, config: Config) -> Self {
        self.config = config;
        self
    }

    /// Uses the device of the application's own queue, in the application's context, so that tasks
    /// can use its [`SharedBuffer`](crate::SharedBuffer)s.
    ///
    /// It takes the place and the id of the same device as discovery finds it. Each call adds a
    /// queue, and the configuration's filter applies to them too.
    pub fn adopt(mut self, queue: AdoptedQueue) -> Self {
        self.sources.adopted.push(queue.into_inner());
        self
    }

    /// Looks for no OpenCL devices, which leaves the adopted ones and the host.
    pub fn without_discovery(mut self) -> Self {
        self.sources.skip_discovery = true;
        self
    }

    /// Changes the discovered devices, the host last among them, before they are filtered.
    #[cfg(feature = "testing")]
    #[doc(hidden)]
    pub fn with_backends(
        mut self,
        hook: impl FnOnce(&mut Vec<crate::testing::Backend>) + Send + 'static,
    ) -> Self {
        self.sources.hook = Some(Box::new(hook));
        self
    }

    /// Finds the devices, and starts each one with its context and queues.
    ///
    /// A missing or broken driver is no error: see [`Scheduler::problems`].
    ///
    /// # Errors
    /// [`Error::Input`] if the configuration is wrong or leaves no device, and [`Error::Start`] if
    /// none of those that it leaves works.
    pub async fn start(self) -> Result<Scheduler, Error> {
        guard_exit();
        let settings = Settings::new(self.config)?;
        let admission = Admission::new(settings.queued_tasks, settings.queued_bytes);
        let (started, thread) = runtime::start(settings, self.sources).await?;
        Ok(Scheduler(Arc::new(Shared {
            router: started.router,
            admission,
            devices: started.fleet.backends.iter().map(|backend| backend.capabilities.info()).collect(),
            pace: spin::is_affordable(&started.fleet.backends).then(Pace::default),
            fleet: started.fleet,
            problems: started.problems,
            next_task: AtomicU64::new(0),
            joined: started.joined.shared(),
            thread: Mutex::new(Some(thread)),
        })))
    }
}

impl Scheduler {
    /// A builder with the default configuration.
    pub fn builder() -> SchedulerBuilder {
        SchedulerBuilder::default()
    }

    /// The devices in use: the OpenCL ones in their drivers' order, and then the host.
    pub fn devices(&self) -> &[DeviceInfo] {
        &self.0.devices
    }

    /// The drivers and devices that could not be used at the start, and why.
    pub fn problems(&self) -> &[DeviceProblem] {
        &self.0.problems
    }

    /// Runs `task`. The future waits for room when it is first polled.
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
        Submit::new(self, &task)
    }

    /// As [`submit`](Self::submit), but takes the room now.
    ///
    /// # Errors
    /// Hands the task back if there is no room. A task that is wrong fails in its future.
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
        let mut submit = Submit::new(self, &task);
        submit.flight.admit_now().map(|()| submit).map_err(|error| refusal(&error, task))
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
        Chunks::new(self, &task)
    }

    /// As [`stream`](Self::stream), but takes the room now.
    ///
    /// # Errors
    /// Hands the task back if there is no room. A task that is wrong fails in its stream.
    pub fn try_stream<T: StreamTask>(&self, task: T) -> Result<Chunks<T>, TrySubmitError<T>> {
        let mut chunks = Chunks::new(self, &task);
        chunks.flight.admit_now().map(|()| chunks).map_err(|error| refusal(&error, task))
    }

    /// Builds the kernels that tasks like `task` would come to use, and waits for them.
    ///
    /// This is never needed. It moves the wait to a time of your choosing, such as the start of a
    /// service. A task that no built kernel would speed up returns at once.
    ///
    /// # Errors
    /// If the task is wrong or has no device. A failed build shows only when the task is run.
    pub fn prepare<T: Task>(&self, task: &T) -> impl Future<Output = Result<(), Error>> + Send + use<T> {
        self.build_for(task, true)
    }

    /// As [`prepare`](Self::prepare), for a task that is to run only once. If the host would finish it
    /// within moments, nothing is built.
    ///
    /// # Errors
    /// As for [`prepare`](Self::prepare).
    pub fn prepare_once<T: Task>(&self, task: &T) -> impl Future<Output = Result<(), Error>> + Send + use<T> {
        self.build_for(task, false)
    }

    fn build_for<T: Task>(
        &self,
        task: &T,
        repeated: bool,
    ) -> impl Future<Output = Result<(), Error>> + Send + use<T> {
        let (shared, job, span) =
            (self.0.clone(), task.plan().map(|plan| plan.job), tracing::Span::current());
        async move {
            let job = job?;
            if job.profile().units == 0 {
                return Ok(());
            }
            let task = shared.fleet.task(&*job, &Placement::default(), false)?;
            shared.ask(|reply| Request::Prepare { job, task, repeated, span, reply }).await
        }
    }

    /// The code that `task` would run on each device that can run it: OpenCL C, or for the host a
    /// listing of instructions. It is for reading, and changes between releases.
    ///
    /// # Errors
    /// If the task is wrong.
    pub fn kernels<T: Task>(&self, task: &T) -> Result<Vec<(&DeviceInfo, String)>, Error> {
        let job = task.plan()?.job;
        let devices = self.0.devices.iter().zip(&self.0.fleet.backends);
        let able = devices.filter(|(_, backend)| job.shape(&backend.capabilities).is_ok());
        Ok(able.filter_map(|(device, backend)| Some((device, job.listing(&backend.capabilities)?))).collect())
    }

    /// Changes the policy and its rules, for waiting work too. Nothing is lost: a task that the new
    /// rules would leave no device keeps the old ones.
    ///
    /// # Errors
    /// If the policy is wrong for these devices. The old one then goes on.
    pub fn set_policy(&self, policy: impl Into<Policy>) -> Result<(), Error> {
        let routing = Routing::new(&policy.into(), &self.0.fleet.devices, &task_names())?;
        if self.0.router.send(Request::SetRouting(routing)) { Ok(()) } else { Err(Error::ShutDown) }
    }

    /// The queue and each device, as they are now.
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

    /// Stops admitting tasks at once, for every clone, and ends admitted ones as `how` says. A
    /// drain can be hurried by a later abort.
    ///
    /// The future ends when every thread has been joined, except any that is stuck in a driver.
    pub fn shutdown(&self, how: Shutdown) -> impl Future<Output = ()> + Send + use<> {
        self.0.admission.close();
        self.0.send(match how {
            Shutdown::Drain => Request::Drain(self.0.admission.clone()),
            Shutdown::Abort => Request::Abort,
        });
        let shared = self.0.clone();
        async move {
            let _ = shared.joined.clone().await;
            // It has nothing left to do but return.
            shared.thread.lock().take().map(JoinHandle::join);
        }
    }
}

fn refusal<T>(error: &TryAcquireError, task: T) -> TrySubmitError<T> {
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

impl fmt::Debug for SchedulerBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SchedulerBuilder").field("config", &self.config).finish_non_exhaustive()
    }
}
