//! Solving a sweep: whole, as a stream, or for its statistics alone.

use std::future::poll_fn;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Poll, Waker};

use clotilla::{Report, Submit, Task};
use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt, TryFutureExt, TryStreamExt};
use pyo3::prelude::*;

use crate::error::{Error, Raise};
use crate::pending::{Pending, Progress};
use crate::rows::Rows;
use crate::scheduler::{Scheduler, with_settings};
use crate::statistics::Statistics;
use crate::sweep::{Sweep, with_sweep};

/// Awaits `task`, and counts its members on the way.
fn counting<T: Task, V>(
    mut task: Submit<T>,
    convert: impl FnOnce(T::Output, Report) -> V + Send + 'static,
) -> Pending
where
    V: for<'py> IntoPyObject<'py> + Send + 'static,
{
    let progress = Arc::<Progress>::default();
    let counter = progress.clone();
    let future = async move {
        let polls = poll_fn(|context| {
            let polled = task.poll_unpin(context);
            if polled.is_pending() {
                counter.set(task.report().shares().iter().map(|share| share.units()).sum(), 0);
            }
            polled
        });
        let output = polls.await.map_err(Raise::raise)?;
        Ok(convert(output, task.report()))
    };
    Pending::new(future).with_progress(progress)
}

#[pyfunction]
pub fn run(scheduler: &Scheduler, sweep: &Sweep) -> Pending {
    let threads = scheduler.host_threads();
    with_sweep!(&sweep.any, sweep => counting(scheduler.submit(sweep.clone()), move |ensemble, report| {
        Rows::new(ensemble.schema().clone(), ensemble.chunks().into(), threads, Some(report))
    }))
}

#[pyfunction]
pub fn reduce(scheduler: &Scheduler, sweep: &Sweep) -> Pending {
    with_sweep!(&sweep.any, sweep => {
        counting(scheduler.submit(sweep.clone().reduce()), |statistics, _| Statistics::from(statistics))
    })
}

#[pyfunction]
pub fn prepare(scheduler: &Scheduler, sweep: &Sweep) -> Pending {
    with_sweep!(&sweep.any, sweep => Pending::new(scheduler.inner.prepare(sweep).map_err(Raise::raise)))
}

/// A sweep's stream.
#[pyclass(frozen, module = "clotilla._native")]
pub struct Chunks(Arc<Mutex<Reader>>);

struct Reader {
    /// `None` once it is closed.
    stream: Option<BoxStream<'static, PyResult<Rows>>>,
    /// Of the latest call that waits for a chunk.
    waker: Option<Waker>,
}

fn lock(reader: &Mutex<Reader>) -> MutexGuard<'_, Reader> {
    reader.lock().unwrap_or_else(PoisonError::into_inner)
}

#[pymethods]
impl Chunks {
    #[new]
    fn new(scheduler: &Scheduler, sweep: &Sweep) -> Self {
        let threads = scheduler.host_threads();
        let stream = with_sweep!(&sweep.any, sweep => {
            let chunks = with_settings!(scheduler, scheduler.inner.stream(sweep.clone())).map_err(Raise::raise);
            let rows = chunks.map_ok(move |chunk| Rows::new(chunk.schema().clone(), vec![chunk], threads, None));
            rows.fuse().boxed()
        });
        Self(Arc::new(Reader { stream: Some(stream), waker: None }.into()))
    }

    /// The next chunk, or `None` after the last.
    fn next(&self) -> Pending {
        let reader = self.0.clone();
        Pending::new(poll_fn(move |context| {
            let Reader { stream, waker } = &mut *lock(&reader);
            *waker = Some(context.waker().clone());
            match stream {
                Some(stream) => stream.poll_next_unpin(context).map(Option::transpose),
                None => Poll::Ready(Err(Error::new_err("the stream was closed before its end"))),
            }
        }))
    }

    fn close(&self) {
        let mut reader = lock(&self.0);
        reader.stream = None;
        if let Some(waker) = reader.waker.take() {
            waker.wake();
        }
    }
}
