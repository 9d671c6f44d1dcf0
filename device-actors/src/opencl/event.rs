//! Detecting the end of an OpenCL command without blocking.

use std::ffi::c_void;

use opencl3::event;

use super::handle::Handle;
use super::status;
use crate::JobError;

/// An OpenCL event, which marks the end of one command.
#[derive(Debug)]
pub(super) struct Event(Handle);

impl Event {
    /// # Safety
    /// The caller must own a reference to the event `raw`.
    pub(super) unsafe fn new(raw: *mut c_void) -> Self {
        // SAFETY: the caller owns the reference, and this is the release call for events.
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

    /// Asks the driver to unpark the current thread when the command ends. A driver may not call back after
    /// a failure, so the thread must park with a timeout.
    pub(super) fn unpark_when_complete(&self) {
        extern "C" fn unpark(_: *mut c_void, _: i32, thread: *mut c_void) {
            // SAFETY: this is the box leaked below, and the driver calls back at most once.
            unsafe { Box::from_raw(thread.cast::<std::thread::Thread>()) }.unpark();
        }
        let thread = Box::into_raw(Box::new(std::thread::current()));
        let _ = event::set_event_callback(self.0.raw(), event::CL_COMPLETE, unpark, thread.cast());
    }
}
