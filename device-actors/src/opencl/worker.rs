//! An OpenCL device's worker thread, which makes the driver calls and polls jobs' futures between them.

use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock, mpsc};
use std::task::{Context as TaskContext, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use futures::FutureExt;
use futures::future::LocalBoxFuture;
use tracing::Instrument;

use super::buffers::{BufferPool, MAX_IDLE_TIME};
use super::chains::{Chains, Start, task_of};
use super::commands::CommandTracker;
use super::context::Context;
use super::device::Device;
use super::launcher::{Launcher, PreparedLaunch};
use super::programs::ProgramCache;
use super::{DeviceId, Session, exit};
use crate::engine::{Engine, StartReply};
use crate::error::catch_job_panic;
use crate::instance::Instance;
use crate::resident::FetchReply;
use crate::state::DeviceState;
use crate::{Backend, Data, Done, Environment, Job, JobError, WorkOrder};

/// How long after its last progress a GPU's worker polls running commands before it sleeps. A callback
/// takes 25 µs longer than a poll, and this time is longer than a launch should last.
const BUSY_SPIN: Duration = Duration::from_millis(20);
/// How long a GPU's worker spins with no commands running before it sleeps. Waking the worker costs more
/// than a small task, and a caller that awaits each result sends the next task at once.
const IDLE_SPIN: Duration = Duration::from_micros(300);
/// The driver's callbacks do not report failure, so a sleeping worker still polls its commands this often.
const POLL_INTERVAL: Duration = Duration::from_millis(5);
/// A launcher thread polls beside the caller, the router and the worker, and must leave cores for other work.
const MIN_CORES_FOR_LAUNCHER: usize = 6;

enum Work {
    Run(WorkOrder),
    Build(Arc<dyn Job>, tracing::Span),
    Fetch(Data, FetchReply),
}

/// A waker that unparks the worker thread, once that thread has started.
#[derive(Default)]
struct Unparker(OnceLock<Thread>);

impl Wake for Unparker {
    fn wake(self: Arc<Self>) {
        self.0.get().inspect(|thread| thread.unpark());
    }
}

/// The actor's end of the worker thread.
struct OpenClEngine {
    inbox: mpsc::Sender<Work>,
    state: Arc<DeviceState>,
}

impl Engine for OpenClEngine {
    fn run(&self, orders: &mut Vec<WorkOrder>) {
        orders.drain(..).for_each(|order| _ = self.inbox.send(Work::Run(order)));
        self.check_cancellations();
    }

    fn build(&self, job: Arc<dyn Job>, span: tracing::Span) {
        let _ = self.inbox.send(Work::Build(job, span));
        self.check_cancellations();
    }

    fn fetch(&self, data: Data, reply: FetchReply) {
        let _ = self.inbox.send(Work::Fetch(data, reply));
        self.check_cancellations();
    }

    fn check_cancellations(&self) {
        self.state.wake();
    }
}

impl Drop for OpenClEngine {
    fn drop(&mut self) {
        self.state.stop();
        self.check_cancellations();
    }
}

/// Starts the worker thread, which opens the device and reports the outcome through `ready`.
pub(crate) fn start(
    backend: &Backend,
    id: DeviceId,
    environment: &Environment,
    instance: Arc<Instance>,
    ready: StartReply,
) -> Result<Box<dyn Engine>, String> {
    let (state, (sender, inbox)) = (instance.state.clone(), mpsc::channel());
    let unparker = Arc::new(Unparker::default());
    state.waker.get_or_init(|| unparker.clone().into());
    let engine = OpenClEngine { inbox: sender, state: state.clone() };
    let (backend, threads, environment) = (backend.clone(), &environment.threads, environment.clone());
    let name = format!("{}worker", state.thread_prefix);
    let run = move || {
        unparker.0.get_or_init(thread::current);
        state.catch_device_panic(|| match open(&backend, id, &environment, &instance) {
            Err(error) => drop(ready.send(Err(error.to_string()))),
            Ok(device) => {
                let _ = ready.send(Ok(()));
                Worker {
                    device,
                    instance,
                    inbox,
                    waker: unparker.into(),
                    runs: Vec::new(),
                    chains: Chains::default(),
                    draining: Vec::new(),
                }
                .serve();
            }
        });
    };
    threads.spawn(name, run).map_err(|error| format!("its thread did not start: {error}"))?;
    Ok(Box::new(engine))
}

fn open(
    backend: &Backend,
    id: DeviceId,
    environment: &Environment,
    instance: &Instance,
) -> Result<Rc<Device>, JobError> {
    let state = &instance.state;
    let _permit = exit::try_enter().map_err(|cause| JobError::Device(cause.into()))?;
    // Intel's CPU driver installs its signal handlers when the first context is created.
    #[cfg(unix)]
    let _signals = super::signals::HandlerGuard::while_loading();
    let context = Arc::new(Context::new(id, backend.adopted.as_ref())?);
    let programs =
        ProgramCache::new(context.clone(), backend.capabilities.clone(), environment, state.clone());
    let device = Rc::new(Device {
        capabilities: backend.capabilities.clone(),
        programs,
        buffers: BufferPool::new(context.clone(), state.clone(), backend),
        context,
        state: state.clone(),
        store: instance.store.clone(),
        runs_per_queue: Default::default(),
        active_runs: Default::default(),
        timeline: Default::default(),
        launcher: start_launcher(backend, environment, state),
        mapped: Default::default(),
        waiters: Default::default(),
        adopted: backend.adopted.clone(),
    });

    // A context can be created on a device that does no work, so test it with an upload and a download.
    let session = Session::new(CommandTracker::new(device.clone()), 0.0, None);
    let mut echo = std::pin::pin!(async { session.download(&session.upload(b"echo").await?, 0..4).await });
    loop {
        match echo.as_mut().now_or_never().transpose()? {
            Some(block) if block.as_slice::<u8>() == b"echo" => return Ok(device),
            Some(_) => return Err(JobError::Device("it did not return the bytes that it was sent".into())),
            None if state.is_stopped() => return Err(JobError::Device("it did not answer".into())),
            None if !session.commands.poll()? => thread::sleep(Duration::from_micros(100)),
            None => {}
        }
    }
}

fn start_launcher(backend: &Backend, environment: &Environment, state: &DeviceState) -> Option<Launcher> {
    let has_cores = thread::available_parallelism().is_ok_and(|cores| cores.get() >= MIN_CORES_FOR_LAUNCHER);
    let (launcher, serve) =
        (backend.capabilities.ptx && has_cores).then(|| Launcher::new(PreparedLaunch::enqueue))?;
    environment.threads.spawn(format!("{}launcher", state.thread_prefix), serve).ok().map(|()| launcher)
}

/// A work order, build or fetch that is under way.
struct Run {
    /// Builds and fetches end with an empty `Done`: only a work order has products.
    future: LocalBoxFuture<'static, Result<Done, JobError>>,
    commands: Rc<CommandTracker>,
    work: Work,
}

impl Run {
    /// Whether the run's success is reported only once its commands have ended.
    fn is_in_chain(&self) -> bool {
        matches!(&self.work, Work::Run(order) if order.dependencies.follows || task_of(order).is_some())
    }

    fn resume(&mut self, waker: &Waker) -> Poll<Result<Done, JobError>> {
        let is_in_chain = self.is_in_chain();
        self.commands.take_turn(|| {
            let outcome = self.future.poll_unpin(&mut TaskContext::from_waker(waker));
            if is_in_chain && matches!(outcome, Poll::Ready(Ok(_))) {
                return outcome;
            }
            // Flushed at once, so that the marker that ends this run's commands is not queued behind another
            // run's.
            self.commands.flush().map_or_else(|error| Poll::Ready(Err(error)), |()| outcome)
        })
    }
}

/// The device time of an order that has ended, if it was timed.
fn stop_timing(order: &WorkOrder, commands: &CommandTracker) -> Option<Duration> {
    commands.device.timeline.timed_runs.update(|runs| runs - usize::from(order.is_timed));
    order.is_timed.then(|| commands.measured())
}

struct Worker {
    runs: Vec<Run>,
    chains: Chains,
    /// The commands of runs that have ended or were cancelled, kept until the commands themselves have
    /// ended.
    draining: Vec<Rc<CommandTracker>>,
    device: Rc<Device>,
    instance: Arc<Instance>,
    inbox: mpsc::Receiver<Work>,
    waker: Waker,
}

impl Worker {
    /// The worker's loop, until the device stops or the process exits.
    fn serve(mut self) {
        let state = self.device.state.clone();
        let mut last_progress = Instant::now();
        // The permit delays the process's exit. It is held while any command runs, since the driver's own
        // threads are then at work, and is given up only for an idle sleep.
        let Ok(mut permit) = exit::try_enter() else { return state.fail(exit::EXITING_CAUSE.into()) };
        while !state.is_stopped() && !exit::is_exiting() {
            // After a panic the loop only breaks: running commands are still awaited below, or their memory
            // would be leaked.
            let Some(progressed) = state.catch_device_panic(|| self.poll_all()) else { break };
            if progressed {
                last_progress = Instant::now();
                continue;
            }
            let has_buffers_to_expire = self.device.buffers.expire();
            let commands = self.runs.iter().map(|run| &run.commands).chain(self.chains.commands());
            let busy = commands.chain(&self.draining).filter(|commands| !commands.is_idle());
            let (mut busy, spins) = (busy.peekable(), !self.device.capabilities.kind.is_cpu());
            let spin_time = if busy.peek().is_none() { IDLE_SPIN } else { BUSY_SPIN };
            if spins && state.may_spin.load(Relaxed) && last_progress.elapsed() < spin_time {
                thread::yield_now();
            } else if busy.peek().is_none() {
                drop(permit);
                if has_buffers_to_expire {
                    thread::park_timeout(MAX_IDLE_TIME);
                } else {
                    thread::park();
                }
                let Ok(again) = exit::try_enter() else { return state.fail(exit::EXITING_CAUSE.into()) };
                permit = again;
            } else {
                busy.for_each(|commands| commands.unpark_when_complete());
                thread::park_timeout(POLL_INTERVAL);
            }
        }
        // If the device has not been stopped, the process is exiting. An exit handler of the application's
        // may still await tasks, so they must go to the host.
        state.fail(exit::EXITING_CAUSE.into());
        self.draining.extend(self.runs.drain(..).map(|run| run.commands));
        self.draining.extend(std::mem::take(&mut self.chains).commands().cloned());
        let start = Instant::now();
        while !self.draining.is_empty() && start.elapsed() < exit::EXIT_TIMEOUT {
            self.draining.retain(|commands| commands.poll() == Ok(false));
            thread::sleep(Duration::from_micros(200));
        }
    }

    /// Does everything that can be done without waiting, and returns whether there was anything.
    fn poll_all(&mut self) -> bool {
        let mut progressed = false;
        // One new item in each pass: some drivers run a kernel inside the call that enqueues it, and
        // results that are ready must not wait behind several such calls.
        if let Ok(work) = self.inbox.try_recv() {
            match work {
                Work::Run(order) if order.dependencies.follows => self.chains.push_follower(order),
                work => self.accept(work, CommandTracker::new(self.device.clone())),
            }
            progressed = true;
        }
        let has_started = self.start_follower();
        progressed |= self.poll_chains(has_started) | has_started;
        let mut index = 0;
        while let Some(run) = self.runs.get_mut(index).filter(|_| !self.device.state.is_stopped()) {
            let was_idle = run.commands.is_idle();
            let outcome = match (&run.work, run.commands.poll()) {
                (_, Err(error)) => Poll::Ready(Some(Err(error))),
                (Work::Run(order), _) if order.recipients.are_cancelled() => Poll::Ready(None),
                (_, Ok(false)) => Poll::Pending,
                (_, Ok(true)) => {
                    let outcome = run.resume(&self.waker);
                    progressed |= !was_idle || !run.commands.is_idle();
                    outcome.map(Some)
                }
            };
            match outcome {
                Poll::Pending => index += 1,
                Poll::Ready(result) => {
                    let run = self.runs.remove(index);
                    self.end(run, result);
                    progressed = true;
                }
            }
        }
        let draining = self.draining.len();
        self.draining.retain(|commands| match commands.poll() {
            Ok(ended) => !ended,
            Err(JobError::Device(cause)) => {
                self.device.state.fail(cause);
                false
            }
            Err(_) => false,
        });
        self.device.buffers.trim();
        progressed || self.draining.len() < draining
    }

    /// Starts or ends one work order that was waiting for others, and returns whether there was one.
    fn start_follower(&mut self) -> bool {
        let is_of = |run: &Run, task| matches!(&run.work, Work::Run(order) if task_of(order) == Some(task));
        let is_running = |task| self.runs.iter().any(|run| is_of(run, task));
        if self.device.state.is_stopped() {
            return false;
        }
        match self.chains.next_follower(&self.device, is_running) {
            None => return false,
            Some((order, Start::Cancelled)) => self.instance.order_ended(order, None, None),
            Some((order, Start::NotReady)) => {
                self.instance.order_ended(order, Some(Err(JobError::NotReady)), None)
            }
            Some((order, Start::With(commands))) => {
                // The run begins at once, although the commands that it follows have not ended.
                self.accept(Work::Run(order), commands);
                if let Some(Poll::Ready(result)) = self.runs.last_mut().map(|run| run.resume(&self.waker))
                    && let Some(run) = self.runs.pop()
                {
                    self.end(run, Some(result));
                }
            }
        }
        true
    }

    /// Ends the orders in chains whose commands have ended, and returns whether there were any.
    fn poll_chains(&mut self, expects_more: bool) -> bool {
        let has_ended_any = self.chains.poll(expects_more, |order, commands, result| {
            let took = stop_timing(&order, &commands);
            self.draining.extend(Some(commands).filter(|_| result.is_err()));
            self.instance.order_ended(order, Some(result), took);
        });
        if has_ended_any {
            self.count_active_runs();
        }
        has_ended_any
    }

    fn count_active_runs(&self) {
        self.device.active_runs.set(self.runs.len() + self.chains.enqueued());
    }

    fn accept(&mut self, work: Work, commands: Rc<CommandTracker>) {
        let session = |launch_work, recipients| Session::new(commands.clone(), launch_work, recipients);
        let no_products = |result: Result<(), _>| result.map(|()| Done { products: Vec::new(), work: 0.0 });
        let future = match &work {
            Work::Run(order) => {
                let (job, range, mut session) = (
                    order.job.clone(),
                    order.range.clone(),
                    session(order.launch_work, Some(order.recipients.clone())),
                );
                session.keeps_early = order.dependencies.producer.is_some();
                session.is_brief_follower = order.dependencies.follows && order.dependencies.is_brief;
                self.device.timeline.timed_runs.update(|runs| runs + usize::from(order.is_timed));
                match commands.take_turn(|| self.instance.inject_fault(order)) {
                    Ok(()) => catch_job_panic(|| job.on_opencl(range, session))
                        .instrument(order.span.span.clone())
                        .boxed_local(),
                    Err(error) => futures::future::err(error).boxed_local(),
                }
            }
            Work::Build(job, span) => {
                let (job, session) = (job.clone(), session(0.0, None));
                catch_job_panic(|| job.build(session)).instrument(span.clone()).map(no_products).boxed_local()
            }
            Work::Fetch(data, _) => {
                let (data, session) = (data.clone(), session(0.0, None));
                async move { session.download_host_copy(&data).await }.map(no_products).boxed_local()
            }
        };
        self.runs.push(Run { future, commands, work });
        self.count_active_runs();
    }

    fn end(&mut self, run: Run, result: Option<Result<Done, JobError>>) {
        let (is_in_chain, Run { future, commands, work }) = (run.is_in_chain(), run);
        drop(future);
        let (work, result) = match (work, result) {
            (Work::Run(order), Some(Ok(done))) if is_in_chain && !commands.is_idle() => {
                return self.chains.push_enqueued(order, done, commands);
            }
            other => other,
        };
        self.chains.run_ended();
        self.count_active_runs();
        if matches!(result, Some(Err(JobError::OutOfMemory))) {
            self.device.buffers.trim_to(0);
        }
        let took = if let Work::Run(order) = &work { stop_timing(order, &commands) } else { None };
        self.draining.extend(Some(commands).filter(|commands| !commands.is_idle()));
        match work {
            Work::Run(order) => self.instance.order_ended(order, result, took),
            Work::Build(job, _) => self.instance.build_ended(job.profile().key, result.transpose().map(drop)),
            Work::Fetch(_, reply) => self.instance.fetch_ended(reply, result.transpose().map(drop)),
        }
    }
}
