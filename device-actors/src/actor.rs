//! The actor that owns a device: it passes work on, watches for stalls, and restarts it.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use actix::prelude::*;
use parking_lot::Mutex;

use crate::state::{Fetched, Link};
use crate::{Backend, Data, Ending, Environment, Job, JobError, Opened, Order};

/// The wait before the first restart. It doubles with each fault that follows soon after another.
const FIRST_BACKOFF: Duration = Duration::from_millis(50);
const LONGEST_BACKOFF: Duration = Duration::from_secs(30);
/// Failed restarts after which work no longer waits for the device.
const RESTARTS_AWAITED: u32 = 3;
/// How much longer than the timeout a build, or a wait for somebody else, may take.
const BUILD_ALLOWANCE: u32 = 10;

/// What the router asks of a device.
pub enum Command {
    /// Run these orders.
    Run(Vec<Order>),
    /// Build a job's kernels, inside this span.
    Build(Arc<dyn Job>, tracing::Span),
    /// Give data that it made a host copy. Other devices ask this.
    Fetch(Data, Fetched),
    /// Some order has been cancelled.
    Nudge,
    /// The router has taken back the device's orders after [`Event::Lost`], so it may restart.
    Restart,
}

impl Message for Command {
    type Result = ();
}

/// Ends the actor, and tells its threads to end.
pub struct Stop;

impl Message for Stop {
    type Result = ();
}

/// What happened on a device.
pub enum Event {
    /// The order with this id has ended.
    Ended(u64, Ending),
    /// The build of the jobs with this key has ended.
    Built(u128, Result<(), JobError>),
    /// It failed. Orders that it has not claimed will never end.
    Lost(String),
    /// It keeps failing to restart, though it will go on trying.
    Gone(String),
    /// It works again, with nothing built.
    Restored,
}

/// Tells the router of an event. Any thread may call it, and it does not block.
pub type Tell = Arc<dyn Fn(Event) + Send + Sync>;

/// What a device has moved since the scheduler started.
#[derive(Clone, Copy, Debug, Default)]
pub struct Traffic {
    /// Bytes from the host.
    pub uploaded_bytes: u64,
    /// Bytes to the host.
    pub downloaded_bytes: u64,
    /// Copies of resident data that made way for others.
    pub evictions: u64,
}

/// Reads how much memory a device holds, across its restarts.
#[derive(Clone)]
pub struct Gauge(Arc<Mutex<Arc<Link>>>);

impl Gauge {
    /// Bytes of device memory that running work and resident data hold.
    pub fn device_bytes(&self) -> u64 {
        self.0.lock().device_bytes.load(Relaxed)
    }

    /// What it has moved.
    pub fn traffic(&self) -> Traffic {
        let totals = &self.0.lock().totals;
        Traffic {
            uploaded_bytes: totals.uploaded_bytes.load(Relaxed),
            downloaded_bytes: totals.downloaded_bytes.load(Relaxed),
            evictions: totals.evictions.load(Relaxed),
        }
    }

    /// Bytes of its pool of host memory that results and transfers hold.
    pub fn result_bytes(&self) -> u64 {
        self.0.lock().pool.in_use()
    }
}

/// The owner of one device.
pub struct DeviceActor {
    backend: Backend,
    environment: Environment,
    tell: Tell,
    current: Option<Opened>,
    gauge: Gauge,
    /// The progress count when it last moved, and when that was; nothing while idle.
    watch: Option<(u64, Instant)>,
    backoff: Duration,
    up_since: Instant,
    failed_restarts: u32,
}

impl Actor for DeviceActor {
    type Context = Context<Self>;
}

