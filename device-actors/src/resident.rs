//! Resident data: values that stay on devices between tasks.
//!
//! Resident data is immutable, so every copy is as good as any other. It travels between devices by way of
//! the host, and a host copy is never dropped. So data without a host copy is on exactly one device: its
//! producer.
//!
//! Lock order: a record's `copies` is taken before a store's `lru`.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock, Weak};

use futures::channel::oneshot;
use futures::future::{Either, select};
use parking_lot::Mutex;

use crate::memory::Bytes;
use crate::opencl::Buffer;
use crate::state::DeviceState;
use crate::{JobError, Recipients, ResidentQuota, SchedulerId};

fn next_serial() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Relaxed)
}

/// A handle of immutable bytes that may have copies on any of one scheduler's devices. Dropping the last
/// clone frees every copy.
#[derive(Clone)]
pub struct Data(Arc<Record>);

struct Record {
    id: u64,
    owner: SchedulerId,
    size: usize,
    /// The store of the device that produced the data, which is replaced if that device restarts, and the
    /// device's id.
    producer: (Weak<ResidentStore>, Arc<str>),
    host: OnceLock<Bytes>,
    copies: Mutex<Vec<DeviceCopy>>,
    /// Held by the producer's worker while it downloads the host copy, so that the data is downloaded once.
    downloading: futures::lock::Mutex<()>,
    /// The number of tasks that have asked for the data since a copy was last evicted.
    uses: AtomicU64,
    /// The quota that the data counts against. Empty for data that only its job can see.
    quota: OnceLock<Arc<dyn ResidentQuota>>,
}

struct DeviceCopy {
    buffer: Buffer,
    store: Arc<ResidentStore>,
    /// The copy's key in the store's `lru`.
    last_used: u64,
}

impl Drop for Record {
    fn drop(&mut self) {
        self.copies.get_mut().drain(..).for_each(|copy| drop(copy.unregister(false)));
        self.quota.get().inspect(|quota| quota.release(self.size as u64));
    }
}

impl DeviceCopy {
    /// Removes the copy from its store, and returns its buffer if `keep_buffer` is set.
    fn unregister(self, keep_buffer: bool) -> Option<Buffer> {
        // The buffer is dropped before the entry is removed, so that a worker that finds nothing left to
        // evict also finds the memory free.
        let buffer = Some(self.buffer).filter(|_| keep_buffer);
        self.store.lru.lock().remove(&self.last_used);
        self.store.state.memory_freed();
        buffer
    }
}

impl Data {
    /// Data with no copy yet. The device of `producer` is about to add the first.
    pub(crate) fn new(producer: &Arc<ResidentStore>, size: usize) -> Self {
        Self(Arc::new(Record {
            id: next_serial(),
            owner: producer.state.owner,
            size,
            producer: (Arc::downgrade(producer), producer.state.device_id.clone()),
            host: OnceLock::new(),
            copies: Mutex::default(),
            downloading: futures::lock::Mutex::new(()),
            uses: AtomicU64::new(0),
            quota: OnceLock::new(),
        }))
    }

    pub(crate) fn from_host(producer: &Arc<ResidentStore>, bytes: Bytes) -> Self {
        let data = Self::new(producer, bytes.size());
        data.set_host(bytes);
        data
    }

    /// Counts new data against the quota of the tasks that it is made for, if there are any.
    pub(crate) fn charged_to(self, recipients: Option<&dyn Recipients>) -> Self {
        if let Some(quota) = recipients.and_then(|recipients| recipients.charge_resident(self.size() as u64))
        {
            self.0.quota.get_or_init(|| quota);
        }
        self
    }

    /// A number that is equal only for clones of this handle.
    pub fn id(&self) -> u64 {
        self.0.id
    }

    /// The data's size in bytes.
    pub fn size(&self) -> usize {
        self.0.size
    }

    /// The scheduler that the data belongs to.
    pub fn owner(&self) -> SchedulerId {
        self.0.owner
    }

    /// The data's copy in host memory, if it has one.
    pub fn host(&self) -> Option<&Bytes> {
        self.0.host.get()
    }

    /// Whether the OpenCL device with this id has a copy.
    pub fn is_on(&self, device: &str) -> bool {
        self.0
            .copies
            .lock()
            .iter()
            .any(|copy| *copy.store.state.device_id == *device && !copy.store.state.is_stopped())
    }

    /// Counts a task that asks for the data, and returns how many have asked since a copy was last evicted.
    pub fn count_use(&self) -> u64 {
        self.0.uses.fetch_add(1, Relaxed) + 1
    }

    /// Whether this is the only handle of the data.
    pub fn is_unique(&self) -> bool {
        Arc::strong_count(&self.0) == 1
    }

    pub(crate) fn set_host(&self, bytes: Bytes) -> &Bytes {
        self.0.host.get_or_init(|| bytes)
    }

