//! Keeping threads out of the driver while the process exits.
//!
//! `exit` runs a driver's static destructors while other threads still run, and a thread that is inside the
//! driver then crashes. So each of our threads holds a permit while it may call the driver. The exiting
//! thread first refuses new permits, and then waits, for a bounded time, until all are returned.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::{Duration, Instant};

/// How long the exit waits for permits: long enough for a build to end, and short enough that a stuck
/// driver does not hang the process.
pub(super) const EXIT_TIMEOUT: Duration = Duration::from_secs(20);

static EXITING: AtomicBool = AtomicBool::new(false);
static PERMITS: AtomicUsize = AtomicUsize::new(0);

/// While a permit lives, the process's exit does not run the driver's destructors.
pub(super) struct DriverPermit(());

impl Drop for DriverPermit {
    fn drop(&mut self) {
        PERMITS.fetch_sub(1, SeqCst);
    }
}

/// A permit to call the driver, unless the process is exiting.
pub(super) fn try_enter() -> Option<DriverPermit> {
    // Counted before the flag is checked, while `wait_for_permits` sets the flag before it reads the count.
    // So either this thread sees the flag, or the exiting thread sees the count.
    PERMITS.fetch_add(1, SeqCst);
    let permit = DriverPermit(());
    (!is_exiting()).then_some(permit)
}

pub(super) fn is_exiting() -> bool {
    EXITING.load(SeqCst)
}

extern "C" fn wait_for_permits() {
    if !EXITING.swap(true, SeqCst) {
        let start = Instant::now();
        while PERMITS.load(SeqCst) > 0 && start.elapsed() < EXIT_TIMEOUT {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}

/// Registers the handler that waits for permits. Exit handlers run newest first, so this must be called
/// after the drivers have registered theirs: once they are loaded, and again after each build, in which a
/// compiler registers more destructors.
pub(super) fn register_exit_handler() {
    // SAFETY: `wait_for_permits` takes no arguments and does not unwind.
    _ = unsafe { libc::atexit(wait_for_permits) };
}

/// On the main thread, makes that thread's end wait for the threads that are inside a driver. On any other
/// thread it does nothing, so it can be called from every thread of the application.
///
/// An exit handler is not enough: a build that is under way registers destructors that run before any
/// handler of ours. The main thread's thread-local destructors run before them all.
pub fn guard_exit() {
    struct Guard(bool);
    impl Drop for Guard {
        fn drop(&mut self) {
            if self.0 {
                wait_for_permits();
            }
        }
    }
    thread_local!(static GUARD: Guard = Guard(is_main_thread()));
    let _ = GUARD.try_with(|_| ());
}

#[cfg(not(target_os = "linux"))]
fn is_main_thread() -> bool {
    std::thread::current().name() == Some("main")
}

#[cfg(target_os = "linux")]
fn is_main_thread() -> bool {
    // SAFETY: `gettid` takes no arguments and cannot fail.
    unsafe { libc::syscall(libc::SYS_gettid) as u32 == std::process::id() }
}

/// A program's main thread may never call this library, so the dynamic loader calls `guard_exit` on it.
#[cfg(target_os = "linux")]
#[used]
// SAFETY: `.init_array` is a list of such functions, and this one needs nothing that `main` sets up.
#[unsafe(link_section = ".init_array")]
static GUARD_AT_LOAD: extern "C" fn() = {
    extern "C" fn guard() {
        guard_exit();
    }
    guard
};
