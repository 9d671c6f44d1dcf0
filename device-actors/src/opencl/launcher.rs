//! A thread that launches the kernels of a long chain of brief tasks, while the worker prepares the next ones.
//!
//! NVIDIA's driver takes about as long over a launch as the worker takes over the rest of a brief task. The
//! worker [waits](Launcher::wait) for this thread before it touches a queue or a kernel itself, so commands stay
//! in order, and only one thread at a time sets a kernel's arguments.

use std::cell::Cell;
use std::ffi::c_void;
use std::ptr::null;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU64};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use opencl3::error_codes::{CL_SUCCESS, DLOPEN_FUNCTION_NOT_AVAILABLE};

use super::kernel::enqueue_kernel;
use super::{Argument, status};
use crate::JobError;
use crate::launch::Launch;

const MAX_ARGUMENTS: usize = 16;
const MAX_WAITING_LAUNCHES: usize = 64;
/// The launches of a chain that the worker makes itself, since waking the thread costs more than a few save.
const LAUNCHES_BEFORE_WAKING: u32 = 4;
/// How long either thread polls for the other before it sleeps.
const SPIN_TIME: Duration = Duration::from_micros(100);

/// A launch with copies of its arguments.
pub(super) struct PreparedLaunch {
    queue: *mut c_void,
    kernel: *mut c_void,
    dimensions: u32,
    sizes: Launch,
    /// The size of each of the first `count` arguments, and its bytes unless it is local memory.
    arguments: [(u32, Option<[u8; 8]>); MAX_ARGUMENTS],
    count: usize,
}

// SAFETY: the pointers are OpenCL's handles, which any thread may use.
unsafe impl Send for PreparedLaunch {}

impl PreparedLaunch {
    /// `None` if the arguments are too many or too large.
    ///
    /// # Safety
    /// The launch must be valid, and its queue, kernel and buffers must live until it has ended.
    pub(super) unsafe fn new(
        (queue, kernel): (*mut c_void, *mut c_void),
        (dimensions, sizes): (u32, Launch),
        given: &[Argument<'_>],
    ) -> Option<Self> {
        let copy = |bytes: &[u8]| {
            let mut value = [0; 8];
            value.get_mut(..bytes.len())?.copy_from_slice(bytes);
            Some((bytes.len() as u32, Some(value)))
        };
        let mut arguments = [(0, None); MAX_ARGUMENTS];
        for (to, argument) in arguments.get_mut(..given.len())?.iter_mut().zip(given) {
            *to = match argument {
                Argument::Value(bytes) => copy(bytes)?,
                Argument::Buffer(buffer) => copy(&buffer.raw().expose_provenance().to_ne_bytes())?,
                Argument::Local(bytes) => (u32::try_from(*bytes).ok()?, None),
            };
        }
        Some(Self { queue, kernel, dimensions, sizes, arguments, count: given.len() })
    }

    /// Makes the launch, and returns OpenCL's status.
    pub(super) fn enqueue(self) -> i32 {
        let Self { queue, kernel, dimensions, sizes, arguments, count } = self;
        for (index, (size, value)) in (0..).zip(&arguments[..count]) {
            let value = value.map(u64::from_ne_bytes);
            let value = value.as_ref().map_or(null(), |aligned| std::ptr::from_ref(aligned).cast());
            // SAFETY: `value` is null or points to `size` bytes, and the worker leaves the kernel alone meanwhile.
            let result = unsafe { opencl3::kernel::set_kernel_arg(kernel, index, *size as usize, value) };
            if let Err(code) = result {
                return code;
            }
        }
        let enqueue = |cl: &cl3::OpenCl| enqueue_kernel(cl, (queue, kernel), (dimensions, sizes));
        cl3::load_library().as_ref().ok().and_then(|cl| enqueue(cl)).unwrap_or(DLOPEN_FUNCTION_NOT_AVAILABLE)
    }
}

#[derive(Default)]
struct Progress {
    is_polling: AtomicBool,
    /// The number of launches that the thread has dealt with.
    done: AtomicU64,
    /// The status of the first launch that failed. No later one is made.
    status: AtomicI32,
}

/// The worker's end of the thread.
pub(super) struct Launcher<L = PreparedLaunch> {
    /// `None` only wakes the thread.
    sender: mpsc::SyncSender<Option<L>>,
    progress: Arc<Progress>,
    sent: Cell<u64>,
    /// The launches in a row that the thread could have made, and slept through.
    missed: Cell<u32>,
}

impl<L: Send + 'static> Launcher<L> {
    /// The launcher, and the work of its thread, which ends once the launcher is dropped.
    pub(super) fn new(
        mut enqueue: impl FnMut(L) -> i32 + Send + 'static,
    ) -> (Self, impl FnOnce() + Send + 'static) {
        let ((sender, launches), progress) =
            (mpsc::sync_channel(MAX_WAITING_LAUNCHES), Arc::<Progress>::default());
        let launcher = Self { sender, progress: progress.clone(), sent: Cell::new(0), missed: Cell::new(0) };
        let serve = move || {
            while let Ok(mut launch) = launches.recv() {
                progress.is_polling.store(true, Relaxed);
                let mut last = Instant::now();
                while launch.is_some() || last.elapsed() < SPIN_TIME {
                    if let Some(launch) = launch {
                        if progress.status.load(Relaxed) == CL_SUCCESS {
                            progress.status.store(enqueue(launch), Relaxed);
                        }
                        progress.done.fetch_add(1, Release);
                        last = Instant::now();
                    }
                    std::hint::spin_loop();
                    launch = launches.try_recv().ok().flatten();
                }
                progress.is_polling.store(false, Relaxed);
            }
        };
        (launcher, serve)
    }

