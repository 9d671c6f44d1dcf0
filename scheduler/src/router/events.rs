//! What the router hears from its devices, and knows about them.

use std::sync::Arc;
use std::time::Duration;

use actix::Addr;
use clotilla_device_actors::{Command, DeviceActor, Ending, Event, Gauge, Job, JobError, Order, Recipients};
use clotilla_policies::{OrderId, Outcome};

use super::{Entry, Router};
use crate::completion::Route;
use crate::{DeviceSnapshot, Error, Health, Snapshot};

pub(super) struct Seat {
    pub(super) actor: Addr<DeviceActor>,
    pub(super) last_fault: Option<String>,
    /// Those of this round of decisions, which go as one message.
    pub(super) orders: Vec<Order>,
    gauge: Gauge,
    health: Health,
    faults: u64,
    chunks: u64,
    builds: u64,
    work: f64,
}

impl Seat {
    pub(super) fn new((actor, gauge): (Addr<DeviceActor>, Gauge)) -> Self {
        Self {
            actor,
            last_fault: None,
            orders: Vec::new(),
            gauge,
            health: Health::Healthy,
            faults: 0,
            chunks: 0,
            builds: 0,
            work: 0.0,
        }
    }

    pub(super) fn build(&mut self, job: Arc<dyn Job>, span: tracing::Span) {
        self.builds += 1;
        self.actor.do_send(Command::Build(job, span));
    }
}

/// An event, and the index of its device.
pub(super) struct Notice(pub(super) usize, pub(super) Event);

impl Router {
    pub(super) fn hear(&mut self, Notice(device, event): Notice, now: f64) {
        match event {
            Event::Ended(order, ending) => self.ended(order, ending, now),
            // A build that ended as its device was lost is gone with it.
            Event::Built(..) if self.seats[device].health != Health::Healthy => {}
            Event::Built(key, result) => {
                let log = |error| match error {
                    JobError::Build(log) => log,
                    other => other.to_string(),
                };
                let result = result.map_err(log).inspect_err(|log| {
                    tracing::warn!(device = self.id(device), log, "a kernel did not build");
                });
                self.planner.built(device, key, result.map_err(Arc::from), now);
                self.answer_preparing(|other_key, other| (other_key, other) == (key, device));
            }
            Event::Lost(cause) => self.lost(device, cause, now),
            Event::Gone(cause) => {
                tracing::error!(device = self.id(device), cause, "a device cannot be restarted");
                (self.seats[device].health, self.seats[device].last_fault) = (Health::Failed, Some(cause));
                self.planner.gone(device);
            }
            Event::Restored => {
                tracing::info!(device = self.id(device), "a device is back in use");
                self.seats[device].health = Health::Healthy;
                self.planner.restored(device);
            }
        }
    }

    fn ended(&mut self, order: OrderId, ending: Ending, now: f64) {
        let Some(sent) = self.sent.remove(&order) else { return };
        let outcome = match ending {
            Ending::Done { work, follow_ups } => {
                self.seats[sent.device].chunks += 1;
                self.seats[sent.device].work += work;
                follow_ups.into_iter().for_each(|(index, job)| self.follow_up(&sent.routes.each[index], job));
                Outcome::Done(work)
            }
            Ending::Failed(JobError::OutOfMemory) => Outcome::OutOfMemory,
            Ending::Failed(error) => {
                let device = self.id(sent.device);
                let error = match error {
                    JobError::Build(log) => Error::Build { device, log },
                    JobError::Lost(device) => Error::DataLost { device },
                    other => Error::Task { device, cause: other.to_string() },
                };
                sent.routes.each.iter().for_each(|route| self.fail(route.task, error.clone()));
                Outcome::Dropped
            }
            Ending::Cancelled => {
                // Their tickets have ended, though the message that says so may be behind this one.
                sent.routes.each.iter().for_each(|route| self.fail(route.task, Error::ShutDown));
                Outcome::Dropped
            }
        };
        self.planner.ended(order, outcome, now);
    }

    fn follow_up(&mut self, Route { task: parent, origin, .. }: &Route, job: Arc<dyn Job>) {
        let Some(entry) = self.entries.get(parent) else { return };
        let entry = Entry { job, origin: Some(origin.clone().into()), ..entry.clone() };
        match self.fleet.task(&*entry.job, &entry.placement, false) {
            Err(error) => self.fail(*parent, error),
            Ok(task) => {
                self.last_follow_up -= 1;
                self.follow_ups.entry(entry.promise.0.id).or_default().push(self.last_follow_up);
                self.entries.insert(self.last_follow_up, entry);
                self.planner.add(self.last_follow_up, task);
            }
        }
    }

    fn lost(&mut self, device: usize, cause: String, now: f64) {
        tracing::warn!(device = self.id(device), cause, "a device failed, and its work goes elsewhere");
        let sent = &mut self.sent;
        let reclaim =
            |order| sent.get(&order).is_some_and(|sent| sent.routes.claim()) && sent.remove(&order).is_some();
        self.planner.lost(device, reclaim, now);
        let seat = &mut self.seats[device];
        (seat.health, seat.last_fault, seat.faults) = (Health::Restarting, Some(cause), seat.faults + 1);
        // Only now, so that no order sent before this moment can reach the restarted device.
        seat.actor.do_send(Command::Restart);
        self.answer_preparing(|_, other| other == device);
    }

    /// Strikes off the builds, by key and device, that are `over`, and answers those who wait for none.
    pub(super) fn answer_preparing(&mut self, over: impl Fn(u128, usize) -> bool) {
        let answered = self.preparing.extract_if(.., |preparing| {
            preparing.devices.retain(|&device| !over(preparing.key, device));
            preparing.devices.is_empty()
        });
        answered.for_each(|preparing| _ = preparing.reply.send(()));
    }

    /// All but what admission knows.
    pub(super) fn snapshot(&mut self) -> Snapshot {
        let (now, work) = (self.now(), self.seats.iter().map(|seat| seat.work).sum::<f64>());
        let device = |(index, seat): (usize, &Seat)| DeviceSnapshot {
            id: self.fleet.devices[index].id.clone(),
            health: seat.health,
            faults: seat.faults,
            last_fault: seat.last_fault.clone(),
            running_chunks: self.sent.values().filter(|sent| sent.device == index).count() as u64,
            finished_chunks: seat.chunks,
            builds: seat.builds,
            share: if work > 0.0 { seat.work / work } else { 0.0 },
            busy: Duration::from_secs_f64(self.planner.busy(index, now)),
            device_bytes: seat.gauge.device_bytes(),
            pooled_bytes: seat.gauge.result_bytes(),
            uploaded_bytes: seat.gauge.traffic().uploaded_bytes,
            downloaded_bytes: seat.gauge.traffic().downloaded_bytes,
            evictions: seat.gauge.traffic().evictions,
        };
        let devices = self.seats.iter().enumerate().map(device).collect();
        Snapshot { queued_tasks: 0, queued_bytes: 0, waiting_tasks: self.planner.waiting() as u64, devices }
    }
}
