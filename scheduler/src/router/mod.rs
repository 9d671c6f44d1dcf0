//! The router: it holds the waiting work, tells the planner what happens, and does as it says.
//!
//! It never blocks, and never touches an operand or a result.

mod deadlines;
mod dispatch;
mod events;
mod inbox;

use std::sync::Arc;
use std::time::{Duration, Instant};

use actix::prelude::*;
use clotilla_device_actors::{Command, DeviceActor, Environment, Job, Opened, Stop};
use clotilla_policies::config::Routing;
use clotilla_policies::{OrderId, Planner, Task, TaskId};
use deadlines::Deadlines;
use events::{Notice, Seat};
use foldhash::{HashMap, HashMapExt};
use futures::channel::oneshot;
use inbox::Call;
pub(crate) use inbox::Inbox;
use tracing::Span;

use crate::admission::Admission;
use crate::completion::{Origin, Promise, Routes, Ticket};
use crate::offers::{Fleet, Placement};
use crate::spin::{self, Vigil};
use crate::{Error, Snapshot};

/// How long a drain waits for streams whose readers take nothing, and for futures that nobody polls.
const READER_PATIENCE: Duration = Duration::from_secs(5);

/// An admitted task, or a follow-up of one.
#[derive(Clone)]
pub(crate) struct Entry {
    pub(crate) job: Arc<dyn Job>,
    pub(crate) promise: Promise,
    pub(crate) span: Span,
    pub(crate) placement: Placement,
    /// For a follow-up, the units that it answers for.
    pub(crate) origin: Option<Box<Origin>>,
}

pub(crate) enum Request {
    Submit(Entry, Task),
    Deadline { ticket: Arc<Ticket>, deadline: Instant, timeout: Duration },
    Cancel(TaskId),
    Read(TaskId, u64),
    Prepare { job: Arc<dyn Job>, task: Task, repeated: bool, span: Span, reply: oneshot::Sender<()> },
    SetRouting(Routing),
    Snapshot(oneshot::Sender<Snapshot>),
    Drain(Admission),
    Abort,
}

/// An order on a device.
struct Sent {
    device: usize,
    routes: Arc<Routes>,
}

/// A caller of `prepare`, and the builds that it still waits for.
struct Preparing {
    key: u128,
    devices: Vec<usize>,
    reply: oneshot::Sender<()>,
}

pub(crate) struct Router {
    requests: Arc<Inbox<Request>>,
    notices: Arc<Inbox<Notice>>,
    /// Empty, for the next exchange with each inbox.
    spares: (Vec<Request>, Vec<Notice>),
    fleet: Arc<Fleet>,
    seats: Vec<Seat>,
    planner: Planner,
    epoch: Instant,
    entries: HashMap<TaskId, Entry>,
    /// The planner's ids of each task's follow-ups, which count down from the largest id.
    follow_ups: HashMap<TaskId, Vec<TaskId>>,
    last_follow_up: TaskId,
    sent: HashMap<OrderId, Sent>,
    preparing: Vec<Preparing>,
    deadlines: Deadlines,
    timer: Option<(Instant, SpawnHandle)>,
    /// Whether a call of `advance` is on its way.
    advancing: bool,
    vigil: Option<Vigil>,
    /// While draining, when work last moved, and what tells of admitted tasks that have yet to arrive.
    draining: Option<(Instant, Admission)>,
    /// Dropped with the router, which ends the runtime.
    _stopping: oneshot::Sender<()>,
}

impl Actor for Router {
    type Context = Context<Self>;
}

impl Drop for Router {
    fn drop(&mut self) {
        self.requests.close();
        self.notices.close();
    }
}

impl Router {
    pub(crate) fn start(
        fleet: Arc<Fleet>,
        opened: Vec<Opened>,
        environment: Environment,
        routing: Routing,
        stopping: oneshot::Sender<()>,
    ) -> Arc<Inbox<Request>> {
        let context = Context::new();
        let requests = Arc::new(Inbox::new(context.address().recipient()));
        let notices = Arc::new(Inbox::new(context.address().recipient()));
        let seat = |(index, opened): (usize, Opened)| {
            let (backend, notices) = (fleet.backends[index].clone(), notices.clone());
            let tell = Arc::new(move |event| _ = notices.send(Notice(index, event)));
            Seat::new(DeviceActor::start(backend, opened, environment.clone(), tell))
        };
        context.run(Self {
            seats: opened.into_iter().enumerate().map(seat).collect(),
            requests: requests.clone(),
            notices,
            spares: Default::default(),
            planner: Planner::new(fleet.devices.clone(), routing),
            vigil: spin::is_affordable(&fleet.backends).then(Vigil::default),
            fleet,
            epoch: Instant::now(),
            entries: HashMap::new(),
            follow_ups: HashMap::new(),
            last_follow_up: TaskId::MAX,
            sent: HashMap::new(),
            preparing: Vec::new(),
            deadlines: Deadlines::default(),
            timer: None,
            advancing: false,
            draining: None,
            _stopping: stopping,
        });
        requests
    }

    fn now(&self) -> f64 {
        self.seconds_at(Instant::now())
    }

