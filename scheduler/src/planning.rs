//! The threads that check and plan tasks which are too slow for their callers' threads, such as a sweep of a
//! new model.
//!
//! Planning cannot be interrupted. So a few threads are kept for work that would otherwise wait behind
//! another tenant's, or behind work of a lower priority.

use std::sync::Arc;
use std::thread::{self, JoinHandle};

use clotilla_policies::{FairQueue, TaskId, TenantId, Ticket};
use parking_lot::{Condvar, Mutex, MutexGuard};

use crate::Error;
use crate::completion::Completion;

/// The most threads that one tenant can occupy at one priority, on a machine with at least twice the cores.
const MAX_SHARED_THREADS: usize = 4;
/// The threads that only serve a tenant with nothing else being planned at that priority or above.
const RESERVED_THREADS: usize = 2;
/// The stack of a planning thread, which is that of a main thread: checking a model recurses.
const STACK_BYTES: usize = 8 << 20;

/// Plans one task, and passes it on.
type Work = Box<dyn FnOnce() + Send>;

pub(crate) struct PlanningPool {
    state: Mutex<State>,
    has_work: Condvar,
    shared_threads: usize,
}

#[derive(Default)]
struct State {
    waiting: FairQueue<(Arc<Completion>, Work)>,
    running: Vec<(Ticket, Arc<Completion>)>,
    /// The threads so far. They start when they are first needed.
    threads: Vec<JoinHandle<()>>,
    is_closed: bool,
}

impl PlanningPool {
    pub(crate) fn new() -> Self {
        let cores = thread::available_parallelism().map_or(1, usize::from);
        let shared_threads = (cores / 2).clamp(1, MAX_SHARED_THREADS);
        Self { state: Mutex::default(), has_work: Condvar::new(), shared_threads }
    }

    /// Queues `work`, which is skipped if `completion` ends first. If the work panics or cannot be run, the
    /// completion ends with an error.
    pub(crate) fn push(self: &Arc<Self>, ticket: Ticket, completion: &Arc<Completion>, work: Work) {
        let mut state = self.state.lock();
        let outcome = if state.is_closed { Err(Error::ShutDown) } else { self.wake_a_thread(&mut state) };
        if let Err(error) = outcome {
            drop(state);
            return completion.end(Err(error));
        }
        state.waiting.insert(ticket, (completion.clone(), work));
    }

    /// Drops a task's work, unless it has begun.
    pub(crate) fn remove(&self, ticket: Ticket) {
        // Dropped outside the lock, since the work may hold a handle whose drop stops the scheduler.
        let removed = self.state.lock().waiting.remove(ticket);
        drop(removed);
    }

    /// Ends the tasks of `tenant` whose ids are below `task`, whether they wait or are being planned.
    pub(crate) fn cancel(&self, tenant: TenantId, task: TaskId) {
        let state = self.state.lock();
        let waiting = state.waiting.items_of(tenant).map(|(completion, _)| completion);
        let running = state.running.iter().filter(|(ticket, _)| ticket.tenant == tenant);
        let all = waiting.chain(running.map(|(_, completion)| completion));
        let cancelled: Vec<_> = all.filter(|completion| completion.id < task).cloned().collect();
        drop(state);
        cancelled.iter().for_each(|completion| completion.end(Err(Error::Cancelled)));
    }

    pub(crate) fn is_idle(&self) -> bool {
        let state = self.state.lock();
        state.running.is_empty() && state.waiting.is_empty()
    }

    /// Ends every task that is here with [`Error::ShutDown`], and tells the threads to end.
    pub(crate) fn close(&self) {
        let mut state = self.state.lock();
        state.is_closed = true;
        let (mut waiting, running) = (std::mem::take(&mut state.waiting), std::mem::take(&mut state.running));
        drop(state);
        self.has_work.notify_all();
        while let Some((_, (completion, _))) = waiting.pop_if(|_| true) {
            completion.end(Err(Error::ShutDown));
        }
        running.iter().for_each(|(_, completion)| completion.end(Err(Error::ShutDown)));
    }

    /// Waits for the threads of a closed pool, each of which first finishes the plan that it has begun.
    pub(crate) fn join(&self) {
        let threads = std::mem::take(&mut self.state.lock().threads);
        threads.into_iter().for_each(|thread| drop(thread.join()));
    }

    /// Has one more thread look at the queue, if one sleeps or may be started.
    fn wake_a_thread(self: &Arc<Self>, state: &mut State) -> Result<(), Error> {
        if self.has_work.notify_one() || state.threads.len() >= self.shared_threads + RESERVED_THREADS {
            return Ok(());
        }
        let (pool, builder) = (self.clone(), thread::Builder::new().stack_size(STACK_BYTES));
        match builder.name("clotilla-planning".into()).spawn(move || pool.serve()) {
            Ok(thread) => state.threads.push(thread),
            Err(error) if state.threads.is_empty() => return Err(Error::Start { cause: error.to_string() }),
            Err(_) => {}
        }
        Ok(())
    }

    fn serve(&self) {
        let mut state = self.state.lock();
        while !state.is_closed {
            let State { waiting, running, .. } = &mut *state;
            let may_start = |next: Ticket| {
                running.len() < self.shared_threads
                    || running
                        .iter()
                        .all(|(other, _)| other.tenant != next.tenant || other.priority < next.priority)
            };
            let Some((ticket, (completion, work))) = waiting.pop_if(may_start) else {
                self.has_work.wait(&mut state);
                continue;
            };
            running.push((ticket, completion.clone()));
            // The end of the last plan may have made more than one of the waiting ones eligible.
            if !waiting.is_empty() {
                self.has_work.notify_one();
            }
            MutexGuard::unlocked(&mut state, move || run(&completion, work));
            let position = state.running.iter().position(|(other, _)| *other == ticket);
            let finished = position.map(|position| state.running.swap_remove(position));
            MutexGuard::unlocked(&mut state, move || drop(finished));
        }
    }
}

fn run(completion: &Completion, work: Work) {
    // Unwind-safe: all that the work has changed is dropped with it.
    if !completion.has_ended() && std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)).is_err() {
        completion
            .end(Err(Error::Task { device: "host".into(), cause: "it panicked while being planned".into() }));
    }
}
