//! A queue of messages for the router, which takes them many at a time.
//!
//! Each message through an actor's mailbox brings two allocations and several contended cache lines from
//! another core, which costs more than the router's work on it. So messages wait in an inbox, and only the
//! one that finds it empty sends a notification through the mailbox.
//!
//! While the router spins it polls the inbox, and nothing goes through the mailbox.
//!
//! No message is missed: the router empties the inbox and stops polling under the same lock, so a message
//! either joins others whose notification is still to be handled, is found by a poll, or causes its own.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use actix::{Message, Recipient};
use parking_lot::Mutex;

/// Tells the router that an inbox is no longer empty.
pub(crate) struct InboxReady;

impl Message for InboxReady {
    type Result = ();
}

/// Aligned so that its reference count, and whatever is allocated beside it, are on other cache lines.
#[repr(align(128))]
pub(crate) struct Inbox<T> {
    state: Mutex<State<T>>,
    /// Whether any message waits. It is changed under the lock, and read without.
    has_messages: AtomicBool,
    reader: Recipient<InboxReady>,
}

struct State<T> {
    /// The waiting messages, or `None` once the inbox is closed.
    waiting: Option<Vec<T>>,
    /// Whether the router polls the inbox, and so needs no notification.
    is_polled: bool,
}

impl<T> Inbox<T> {
    pub(super) fn new(reader: Recipient<InboxReady>) -> Self {
        let state = Mutex::new(State { waiting: Some(Vec::new()), is_polled: false });
        Self { state, has_messages: AtomicBool::new(false), reader }
    }

    /// Queues `message`, and returns whether the inbox is open. If it is closed, the message is dropped.
    pub(crate) fn send(&self, message: T) -> bool {
        let mut state = self.state.lock();
        let Some(waiting) = &mut state.waiting else { return false };
        waiting.push(message);
        let should_notify = waiting.len() == 1 && !state.is_polled;
        self.has_messages.store(true, Relaxed);
        drop(state);
        if should_notify {
            self.reader.do_send(InboxReady);
        }
        true
    }

    pub(super) fn has_messages(&self) -> bool {
        self.has_messages.load(Relaxed)
    }

    /// Says whether the router polls the inbox from now on.
    pub(super) fn set_polled(&self, is_polled: bool) {
        self.state.lock().is_polled = is_polled;
        if !is_polled && self.has_messages() {
            self.reader.do_send(InboxReady);
        }
    }

    /// Takes the waiting messages, in order. The allocation of `empty` is kept for the next ones.
    pub(super) fn take_all(&self, empty: Vec<T>) -> Vec<T> {
        // A notification is sent after the flag has been set, so whoever handles one sees the flag.
        if !self.has_messages() {
            return empty;
        }
        let mut state = self.state.lock();
        self.has_messages.store(false, Relaxed);
        state.waiting.as_mut().map(|waiting| std::mem::replace(waiting, empty)).unwrap_or_default()
    }

    pub(super) fn close(&self) {
        // Dropped outside the lock, since a message may own a handle whose drop sends another message.
        let unread = self.state.lock().waiting.take();
        drop(unread);
    }
}
