//! Ending the process soon after its work is done, even if a driver is still building a kernel.
//!
//! A build cannot be interrupted, and a normal exit has to wait for it, because the driver's destructors
//! would crash the building thread. A build that ends is cached for the next run, so it gets a moment.
//! After that the process ends without running any destructor.

use std::pin::pin;
use std::sync::{LazyLock, Once};
use std::time::{Duration, Instant};

use futures::future::{Either, select};
use futures_timer::Delay;

use crate::console::print_message;

/// How long the process may go on after its work is done.
const GRACE_PERIOD: Duration = Duration::from_secs(2);
/// How much of the grace period passes before the user is told of the wait.
const SILENT_PERIOD: Duration = Duration::from_millis(500);

/// When the work was done, which is when this is first read.
static WORK_DONE: LazyLock<Instant> = LazyLock::new(Instant::now);

/// Waits for `builds` until the grace period ends.
pub async fn wait_briefly<T>(builds: impl Future<Output = T>) -> Option<T> {
    match select(pin!(builds), pin!(grace_period())).await {
        Either::Left((built, _)) => Some(built),
        Either::Right(_) => None,
    }
}

/// Ends the process with `status` if it is still there when the grace period ends. Call it when every
/// output is complete.
pub fn set_deadline(status: u8) {
    // If no thread starts, the exit only takes longer.
    let _ = std::thread::Builder::new().name("exit-deadline".into()).spawn(move || {
        futures::executor::block_on(grace_period());
        signal_hook::low_level::exit(status.into())
    });
}

/// Ends with the grace period, and announces the wait on the way.
async fn grace_period() {
    static ANNOUNCEMENT: Once = Once::new();
    let until = |period: Duration| Delay::new(period.saturating_sub(WORK_DONE.elapsed()));
    until(SILENT_PERIOD).await;
    ANNOUNCEMENT.call_once(|| {
        let seconds = GRACE_PERIOD.as_secs();
        print_message(format_args!(
            "note: waiting up to {seconds} s for a driver to build a kernel for the next run"
        ));
    });
    until(GRACE_PERIOD).await;
}
