//! An OpenCL device, as one run of a job sees it.

use std::cell::Cell;
use std::ops::Range;
use std::ptr::{null, null_mut};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Poll;

use opencl3::types::CL_NON_BLOCKING;
use opencl3::{command_queue as queue, kernel};

use super::buffers::Buffers;
use super::commands::Commands;
use super::compiler::Programs;
use super::context::{Context, QUEUES};
use super::working_set::Waiters;
use super::{Buffer, Program, Queue, Source, status};
use crate::launch::{self, Request};
use crate::memory::Block;
use crate::state::Link;
use crate::{Capabilities, JobError};

/// Uploads go through pinned memory in pieces of this size, so that copying overlaps sending.
const UPLOAD_PIECE: usize = 4 << 20;
const SMALL_DOWNLOAD: usize = 1 << 20;

/// What the runs on one device share. It never leaves the worker thread.
pub(super) struct Device {
    pub(super) capabilities: Capabilities,
    pub(super) programs: Programs,
    pub(super) buffers: Arc<Buffers>,
    pub(super) context: Arc<Context>,
    pub(super) link: Arc<Link>,
    /// How many runs use each queue.
    pub(super) users: [Cell<usize>; QUEUES],
    pub(super) waiters: Waiters,
    pub(super) adopted: Option<Queue>,
}

impl Drop for Device {
    fn drop(&mut self) {
        // Handles may outlive the device, and must not keep its context alive.
        self.link.shelf.oldest_first().flatten().for_each(|data| drop(data.remove_copy(&self.link)));
    }
}

