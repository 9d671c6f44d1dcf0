//! Keeping threads out of the driver while the process exits.
//!
//! `exit` runs a driver's static destructors while other threads still run, and one that is inside
//! the driver then crashes. So each of our threads holds a pass while it may call the driver, and
//! the exiting thread first stops new passes and waits, for a bounded time, for the others.

use std::sync::Once;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::{Duration, Instant};

/// Long enough for a build to end, and short enough that a stuck driver does not hang the exit.
pub(super) const PATIENCE: Duration = Duration::from_secs(20);

static EXITING: AtomicBool = AtomicBool::new(false);
static INSIDE: AtomicUsize = AtomicUsize::new(0);

/// While it lives, the driver stays whole.
pub(super) struct Pass(());

impl Drop for Pass {
    fn drop(&mut self) {
        INSIDE.fetch_sub(1, SeqCst);
    }
}

/// A pass, unless the process is exiting.
pub(super) fn try_enter() -> Option<Pass> {
    // Counted before the check, so that either this thread sees the flag or `close` sees the count.
    INSIDE.fetch_add(1, SeqCst);
    let pass = Pass(());
    (!is_exiting()).then_some(pass)
}

pub(super) fn is_exiting() -> bool {
    EXITING.load(SeqCst)
}

extern "C" fn close() {
    if !EXITING.swap(true, SeqCst) {
        let start = Instant::now();
        while INSIDE.load(SeqCst) > 0 && start.elapsed() < PATIENCE {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}

/// To be called once drivers are loaded: exit handlers run newest first, so this precedes theirs.
pub(super) fn after_loading() {
    static REGISTERED: Once = Once::new();
    // SAFETY: `close` takes no arguments and does not unwind.
    REGISTERED.call_once(|| _ = unsafe { libc::atexit(close) });
}

/// To be called on the application's threads.
///
/// A compiler registers more destructors as it runs, and those precede any exit handler of ours.
/// The main thread's own destructors precede them all.
pub fn guard_exit() {
    struct Guard(bool);
    impl Drop for Guard {
        fn drop(&mut self) {
            if self.0 {
                close();
            }
        }
    }
    thread_local!(static GUARD: Guard = Guard(std::thread::current().name() == Some("main")));
    let _ = GUARD.try_with(|_| ());
}
