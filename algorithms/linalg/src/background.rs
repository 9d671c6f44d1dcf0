//! Running a long call that cannot yield, such as one of faer's eigensolvers, without holding a device's
//! threads.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::time::Duration;

use clotilla_device_actors::JobError;
use futures::channel::oneshot;
use futures::future::{Either, select};
use futures_timer::Delay;

/// How often the waiting job is polled. Each poll is a point at which the job can be cancelled, and shows that
/// the host device is alive.
const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// The result of `work`, run on a pool of this many new threads. If the future is dropped, `work` still runs to
/// its end.
pub(crate) async fn in_background<R: Send + 'static>(
    threads: usize,
    work: impl FnOnce() -> R + Send + 'static,
) -> Result<R, JobError> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).thread_name(|_| "clotilla-dense".into());
    let pool =
        pool.build().map_err(|error| JobError::Refused(format!("its threads did not start: {error}")))?;
    let (sender, mut receiver) = oneshot::channel();
    pool.spawn(move || _ = sender.send(catch_unwind(AssertUnwindSafe(work))));
    loop {
        if let Either::Left((outcome, _)) = select(&mut receiver, Delay::new(POLL_INTERVAL)).await {
            let outcome = outcome.map_err(|_| JobError::Refused("its threads ended early".into()))?;
            return Ok(outcome.unwrap_or_else(|panic| resume_unwind(panic)));
        }
    }
}
