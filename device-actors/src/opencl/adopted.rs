//! The application's own queue and buffers.
//!
//! An adopted device makes its own queues in the application's context, so neither side waits behind
//! the other's unrelated work. The application's queue gets only markers and barriers, which order
//! the uses of a shared buffer whether or not that queue is in order.

use std::ffi::c_void;
use std::future::poll_fn;
use std::ptr::null;
use std::sync::Arc;
use std::task::Poll;

use opencl3::context::context::{release_context, retain_context};
use opencl3::{command_queue as queue, memory};

use super::context::Event;
use super::handle::Handle;
use super::{Buffer, DeviceId, Session, discovery, exit, status};
use crate::{Backend, Capabilities, JobError};

/// Why an object of the application's cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum AdoptError {
    /// It is not what it was said to be.
    #[error("{0}")]
    Invalid(String),
    /// A buffer and a queue that do not belong together.
    #[error("the buffer belongs to another OpenCL context than the queue")]
    OtherContext,
}

fn invalid(call: &'static str) -> impl Fn(i32) -> AdoptError {
    move |code| AdoptError::Invalid(status::describe(call, code))
}

fn pointer(address: impl Into<isize>) -> *mut c_void {
    std::ptr::with_exposed_provenance_mut(address.into().cast_unsigned())
}

/// A reference to a command queue of the application's, and to its context.
#[derive(Clone, Debug)]
pub struct Queue(Arc<Objects>);

#[derive(Debug)]
struct Objects {
    queue: Handle,
    context: Handle,
    device: DeviceId,
    capabilities: Capabilities,
}

impl Queue {
    /// # Safety
    /// `raw` must be null or a live `cl_command_queue`.
    pub unsafe fn retain(raw: *mut c_void) -> Result<Self, AdoptError> {
        if raw.is_null() {
            return Err(AdoptError::Invalid("the queue is a null pointer".into()));
        }
        let info = |name| queue::get_command_queue_info(raw, name).map_err(invalid("clGetCommandQueueInfo"));
        let (context, device) = (pointer(info(queue::CL_QUEUE_CONTEXT)?), info(queue::CL_QUEUE_DEVICE)?);
        let device = DeviceId(pointer(device));
        let capabilities = discovery::describe_usable(device).map_err(AdoptError::Invalid)?;
        exit::after_loading();
        // SAFETY: the queue is alive and keeps its context so, and each is wrapped once retained.
        unsafe {
            queue::retain_command_queue(raw).map_err(invalid("clRetainCommandQueue"))?;
            let queue = Handle::new(raw, queue::release_command_queue);
            retain_context(context).map_err(invalid("clRetainContext"))?;
            let context = Handle::new(context, release_context);
            Ok(Self(Arc::new(Objects { queue, context, device, capabilities })))
        }
    }

    /// Puts its device among `backends`, in place of the same device as discovery found it.
    pub fn join(self, backends: &mut Vec<Backend>) {
        let is_same = |other: &Self| other.0.queue.raw() == self.0.queue.raw();
        if backends.iter().any(|backend| backend.adopted.as_ref().is_some_and(is_same)) {
            return;
        }
        let (device, mut capabilities) = (self.0.device, self.0.capabilities.clone());
        let is_found = |other: &&mut Backend| other.opencl == Some(device) && other.adopted.is_none();
        if let Some(found) = backends.iter_mut().find(is_found) {
            found.adopted = Some(self);
            return;
        }
        let mut ids = (0..).map(|number| format!("{}:{number}", capabilities.kind));
        let is_free = |id: &String| backends.iter().all(|other| other.capabilities.id != *id);
        capabilities.id = ids.find(is_free).unwrap_or_default();
        backends.push(Backend { adopted: Some(self), ..Backend::new(capabilities, Some(device)) });
    }

    pub(crate) fn reaches(&self, memory: &SharedMemory) -> bool {
        self.0.context.raw() == memory.0.queue.0.context.raw()
    }

    /// Another reference to its context.
    pub(super) fn context(&self) -> Result<Handle, JobError> {
        let raw = self.0.context.raw();
        // SAFETY: the context is alive, and is wrapped once retained.
        unsafe { retain_context(raw).map(|()| Handle::new(raw, release_context)) }
            .map_err(status::of("clRetainContext"))
    }

    fn flush(&self) -> Result<(), JobError> {
        queue::flush(self.0.queue.raw()).map_err(status::of("clFlush"))
    }
}

