//! The host device: a pool of threads that runs jobs' futures.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::Poll;
use std::time::{Duration, Instant};

use async_task::Runnable;
use futures::FutureExt;
use parking_lot::{Mutex, MutexGuard};

use crate::memory::{Block, Bytes};
use crate::order::contain;
use crate::state::{Engine, Link, Ready};
use crate::{Capabilities, Data, DeviceKind, Environment, Job, JobError, Operand, Order, Recipients};

/// How long a thread goes on taking futures. Rayon may have lent it from the middle of other work.
const TURN: Duration = Duration::from_micros(100);

pub(crate) fn capabilities() -> Capabilities {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    Capabilities {
        id: "host".into(),
        name: "host".into(),
        kind: DeviceKind::Host,
        vendor: String::new(),
        driver: concat!("clotilla ", env!("CARGO_PKG_VERSION")).into(),
        supports_f64: true,
        compute_units: cores as u32,
        memory: None,
        max_allocation: None,
        max_group_size: None,
        max_group_sizes: [1; 3],
        clock_mhz: 0,
        vector_bytes: vector_bytes(),
        ptx: false,
    }
}

fn vector_bytes() -> usize {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        return if is_x86_feature_detected!("avx512f") { 64 } else { 32 };
    }
    16
}

pub(crate) fn start(
    capabilities: &Capabilities,
    environment: &Environment,
    link: Arc<Link>,
    ready: Ready,
) -> Result<Box<dyn Engine>, String> {
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(capabilities.compute_units as usize)
        .spawn_handler(|thread| {
            environment.threads.spawn(format!("{}{}", link.thread_prefix, thread.index()), || thread.run())
        })
        .build()
        .map_err(|error| format!("its threads did not start: {error}"))?;
    let _ = ready.send(Ok(()));
    Ok(Box::new(Arc::new(Executor { threads: pool, link, ready: Mutex::default() })))
}

/// Rayon serves a thread's own queue before the pool's, so a future that yields would keep newer
/// orders out for ever. Rayon therefore only supplies turns, and one queue says whose turn it is.
struct Executor {
    threads: rayon::ThreadPool,
    link: Arc<Link>,
    ready: Mutex<Queue>,
}

enum Work {
    /// The thread that first runs an order makes its future. That spares the router's thread, and
    /// a small task's memory is then freed on the core that took it.
    Begin(Order),
    Resume(Runnable),
}

#[derive(Default)]
struct Queue {
    waiting: VecDeque<Work>,
    /// Whether a turn has been asked for and has not begun. It is so whenever work waits.
    called: bool,
}

impl Executor {
    fn schedule(self: &Arc<Self>, work: impl IntoIterator<Item = Work>) {
        let mut ready = self.ready.lock();
        ready.waiting.extend(work);
        self.call_if_needed(ready);
    }

    /// Waking a thread costs more than a small task. So one is called at a time, and each calls the
    /// next: as many wake as there is work left for when they arrive.
    fn call_if_needed(self: &Arc<Self>, mut ready: MutexGuard<'_, Queue>) {
        if !ready.waiting.is_empty() && !std::mem::replace(&mut ready.called, true) {
            drop(ready);
            let executor = self.clone();
            self.threads.spawn(move || executor.take_turn());
        }
    }

    fn take_turn(self: &Arc<Self>) {
        let (start, mut ready) = (Instant::now(), self.ready.lock());
        ready.called = false;
        while let Some(work) = ready.waiting.pop_front() {
            self.call_if_needed(ready);
            match work {
                Work::Begin(order) => self.begin(order),
                Work::Resume(future) => _ = future.run(),
            }
            if start.elapsed() >= TURN {
                return;
            }
            ready = self.ready.lock();
        }
    }

