//! What a job can do while it runs on an OpenCL device: build programs, transfer data and launch kernels.

use std::cell::RefCell;
use std::ops::Range;
use std::ptr::{null, null_mut};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Poll;

use opencl3::types::CL_NON_BLOCKING;
use opencl3::{command_queue as queue, kernel};

use super::claims::Claimant;
use super::commands::CommandTracker;
use super::kernel::{Kernel, enqueue_kernel, parameter_count};
use super::launcher::{Launcher, PreparedLaunch};
use super::loop_limit::LoopFlags;
use super::timeline::{DOWNLOAD_QUEUE, UPLOAD_QUEUE};
use super::{Argument, Buffer, Program, Source, status};
use crate::launch::Request;
use crate::memory::{Block, Bytes};
use crate::{Capabilities, JobError, Recipients};

/// Uploads go through pinned memory in pieces of this size, so that copying one piece overlaps sending the
/// last.
const UPLOAD_PIECE_BYTES: usize = 4 << 20;
/// A transfer of more bytes than this is worth overlapping with kernels.
const SMALL_TRANSFER_BYTES: usize = 1 << 20;

/// An OpenCL device, as one run of a job sees it. The run's commands execute in order.
pub struct Session {
    pub(super) commands: Rc<CommandTracker>,
    launch_work: f64,
    /// The tasks that wait for the run. A build or a fetch has none.
    pub(super) recipients: Option<Arc<dyn Recipients>>,
    /// The run's claims on the application's buffers.
    pub(super) claims: RefCell<Vec<Arc<Claimant>>>,
    /// Whether results become resident data before their commands have ended, because nothing reads them
    /// until then but later commands of the same queue.
    pub(super) keeps_early: bool,
    /// Whether the run is brief, and is enqueued behind a task whose result it reads.
    pub(super) is_brief_follower: bool,
}

impl Session {
    pub(super) fn new(
        commands: Rc<CommandTracker>,
        launch_work: f64,
        recipients: Option<Arc<dyn Recipients>>,
    ) -> Self {
        Self {
            commands,
            launch_work,
            recipients,
            claims: RefCell::default(),
            keeps_early: false,
            is_brief_follower: false,
        }
    }

    /// A session for a job that this run uses as its first step. The step's commands go to the same queue, and
    /// what it keeps is for this run alone, so it is neither awaited nor counted against a quota.
    pub fn for_step(&self) -> Self {
        Self { keeps_early: true, ..Self::new(self.commands.clone(), self.launch_work, None) }
    }

    /// The device's identity and limits.
    pub fn device(&self) -> &Capabilities {
        &self.commands.device.capabilities
    }

    /// The most arithmetic operations that one launch should do, so that other work is not kept waiting.
    pub fn launch_work(&self) -> f64 {
        self.launch_work
    }

    /// Whether `copies` buffers of this size would fit in the device, were it empty.
    pub fn could_hold(&self, copies: usize, bytes: usize) -> bool {
        self.commands.device.buffers.required_bytes(std::iter::repeat_n(bytes, copies)).is_ok()
    }

    /// The program with this key: from memory, from the disk cache, or built from the source that
    /// `generate` gives.
    pub async fn program(
        &self,
        key: u128,
        generate: impl FnOnce(&Capabilities) -> Source + Send + 'static,
    ) -> Result<Program, JobError> {
        self.commands.device.programs.get(key, generate).await
    }

    /// The most work-items in a one-dimensional work-group of the kernel `name`.
    pub fn group_limit(&self, program: &Program, name: &str) -> Result<usize, JobError> {
        let limits = self.kernel(program, name)?.limits;
        Ok(limits.group.min(limits.group_sizes[0]))
    }

    /// A buffer with arbitrary contents. Unlike [`reserve`](Self::reserve), this fails instead of waiting
    /// for memory.
    pub fn buffer(&self, bytes: usize) -> Result<Buffer, JobError> {
        let device = &self.commands.device;
        device.make_room(device.buffers.required_bytes([bytes])?)?;
        device.buffers.take(bytes, device.buffers.available_bytes().saturating_sub(bytes) / 8)
    }

    /// A new buffer holding `data`.
    pub async fn upload<T: bytemuck::Pod>(&self, data: &[T]) -> Result<Buffer, JobError> {
        let buffer = self.buffer(size_of_val(data))?;
        self.write(&buffer, &[bytemuck::cast_slice(data)]).await?;
        Ok(buffer)
    }

    /// Writes `parts` one after another from the start of `buffer`. Small parts share one transfer.
    pub async fn write(&self, buffer: &Buffer, parts: &[&[u8]]) -> Result<(), JobError> {
        self.write_each(buffer, parts.iter().map(|part| part.len()).sum(), parts.iter()).await
    }

