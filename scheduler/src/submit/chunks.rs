use std::collections::{BTreeMap, VecDeque};
use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};

use futures::Stream;
use futures::stream::FusedStream;

use super::submission::Flight;
use crate::completion::Delivery;
use crate::{Error, Report, Scheduler, StreamTask};

/// The stream of a task's chunks, from [`Scheduler::stream`]. Dropping it cancels the work.
///
/// It ends after its first error.
#[must_use = "a task does nothing until its stream is polled"]
pub struct Chunks<T: StreamTask> {
    pub(crate) flight: Flight,
    /// Deliveries that wait for an earlier one or for the reader, by their first unit.
    delivered: BTreeMap<u64, Delivery>,
    /// The units that the reader has had, with those in `current`.
    read: u64,
    current: VecDeque<T::Chunk>,
    error: Option<Error>,
}

// Nothing in it is ever pinned.
impl<T: StreamTask> Unpin for Chunks<T> {}

impl<T: StreamTask> Chunks<T> {
    pub(crate) fn new(scheduler: &Scheduler, task: &T) -> Self {
        let flight = Flight::new(scheduler, task.plan().map(|plan| plan.job).map_err(Error::from), true);
        Self { flight, delivered: BTreeMap::new(), read: 0, current: VecDeque::new(), error: None }
    }

    super::settings!();

    /// Where the task has run so far, and how long it has waited and taken.
    pub fn report(&self) -> Report {
        self.flight.report()
    }
}

impl<T: StreamTask> Stream for Chunks<T> {
    type Item = Result<T::Chunk, Error>;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let Self { flight, delivered, read, current, error } = self.get_mut();
        let polled = flight.poll(context, |delivery| drop(delivered.insert(delivery.range.start, delivery)));
        if let Poll::Ready(ending) = polled {
            *error = ending.err();
        }
        while current.is_empty()
            && let Some(delivery) = delivered.remove(read)
        {
            (*read, *current) = (delivery.range.end, T::chunks(delivery.part).into());
            flight.read(*read);
        }
        match current.pop_front() {
            Some(chunk) => Poll::Ready(Some(Ok(chunk))),
            None if flight.has_ended() => {
                delivered.clear();
                Poll::Ready(error.take().map(Err))
            }
            None => Poll::Pending,
        }
    }
}

impl<T: StreamTask> FusedStream for Chunks<T> {
    fn is_terminated(&self) -> bool {
        self.flight.has_ended()
            && self.delivered.is_empty()
            && self.current.is_empty()
            && self.error.is_none()
    }
}

impl<T: StreamTask> fmt::Debug for Chunks<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Chunks").field(&self.flight).finish()
    }
}
