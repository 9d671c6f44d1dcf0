//! Handles of OpenCL objects.
//!
//! These replace the wrappers of `opencl3`, which panic when a release fails: after a device fault, every
//! release may fail.

use std::ffi::c_void;

use opencl3::types::cl_device_id;

use super::exit;

type Release = unsafe fn(*mut c_void) -> Result<(), i32>;

/// One owned reference to an OpenCL object, released on drop unless the process is exiting or has forked.
#[derive(Debug)]
pub(super) struct Handle {
    raw: *mut c_void,
    release: Release,
}

// SAFETY: every OpenCL 1.2 call is thread-safe but `clSetKernelArg`, which a device's worker and its
// launcher thread never call at once.
unsafe impl Send for Handle {}
// SAFETY: a shared handle gives out only the pointer, and OpenCL calls on it are thread-safe as for `Send`.
unsafe impl Sync for Handle {}

impl Handle {
    /// # Safety
    /// The caller must own a reference to `raw`, and `release` must be the call for its type.
    pub(super) unsafe fn new(raw: *mut c_void, release: Release) -> Self {
        Self { raw, release }
    }

    pub(super) fn raw(&self) -> *mut c_void {
        self.raw
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        if let Ok(_permit) = exit::try_enter() {
            // SAFETY: this reference is owned, and is not used again.
            let _ = unsafe { (self.release)(self.raw) };
        }
    }
}

/// A `cl_device_id`: either a root device, which needs no reference counting, or a device that an adopted
/// queue keeps alive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct DeviceId(pub(super) cl_device_id);

// SAFETY: a device id is an opaque name that is valid on every thread for the life of the process.
unsafe impl Send for DeviceId {}

// SAFETY: a device id is never dereferenced or changed.
unsafe impl Sync for DeviceId {}
