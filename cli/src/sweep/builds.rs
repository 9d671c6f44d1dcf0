//! Building a sweep's OpenCL kernels while the host solves.
//!
//! A driver takes seconds over a new model, and the host can often solve the whole sweep by then.

use std::time::Duration;

use clotilla::{DeviceKind, Scheduler, Task};
use futures::future::{BoxFuture, Either, FutureExt, select};
use futures_timer::Delay;

use crate::console::{print_message, with_build_spinner};
use crate::exit;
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
            return with_build_spinner(building).await.map(|()| Self(None));
        }
        match select(building, Delay::new(WAIT_BEFORE_SOLVING)).await {
            Either::Left((built, _)) => built.map(|()| Self(None)),
            Either::Right((_, building)) => Ok(Self(Some(building))),
        }
    }

    /// Waits for the builds, so that the next run finds their kernels in the cache: for a moment, or
    /// `without_limit`.
    pub async fn finish(self, without_limit: bool) -> Result<()> {
        let Some(mut building) = self.0 else { return Ok(()) };
        if let Some(built) = (&mut building).now_or_never() {
            built
        } else if without_limit {
            print_message("note: the results are complete; building kernels for the next run");
            building.await
        } else {
            exit::wait_briefly(building).await.unwrap_or_else(|| {
                print_message(
                    "note: the build was given up; with --wait-for-builds it is finished and cached",
                );
                Ok(())
            })
        }
    }
}
