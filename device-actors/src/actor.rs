//! The actor that owns a device: it forwards work to the device's threads, detects stalls, and restarts the
//! device after a fault.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use actix::prelude::*;

use crate::resident::Fetch;
use crate::{
    Backend, DeviceEvent, Environment, EventSink, Job, OpenDevice, TransferTotals, UsageMeter, WorkOrder,
};

/// The delay before the first restart. The delay doubles with each fault that follows soon after another.
const FIRST_BACKOFF: Duration = Duration::from_millis(50);
const LONGEST_BACKOFF: Duration = Duration::from_secs(30);
/// Failed restarts in a row after which the device is reported gone, so that work stops waiting for it.
const RESTARTS_BEFORE_GONE: u32 = 3;
/// The factor on the stall timeout while the device builds, or waits for another device or the application.
const SLOW_WAIT_FACTOR: u32 = 10;

/// What the router asks of a device.
pub enum Command {
    /// Run these work orders.
    Run(Vec<WorkOrder>),
    /// Build a job's kernels, inside this tracing span.
    Build(Arc<dyn Job>, tracing::Span),
    /// Look for cancelled work orders now, instead of at the device's next event.
    CheckCancellations,
    /// Restart the device. Sent once the router has taken back its work orders after [`DeviceEvent::Lost`].
    Restart,
    /// Change how long the device may go without progress.
    SetTimeout(Duration),
}

impl Message for Command {
    type Result = ();
}

/// Ends a device's actor, and tells the device's threads to end.
pub struct Stop;

impl Message for Stop {
    type Result = ();
}

/// The actor that owns one device. It never blocks: driver calls run on the device's own threads.
pub struct DeviceActor {
    backend: Backend,
    environment: Environment,
    sink: EventSink,
    /// The running device. `None` between a fault and the restart.
    current: Option<OpenDevice>,
    meter: UsageMeter,
    /// The last value of the progress counter, and when it was first seen. `None` while the device is idle.
    last_progress: Option<(u64, Instant)>,
    /// The latest timer for the check of progress.
    stall_check: Option<SpawnHandle>,
    /// The delay before the next restart.
    backoff: Duration,
    up_since: Instant,
    failed_restarts: u32,
}

impl Actor for DeviceActor {
    type Context = Context<Self>;
}

impl DeviceActor {
    /// Starts the actor of an open device on the current actix arbiter.
    pub fn start(
        backend: Backend,
        opened: OpenDevice,
        environment: Environment,
        sink: EventSink,
    ) -> (Addr<Self>, UsageMeter) {
        let meter = UsageMeter::new(opened.instance.state.clone());
        let mut actor = Self {
            backend,
            environment,
            sink,
            current: None,
            meter: meter.clone(),
            last_progress: None,
            stall_check: None,
            backoff: FIRST_BACKOFF,
            up_since: Instant::now(),
            failed_restarts: 0,
        };
        let start = |context: &mut Context<Self>| {
            actor.install(opened, TransferTotals::default(), context);
            actor
        };
        (Self::create(start), meter)
    }

    /// Makes `opened` the running device, and carries over the transfer totals from before a restart.
    fn install(&mut self, opened: OpenDevice, so_far: TransferTotals, context: &Context<Self>) {
        opened.instance.connect(self.sink.clone(), context.address().downgrade().recipient());
        self.meter.switch_to(opened.instance.state.clone(), so_far);
        (self.current, self.up_since, self.failed_restarts) = (Some(opened), Instant::now(), 0);
    }

    /// Counts `count` more outstanding requests, and returns the device to give them to, if it is running.
    /// The stall timer runs only while requests are outstanding, so that an idle scheduler never wakes.
    fn accept_requests(&mut self, count: usize, context: &mut Context<Self>) -> Option<&OpenDevice> {
        let state = &self.current.as_ref()?.instance.state;
        if state.outstanding.fetch_add(count as u64, Relaxed) == 0 {
            state.record_progress();
        }
        if self.last_progress.is_none() {
            self.last_progress = Some((state.progress.load(Relaxed), Instant::now()));
            self.schedule_stall_check(context);
        }
        self.current.as_ref()
    }

