//! A Rust future that a Python thread or an event loop drives.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use futures::channel::oneshot;
use futures::future::{BoxFuture, FutureExt};
use futures::task::AtomicWaker;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;

use crate::error::Error;

/// The stack of a thread that reads a model: as much as the command line has for that.
const STACK_BYTES: usize = 8 << 20;

/// Makes a future's output into a Python object, once the interpreter's lock is held again.
type Output = Box<dyn FnOnce(Python<'_>) -> PyResult<Py<PyAny>> + Send>;

enum State {
    Running(BoxFuture<'static, PyResult<Output>>),
    Ready(PyResult<Output>),
    /// Cancelled, or its output has been taken.
    Closed,
}

/// How far a task has got. Any thread may update it.
#[derive(Default)]
pub struct Progress {
    done: AtomicU64,
    /// 0, unless only the task knows its total.
    total: AtomicU64,
    /// Of whoever waits for the task, and shows its progress.
    waker: AtomicWaker,
}

impl Progress {
    pub fn set(&self, done: u64, total: u64) {
        self.total.store(total, Relaxed);
        if self.done.swap(done, Relaxed) != done {
            self.waker.wake();
        }
    }
}

/// Work that starts at its first `wait` or `poll`, and stops when it is cancelled or dropped.
#[pyclass(module = "clotilla._native")]
pub struct Pending {
    /// The mutex only makes it `Sync`, and is never locked.
    state: Mutex<State>,
    progress: Arc<Progress>,
}

impl Pending {
    pub fn new<V>(future: impl Future<Output = PyResult<V>> + Send + 'static) -> Self
    where
        V: for<'py> IntoPyObject<'py> + Send + 'static,
    {
        let boxed = |value: V| -> Output { Box::new(move |py| value.into_py_any(py)) };
        let future = future.map(move |result| result.map(boxed)).boxed();
        Self { state: Mutex::new(State::Running(future)), progress: Arc::default() }
    }

    /// Runs blocking `work` on a thread, so that Ctrl-C can end the wait for it. The work itself goes on.
    pub fn on_thread<V>(work: impl FnOnce() -> PyResult<V> + Send + 'static) -> Self
    where
        V: for<'py> IntoPyObject<'py> + Send + 'static,
    {
        Self::new(async {
            let (sender, receiver) = oneshot::channel();
            let builder = thread::Builder::new().name("clotilla-python".into()).stack_size(STACK_BYTES);
            builder.spawn(|| drop(sender.send(work())))?;
            receiver.await.map_err(|_| Error::new_err("a thread of clotilla panicked"))?
        })
    }

    pub fn with_progress(self, progress: Arc<Progress>) -> Self {
        Self { progress, ..self }
    }

    fn state(&mut self) -> &mut State {
        self.state.get_mut().unwrap_or_else(PoisonError::into_inner)
    }

    /// Polls once, and tells whether there is nothing more to wait for.
    fn advance(&mut self, waker: &Waker) -> bool {
        self.progress.waker.register(waker);
        if let State::Running(future) = self.state() {
            let Poll::Ready(output) = future.poll_unpin(&mut Context::from_waker(waker)) else {
                return false;
            };
            *self.state() = State::Ready(output);
        }
        true
    }
}

#[pymethods]
impl Pending {
    /// Blocks for at most so many milliseconds, and tells whether the work has ended.
    fn wait(&mut self, py: Python<'_>, milliseconds: u64) -> bool {
        py.detach(|| {
            let (start, waker) = (Instant::now(), Waker::from(Arc::new(Unpark(thread::current()))));
            while !self.advance(&waker) {
                match Duration::from_millis(milliseconds).checked_sub(start.elapsed()) {
                    Some(left) => thread::park_timeout(left),
                    None => return false,
                }
            }
            true
        })
    }

    /// Tells whether the work has ended. If not, `wakeups` gets `token` when it is worth polling again.
    fn poll(&mut self, py: Python<'_>, wakeups: &Wakeups, token: u64) -> bool {
        let waker = Waker::from(Arc::new(SendToken(wakeups.sender.clone(), token)));
        py.detach(|| self.advance(&waker))
    }

    /// How many units are done, and their total or 0.
    fn progress(&self) -> [u64; 2] {
        [&self.progress.done, &self.progress.total].map(|count| count.load(Relaxed))
    }

    /// Gives the output of work that has ended, or raises its error.
    fn take(&mut self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        match std::mem::replace(self.state(), State::Closed) {
            State::Ready(output) => output?(py),
            _ => Err(Error::new_err("the work was cancelled")),
        }
    }

    fn cancel(&mut self) {
        *self.state() = State::Closed;
    }
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

struct SendToken(mpsc::Sender<u64>, u64);

impl Wake for SendToken {
    fn wake(self: Arc<Self>) {
        // Nobody waits any more if the receiver has gone.
        _ = self.0.send(self.1);
    }
}

/// The tokens of awaited work that should be polled again, on their way to the event loops.
#[pyclass(frozen, module = "clotilla._native")]
pub struct Wakeups {
    sender: mpsc::Sender<u64>,
    receiver: Mutex<mpsc::Receiver<u64>>,
}

#[pymethods]
impl Wakeups {
    #[new]
    fn new() -> Self {
        let (sender, receiver) = mpsc::channel();
        Self { sender, receiver: receiver.into() }
    }

    /// Blocks until there is a token, and gives all that there are.
    fn receive(&self, py: Python<'_>) -> Vec<u64> {
        py.detach(|| {
            let receiver = self.receiver.lock().unwrap_or_else(PoisonError::into_inner);
            receiver.recv().into_iter().chain(receiver.try_iter()).collect()
        })
    }
}
