//! Admission control: the bound on the number and bytes of admitted tasks. An actor's mailbox gives no such
//! bound.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore, TryAcquireError};

/// A semaphore hands out at most `u32::MAX` permits at once, and fewer on 32-bit targets.
const MAX_PERMITS: u64 = 1 << 28;

/// Two first-come, first-served semaphores: a task waits for a task slot, and then for its bytes.
#[derive(Clone, Debug)]
pub(crate) struct Admission {
    tasks: Arc<Semaphore>,
    bytes: Arc<Semaphore>,
    task_limit: u64,
    byte_permits: u64,
    /// More than 1 if the byte limit is too large for a semaphore to count single bytes.
    bytes_per_permit: u64,
}

/// One admitted task's slot and bytes, which are released when the permit is dropped.
#[derive(Debug)]
pub(crate) struct Permit {
    _task: OwnedSemaphorePermit,
    _bytes: OwnedSemaphorePermit,
}

impl Admission {
    pub(crate) fn new(tasks: u64, bytes: u64) -> Self {
        let (task_limit, bytes_per_permit) = (tasks.min(MAX_PERMITS), bytes.div_ceil(MAX_PERMITS));
        let byte_permits = bytes / bytes_per_permit;
        let semaphore = |permits| Arc::new(Semaphore::new(permits as usize));
        Self {
            tasks: semaphore(task_limit),
            bytes: semaphore(byte_permits),
            task_limit,
            byte_permits,
            bytes_per_permit,
        }
    }

    /// Waits until a task of this many bytes can be admitted. Gives `None` once admission is closed.
    pub(crate) async fn admit(self, bytes: u64) -> Option<Permit> {
        let permits = self.permits(bytes);
        let task = self.tasks.acquire_owned().await.ok()?;
        Some(Permit { _task: task, _bytes: self.bytes.acquire_many_owned(permits).await.ok()? })
    }

    pub(crate) fn try_admit(&self, bytes: u64) -> Result<Permit, TryAcquireError> {
        let task = self.tasks.clone().try_acquire_owned()?;
        Ok(Permit { _task: task, _bytes: self.bytes.clone().try_acquire_many_owned(self.permits(bytes))? })
    }

    pub(crate) fn close(&self) {
        self.tasks.close();
        self.bytes.close();
    }

    /// The number of tasks and of bytes that are admitted, or already reserved for the next waiter.
    pub(crate) fn in_use(&self) -> (u64, u64) {
        let bytes = (self.byte_permits - self.bytes.available_permits() as u64) * self.bytes_per_permit;
        (self.task_limit - self.tasks.available_permits() as u64, bytes)
    }

    /// The byte permits for a task. A task above the limit takes all of them, and so runs alone.
    fn permits(&self, bytes: u64) -> u32 {
        bytes.div_ceil(self.bytes_per_permit).min(self.byte_permits) as u32
    }
}
