//! Carrying out the planner's decisions.

use std::sync::Arc;
use std::time::Instant;

use clotilla_device_actors::{Command, Order};
use clotilla_policies::{Decision, Failure, Outcome, TaskId};
use smallvec::SmallVec;
use tracing::Span;

use super::{Entry, Router, Sent};
use crate::Error;
use crate::completion::{Origin, Route, Routes};

impl Router {
    pub(super) fn dispatch(&mut self) {
        let now = Instant::now();
        let seconds = self.seconds_at(now);
        while let Some(decision) = self.planner.next(seconds) {
            match decision {
                Decision::Run(order) => self.send(order, now),
                Decision::Build { device, task } => {
                    if let Some(entry) = self.entries.get(&task) {
                        self.seats[device].build(entry.job.clone(), entry.span.clone());
                    }
                }
                Decision::Finish(task) => self.finish(task),
                Decision::Fail(task, failure) => self.fail(task, self.explain(failure)),
            }
        }
        for seat in self.seats.iter_mut().filter(|seat| !seat.orders.is_empty()) {
            let next = Vec::with_capacity(seat.orders.len());
            seat.actor.do_send(Command::Run(std::mem::replace(&mut seat.orders, next)));
        }
    }

    fn send(&mut self, order: clotilla_policies::Order, started: Instant) {
        let clotilla_policies::Order { id, device, tasks, range, launch_work } = order;
        let entries: SmallVec<[&Entry; 1]> = tasks.iter().filter_map(|task| self.entries.get(task)).collect();
        let job = match &entries[..] {
            _ if entries.len() < tasks.len() => None,
            [only] => Some(only.job.clone()),
            [first, others @ ..] => {
                first.job.clone().merge(others.iter().map(|other| other.job.clone()).collect())
            }
            [] => None,
        };
        let Some(job) = job else {
            drop(entries);
            let error = Error::Task { device: self.id(device), cause: "it could not be merged".into() };
            tasks.into_iter().for_each(|task| self.fail(task, error.clone()));
            return self.planner.ended(id, Outcome::Dropped, self.now());
        };

        let here = Origin { range: range.clone(), device, started };
        let route = |(&task, entry): (&TaskId, &&Entry)| {
            let origin = entry.origin.as_deref().unwrap_or(&here).clone();
            Route { task, ticket: entry.promise.0.clone(), origin }
        };
        let routes: Arc<Routes> = Arc::new(tasks.iter().zip(&entries).map(route).collect());
        let span = child_span(&entries[0].span, |parent| {
            let (device, units) = (&self.fleet.devices[device].id, range.end - range.start);
            tracing::info_span!(parent: parent, "chunk", device, first = range.start, units, tasks = tasks.len())
        });
        entries[1..].iter().for_each(|merged| _ = span.follows_from(&merged.span));
        let launch_work = entries[0].placement.chunking.map_or(launch_work, |(_, work)| work);

        self.sent.insert(id, Sent { device, routes: routes.clone() });
        self.seats[device].orders.push(Order { id, job, range, recipients: routes, launch_work, span });
    }

    fn finish(&mut self, id: TaskId) {
        let Some(entry) = self.entries.remove(&id) else { return };
        let task = entry.promise.0.id;
        if let Some(follow_ups) = self.follow_ups.get_mut(&task) {
            follow_ups.retain(|&other| other != id);
        }
        if entry.promise.0.has_ended() {
            self.cancel(task);
        }
    }

    fn explain(&self, failure: Failure) -> Error {
        let cause = |device: usize| self.seats[device].last_fault.clone().unwrap_or_default();
        match failure {
            Failure::Rules => {
                Error::NoDevice { reason: "a rule allows only devices that cannot or may not".into() }
            }
            Failure::Build(device, log) => Error::Build { device: self.id(device), log: log.to_string() },
            Failure::OutOfMemory(device) => Error::OutOfMemory { device: self.id(device) },
            Failure::DeviceGone(device) => Error::Device { device: self.id(device), cause: cause(device) },
            Failure::Suspect(device) => {
                let cause = format!("{}; the task is not tried again, as it may be the cause", cause(device));
                Error::Device { device: self.id(device), cause }
            }
        }
    }

    pub(super) fn id(&self, device: usize) -> String {
        self.fleet.devices[device].id.clone()
    }
}

/// Makes a span with the subscriber of `parent`, which need not be this thread's.
fn child_span(parent: &Span, make: impl FnOnce(&Span) -> Span) -> Span {
    let child = parent
        .with_subscriber(|(_, subscriber)| tracing::dispatcher::with_default(subscriber, || make(parent)));
    child.unwrap_or_else(Span::none)
}
