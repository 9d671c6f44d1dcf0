//! Surviving `fork`, which copies a process's memory but only one of its threads.
//!
//! What the child inherits may wait for threads that it does not have, or be locked by them. So schedulers
//! remember the [`Process`] that started them, and process-wide state is a [`PerProcess`].

use std::marker::PhantomData;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::task::Poll;
use std::time::{Duration, Instant};

use futures::task::AtomicWaker;

/// The number of forks between the first process and this one.
static GENERATION: AtomicU64 = AtomicU64::new(0);

/// Tells a process from its ancestors. Unlike a process id, it costs no system call and is never reused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Process(pub(crate) u64);

impl Process {
    /// The calling process.
    pub fn current() -> Self {
        // Not a `Once`, which a fork could leave locked. Racing threads may each register the handlers,
        // which does no harm.
        static REGISTERED: AtomicBool = AtomicBool::new(false);
        if !REGISTERED.load(Acquire) {
            // SAFETY: the handlers do not unwind, and the child's only changes atomics.
            #[cfg(unix)]
            unsafe {
                libc::pthread_atfork(Some(before_fork), Some(in_parent), Some(in_child))
            };
            REGISTERED.store(true, SeqCst);
        }
        Self(GENERATION.load(Relaxed))
    }

    /// Whether the calling process is a fork of this one.
    pub fn has_forked(self) -> bool {
        self.0 != GENERATION.load(Relaxed)
    }
}

/// A static that starts from its default value in each process. A child never touches its parent's value.
pub struct PerProcess<T>(AtomicPtr<(Process, T)>, PhantomData<T>);

impl<T: Default + Sync> PerProcess<T> {
    /// A static whose value is made on first use.
    #[expect(clippy::new_without_default, reason = "it is only for statics")]
    pub const fn new() -> Self {
        Self(AtomicPtr::new(std::ptr::null_mut()), PhantomData)
    }

    /// The calling process's value.
    pub fn get(&'static self) -> &'static T {
        loop {
            let seen = self.0.load(Acquire);
            // SAFETY: the pointer is null or a box that was leaked below, and is never freed.
            if let Some((_, value)) = unsafe { seen.as_ref() }.filter(|(owner, _)| !owner.has_forked()) {
                return value;
            }
            // If another thread is first, this value stays leaked, which happens at most once for a thread.
            let fresh = Box::into_raw(Box::new((Process::current(), T::default())));
            let _ = self.0.compare_exchange(seen, fresh, AcqRel, Acquire);
        }
    }
}

/// The longest that a fork waits for threads to pause.
const PAUSE_TIMEOUT: Duration = Duration::from_secs(1);
const PAUSE_POLL: Duration = Duration::from_micros(50);

static FORKS_UNDER_WAY: AtomicUsize = AtomicUsize::new(0);
static PAUSED_THREADS: AtomicUsize = AtomicUsize::new(0);
/// The wakers of the futures of [`pause_during_forks`].
static PAUSERS: PerProcess<Mutex<Vec<Weak<AtomicWaker>>>> = PerProcess::new();

/// A future that never ends, and blocks the thread that polls it for as long as another thread forks.
///
/// An idle tokio runtime sleeps in `parking_lot`, whose process-wide table then points into the thread's
/// stack. A child reuses that stack for a new thread, which corrupts the table and can hang any lock.
pub async fn pause_during_forks() {
    let waker = Arc::new(AtomicWaker::new());
    {
        let mut pausers = PAUSERS.get().lock().unwrap_or_else(PoisonError::into_inner);
        pausers.retain(|other| other.strong_count() > 0);
        pausers.push(Arc::downgrade(&waker));
    }
    std::future::poll_fn(|context| {
        waker.register(context.waker());
        if FORKS_UNDER_WAY.load(SeqCst) > 0 {
            PAUSED_THREADS.fetch_add(1, SeqCst);
            while FORKS_UNDER_WAY.load(SeqCst) > 0 {
                std::thread::sleep(PAUSE_POLL);
            }
            PAUSED_THREADS.fetch_sub(1, SeqCst);
        }
        Poll::Pending
    })
    .await
}

#[cfg_attr(not(unix), expect(dead_code, reason = "only Unix forks"))]
extern "C" fn before_fork() {
    FORKS_UNDER_WAY.fetch_add(1, SeqCst);
    let pausers = PAUSERS.get().lock().unwrap_or_else(PoisonError::into_inner).clone();
    pausers.iter().filter_map(Weak::upgrade).for_each(|waker| waker.wake());
    let (start, alive) = (Instant::now(), || pausers.iter().filter(|waker| waker.strong_count() > 0).count());
    while PAUSED_THREADS.load(SeqCst) < alive() && start.elapsed() < PAUSE_TIMEOUT {
        std::thread::sleep(PAUSE_POLL);
    }
}

#[cfg_attr(not(unix), expect(dead_code, reason = "only Unix forks"))]
extern "C" fn in_parent() {
    FORKS_UNDER_WAY.fetch_sub(1, SeqCst);
}

#[cfg_attr(not(unix), expect(dead_code, reason = "only Unix forks"))]
extern "C" fn in_child() {
    GENERATION.fetch_add(1, Relaxed);
    FORKS_UNDER_WAY.store(0, SeqCst);
    PAUSED_THREADS.store(0, SeqCst);
}