    /// Gives the thread a launch, and returns whether it took it. If not, the worker must make the launch.
    pub(super) fn try_send(&self, launch: impl FnOnce() -> Option<L>) -> bool {
        if !self.progress.is_polling.load(Relaxed) {
            self.missed.update(|missed| missed.wrapping_add(1));
            if self.missed.get().is_multiple_of(LAUNCHES_BEFORE_WAKING) {
                let _ = self.sender.try_send(None);
            }
            return false;
        }
        let is_sent = launch().is_some_and(|launch| self.sender.try_send(Some(launch)).is_ok());
        self.sent.update(|sent| sent + u64::from(is_sent));
        is_sent
    }

    /// Records a launch that is in no chain.
    pub(super) fn end_chain(&self) {
        self.missed.set(0);
    }

    /// Waits until the driver has every launch that was sent.
    pub(super) fn wait(&self) {
        let mut since = None;
        while self.progress.done.load(Acquire) < self.sent.get() {
            if since.get_or_insert_with(Instant::now).elapsed() < SPIN_TIME {
                std::hint::spin_loop();
            } else {
                thread::sleep(SPIN_TIME);
            }
        }
    }

    /// Fails if any launch has. Later tasks may have read what that should have written, so it is a fault of the
    /// device, whatever its cause.
    pub(super) fn check(&self) -> Result<(), JobError> {
        match self.progress.status.load(Relaxed) {
            CL_SUCCESS => Ok(()),
            code => Err(JobError::Device(status::describe("clEnqueueNDRangeKernel", code))),
        }
    }
}

#[cfg(test)]
mod tests {
    use parking_lot::Mutex;

    use super::*;

    #[test]
    fn launches_keep_their_order_on_either_thread_and_stop_at_the_first_that_fails() {
        let log = Arc::new(Mutex::new(Vec::new()));
        let shared = log.clone();
        let (launcher, serve) = Launcher::new(move |number: u32| {
            shared.lock().push(number);
            if number == u32::MAX { -5 } else { CL_SUCCESS }
        });
        let (thread, start) = (thread::spawn(serve), Instant::now());
        let try_send = |number| {
            assert!(start.elapsed() < Duration::from_secs(120), "the thread takes no launches");
            launcher.try_send(|| Some(number))
        };
        let mut count = 0;
        while launcher.sent.get() < 1000 {
            if count % 7 == 0 || !try_send(count) {
                launcher.wait();
                log.lock().push(count);
            }
            count += 1;
        }
        launcher.wait();
        assert!(log.lock().drain(..).eq(0..count) && launcher.check().is_ok());

        [u32::MAX, 1].into_iter().for_each(|number| while !try_send(number) {});
        launcher.wait();
        assert!(matches!(launcher.check(), Err(JobError::Device(_))));
        assert_eq!(*log.lock(), [u32::MAX]);
        drop(launcher);
        thread.join().unwrap();
    }
}
