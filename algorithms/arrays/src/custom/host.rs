//! Running a custom task's closure on the host's threads.
//!
//! The threads take pieces of a chunk as they come free. Each piece is one call, sized by the time of the last,
//! and the thread yields between calls, so the task can be cancelled and other work gets its turn.

use std::error::Error;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use clotilla_device_actors::memory::Bytes;
use clotilla_device_actors::{Host, JobError, yield_now};
use futures::future::{try_join, try_join_all};

use super::call::{HostCall, Input};
use super::contained::Contained;
use super::recent_costs;

/// The time that one call should take, and that a thread runs between two yields.
const CALL_TIME: Duration = Duration::from_millis(1);
/// Work that takes one thread less than this is not worth waking another for.
pub(super) const SERIAL_TIME: Duration = Duration::from_micros(50);
/// A call has at most this many times the units of the last, since units can differ in cost.
const CALL_GROWTH: usize = 8;
/// A chunk's pieces are joined at once if they have at most this many bytes. Otherwise a long task with few
/// values would hold more memory in its list of pieces than in them.
const MAX_JOINED_BYTES: usize = 64 << 10;

pub(super) type ClosureError = Box<dyn Error + Send + Sync>;
pub(super) type Closure<T> =
    dyn Fn(Range<usize>, &mut [T], &HostCall<'_>) -> Result<(), ClosureError> + Send + Sync;

/// The values of consecutive calls, each with its first unit.
pub(super) type Pieces<T> = Contained<Vec<(usize, Vec<T>)>>;

/// A custom task's closure, and all that its calls need.
pub(super) struct HostForm<T> {
    pub(super) closure: Contained<Option<Arc<Closure<T>>>>,
    pub(super) inputs: Vec<Input>,
    pub(super) values_per_unit: usize,
    pub(super) work_per_unit: f64,
    pub(super) splits: bool,
    /// The key of the task's job.
    pub(super) key: u128,
}

/// One chunk on the host.
struct Run<T> {
    form: Arc<HostForm<T>>,
    host: Host,
    values: Vec<Bytes>,
    /// The first unit that no thread has taken.
    next: AtomicUsize,
    end: usize,
}

impl<T: Default + Send + 'static> HostForm<T> {
    /// The seconds that one thread has lately taken for a unit, if a task of this kind has run.
    pub(super) fn unit_seconds(&self) -> Option<f64> {
        recent_costs::seconds_per_operation(self.key).map(|seconds| seconds * self.work_per_unit)
    }

    /// The values of each input, in host memory.
    pub(super) async fn read_inputs(&self, host: &Host) -> Result<Vec<Bytes>, JobError> {
        if self.inputs.is_empty() {
            return Ok(Vec::new());
        }
        try_join_all(self.inputs.iter().map(|input| host.read(&input.values))).await
    }

    /// The values of these `units`, in order. `values` are those of the inputs.
    pub(super) async fn run(
        self: Arc<Self>,
        units: Range<usize>,
        values: Vec<Bytes>,
        host: Host,
    ) -> Result<Pieces<T>, JobError> {
        let is_brief =
            self.unit_seconds().is_some_and(|it| it * units.len() as f64 <= SERIAL_TIME.as_secs_f64());
        let run = Run { form: self, host, values, next: units.start.into(), end: units.end };
        let mut pieces = Contained(Vec::with_capacity(1));
        if is_brief || units.len() == 1 || !run.form.splits {
            run.work(&mut pieces, Some(2 * SERIAL_TIME)).await?;
        }
        let threads = run.host.threads().min(run.end - run.next.load(Relaxed));
        if threads > 0 {
            let run = Arc::new(run);
            let worker = || {
                let (run, mut pieces) = (run.clone(), Pieces::default());
                async move { run.work(&mut pieces, None).await.map(|()| pieces) }
            };
            let others: Vec<_> = (1..threads).map(|_| run.host.spawn(worker())).collect();
            let (own, others) = try_join(worker(), try_join_all(others)).await?;
            pieces.0.extend(others.into_iter().chain([own]).flat_map(Contained::into_inner));
            pieces.0.sort_unstable_by_key(|&(first, _)| first);
        }
        let len = pieces.0.iter().map(|(_, values)| values.len()).sum::<usize>();
        if let [(_, first), others @ ..] = &mut pieces.0[..]
            && !others.is_empty()
            && len * size_of::<T>() <= MAX_JOINED_BYTES
        {
            first.reserve_exact(len - first.len());
            others.iter_mut().for_each(|(_, values)| first.append(values));
            pieces.0.truncate(1);
            pieces.0.shrink_to_fit();
        }
        Ok(pieces)
    }
}

impl<T: Default> Run<T> {
    /// Takes pieces until none is left. With a `limit`, this thread works alone, and stops after that time.
    async fn work(&self, pieces: &mut Pieces<T>, limit: Option<Duration>) -> Result<(), JobError> {
        let (mut size, mut since_yield) = (if self.form.splits { 1 } else { usize::MAX }, Duration::ZERO);
        // Pieces shrink towards the end, so that the threads finish together.
        let shares = if limit.is_some() { 1 } else { 2 * self.host.threads() };
        loop {
            let end_from = |first: usize| first + size.min((self.end - first).div_ceil(shares));
            let take = |first| (first < self.end).then(|| end_from(first));
            let Ok(first) = self.next.fetch_update(Relaxed, Relaxed, take) else { return Ok(()) };
            let (units, start) = (first..end_from(first), Instant::now());
            pieces.0.push((first, self.call(units.clone())?));
            let took = start.elapsed();
            let unit_seconds = took.as_secs_f64() / units.len() as f64;
            // A small piece's time is mostly that of the call itself.
            let is_typical = if limit.is_some() {
                units.end == self.end || took >= SERIAL_TIME
            } else {
                units.len() == size
            };
            if is_typical {
                recent_costs::record(self.form.key, unit_seconds / self.form.work_per_unit);
            }
            // A thread works alone only if earlier tasks were brief, so one quick call need only confirm that.
            let growth = if limit.is_some() { usize::MAX } else { CALL_GROWTH };
            size = ((CALL_TIME.as_secs_f64() / unit_seconds) as usize)
                .clamp(1, units.len().saturating_mul(growth));
            since_yield += took;
            if limit.is_some_and(|limit| since_yield >= limit) {
                return Ok(());
            } else if since_yield >= CALL_TIME / 2 {
                since_yield = Duration::ZERO;
                yield_now().await;
            }
        }
    }

    fn call(&self, units: Range<usize>) -> Result<Vec<T>, JobError> {
        let (form, mut values) = (&*self.form, Vec::new());
        let len = units.len() * form.values_per_unit;
        // Not `OutOfMemory`, on which the scheduler would run units again that other calls have done.
        values
            .try_reserve_exact(len)
            .map_err(|_| JobError::Refused("its values do not fit in memory".into()))?;
        values.resize_with(len, T::default);
        let call = HostCall { host: &self.host, inputs: &form.inputs, values: &self.values };
        let result = form.closure.0.as_ref().map_or(Ok(()), |closure| closure(units, &mut values, &call));
        // A closure that saw its cancellation may have returned early, so its values must not be delivered.
        if self.host.is_cancelled() {
            return Err(JobError::Refused("cancelled".into()));
        }
        result.map(|()| values).map_err(|error| JobError::Refused(with_causes(&*error)))
    }
}

/// The message of `error`, and then those of its sources.
fn with_causes(error: &(dyn Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |&error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
