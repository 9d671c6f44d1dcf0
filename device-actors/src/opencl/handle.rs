//! Owned OpenCL objects.
//!
//! The wrappers of `opencl3` panic when a release fails, and after a fault every release may fail.

use std::ffi::c_void;

use super::exit;

type Release = unsafe fn(*mut c_void) -> Result<(), i32>;

/// One reference to an OpenCL object.
#[derive(Debug)]
pub(super) struct Handle {
    raw: *mut c_void,
    release: Release,
}

// SAFETY: every OpenCL 1.2 call is thread-safe but `clSetKernelArg`, and kernels never leave their
// worker thread.
unsafe impl Send for Handle {}
// SAFETY: as above.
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
        if let Some(_inside) = exit::try_enter() {
            // SAFETY: this reference is owned, and is not used again.
            let _ = unsafe { (self.release)(self.raw) };
        }
    }
}
