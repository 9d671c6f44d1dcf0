//! Where a task's results wait for its future.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::task::Waker;
use std::time::Instant;

use clotilla_device_actors::{Part, Recipients};
use clotilla_policies::TaskId;
use parking_lot::Mutex;
use smallvec::SmallVec;

use crate::Error;
use crate::admission::Permit;

/// The result of some units.
pub(crate) struct Delivery {
    pub(crate) range: Range<u64>,
    pub(crate) device: usize,
    /// When they were handed to the device.
    pub(crate) started: Instant,
    pub(crate) part: Part,
}

/// Shared by a task's future, the router and the devices. It ends once: the first to end it wins.
pub(crate) struct Ticket {
    pub(crate) id: TaskId,
    /// Set with `State::ending`, and read without the lock by running work.
    ended: AtomicBool,
    /// Counted here, since an `Arc` around each [`Promise`] is one more allocation freed on another core.
    promises: AtomicUsize,
    /// The future frees this when it takes the ending. The router usually frees the rest, and glibc
    /// lets it free only a small block without waiting for the lock of the caller's arena.
    state: Mutex<Option<Box<State>>>,
}

struct State {
    undelivered: u64,
    deliveries: Deliveries,
    ending: Option<Ending>,
    permit: Option<Permit>,
    waker: Option<Waker>,
}

type Deliveries = SmallVec<[Delivery; 1]>;

pub(crate) type Ending = (Result<(), Error>, Instant);

impl Ticket {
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
            ended: AtomicBool::new(false),
            promises: AtomicUsize::new(0),
            state: Mutex::new(Some(Box::new(state))),
        })
    }

    /// Keeps the task's room until it ends, whether or not its future is polled again.
    pub(crate) fn hold(&self, permit: Permit) {
        if let Some(state) = self.state.lock().as_mut().filter(|state| state.ending.is_none()) {
            state.permit = Some(permit);
        }
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.ended.load(Ordering::Acquire)
    }

    pub(crate) fn end(&self, result: Result<(), Error>) {
        self.update(|_| Some(result));
    }

    /// Takes what has been delivered, and tells, once only, that this is all.
    pub(crate) fn take(&self, waker: &Waker) -> (Deliveries, Option<Ending>) {
        let mut guard = self.state.lock();
        if let Some(last) = guard.take_if(|state| state.ending.is_some()) {
            return (last.deliveries, last.ending);
        }
        let Some(state) = guard.as_mut() else { return Default::default() };
        state.waker = Some(waker.clone());
        (std::mem::take(&mut state.deliveries), None)
    }

    fn update(&self, change: impl FnOnce(&mut State) -> Option<Result<(), Error>>) {
        let mut guard = self.state.lock();
        let Some(state) = guard.as_mut().filter(|state| state.ending.is_none()) else { return };
        if let Some(result) = change(state) {
            // Under the lock, so that a caller who sees the end finds the room free again.
            (state.ending, state.permit) = (Some((result, Instant::now())), None);
            self.ended.store(true, Ordering::Release);
        }
        let waker = state.waker.take();
        drop(guard);
        waker.into_iter().for_each(Waker::wake);
    }
}

/// The router's duty to end a ticket. If the router stops, or never gets the message, dropping
/// the last of these keeps the promise.
pub(crate) struct Promise(pub(crate) Arc<Ticket>);

impl Promise {
    pub(crate) fn new(ticket: &Arc<Ticket>) -> Self {
        ticket.promises.fetch_add(1, Ordering::Relaxed);
        Self(ticket.clone())
    }
}

impl Clone for Promise {
    fn clone(&self) -> Self {
        Self::new(&self.0)
    }
}

impl Drop for Promise {
    fn drop(&mut self) {
        if self.0.promises.fetch_sub(1, Ordering::AcqRel) == 1 && !self.0.has_ended() {
            self.0.end(Err(Error::ShutDown));
        }
    }
}

/// The ways from one order to its tickets, which the router and the device share.
pub(crate) struct Routes {
    pub(crate) each: SmallVec<[Route; 1]>,
    claimed: AtomicBool,
}

pub(crate) struct Route {
    /// The planner's id, which for a follow-up is not the ticket's.
    pub(crate) task: TaskId,
    pub(crate) ticket: Arc<Ticket>,
    pub(crate) origin: Origin,
}

/// The units that a result stands for, and where and when they were first run.
#[derive(Clone)]
pub(crate) struct Origin {
    pub(crate) range: Range<u64>,
    pub(crate) device: usize,
    pub(crate) started: Instant,
}

impl FromIterator<Route> for Routes {
    fn from_iter<I: IntoIterator<Item = Route>>(routes: I) -> Self {
        Self { each: routes.into_iter().collect(), claimed: AtomicBool::new(false) }
    }
}

impl Recipients for Routes {
    fn count(&self) -> usize {
        self.each.len()
    }

    fn claim(&self) -> bool {
        !self.claimed.swap(true, Ordering::AcqRel)
    }

    fn deliver(&self, recipient: usize, part: Part) {
        let Origin { range, device, started } = self.each[recipient].origin.clone();
        self.each[recipient].ticket.update(|state| {
            state.undelivered -= range.end - range.start;
            state.deliveries.push(Delivery { range, device, started, part });
            (state.undelivered == 0).then_some(Ok(()))
        });
    }

    fn are_cancelled(&self) -> bool {
        self.each.iter().all(|route| route.ticket.has_ended())
    }
}
