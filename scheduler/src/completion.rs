//! A task's completion: the shared state in which its results and its outcome wait for its future.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::task::Waker;
use std::time::Instant;

use clotilla_device_actors::Part;
use clotilla_policies::TaskId;
use parking_lot::Mutex;
use smallvec::SmallVec;

use crate::Error;
use crate::admission::Permit;

/// The result of a range of a task's units.
pub(crate) struct Delivery {
    pub(crate) range: Range<u64>,
    /// The index of the device that ran the units.
    pub(crate) device: usize,
    /// When the units were handed to the device.
    pub(crate) started: Instant,
    pub(crate) part: Part,
}

/// Shared by a task's future, the router and the devices. A completion ends once, under its lock: of the
/// last delivery, an error, a timeout and a cancellation, the first wins and the rest are ignored.
pub(crate) struct Completion {
    pub(crate) id: TaskId,
    #[cfg(feature = "metrics")]
    pub(crate) metrics: crate::metrics::TaskMetrics,
    /// Set together with `State::ending`, and read without the lock by running work, to see a cancellation.
    ended: AtomicBool,
    /// The number of live [`CompletionGuard`]s. They are counted here, since an `Arc` around each would be
    /// one more allocation that is freed on another core.
    guards: AtomicUsize,
    /// `None` once the future has taken the outcome. It is boxed so that the future frees it: the router
    /// usually frees the rest of the completion, and glibc lets it free only a small block without waiting
    /// for the lock of the caller's arena.
    state: Mutex<Option<Box<State>>>,
}

struct State {
    /// The number of units whose results have not arrived. The task succeeds when this reaches zero.
    undelivered: u64,
    deliveries: Deliveries,
    ending: Option<Ending>,
    permit: Option<Permit>,
    waker: Option<Waker>,
}

type Deliveries = SmallVec<[Delivery; 1]>;

/// A task's outcome, and when it ended.
pub(crate) type Ending = (Result<(), Error>, Instant);

impl Completion {
    pub(crate) fn new(id: TaskId, units: u64) -> Arc<Self> {
        let state = State {
            undelivered: units,
            deliveries: Deliveries::new(),
            ending: None,
            permit: None,
            waker: None,
        };
        Arc::new(Self {
            id,
            #[cfg(feature = "metrics")]
            metrics: Default::default(),
            ended: AtomicBool::new(false),
            guards: AtomicUsize::new(0),
            state: Mutex::new(Some(Box::new(state))),
        })
    }

    /// Holds the task's admission permit until the task ends, whether or not its future is polled again.
    /// A second permit adds to the first.
    pub(crate) fn hold_permit(&self, permit: Permit) {
        if let Some(state) = self.state.lock().as_mut().filter(|state| state.ending.is_none()) {
            match &mut state.permit {
                Some(held) => held.absorb(permit),
                none => *none = Some(permit),
            }
        }
    }

    /// Runs `access` on the task's permit. `None` if the task has ended, or has not been admitted.
    pub(crate) fn with_permit<T>(&self, access: impl FnOnce(&mut Permit) -> T) -> Option<T> {
        self.state.lock().as_mut().filter(|state| state.ending.is_none())?.permit.as_mut().map(access)
    }

    /// Sets the number of units of a task that had not been planned when it was submitted.
    pub(crate) fn expect_units(&self, units: u64) {
        self.state.lock().iter_mut().for_each(|state| state.undelivered = units);
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.ended.load(Ordering::Acquire)
    }

    /// Adds a result. The one that leaves no unit undelivered ends the task successfully.
    pub(crate) fn deliver(&self, delivery: Delivery) {
        self.update(|state| {
            state.undelivered -= delivery.range.end - delivery.range.start;
            state.deliveries.push(delivery);
            (state.undelivered == 0).then_some(Ok(()))
        });
    }

    pub(crate) fn end(&self, result: Result<(), Error>) {
        self.update(|_| Some(result));
    }

    /// Takes the deliveries so far and, once only, the outcome. Until then `waker` is registered under the
    /// same lock as updates take, so no wake-up is missed.
    pub(crate) fn take(&self, waker: &Waker) -> (Deliveries, Option<Ending>) {
        let mut guard = self.state.lock();
        if let Some(last) = guard.take_if(|state| state.ending.is_some()) {
            return (last.deliveries, last.ending);
        }
        let Some(state) = guard.as_mut() else { return Default::default() };
        state.waker = Some(waker.clone());
        (std::mem::take(&mut state.deliveries), None)
    }

    /// Applies `change`, unless the task has ended, and wakes the future. A result from `change` ends the
    /// task.
    fn update(&self, change: impl FnOnce(&mut State) -> Option<Result<(), Error>>) {
        let mut guard = self.state.lock();
        let Some(state) = guard.as_mut().filter(|state| state.ending.is_none()) else { return };
        if let Some(result) = change(state) {
            // The permit is released under the lock, so that a caller who sees the end can be admitted
            // again at once.
            let now = Instant::now();
            state.permit.iter_mut().for_each(|permit| permit.release(now));
            state.ending = Some((result, now));
            self.ended.store(true, Ordering::Release);
        }
        let waker = state.waker.take();
        drop(guard);
        waker.into_iter().for_each(Waker::wake);
    }
}

/// The router's obligation to end a task. If the router stops, or never gets the request, dropping the last
/// guard ends the task with [`Error::ShutDown`], so that no future waits for ever.
pub(crate) struct CompletionGuard(pub(crate) Arc<Completion>);

impl CompletionGuard {
    pub(crate) fn new(completion: &Arc<Completion>) -> Self {
        completion.guards.fetch_add(1, Ordering::Relaxed);
        Self(completion.clone())
    }
}

impl Clone for CompletionGuard {
    fn clone(&self) -> Self {
        Self::new(&self.0)
    }
}

impl Drop for CompletionGuard {
    fn drop(&mut self) {
        if self.0.guards.fetch_sub(1, Ordering::AcqRel) == 1 && !self.0.has_ended() {
            self.0.end(Err(Error::ShutDown));
        }
    }
}
