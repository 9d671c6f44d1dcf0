//! One life of a device, from its start until it is stopped or set aside.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::task::Waker;
use std::time::Duration;

use futures::FutureExt;
use futures::channel::oneshot;
use futures::future::{Either, Shared, select};
use parking_lot::Mutex;

use crate::memory::Pool;
use crate::resident::Shelf;
use crate::{
    Capabilities, Command, Data, DeviceProblem, Done, Event, Job, JobError, Order, Owner, Threads, host,
    opencl,
};

/// What a scheduler's devices have in common.
#[derive(Clone, Debug)]
pub struct Environment {
    /// Where their threads are listed.
    pub threads: Threads,
    /// Whose resident data they make.
    pub owner: Owner,
    /// The cap of each device's pool of host memory.
    pub pooled_bytes: u64,
    /// How long a busy device may go without progress.
    pub timeout: Duration,
    /// Where built kernels are kept, if anywhere.
    pub cache: Option<PathBuf>,
}

/// A device that can be started, and started again.
#[derive(Clone, Debug)]
pub struct Backend {
    /// What it is.
    pub capabilities: Capabilities,
    /// The bytes of its memory that it may use.
    pub memory_limit: u64,
    pub(crate) opencl: Option<opencl::DeviceId>,
    pub(crate) adopted: Option<opencl::Queue>,
    #[cfg(feature = "testing")]
    pub(crate) faults: Option<crate::testing::Faults>,
}

/// A started device, for [`DeviceActor::start`](crate::DeviceActor::start).
pub struct Opened {
    pub(crate) engine: Box<dyn Engine>,
    pub(crate) link: Arc<Link>,
}

impl Backend {
    pub(crate) fn new(capabilities: Capabilities, opencl: Option<opencl::DeviceId>) -> Self {
        Self {
            memory_limit: capabilities.memory.unwrap_or(u64::MAX),
            capabilities,
            opencl,
            adopted: None,
            #[cfg(feature = "testing")]
            faults: None,
        }
    }

    /// The host device, with every core that this process may use.
    pub fn host() -> Self {
        Self::new(host::capabilities(), None)
    }

    /// Whether it is on the application's own queue.
    pub fn is_adopted(&self) -> bool {
        self.adopted.is_some()
    }

    /// Creates the device's threads, context and queues, and checks that they work.
    ///
    /// Must be awaited inside an actix `System`, whose timer bounds the wait.
    pub async fn open(&self, environment: &Environment) -> Result<Opened, DeviceProblem> {
        // A driver may be slow to start on a machine that is busy, however short the timeout.
        let patience = environment.timeout.max(Duration::from_secs(30));
        let link = Arc::new(Link::new(self, environment));
        let (ready, is_ready) = oneshot::channel();
        let engine = link.injected_start().and_then(|()| match self.opencl {
            Some(device) => opencl::start(self, device, environment, link.clone(), ready),
            None => host::start(&self.capabilities, environment, link.clone(), ready),
        });
        let cause = match engine {
            Err(cause) => cause,
            Ok(engine) => match actix::clock::timeout(patience, is_ready).await {
                Ok(Ok(Ok(()))) => return Ok(Opened { engine, link }),
                Ok(Ok(Err(cause))) => cause,
                Ok(Err(_)) => "it panicked while starting".into(),
                Err(_) => {
                    environment.threads.abandon(&link.thread_prefix);
                    format!("it did not start within {patience:?}")
                }
            },
        };
        Err(DeviceProblem::of_device(&self.capabilities, cause))
    }
}

pub(crate) type Ready = oneshot::Sender<Result<(), String>>;

/// Hears whether a device has given some data a host copy.
pub(crate) type Fetched = oneshot::Sender<Result<(), JobError>>;

/// The threads of a started device. Dropping it tells them to end.
pub(crate) trait Engine {
    fn run(&self, orders: Vec<Order>);
    fn build(&self, job: Arc<dyn Job>, span: tracing::Span);
    fn fetch(&self, _data: Data, _reply: Fetched) {}
    /// Looks for cancelled orders now, not at their next event.
    fn nudge(&self) {}
}

/// Counts that go on across a device's restarts.
#[derive(Default)]
pub(crate) struct Totals {
    pub(crate) uploaded_bytes: AtomicU64,
    pub(crate) downloaded_bytes: AtomicU64,
    pub(crate) evictions: AtomicU64,
}

/// While it lives, the device waits for something slow that is no fault of its own.
pub(crate) struct Patience<'a>(&'a Link);

impl Drop for Patience<'_> {
    fn drop(&mut self) {
        self.0.tick();
        self.0.slow_waits.fetch_sub(1, Ordering::Relaxed);
    }
}

/// What an engine's threads share with its actor.
pub(crate) struct Link {
    pub(crate) device: Arc<str>,
    pub(crate) owner: Owner,
    pub(crate) pool: Pool,
    pub(crate) shelf: Shelf,
    pub(crate) totals: Totals,
    /// Whether a run waits for device memory.
    pub(crate) starved: AtomicBool,
    /// Wakes the worker of an OpenCL device.
    pub(crate) waker: OnceLock<Waker>,
    pub(crate) thread_prefix: String,
    /// Orders, builds and fetches that were sent and have not ended.
    pub(crate) outstanding: AtomicU64,
    /// Builds, and waits for another device or for the application.
    pub(crate) slow_waits: AtomicU64,
    /// Counts anything that shows the device to be alive.
    pub(crate) progress: AtomicU64,
    pub(crate) device_bytes: AtomicU64,
    retired: AtomicBool,
    /// A channel that closes on retirement.
    retirement: (Mutex<Option<oneshot::Sender<()>>>, Shared<oneshot::Receiver<()>>),
    pub(crate) sink: OnceLock<crate::Tell>,
    pub(crate) actor: OnceLock<actix::WeakRecipient<Command>>,
    #[cfg(feature = "testing")]
    faults: Option<crate::testing::Faults>,
}

