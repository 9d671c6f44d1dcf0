//! A sweep's kernels, which the host does not wait for.
//!
//! A driver takes seconds over a new model, and the host can often solve the whole sweep by then.

use std::time::Duration;

use clotilla::{DeviceKind, Scheduler, Task};
use futures::channel::oneshot;
use futures::future::{BoxFuture, Either, FutureExt, select};
use indicatif::ProgressBar;

use crate::failure::Result;

/// Enough to load kernels from the cache, so that a later run starts with every device ready.
const PATIENCE: Duration = Duration::from_millis(150);

/// The builds that are still under way.
#[must_use]
pub struct Builds(Option<BoxFuture<'static, Result<()>>>);

impl Builds {
    /// Starts them, and returns when it is time to solve.
    pub async fn begin(scheduler: &Scheduler, task: &impl Task) -> Result<Self> {
        let building = scheduler.prepare_once(task).map(|built| Ok(built?)).boxed();
        if !scheduler.devices().iter().any(|device| device.kind() == DeviceKind::Host) {
            return building.await.map(|()| Self(None));
        }
        let (ring, alarm) = oneshot::channel::<()>();
        // If no thread starts, `ring` is dropped at once, and only the wait is lost.
        let _ = std::thread::Builder::new().spawn(move || {
            std::thread::sleep(PATIENCE);
            drop(ring);
        });
        match select(building, alarm).await {
            Either::Left((built, _)) => built.map(|()| Self(None)),
            Either::Right((_, building)) => Ok(Self(Some(building))),
        }
    }

    /// Waits for the rest, so that the next run finds them in the cache.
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
