//! Keeping drivers from taking over the application's signals.
//!
//! A driver with LLVM inside installs signal handlers that restore the previous handler and raise the
//! signal again. Libraries such as tokio call the handler that they replaced, so a service that is asked to
//! stop would be killed at once instead.
//!
//! The application's own threads may install handlers at any time, from the executable or from any of its
//! libraries. So only a handler that is known to be a driver's is removed.

use std::collections::BTreeSet;
use std::ffi::CStr;
use std::mem::MaybeUninit;
use std::ptr::{null, null_mut};
use std::sync::{Mutex, PoisonError};

use libc::{SIGHUP, SIGINT, SIGPIPE, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGXCPU, SIGXFSZ, c_int, sigaction};

/// The signals whose handlers are restored. Those of faults, such as SIGSEGV, are left out: a CPU driver
/// needs them for its kernels.
const SIGNALS: [c_int; 9] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGPIPE, SIGXCPU, SIGXFSZ];

/// Parts of the file names of the compilers that drivers use, which may be loaded before or after the driver.
const COMPILERS: [&str; 4] = ["LLVM", "clang", "libamd_comgr", "libigc"];

/// The paths of the libraries that appeared while drivers were being loaded.
static DRIVER_LIBRARIES: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

/// On drop, removes the signal handlers that drivers have installed since the guard was made.
pub(super) struct HandlerGuard {
    actions: [Option<sigaction>; SIGNALS.len()],
    /// The libraries that were loaded when the guard was made, if those that follow count as a driver's.
    libraries: Option<BTreeSet<String>>,
}

impl HandlerGuard {
    /// A guard for the calls that load drivers.
    pub(super) fn while_loading() -> Self {
        Self { actions: SIGNALS.map(action), libraries: Some(loaded_libraries()) }
    }

    /// A guard for a build. Meanwhile the application runs on, and may load libraries of its own.
    pub(super) fn while_building() -> Self {
        Self { actions: SIGNALS.map(action), libraries: None }
    }
}

impl Drop for HandlerGuard {
    fn drop(&mut self) {
        let new = self.libraries.as_ref().map(|before| &loaded_libraries() - before);
        let mut drivers = DRIVER_LIBRARIES.lock().unwrap_or_else(PoisonError::into_inner);
        drivers.extend(new.into_iter().flatten());
        let is_drivers = |path: String| {
            let file = path.rsplit('/').next().unwrap_or_default();
            drivers.contains(&path)
                || file.contains(".so") && COMPILERS.iter().any(|part| file.contains(part))
        };
        for (signal, before) in SIGNALS.into_iter().zip(self.actions) {
            if let Some((before, now)) = before.zip(action(signal))
                && now.sa_sigaction != before.sa_sigaction
                && library_of(now.sa_sigaction).is_some_and(is_drivers)
            {
                // SAFETY: `before` is what the system gave for this signal.
                unsafe { libc::sigaction(signal, &before, null_mut()) };
            }
        }
    }
}

fn action(signal: c_int) -> Option<sigaction> {
    let mut action = MaybeUninit::zeroed();
    // SAFETY: this only reads the action, into plain data for which zeros are valid.
    unsafe { (libc::sigaction(signal, null(), action.as_mut_ptr()) == 0).then(|| action.assume_init()) }
}

/// The path of the executable or shared library that contains `address`.
fn library_of(address: usize) -> Option<String> {
    let mut info = MaybeUninit::<libc::Dl_info>::zeroed();
    // SAFETY: the address is only compared, `info` is plain data for which zeros are valid, and on success its
    // name is null or a C string.
    unsafe {
        let found = libc::dladdr(address as _, info.as_mut_ptr()) != 0;
        let name = Some(info.assume_init().dli_fname).filter(|name| found && !name.is_null())?;
        Some(CStr::from_ptr(name).to_string_lossy().into())
    }
}

/// The paths of the process's shared libraries, as [`library_of`] gives them.
#[cfg(target_os = "linux")]
fn loaded_libraries() -> BTreeSet<String> {
    unsafe extern "C" fn add(library: *mut libc::dl_phdr_info, _: usize, paths: *mut libc::c_void) -> c_int {
        // SAFETY: the system describes a library, whose name is a C string, and `paths` is the set below.
        unsafe {
            let path = CStr::from_ptr((*library).dlpi_name).to_string_lossy();
            (*paths.cast::<BTreeSet<String>>()).insert(path.into());
        }
        0
    }
    let mut paths = BTreeSet::<String>::new();
    // SAFETY: `add` takes a pointer to such a set, and is called only before this returns.
    unsafe { libc::dl_iterate_phdr(Some(add), (&raw mut paths).cast()) };
    paths
}

#[cfg(not(target_os = "linux"))]
fn loaded_libraries() -> BTreeSet<String> {
    BTreeSet::new()
}