/// A reference to a buffer that the application uses on one of its queues.
#[derive(Clone, Debug)]
pub struct SharedMemory(Arc<Sharing>);

#[derive(Debug)]
struct Sharing {
    buffer: Handle,
    size: usize,
    flags: u64,
    queue: Queue,
}

impl SharedMemory {
    /// Its first `size` bytes.
    ///
    /// # Safety
    /// `raw` must be null or a live `cl_mem`.
    pub unsafe fn retain(queue: &Queue, raw: *mut c_void, size: usize) -> Result<Self, AdoptError> {
        if raw.is_null() {
            return Err(AdoptError::Invalid("the buffer is a null pointer".into()));
        }
        let info = |name| memory::get_mem_object_info(raw, name).map_err(invalid("clGetMemObjectInfo"));
        let (capacity, flags) = (info(memory::CL_MEM_SIZE)?.to_size(), info(memory::CL_MEM_FLAGS)?.into());
        if pointer(info(memory::CL_MEM_CONTEXT)?) != queue.0.context.raw() {
            return Err(AdoptError::OtherContext);
        } else if info(memory::CL_MEM_TYPE)?.to_uint() != memory::CL_MEM_OBJECT_BUFFER {
            return Err(AdoptError::Invalid("the memory object is not a buffer".into()));
        } else if size > capacity {
            return Err(AdoptError::Invalid(format!("the buffer has {capacity} bytes, not {size}")));
        } else if flags & memory::CL_MEM_WRITE_ONLY != 0 {
            return Err(AdoptError::Invalid("the buffer is write-only, and tasks must read it".into()));
        }
        // SAFETY: the buffer is alive, and is wrapped once retained.
        let buffer =
            unsafe { memory::retain_mem_object(raw).map(|()| Handle::new(raw, memory::release_mem_object)) };
        let buffer = buffer.map_err(invalid("clRetainMemObject"))?;
        Ok(Self(Arc::new(Sharing { buffer, size, flags, queue: queue.clone() })))
    }

    /// The `cl_mem`.
    pub fn raw(&self) -> *mut c_void {
        self.0.buffer.raw()
    }

    /// Its size in bytes.
    pub fn size(&self) -> usize {
        self.0.size
    }

    /// Whether kernels may write it.
    pub fn is_writable(&self) -> bool {
        self.0.flags & memory::CL_MEM_READ_ONLY == 0
    }
}

impl Session {
    /// Waits for all that the application has enqueued so far. This thread waits, by polling, and
    /// not one of the device's queues, which other runs share.
    pub(super) async fn wait_for_application(&self, memory: &SharedMemory) -> Result<(), JobError> {
        self.finish().await;
        let (application, _patience) = (&memory.0.queue, self.commands.device.link.patience());
        // SAFETY: the queue is alive, and there is no wait list.
        let marker = unsafe { queue::enqueue_marker_with_wait_list(application.0.queue.raw(), 0, null()) };
        self.commands.record("clEnqueueMarkerWithWaitList", marker, application.clone())?;
        application.flush()?;
        self.finish().await;
        Ok(())
    }

    /// Makes whatever the application enqueues from now on wait for this run's commands so far.
    pub fn hand_back(&self, memory: &SharedMemory) -> Result<(), JobError> {
        self.commands.flush()?;
        let (application, last) = (&memory.0.queue, self.commands.last.borrow());
        let Some(last) = last.as_ref().map(Event::raw) else { return Ok(()) };
        // SAFETY: the queue and the event are alive and of one context, and the new event is owned.
        unsafe {
            queue::enqueue_barrier_with_wait_list(application.0.queue.raw(), 1, &last)
                .map(|raw| drop(Event::new(raw)))
        }
        .map_err(status::of("clEnqueueBarrierWithWaitList"))?;
        application.flush()
    }

    /// Gives `buffer`, which is the run's own, to the application whose queue was adopted.
    pub async fn give_away(&self, buffer: Buffer) -> Result<SharedMemory, JobError> {
        self.finish().await;
        // The last commands of a cancelled run may still be reading it. The worker polls when they end.
        poll_fn(|_| if buffer.holders() == 1 { Poll::Ready(()) } else { Poll::Pending }).await;
        let (size, queue) = (buffer.bytes(), self.commands.device.adopted.clone());
        let (buffer, queue) = (buffer.into_handle().zip(queue))
            .ok_or_else(|| JobError::Refused("this buffer cannot be given to the application".into()))?;
        Ok(SharedMemory(Arc::new(Sharing { buffer, size, flags: 0, queue })))
    }
}
