//! Running blocking work off the caller's executor.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use futures::FutureExt;
use futures::channel::oneshot;

/// Starts `work` on rayon's global pool now, and gives the future of its result.
pub(crate) fn on_pool<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> impl Future<Output = T> + Send + Unpin {
    let (job, result) = with_result(work);
    rayon::spawn_fifo(job);
    result
}

/// As [`on_pool`], on a new thread, for work that spends its time waiting.
pub(crate) fn on_thread<T: Send + 'static>(
    name: &str,
    work: impl FnOnce() -> T + Send + 'static,
) -> io::Result<impl Future<Output = T> + Send + Unpin> {
    let (job, result) = with_result(work);
    std::thread::Builder::new().name(name.into()).spawn(job).map(|_| result)
}

/// How many calls of [`on_pool`] to keep under way, so that no thread waits for its next.
pub(crate) fn pipeline_depth() -> usize {
    rayon::current_num_threads() + 2
}

/// A panic goes to whoever awaits the result. Left on the pool, it would abort the process.
fn with_result<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> (impl FnOnce() + Send + 'static, impl Future<Output = T> + Send + Unpin) {
    let (sender, receiver) = oneshot::channel();
    let job = move || drop(sender.send(catch_unwind(AssertUnwindSafe(work))));
    let result =
        receiver.map(|sent| sent.expect("every job is run").unwrap_or_else(|panic| resume_unwind(panic)));
    (job, result)
}
