//! Spinning briefly instead of sleeping, to cut the latency of small tasks on a GPU.
//!
//! Waking a thread takes about as long as a small task on a GPU does, and a task's round trip passes
//! through three threads: the caller, the router and the device's worker. So each spins briefly, where
//! there are cores to spare for that.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use clotilla_device_actors::Backend;

/// How long a thread spins. For a task that takes longer than this, the cost of a wake-up hardly shows.
pub(crate) const SPIN_TIME: Duration = Duration::from_micros(500);

/// Whether spinning is worthwhile: there is a GPU, and after a core for each GPU's worker there is one for
/// the router, one for a caller and one for everything else.
pub(crate) fn is_affordable(backends: &[Backend], cores: u32) -> bool {
    let gpus = backends.iter().filter(|backend| !backend.capabilities.kind.is_cpu()).count();
    gpus > 0 && cores as usize >= gpus + 3
}

/// Whether the last task ended within `SPIN_TIME`, so that the next one is worth polling for.
#[derive(Default)]
pub(crate) struct RecentLatency(AtomicBool);

impl RecentLatency {
    pub(crate) fn record(&self, elapsed: Duration) {
        // All callers share this flag, and a store that changes nothing would still evict it from their
        // caches.
        if self.0.load(Relaxed) != (elapsed < SPIN_TIME) {
            self.0.store(elapsed < SPIN_TIME, Relaxed);
        }
    }

    /// Whether a task that began at `start` is likely to end soon enough to spin for.
    pub(crate) fn expects_end_soon(&self, start: Instant) -> bool {
        self.0.load(Relaxed) && start.elapsed() < SPIN_TIME
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_caller_polls_only_after_a_quick_task_and_only_for_a_moment() {
        let (recent_latency, later) = (RecentLatency::default(), Instant::now() + Duration::from_secs(600));
        assert!(!recent_latency.expects_end_soon(later));
        recent_latency.record(SPIN_TIME / 2);
        assert!(
            recent_latency.expects_end_soon(later)
                && !recent_latency.expects_end_soon(Instant::now() - SPIN_TIME)
        );
        recent_latency.record(SPIN_TIME * 2);
        assert!(!recent_latency.expects_end_soon(later));
    }
}
