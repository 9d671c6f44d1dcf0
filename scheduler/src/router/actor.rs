//! The router's life as an actor: its start, its handling of requests, its timer and its stop.

use std::sync::Arc;
use std::time::{Duration, Instant};

use actix::prelude::*;
use clotilla_device_actors::{DeviceActor, Environment, OpenDevice, Stop};
use clotilla_policies::config::Routing;
use clotilla_policies::{Planner, TaskId};
use foldhash::{HashMap, HashMapExt};
use futures::channel::oneshot;

use super::deadlines::Deadlines;
use super::device::{DeviceHandle, DeviceMessage};
use super::inbox::{Inbox, InboxReady};
use super::request::Request;
use super::state::{PendingPrepare, Router};
use crate::Error;
use crate::offers::DevicePool;
use crate::spin::{self, SpinWindow};

/// How long a drain waits for streams whose readers take nothing, and for admitted futures that nobody
/// polls.
const DRAIN_IDLE_TIMEOUT: Duration = Duration::from_secs(5);

impl Router {
    /// Starts the router and an actor for each open device, and returns the router's inbox.
    pub(crate) fn start(
        pool: Arc<DevicePool>,
        opened: Vec<OpenDevice>,
        environment: Environment,
        routing: Routing,
        stop_signal: oneshot::Sender<()>,
    ) -> Arc<Inbox<Request>> {
        let context = Context::new();
        let requests = Arc::new(Inbox::new(context.address().recipient()));
        let events = Arc::new(Inbox::new(context.address().recipient()));
        let handle = |(index, opened): (usize, OpenDevice)| {
            let (backend, events) = (pool.backends[index].clone(), events.clone());
            let sink = Arc::new(move |event| _ = events.send(DeviceMessage(index, event)));
            DeviceHandle::new(DeviceActor::start(backend, opened, environment.clone(), sink))
        };
        context.run(Self {
            devices: opened.into_iter().enumerate().map(handle).collect(),
            requests: requests.clone(),
            events,
            spare_buffers: Default::default(),
            planner: Planner::new(pool.devices.clone(), routing),
            spin_window: spin::is_affordable(&pool.backends).then(SpinWindow::default),
            pool,
            epoch: Instant::now(),
            entries: HashMap::new(),
            follow_ups: HashMap::new(),
            last_follow_up: TaskId::MAX,
            running: HashMap::new(),
            pending_prepares: Vec::new(),
            deadlines: Deadlines::default(),
            timer: None,
            advance_scheduled: false,
            draining: None,
            _stop_signal: stop_signal,
        });
        requests
    }

    /// Ends the tasks whose deadlines have passed.
    fn expire(&mut self, context: &mut Context<Self>) {
        self.timer = None;
        let now = Instant::now();
        while let Some((completion, timeout)) = self.deadlines.pop_due(now) {
            self.cancel_with(&completion, Error::Timeout { timeout });
        }
        self.advance(context);
    }

    /// Schedules `advance` for when the mailbox is empty. Under load one round of decisions then serves
    /// many messages, and otherwise it runs at once.
    fn advance_soon(&mut self, context: &mut Context<Self>) {
        if !std::mem::replace(&mut self.advance_scheduled, true) {
            context.spawn(fut::ready(()).map(|(), router: &mut Self, context| {
                router.advance_scheduled = false;
                router.advance(context);
            }));
        }
    }

    /// Dispatches work, sets the timer for the next deadline, and ends a drain that is complete.
    fn advance(&mut self, context: &mut Context<Self>) {
        self.dispatch();
        self.spin_window.iter().for_each(SpinWindow::extend);
        if let Some(next) = self.deadlines.next().filter(|&next| self.timer.is_none_or(|(set, _)| next < set))
        {
            self.timer.map(|(_, timer)| context.cancel_future(timer));
            self.timer = Some((next, context.run_later(next - Instant::now(), Self::expire)));
        }
        if let Some((last_progress, admission)) = &mut self.draining {
            if !self.planner.waits_only_for_readers() {
                *last_progress = Instant::now();
            }
            if (self.entries.is_empty() && admission.in_use().0 == 0)
                || last_progress.elapsed() >= DRAIN_IDLE_TIMEOUT
            {
                self.stop(context);
            }
        }
    }

    fn stop(&mut self, context: &mut Context<Self>) {
        self.entries.drain().for_each(|(_, entry)| entry.guard.0.end(Err(Error::ShutDown)));
        self.devices.iter().for_each(|handle| handle.actor.do_send(Stop));
        context.stop();
    }
}

impl Handler<InboxReady> for Router {
    type Result = ();

    fn handle(&mut self, _: InboxReady, context: &mut Context<Self>) {
        let (requests, events) = std::mem::take(&mut self.spare_buffers);
        let (mut requests, mut events) = (self.requests.take_all(requests), self.events.take_all(events));
        let now = self.now();
        events.drain(..).for_each(|event| self.handle_event(event, now));
        for request in requests.drain(..) {
            if context.state().alive() {
                self.handle_request(request, context);
            }
        }
        self.spare_buffers = (requests, events);
        self.advance_soon(context);
    }
}

impl Router {
    fn handle_request(&mut self, request: Request, context: &mut Context<Self>) {
        match request {
            Request::Submit(entry, task) => {
                if !entry.guard.0.has_ended() {
                    self.planner.add(entry.guard.0.id, task);
                    self.entries.insert(entry.guard.0.id, entry);
                }
            }
            Request::Deadline { completion, deadline, timeout } if deadline <= Instant::now() => {
                completion.end(Err(Error::Timeout { timeout }));
            }
            Request::Deadline { completion, deadline, timeout } => {
                self.deadlines.insert(completion, deadline, timeout)
            }
            Request::Cancel(task) => self.cancel(task),
            Request::Read(task, units) => {
                self.draining.iter_mut().for_each(|(last_progress, _)| *last_progress = Instant::now());
                self.planner.read(task, units);
            }
            Request::Prepare { job, task, repeated, span, reply } => {
                let (key, (started, awaited)) = (task.key, self.planner.prepare(task, repeated, self.now()));
                started.into_iter().for_each(|device| self.devices[device].build(job.clone(), span.clone()));
                self.pending_prepares.push(PendingPrepare { key, devices: awaited.iter().collect(), reply });
                self.finish_prepares(|_, _| false);
            }
            Request::SetRouting(routing) => self.planner.set_routing(routing),
            Request::Snapshot(reply) => {
                self.dispatch();
                let _ = reply.send(self.snapshot());
            }
            Request::Abort => self.stop(context),
            Request::Drain(admission) => {
                if self.draining.replace((Instant::now(), admission)).is_none() {
                    context.run_interval(DRAIN_IDLE_TIMEOUT / 100, Self::advance);
                }
            }
        }
    }
}