impl DeviceActor {
    /// Starts the actor on the current arbiter.
    pub fn start(
        backend: Backend,
        opened: Opened,
        environment: Environment,
        tell: Tell,
    ) -> (Addr<Self>, Gauge) {
        let gauge = Gauge(Arc::new(Mutex::new(opened.link.clone())));
        let mut actor = Self {
            backend,
            environment,
            tell,
            current: None,
            gauge: gauge.clone(),
            watch: None,
            backoff: FIRST_BACKOFF,
            up_since: Instant::now(),
            failed_restarts: 0,
        };
        let start = |context: &mut Context<Self>| {
            actor.adopt(opened, Traffic::default(), context);
            actor
        };
        (Self::create(start), gauge)
    }

    fn adopt(&mut self, opened: Opened, so_far: Traffic, context: &Context<Self>) {
        opened.link.totals.uploaded_bytes.store(so_far.uploaded_bytes, Relaxed);
        opened.link.totals.downloaded_bytes.store(so_far.downloaded_bytes, Relaxed);
        opened.link.totals.evictions.store(so_far.evictions, Relaxed);
        opened.link.actor.get_or_init(|| context.address().downgrade().recipient());
        opened.link.sink.get_or_init(|| self.tell.clone());
        *self.gauge.0.lock() = opened.link.clone();
        (self.current, self.up_since, self.failed_restarts) = (Some(opened), Instant::now(), 0);
    }

    /// The engine, with `count` more things outstanding on it. The timer runs only while there are any.
    fn engage(&mut self, count: usize, context: &mut Context<Self>) -> Option<&Opened> {
        let link = &self.current.as_ref()?.link;
        if link.outstanding.fetch_add(count as u64, Relaxed) == 0 {
            link.tick();
        }
        if self.watch.is_none() {
            self.watch = Some((link.progress.load(Relaxed), Instant::now()));
            self.check_later(context);
        }
        self.current.as_ref()
    }

    fn check_later(&self, context: &mut Context<Self>) {
        context.run_later((self.environment.timeout / 4).min(Duration::from_secs(60)), Self::check);
    }

    fn check(&mut self, context: &mut Context<Self>) {
        let (Some((seen, since)), Some(Opened { link, .. })) = (self.watch.take(), &self.current) else {
            return;
        };
        if link.outstanding.load(Relaxed) == 0 {
            return;
        }
        let progress = link.progress.load(Relaxed);
        let factor = if link.slow_waits.load(Relaxed) > 0 { BUILD_ALLOWANCE } else { 1 };
        let allowed = self.environment.timeout.saturating_mul(factor);
        if progress == seen && since.elapsed() >= allowed {
            self.environment.threads.abandon(&link.thread_prefix);
            return link.fail(format!("it made no progress for {allowed:?}"));
        }
        self.watch = Some((progress, if progress == seen { since } else { Instant::now() }));
        self.check_later(context);
    }

    fn restart_later(&mut self, context: &mut Context<Self>) {
        context.run_later(self.backoff, |actor, context| {
            let (backend, environment) = (actor.backend.clone(), actor.environment.clone());
            let opening = async move { backend.open(&environment).await };
            context.spawn(opening.into_actor(actor).map(|opened, actor, context| match opened {
                Ok(opened) => {
                    actor.adopt(opened, actor.gauge.traffic(), context);
                    actor.environment.threads.release_freed_memory();
                    (actor.tell)(Event::Restored);
                }
                Err(problem) => {
                    actor.failed_restarts += 1;
                    if actor.failed_restarts == RESTARTS_AWAITED {
                        (actor.tell)(Event::Gone(problem.cause().into()));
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
                if let Some(opened) = self.engage(orders.len(), context) {
                    opened.engine.run(orders);
                }
            }
            Command::Build(job, span) => {
                if let Some(opened) = self.engage(1, context) {
                    opened.link.slow_waits.fetch_add(1, Relaxed);
                    opened.engine.build(job, span);
                }
            }
            Command::Fetch(data, reply) => {
                if let Some(opened) = self.engage(1, context) {
                    opened.engine.fetch(data, reply);
                }
            }
            Command::Nudge => self.current.iter().for_each(|opened| opened.engine.nudge()),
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
            opened.link.retire();
        }
        context.terminate();
    }
}
