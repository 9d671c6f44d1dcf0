//! Staying awake for a moment beside a GPU.
//!
//! Waking a thread takes about as long as a small task on a GPU does, and a task's way out and back
//! has three threads on it. So each stays awake briefly, where there are cores to spare for that.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use clotilla_device_actors::Backend;

/// Beside a task longer than this, a wake-up hardly shows.
const MOMENT: Duration = Duration::from_micros(500);

/// Whether there is a GPU, and after a core for each, one for the router, a caller and the rest.
pub(crate) fn is_affordable(backends: &[Backend]) -> bool {
    let gpus = backends.iter().filter(|backend| !backend.capabilities.kind.is_cpu()).count();
    gpus > 0 && std::thread::available_parallelism().is_ok_and(|cores| cores.get() >= gpus + 3)
}

/// Keeps the router's thread looking for messages. It holds until when, while it does.
#[derive(Default)]
pub(crate) struct Vigil(Rc<Cell<Option<Instant>>>);

impl Vigil {
    pub(crate) fn extend(&self) {
        if self.0.replace(Some(Instant::now() + MOMENT)).is_none() {
            let until = self.0.clone();
            actix::spawn(async move {
                while until.get().is_some_and(|until| Instant::now() < until) {
                    tokio::task::yield_now().await;
                }
                until.set(None);
            });
        }
    }
}

/// Whether the last task ended within a moment, so that the next one is worth polling for.
#[derive(Default)]
pub(crate) struct Pace(AtomicBool);

impl Pace {
    pub(crate) fn record(&self, elapsed: Duration) {
        // Callers share this, and a store that changes nothing would still take it from their caches.
        if self.0.load(Relaxed) != (elapsed < MOMENT) {
            self.0.store(elapsed < MOMENT, Relaxed);
        }
    }

    pub(crate) fn expects_end_soon(&self, start: Instant) -> bool {
        self.0.load(Relaxed) && start.elapsed() < MOMENT
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_caller_polls_only_after_a_quick_task_and_only_for_a_moment() {
        let (pace, later) = (Pace::default(), Instant::now() + Duration::from_secs(600));
        assert!(!pace.expects_end_soon(later));
        pace.record(MOMENT / 2);
        assert!(pace.expects_end_soon(later) && !pace.expects_end_soon(Instant::now() - MOMENT));
        pace.record(MOMENT * 2);
        assert!(!pace.expects_end_soon(later));
    }

    #[test]
    fn a_vigil_lets_other_work_run_and_then_ends() {
        actix::System::new().block_on(async {
            let (vigil, start) = (Vigil::default(), Instant::now());
            (0..2).for_each(|_| vigil.extend());
            assert_eq!(Rc::strong_count(&vigil.0), 2);
            while Rc::strong_count(&vigil.0) > 1 {
                assert!(start.elapsed() < Duration::from_secs(60), "it never ended");
                tokio::task::yield_now().await;
            }
            assert!(start.elapsed() >= MOMENT && vigil.0.get().is_none());
        });
    }
}
