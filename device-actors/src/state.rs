//! The state that a running device's threads share with its actor. Each restart of the device makes a new
//! one.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::task::Waker;

use futures::FutureExt;
use futures::channel::oneshot;
use futures::future::Shared;
use parking_lot::Mutex;

use crate::memory::Pool;
use crate::{Environment, SchedulerId};

/// A device's transfers and evictions. The actor carries them over from one restart to the next.
#[derive(Default)]
pub(crate) struct TransferCounters {
    pub(crate) uploaded_bytes: AtomicU64,
    pub(crate) downloaded_bytes: AtomicU64,
    pub(crate) evictions: AtomicU64,
}

/// While this guard lives, the device waits for something slow that is no fault of its own, and gets a
/// longer stall timeout.
pub(crate) struct SlowWait<'a>(&'a DeviceState);

impl Drop for SlowWait<'_> {
    fn drop(&mut self) {
        self.0.record_progress();
        self.0.slow_waits.fetch_sub(1, Ordering::Relaxed);
    }
}

/// The counters and flags of one run of a device, from its start until it is stopped or fails.
pub(crate) struct DeviceState {
    /// The device's id, such as `gpu:0`.
    pub(crate) device_id: Arc<str>,
    pub(crate) owner: SchedulerId,
    /// Host memory for results and transfers.
    pub(crate) pool: Pool,
    pub(crate) transfers: TransferCounters,
    /// Whether a job is waiting for device memory to be freed.
    pub(crate) waiting_for_memory: AtomicBool,
    /// Wakes the worker thread of an OpenCL device.
    pub(crate) waker: OnceLock<Waker>,
    /// The start of the names of the device's threads, by which stuck ones are found and abandoned.
    pub(crate) thread_prefix: String,
    /// Work orders, builds and fetches that the actor has forwarded and that have not ended.
    pub(crate) outstanding: AtomicU64,
    /// Builds under way, and waits for another device or for the application.
    pub(crate) slow_waits: AtomicU64,
    /// Rises whenever the device shows that it is alive. The actor detects a stall by it.
    pub(crate) progress: AtomicU64,
    /// Bytes of device memory in use.
    pub(crate) device_bytes: AtomicU64,
    /// Whether the worker of a GPU may poll instead of sleeping.
    pub(crate) may_spin: Arc<AtomicBool>,
    /// The most threads that a run's host code may use.
    pub(crate) host_threads: usize,
    stopped: AtomicBool,
    /// Both ends of a channel that closes when the device stops, for futures that must not outwait it.
    stop_channel: (Mutex<Option<oneshot::Sender<()>>>, Shared<oneshot::Receiver<()>>),
    /// Reports a fault, given its cause. It is set once the device has an actor.
    pub(crate) on_failure: OnceLock<Box<dyn Fn(String) + Send + Sync>>,
}

impl DeviceState {
    pub(crate) fn new(device_id: &str, environment: &Environment) -> Self {
        let (stop_sender, stopped) = oneshot::channel();
        Self {
            device_id: device_id.into(),
            owner: environment.owner,
            pool: Pool::new(environment.pooled_bytes),
            transfers: TransferCounters::default(),
            waiting_for_memory: AtomicBool::new(false),
            waker: OnceLock::new(),
            thread_prefix: crate::threads::name_prefix(device_id),
            outstanding: AtomicU64::new(0),
            slow_waits: AtomicU64::new(0),
            progress: AtomicU64::new(0),
            device_bytes: AtomicU64::new(0),
            may_spin: environment.may_spin.clone(),
            host_threads: environment.host_threads,
            stopped: AtomicBool::new(false),
            stop_channel: (Mutex::new(Some(stop_sender)), stopped.shared()),
            on_failure: OnceLock::new(),
        }
    }

    pub(crate) fn record_progress(&self) {
        self.progress.fetch_add(1, Ordering::Relaxed);
    }

    pub(crate) fn wake(&self) {
        self.waker.get().into_iter().for_each(Waker::wake_by_ref);
    }

    /// Wakes the worker if a job waits for memory. That job sets its flag before it tries to allocate, and
    /// this is called after the memory is free, so either the job finds the memory or this call finds the
    /// flag.
    pub(crate) fn memory_freed(&self) {
        if self.waiting_for_memory.load(Ordering::SeqCst) {
            self.wake();
        }
    }

    pub(crate) fn begin_slow_wait(&self) -> SlowWait<'_> {
        self.slow_waits.fetch_add(1, Ordering::Relaxed);
        SlowWait(self)
    }

    /// Marks the device as stopped, which ends its threads. Returns whether this call was the first.
    pub(crate) fn stop(&self) -> bool {
        let first = !self.stopped.swap(true, Ordering::AcqRel);
        self.stop_channel.0.lock().take();
        first
    }

    /// A future that ends when the device stops.
    pub(crate) fn until_stopped(&self) -> Shared<oneshot::Receiver<()>> {
        self.stop_channel.1.clone()
    }

    pub(crate) fn is_stopped(&self) -> bool {
        self.stopped.load(Ordering::Acquire)
    }

    /// Stops the device and reports it lost. Of several threads that see one fault, only the first reports
    /// it.
    pub(crate) fn fail(&self, cause: String) {
        if self.stop()
            && let Some(report) = self.on_failure.get()
        {
            report(cause);
        }
    }

    /// Runs the device's own code, in which a panic is a fault of the device. Returns `None` after a panic.
    pub(crate) fn catch_device_panic<T>(&self, run: impl FnOnce() -> T) -> Option<T> {
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(run));
        outcome
            .map_err(|payload| self.fail(format!("it panicked: {}", crate::error::panic_message(&*payload))))
            .ok()
    }
}
