//! Keeping threads out of the driver while the process exits.
//!
//! `exit` runs a driver's static destructors while other threads still run, and one that is inside
//! the driver then crashes. So each of our threads holds a pass while it may call the driver, and
//! the exiting thread first stops new passes and waits, for a bounded time, for the others.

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

/// To be called once drivers are loaded, and again after each build, in which a compiler registers
/// more destructors. Exit handlers run newest first, so this precedes theirs.
pub(super) fn after_loading() {
    // SAFETY: `close` takes no arguments and does not unwind.
    _ = unsafe { libc::atexit(close) };
}

/// To be called on the application's threads.
///
/// A build that is under way registers destructors that precede any exit handler of ours. The main
/// thread's own destructors precede them all.
pub fn guard_exit() {
    struct Guard(bool);
    impl Drop for Guard {
        fn drop(&mut self) {
            if self.0 {
                close();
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
    // SAFETY: it takes no arguments and cannot fail.
    unsafe { libc::syscall(libc::SYS_gettid) as u32 == std::process::id() }
}

/// A program's main thread may never call the library, so the loader guards it.
#[cfg(target_os = "linux")]
#[used]
// SAFETY: the section is a list of such functions, and this one needs nothing that `main` sets up.
#[unsafe(link_section = ".init_array")]
static GUARD_AT_LOAD: extern "C" fn() = {
    extern "C" fn guard() {
        guard_exit();
    }
    guard
};