/// An argument of a kernel.
#[derive(Clone, Copy)]
pub enum Argument<'a> {
    /// A `__global` or `__constant` pointer.
    Buffer(&'a Buffer),
    /// A scalar, as its bytes.
    Value(&'a [u8]),
    /// A `__local` pointer to this many bytes.
    Local(usize),
}

impl<'a> Argument<'a> {
    /// A scalar.
    pub fn value<T: bytemuck::Pod>(value: &'a T) -> Self {
        Self::Value(bytemuck::bytes_of(value))
    }
}

/// An OpenCL device, as one run of a job sees it. Its commands run in order.
pub struct Session {
    pub(super) commands: Rc<Commands>,
    pub(super) launch_work: f64,
}

impl Session {
    /// What the device is.
    pub fn device(&self) -> &Capabilities {
        &self.commands.device.capabilities
    }

    /// The most operations that one launch should do.
    pub fn launch_work(&self) -> f64 {
        self.launch_work
    }

    /// Whether `copies` buffers of this size would fit in the device, were it empty.
    pub fn could_hold(&self, copies: usize, bytes: usize) -> bool {
        self.commands.device.buffers.total(std::iter::repeat_n(bytes, copies)).is_ok()
    }

    /// The program that `key` names, from memory, from disk, or built from what `generate` gives.
    pub async fn program(
        &self,
        key: u128,
        generate: impl FnOnce(&Capabilities) -> Source + Send + 'static,
    ) -> Result<Program, JobError> {
        self.commands.device.programs.get(key, generate).await
    }

    /// The most work-items in a group of the kernel `name`.
    pub fn group_limit(&self, program: &Program, name: &str) -> Result<usize, JobError> {
        let limits = program.kernel(name, &self.commands.device)?.limits;
        Ok(limits.group.min(limits.group_sizes[0]))
    }

    /// Device memory with arbitrary contents. Unlike [`reserve`](Self::reserve), it never waits.
    pub fn buffer(&self, bytes: usize) -> Result<Buffer, JobError> {
        let device = &self.commands.device;
        device.make_room(device.buffers.total([bytes])?)?;
        device.buffers.take(bytes, device.buffers.room().saturating_sub(bytes) / 8)
    }

    /// A new buffer holding `data`.
    pub async fn upload<T: bytemuck::Pod>(&self, data: &[T]) -> Result<Buffer, JobError> {
        let buffer = self.buffer(size_of_val(data))?;
        self.write(&buffer, &[bytemuck::cast_slice(data)]).await?;
        Ok(buffer)
    }

    /// Writes `parts` one after another from the start of `buffer`. Small ones travel together.
    pub async fn write(&self, buffer: &Buffer, parts: &[&[u8]]) -> Result<(), JobError> {
        let total = parts.iter().map(|part| part.len()).sum();
        within(buffer, &(0..total))?;
        let (mut parts, mut part) = (parts.iter(), &[][..]);
        for (index, offset) in (0..total).step_by(UPLOAD_PIECE).enumerate() {
            if index % 8 == 7 {
                // Frees the pieces so far, and lets other work in.
                self.finish().await;
            }
            let size = UPLOAD_PIECE.min(total - offset);
            let mut block = self.block(size)?;
            let mut unfilled = block.as_mut_slice::<u8>();
            while !unfilled.is_empty() {
                if part.is_empty() {
                    part = parts.next().copied().unwrap_or_default();
                }
                let (from, to);
                let count = part.len().min(unfilled.len());
                ((from, part), (to, unfilled)) = (part.split_at(count), unfilled.split_at_mut(count));
                to.copy_from_slice(from);
            }
            let (queue, from) = (self.commands.queue(), block.as_ptr().cast());
            // The piece lies within the buffer, and the block is held until the command ends.
            self.commands.enqueue("clEnqueueWriteBuffer", (block, buffer.clone()), |cl| {
                cl.clEnqueueWriteBuffer(
                    queue,
                    buffer.raw(),
                    CL_NON_BLOCKING,
                    offset,
                    size,
                    from,
                    0,
                    null(),
                    null_mut(),
                )
            })?;
            self.commands.device.link.totals.uploaded_bytes.fetch_add(size as u64, Relaxed);
        }
        Ok(())
    }

    /// Copies all of `from` to the start of `to`.
    pub fn copy(&self, from: &Buffer, to: &Buffer) -> Result<(), JobError> {
        if !within(to, &(0..from.bytes()))? {
            return Ok(());
        }
        let queue = self.commands.queue();
        // SAFETY: the range lies within both buffers.
        let event =
            unsafe { queue::enqueue_copy_buffer(queue, from.raw(), to.raw(), 0, 0, from.bytes(), 0, null()) };
        self.commands.record("clEnqueueCopyBuffer", event, (from.clone(), to.clone()))
    }

    /// Sets these bytes of `buffer` to zero.
    pub fn zero(&self, buffer: &Buffer, bytes: Range<usize>) -> Result<(), JobError> {
        if !within(buffer, &bytes)? {
            return Ok(());
        }
        let (queue, pattern) = (self.commands.queue(), std::ptr::from_ref(&0u32).cast());
        let width = if (bytes.start | bytes.end).is_multiple_of(4) { 4 } else { 1 };
        // SAFETY: the range was checked, and the pattern is copied before the call returns.
        let event = unsafe {
            queue::enqueue_fill_buffer(
                queue,
                buffer.raw(),
                pattern,
                width,
                bytes.start,
                bytes.len(),
                0,
                null(),
            )
        };
        self.commands.record("clEnqueueFillBuffer", event, buffer.clone())
    }

    /// Launches the kernel `name` once, as [`launch::plan`] decides.
    ///
    /// # Safety
    /// The arguments must have the kernel's types, and with them it must keep within its buffers
    /// for every work-item of the request, and of any padding that the request allows.
    pub unsafe fn launch(
        &self,
        program: &Program,
        name: &str,
        request: &Request,
        arguments: &[Argument<'_>],
    ) -> Result<(), JobError> {
        let kernel = program.kernel(name, &self.commands.device)?;
        let planned = kernel.plan(request, arguments, &self.commands.device)?;
        let Some(launch::Launch { global, local }) = planned else { return Ok(()) };
        let mut buffers = Vec::new();
        for (index, argument) in (0..).zip(arguments) {
            let memory;
            let (size, value) = match argument {
                Argument::Value(bytes) => (bytes.len(), bytes.as_ptr().cast()),
                Argument::Local(bytes) => (*bytes, null()),
                Argument::Buffer(buffer) => {
                    buffers.push(Buffer::clone(buffer));
                    memory = buffer.raw();
                    (size_of_val(&memory), (&raw const memory).cast())
                }
            };
            // SAFETY: `value` is null or points to `size` bytes, and only this thread uses the kernel.
            unsafe { kernel::set_kernel_arg(kernel.handle.raw(), index, size, value) }
                .map_err(status::of("clSetKernelArg"))?;
        }
        let (queue, raw, dimensions) =
            (self.commands.queue(), kernel.handle.raw(), request.dimensions.min(3) as u32);
        let (global, local) = (global.as_ptr(), local.as_ptr());
        // The launch is within the limits, and the caller vouches for the kernel's bounds.
        self.commands.enqueue("clEnqueueNDRangeKernel", (buffers, kernel, program.clone()), |cl| {
            cl.clEnqueueNDRangeKernel(queue, raw, dimensions, null(), global, local, 0, null(), null_mut())
        })
    }

    /// These bytes of `buffer`, once the commands before have ended, in pooled host memory.
    pub async fn download(&self, buffer: &Buffer, bytes: Range<usize>) -> Result<Block, JobError> {
        if !within(buffer, &bytes)? {
            return Block::unpooled(0);
        }
        if bytes.len() > SMALL_DOWNLOAD {
            // A large first download has to pin its memory, and the device can work meanwhile.
            self.commands.flush()?;
        }
        self.commands.device.link.totals.downloaded_bytes.fetch_add(bytes.len() as u64, Relaxed);
        let block = Rc::new(self.block(bytes.len())?);
        let (queue, to) = (self.commands.queue(), block.as_ptr().cast());
        // SAFETY: the range was checked, and the block is held, and not read, until the command ends.
        let event = unsafe {
            queue::enqueue_read_buffer(
                queue,
                buffer.raw(),
                CL_NON_BLOCKING,
                bytes.start,
                bytes.len(),
                to,
                0,
                null(),
            )
        };
        self.commands.record("clEnqueueReadBuffer", event, (block.clone(), buffer.clone()))?;
        self.finish().await;
        Rc::into_inner(block).ok_or_else(|| JobError::Refused("a download is still in flight".into()))
    }

    /// Waits for the commands so far, while other runs use the device. If one of them fails, the
    /// worker ends the run here.
    pub async fn finish(&self) {
        // The worker polls the commands of every run, and then the runs whose commands have ended.
        std::future::poll_fn(|_| if self.commands.is_idle() { Poll::Ready(()) } else { Poll::Pending }).await;
    }

    fn block(&self, bytes: usize) -> Result<Block, JobError> {
        let device = &self.commands.device;
        device
            .link
            .pool
            .take(bytes, |slab| if self.device().kind.is_cpu() { None } else { device.context.pin(slab) })
    }
}

/// Whether `bytes` is worth a command, or an error if it is not inside `buffer`.
fn within(buffer: &Buffer, bytes: &Range<usize>) -> Result<bool, JobError> {
    if bytes.end > buffer.bytes() {
        return Err(JobError::Refused(format!("bytes {bytes:?} are outside a buffer of {}", buffer.bytes())));
    }
    Ok(!bytes.is_empty())
}
