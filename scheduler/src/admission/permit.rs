//! Holding room in the queue, and waiting for it.

use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Instant;

use clotilla_policies::Priority;

use super::account::{Claim, Room};
use super::refusal::Denied;
use super::tenant::Tenant;
use crate::Error;

/// One admitted task's place and bytes, which are released when the permit is dropped.
#[derive(Debug)]
pub(crate) struct Permit {
    pub(crate) tenant: Arc<Tenant>,
    room: Room,
    since: Instant,
    /// Whether no other task was in the queue when this one was admitted.
    pub(crate) was_alone: bool,
}

impl Permit {
    /// Admits a task of this many bytes at `now`, if there is room and no caller that should go first waits
    /// for it.
    pub(crate) fn try_new(tenant: &Arc<Tenant>, bytes: u64, now: Instant) -> Result<Self, Denied> {
        let (room, admitted) = tenant.admission.try_take(tenant.id, bytes)?;
        Ok(Self { tenant: tenant.clone(), room, since: now, was_alone: admitted == 1 })
    }

    /// Gives the room back at `now`. The permit can then be dropped on the thread that made it, which spares
    /// another core the tenant's reference count.
    pub(crate) fn release(&mut self, now: Instant) {
        let room = std::mem::take(&mut self.room);
        let stay = (room.tasks > 0).then(|| (now - self.since).as_secs_f64());
        self.tenant.admission.release(self.tenant.id, room, stay);
    }

    /// Makes the permit hold `bytes`, and returns whether there was room for them.
    ///
    /// If there was not, the permit keeps its place and holds no bytes: tasks that each held some while they
    /// waited for more could wait for each other for ever.
    pub(crate) fn try_resize(&mut self, bytes: u64) -> bool {
        let (id, held) = (self.tenant.id, &mut self.room.bytes);
        bytes == *held
            || self.tenant.admission.with_ledger(|ledger| {
                let wanted = ledger.room(0, bytes);
                let kept = if wanted.bytes <= *held { wanted.bytes } else { 0 };
                ledger.release(id, Room { tasks: 0, bytes: *held - kept }, None);
                let has_room = kept == wanted.bytes || ledger.try_take(id, wanted).is_ok();
                *held = if has_room { wanted.bytes } else { 0 };
                has_room
            })
    }

    /// Takes over the room of `other`, which is the same task's.
    pub(crate) fn absorb(&mut self, mut other: Self) {
        let Room { tasks, bytes } = std::mem::take(&mut other.room);
        self.room = Room { tasks: self.room.tasks + tasks, bytes: self.room.bytes + bytes };
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        if self.room != Room::default() {
            self.release(Instant::now());
        }
    }
}

/// A caller's place among those that wait for room. Dropping it gives the place up.
#[derive(Debug)]
pub(crate) struct Waiter {
    tenant: Arc<Tenant>,
    /// `None` once the room has been handed over as a permit.
    claim: Option<Claim>,
}

impl Waiter {
    /// Waits for a place for a new task, with its bytes.
    pub(crate) fn for_task(tenant: &Arc<Tenant>, bytes: u64, priority: Priority) -> Self {
        Self::new(tenant, 1, bytes, priority)
    }

    /// Waits for the bytes of a task that has its place.
    pub(crate) fn for_bytes(tenant: &Arc<Tenant>, bytes: u64) -> Self {
        Self::new(tenant, 0, bytes, Priority::default())
    }

    fn new(tenant: &Arc<Tenant>, tasks: u64, bytes: u64, priority: Priority) -> Self {
        let claim = tenant
            .admission
            .with_ledger(|ledger| ledger.claim(tenant.id, ledger.room(tasks, bytes), priority));
        Self { tenant: tenant.clone(), claim: Some(claim) }
    }

    /// Gives the permit, once only, or fails if the scheduler shuts down before the room is granted.
    pub(crate) fn poll(&mut self, context: &mut Context<'_>) -> Poll<Result<Permit, Error>> {
        let Some(claim) = self.claim else { return Poll::Pending };
        // The waker that this one replaces is dropped outside the lock.
        let mut waker = context.waker().clone();
        std::task::ready!(self.tenant.admission.with_ledger(|ledger| {
            let is_closed = ledger.is_closed_to(claim.room);
            match ledger.account(self.tenant.id).waker_mut(claim) {
                None => Poll::Ready(Ok(())),
                Some(_) if is_closed => Poll::Ready(Err(Error::ShutDown)),
                Some(registered) => {
                    std::mem::swap(registered, &mut waker);
                    Poll::Pending
                }
            }
        }))?;
        self.claim = None;
        Poll::Ready(Ok(Permit {
            tenant: self.tenant.clone(),
            room: claim.room,
            since: Instant::now(),
            was_alone: false,
        }))
    }
}

impl Drop for Waiter {
    fn drop(&mut self) {
        if let Some(claim) = self.claim {
            self.tenant.admission.unless_forked(|ledger| ledger.withdraw(self.tenant.id, claim));
        }
    }
}
