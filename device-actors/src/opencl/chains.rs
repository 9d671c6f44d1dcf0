//! Chains of dependent work orders on one device, each enqueued straight behind the one before.
//!
//! A deferred task's run ends as soon as its commands are enqueued, and its order then waits here for them. An
//! order that reads its results, a follower, takes the same in-order queue, so it needs no event. Brief orders
//! in a row also share one marker, which costs about as much as their launches.

use std::collections::VecDeque;
use std::rc::Rc;

use super::commands::CommandTracker;
use super::context::QUEUES;
use super::device::Device;
use crate::{Done, JobError, Operand, Product, WorkOrder};

/// The most work orders that share a marker. None of them is reported until all have ended.
const MAX_ORDERS_PER_MARKER: usize = 16;

/// While a chain is being enqueued, the driver is asked about earlier commands only once in this many orders.
/// Asking costs a good part of a launch.
const ORDERS_PER_POLL: usize = 8;

/// A work order whose run has ended, and whose commands have not.
struct Enqueued {
    order: WorkOrder,
    done: Done,
    commands: Rc<CommandTracker>,
    /// How often the commands had been found complete when the run ended.
    completions: u64,
    /// Whether the task's handles have been given the run's results.
    is_provided: bool,
}

/// A work order that has not started, and the unfinished tasks whose results it reads.
struct Follower {
    order: WorkOrder,
    after: Vec<u64>,
}

/// What is to become of a follower.
pub(super) enum Start {
    /// It runs with these commands.
    With(Rc<CommandTracker>),
    /// A task that it follows has left the device without a result.
    NotReady,
    Cancelled,
}

#[derive(Default)]
pub(super) struct Chains {
    /// In the order in which their commands were enqueued.
    enqueued: VecDeque<Enqueued>,
    /// In order of arrival, so each comes after those that it follows.
    followers: VecDeque<Follower>,
    /// Whether a follower may be able to start that could not when they were last looked at.
    has_changed: bool,
    /// How many times in a row polling has been put off.
    skipped_polls: usize,
}

/// The id of the deferred task of `order`.
pub(super) fn task_of(order: &WorkOrder) -> Option<u64> {
    order.dependencies.producer.as_ref().map(|producer| producer.task())
}

/// The tasks that have yet to fulfil an operand of `order`.
fn unfulfilled(order: &WorkOrder) -> Vec<u64> {
    let operands = order.job.operands();
    operands.into_iter().filter_map(Operand::awaited).map(|promise| promise.task()).collect()
}

impl Chains {
    pub(super) fn push_follower(&mut self, order: WorkOrder) {
        self.followers.push_back(Follower { after: unfulfilled(&order), order });
        self.has_changed = true;
    }

    /// Holds an order whose run has ended with `done`, until its `commands` have ended too.
    pub(super) fn push_enqueued(&mut self, order: WorkOrder, done: Done, commands: Rc<CommandTracker>) {
        let completions = commands.completions();
        self.enqueued.push_back(Enqueued { order, done, commands, completions, is_provided: false });
        self.has_changed = true;
    }

    /// Records that a run has ended, which its followers may have been waiting for.
    pub(super) fn run_ended(&mut self) {
        self.has_changed = true;
    }

    /// The number of orders that only wait for their commands.
    pub(super) fn enqueued(&self) -> usize {
        self.enqueued.len()
    }

    pub(super) fn commands(&self) -> impl Iterator<Item = &Rc<CommandTracker>> {
        self.enqueued.iter().map(|enqueued| &enqueued.commands)
    }

    /// The first follower that need not wait any longer. `is_running` tells whether a task has a run on the
    /// device.
    pub(super) fn next_follower(
        &mut self,
        device: &Rc<Device>,
        is_running: impl Fn(u64) -> bool,
    ) -> Option<(WorkOrder, Start)> {
        if !self.has_changed {
            return None;
        }
        let mut positions = 0..self.followers.len();
        let found =
            positions.find_map(|position| Some((position, self.start(position, device, &is_running)?)));
        self.has_changed = found.is_some();
        let (position, start) = found?;
        Some((self.followers.remove(position)?.order, start))
    }

