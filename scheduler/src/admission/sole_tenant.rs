//! Admission's quick path, for as long as one tenant has the queue to itself and nobody waits.
//!
//! A caller takes room and a device's thread gives it back, so all that they touch moves between their cores
//! twice for each task. The ledger is several cache lines, and this copy of the one account in use is one.

use clotilla_policies::TenantId;

use super::account::{Room, Usage};

/// The usage of the only tenant that holds any room. While this exists, the ledger's own figures are stale.
#[derive(Debug)]
pub(super) struct SoleTenant {
    pub(super) id: TenantId,
    /// The lower of the scheduler's limits and the tenant's quotas.
    pub(super) limit: Room,
    pub(super) usage: Usage,
}

impl SoleTenant {
    /// Takes `room` if it is within the limit, and returns the number of admitted tasks. Otherwise the ledger
    /// must decide.
    pub(super) fn try_take(&mut self, room: Room) -> Option<u64> {
        let held = self.usage.room;
        if held.tasks + room.tasks > self.limit.tasks
            || held.bytes.saturating_add(room.bytes) > self.limit.bytes
        {
            return None;
        }
        self.usage.add(room);
        Some(self.usage.room.tasks)
    }
}