impl Link {
    fn new(backend: &Backend, environment: &Environment) -> Self {
        let (retiring, retired) = oneshot::channel();
        Self {
            device: backend.capabilities.id.as_str().into(),
            owner: environment.owner,
            pool: Pool::new(environment.pooled_bytes),
            shelf: Shelf::default(),
            totals: Totals::default(),
            starved: AtomicBool::new(false),
            waker: OnceLock::new(),
            thread_prefix: format!("clotilla-{}/", backend.capabilities.id),
            outstanding: AtomicU64::new(0),
            slow_waits: AtomicU64::new(0),
            progress: AtomicU64::new(0),
            device_bytes: AtomicU64::new(0),
            retired: AtomicBool::new(false),
            retirement: (Mutex::new(Some(retiring)), retired.shared()),
            sink: OnceLock::new(),
            actor: OnceLock::new(),
            #[cfg(feature = "testing")]
            faults: backend.faults.clone(),
        }
    }

    pub(crate) fn tick(&self) {
        self.progress.fetch_add(1, Ordering::Relaxed);
    }

    pub(crate) fn wake(&self) {
        self.waker.get().into_iter().for_each(Waker::wake_by_ref);
    }

    pub(crate) fn memory_freed(&self) {
        if self.starved.load(Ordering::SeqCst) {
            self.wake();
        }
    }

    pub(crate) fn patience(&self) -> Patience<'_> {
        self.slow_waits.fetch_add(1, Ordering::Relaxed);
        Patience(self)
    }

    /// Asks the device to give `data` a host copy, through its actor so that a stall is noticed.
    /// There is no answer if this life of the device ends first.
    pub(crate) async fn ask_for(&self, data: Data) -> Option<Result<(), JobError>> {
        let (reply, answer) = oneshot::channel();
        self.actor.get()?.upgrade()?.do_send(Command::Fetch(data, reply));
        match select(answer, self.retirement.1.clone()).await {
            Either::Left((answer, _)) => answer.ok(),
            Either::Right(_) => None,
        }
    }

    pub(crate) fn fetched(&self, reply: Fetched, result: Result<(), JobError>) {
        if let Err(JobError::Device(cause)) = result {
            return self.fail(cause);
        }
        self.tick();
        self.outstanding.fetch_sub(1, Ordering::Relaxed);
        let _ = reply.send(result);
    }

    /// Ends this life of the device. Returns whether this call was the first.
    pub(crate) fn retire(&self) -> bool {
        let first = !self.retired.swap(true, Ordering::AcqRel);
        self.retirement.0.lock().take();
        first
    }

    pub(crate) fn is_retired(&self) -> bool {
        self.retired.load(Ordering::Acquire)
    }

    pub(crate) fn fail(&self, cause: String) {
        if self.retire() {
            self.send(Event::Lost(cause));
        }
    }

    /// Ends an order, which was cancelled if there is no `result`.
    pub(crate) fn end(&self, order: Order, result: Option<Result<Done, JobError>>) {
        if let Some(Err(JobError::Device(cause))) = result {
            return self.fail(cause);
        }
        // The router takes back what a retired device held, unless it has a result to give.
        if self.is_retired() && !matches!(result, Some(Ok(_))) {
            return;
        }
        let id = order.id;
        self.tick();
        self.outstanding.fetch_sub(1, Ordering::Relaxed);
        if let Some(ending) = order.settle(result) {
            self.send(Event::Ended(id, ending));
        }
    }

    pub(crate) fn built(&self, key: u128, result: Result<(), JobError>) {
        if let Err(JobError::Device(cause)) = result {
            return self.fail(cause);
        }
        self.tick();
        self.slow_waits.fetch_sub(1, Ordering::Relaxed);
        self.outstanding.fetch_sub(1, Ordering::Relaxed);
        if !self.is_retired() {
            self.send(Event::Built(key, result));
        }
    }

    fn send(&self, event: Event) {
        if let Some(sink) = self.sink.get() {
            sink(event);
        }
    }

    /// Runs an engine's own code, in which a panic is a fault of the device.
    pub(crate) fn guard<T>(&self, run: impl FnOnce() -> T) -> Option<T> {
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(run));
        outcome
            .map_err(|payload| self.fail(format!("it panicked: {}", crate::error::panic_message(&*payload))))
            .ok()
    }
}

#[cfg(not(feature = "testing"))]
impl Link {
    fn injected_start(&self) -> Result<(), String> {
        Ok(())
    }

    pub(crate) fn injected(&self, _order: &Order) -> Result<(), JobError> {
        Ok(())
    }
}

#[cfg(feature = "testing")]
impl Link {
    fn injected_start(&self) -> Result<(), String> {
        self.faults.as_ref().map_or(Ok(()), crate::testing::Faults::on_start)
    }

    pub(crate) fn injected(&self, order: &Order) -> Result<(), JobError> {
        self.faults.as_ref().map_or(Ok(()), |faults| faults.on_order(order))
    }
}
