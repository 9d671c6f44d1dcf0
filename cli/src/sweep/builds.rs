//! Building a sweep's OpenCL kernels while the host solves.
//!
//! A driver takes seconds over a new model, and the host can often solve the whole sweep by then.

use std::time::Duration;

use clotilla::{DeviceKind, Scheduler, Task};
use futures::future::{BoxFuture, Either, FutureExt, select};
use futures_timer::Delay;
use indicatif::ProgressBar;

use crate::failure::Result;

/// The wait before solving: enough to load kernels from the cache, so that a later run of a model starts
/// with every device ready.
const WAIT_BEFORE_SOLVING: Duration = Duration::from_millis(150);

/// The builds that were still under way when solving began.
#[must_use]
pub struct PendingBuilds(Option<BoxFuture<'static, Result<()>>>);

impl PendingBuilds {
    /// Starts the builds for `task`, and returns when it is time to solve.
    pub async fn start(scheduler: &Scheduler, task: &impl Task) -> Result<Self> {
        let building = scheduler.prepare_once(task).map(|built| Ok(built?)).boxed();
        if !scheduler.devices().iter().any(|device| device.kind() == DeviceKind::Host) {
            return building.await.map(|()| Self(None));
        }
        match select(building, Delay::new(WAIT_BEFORE_SOLVING)).await {
            Either::Left((built, _)) => built.map(|()| Self(None)),
            Either::Right((_, building)) => Ok(Self(Some(building))),
        }
    }

    /// Waits for the builds, so that the next run finds their kernels in the cache.
    pub async fn finish(self) -> Result<()> {
        let Some(building) = self.0 else { return Ok(()) };
        let spinner = ProgressBar::new_spinner()
            .with_message("The results are complete. Building kernels for the next run; Ctrl-C skips that.");
        spinner.enable_steady_tick(Duration::from_millis(100));
        let built = building.await;
        spinner.finish_and_clear();
        built
    }
}
