//! A device's context and queues, and the commands' events.

use std::ffi::c_void;
use std::ptr::{NonNull, null, null_mut};
use std::sync::Arc;

use opencl3::context::context::{create_context, release_context};
use opencl3::types::CL_BLOCKING;
use opencl3::{command_queue as queue, event, memory};

use super::handle::Handle;
use super::{Buffer, DeviceId, Queue, exit, status};
use crate::JobError;
use crate::memory::Region;

/// Each run takes the least busy queue. Its own commands are then in order with no events between
/// them, while its transfers overlap other runs' kernels, and its kernel fills the tail of theirs.
pub(super) const QUEUES: usize = 4;

#[derive(Debug)]
pub(super) struct Context {
    // Before the context, so that they are released first.
    pub(super) queues: Vec<Handle>,
    /// Never holds a kernel, so that mapping pinned memory and spilling do not wait for one.
    mapping: Handle,
    pub(super) handle: Handle,
    pub(super) device: DeviceId,
    /// The device's limits on a group's local memory and on a `__constant` buffer.
    pub(super) local_bytes: u64,
    pub(super) constant_bytes: u64,
}

impl Context {
    pub(super) fn new(device: DeviceId, adopted: Option<&Queue>) -> Result<Self, JobError> {
        let handle = match adopted {
            Some(queue) => queue.context()?,
            None => {
                let raw = create_context(&[device.0], null(), None, null_mut());
                // SAFETY: just created.
                unsafe { Handle::new(raw.map_err(status::of("clCreateContext"))?, release_context) }
            }
        };
        let raw = handle.raw();
        let new_queue = || {
            // SAFETY: the device is the context's, and the queue that is wrapped was just created.
            unsafe {
                queue::create_command_queue(raw, device.0, 0)
                    .map(|raw| Handle::new(raw, queue::release_command_queue))
            }
            .map_err(status::of("clCreateCommandQueue"))
        };
        let queues = (0..QUEUES).map(|_| new_queue()).collect::<Result<_, _>>()?;
        let limit = |name| {
            opencl3::device::get_device_info(device.0, name)
                .map(u64::from)
                .map_err(status::of("clGetDeviceInfo"))
        };
        let local_bytes = limit(opencl3::device::CL_DEVICE_LOCAL_MEM_SIZE)?;
        let constant_bytes = limit(opencl3::device::CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE)?;
        Ok(Self { queues, mapping: new_queue()?, handle, device, local_bytes, constant_bytes })
    }

    /// Reads a buffer that no command is writing, and blocks until that is done.
    pub(super) fn read_now(&self, buffer: &Buffer, offset: usize, to: &mut [u8]) -> Result<(), JobError> {
        let (queue, size, to) = (self.mapping.raw(), to.len(), to.as_mut_ptr().cast());
        // SAFETY: the read blocks, so `to` outlives it; the driver checks the range; the event is owned.
        unsafe {
            queue::enqueue_read_buffer(queue, buffer.raw(), CL_BLOCKING, offset, size, to, 0, null())
                .map(|raw| drop(Event::new(raw)))
        }
        .map_err(status::of("clEnqueueReadBuffer"))
    }

    pub(super) fn buffer(&self, flags: u64, bytes: usize) -> Result<Handle, JobError> {
        // SAFETY: no host pointer is passed, and the buffer that is wrapped was just created.
        unsafe {
            memory::create_buffer(self.handle.raw(), memory::CL_MEM_READ_WRITE | flags, bytes, null_mut())
                .map(|raw| Handle::new(raw, memory::release_mem_object))
        }
        .map_err(status::of("clCreateBuffer"))
    }

    /// Pinned host memory: a buffer that the driver allocates on the host, mapped once.
    pub(super) fn pin(self: &Arc<Self>, bytes: usize) -> Option<Region> {
        let buffer = self.buffer(memory::CL_MEM_ALLOC_HOST_PTR, bytes).ok()?;
        let (mut start, flags) = (null_mut(), memory::CL_MAP_READ | memory::CL_MAP_WRITE);
        // SAFETY: the range is the whole buffer, and the event is owned.
        unsafe {
            let mapped = queue::enqueue_map_buffer(
                self.mapping.raw(),
                buffer.raw(),
                CL_BLOCKING,
                flags,
                0,
                bytes,
                &mut start,
                0,
                null(),
            );
            drop(Event::new(mapped.ok()?));
        }
        let mapping = Mapping { buffer, address: start.expose_provenance(), context: self.clone() };
        // SAFETY: the memory stays mapped until `mapping` is dropped, and no kernel uses the buffer.
        Some(unsafe { Region::new(NonNull::new(start.cast())?, bytes, mapping) })
    }
}

struct Mapping {
    buffer: Handle,
    address: usize,
    context: Arc<Context>,
}

impl Drop for Mapping {
    fn drop(&mut self) {
        let Some(_inside) = exit::try_enter() else { return };
        let (mapping, start) =
            (self.context.mapping.raw(), std::ptr::with_exposed_provenance_mut(self.address));
        // SAFETY: this is the pointer that mapping gave, and no block of it is left.
        let unmapped =
            unsafe { queue::enqueue_unmap_mem_object(mapping, self.buffer.raw(), start, 0, null()) };
        // SAFETY: the event is owned.
        drop(unmapped.map(|raw| unsafe { Event::new(raw) }));
        let _ = queue::flush(mapping);
    }
}

/// The end of one command.
#[derive(Debug)]
pub(super) struct Event(Handle);

impl Event {
    /// # Safety
    /// The caller must own a reference to the event `raw`.
    pub(super) unsafe fn new(raw: *mut c_void) -> Self {
        // SAFETY: passed on.
        Self(unsafe { Handle::new(raw, event::release_event) })
    }

    pub(super) fn raw(&self) -> *mut c_void {
        self.0.raw()
    }

    /// Whether the command has ended and its effects can be seen. Never blocks.
    pub(super) fn is_complete(&self) -> Result<bool, JobError> {
        let info = event::get_event_info(self.0.raw(), event::CL_EVENT_COMMAND_EXECUTION_STATUS);
        match i32::from(info.map_err(status::of("clGetEventInfo"))?) {
            // Polling alone does not synchronise memory; the wait returns at once.
            event::CL_COMPLETE => event::wait_for_events(&[self.0.raw()]).map(|()| true),
            code if code < 0 => Err(code),
            _ => Ok(false),
        }
        .map_err(status::of("a command"))
    }

    /// Unparks the current thread when the command ends, if the driver keeps its word.
    pub(super) fn unpark_when_complete(&self) {
        extern "C" fn unpark(_: *mut c_void, _: i32, thread: *mut c_void) {
            // SAFETY: this is the box leaked below, and the driver calls back at most once.
            unsafe { Box::from_raw(thread.cast::<std::thread::Thread>()) }.unpark();
        }
        let thread = Box::into_raw(Box::new(std::thread::current()));
        let _ = event::set_event_callback(self.0.raw(), event::CL_COMPLETE, unpark, thread.cast());
    }
}
