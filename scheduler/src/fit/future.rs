//! The future of a fit.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};

use clotilla_ensembles::fit::{Fit, Fitted, Progress, search};
use futures::FutureExt;
use futures::executor::block_on;
use futures::future::{self, BoxFuture};
use tracing::Instrument;

use crate::{DeviceKind, Error, Priority, Real, Scheduler};

/// The future of a fit's result, from [`Scheduler::fit`]. Dropping it cancels the work.
#[must_use = "a fit does nothing until its future is polled"]
pub struct Fitting<T> {
    /// `None` after the first poll.
    request: Option<Box<Request<T>>>,
    result: BoxFuture<'static, Result<Fitted, Error>>,
}

struct Request<T> {
    scheduler: Scheduler,
    fit: Fit<T>,
    priority: Priority,
    devices: Vec<String>,
    on_progress: Box<dyn FnMut(Progress) + Send>,
}

impl Scheduler {
    /// Runs a fit. Each of its rounds is a sweep, which is scheduled as any other. The work between them is done on
    /// a thread of the fit's own, so the future never blocks its executor.
    pub fn fit<T: Real>(&self, fit: Fit<T>) -> Fitting<T> {
        let (scheduler, priority, devices) = (self.clone(), Priority::default(), Vec::new());
        let request = Request { scheduler, fit, priority, devices, on_progress: Box::new(|_| ()) };
        Fitting { request: Some(request.into()), result: future::pending().boxed() }
    }
}

impl<T> Fitting<T> {
    fn change(mut self, change: impl FnOnce(&mut Request<T>)) -> Self {
        if let Some(request) = &mut self.request {
            change(request);
        }
        self
    }

    /// As [`Submit::priority`](crate::Submit::priority), for each round. Like the other settings, this has no effect
    /// after the first poll.
    pub fn priority(self, priority: Priority) -> Self {
        self.change(|request| request.priority = priority)
    }

    /// As [`Submit::device`](crate::Submit::device), for each round.
    pub fn device(self, word: impl Into<String>) -> Self {
        self.change(|request| request.devices.push(word.into()))
    }

    /// Calls `on_progress` at the start and after each round, on the fit's thread.
    pub fn on_progress(self, on_progress: impl FnMut(Progress) + Send + 'static) -> Self {
        self.change(|request| request.on_progress = Box::new(on_progress))
    }
}

impl<T: Real> Request<T> {
    /// Starts the fit's thread, which ends when the returned future is dropped.
    fn start(self) -> BoxFuture<'static, Result<Fitted, Error>> {
        let Self { scheduler, fit, priority, devices, on_progress } = self;
        let host = scheduler.devices().iter().find(|device| device.kind() == DeviceKind::Host);
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        let threads = host.map(|host| host.compute_units() as usize);
        let solve = move |sweep| {
            devices.iter().fold(scheduler.submit(sweep).priority(priority), |it, word| it.device(word))
        };
        let searching = async move { search(fit, threads.unwrap_or_else(cores), solve, on_progress).await };
        let (work, result) = searching.in_current_span().remote_handle();
        match std::thread::Builder::new().name("clotilla-fit".into()).spawn(|| block_on(work)) {
            Ok(_) => result.boxed(),
            Err(cause) => future::err(Error::Task {
                device: "host".into(),
                cause: format!("cannot start a thread: {cause}"),
            })
            .boxed(),
        }
    }
}

impl<T: Real> Future for Fitting<T> {
    type Output = Result<Fitted, Error>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        if let Some(request) = self.request.take() {
            self.result = request.start();
        }
        self.result.poll_unpin(context)
    }
}

impl<T> fmt::Debug for Fitting<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Fitting").field("has_started", &self.request.is_none()).finish_non_exhaustive()
    }
}
