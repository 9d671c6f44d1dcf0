//! Fallible allocation of zeroed vectors that are about to be filled.

use bytemuck::Pod;

use crate::JobError;

/// A vector of `len` zeros, or an error where `vec!` would abort.
pub fn zeros<T: Pod>(len: usize) -> Result<Vec<T>, JobError> {
    let zeros = bytemuck::allocation::try_zeroed_vec(len).map_err(|()| JobError::OutOfMemory)?;
    #[cfg(target_os = "linux")]
    prefer_huge_pages(bytemuck::cast_slice(&zeros));
    Ok(zeros)
}

/// Asks the kernel for huge pages: the page fault at the first write to a small page costs several times
/// more than filling the page does.
#[cfg(target_os = "linux")]
fn prefer_huge_pages(bytes: &[u8]) {
    const HUGE_PAGE: usize = 2 << 20;
    let aligned = bytes.get(bytes.as_ptr().align_offset(HUGE_PAGE)..).unwrap_or_default();
    let len = aligned.len() / HUGE_PAGE * HUGE_PAGE;
    if len > 0 {
        // SAFETY: these are whole pages of a live allocation, and the advice changes no contents.
        unsafe { libc::madvise(aligned.as_ptr().cast_mut().cast(), len, libc::MADV_HUGEPAGE) };
    }
}