    fn begin(self: &Arc<Self>, order: Order) {
        let host = Host {
            executor: self.clone(),
            recipients: order.recipients.clone(),
            launch_work: order.launch_work,
        };
        let (job, range) = (order.job.clone(), order.range.clone());
        let (runnable, task) = self.task(async move {
            let link = &host.executor.link;
            let Some(injected) = link.guard(|| link.injected(&order)) else { return };
            let running = contain(|| {
                let (host, span) = (host.clone(), order.span.clone());
                async move {
                    injected?;
                    tracing::Instrument::instrument(job.on_host(range, host), span).await
                }
            });
            let result = host.unless_cancelled(running).await;
            link.end(order, result);
        });
        task.detach();
        runnable.run();
    }

    fn task<T: Send + 'static>(
        self: &Arc<Self>,
        future: impl Future<Output = T> + Send + 'static,
    ) -> (Runnable, async_task::Task<T>) {
        let executor = self.clone();
        let schedule = move |runnable| executor.schedule([Work::Resume(runnable)]);
        async_task::Builder::new().propagate_panic(true).spawn(|()| future, schedule)
    }
}

impl Engine for Arc<Executor> {
    fn run(&self, orders: Vec<Order>) {
        self.schedule(orders.into_iter().map(Work::Begin));
    }

    fn build(&self, job: Arc<dyn Job>, _: tracing::Span) {
        self.link.built(job.profile().key, Ok(()));
    }
}

/// The host device, as one run of a job sees it.
///
/// The job's code runs inside a rayon pool, so libraries that use rayon keep to these threads.
#[derive(Clone)]
pub struct Host {
    executor: Arc<Executor>,
    recipients: Arc<dyn Recipients>,
    launch_work: f64,
}

impl Host {
    /// How many threads it has.
    pub fn threads(&self) -> usize {
        self.executor.threads.current_num_threads()
    }

    /// The most operations that one thread should do between two calls of [`yield_now`].
    pub fn slice_work(&self) -> f64 {
        self.launch_work / self.threads() as f64
    }

    /// Memory for a result, with arbitrary contents.
    pub fn block(&self, bytes: usize) -> Result<Block, JobError> {
        self.executor.link.pool.take(bytes, |_| None)
    }

    /// An operand in host memory, from wherever it is.
    pub async fn read(&self, operand: &Operand) -> Result<Bytes, JobError> {
        match operand {
            Operand::Host(bytes) => Ok(bytes.clone()),
            Operand::Resident(data) => data.fetch(&self.executor.link).await.cloned(),
            Operand::Shared(_) => Err(JobError::Refused("the host cannot read a shared buffer".into())),
        }
    }

    /// Makes resident data of a result.
    pub fn keep(&self, bytes: Bytes) -> Data {
        Data::from_host(&self.executor.link, bytes)
    }

    /// Runs `future` beside the caller, until it ends, the order is cancelled, or the returned
    /// future is dropped.
    pub fn spawn<T, F>(&self, future: F) -> impl Future<Output = Result<T, JobError>> + Send + use<T, F>
    where
        T: Send + 'static,
        F: Future<Output = Result<T, JobError>> + Send + 'static,
    {
        let host = self.clone();
        // Its end wakes the job, which is then found to be cancelled too, so nobody sees this error.
        let cancelled = || Err(JobError::Refused("cancelled".into()));
        let (runnable, task) =
            self.executor.task(async move { host.unless_cancelled(future).await.unwrap_or_else(cancelled) });
        runnable.schedule();
        task
    }

    async fn unless_cancelled<T>(&self, future: impl Future<Output = T>) -> Option<T> {
        let mut future = std::pin::pin!(future);
        std::future::poll_fn(|context| {
            self.executor.link.tick();
            if self.executor.link.is_retired() || self.recipients.are_cancelled() {
                return Poll::Ready(None);
            }
            future.poll_unpin(context).map(Some)
        })
        .await
    }
}

/// Lets other work use this thread of the host device, and lets the caller be cancelled.
pub async fn yield_now() {
    let mut yielded = false;
    std::future::poll_fn(|context| {
        if std::mem::replace(&mut yielded, true) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}
