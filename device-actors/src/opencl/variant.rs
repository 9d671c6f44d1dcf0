//! A temporary choice among ways to run a small product, so that they can be timed on a GPU.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// Three decimal digits: [`Variant::upload`], [`Variant::result`] and [`Variant::lanes`].
pub static VARIANT: LazyLock<AtomicU32> = LazyLock::new(|| {
    AtomicU32::new(std::env::var("CLOTILLA_GEMV").ok().and_then(|digits| digits.parse().ok()).unwrap_or(0))
});

/// The digits of [`VARIANT`].
#[derive(Clone, Copy, Debug)]
pub struct Variant {
    /// 0: a copy through pinned memory. 1: a copy from ordinary memory. 2: the kernel reads host memory.
    pub upload: u32,
    /// 0: a copy, polled for. 1: a copy, waited for in the driver. 2 and 3: the same two, but the kernel
    /// writes host memory. 4: the kernel writes host memory, which the worker watches.
    pub result: u32,
    /// The base-2 logarithm of a factor on the work-items that share a row.
    pub lanes: u32,
}

impl Variant {
    /// The variant in force.
    pub fn current() -> Self {
        let digits = VARIANT.load(Relaxed);
        Self { upload: digits / 100, result: digits / 10 % 10, lanes: digits % 10 }
    }
}
