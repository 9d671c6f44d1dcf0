//! A workaround for PoCL, which must never run one kernel twice at once.
//!
//! PoCL keeps a reference-counted entry for each kernel, and adds another when a launch is wider than any
//! before. Version 3.1 then subtracts a launch that was already running from the new entry's count, and
//! aborts the process when that count is wrong. So a PoCL device uses one queue, and builds its programs
//! with an option that no other running device has, which makes the driver treat them as different kernels.

use std::collections::BTreeSet;

use parking_lot::Mutex;

use crate::Capabilities;

static TAKEN: Mutex<BTreeSet<usize>> = Mutex::new(BTreeSet::new());

pub(super) fn is_pocl(device: &Capabilities) -> bool {
    device.driver.starts_with("Portable Computing Language")
}

/// A number that sets one running device's programs apart. It is the lowest free number, so that later
/// processes get the same one and can use the cached programs.
pub(super) struct ProgramNamespace(usize);

impl ProgramNamespace {
    pub(super) fn take() -> Self {
        let mut taken = TAKEN.lock();
        let number = (0..taken.len()).find(|number| !taken.contains(number)).unwrap_or(taken.len());
        taken.insert(number);
        Self(number)
    }

    /// The build option that carries the number. No program reads the macro.
    pub(super) fn option(&self) -> String {
        format!("-DCLOTILLA_SEAT={} ", self.0)
    }
}

impl Drop for ProgramNamespace {
    fn drop(&mut self) {
        TAKEN.lock().remove(&self.0);
    }
}
