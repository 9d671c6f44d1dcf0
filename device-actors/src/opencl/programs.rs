//! The programs that a device has built or is building. Only its worker thread looks them up.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::{LocalBoxFuture, Shared};

use super::compiler::{BuildQueue, SourceGenerator};
use super::context::Context;
use super::{Program, Source, pocl};
use crate::state::DeviceState;
use crate::{Capabilities, Environment, JobError};

// Past either limit, the least recently used programs are dropped. A driver's memory for a program cannot be
// asked for, so the size of its source stands for it.
const MAX_PROGRAMS: usize = 128;
const MAX_SOURCE_BYTES: usize = 8 << 20;

pub(super) struct ProgramCache {
    queue: BuildQueue,
    /// The most recently used is last.
    entries: RefCell<Vec<Rc<Entry>>>,
    state: Arc<DeviceState>,
    /// Whether the worker blocks during each build. Oclgrind can abort if a build allocates a program's
    /// constants while the worker is inside the driver.
    blocks_worker: bool,
    /// Keeps a PoCL device's programs distinct from those of other running devices.
    _namespace: Option<pocl::ProgramNamespace>,
}

/// One program. Each reference to it, other than the cache's own, belongs to a [`Waiter`].
struct Entry {
    key: u128,
    program: Shared<LocalBoxFuture<'static, Result<Program, JobError>>>,
}

impl Entry {
    /// The outcome of the build, if it has ended and somebody has seen that.
    fn built(&self) -> Option<&Result<Program, JobError>> {
        self.program.peek()
    }
}

/// A run's interest in a program. When the last waiter goes, a build that has not started is dropped.
struct Waiter<'a>(&'a ProgramCache, Rc<Entry>);

impl Drop for Waiter<'_> {
    fn drop(&mut self) {
        let Self(cache, entry) = self;
        let should_forget = || match entry.built() {
            None => cache.queue.cancel(entry.key),
            // The next build may find more memory.
            Some(built) => matches!(built, Err(JobError::OutOfMemory)),
        };
        if Rc::strong_count(entry) == 2 && should_forget() {
            cache.entries.borrow_mut().retain(|other| other.key != entry.key);
        }
    }
}

impl ProgramCache {
    pub(super) fn new(
        context: Arc<Context>,
        device: Capabilities,
        environment: &Environment,
        state: Arc<DeviceState>,
    ) -> Self {
        let namespace = pocl::is_pocl(&device).then(pocl::ProgramNamespace::take);
        let options = namespace.as_ref().map(pocl::ProgramNamespace::option).unwrap_or_default();
        let blocks_worker = device.driver.starts_with("Oclgrind");
        let queue = BuildQueue::new(context, device, options, environment, state.clone());
        Self { queue, entries: RefCell::default(), state, blocks_worker, _namespace: namespace }
    }

    /// The program with this key. If it is not in memory, it is built from the source that `generate`
    /// gives.
    pub(super) async fn get(
        &self,
        key: u128,
        generate: impl FnOnce(&Capabilities) -> Source + Send + 'static,
    ) -> Result<Program, JobError> {
        let waiter = Waiter(self, self.entry(key, || Box::new(generate)));
        if let Some(built) = waiter.1.built() {
            return built.clone();
        }
        // A work order waits here if its program has been evicted, and that is no stall of the device.
        let _slow_wait = self.state.begin_slow_wait();
        let program = waiter.1.program.clone();
        if self.blocks_worker {
            let _ = futures::executor::block_on(program.clone());
            // The blocking wait may have consumed an unpark that was meant for the worker's own loop.
            std::thread::current().unpark();
        }
        let built = program.await;
        self.evict();
        built
    }

    /// The entry with this key, now the most recently used. A new one's build is queued.
    fn entry(&self, key: u128, generator: impl FnOnce() -> SourceGenerator) -> Rc<Entry> {
        let mut entries = self.entries.borrow_mut();
        let entry = match entries.iter().rposition(|entry| entry.key == key) {
            Some(position) => entries.remove(position),
            None => {
                let program = self.queue.push(key, generator()).map(|built| built.map(Program::new));
                Rc::new(Entry { key, program: program.boxed_local().shared() })
            }
        };
        entries.push(entry.clone());
        let is_over_limit = entries.len() > MAX_PROGRAMS;
        drop(entries);
        if is_over_limit {
            self.evict();
        }
        entry
    }

    /// Drops the programs beyond the limits, except those that are awaited. A run keeps the one that it uses.
    fn evict(&self) {
        let (mut entries, mut bytes) = (self.entries.borrow_mut(), 0);
        for (newer, position) in (0..entries.len()).rev().enumerate() {
            let entry = &entries[position];
            // Polled, to count a build that ended after its last waiter had gone.
            let built = entry.program.clone().now_or_never();
            bytes += built.and_then(Result::ok).map_or(0, |program| program.source_bytes());
            if (newer >= MAX_PROGRAMS || bytes > MAX_SOURCE_BYTES) && Rc::strong_count(entry) == 1 {
                entries.remove(position);
            }
        }
    }
}
