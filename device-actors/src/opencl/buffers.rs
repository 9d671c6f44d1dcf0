//! Device memory, pooled: creating and releasing a buffer costs more than a launch, and releasing
//! one may wait for the whole device.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::context::Context;
use super::handle::Handle;
use crate::engine::Link;
use crate::{Backend, JobError};

/// The most idle memory that is kept for reuse.
const IDLE_BYTES: usize = 1 << 30;

pub(super) struct Buffers {
    context: Arc<Context>,
    link: Arc<Link>,
    /// With their sizes, the longest idle first.
    idle: RefCell<Vec<(Handle, usize)>>,
    in_use: Cell<usize>,
    limit: usize,
    largest: usize,
}

impl Buffers {
    pub(super) fn new(context: Arc<Context>, link: Arc<Link>, backend: &Backend) -> Rc<Self> {
        let size = |bytes| usize::try_from(bytes).unwrap_or(usize::MAX);
        let limit = size(backend.memory_limit);
        let largest = backend.capabilities.max_allocation.map_or(limit, size).min(limit);
        Rc::new(Self { context, link, idle: RefCell::default(), in_use: Cell::new(0), limit, largest })
    }

    pub(super) fn take(self: &Rc<Self>, len: usize) -> Result<Buffer, JobError> {
        // OpenCL has no empty buffers.
        let least = len.max(1);
        let room = self.limit.saturating_sub(self.in_use.get()).min(self.largest);
        if least > room {
            return Err(JobError::OutOfMemory);
        }
        let mut idle = self.idle.borrow_mut();
        let fits = |size: usize| (least..=least.saturating_mul(4).max(4096).min(room)).contains(&size);
        let best = (0..idle.len()).filter(|&index| fits(idle[index].1)).min_by_key(|&index| idle[index].1);
        let (handle, size) = match best {
            Some(index) => idle.remove(index),
            None => {
                // Rounded up, so that the next chunk, which is a little different, fits it too.
                let rounded = if least <= IDLE_BYTES / 4 { least.next_power_of_two() } else { least };
                let size = if rounded <= room / 4 { rounded } else { least };
                trim(&mut idle, self.limit - self.in_use.get() - size);
                (self.context.buffer(0, size)?, size)
            }
        };
        self.account(self.in_use.get() + size);
        Ok(Buffer(Rc::new(Lease { handle: Some(handle), size, len, pool: self.clone() })))
    }

    /// Releases idle memory, after the driver has said that it has none left.
    pub(super) fn release_idle(&self) {
        self.idle.borrow_mut().clear();
    }

    fn account(&self, in_use: usize) {
        self.in_use.set(in_use);
        self.link.device_bytes.store(in_use as u64, Relaxed);
    }
}

fn trim(idle: &mut Vec<(Handle, usize)>, bytes: usize) {
    let mut total: usize = idle.iter().map(|&(_, size)| size).sum();
    while total > bytes {
        total -= idle.remove(0).1;
    }
}

struct Lease {
    handle: Option<Handle>,
    size: usize,
    len: usize,
    pool: Rc<Buffers>,
}

impl Drop for Lease {
    fn drop(&mut self) {
        let mut idle = self.pool.idle.borrow_mut();
        idle.extend(self.handle.take().map(|handle| (handle, self.size)));
        trim(&mut idle, IDLE_BYTES);
        self.pool.account(self.pool.in_use.get() - self.size);
    }
}

/// Device memory. Commands hold clones of it, so it is not reused before they have ended.
#[derive(Clone)]
pub struct Buffer(Rc<Lease>);

impl Buffer {
    /// Its size in bytes.
    pub fn bytes(&self) -> usize {
        self.0.len
    }

    pub(super) fn raw(&self) -> *mut std::ffi::c_void {
        self.0.handle.as_ref().map_or(std::ptr::null_mut(), Handle::raw)
    }
}