    fn schedule_stall_check(&mut self, context: &mut Context<Self>) {
        let delay = (self.environment.timeout / 4).min(Duration::from_secs(60));
        self.stall_check = Some(context.run_later(delay, Self::check_for_stall));
    }

    /// Fails the device if it has outstanding requests and has made no progress within the timeout.
    fn check_for_stall(&mut self, context: &mut Context<Self>) {
        let (Some((seen, since)), Some(opened)) = (self.last_progress.take(), &self.current) else {
            return;
        };
        let state = &opened.instance.state;
        if state.outstanding.load(Relaxed) == 0 {
            return;
        }
        let progress = state.progress.load(Relaxed);
        let factor = if state.slow_waits.load(Relaxed) > 0 { SLOW_WAIT_FACTOR } else { 1 };
        let allowed = self.environment.timeout.saturating_mul(factor);
        if progress == seen && since.elapsed() >= allowed {
            self.environment.threads.abandon(&state.thread_prefix);
            return state.fail(format!("it made no progress for {allowed:?}"));
        }
        self.last_progress = Some((progress, if progress == seen { since } else { Instant::now() }));
        self.schedule_stall_check(context);
    }

    /// Opens the device again after the backoff, and keeps trying until that succeeds.
    fn restart_later(&mut self, context: &mut Context<Self>) {
        context.run_later(self.backoff, |actor, context| {
            let (backend, environment) = (actor.backend.clone(), actor.environment.clone());
            let opening = async move { backend.open(&environment).await };
            context.spawn(opening.into_actor(actor).map(|opened, actor, context| match opened {
                Ok(opened) => {
                    actor.install(opened, actor.meter.transfers(), context);
                    (actor.sink)(DeviceEvent::Restored);
                }
                Err(problem) => {
                    actor.failed_restarts += 1;
                    if actor.failed_restarts == RESTARTS_BEFORE_GONE {
                        (actor.sink)(DeviceEvent::Gone(problem.cause().into()));
                    }
                    actor.restart_later(context);
                }
            }));
        });
        self.backoff = (self.backoff * 2).min(LONGEST_BACKOFF);
    }
}

impl Handler<Command> for DeviceActor {
    type Result = ();

    fn handle(&mut self, command: Command, context: &mut Context<Self>) {
        match command {
            Command::Run(orders) => {
                if let Some(opened) = self.accept_requests(orders.len(), context) {
                    opened.engine.run(orders);
                }
            }
            Command::Build(job, span) => {
                if let Some(opened) = self.accept_requests(1, context) {
                    opened.instance.state.slow_waits.fetch_add(1, Relaxed);
                    opened.engine.build(job, span);
                }
            }

            Command::CheckCancellations => {
                self.current.iter().for_each(|opened| opened.engine.check_cancellations())
            }
            Command::SetTimeout(timeout) => {
                // The check that is scheduled may be far off under the old timeout.
                if timeout < std::mem::replace(&mut self.environment.timeout, timeout) {
                    self.stall_check.take().map(|check| context.cancel_future(check));
                    self.check_for_stall(context);
                }
            }
            Command::Restart => {
                self.current = None;
                if self.up_since.elapsed() > 4 * self.backoff {
                    self.backoff = FIRST_BACKOFF;
                }
                self.restart_later(context);
            }
        }
    }
}

impl Handler<Stop> for DeviceActor {
    type Result = ();

    fn handle(&mut self, _: Stop, context: &mut Context<Self>) {
        if let Some(opened) = self.current.take() {
            opened.instance.state.stop();
        }
        self.environment.threads.retire(&crate::threads::name_prefix(&self.backend.capabilities.id));
        context.terminate();
    }
}

impl Handler<Fetch> for DeviceActor {
    type Result = ();

    fn handle(&mut self, Fetch(data, reply): Fetch, context: &mut Context<Self>) {
        if let Some(opened) = self.accept_requests(1, context) {
            opened.engine.fetch(data, reply);
        }
    }
}
