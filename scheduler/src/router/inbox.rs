//! Messages for the router, which it takes many at a time.
//!
//! Each message through an actor's mailbox brings two allocations and several contended cache lines
//! from another core, which costs more than the router's work on it. So only the first message of
//! a batch goes that way, as a call to come and fetch them all.

use actix::{Message, Recipient};
use parking_lot::Mutex;

/// Says that an inbox is no longer empty.
pub(crate) struct Call;

impl Message for Call {
    type Result = ();
}

pub(crate) struct Inbox<T> {
    /// Nothing once it is closed.
    waiting: Mutex<Option<Vec<T>>>,
    reader: Recipient<Call>,
}

impl<T> Inbox<T> {
    pub(super) fn new(reader: Recipient<Call>) -> Self {
        Self { waiting: Mutex::new(Some(Vec::new())), reader }
    }

    /// Returns whether it is open. If not, the message is dropped.
    pub(crate) fn send(&self, message: T) -> bool {
        let mut guard = self.waiting.lock();
        let Some(waiting) = &mut *guard else { return false };
        waiting.push(message);
        let is_first = waiting.len() == 1;
        drop(guard);
        if is_first {
            self.reader.do_send(Call);
        }
        true
    }

    /// Gives the waiting messages in order, and keeps the memory of `empty` for the next.
    pub(super) fn exchange(&self, empty: Vec<T>) -> Vec<T> {
        self.waiting.lock().as_mut().map(|waiting| std::mem::replace(waiting, empty)).unwrap_or_default()
    }

    pub(super) fn close(&self) {
        // Dropped outside the lock, since a message may own a handle that sends one as it goes.
        let unread = self.waiting.lock().take();
        drop(unread);
    }
}
