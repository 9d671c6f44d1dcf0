//! Keeping drivers from taking over the application's signals.
//!
//! A driver with LLVM inside installs signal handlers that restore the previous handler and raise the
//! signal again. Libraries such as tokio call the handler that they replaced, so a service that is asked to
//! stop would be killed at once instead.

use std::mem::MaybeUninit;
use std::ptr::{null, null_mut};

use libc::{SIGHUP, SIGINT, SIGPIPE, SIGQUIT, SIGTERM, SIGUSR1, SIGXCPU, SIGXFSZ, c_int, sigaction};

/// The signals whose handlers are restored. Those of faults, such as SIGSEGV, are left out: a CPU driver
/// needs them for its kernels.
const SIGNALS: [c_int; 8] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGPIPE, SIGXCPU, SIGXFSZ];

/// On drop, removes the signal handlers that shared libraries have installed since the guard was made.
pub(super) struct HandlerGuard([Option<sigaction>; SIGNALS.len()]);

impl HandlerGuard {
    pub(super) fn new() -> Self {
        Self(SIGNALS.map(action))
    }
}

impl Drop for HandlerGuard {
    fn drop(&mut self) {
        let application = module_base(action as *const () as usize);
        for (signal, before) in SIGNALS.into_iter().zip(self.0) {
            if let Some((before, now)) = before.zip(action(signal))
                && now.sa_sigaction != before.sa_sigaction
                // The application's own threads may have installed a handler meanwhile, and that one stays.
                && module_base(now.sa_sigaction).is_some_and(|module_base| Some(module_base) != application)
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

/// The base address of the executable or shared library that contains `address`.
fn module_base(address: usize) -> Option<usize> {
    let mut info = MaybeUninit::<libc::Dl_info>::zeroed();
    // SAFETY: the address is only compared, and `info` is plain data for which zeros are valid.
    unsafe {
        (libc::dladdr(address as _, info.as_mut_ptr()) != 0).then(|| info.assume_init().dli_fbase.addr())
    }
}
