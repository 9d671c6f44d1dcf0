//! A queue of messages for the router, which takes them many at a time.
//!
//! Each message through an actor's mailbox brings two allocations and several contended cache lines from
//! another core, which costs more than the router's work on it. So messages wait in an inbox, and only the
//! one that finds it empty sends a notification through the mailbox.
//!
//! No message is missed: the router empties the inbox under the same lock, so a message either joins others
//! whose notification is still to be handled, or finds the inbox empty and sends its own.

use actix::{Message, Recipient};
use parking_lot::Mutex;

/// Tells the router that an inbox is no longer empty.
pub(crate) struct InboxReady;

impl Message for InboxReady {
    type Result = ();
}

pub(crate) struct Inbox<T> {
    /// The waiting messages, or `None` once the inbox is closed.
    waiting: Mutex<Option<Vec<T>>>,
    reader: Recipient<InboxReady>,
}

impl<T> Inbox<T> {
    pub(super) fn new(reader: Recipient<InboxReady>) -> Self {
        Self { waiting: Mutex::new(Some(Vec::new())), reader }
    }

    /// Queues `message`, and returns whether the inbox is open. If it is closed, the message is dropped.
    pub(crate) fn send(&self, message: T) -> bool {
        let mut guard = self.waiting.lock();
        let Some(waiting) = &mut *guard else { return false };
        waiting.push(message);
        let is_first = waiting.len() == 1;
        drop(guard);
        if is_first {
            self.reader.do_send(InboxReady);
        }
        true
    }

    /// Takes the waiting messages, in order. The allocation of `empty` is kept for the next ones.
    pub(super) fn take_all(&self, empty: Vec<T>) -> Vec<T> {
        self.waiting.lock().as_mut().map(|waiting| std::mem::replace(waiting, empty)).unwrap_or_default()
    }

    pub(super) fn close(&self) {
        // Dropped outside the lock, since a message may own a handle whose drop sends another message.
        let unread = self.waiting.lock().take();
        drop(unread);
    }
}
