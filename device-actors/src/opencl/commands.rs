//! Tracks the OpenCL commands that one run of a job has enqueued, and detects when they have all ended.
//!
//! A run's queue is in order, so only its last command needs an event, and making one costs a third of a
//! small launch. So uploads and launches have no event, and a marker follows them unless a command with an
//! event does.

use std::any::Any;
use std::cell::{Cell, OnceCell, RefCell};
use std::ffi::c_void;
use std::ptr::null;
use std::rc::Rc;
use std::time::{Duration, Instant};

use opencl3::command_queue as queue;
use opencl3::error_codes::{CL_SUCCESS, DLOPEN_FUNCTION_NOT_AVAILABLE};

use super::context::QUEUES;
use super::device::Device;
use super::event::Event;
use super::launcher::Launcher;
use super::timeline::{KERNEL_QUEUE, RunTimes};
use super::{pocl, status};
use crate::JobError;

/// One run's commands. The worker keeps the tracker after the run until the commands have ended.
pub(super) struct CommandTracker {
    pub(super) device: Rc<Device>,
    /// The index of the run's own queue among the device's queues.
    own_queue: usize,
    /// The index of the queue in use. It changes only while no command is in flight, so they stay in order.
    queue: Cell<usize>,
    /// The run's device time, from the first moment at which any run was timed.
    times: OnceCell<Rc<RunTimes>>,
    /// The event of the latest command that has one, until that command has ended.
    pub(super) last: RefCell<Option<Event>>,
    /// The buffers, host memory and kernels that the commands may still use.
    kept_alive: RefCell<Vec<Box<dyn Any>>>,
    /// Whether commands without an event have been enqueued after `last`.
    needs_marker: Cell<bool>,
    flushed: Cell<bool>,
    /// Whether a callback on `last` has been registered.
    has_callback: Cell<bool>,
    /// How often all commands so far have been found to have ended.
    completions: Cell<u64>,
}

impl CommandTracker {
    /// A tracker on the device's least busy queue.
    pub(super) fn new(device: Rc<Device>) -> Rc<Self> {
        let queues = if pocl::is_pocl(&device.capabilities) { 1 } else { QUEUES };
        let queue = (0..queues).min_by_key(|&queue| device.runs_per_queue[queue].get()).unwrap_or(0);
        Self::on_queue(device, queue)
    }

    /// A tracker whose commands run after this one's, and which is not idle until those have ended.
    pub(super) fn behind(&self) -> Rc<Self> {
        let next = Self::on_queue(self.device.clone(), self.queue.get());
        next.needs_marker.set(true);
        next
    }

    fn on_queue(device: Rc<Device>, queue: usize) -> Rc<Self> {
        device.runs_per_queue[queue].update(|runs_per_queue| runs_per_queue + 1);
        let (last, kept_alive, needs_marker) = Default::default();
        Rc::new(Self {
            device,
            own_queue: queue,
            queue: Cell::new(queue),
            times: OnceCell::new(),
            last,
            kept_alive,
            needs_marker,
            flushed: Cell::new(true),
            has_callback: Cell::new(false),
            completions: Cell::new(0),
        })
    }

    pub(super) fn completions(&self) -> u64 {
        self.completions.get()
    }

    pub(super) fn lacks_marker(&self) -> bool {
        self.needs_marker.get()
    }

    pub(super) fn queue_index(&self) -> usize {
        self.queue.get()
    }

    pub(super) fn is_idle(&self) -> bool {
        self.last.borrow().is_none() && !self.needs_marker.get()
    }

    /// Runs some of the run's own code on the worker thread, while it has no command in flight.
    pub(super) fn take_turn<T>(&self, code: impl FnOnce() -> T) -> T {
        let start = self.device.timeline.is_on().then(Instant::now);
        self.use_queue(if start.is_some() { KERNEL_QUEUE } else { self.own_queue });
        let result = code();
        if let Some(start) = start {
            let queue = (!self.is_idle()).then(|| self.queue.get());
            self.device.timeline.polled(self.times.get_or_init(Rc::default), queue, start, Instant::now());
        }
        result
    }

    /// Whether a large transfer should leave the queue that all runs' kernels share at present.
    pub(super) fn should_transfer_apart(&self) -> bool {
        let device = &self.device.capabilities;
        self.device.timeline.is_on() && !device.kind.is_cpu() && !pocl::is_pocl(device)
    }