    /// The planner's time.
    fn seconds_at(&self, instant: Instant) -> f64 {
        (instant - self.epoch).as_secs_f64()
    }

    /// Forgets a task whose ticket has ended, with its follow-ups, and stops its orders.
    fn cancel(&mut self, task: TaskId) {
        self.deadlines.remove(task);
        for id in self.follow_ups.remove(&task).into_iter().flatten().chain([task]) {
            self.planner.remove(id);
            if self.entries.remove(&id).is_some() {
                let holding =
                    self.sent.values().filter(|sent| sent.routes.each.iter().any(|route| route.task == id));
                holding.for_each(|sent| self.seats[sent.device].actor.do_send(Command::Nudge));
            }
        }
    }

    /// Fails the task that `id` is, or follows up.
    fn fail(&mut self, id: TaskId, error: Error) {
        if let Some(ticket) = self.entries.get(&id).map(|entry| entry.promise.0.clone()) {
            self.cancel_with(&ticket, error);
        }
    }

    fn cancel_with(&mut self, ticket: &Ticket, error: Error) {
        ticket.end(Err(error));
        self.cancel(ticket.id);
    }

    fn expire(&mut self, context: &mut Context<Self>) {
        self.timer = None;
        let now = Instant::now();
        while let Some((ticket, timeout)) = self.deadlines.pop_due(now) {
            self.cancel_with(&ticket, Error::Timeout { timeout });
        }
        self.advance(context);
    }

    /// Advances once the mailbox is empty. Under load that takes one round of decisions for many
    /// messages, and otherwise it is at once.
    fn advance_soon(&mut self, context: &mut Context<Self>) {
        if !std::mem::replace(&mut self.advancing, true) {
            context.spawn(fut::ready(()).map(|(), router: &mut Self, context| {
                router.advancing = false;
                router.advance(context);
            }));
        }
    }

    /// Acts on whatever has changed.
    fn advance(&mut self, context: &mut Context<Self>) {
        self.dispatch();
        self.vigil.iter().for_each(Vigil::extend);
        if let Some(next) = self.deadlines.next().filter(|&next| self.timer.is_none_or(|(set, _)| next < set))
        {
            self.timer.map(|(_, timer)| context.cancel_future(timer));
            self.timer = Some((next, context.run_later(next - Instant::now(), Self::expire)));
        }
        if let Some((moved, admission)) = &mut self.draining {
            if !self.planner.waits_only_for_readers() {
                *moved = Instant::now();
            }
            if (self.entries.is_empty() && admission.in_use().0 == 0) || moved.elapsed() >= READER_PATIENCE {
                self.stop(context);
            }
        }
    }

    fn stop(&mut self, context: &mut Context<Self>) {
        self.entries.drain().for_each(|(_, entry)| entry.promise.0.end(Err(Error::ShutDown)));
        self.seats.iter().for_each(|seat| seat.actor.do_send(Stop));
        context.stop();
    }
}

impl Handler<Call> for Router {
    type Result = ();

    fn handle(&mut self, _: Call, context: &mut Context<Self>) {
        let (requests, notices) = std::mem::take(&mut self.spares);
        let (mut requests, mut notices) = (self.requests.exchange(requests), self.notices.exchange(notices));
        let now = self.now();
        notices.drain(..).for_each(|notice| self.hear(notice, now));
        for request in requests.drain(..) {
            if context.state().alive() {
                self.serve(request, context);
            }
        }
        self.spares = (requests, notices);
        self.advance_soon(context);
    }
}

impl Router {
    fn serve(&mut self, request: Request, context: &mut Context<Self>) {
        match request {
            Request::Submit(entry, task) => {
                if !entry.promise.0.has_ended() {
                    self.planner.add(entry.promise.0.id, task);
                    self.entries.insert(entry.promise.0.id, entry);
                }
            }
            Request::Deadline { ticket, deadline, timeout } if deadline <= Instant::now() => {
                ticket.end(Err(Error::Timeout { timeout }));
            }
            Request::Deadline { ticket, deadline, timeout } => {
                self.deadlines.insert(ticket, deadline, timeout)
            }
            Request::Cancel(task) => self.cancel(task),
            Request::Read(task, units) => {
                self.draining.iter_mut().for_each(|(moved, _)| *moved = Instant::now());
                self.planner.read(task, units);
            }
            Request::Prepare { job, task, repeated, span, reply } => {
                let (key, (started, awaited)) = (task.key, self.planner.prepare(task, repeated, self.now()));
                started.into_iter().for_each(|device| self.seats[device].build(job.clone(), span.clone()));
                self.preparing.push(Preparing { key, devices: awaited.iter().collect(), reply });
                self.answer_preparing(|_, _| false);
            }
            Request::SetRouting(routing) => self.planner.set_routing(routing),
            Request::Snapshot(reply) => {
                self.dispatch();
                let _ = reply.send(self.snapshot());
            }
            Request::Abort => self.stop(context),
            Request::Drain(admission) => {
                if self.draining.replace((Instant::now(), admission)).is_none() {
                    context.run_interval(READER_PATIENCE / 100, Self::advance);
                }
            }
        }
    }
}