    /// What is to become of the follower at this position, or `None` if it must wait.
    fn start(
        &mut self,
        position: usize,
        device: &Rc<Device>,
        is_running: impl Fn(u64) -> bool,
    ) -> Option<Start> {
        let Follower { order, after } = &self.followers[position];
        if order.recipients.are_cancelled() {
            return Some(Start::Cancelled);
        }
        let is_waiting =
            |task| self.followers.range(..position).rev().any(|it| task_of(&it.order) == Some(task));
        if after.iter().any(|&task| is_running(task) || is_waiting(task)) {
            return None;
        }
        let (mut latest, mut found) = (None::<usize>, 0);
        for &task in after {
            let Some(index) = self.enqueued.iter().rposition(|it| task_of(&it.order) == Some(task)) else {
                continue;
            };
            // Results in two queues have no order between them, so the follower waits for one to end.
            let queue = self.enqueued[index].commands.queue_index();
            if latest.is_some_and(|other| self.enqueued[other].commands.queue_index() != queue)
                || !self.enqueued[index].provide()
            {
                return None;
            }
            (latest, found) = (latest.max(Some(index)), found + 1);
        }
        if found < after.len() && unfulfilled(order).len() > found {
            return Some(Start::NotReady);
        }
        let Some(latest) = latest else { return Some(Start::With(CommandTracker::new(device.clone()))) };
        let earlier = &self.enqueued[latest].commands;
        Some(Start::With(if order.dependencies.is_brief && self.is_open(earlier) {
            earlier.clone()
        } else {
            earlier.flush().map_or_else(|error| device.state.fail(error.to_string()), |()| ());
            earlier.behind()
        }))
    }

    /// Whether more orders may share `commands`, which have no marker yet.
    fn is_open(&self, commands: &Rc<CommandTracker>) -> bool {
        let sharing = self.enqueued.iter().rev().take_while(|it| Rc::ptr_eq(&it.commands, commands));
        let (count, are_brief) =
            sharing.fold((0, true), |(count, all), it| (count + 1, all && it.order.dependencies.is_brief));
        commands.lacks_marker() && are_brief && (1..MAX_ORDERS_PER_MARKER).contains(&count)
    }

    /// Submits the enqueued commands, and passes each order whose commands have ended to `end`. With
    /// `expects_more`, the latest commands are held back for the next follower to join. Returns whether any
    /// order ended.
    pub(super) fn poll(
        &mut self,
        expects_more: bool,
        mut end: impl FnMut(WorkOrder, Rc<CommandTracker>, Result<Done, JobError>),
    ) -> bool {
        let held =
            self.enqueued.back().map(|last| &last.commands).filter(|it| expects_more && self.is_open(it));
        let (held, count) = (held.map(Rc::as_ptr), self.enqueued.len());
        self.skipped_polls = if held.is_some() { (self.skipped_polls + 1) % ORDERS_PER_POLL } else { 0 };
        if self.skipped_polls > 0 {
            return false;
        }
        // A queue is in order, so nothing in it has ended after the first commands that have not.
        let (mut is_busy, mut index) = ([false; QUEUES], 0);
        while let Some(Enqueued { commands, completions, .. }) = self.enqueued.get(index) {
            let has_ended = match commands {
                _ if commands.completions() > *completions => Ok(true),
                _ if held == Some(Rc::as_ptr(commands)) => Ok(false),
                _ if is_busy[commands.queue_index()] => commands.flush().map(|()| false),
                _ => commands.poll(),
            };
            if has_ended == Ok(false) {
                (is_busy[commands.queue_index()], index) = (true, index + 1);
            } else if let Some(Enqueued { order, done, commands, is_provided, .. }) =
                self.enqueued.remove(index)
            {
                // Followers have read results that were never written, and only a restart takes them all back.
                let fault =
                    |error: JobError| if is_provided { JobError::Device(error.to_string()) } else { error };
                end(order, commands, has_ended.map(|_| done).map_err(fault));
            }
        }
        self.has_changed |= self.enqueued.len() < count;
        self.enqueued.len() < count
    }
}

impl Enqueued {
    /// Gives the task's handles the run's results, and returns whether they have them. This is put off until
    /// a follower needs it, since until then the task can still run again elsewhere after a fault.
    fn provide(&mut self) -> bool {
        if !self.is_provided
            && let (Some(producer), [Product::Part(part)]) =
                (&self.order.dependencies.producer, &mut self.done.products[..])
        {
            match producer.provide(std::mem::replace(part, Box::new(()))) {
                Ok(()) => self.is_provided = true,
                Err(refused) => *part = refused,
            }
        }
        self.is_provided
    }
}
