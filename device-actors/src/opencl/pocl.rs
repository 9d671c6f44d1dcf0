//! PoCL must never run one kernel twice at once.
//!
//! It keeps a counted entry for each kernel, and adds another when a launch is wider than any before.
//! Version 3.1 then counts a launch that was already running off the new entry, and aborts the process
//! when that count is wrong. So a PoCL device has one queue, and builds its programs with an option
//! that no other running device has, which makes them other kernels to the driver.

use std::collections::BTreeSet;

use parking_lot::Mutex;

use crate::Capabilities;

static TAKEN: Mutex<BTreeSet<usize>> = Mutex::new(BTreeSet::new());

pub(super) fn drives(device: &Capabilities) -> bool {
    device.driver.starts_with("Portable Computing Language")
}

/// The lowest number that no running device has, so that cached programs serve later processes too.
pub(super) struct Seat(usize);

impl Seat {
    pub(super) fn take() -> Self {
        let mut taken = TAKEN.lock();
        let number = (0..taken.len()).find(|number| !taken.contains(number)).unwrap_or(taken.len());
        taken.insert(number);
        Self(number)
    }

    pub(super) fn option(&self) -> String {
        format!("-DCLOTILLA_SEAT={} ", self.0)
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        TAKEN.lock().remove(&self.0);
    }
}
