//! A pool of device buffers. Creating and releasing a buffer costs more than a launch, and releasing one
//! may wait for the whole device. So any thread may return a buffer to the pool, but only the device's
//! worker thread creates and releases them.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::context::{Context, Mapping};
use super::handle::Handle;
use super::{SharedMemory, pocl};
use crate::state::DeviceState;
use crate::{Backend, JobError};

/// The most bytes of idle buffers that are kept for reuse, unless a share of the device's limit is more.
const MAX_IDLE_BYTES: usize = 1 << 30;
/// That share is one part in this many, so that a large device keeps the scratch buffers of a large sort.
const IDLE_SHARE: usize = 16;
const MAX_IDLE_BUFFERS: usize = 256;
/// On a CPU, a buffer of this size counts as large: glibc's first threshold for mapping a block by itself.
const LARGE_BYTES: usize = 128 << 10;
/// How long a CPU's large buffer may stay idle. It is the process's own memory, and is quick to make again.
pub(super) const MAX_IDLE_TIME: Duration = Duration::from_secs(1);

pub(super) struct BufferPool {
    inventory: Mutex<Inventory>,
    context: Arc<Context>,
    device: Arc<DeviceState>,
    /// The most bytes in all buffers together.
    limit: usize,
    /// The most bytes in one buffer.
    largest: usize,
    is_cpu: bool,
    /// Whether large buffers get pages of their own, which the driver is known to use in place.
    has_own_pages: bool,
}

#[derive(Default)]
struct Inventory {
    /// The idle buffers with their sizes, the longest idle first. A CPU's large ones have the time at which they
    /// became idle.
    idle: Vec<(Handle, usize, Option<Instant>)>,
    idle_bytes: usize,
    /// Bytes of the buffers that are leased out.
    in_use: usize,
}

impl Inventory {
    fn has_excess_idle(&self, bytes: usize) -> bool {
        self.idle_bytes > bytes || self.idle.len() > MAX_IDLE_BUFFERS
    }
}

impl BufferPool {
    pub(super) fn new(context: Arc<Context>, device: Arc<DeviceState>, backend: &Backend) -> Arc<Self> {
        let size = |bytes| usize::try_from(bytes).unwrap_or(usize::MAX);
        let limit = size(backend.memory_limit);
        let largest = backend.capabilities.max_allocation.map_or(limit, size).min(limit);
        let is_cpu = backend.capabilities.kind.is_cpu();
        let has_own_pages = is_cpu && pocl::is_pocl(&backend.capabilities) && !backend.is_adopted();
        Arc::new(Self { context, device, inventory: Mutex::default(), limit, largest, is_cpu, has_own_pages })
    }

    /// Bytes that may still be leased before the limit is reached.
    pub(super) fn available_bytes(&self) -> usize {
        self.limit.saturating_sub(self.inventory.lock().in_use)
    }

    /// The bytes that buffers of these sizes need together, or an error if even an empty device could not
    /// hold them.
    pub(super) fn required_bytes(&self, sizes: impl IntoIterator<Item = usize>) -> Result<usize, JobError> {
        // OpenCL has no empty buffers, so each takes at least one byte.
        let add = |total: usize, size: usize| total.checked_add(size.max(1)).filter(|_| size <= self.largest);
        sizes.into_iter().try_fold(0, add).filter(|&total| total <= self.limit).ok_or(JobError::OutOfMemory)
    }

    /// Leases a buffer of `len` bytes, whose allocation is at most `slack` bytes larger.
    pub(super) fn take(self: &Arc<Self>, len: usize, slack: usize) -> Result<Buffer, JobError> {
        let (min_size, available_bytes) = (len.max(1), self.available_bytes());
        let max_size = min_size.saturating_add(slack).min(available_bytes).min(self.largest);
        if min_size > max_size {
            return Err(JobError::OutOfMemory);
        }
        let mut inventory = self.inventory.lock();
        let sizes = inventory.idle.iter().map(|&(_, size, _)| size).enumerate();
        let fitting = min_size..=min_size.saturating_mul(4).max(4096).min(max_size);
        let best = sizes.filter(|(_, size)| fitting.contains(size)).min_by_key(|&(_, size)| size);
        let reused = best.map(|(index, _)| inventory.idle.remove(index));
        inventory.idle_bytes -= best.map_or(0, |(_, size)| size);
        drop(inventory);
        let has_been_used = AtomicBool::new(reused.is_some());
        let (handle, size) = match reused {
            Some((handle, size, _)) => (handle, size),
            None => {
                // Rounded up, so that the next chunk, whose size is a little different, can reuse the
                // buffer.
                let rounded =
                    if min_size <= MAX_IDLE_BYTES / 4 { min_size.next_power_of_two() } else { min_size };
                let size = if rounded <= max_size { rounded } else { min_size };
                self.trim_to(available_bytes - size);
                if self.has_own_pages && size >= LARGE_BYTES {
                    (self.context.buffer_in_own_pages(size)?, size)
                } else {
                    (self.context.buffer(0, size)?, size)
                }
            }
        };
        self.account(&mut self.inventory.lock(), size, 0);
        Ok(Buffer(Arc::new(Memory::Pooled(Lease {
            handle: Some(handle),
            size,
            len,
            has_been_used,
            pool: self.clone(),
        }))))
    }

