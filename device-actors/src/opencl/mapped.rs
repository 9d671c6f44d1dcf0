//! Small buffers in host memory that kernels write directly. A brief run then needs no download, and its
//! result can be read before the driver reports that the kernel has ended.
//!
//! OpenCL does not promise that the host sees what a kernel writes to a buffer that stays mapped. So a result
//! starts as a marker in every word, and is downloaded as usual if any marker is left.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::context::Mapping;
use super::device::Coherence;
use super::{Buffer, Session, pocl};
use crate::JobError;
use crate::memory::Block;

/// The size of each mapped buffer. For more, a copy command costs little beside the transfer itself.
const MAPPED_BYTES: usize = 64 << 10;
const MAX_MAPPED_BUFFERS: usize = 6;
/// Fills a result until the kernel writes it. As a real it is a NaN that arithmetic does not produce.
const UNWRITTEN: u32 = u32::MAX;
/// The longest that the worker watches a result arrive, before it attends to other work.
const MAX_WATCH: Duration = Duration::from_micros(200);
/// A brief run does at most this fraction of the work that a launch may.
const BRIEF_FRACTION: f64 = 0.05;

impl Session {
    /// A buffer in host memory for a result of whole 4-byte words, each of which a kernel must write exactly
    /// once. [`read_mapped_result`](Self::read_mapped_result) reads it.
    ///
    /// `None` unless the device has such buffers, and the run has it to itself for only a few operations of
    /// `work`. Otherwise overlap with other runs matters more than latency.
    pub fn mapped_result(&self, bytes: usize, work: f64) -> Option<Buffer> {
        let is_brief =
            self.commands.device.active_runs.get() == 1 && work <= BRIEF_FRACTION * self.launch_work();
        let mapping =
            (is_brief && bytes.is_multiple_of(size_of::<u32>())).then(|| self.free_mapping(bytes))??;
        // SAFETY: the mapping has this many bytes, and no command uses it.
        unsafe { mapping.start().write_bytes(UNWRITTEN as u8, bytes) };
        Some(Buffer::mapped(mapping, bytes))
    }

    /// The contents of a [`mapped_result`](Self::mapped_result), once the run's commands have written it.
    pub async fn read_mapped_result(&self, buffer: &Buffer) -> Result<Block, JobError> {
        let device = &self.commands.device;
        let Some(mapping) = buffer.mapping() else { return self.download(buffer, 0..buffer.bytes()).await };
        let (mut block, mut copied) = (self.block(buffer.bytes())?, 0);
        let words = block.as_mut_slice::<u32>();
        if !self.device().kind.is_cpu() && device.state.may_spin.load(Relaxed) {
            // The kernel is submitted first, so that it runs while its marker is being enqueued.
            self.commands.submit()?;
            self.commands.flush()?;
            let start = Instant::now();
            while copied < words.len() && start.elapsed() < MAX_WATCH {
                copied = copy_written(mapping, words, copied);
            }
        }
        if copied < words.len() {
            self.finish().await;
            copied = copy_written(mapping, words, copied);
        }
        if copied < words.len() {
            if device.mapped.coherence.get() == Coherence::Untried {
                device.mapped.coherence.set(Coherence::Absent);
            }
            return self.download(buffer, 0..buffer.bytes()).await;
        }
        device.mapped.coherence.set(Coherence::Shown);
        device.state.transfers.downloaded_bytes.fetch_add(buffer.bytes() as u64, Relaxed);
        Ok(block)
    }

    /// A mapped buffer of at least `bytes` that no command uses.
    fn free_mapping(&self, bytes: usize) -> Option<Arc<Mapping>> {
        let (device, capabilities) = (&self.commands.device, self.device());
        let is_supported = capabilities.ptx || pocl::is_pocl(capabilities);
        if !is_supported
            || device.mapped.coherence.get() == Coherence::Absent
            || !(1..=MAPPED_BYTES).contains(&bytes)
        {
            return None;
        }
        let mut all = device.mapped.all.borrow_mut();
        if all.len() < MAX_MAPPED_BUFFERS && all.iter().all(|mapping| Arc::strong_count(mapping) > 1) {
            match device.context.host_buffer(MAPPED_BYTES, capabilities.ptx) {
                Some(mapping) => all.push(Arc::new(mapping)),
                None => device.mapped.coherence.set(Coherence::Absent),
            }
        }
        all.iter().find(|mapping| Arc::strong_count(mapping) == 1).cloned()
    }
}

/// Copies the words of `mapping` from position `first` until one is unwritten, and returns its position.
fn copy_written(mapping: &Mapping, words: &mut [u32], first: usize) -> usize {
    let start = mapping.start().cast::<u32>();
    for (position, word) in words.iter_mut().enumerate().skip(first) {
        // SAFETY: the mapping is aligned and has these words. The device may be writing them, each once and
        // whole.
        *word = unsafe { start.add(position).read_volatile() };
        if *word == UNWRITTEN {
            return position;
        }
    }
    words.len()
}
