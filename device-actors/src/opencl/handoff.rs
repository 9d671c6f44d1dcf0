//! Passing buffers between a run of a job and the application whose OpenCL queue was adopted.

use std::future::poll_fn;
use std::ptr::null;
use std::sync::Arc;
use std::task::Poll;

use opencl3::command_queue as queue;

use super::adopted::SharedParts;
use super::claims::{Access, Claimant, Extent};
use super::event::Event;
use super::{Buffer, Session, SharedMemory, status};
use crate::JobError;

impl Session {
    /// Claims shared buffers until the run ends, each with whether the run writes it.
    pub(super) fn claim<'a>(
        &self,
        uses: impl Iterator<Item = (&'a SharedMemory, bool)>,
    ) -> Result<(), JobError> {
        let accesses: Vec<_> =
            uses.map(|(memory, writes)| Access { extent: memory.0.extent.clone(), writes }).collect();
        if let Some(recipients) = self.recipients.as_ref().filter(|_| !accesses.is_empty()) {
            let claimant = Claimant::claim(accesses, recipients.clone(), self.commands.device.state.clone())?;
            self.claims.borrow_mut().push(claimant);
        }
        Ok(())
    }

    /// Waits for every command that the application has enqueued so far on the queue of `memory`. The
    /// worker thread does the waiting, by polling: a barrier on one of the device's queues would hold up
    /// the other runs that share that queue.
    pub(super) async fn wait_for_application(&self, memory: &SharedMemory) -> Result<(), JobError> {
        self.finish().await;
        let (application, _slow_wait) = (&memory.0.queue, self.commands.device.state.begin_slow_wait());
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

    /// Gives `buffer`, which the run must own, to the application whose queue was adopted.
    pub async fn give_away(&self, buffer: Buffer) -> Result<SharedMemory, JobError> {
        self.finish().await;
        // The last commands of a cancelled run may still be reading the buffer. No waker is needed: the
        // worker polls this run again when those commands end.
        poll_fn(|_| if buffer.reference_count() == 1 { Poll::Ready(()) } else { Poll::Pending }).await;
        let (size, queue) = (buffer.bytes(), self.commands.device.adopted.clone());
        let (buffer, queue) = (buffer.into_handle().zip(queue))
            .ok_or_else(|| JobError::Refused("this buffer cannot be given to the application".into()))?;
        let extent = Extent { allocation: buffer.raw().addr(), bytes: 0..size };
        Ok(SharedMemory(Arc::new(SharedParts { buffer, extent, flags: 0, queue })))
    }
}
