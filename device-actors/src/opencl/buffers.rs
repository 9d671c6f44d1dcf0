//! Device memory, pooled: creating and releasing a buffer costs more than a launch, and releasing
//! one may wait for the whole device. So any thread may give one back, but only the worker takes
//! and releases them.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use super::SharedMemory;
use super::context::Context;
use super::handle::Handle;
use crate::state::Link;
use crate::{Backend, JobError};

/// The most idle memory that is kept for reuse.
const IDLE_BYTES: usize = 1 << 30;
const IDLE_BUFFERS: usize = 256;

pub(super) struct Buffers {
    state: Mutex<State>,
    context: Arc<Context>,
    link: Arc<Link>,
    limit: usize,
    largest: usize,
}

#[derive(Default)]
struct State {
    /// With their sizes, the longest idle first.
    idle: Vec<(Handle, usize)>,
    idle_bytes: usize,
    in_use: usize,
}

impl State {
    fn is_above(&self, bytes: usize) -> bool {
        self.idle_bytes > bytes || self.idle.len() > IDLE_BUFFERS
    }
}

impl Buffers {
    pub(super) fn new(context: Arc<Context>, link: Arc<Link>, backend: &Backend) -> Arc<Self> {
        let size = |bytes| usize::try_from(bytes).unwrap_or(usize::MAX);
        let limit = size(backend.memory_limit);
        let largest = backend.capabilities.max_allocation.map_or(limit, size).min(limit);
        Arc::new(Self { context, link, state: Mutex::default(), limit, largest })
    }

    /// Bytes that may still be taken.
    pub(super) fn room(&self) -> usize {
        self.limit.saturating_sub(self.state.lock().in_use)
    }

    /// The bytes that buffers of these sizes take together, if an empty device could hold them.
    pub(super) fn total(&self, sizes: impl IntoIterator<Item = usize>) -> Result<usize, JobError> {
        // OpenCL has no empty buffers.
        let add = |total: usize, size: usize| total.checked_add(size.max(1)).filter(|_| size <= self.largest);
        sizes.into_iter().try_fold(0, add).filter(|&total| total <= self.limit).ok_or(JobError::OutOfMemory)
    }

    /// A buffer that takes at most `slack` bytes more than it must.
    pub(super) fn take(self: &Arc<Self>, len: usize, slack: usize) -> Result<Buffer, JobError> {
        let (least, room) = (len.max(1), self.room());
        let most = least.saturating_add(slack).min(room).min(self.largest);
        if least > most {
            return Err(JobError::OutOfMemory);
        }
        let mut state = self.state.lock();
        let sizes = state.idle.iter().map(|&(_, size)| size).enumerate();
        let fitting = least..=least.saturating_mul(4).max(4096).min(most);
        let best = sizes.filter(|(_, size)| fitting.contains(size)).min_by_key(|&(_, size)| size);
        let reused = best.map(|(index, _)| state.idle.remove(index));
        state.idle_bytes -= best.map_or(0, |(_, size)| size);
        drop(state);
        let (handle, size) = match reused {
            Some(reused) => reused,
            None => {
                // Rounded up, so that the next chunk, which is a little different, fits it too.
                let rounded = if least <= IDLE_BYTES / 4 { least.next_power_of_two() } else { least };
                let size = if rounded <= most { rounded } else { least };
                self.trim_to(room - size);
                (self.context.buffer(0, size)?, size)
            }
        };
        self.account(&mut self.state.lock(), size, 0);
        Ok(Buffer(Arc::new(Memory::Pooled(Lease { handle: Some(handle), size, len, pool: self.clone() }))))
    }

    /// Releases idle memory beyond what is worth keeping.
    pub(super) fn trim(&self) {
        self.trim_to(IDLE_BYTES);
    }

    pub(super) fn trim_to(&self, bytes: usize) {
        let (mut state, mut count) = (self.state.lock(), 0);
        while state.idle_bytes > bytes || state.idle.len() - count > IDLE_BUFFERS {
            state.idle_bytes -= state.idle[count].1;
            count += 1;
        }
        let released: Vec<_> = state.idle.drain(..count).collect();
        drop(state);
        drop(released);
    }

    fn account(&self, state: &mut State, taken: usize, returned: usize) {
        state.in_use = state.in_use + taken - returned;
        self.link.device_bytes.store(state.in_use as u64, Relaxed);
    }
}

struct Lease {
    handle: Option<Handle>,
    size: usize,
    len: usize,
    pool: Arc<Buffers>,
}

impl Drop for Lease {
    fn drop(&mut self) {
        let mut state = self.pool.state.lock();
        if let Some(handle) = self.handle.take() {
            state.idle.push((handle, self.size));
            state.idle_bytes += self.size;
        }
        self.pool.account(&mut state, 0, self.size);
        if state.is_above(IDLE_BYTES) {
            self.pool.link.wake();
        }
    }
}

enum Memory {
    Pooled(Lease),
    Shared(SharedMemory),
}

/// Device memory. Commands hold clones of it, so it is not reused before they have ended.
#[derive(Clone)]
pub struct Buffer(Arc<Memory>);

impl Buffer {
    pub(super) fn shared(memory: SharedMemory) -> Self {
        Self(Arc::new(Memory::Shared(memory)))
    }

    /// Its size in bytes.
    pub fn bytes(&self) -> usize {
        match &*self.0 {
            Memory::Pooled(lease) => lease.len,
            Memory::Shared(memory) => memory.size(),
        }
    }

    pub(crate) fn holders(&self) -> usize {
        Arc::strong_count(&self.0)
    }

    pub(super) fn raw(&self) -> *mut std::ffi::c_void {
        match &*self.0 {
            Memory::Pooled(lease) => lease.handle.as_ref().map_or(std::ptr::null_mut(), Handle::raw),
            Memory::Shared(memory) => memory.raw(),
        }
    }

    /// Takes it out of its pool for good, if this is its only holder.
    pub(super) fn into_handle(self) -> Option<Handle> {
        match Arc::into_inner(self.0)? {
            Memory::Pooled(mut lease) => lease.handle.take(),
            Memory::Shared(_) => None,
        }
    }
}
