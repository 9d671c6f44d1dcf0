//! The actor that owns a device: it forwards work to the device's threads, detects stalls, and restarts the
//! device after a fault.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use actix::prelude::*;

use crate::engine::Engine;
use crate::resident::Fetch;
use crate::state::DeviceState;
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
    /// Start checking that the device makes progress, now that it has work.
    WatchProgress,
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

/// The part of a device's actor that its [`DeviceAddress`] shares.
#[derive(Default)]
struct Running {
    /// `None` between a fault and the restart.
    device: RefCell<Option<OpenDevice>>,
    /// The last value of the progress counter, and when it was first seen. `None` while the device is idle.
    last_progress: Cell<Option<(u64, Instant)>>,
}

impl Running {
    /// Counts `count` more outstanding requests, and has `give` pass them on, if the device is running.
    fn accept(&self, count: usize, give: impl FnOnce(&dyn Engine, &DeviceState)) {
        if let Some(OpenDevice { engine, instance }) = &*self.device.borrow() {
            if instance.state.outstanding.fetch_add(count as u64, Relaxed) == 0 {
                instance.state.record_progress();
            }
            give(&**engine, &instance.state);
        }
    }
}

/// How the router, which is on the same thread, reaches a device's actor.
pub struct DeviceAddress {
    /// The actor's mailbox.
    pub mailbox: Addr<DeviceActor>,
    running: Rc<Running>,
}

impl DeviceAddress {
    /// Gives all of `orders` to the device's threads. They bypass the mailbox, which would cost a small task
    /// more than the decision that placed it.
    pub fn run(&self, orders: &mut Vec<WorkOrder>) {
        self.running.accept(orders.len(), |engine, _| engine.run(orders));
        // A device that is not running has been reported lost, so the router takes these orders back.
        orders.clear();
        if self.running.last_progress.get().is_none() {
            self.mailbox.do_send(Command::WatchProgress);
        }
    }
}

/// The actor that owns one device. It never blocks: driver calls run on the device's own threads.
pub struct DeviceActor {
    backend: Backend,
    environment: Environment,
    sink: EventSink,
    running: Rc<Running>,
    meter: UsageMeter,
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
    ) -> (DeviceAddress, UsageMeter) {
        let meter = UsageMeter::new(opened.instance.state.clone());
        let running = Rc::new(Running::default());
        let mut actor = Self {
            backend,
            environment,
            sink,
            running: running.clone(),
            meter: meter.clone(),
            stall_check: None,
            backoff: FIRST_BACKOFF,
            up_since: Instant::now(),
            failed_restarts: 0,
        };
        let start = |context: &mut Context<Self>| {
            actor.install(opened, TransferTotals::default(), context);
            actor
        };
        (DeviceAddress { mailbox: Self::create(start), running }, meter)
    }

    /// Makes `opened` the running device, and carries over the transfer totals from before a restart.
    fn install(&mut self, opened: OpenDevice, so_far: TransferTotals, context: &Context<Self>) {
        opened.instance.connect(self.sink.clone(), context.address().downgrade().recipient());
        self.meter.switch_to(opened.instance.state.clone(), so_far);
        self.running.device.replace(Some(opened));
        (self.up_since, self.failed_restarts) = (Instant::now(), 0);
    }

    /// The state of the device, if it is running.
    fn state(&self) -> Option<Arc<DeviceState>> {
        self.running.device.borrow().as_ref().map(|opened| opened.instance.state.clone())
    }

    /// Starts the stall timer. It runs only while requests are outstanding, so that an idle scheduler never
    /// wakes.
    fn watch_progress(&mut self, context: &mut Context<Self>) {
        if let (None, Some(state)) = (self.running.last_progress.get(), self.state()) {
            self.running.last_progress.set(Some((state.progress.load(Relaxed), Instant::now())));
            self.schedule_stall_check(context);
        }
    }

    fn schedule_stall_check(&mut self, context: &mut Context<Self>) {
        let delay = (self.environment.timeout / 4).min(Duration::from_secs(60));
        self.stall_check = Some(context.run_later(delay, Self::check_for_stall));
    }

    /// Fails the device if it has outstanding requests and has made no progress within the timeout.
    fn check_for_stall(&mut self, context: &mut Context<Self>) {
        let (Some((seen, since)), Some(state)) = (self.running.last_progress.take(), self.state()) else {
            return;
        };
        if state.outstanding.load(Relaxed) == 0 {
            return;
        }
        let progress = state.progress.load(Relaxed);
        let factor = if state.slow_waits.load(Relaxed) > 0 { SLOW_WAIT_FACTOR } else { 1 };
        let allowed = self.environment.timeout.saturating_mul(factor);
        if progress == seen && since.elapsed() >= allowed {
            self.environment.threads.abandon(&state.thread_prefix);
            self.environment.threads.abandon_if_busy(&crate::threads::compiler_name(&state.device_id));
            return state.fail(format!("it made no progress for {allowed:?}"));
        }
        self.running
            .last_progress
            .set(Some((progress, if progress == seen { since } else { Instant::now() })));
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
            Command::WatchProgress => self.watch_progress(context),
            Command::Build(job, span) => {
                self.running.accept(1, |engine, state| {
                    state.slow_waits.fetch_add(1, Relaxed);
                    engine.build(job, span);
                });
                self.watch_progress(context);
            }
            Command::CheckCancellations => {
                self.running.device.borrow().iter().for_each(|opened| opened.engine.check_cancellations())
            }
            Command::SetTimeout(timeout) => {
                // The check that is scheduled may be far off under the old timeout.
                if timeout < std::mem::replace(&mut self.environment.timeout, timeout) {
                    self.stall_check.take().map(|check| context.cancel_future(check));
                    self.check_for_stall(context);
                }
            }
            Command::Restart => {
                self.running.device.take();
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
        if let Some(opened) = self.running.device.take() {
            opened.instance.state.stop();
        }
        self.environment.threads.retire(&crate::threads::name_prefix(&self.backend.capabilities.id));
        context.terminate();
    }
}

impl Handler<Fetch> for DeviceActor {
    type Result = ();

    fn handle(&mut self, Fetch(data, reply): Fetch, context: &mut Context<Self>) {
        self.running.accept(1, |engine, _| engine.fetch(data, reply));
        self.watch_progress(context);
    }
}
