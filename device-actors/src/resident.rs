//! Data that stays on devices between tasks.
//!
//! It is immutable, so every copy is as good as any other. It travels between devices by way of the
//! host, and a host copy is never dropped. So data without one is on exactly one device, its maker.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock, Weak};

use parking_lot::Mutex;

use crate::JobError;
use crate::memory::Bytes;
use crate::opencl::Buffer;
use crate::state::Link;

fn unique_number() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Relaxed)
}

/// Tells one scheduler's data from another's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Owner(u64);

impl Owner {
    /// One that is unlike any other.
    pub fn unique() -> Self {
        Self(unique_number())
    }
}

/// Immutable bytes on any of one scheduler's devices. The last clone frees every copy.
#[derive(Clone)]
pub struct Data(Arc<Record>);

struct Record {
    id: u64,
    owner: Owner,
    size: usize,
    /// The life of the device that made it, and that device's id.
    maker: (Weak<Link>, Arc<str>),
    host: OnceLock<Bytes>,
    copies: Mutex<Vec<Copy>>,
    /// Held by the maker's worker while it makes the host copy.
    downloading: futures::lock::Mutex<()>,
    /// Tasks that have asked for it since it was last evicted.
    uses: AtomicU64,
}

struct Copy {
    buffer: Buffer,
    link: Arc<Link>,
    /// Its key on that device's shelf.
    last_used: u64,
}

impl Drop for Record {
    fn drop(&mut self) {
        self.copies.get_mut().drain(..).for_each(|copy| drop(copy.unshelve(false)));
    }
}

impl Copy {
    fn unshelve(self, keep_buffer: bool) -> Option<Buffer> {
        // In this order, so that a worker that finds its shelf empty finds the memory free too.
        let buffer = Some(self.buffer).filter(|_| keep_buffer);
        self.link.shelf.0.lock().remove(&self.last_used);
        self.link.memory_freed();
        buffer
    }
}

impl Data {
    /// Data that `maker` is about to give a first copy.
    pub(crate) fn new(maker: &Arc<Link>, size: usize) -> Self {
        Self(Arc::new(Record {
            id: unique_number(),
            owner: maker.owner,
            size,
            maker: (Arc::downgrade(maker), maker.device.clone()),
            host: OnceLock::new(),
            copies: Mutex::default(),
            downloading: futures::lock::Mutex::new(()),
            uses: AtomicU64::new(0),
        }))
    }

    pub(crate) fn from_host(maker: &Arc<Link>, bytes: Bytes) -> Self {
        let data = Self::new(maker, bytes.size());
        data.set_host(bytes);
        data
    }

    /// Equal only for clones.
    pub fn id(&self) -> u64 {
        self.0.id
    }

    /// Its size in bytes.
    pub fn size(&self) -> usize {
        self.0.size
    }

    /// The scheduler that it belongs to.
    pub fn owner(&self) -> Owner {
        self.0.owner
    }

    /// Its copy in host memory, if it has one.
    pub fn host(&self) -> Option<&Bytes> {
        self.0.host.get()
    }

    /// Whether the OpenCL device with this id has a copy.
    pub fn is_on(&self, device: &str) -> bool {
        self.0.copies.lock().iter().any(|copy| *copy.link.device == *device && !copy.link.is_retired())
    }

    /// Counts a task that asks for it, and returns how many have since it was last evicted.
    pub fn count_use(&self) -> u64 {
        self.0.uses.fetch_add(1, Relaxed) + 1
    }

    /// Whether this is the only handle to it.
    pub fn is_unique(&self) -> bool {
        Arc::strong_count(&self.0) == 1
    }

    pub(crate) fn set_host(&self, bytes: Bytes) -> &Bytes {
        self.0.host.get_or_init(|| bytes)
    }

    pub(crate) fn downloading(&self) -> futures::lock::MutexLockFuture<'_, ()> {
        self.0.downloading.lock()
    }

    pub(crate) fn lost(&self) -> JobError {
        JobError::Lost(self.0.maker.1.to_string())
    }

    /// Its copy in host memory. If there is none yet, its maker is asked for one while `asker` waits.
    pub(crate) async fn fetch(&self, asker: &Link) -> Result<&Bytes, JobError> {
        let mut answer = None;
        if self.host().is_none()
            && let Some(maker) = self.0.maker.0.upgrade()
        {
            let _patience = asker.patience();
            answer = maker.ask_for(self.clone()).await;
        }
        self.host().ok_or_else(|| answer.and_then(Result::err).unwrap_or_else(|| self.lost()))
    }

    /// Its copy on a device, which is not evicted while the buffer is held.
    pub(crate) fn copy_on(&self, link: &Arc<Link>) -> Option<Buffer> {
        let mut copies = self.0.copies.lock();
        let copy = copies.iter_mut().find(|copy| Arc::ptr_eq(&copy.link, link))?;
        let mut shelf = link.shelf.0.lock();
        shelf.remove(&copy.last_used);
        copy.last_used = unique_number();
        shelf.insert(copy.last_used, Arc::downgrade(&self.0));
        Some(copy.buffer.clone())
    }

    /// Records a copy. Every command that writes `buffer` must have ended.
    pub(crate) fn add_copy(&self, link: &Arc<Link>, buffer: Buffer) {
        let (mut copies, last_used) = (self.0.copies.lock(), unique_number());
        link.shelf.0.lock().insert(last_used, Arc::downgrade(&self.0));
        copies.push(Copy { buffer, link: link.clone(), last_used });
    }

    /// The copy on a device, if no run is using it.
    pub(crate) fn idle_copy_on(&self, link: &Arc<Link>) -> Option<Buffer> {
        let copies = self.0.copies.lock();
        let copy = copies.iter().find(|copy| Arc::ptr_eq(&copy.link, link))?;
        (copy.buffer.holders() == 1).then(|| copy.buffer.clone())
    }

    pub(crate) fn remove_copy(&self, link: &Arc<Link>) -> Option<Buffer> {
        let copy = self.0.copies.lock().extract_if(.., |copy| Arc::ptr_eq(&copy.link, link)).next()?;
        self.0.uses.store(0, Relaxed);
        copy.unshelve(true)
    }
}

impl std::fmt::Debug for Data {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} resident bytes", self.size())
    }
}

/// The data that has a copy on one device, the least recently used first.
#[derive(Default)]
pub(crate) struct Shelf(Mutex<BTreeMap<u64, Weak<Record>>>);

impl Shelf {
    /// Gives nothing in the place of data that another thread is freeing at this moment.
    pub(crate) fn oldest_first(&self) -> impl Iterator<Item = Option<Data>> {
        let mut from = 0;
        // The lock is not held between steps, so that the caller may evict.
        std::iter::from_fn(move || {
            let shelf = self.0.lock();
            let (last_used, record) = shelf.range(from..).next()?;
            from = last_used + 1;
            Some(record.upgrade().map(Data))
        })
    }
}
