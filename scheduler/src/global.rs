//! The process-wide default scheduler.

use std::sync::{Arc, OnceLock};

use clotilla_device_actors::fork::PerProcess;
use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use parking_lot::Mutex;

use crate::{Error, Scheduler};

type Start = Shared<BoxFuture<'static, Result<&'static Scheduler, Error>>>;

static GLOBAL: PerProcess<OnceLock<Scheduler>> = PerProcess::new();
/// The start of the default scheduler, while it is under way. It is a shared future and not a held lock:
/// any caller drives it, so a caller that stops polling holds up nobody.
static STARTING: PerProcess<Mutex<Option<Start>>> = PerProcess::new();

impl Scheduler {
    /// The process's default scheduler: the one given to [`set_global`](Self::set_global), or else
    /// one with the default configuration, which the first call starts. Calls may race. The child of a
    /// `fork` has no default scheduler at first.
    ///
    /// # Errors
    /// If the default scheduler could not be started. A later call tries again.
    pub async fn global() -> Result<&'static Self, Error> {
        if let Some(scheduler) = GLOBAL.get().get() {
            return Ok(scheduler);
        }
        let start = STARTING.get().lock().get_or_insert_with(|| start().boxed().shared()).clone();
        start.await
    }

    /// Makes this the scheduler that [`global`](Self::global) gives, for the rest of the process.
    ///
    /// # Errors
    /// [`Error::GlobalAlreadySet`] if another one was set, or started on first use, and
    /// [`Error::Forked`] if this one was started before a `fork`.
    pub fn set_global(&self) -> Result<(), Error> {
        self.inner.check_process()?;
        let global = GLOBAL.get().get_or_init(|| self.clone());
        if Arc::ptr_eq(&global.inner, &self.inner) { Ok(()) } else { Err(Error::GlobalAlreadySet) }
    }
}

async fn start() -> Result<&'static Scheduler, Error> {
    let started = Scheduler::builder().start().await.inspect_err(|_| *STARTING.get().lock() = None)?;
    // A scheduler that `set_global` installed meanwhile wins, and this one stops before anybody has seen
    // it.
    Ok(GLOBAL.get().get_or_init(|| started))
}
