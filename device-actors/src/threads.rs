//! A registry of every thread that a scheduler's devices start, so that shutdown can join them.

use std::io;
use std::sync::Arc;
use std::thread::{Builder, JoinHandle};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// The stack size of device threads. Some CPU drivers run kernels, with all their private arrays, on the
/// stack of the calling thread.
const STACK_BYTES: usize = 64 << 20;

/// The threads of one scheduler's devices. Clones share the list.
#[derive(Clone, Debug, Default)]
pub struct ThreadRegistry(Arc<Mutex<Vec<JoinHandle<()>>>>);

impl ThreadRegistry {
    pub(crate) fn spawn(&self, name: String, run: impl FnOnce() + Send + 'static) -> io::Result<()> {
        let thread = Builder::new().name(name).stack_size(STACK_BYTES).spawn(run)?;
        let mut threads = self.0.lock();
        threads.retain(|thread| !thread.is_finished());
        threads.push(thread);
        Ok(())
    }

    /// Returns to the operating system the memory that ended threads have freed. glibc keeps it in those
    /// threads' arenas, and new threads take other arenas, so a process would grow with each restart of a
    /// device.
    pub(crate) fn release_freed_memory(&self) {
        // On a separate thread, since trimming a large heap is slow and the calling actor must not block.
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        // SAFETY: `malloc_trim` touches only memory that is free.
        let _ = self.spawn("clotilla-trim".into(), || _ = unsafe { libc::malloc_trim(0) });
    }

    /// Joins the threads that end within `timeout`, and returns the names of those that did not.
    pub fn join(&self, timeout: Duration) -> Vec<String> {
        let start = Instant::now();
        loop {
            let ended: Vec<_> = self.0.lock().extract_if(.., |thread| thread.is_finished()).collect();
            // A thread's panic has already been reported as a fault of its device.
            ended.into_iter().for_each(|thread| drop(thread.join()));
            let threads = self.0.lock();
            if threads.is_empty() || start.elapsed() >= timeout {
                return threads
                    .iter()
                    .map(|thread| thread.thread().name().unwrap_or_default().into())
                    .collect();
            }
            drop(threads);
            std::thread::sleep(Duration::from_micros(200));
        }
    }

    /// Forgets the threads whose names start with `prefix`, so that shutdown does not wait for them. They
    /// end by themselves if their driver ever returns.
    pub(crate) fn abandon(&self, prefix: &str) {
        self.0.lock().retain(|thread| !thread.thread().name().is_some_and(|name| name.starts_with(prefix)));
    }
}
