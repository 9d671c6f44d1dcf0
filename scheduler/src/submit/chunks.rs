//! The stream that yields a task's result in order, a chunk at a time.

use std::collections::{BTreeMap, VecDeque};
use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures::Stream;
use futures::stream::FusedStream;

use super::submission::Submission;
use super::work::Source;
use crate::admission::Tenant;
use crate::completion::Delivery;
use crate::inner::SchedulerInner;
use crate::{Error, Report, StreamTask};

/// The stream of a task's chunks, from [`Scheduler::stream`](crate::Scheduler::stream). Dropping it cancels
/// the work.
///
/// The stream ends after its first error.
#[must_use = "a task does nothing until its stream is polled"]
pub struct Chunks<T: StreamTask> {
    pub(crate) submission: Submission,
    /// Results that wait for an earlier one or for the reader, by their first unit.
    delivered: BTreeMap<u64, Delivery>,
    /// The number of units that have been yielded, or are in `current`.
    read: u64,
    /// The chunks of the latest in-order result that are still to be yielded.
    current: VecDeque<T::Chunk>,
    /// The task's error, which is yielded after the results that came before it.
    error: Option<Error>,
}

// No field is ever pinned.
impl<T: StreamTask> Unpin for Chunks<T> {}

impl<T: StreamTask> Chunks<T> {
    pub(crate) fn new(scheduler: &Arc<SchedulerInner>, tenant: &Arc<Tenant>, task: &T) -> Self {
        let submission = Submission::new(scheduler, tenant, Source::of(task), true);
        Self { submission, delivered: BTreeMap::new(), read: 0, current: VecDeque::new(), error: None }
    }

    super::settings!();

    /// Where the task has run so far, and how long it has waited and taken.
    pub fn report(&self) -> Report {
        self.submission.report()
    }
}

impl<T: StreamTask> Stream for Chunks<T> {
    type Item = Result<T::Chunk, Error>;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let Self { submission, delivered, read, current, error } = self.get_mut();
        let polled =
            submission.poll(context, |delivery| drop(delivered.insert(delivery.range.start, delivery)));
        if let Poll::Ready(ending) = polled {
            *error = ending.err();
        }
        while current.is_empty()
            && let Some(delivery) = delivered.remove(read)
        {
            (*read, *current) = (delivery.range.end, T::chunks(delivery.part).into());
            submission.report_read(*read);
        }
        // The task is counted with the stream's last item, which is its error or else its last chunk. The
        // reader need not ask for another.
        #[cfg(feature = "metrics")]
        if submission.has_ended() && current.len() <= usize::from(error.is_none() && delivered.is_empty()) {
            submission.count(crate::metrics::Outcome::of(&error.clone().map_or(Ok(()), Err)));
        }
        match current.pop_front() {
            Some(chunk) => Poll::Ready(Some(Ok(chunk))),
            None if submission.has_ended() => {
                delivered.clear();
                Poll::Ready(error.take().map(Err))
            }
            None => Poll::Pending,
        }
    }
}

impl<T: StreamTask> FusedStream for Chunks<T> {
    fn is_terminated(&self) -> bool {
        self.submission.has_ended()
            && self.delivered.is_empty()
            && self.current.is_empty()
            && self.error.is_none()
    }
}

impl<T: StreamTask> fmt::Debug for Chunks<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Chunks").field(&self.submission).finish()
    }
}
