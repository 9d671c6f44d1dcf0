//! Running a long piece of host code within a run on an OpenCL device, without holding up the device's worker.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::task::{Context, Poll, Waker};

use futures::channel::oneshot;

use super::Session;
use crate::JobError;
use crate::error::panic_message;

impl Session {
    /// Awaits `code` on a rayon pool of its own, which ends with it. `code` may wait for nothing but
    /// [`yield_now`](crate::yield_now). Each yield counts as progress of the device, and ends `code` if the
    /// run has been cancelled.
    pub async fn offload<T: Send + 'static>(
        &self,
        code: impl Future<Output = T> + Send + 'static,
    ) -> Result<T, JobError> {
        let state = self.commands.device.state.clone();
        let pool = rayon::ThreadPoolBuilder::new().num_threads(state.host_threads).build();
        let pool = pool.map_err(|error| JobError::Refused(format!("its threads did not start: {error}")))?;
        let (sender, result) = oneshot::channel();
        pool.spawn(move || {
            let (mut code, mut context) = (std::pin::pin!(code), Context::from_waker(Waker::noop()));
            while !sender.is_canceled() {
                // Unwind-safe: after a panic `code` is only dropped.
                match catch_unwind(AssertUnwindSafe(|| code.as_mut().poll(&mut context))) {
                    Ok(Poll::Pending) => state.record_progress(),
                    Ok(Poll::Ready(value)) => return drop(sender.send(Ok(value))),
                    Err(payload) => return drop(sender.send(Err(JobError::Panic(panic_message(&*payload))))),
                }
            }
        });
        result.await.map_err(|_| JobError::Refused("its host code did not end".into()))?
    }
}