    /// As [`write`](Self::write), for `parts` that are made as they are needed, and have `total` bytes in all.
    pub async fn write_each(
        &self,
        buffer: &Buffer,
        total: usize,
        mut parts: impl Iterator<Item = impl AsRef<[u8]>>,
    ) -> Result<(), JobError> {
        check_range(buffer, &(0..total))?;
        let (mut part, mut taken) = (parts.next(), 0);
        let is_apart = total > SMALL_TRANSFER_BYTES && self.commands.should_transfer_apart();
        for (index, offset) in (0..total).step_by(UPLOAD_PIECE_BYTES).enumerate() {
            if index % 8 == 7 || (is_apart && index == 0) {
                // Waiting frees the staging memory of the pieces so far, and lets other runs use the
                // device.
                self.finish().await;
            }
            if is_apart {
                self.commands.use_queue(UPLOAD_QUEUE);
            }
            let size = UPLOAD_PIECE_BYTES.min(total - offset);
            let mut block = self.block(size)?;
            let mut unfilled = block.as_mut_slice::<u8>();
            while let Some(bytes) = part.as_ref().map(AsRef::as_ref).filter(|_| !unfilled.is_empty()) {
                let (count, to) = ((bytes.len() - taken).min(unfilled.len()), std::mem::take(&mut unfilled));
                to[..count].copy_from_slice(&bytes[taken..taken + count]);
                (unfilled, taken) = (&mut to[count..], taken + count);
                if taken == bytes.len() {
                    (part, taken) = (parts.next(), 0);
                }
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
            self.commands.device.state.transfers.uploaded_bytes.fetch_add(size as u64, Relaxed);
        }
        if is_apart {
            self.finish().await;
        }
        Ok(())
    }

    /// Writes a few `bytes` to the start of `buffer`, straight from the memory that they are in. For so few,
    /// a copy into pinned memory gains nothing.
    pub fn write_unpinned(&self, buffer: &Buffer, bytes: &Bytes) -> Result<(), JobError> {
        if !check_range(buffer, &(0..bytes.size()))? {
            return Ok(());
        }
        let (queue, size, from) =
            (self.commands.queue(), bytes.size(), bytes.as_slice::<u8>().as_ptr().cast());
        self.commands.device.state.transfers.uploaded_bytes.fetch_add(size as u64, Relaxed);
        // The bytes lie within the buffer, and are held until the command ends.
        self.commands.enqueue("clEnqueueWriteBuffer", (bytes.clone(), buffer.clone()), |cl| {
            cl.clEnqueueWriteBuffer(
                queue,
                buffer.raw(),
                CL_NON_BLOCKING,
                0,
                size,
                from,
                0,
                null(),
                null_mut(),
            )
        })
    }

    /// Copies all of `from` to the start of `to`.
    pub fn copy(&self, from: &Buffer, to: &Buffer) -> Result<(), JobError> {
        if !check_range(to, &(0..from.bytes()))? {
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
        if !check_range(buffer, &bytes)? {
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

    /// Launches the kernel `name` once, as [`launch::plan`](crate::launch::plan) decides.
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
        let kernel = self.kernel(program, name)?;
        let planned = kernel.plan(request, arguments, &self.commands.device.context, self.device())?;
        let Some(sizes) = planned else { return Ok(()) };
        let (raw, dimensions) = (kernel.handle.raw(), request.dimensions.min(3) as u32);
        let mut buffers = Vec::with_capacity(arguments.len());
        for argument in arguments {
            if let Argument::Buffer(buffer) = argument {
                buffers.push(Buffer::clone(buffer));
            }
        }
        if let Some(launcher) = self.launcher_for(program, &kernel, &buffers) {
            let handles = (self.commands.raw_queue(), raw);
            // SAFETY: the launch is within the limits, the caller vouches for the kernel's bounds, and the tracker
            // keeps all that it uses.
            if launcher.try_send(|| unsafe { PreparedLaunch::new(handles, (dimensions, sizes), arguments) }) {
                self.commands.keep_alive((buffers, kernel, program.clone()), true);
                return Ok(());
            }
        }
        // Taken first: until then, the launcher thread may be setting this kernel's arguments.
        let queue = self.commands.queue();
        for (index, argument) in (0..).zip(arguments) {
            let memory;
            let (size, value) = match argument {
                Argument::Value(bytes) => (bytes.len(), bytes.as_ptr().cast()),
                Argument::Local(bytes) => (*bytes, null()),
                Argument::Buffer(buffer) => {
                    memory = buffer.raw();
                    (size_of_val(&memory), (&raw const memory).cast())
                }
            };
            // SAFETY: `value` is null or points to `size` bytes, and no other thread uses the kernel now.
            unsafe { kernel::set_kernel_arg(raw, index, size, value) }
                .map_err(status::of("clSetKernelArg"))?;
        }
        let loop_flags = self.pass_loop_flags(&kernel, arguments.len() as u32)?;
        // The launch is within the limits, and the caller vouches for the kernel's bounds.
        self.commands.enqueue(
            "clEnqueueNDRangeKernel",
            (buffers, kernel.clone(), program.clone()),
            |cl| enqueue_kernel(cl, (queue, raw), (dimensions, sizes)),
        )?;
        kernel.has_launched.set(true);
        loop_flags.map_or(Ok(()), |flags| flags.check(queue))
    }

    /// The device's launcher thread, if it may make this launch. A failure there restarts the device, so it gets
    /// only the library's own kernels, and nothing that the driver sees for the first time.
    fn launcher_for(&self, program: &Program, kernel: &Kernel, buffers: &[Buffer]) -> Option<&Launcher> {
        let device = &self.commands.device;
        let launcher = device.launcher.as_ref()?;
        let new_buffers = buffers.iter().filter(|buffer| !buffer.mark_used()).count();
        if !self.is_brief_follower || !device.state.may_spin.load(Relaxed) {
            launcher.end_chain();
            return None;
        }
        (new_buffers == 0 && kernel.has_launched.get() && program.signatures().is_empty()).then_some(launcher)
    }

    /// On a device that limits loops, sets the parameter that was added to `kernel` after its own `count`.
    fn pass_loop_flags(&self, kernel: &Kernel, count: u32) -> Result<Option<LoopFlags>, JobError> {
        let Some(limit) = self.device().max_loop_iterations else { return Ok(None) };
        if parameter_count(&kernel.handle)? != count + 1 {
            return Ok(None);
        }
        let flags = LoopFlags::new(&self.commands.device.context, limit)?;
        let memory = flags.buffer.raw();
        // SAFETY: the value is a `cl_mem`, and only this thread uses the kernel.
        unsafe {
            kernel::set_kernel_arg(
                kernel.handle.raw(),
                count,
                size_of_val(&memory),
                (&raw const memory).cast(),
            )
        }
        .map_err(status::of("clSetKernelArg"))?;
        Ok(Some(flags))
    }

    /// Downloads these bytes of `buffer` into pooled host memory, once the run's earlier commands have
    /// ended.
    pub async fn download(&self, buffer: &Buffer, bytes: Range<usize>) -> Result<Block, JobError> {
        if !check_range(buffer, &bytes)? {
            return Block::unpooled(0);
        }
        if bytes.len() > SMALL_TRANSFER_BYTES {
            // The first large download has to pin host memory, which is slow, and the device can work
            // meanwhile.
            self.commands.flush()?;
        }
        self.commands.device.state.transfers.downloaded_bytes.fetch_add(bytes.len() as u64, Relaxed);
        let block = Rc::new(self.block(bytes.len())?);
        if bytes.len() > SMALL_TRANSFER_BYTES && self.commands.should_transfer_apart() {
            self.finish().await;
            self.commands.use_queue(DOWNLOAD_QUEUE);
        }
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

    /// Waits for the run's commands so far, while other runs use the device. If a command fails, this never
    /// returns: the worker ends the run with the error.
    pub async fn finish(&self) {
        // No waker is needed: the worker polls every run's commands, and then each run whose commands have
        // ended.
        std::future::poll_fn(|_| if self.commands.is_idle() { Poll::Ready(()) } else { Poll::Pending }).await;
    }

    fn kernel(&self, program: &Program, name: &str) -> Result<Rc<Kernel>, JobError> {
        program.kernel(name, &self.commands.device.context, self.device())
    }

    /// Pooled host memory for a transfer, pinned unless the device shares the host's memory.
    pub(super) fn block(&self, bytes: usize) -> Result<Block, JobError> {
        let device = &self.commands.device;
        device
            .state
            .pool
            .take(bytes, |slab| if self.device().kind.is_cpu() { None } else { device.context.pin(slab) })
    }
}

/// Checks that `bytes` lies inside `buffer`, and returns whether it is non-empty and so needs a command.
fn check_range(buffer: &Buffer, bytes: &Range<usize>) -> Result<bool, JobError> {
    if bytes.end > buffer.bytes() {
        return Err(JobError::Refused(format!("bytes {bytes:?} are outside a buffer of {}", buffer.bytes())));
    }
    Ok(!bytes.is_empty())
}
