//! The thread that makes a device's driver calls, and runs its jobs' futures between them.

use std::rc::Rc;
use std::sync::{Arc, OnceLock, mpsc};
use std::task::{Context as TaskContext, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use futures::FutureExt;
use futures::future::LocalBoxFuture;
use tracing::Instrument;

use super::buffers::Buffers;
use super::commands::Commands;
use super::compiler::Programs;
use super::context::Context;
use super::session::Device;
use super::{DeviceId, Session, exit};
use crate::order::contain;
use crate::state::{Engine, Fetched, Link, Ready};
use crate::{Backend, Data, Done, Environment, Job, JobError, Order};

/// How long after its last progress a GPU's worker keeps polling. A callback takes 25 µs longer
/// than a poll, and this is longer than a launch should last.
const SPIN: Duration = Duration::from_millis(20);
/// How long a GPU's worker stays awake with nothing to do. Waking it costs more than a small task,
/// and callers who wait for each result send the next one at once.
const LINGER: Duration = Duration::from_micros(300);
/// Callbacks do not report failure, so a sleeping worker still looks this often.
const RECHECK: Duration = Duration::from_millis(5);

enum Work {
    Run(Order),
    Build(Arc<dyn Job>, tracing::Span),
    Fetch(Data, Fetched),
}

#[derive(Default)]
struct Unparker(OnceLock<Thread>);

impl Wake for Unparker {
    fn wake(self: Arc<Self>) {
        self.0.get().inspect(|thread| thread.unpark());
    }
}

struct OpenClEngine {
    inbox: mpsc::Sender<Work>,
    link: Arc<Link>,
}

impl Engine for OpenClEngine {
    fn run(&self, orders: Vec<Order>) {
        orders.into_iter().for_each(|order| _ = self.inbox.send(Work::Run(order)));
        self.nudge();
    }

    fn build(&self, job: Arc<dyn Job>, span: tracing::Span) {
        let _ = self.inbox.send(Work::Build(job, span));
        self.nudge();
    }

    fn fetch(&self, data: Data, reply: Fetched) {
        let _ = self.inbox.send(Work::Fetch(data, reply));
        self.nudge();
    }

    fn nudge(&self) {
        self.link.wake();
    }
}

impl Drop for OpenClEngine {
    fn drop(&mut self) {
        self.link.retire();
        self.nudge();
    }
}

pub(crate) fn start(
    backend: &Backend,
    id: DeviceId,
    environment: &Environment,
    link: Arc<Link>,
    ready: Ready,
) -> Result<Box<dyn Engine>, String> {
    let (sender, inbox) = mpsc::channel();
    let unparker = Arc::new(Unparker::default());
    link.waker.get_or_init(|| unparker.clone().into());
    let engine = OpenClEngine { inbox: sender, link: link.clone() };
    let (backend, threads, environment) = (backend.clone(), &environment.threads, environment.clone());
    let name = format!("{}worker", link.thread_prefix);
    let run = move || {
        unparker.0.get_or_init(thread::current);
        link.guard(|| match open(&backend, id, &environment, &link) {
            Err(error) => drop(ready.send(Err(error.to_string()))),
            Ok(device) => {
                let _ = ready.send(Ok(()));
                Worker { device, inbox, waker: unparker.into(), runs: Vec::new(), draining: Vec::new() }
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
    link: &Arc<Link>,
) -> Result<Rc<Device>, JobError> {
    let _inside = exit::try_enter().ok_or_else(|| JobError::Device("the process is exiting".into()))?;
    // Intel's CPU driver installs its handlers with the first context.
    #[cfg(unix)]
    let _signals = super::signals::Guard::new();
    let context = Arc::new(Context::new(id, backend.adopted.as_ref())?);
    let programs = Programs::start(context.clone(), backend.capabilities.clone(), environment, link.clone());
    let device = Rc::new(Device {
        capabilities: backend.capabilities.clone(),
        programs: programs.map_err(|error| JobError::Device(format!("its thread did not start: {error}")))?,
        buffers: Buffers::new(context.clone(), link.clone(), backend),
        context,
        link: link.clone(),
        users: Default::default(),
        waiters: Default::default(),
        adopted: backend.adopted.clone(),
    });

    // A context can come up on a device that does nothing, so send a word there and back.
    let session = Session { commands: Commands::new(device.clone()), launch_work: 0.0 };
    let mut echo = std::pin::pin!(async { session.download(&session.upload(b"echo").await?, 0..4).await });
    loop {
        match echo.as_mut().now_or_never().transpose()? {
            Some(block) if block.as_slice::<u8>() == b"echo" => return Ok(device),
            Some(_) => return Err(JobError::Device("it did not return the bytes that it was sent".into())),
            None if link.is_retired() => return Err(JobError::Device("it did not answer".into())),
            None if !session.commands.poll()? => thread::sleep(Duration::from_micros(100)),
            None => {}
        }
    }
}

struct Run {
    /// Only an order's future gives products.
    future: LocalBoxFuture<'static, Result<Done, JobError>>,
    commands: Rc<Commands>,
    work: Work,
}

struct Worker {
    runs: Vec<Run>,
    /// The commands of runs that ended or were cancelled before those did.
    draining: Vec<Rc<Commands>>,
    device: Rc<Device>,
    inbox: mpsc::Receiver<Work>,
    waker: Waker,
}

impl Worker {
    fn serve(mut self) {
        let link = self.device.link.clone();
        let mut last_progress = Instant::now();
        // Kept while any command runs, since the driver's own threads are then at work.
        let Some(mut inside) = exit::try_enter() else { return };
        while !link.is_retired() && !exit::is_exiting() {
            // Even after a panic its commands are waited for below, or their memory would be lost.
            let Some(progressed) = link.guard(|| self.turn()) else { break };
            if progressed {
                last_progress = Instant::now();
                continue;
            }
            let busy =
                self.runs.iter().map(|run| &run.commands).chain(&self.draining).filter(|c| !c.is_idle());
            let (mut busy, spins) = (busy.peekable(), !self.device.capabilities.kind.is_cpu());
            let patience = if busy.peek().is_none() { LINGER } else { SPIN };
            if spins && last_progress.elapsed() < patience {
                thread::yield_now();
            } else if busy.peek().is_none() {
                drop(inside);
                thread::park();
                let Some(again) = exit::try_enter() else { return };
                inside = again;
            } else {
                busy.for_each(|commands| commands.unpark_when_complete());
                thread::park_timeout(RECHECK);
            }
        }
        self.draining.extend(self.runs.drain(..).map(|run| run.commands));
        let start = Instant::now();
        while !self.draining.is_empty() && start.elapsed() < exit::PATIENCE {
            self.draining.retain(|commands| commands.poll() == Ok(false));
            thread::sleep(Duration::from_micros(200));
        }
    }

    /// Does all that can be done without waiting. Returns whether that was anything.
    fn turn(&mut self) -> bool {
        let mut progressed = false;
        // One at a time, since some drivers run a kernel inside the call that enqueues it, and
        // results that are ready must not wait behind that.
        if let Ok(work) = self.inbox.try_recv() {
            self.accept(work);
            progressed = true;
        }
        let mut index = 0;
        while let Some(run) = self.runs.get_mut(index).filter(|_| !self.device.link.is_retired()) {
            let was_idle = run.commands.is_idle();
            let outcome = match (&run.work, run.commands.poll()) {
                (_, Err(error)) => Poll::Ready(Some(Err(error))),
                (Work::Run(order), _) if order.recipients.are_cancelled() => Poll::Ready(None),
                (_, Ok(false)) => Poll::Pending,
                (_, Ok(true)) => {
                    let outcome = run.future.poll_unpin(&mut TaskContext::from_waker(&self.waker));
                    progressed |= !was_idle || !run.commands.is_idle();
                    // At once, so that the event that ends them is not behind another run's commands.
                    let flushed = run.commands.flush();
                    flushed.map_or_else(|error| Poll::Ready(Err(error)), |()| outcome).map(Some)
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
                self.device.link.fail(cause);
                false
            }
            Err(_) => false,
        });
        self.device.buffers.trim();
        progressed || self.draining.len() < draining
    }

    fn accept(&mut self, work: Work) {
        let commands = Commands::new(self.device.clone());
        let session = |launch_work| Session { commands: commands.clone(), launch_work };
        let no_products = |result: Result<(), _>| result.map(|()| Done { products: Vec::new(), work: 0.0 });
        let future = match &work {
            Work::Run(order) => {
                let (job, range, session) =
                    (order.job.clone(), order.range.clone(), session(order.launch_work));
                match self.device.link.injected(order) {
                    Ok(()) => {
                        contain(|| job.on_opencl(range, session)).instrument(order.span.clone()).boxed_local()
                    }
                    Err(error) => futures::future::err(error).boxed_local(),
                }
            }
            Work::Build(job, span) => {
                let (job, session) = (job.clone(), session(0.0));
                contain(|| job.build(session)).instrument(span.clone()).map(no_products).boxed_local()
            }
            Work::Fetch(data, _) => {
                let (data, session) = (data.clone(), session(0.0));
                async move { session.bring_home(&data).await }.map(no_products).boxed_local()
            }
        };
        self.runs.push(Run { future, commands, work });
    }

    fn end(&mut self, Run { future, commands, work }: Run, result: Option<Result<Done, JobError>>) {
        drop(future);
        if matches!(result, Some(Err(JobError::OutOfMemory))) {
            self.device.buffers.trim_to(0);
        }
        self.draining.extend(Some(commands).filter(|commands| !commands.is_idle()));
        match work {
            Work::Run(order) => self.device.link.end(order, result),
            Work::Build(job, _) => self.device.link.built(job.profile().key, result.transpose().map(drop)),
            Work::Fetch(_, reply) => self.device.link.fetched(reply, result.transpose().map(drop)),
        }
    }
}
