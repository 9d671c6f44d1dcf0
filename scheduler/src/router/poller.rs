//! Keeping the router awake for a moment after each message, by polling its inboxes.

use std::pin::{Pin, pin};
use std::task::Poll;
use std::time::{Duration, Instant};

use actix::{ActorContext, ActorFuture, AsyncContext, Context};

use super::state::Router;
use crate::spin::SPIN_TIME;

/// The most polls, and about the longest time, before the timers and the device actors get the thread.
const POLLS_PER_TURN: usize = 128;
const TURN_TIME: Duration = Duration::from_micros(20);

/// A future that hands the router its messages as they come, until none has come by the deadline.
pub(super) struct InboxPoller {
    deadline: Instant,
    /// Handles the waiting messages, and returns the time at which it did.
    serve: fn(&mut Router, &mut Context<Router>) -> Instant,
}

impl InboxPoller {
    /// Starts polling, unless the router does so already or may not.
    pub(super) fn start(
        router: &mut Router,
        context: &mut Context<Router>,
        serve: fn(&mut Router, &mut Context<Router>) -> Instant,
    ) {
        if router.may_spin && !router.is_polling {
            router.set_polling(true);
            context.spawn(Self { deadline: Instant::now() + SPIN_TIME, serve });
        }
    }
}

impl Router {
    fn set_polling(&mut self, is_polling: bool) {
        self.is_polling = is_polling;
        self.requests.set_polled(is_polling);
        self.events.set_polled(is_polling);
    }
}

impl ActorFuture<Router> for InboxPoller {
    type Output = ();

    fn poll(
        mut self: Pin<&mut Self>,
        router: &mut Router,
        context: &mut Context<Router>,
        task: &mut std::task::Context<'_>,
    ) -> Poll<()> {
        let start = Instant::now();
        if start >= self.deadline || !router.may_spin {
            router.set_polling(false);
            return Poll::Ready(());
        }
        for _ in 0..POLLS_PER_TURN {
            if !router.requests.has_messages() && !router.events.has_messages() {
                std::hint::spin_loop();
                continue;
            }
            let now = (self.serve)(router, context);
            self.deadline = now + SPIN_TIME;
            if now - start >= TURN_TIME || !context.state().alive() {
                break;
            }
        }
        // Unlike a plain wake-up, this has the runtime serve its timers and other threads' messages first.
        let _ = pin!(tokio::task::yield_now()).poll(task);
        Poll::Pending
    }
}
