//! The resources of a running OpenCL device, and the eviction of resident data from its memory.

use std::cell::{Cell, RefCell};
use std::ptr::null;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use opencl3::command_queue as queue;
use opencl3::types::CL_BLOCKING;

use super::buffers::BufferPool;
use super::context::{Context, Mapping, QUEUES};
use super::event::Event;
use super::launcher::Launcher;
use super::programs::ProgramCache;
use super::timeline::Timeline;
use super::{Buffer, Queue, status};
use crate::memory::Block;
use crate::resident::ResidentStore;
use crate::state::DeviceState;
use crate::{Capabilities, Data, JobError};

/// Evicted data that has no host copy is downloaded in pieces of this size. Each piece counts as progress,
/// so a large eviction is not taken for a stall.
const EVICTION_PIECE_BYTES: usize = 64 << 20;

/// The resources that all runs of jobs on one OpenCL device share. They never leave the worker thread.
pub(super) struct Device {
    pub(super) capabilities: Capabilities,
    pub(super) programs: ProgramCache,
    pub(super) buffers: Arc<BufferPool>,
    pub(super) context: Arc<Context>,
    pub(super) state: Arc<DeviceState>,
    pub(super) store: Arc<ResidentStore>,
    /// How many runs use each of the context's queues.
    pub(super) runs_per_queue: [Cell<usize>; QUEUES],
    /// How many runs have not ended. The queues also count those that have, while their commands go on.
    pub(super) active_runs: Cell<usize>,
    pub(super) timeline: Timeline,
    /// `None` where launches are cheap, or cores are few.
    pub(super) launcher: Option<Launcher>,
    pub(super) mapped: MappedBuffers,
    pub(super) waiters: MemoryWaiters,
    /// The application's queue, if the device runs in the application's context.
    pub(super) adopted: Option<Queue>,
}

impl Drop for Device {
    fn drop(&mut self) {
        // Handles of resident data may outlive the device, and their buffers must not keep its context
        // alive.
        self.store.oldest_first().flatten().for_each(|data| drop(data.remove_copy(&self.store)));
    }
}

/// Whether a device's kernels and the host see the same bytes in a mapped buffer.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Coherence {
    #[default]
    Untried,
    Shown,
    Absent,
}

/// One device's mapped buffers. One is free when this holds its only reference.
#[derive(Default)]
pub(super) struct MappedBuffers {
    pub(super) all: RefCell<Vec<Arc<Mapping>>>,
    pub(super) coherence: Cell<Coherence>,
}

/// The runs on one device that are waiting for operands or memory, and so will free no memory.
#[derive(Default)]
pub(super) struct MemoryWaiters {
    pub(super) count: Cell<usize>,
    /// Held by the one run that is waiting for memory or uploading resident data.
    pub(super) lock: futures::lock::Mutex<()>,
}

impl Device {
    /// Evicts idle resident data, least recently used first, until `bytes` are available or none is left.
    /// Returns whether another thread is freeing data, so that memory may yet appear without any run
    /// ending.
    pub(super) fn make_room(&self, bytes: usize) -> Result<bool, JobError> {
        let (mut candidates, mut freeing) = (self.store.oldest_first(), false);
        while self.buffers.available_bytes() < bytes
            && let Some(data) = candidates.next()
        {
            freeing |= data.is_none();
            data.map_or(Ok(false), |data| self.evict(&data))?;
        }
        Ok(freeing)
    }

    /// Evicts this device's copy of `data`, after downloading it if it is the only copy. Returns `false` if
    /// there is no copy here, or a run is using it.
    pub(super) fn evict(&self, data: &Data) -> Result<bool, JobError> {
        let Some(buffer) = data.idle_copy_on(&self.store) else { return Ok(false) };
        if data.host().is_none() {
            let mut block = Block::unpooled(data.size())?;
            for (index, piece) in block.as_mut_slice().chunks_mut(EVICTION_PIECE_BYTES).enumerate() {
                self.read_blocking(&buffer, index * EVICTION_PIECE_BYTES, piece)?;
                self.state.record_progress();
            }
            self.state.transfers.downloaded_bytes.fetch_add(data.size() as u64, Relaxed);
            data.set_host(block.into());
        }
        data.remove_copy(&self.store);
        self.state.transfers.evictions.fetch_add(1, Relaxed);
        Ok(true)
    }

    /// Reads part of a buffer that no command is writing, and blocks until the read is done.
    fn read_blocking(&self, buffer: &Buffer, offset: usize, to: &mut [u8]) -> Result<(), JobError> {
        let (queue, size, to) = (self.context.transfer_queue.raw(), to.len(), to.as_mut_ptr().cast());
        // SAFETY: the read blocks, so `to` outlives it; the driver checks the range; the event is owned.
        unsafe {
            queue::enqueue_read_buffer(queue, buffer.raw(), CL_BLOCKING, offset, size, to, 0, null())
                .map(|raw| drop(Event::new(raw)))
        }
        .map_err(status::of("clEnqueueReadBuffer"))
    }
}
