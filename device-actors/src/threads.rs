//! Every thread that a scheduler's devices start, so that shutdown can join them.

use std::io;
use std::sync::Arc;
use std::thread::{Builder, JoinHandle};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// Some CPU drivers run kernels, private arrays and all, on the stack of the calling thread.
const STACK_BYTES: usize = 64 << 20;

/// A shared list of threads.
#[derive(Clone, Debug, Default)]
pub struct Threads(Arc<Mutex<Vec<JoinHandle<()>>>>);

impl Threads {
    pub(crate) fn spawn(&self, name: String, run: impl FnOnce() + Send + 'static) -> io::Result<()> {
        let thread = Builder::new().name(name).stack_size(STACK_BYTES).spawn(run)?;
        let mut threads = self.0.lock();
        threads.retain(|thread| !thread.is_finished());
        threads.push(thread);
        Ok(())
    }

    /// Gives the system what ended threads have freed. glibc keeps it in their arenas, and new threads
    /// take other arenas, so a process would grow with each restart of a device.
    pub(crate) fn release_freed_memory(&self) {
        // On a thread of its own, since it takes longer in a larger heap.
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        // SAFETY: it touches only memory that is free.
        let _ = self.spawn("clotilla-trim".into(), || _ = unsafe { libc::malloc_trim(0) });
    }

    /// Joins the threads that end within `patience`, and returns the names of those that did not.
    pub fn join(&self, patience: Duration) -> Vec<String> {
        let start = Instant::now();
        loop {
            let ended: Vec<_> = self.0.lock().extract_if(.., |thread| thread.is_finished()).collect();
            // A panic has been reported as a fault of its device already.
            ended.into_iter().for_each(|thread| drop(thread.join()));
            let threads = self.0.lock();
            if threads.is_empty() || start.elapsed() >= patience {
                return threads
                    .iter()
                    .map(|thread| thread.thread().name().unwrap_or_default().into())
                    .collect();
            }
            drop(threads);
            std::thread::sleep(Duration::from_micros(200));
        }
    }

    /// Stops waiting for these threads. They end by themselves if their driver ever lets them.
    pub(crate) fn abandon(&self, prefix: &str) {
        self.0.lock().retain(|thread| !thread.thread().name().is_some_and(|name| name.starts_with(prefix)));
    }
}