    /// Uses the queue with this index for the rest of the run's turn, unless commands are in flight.
    pub(super) fn use_queue(&self, index: usize) {
        if self.is_idle() {
            self.queue.set(index);
        }
    }

    /// The device time that the run has been measured to take.
    pub(super) fn measured(&self) -> Duration {
        self.times.get().map_or(Duration::ZERO, |times| times.longest())
    }

    /// Submits the commands to the device. Afterwards, `last` completes only when all of them have ended.
    pub(super) fn flush(&self) -> Result<(), JobError> {
        if self.needs_marker.get() {
            // SAFETY: the queue is alive, and there is no wait list.
            let marker = unsafe { queue::enqueue_marker_with_wait_list(self.queue(), 0, null()) };
            self.record("clEnqueueMarkerWithWaitList", marker, ())?;
        }
        self.device.launcher.iter().try_for_each(Launcher::check)?;
        self.submit()
    }

    /// Submits the commands to the device, with no marker after them.
    pub(super) fn submit(&self) -> Result<(), JobError> {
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
        match self.times.get().zip(complete) {
            Some((times, true)) => self.device.timeline.seen_ended(times, self.queue.get(), Instant::now()),
            Some((times, false)) => self.device.timeline.seen_running(times, self.queue.get()),
            None => {}
        }
        if complete == Some(true) {
            self.last.take();
            self.kept_alive.take();
            self.completions.update(|count| count + 1);
            self.device.state.record_progress();
        }
        Ok(complete != Some(false))
    }

    /// Asks the driver to unpark this thread when the commands flushed so far have ended.
    pub(super) fn unpark_when_complete(&self) {
        if let Some(event) = self.last.borrow().as_ref().filter(|_| !self.has_callback.replace(true)) {
            event.unpark_when_complete();
        }
    }

    /// The queue for the next command, once it has all earlier ones.
    pub(super) fn queue(&self) -> *mut c_void {
        self.device.launcher.iter().for_each(Launcher::wait);
        self.raw_queue()
    }

    /// The queue in use, which the launcher thread may still be adding to.
    pub(super) fn raw_queue(&self) -> *mut c_void {
        self.device.context.queues[self.queue.get()].raw()
    }

    /// Takes ownership of the event of a command that was just enqueued, and keeps `uses` alive until it
    /// ends.
    pub(super) fn record(
        &self,
        call: &'static str,
        event: Result<*mut c_void, i32>,
        uses: impl Any,
    ) -> Result<(), JobError> {
        let event = event.map_err(status::of(call))?;
        // SAFETY: every caller passes the event that an enqueue call has just returned.
        self.last.replace(Some(unsafe { Event::new(event) }));
        self.has_callback.set(false);
        self.keep_alive(uses, false);
        Ok(())
    }

    /// Enqueues a command with no event, which `opencl3` cannot do, and keeps `uses` alive until it ends.
    pub(super) fn enqueue(
        &self,
        call: &'static str,
        uses: impl Any,
        enqueue: impl FnOnce(&cl3::OpenCl) -> Option<i32>,
    ) -> Result<(), JobError> {
        let code = cl3::load_library().as_ref().ok().and_then(|library| enqueue(library));
        match code.unwrap_or(DLOPEN_FUNCTION_NOT_AVAILABLE) {
            CL_SUCCESS => self.keep_alive(uses, true),
            code => return Err(status::of(call)(code)),
        }
        Ok(())
    }

    pub(super) fn keep_alive(&self, uses: impl Any, needs_marker: bool) {
        let mut kept_alive = self.kept_alive.borrow_mut();
        if kept_alive.is_empty() {
            kept_alive.reserve(16);
        }
        kept_alive.push(Box::new(uses));
        self.needs_marker.set(needs_marker);
        self.flushed.set(false);
    }
}

impl Drop for CommandTracker {
    fn drop(&mut self) {
        self.device.runs_per_queue[self.own_queue].update(|runs_per_queue| runs_per_queue - 1);
        if !self.is_idle() {
            // The device may yet write this memory, so it is leaked and never reused.
            std::mem::forget(self.kept_alive.take());
        }
    }
}