    /// Releases idle buffers beyond what is worth keeping.
    pub(super) fn trim(&self) {
        self.trim_to(self.max_idle_bytes());
    }

    fn max_idle_bytes(&self) -> usize {
        MAX_IDLE_BYTES.max(self.limit / IDLE_SHARE)
    }

    /// Releases a CPU's large buffers that have been idle for too long, and returns whether others are left.
    pub(super) fn expire(&self) -> bool {
        if !self.is_cpu {
            return false;
        }
        let mut inventory = self.inventory.lock();
        let is_old = |since: &Option<Instant>| since.is_some_and(|since| since.elapsed() >= MAX_IDLE_TIME);
        let has_old =
            inventory.idle.iter().map(|(.., since)| since).find(|since| since.is_some()).is_some_and(is_old);
        let released: Vec<_> =
            inventory.idle.extract_if(.., |(.., since)| has_old && is_old(since)).collect();
        inventory.idle_bytes -= released.iter().map(|&(_, size, _)| size).sum::<usize>();
        let are_left = inventory.idle.iter().any(|(.., since)| since.is_some());
        drop(inventory);
        drop(released);
        are_left
    }

    /// Releases the longest idle buffers until at most `bytes` are idle. The driver is called outside the
    /// lock.
    pub(super) fn trim_to(&self, bytes: usize) {
        let (mut inventory, mut count) = (self.inventory.lock(), 0);
        while inventory.idle_bytes > bytes || inventory.idle.len() - count > MAX_IDLE_BUFFERS {
            inventory.idle_bytes -= inventory.idle[count].1;
            count += 1;
        }
        let released: Vec<_> = inventory.idle.drain(..count).collect();
        drop(inventory);
        drop(released);
    }

    fn account(&self, inventory: &mut Inventory, taken: usize, returned: usize) {
        inventory.in_use = inventory.in_use + taken - returned;
        self.device.device_bytes.store(inventory.in_use as u64, Relaxed);
    }
}

/// A buffer that is in use. Dropping the lease returns the buffer to its pool.
struct Lease {
    handle: Option<Handle>,
    /// The bytes that were allocated.
    size: usize,
    /// The bytes that were asked for.
    len: usize,
    has_been_used: AtomicBool,
    pool: Arc<BufferPool>,
}

impl Drop for Lease {
    fn drop(&mut self) {
        let mut inventory = self.pool.inventory.lock();
        if let Some(handle) = self.handle.take() {
            inventory.idle.push((
                handle,
                self.size,
                (self.pool.is_cpu && self.size >= LARGE_BYTES).then(Instant::now),
            ));
            inventory.idle_bytes += self.size;
        }
        self.pool.account(&mut inventory, 0, self.size);
        if inventory.has_excess_idle(self.pool.max_idle_bytes()) {
            // Only the worker may release the excess.
            self.pool.device.wake();
        }
    }
}

enum Memory {
    Pooled(Lease),
    Shared(SharedMemory),
    /// This many bytes from the start of a buffer in host memory.
    Mapped(Arc<Mapping>, usize),
}

/// Device memory. Commands hold clones of a buffer, so it is not reused before they have ended.
#[derive(Clone)]
pub struct Buffer(Arc<Memory>);

impl Buffer {
    pub(super) fn shared(memory: SharedMemory) -> Self {
        Self(Arc::new(Memory::Shared(memory)))
    }

    pub(super) fn mapped(mapping: Arc<Mapping>, bytes: usize) -> Self {
        Self(Arc::new(Memory::Mapped(mapping, bytes)))
    }

    pub(super) fn mapping(&self) -> Option<&Mapping> {
        if let Memory::Mapped(mapping, _) = &*self.0 { Some(mapping) } else { None }
    }

    /// The buffer's size in bytes.
    pub fn bytes(&self) -> usize {
        match &*self.0 {
            Memory::Pooled(lease) => lease.len,
            Memory::Shared(memory) => memory.size(),
            Memory::Mapped(_, bytes) => *bytes,
        }
    }

    /// Records that a kernel is about to use the buffer, and returns whether a command has before. A driver may
    /// allocate a buffer, and fail to, at its first use.
    pub(super) fn mark_used(&self) -> bool {
        let Memory::Pooled(Lease { has_been_used, .. }) = &*self.0 else { return false };
        has_been_used.load(Relaxed) || has_been_used.swap(true, Relaxed)
    }

    pub(crate) fn reference_count(&self) -> usize {
        Arc::strong_count(&self.0)
    }

    pub(super) fn raw(&self) -> *mut std::ffi::c_void {
        match &*self.0 {
            Memory::Pooled(lease) => lease.handle.as_ref().map_or(std::ptr::null_mut(), Handle::raw),
            Memory::Shared(memory) => memory.raw(),
            Memory::Mapped(mapping, _) => mapping.buffer.raw(),
        }
    }

    /// Removes the buffer from its pool for good. Gives `None` if it has other references, or is the
    /// application's.
    pub(super) fn into_handle(self) -> Option<Handle> {
        match Arc::into_inner(self.0)? {
            Memory::Pooled(mut lease) => lease.handle.take(),
            Memory::Shared(_) | Memory::Mapped(..) => None,
        }
    }
}
