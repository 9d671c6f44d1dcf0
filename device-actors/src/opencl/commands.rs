//! What one run has enqueued, and how its end is seen.
//!
//! Only the last command needs an event, and making one costs a third of a small launch. So uploads and
//! launches have none, and a marker follows them if nothing with an event does.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::ffi::c_void;
use std::ptr::null;
use std::rc::Rc;

use opencl3::command_queue as queue;
use opencl3::error_codes::{CL_SUCCESS, DLOPEN_FUNCTION_NOT_AVAILABLE};

use super::context::{Event, QUEUES};
use super::session::Device;
use super::{pocl, status};
use crate::JobError;

/// One run's commands. It outlives the run until they have ended.
pub(super) struct Commands {
    pub(super) device: Rc<Device>,
    queue: usize,
    pub(super) last: RefCell<Option<Event>>,
    /// Whatever the commands may still read or write.
    held: RefCell<Vec<Box<dyn Any>>>,
    /// Whether there are commands after `last`.
    unmarked: Cell<bool>,
    flushed: Cell<bool>,
    watched: Cell<bool>,
}

impl Commands {
    pub(super) fn new(device: Rc<Device>) -> Rc<Self> {
        let queues = if pocl::drives(&device.capabilities) { 1 } else { QUEUES };
        let queue = (0..queues).min_by_key(|&queue| device.users[queue].get()).unwrap_or(0);
        device.users[queue].update(|users| users + 1);
        let (last, held, unmarked) = Default::default();
        Rc::new(Self {
            device,
            queue,
            last,
            held,
            unmarked,
            flushed: Cell::new(true),
            watched: Cell::new(false),
        })
    }

    pub(super) fn is_idle(&self) -> bool {
        self.last.borrow().is_none() && !self.unmarked.get()
    }

    /// Sends the commands on their way. `last` is then the end of them all.
    pub(super) fn flush(&self) -> Result<(), JobError> {
        if self.unmarked.get() {
            // SAFETY: the queue is alive, and there is no wait list.
            let marker = unsafe { queue::enqueue_marker_with_wait_list(self.queue(), 0, null()) };
            self.record("clEnqueueMarkerWithWaitList", marker, ())?;
        }
        if self.flushed.replace(true) {
            Ok(())
        } else {
            queue::flush(self.queue()).map_err(status::of("clFlush"))
        }
    }

    /// Flushes the commands, and returns whether they have all ended.
    pub(super) fn poll(&self) -> Result<bool, JobError> {
        self.flush()?;
        let complete = self.last.borrow().as_ref().map(Event::is_complete).transpose()?;
        if complete == Some(true) {
            self.last.take();
            self.held.take();
            self.device.link.tick();
        }
        Ok(complete != Some(false))
    }

    pub(super) fn unpark_when_complete(&self) {
        if let Some(event) = self.last.borrow().as_ref().filter(|_| !self.watched.replace(true)) {
            event.unpark_when_complete();
        }
    }

    pub(super) fn queue(&self) -> *mut c_void {
        self.device.context.queues[self.queue].raw()
    }

    /// Takes over the event of a command that was just enqueued, and holds what it uses.
    pub(super) fn record(
        &self,
        call: &'static str,
        event: Result<*mut c_void, i32>,
        uses: impl Any,
    ) -> Result<(), JobError> {
        let event = event.map_err(status::of(call))?;
        // SAFETY: every caller passes the event that an enqueue call has just returned.
        self.last.replace(Some(unsafe { Event::new(event) }));
        self.watched.set(false);
        self.hold(uses, false);
        Ok(())
    }

    /// Enqueues a command with no event, which `opencl3` cannot do, and holds what it uses.
    pub(super) fn enqueue(
        &self,
        call: &'static str,
        uses: impl Any,
        enqueue: impl FnOnce(&cl3::OpenCl) -> Option<i32>,
    ) -> Result<(), JobError> {
        let code = cl3::load_library().as_ref().ok().and_then(|library| enqueue(library));
        match code.unwrap_or(DLOPEN_FUNCTION_NOT_AVAILABLE) {
            CL_SUCCESS => self.hold(uses, true),
            code => return Err(status::of(call)(code)),
        }
        Ok(())
    }

    fn hold(&self, uses: impl Any, unmarked: bool) {
        self.held.borrow_mut().push(Box::new(uses));
        self.unmarked.set(unmarked);
        self.flushed.set(false);
    }
}

impl Drop for Commands {
    fn drop(&mut self) {
        self.device.users[self.queue].update(|users| users - 1);
        if !self.is_idle() {
            // The device may yet write this memory, so it must never be reused.
            std::mem::forget(self.held.take());
        }
    }
}
