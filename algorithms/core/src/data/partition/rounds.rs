//! Tasks whose parts exchange values, and so run in rounds of one job for each part.
//!
//! A *driver* is a future that asks for each round and awaits its results. It has no thread of its own: every job
//! polls it as its last act, so the job that ends a round starts the next. No job waits for another, so rounds
//! cannot deadlock, whichever devices they get and whatever else runs there.

use std::any::Any;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use clotilla_device_actors::opencl::Session;
use clotilla_device_actors::{
    Capabilities, Done, Host, Job, JobError, Operand, Part, Product, Profile, Shape,
};
use futures::FutureExt;
use futures::channel::oneshot;
use futures::future::{BoxFuture, LocalBoxFuture, try_join_all};

use super::job::{Partition, PartitionedJob, on_device};
use crate::task::key_of;

/// A panic fails the whole task, so what it leaves behind does not matter.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A job that has been asked for, and where its result goes.
type Request = (Arc<dyn Job>, oneshot::Sender<Part>);

/// How a driver asks for rounds.
#[derive(Clone, Default)]
pub struct Rounds(Arc<Mutex<Vec<Request>>>);

impl Rounds {
    /// Runs each job on the device with its id, and gives their results in order.
    pub async fn run<P: Any>(&self, jobs: Vec<(Arc<dyn Job>, Arc<str>)>) -> Result<Vec<P>, JobError> {
        let (senders, results): (Vec<_>, Vec<_>) = jobs.iter().map(|_| oneshot::channel()).unzip();
        lock(&self.0).extend(jobs.into_iter().map(|(job, device)| on_device(job, &device)).zip(senders));
        let typed = |part: Part| part.downcast().ok().map(|part| *part);
        let parts = try_join_all(results).await.ok().and_then(|parts| parts.into_iter().map(typed).collect());
        parts.ok_or_else(|| JobError::Refused("a part gave no result".into()))
    }
}

/// The job of a task whose result is that of the driver that `drive` makes, and is partitioned by `partition`.
///
/// `profile` and `operands` are the whole task's. `sample` is like the jobs of the rounds, and says which devices
/// can run them and how their kernels are built.
pub fn in_rounds(
    partition: Partition,
    profile: Profile,
    operands: Vec<Operand>,
    sample: Arc<dyn Job>,
    drive: impl FnOnce(Rounds) -> BoxFuture<'static, Result<Part, JobError>>,
) -> Arc<dyn Job> {
    let rounds = Rounds::default();
    let driver = Arc::new(Driver { future: Mutex::new(Some(drive(rounds.clone()))), rounds });
    let profile = Profile { key: key_of((sample.profile().key, "start")), work_per_unit: 1.0, ..profile };
    let start = RoundJob {
        job: on_device(sample, &partition.0[0].device),
        start: Some((profile, operands)),
        result: Mutex::new(Some(oneshot::channel().0)),
        driver,
    };
    Arc::new(PartitionedJob { parts: vec![Arc::new(start)], partition: Some(partition) })
}

struct Driver {
    /// `None` once it has ended.
    future: Mutex<Option<BoxFuture<'static, Result<Part, JobError>>>>,
    rounds: Rounds,
}

impl Driver {
    /// Polls the driver, and gives the task's result or else the jobs that the driver has just asked for.
    fn advance(self: &Arc<Self>) -> Result<Product, JobError> {
        let mut future = lock(&self.future);
        if let Some(result) = future.as_mut().and_then(FutureExt::now_or_never) {
            *future = None;
            return result.map(Product::Part);
        }
        let job = |(job, result)| {
            Arc::new(RoundJob { job, start: None, result: Mutex::new(Some(result)), driver: self.clone() })
                as _
        };
        Ok(Product::FollowUps(lock(&self.rounds.0).drain(..).map(job).collect()))
    }
}

/// Runs `job`, gives its result to the driver, and polls that.
struct RoundJob {
    job: Arc<dyn Job>,
    /// The task's profile and operands, if this is its first job, which only polls the driver.
    start: Option<(Profile, Vec<Operand>)>,
    /// `None` once a run has reached the driver.
    result: Mutex<Option<oneshot::Sender<Part>>>,
    driver: Arc<Driver>,
}

impl RoundJob {
    async fn run(&self, run: impl Future<Output = Result<Done, JobError>>) -> Result<Done, JobError> {
        let Done { mut products, work } = if self.start.is_some() { Done::part((), 1.0) } else { run.await? };
        // The jobs that an earlier run got from the driver were lost with it, so nothing would follow this one.
        let lost = || JobError::Refused("its device failed while the parts exchanged values".into());
        let result = lock(&self.result).take().ok_or_else(lost)?;
        if let Some(Product::Part(part)) = products.pop() {
            let _ = result.send(part);
        }
        Ok(Done { products: vec![self.driver.advance()?], work })
    }
}

impl Job for RoundJob {
    fn profile(&self) -> Profile {
        self.start.as_ref().map_or_else(|| self.job.profile(), |&(profile, _)| profile)
    }

    fn shape(&self, device: &Capabilities) -> Result<Shape, String> {
        self.job.shape(device)
    }

    fn operands(&self) -> Vec<&Operand> {
        self.start.as_ref().map_or_else(|| self.job.operands(), |(_, operands)| operands.iter().collect())
    }

    fn has_side_effects(&self) -> bool {
        true
    }

    fn listing(&self, device: &Capabilities) -> Option<String> {
        self.job.listing(device)
    }

    fn build(self: Arc<Self>, session: Session) -> LocalBoxFuture<'static, Result<(), JobError>> {
        self.job.clone().build(session)
    }

    fn on_host(self: Arc<Self>, range: Range<u64>, host: Host) -> BoxFuture<'static, Result<Done, JobError>> {
        async move { self.run(self.job.clone().on_host(range, host)).await }.boxed()
    }

    fn on_opencl(
        self: Arc<Self>,
        range: Range<u64>,
        session: Session,
    ) -> LocalBoxFuture<'static, Result<Done, JobError>> {
        async move { self.run(self.job.clone().on_opencl(range, session)).await }.boxed_local()
    }
}
