//! The threads of a scheduler's devices, which a restarted device reuses and shutdown joins.
//!
//! glibc gives each new thread another of its arenas, and keeps the free memory in every one. So a process
//! would grow with each restart of a device, if the device started new threads. A compiler leaves the
//! most behind: over 100 MiB with PoCL.

use std::io;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{AcqRel, Acquire};
use std::sync::{Arc, mpsc};
use std::thread::{Builder, JoinHandle};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// The stack size of device threads. Some CPU drivers run kernels, with all their private arrays, on the
/// stack of the calling thread.
const STACK_BYTES: usize = 64 << 20;

type Work = Box<dyn FnOnce() + Send>;

#[derive(Debug)]
struct ReusableThread {
    handle: JoinHandle<()>,
    /// Gives the thread its next work. Once this is `None`, the thread ends with its current work.
    sender: Option<mpsc::Sender<Work>>,
    /// The pieces of work that the thread has been given and has not finished.
    unfinished: Arc<AtomicUsize>,
}

impl ReusableThread {
    fn start(name: String, first: Work) -> io::Result<Self> {
        let ((sender, later), unfinished) = (mpsc::channel::<Work>(), Arc::new(AtomicUsize::new(1)));
        let count = unfinished.clone();
        let handle = Builder::new().name(name).stack_size(STACK_BYTES).spawn(move || {
            for work in std::iter::once(first).chain(later) {
                work();
                count.fetch_sub(1, AcqRel);
            }
        })?;
        Ok(Self { handle, sender: Some(sender), unfinished })
    }

    fn is_busy(&self) -> bool {
        self.unfinished.load(Acquire) > 0
    }

    fn name(&self) -> &str {
        self.handle.thread().name().unwrap_or_default()
    }
}

/// The threads of one scheduler's devices. Clones share the list.
#[derive(Clone, Debug, Default)]
pub struct ThreadRegistry(Arc<Mutex<Vec<ReusableThread>>>);

impl ThreadRegistry {
    /// Runs `work` on the idle thread of this name, or else on a new one that takes over the name.
    pub(crate) fn spawn(&self, name: String, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
        let mut threads = self.0.lock();
        let busy = threads.iter_mut().filter(|thread| thread.name() == name && thread.is_busy());
        busy.for_each(|thread| thread.sender = None);
        drop(threads);
        self.queue(name, work)
    }

    /// Runs `work` on the thread of this name once that has finished its earlier work, or else on a new one.
    pub(crate) fn queue(&self, name: String, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
        let mut threads = self.0.lock();
        threads.retain(|thread| !thread.handle.is_finished());
        for thread in threads.iter().filter(|thread| thread.name() == name) {
            if let Some(sender) = &thread.sender {
                thread.unfinished.fetch_add(1, AcqRel);
                // A thread waits for work for as long as its sender lives, so this cannot fail.
                let _ = sender.send(Box::new(work));
                return Ok(());
            }
        }
        threads.push(ReusableThread::start(name, Box::new(work))?);
        Ok(())
    }

    /// Whether a thread whose name starts with `prefix` could be reused, once it has ended its work.
    pub(crate) fn is_any_busy(&self, prefix: &str) -> bool {
        let is_busy = |thread: &ReusableThread| thread.sender.is_some() && thread.is_busy();
        self.0.lock().iter().any(|thread| thread.name().starts_with(prefix) && is_busy(thread))
    }

    /// Makes the threads whose names start with `prefix` end with their current work.
    pub(crate) fn retire(&self, prefix: &str) {
        let mut threads = self.0.lock();
        threads.iter_mut().filter(|thread| thread.name().starts_with(prefix)).for_each(|it| it.sender = None);
    }

    /// Joins the threads that end within `timeout`, and returns the names of those that did not.
    pub fn join(&self, timeout: Duration) -> Vec<String> {
        let start = Instant::now();
        loop {
            // In every round, since a device that is still starting may add a thread.
            self.retire("");
            let ended: Vec<_> = self.0.lock().extract_if(.., |thread| thread.handle.is_finished()).collect();
            // A thread's panic has already been reported as a fault of its device.
            ended.into_iter().for_each(|thread| drop(thread.handle.join()));
            let threads = self.0.lock();
            if threads.is_empty() || start.elapsed() >= timeout {
                return threads.iter().map(|thread| thread.name().into()).collect();
            }
            drop(threads);
            std::thread::sleep(Duration::from_micros(200));
        }
    }

    /// Forgets the threads whose names start with `prefix`, so that they are not reused and shutdown does not
    /// wait for them. They end by themselves if their driver ever returns.
    pub(crate) fn abandon(&self, prefix: &str) {
        self.0.lock().retain(|thread| !thread.name().starts_with(prefix));
    }

    /// Like [`abandon`](Self::abandon), for the thread of this name if it has work.
    pub(crate) fn abandon_if_busy(&self, name: &str) {
        self.0.lock().retain(|thread| thread.name() != name || !thread.is_busy());
    }
}

/// The name of a device's compiler thread. It lacks the device's prefix, since a restart leaves it running.
pub(crate) fn compiler_name(device_id: &str) -> String {
    format!("clotilla-{device_id}-compiler")
}

/// The start of the names of the threads that run a device's work.
pub(crate) fn name_prefix(device_id: &str) -> String {
    format!("clotilla-{device_id}/")
}
