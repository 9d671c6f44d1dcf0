//! What a scheduler gives to every one of its devices.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use crate::ThreadRegistry;

/// The settings and resources that all of a scheduler's devices share.
#[derive(Clone, Debug)]
pub struct Environment {
    /// Where the devices' threads are registered, so that shutdown can join them.
    pub threads: ThreadRegistry,
    /// The scheduler that owns the resident data made on these devices.
    pub owner: SchedulerId,
    /// The size limit, in bytes, of each device's pool of host memory.
    pub pooled_bytes: u64,
    /// How long a busy device may go without progress.
    pub timeout: Duration,
    /// Whether threads may poll instead of sleeping. It can change while devices run.
    pub may_spin: Arc<AtomicBool>,
    /// The most threads that host code may use.
    pub host_threads: usize,
    /// The directory of built kernels, or `None` if they are not kept on disk.
    pub cache: Option<PathBuf>,
}

/// Identifies a scheduler, so that it can refuse resident data that another one made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SchedulerId(u64);

impl SchedulerId {
    /// An id that no other scheduler in this process has.
    pub fn unique() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}
