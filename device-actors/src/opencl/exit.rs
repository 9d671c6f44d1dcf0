//! Keeping threads out of the driver while the process exits, and in the child of a `fork`.
//!
//! `exit` runs a driver's static destructors while other threads still run, and a thread that is inside the
//! driver then crashes. So each of our threads holds a permit while it may call the driver. The exiting
//! thread first refuses new permits, and then waits, for a bounded time, until all are returned.
//!
//! A child has none of the threads that its parent's drivers started, so it gets no permit if its parent
//! ever had one.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::time::{Duration, Instant};

use crate::fork::Process;

/// How long the exit waits for permits: long enough for a build to end, and short enough that a stuck
/// driver does not hang the process.
pub(super) const EXIT_TIMEOUT: Duration = Duration::from_secs(20);

static EXITING: AtomicBool = AtomicBool::new(false);
static PERMITS: AtomicUsize = AtomicUsize::new(0);
/// The [`Process`] that first asked for a permit, or [`NO_PROCESS`].
static DRIVER_PROCESS: AtomicU64 = AtomicU64::new(NO_PROCESS);
const NO_PROCESS: u64 = u64::MAX;

/// Why there is no permit once the exit has begun.
pub const EXITING_CAUSE: &str = "the process is exiting";
const FORKED_CAUSE: &str = "this process was forked after its parent had loaded the drivers, which do not \
                            survive that: fork before starting a scheduler, or spawn a new program";

/// While a permit lives, the process's exit does not run the driver's destructors.
pub(super) struct DriverPermit(());

impl Drop for DriverPermit {
    fn drop(&mut self) {
        PERMITS.fetch_sub(1, SeqCst);
    }
}

/// A permit to call the driver, or why there is none.
pub(super) fn try_enter() -> Result<DriverPermit, &'static str> {
    if DRIVER_PROCESS.load(SeqCst) == NO_PROCESS {
        DRIVER_PROCESS.store(Process::current().0, SeqCst);
    }
    if !has_own_drivers() {
        return Err(FORKED_CAUSE);
    }
    // Counted before the flag is checked, while `wait_for_permits` sets the flag before it reads the count.
    // So either this thread sees the flag, or the exiting thread sees the count.
    PERMITS.fetch_add(1, SeqCst);
    let permit = DriverPermit(());
    if is_exiting() { Err(EXITING_CAUSE) } else { Ok(permit) }
}

/// Whether this process, and not an ancestor, has used the drivers.
fn has_own_drivers() -> bool {
    !Process(DRIVER_PROCESS.load(SeqCst)).has_forked()
}

pub(super) fn is_exiting() -> bool {
    EXITING.load(SeqCst)
}

extern "C" fn wait_for_permits() {
    // A child inherits the count of its parent's permits, which nobody will return.
    if !EXITING.swap(true, SeqCst) && has_own_drivers() {
        let start = Instant::now();
        while PERMITS.load(SeqCst) > 0 && start.elapsed() < EXIT_TIMEOUT {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}

/// When a driver may have registered exit handlers.
#[derive(Clone, Copy)]
pub(super) enum Occasion {
    Loading,
    Building,
}

/// Registers the handler that waits for permits, for an exit that a thread other than the main one begins.
///
/// Exit handlers run newest first, so this is called after a driver may have registered its own: once it is
/// loaded, and after each build. A handler can never be removed, and a driver registers its own early on. So
/// only the first, second, fourth, eighth and so on of each occasion registers one.
pub(super) fn register_exit_handler(after: Occasion) {
    static COUNTS: [AtomicU64; 2] = [const { AtomicU64::new(0) }; 2];
    if (COUNTS[after as usize].fetch_add(1, SeqCst) + 1).is_power_of_two() {
        // SAFETY: `wait_for_permits` takes no arguments and does not unwind.
        _ = unsafe { libc::atexit(wait_for_permits) };
    }
}

/// Makes the end of the calling thread, if that is the main one, wait for the threads that are inside a
/// driver. It can be called from every thread of the application.
///
/// An exit handler is not enough: a build that is under way registers destructors that run before any
/// handler of ours. The main thread's thread-local destructors run before them all.
pub fn guard_exit() {
    struct Guard;
    impl Drop for Guard {
        fn drop(&mut self) {
            // Asked only now: in a child, the thread that forked has become the main one.
            if is_main_thread() && !is_exiting() {
                wait_for_permits();
                #[cfg(unix)]
                reopen_if_only_this_thread_ends();
            }
        }
    }
    thread_local!(static GUARD: Guard = const { Guard });
    let _ = GUARD.try_with(|_| ());
}

/// The main thread may end while the process goes on, and permits must then be given again. The destructor
/// of a POSIX thread key tells the two apart: it runs at the end of a thread, and not in `exit`.
#[cfg(unix)]
fn reopen_if_only_this_thread_ends() {
    extern "C" fn reopen(_: *mut libc::c_void) {
        EXITING.store(false, SeqCst);
    }
    let mut key = 0;
    // SAFETY: `reopen` ignores its value, which only has to differ from null.
    unsafe {
        if libc::pthread_key_create(&mut key, Some(reopen)) == 0 {
            libc::pthread_setspecific(key, std::ptr::dangling());
        }
    }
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
