//! References to the application's own OpenCL queue and buffers.
//!
//! An adopted device is one whose queue the application supplied. It makes its own queues in the
//! application's context, so neither side waits behind the other's unrelated work. The application's queue
//! gets only markers and barriers, which order the uses of a shared buffer whether or not that queue is in
//! order.

use std::ffi::c_void;
use std::sync::Arc;

use opencl3::context::context::{release_context, retain_context};
use opencl3::{command_queue as queue, memory};

use super::claims::Extent;
use super::handle::{DeviceId, Handle};
use super::{HardwareId, describe, exit, status};
use crate::{Capabilities, JobError};

/// Why one of the application's OpenCL objects cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum AdoptError {
    /// The object is null, or has the wrong type, size or flags.
    #[error("{0}")]
    Invalid(String),
    /// The buffer and the queue belong to different contexts.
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
pub struct Queue(pub(super) Arc<QueueParts>);

#[derive(Debug)]
pub(super) struct QueueParts {
    pub(super) queue: Handle,
    pub(super) context: Handle,
    pub(super) device: DeviceId,
    pub(super) capabilities: Capabilities,
    pub(super) hardware: HardwareId,
}

impl Queue {
    /// # Safety
    /// `raw` must be null or a live `cl_command_queue`.
    pub unsafe fn retain(raw: *mut c_void) -> Result<Self, AdoptError> {
        if raw.is_null() {
            return Err(AdoptError::Invalid("the queue is a null pointer".into()));
        }
        let _permit = exit::try_enter().map_err(|cause| AdoptError::Invalid(cause.into()))?;
        let info = |name| queue::get_command_queue_info(raw, name).map_err(invalid("clGetCommandQueueInfo"));
        let (context, device) = (pointer(info(queue::CL_QUEUE_CONTEXT)?), info(queue::CL_QUEUE_DEVICE)?);
        let device = DeviceId(pointer(device));
        let capabilities = describe::describe_usable(device).map_err(AdoptError::Invalid)?;
        let hardware = describe::hardware(device, &capabilities);
        exit::register_exit_handler(exit::Occasion::Loading);
        // SAFETY: the queue is alive and keeps its context alive, and each is retained before it is
        // wrapped.
        unsafe {
            queue::retain_command_queue(raw).map_err(invalid("clRetainCommandQueue"))?;
            let queue = Handle::new(raw, queue::release_command_queue);
            retain_context(context).map_err(invalid("clRetainContext"))?;
            let context = Handle::new(context, release_context);
            Ok(Self(Arc::new(QueueParts { queue, context, device, capabilities, hardware })))
        }
    }

    /// Whether `memory` belongs to this queue's context.
    pub(crate) fn can_access(&self, memory: &SharedMemory) -> bool {
        self.0.context.raw() == memory.0.queue.0.context.raw()
    }

    /// A new reference to the queue's context.
    pub(super) fn context(&self) -> Result<Handle, JobError> {
        let raw = self.0.context.raw();
        // SAFETY: the context is alive, and is wrapped once retained.
        unsafe { retain_context(raw).map(|()| Handle::new(raw, release_context)) }
            .map_err(status::of("clRetainContext"))
    }

    pub(super) fn flush(&self) -> Result<(), JobError> {
        queue::flush(self.0.queue.raw()).map_err(status::of("clFlush"))
    }
}

/// A reference to a buffer that the application uses on one of its queues.
#[derive(Clone, Debug)]
pub struct SharedMemory(pub(super) Arc<SharedParts>);

#[derive(Debug)]
pub(super) struct SharedParts {
    pub(super) buffer: Handle,
    pub(super) extent: Extent,
    pub(super) flags: u64,
    pub(super) queue: Queue,
}

impl SharedMemory {
    /// Retains the application's buffer `raw`, of which tasks will use the first `size` bytes.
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
        let parent = pointer(info(memory::CL_MEM_ASSOCIATED_MEMOBJECT)?);
        let (allocation, offset) =
            (if parent.is_null() { raw } else { parent }.addr(), info(memory::CL_MEM_OFFSET)?.to_size());
        let extent = Extent { allocation, bytes: offset..offset + size };
        // SAFETY: the buffer is alive, and is wrapped once retained.
        let buffer =
            unsafe { memory::retain_mem_object(raw).map(|()| Handle::new(raw, memory::release_mem_object)) };
        let buffer = buffer.map_err(invalid("clRetainMemObject"))?;
        Ok(Self(Arc::new(SharedParts { buffer, extent, flags, queue: queue.clone() })))
    }

    /// The buffer's `cl_mem`.
    pub fn raw(&self) -> *mut c_void {
        self.0.buffer.raw()
    }

    /// The number of bytes that tasks may use.
    pub fn size(&self) -> usize {
        self.0.extent.bytes.len()
    }

    /// Whether kernels may write the buffer.
    pub fn is_writable(&self) -> bool {
        self.0.flags & memory::CL_MEM_READ_ONLY == 0
    }
}
