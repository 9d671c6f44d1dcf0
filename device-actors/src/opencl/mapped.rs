//! Small buffers in host memory that kernels reach directly, which spares a brief run its copy commands.
//!
//! OpenCL does not promise that the host sees what a kernel writes to a buffer that stays mapped. So a result
//! starts as a marker in every word, and is downloaded as usual if any marker is left.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::context::Mapping;
use super::device::Coherence;
use super::{Buffer, Session, Variant, pocl};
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
    /// Whether a run of this many operations is so brief that its latency matters more than overlap, and has
    /// the device to itself.
    pub fn is_brief_and_alone(&self, work: f64) -> bool {
        self.commands.device.active_runs.get() == 1 && work <= BRIEF_FRACTION * self.launch_work()
    }

    /// A buffer in host memory for a result of whole 4-byte words, each of which one kernel must write exactly
    /// once. `None` if the device has none to give. [`brief_result`](Self::brief_result) reads it.
    pub fn mapped_result(&self, bytes: usize) -> Option<Buffer> {
        let mapping = self.free_mapping(bytes).filter(|_| bytes.is_multiple_of(size_of::<u32>()))?;
        // SAFETY: the mapping has this many bytes, and no command uses it.
        unsafe { mapping.start().write_bytes(UNWRITTEN as u8, bytes) };
        self.commands.launches_have_events.set(Variant::current().result < 4);
        Some(Buffer::mapped(mapping, bytes))
    }

    /// A buffer in host memory that holds `contents`, or `None` if the device has none to give.
    pub fn mapped_input(&self, contents: &[u8]) -> Option<Buffer> {
        let is_coherent = self.commands.device.mapped.coherence.get() == Coherence::Shown;
        let mapping = is_coherent.then(|| self.free_mapping(contents.len()))??;
        // SAFETY: the mapping has this many bytes, and no command uses it.
        unsafe { mapping.start().copy_from_nonoverlapping(contents.as_ptr(), contents.len()) };
        self.commands.device.state.transfers.uploaded_bytes.fetch_add(contents.len() as u64, Relaxed);
        Some(Buffer::mapped(mapping, contents.len()))
    }

    /// The contents of `buffer`, once the commands of a [brief](Self::is_brief_and_alone) run have written it.
    pub async fn brief_result(&self, buffer: &Buffer) -> Result<Block, JobError> {
        let (device, variant) = (&self.commands.device, Variant::current());
        let may_spin = device.state.may_spin.load(Relaxed);
        self.commands.waits_in_driver.set(may_spin && variant.result % 2 == 1);
        let Some(mapping) = buffer.mapping() else { return self.download(buffer, 0..buffer.bytes()).await };
        let (mut block, mut copied) = (self.block(buffer.bytes())?, 0);
        let words = block.as_mut_slice::<u32>();
        if may_spin && variant.result == 4 {
            // The words arrive some microseconds before the driver reports the kernel's end.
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