    pub(crate) fn downloading(&self) -> futures::lock::MutexLockFuture<'_, ()> {
        self.0.downloading.lock()
    }

    /// The error for data whose only copy was lost with its producer.
    pub(crate) fn lost(&self) -> JobError {
        JobError::Lost(self.0.producer.1.to_string())
    }

    /// The data's copy in host memory. If there is none yet, the producer is asked to download one, and the
    /// `asker` device waits with a longer stall timeout.
    pub(crate) async fn fetch(&self, asker: &DeviceState) -> Result<&Bytes, JobError> {
        let mut answer = None;
        if self.host().is_none()
            && let Some(producer) = self.0.producer.0.upgrade()
        {
            let _slow_wait = asker.begin_slow_wait();
            answer = producer.request_host_copy(self.clone()).await;
        }
        self.host().ok_or_else(|| answer.and_then(Result::err).unwrap_or_else(|| self.lost()))
    }

    /// The data's copy in `store`, now marked as the most recently used. It is not evicted while the buffer
    /// is held.
    pub(crate) fn copy_on(&self, store: &Arc<ResidentStore>) -> Option<Buffer> {
        let mut copies = self.0.copies.lock();
        let copy = copies.iter_mut().find(|copy| Arc::ptr_eq(&copy.store, store))?;
        let mut lru = store.lru.lock();
        lru.remove(&copy.last_used);
        copy.last_used = next_serial();
        lru.insert(copy.last_used, Arc::downgrade(&self.0));
        Some(copy.buffer.clone())
    }

    /// Records a new copy in `store`. Every command that writes `buffer` must have ended.
    pub(crate) fn add_copy(&self, store: &Arc<ResidentStore>, buffer: Buffer) {
        let (mut copies, last_used) = (self.0.copies.lock(), next_serial());
        store.lru.lock().insert(last_used, Arc::downgrade(&self.0));
        copies.push(DeviceCopy { buffer, store: store.clone(), last_used });
    }

    /// The data's copy in `store`, if no run is using it.
    pub(crate) fn idle_copy_on(&self, store: &Arc<ResidentStore>) -> Option<Buffer> {
        let copies = self.0.copies.lock();
        let copy = copies.iter().find(|copy| Arc::ptr_eq(&copy.store, store))?;
        (copy.buffer.reference_count() == 1).then(|| copy.buffer.clone())
    }

    pub(crate) fn remove_copy(&self, store: &Arc<ResidentStore>) -> Option<Buffer> {
        let copy = self.0.copies.lock().extract_if(.., |copy| Arc::ptr_eq(&copy.store, store)).next()?;
        self.0.uses.store(0, Relaxed);
        copy.unregister(true)
    }
}

impl std::fmt::Debug for Data {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} resident bytes", self.size())
    }
}

/// The resident data that has a copy on one running device.
pub(crate) struct ResidentStore {
    pub(crate) state: Arc<DeviceState>,
    /// The data by the serial number of its last use on this device.
    lru: Mutex<BTreeMap<u64, Weak<Record>>>,
    /// The device's actor, once it has one.
    pub(crate) actor: OnceLock<actix::WeakRecipient<Fetch>>,
}

impl ResidentStore {
    pub(crate) fn new(state: Arc<DeviceState>) -> Self {
        Self { state, lru: Mutex::default(), actor: OnceLock::new() }
    }

    /// Asks this store's device to download a host copy of `data`. The request goes through the device's
    /// actor, so that a stall is detected. Returns `None` if the device stops first.
    async fn request_host_copy(&self, data: Data) -> Option<Result<(), JobError>> {
        let (reply, answer) = oneshot::channel();
        self.actor.get()?.upgrade()?.do_send(Fetch(data, reply));
        match select(answer, self.state.until_stopped()).await {
            Either::Left((answer, _)) => answer.ok(),
            Either::Right(_) => None,
        }
    }

    /// The data with a copy here, the least recently used first. Yields `None` in place of data that
    /// another thread is freeing at this moment.
    pub(crate) fn oldest_first(&self) -> impl Iterator<Item = Option<Data>> {
        let mut from = 0;
        // The lock is not held between items, so that the caller may evict them.
        std::iter::from_fn(move || {
            let lru = self.lru.lock();
            let (last_used, record) = lru.range(from..).next()?;
            from = last_used + 1;
            Some(record.upgrade().map(Data))
        })
    }
}

/// Asks the actor of the device that produced some data to download a host copy of it.
pub(crate) struct Fetch(pub(crate) Data, pub(crate) FetchReply);

impl actix::Message for Fetch {
    type Result = ();
}

/// Tells the sender of a [`Fetch`] whether the data now has a host copy.
pub(crate) type FetchReply = oneshot::Sender<Result<(), JobError>>;
