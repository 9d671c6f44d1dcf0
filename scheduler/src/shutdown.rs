//! Stopping a scheduler, and waiting for its threads.

use std::thread::JoinHandle;

use crate::Scheduler;
use crate::router::Request;

/// What becomes of admitted work at [`Scheduler::shutdown`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Shutdown {
    /// Admitted work is finished. Only a stream that nobody reads, or a future that nobody has begun to
    /// poll, is given up, after five seconds.
    Drain,
    /// Admitted work is stopped, and its futures give [`Error::ShutDown`](crate::Error::ShutDown).
    Abort,
}

impl Scheduler {
    /// Stops admitting tasks at once, for every clone and tenant, and ends the admitted tasks as `how` says.
    /// A later abort cuts a drain short.
    ///
    /// The future ends when every thread has been joined, except any that is stuck in a driver.
    pub fn shutdown(&self, how: Shutdown) -> impl Future<Output = ()> + Send + use<> {
        // In the child of a `fork` there is nothing to stop.
        let is_running = self.inner.check_process().is_ok();
        self.inner.admission.close();
        self.inner.send(match how {
            Shutdown::Drain => Request::Drain,
            Shutdown::Abort => Request::Abort,
        });
        let shared = self.inner.clone();
        async move {
            if !is_running {
                return;
            }
            let _ = shared.joined.clone().await;
            // This join is brief: the router's thread has nothing left to do but return.
            shared.thread.lock().take().map(JoinHandle::join);
        }
    }
}
