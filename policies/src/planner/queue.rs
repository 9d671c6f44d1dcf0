//! The order in which waiting tasks are offered to the devices.
//!
//! Tenants take turns as `shares` decides. A tenant's priorities share its device time in the same way, by
//! start-time fair queueing. Within a priority, tasks that every policy would treat alike form a class. If
//! the first task of a class must wait, so must the rest, so a decision costs the same with ten tasks waiting
//! or ten thousand.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::shares::Shares;
use crate::{DeviceSet, Priority, TaskId, TenantId, Ticket};

/// Device time that a priority gets for each second of the one below it.
const PRIORITY_RATIO: f64 = 16.0;
/// How many tenants with nothing waiting keep their part of the queue, so that their next task allocates
/// less.
const MAX_IDLE_TENANTS: usize = 64;

/// The properties that the tasks of one class have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct TaskClass {
    pub(super) tenant: TenantId,
    pub(super) priority: Priority,
    pub(super) key: u128,
    pub(super) merge_key: Option<u64>,
    /// The devices that may run the task's next chunk.
    pub(super) devices: DeviceSet,
    /// The base-2 logarithm of the task's estimated operations.
    pub(super) magnitude: i32,
    /// Whether a device was lost under the task's next chunk, which must then run alone.
    pub(super) suspect: bool,
}

/// A task's position in the queue: its class, and a sequence number that rises with each arrival.
#[derive(Clone, Copy, Debug)]
pub(super) struct QueuePosition {
    class: TaskClass,
    sequence: u64,
}

/// One tenant's part of the queue.
#[derive(Debug, Default)]
struct TenantQueue {
    /// For each priority, its classes by the sequence number of their first task.
    heads: [BTreeMap<u64, TaskClass>; 3],
    /// For each priority, the virtual start time of its next work order, relative to the current virtual
    /// time.
    virtual_starts: [f64; 3],
}

impl TenantQueue {
    fn is_empty(&self) -> bool {
        self.heads.iter().all(BTreeMap::is_empty)
    }
}

#[derive(Debug, Default)]
pub(super) struct Queue {
    /// The tasks of each class, by sequence number.
    tasks: HashMap<TaskClass, BTreeMap<u64, TaskId>>,
    tenants: HashMap<TenantId, TenantQueue>,
    pub(super) shares: Shares,
    next_sequence: u64,
}

impl Queue {
    pub(super) fn push(&mut self, task: TaskId, class: TaskClass) -> QueuePosition {
        let sequence = self.next_sequence;
        self.next_sequence += 1;
        let tasks = self.tasks.entry(class).or_default();
        if tasks.is_empty() {
            if self.tenants.len() > 2 * self.shares.waiting_tenants() + MAX_IDLE_TENANTS {
                self.tenants.retain(|_, tenant| !tenant.is_empty());
                self.tenants.shrink_to_fit();
            }
            let tenant = self.tenants.entry(class.tenant).or_default();
            if tenant.is_empty() {
                self.shares.set_waiting(class.tenant, true);
            }
            tenant.heads[class.priority as usize].insert(sequence, class);
        }
        tasks.insert(sequence, task);
        QueuePosition { class, sequence }
    }

    pub(super) fn remove(&mut self, QueuePosition { class, sequence }: QueuePosition) {
        let Some(tasks) = self.tasks.get_mut(&class) else { return };
        let Some(tenant) = self.tenants.get_mut(&class.tenant) else { return };
        tasks.remove(&sequence);
        let heads = &mut tenant.heads[class.priority as usize];
        heads.remove(&sequence);
        match tasks.first_key_value() {
            Some((&first, _)) => _ = heads.insert(first, class),
            None => _ = self.tasks.remove(&class),
        }
        if tenant.is_empty() {
            self.shares.set_waiting(class.tenant, false);
        }
    }

    /// The priorities at which `tenant` has tasks waiting, the earliest virtual start time first.
    pub(super) fn priorities(&self, tenant: TenantId) -> impl Iterator<Item = Priority> + use<> {
        let waiting = self.tenants.get(&tenant).map(|TenantQueue { heads, virtual_starts }| {
            let mut all = [Priority::High, Priority::Normal, Priority::Low];
            all.sort_by(|&a, &b| virtual_starts[a as usize].total_cmp(&virtual_starts[b as usize]));
            all.map(|priority| (!heads[priority as usize].is_empty()).then_some(priority))
        });
        waiting.unwrap_or_default().into_iter().flatten()
    }

    /// Whether no other tenant or priority than that of `class` has tasks waiting.
    pub(super) fn is_alone(&self, class: &TaskClass) -> bool {
        self.shares.waiting_tenants() == 1
            && self.tasks.contains_key(class)
            && self.priorities(class.tenant).all(|priority| priority == class.priority)
    }

    /// The oldest class of this tenant and priority whose first task has a sequence number of at least
    /// `from`, and the value of `from` that gives the class after it.
    pub(super) fn class_from(
        &self,
        tenant: TenantId,
        priority: Priority,
        from: u64,
    ) -> Option<(TaskClass, u64)> {
        let heads = &self.tenants.get(&tenant)?.heads[priority as usize];
        heads.range(from..).next().map(|(&sequence, &class)| (class, sequence + 1))
    }

    pub(super) fn tasks(&self, class: &TaskClass) -> impl ExactSizeIterator<Item = TaskId> {
        self.tasks[class].values().copied()
    }

    /// Charges a task's tenant and priority for a work order that is expected to take `seconds`.
    pub(super) fn charge(&mut self, Ticket { tenant, priority, .. }: Ticket, seconds: f64) {
        self.shares.charge(tenant, seconds);
        let Some(TenantQueue { virtual_starts, .. }) = self.tenants.get_mut(&tenant) else { return };
        let now = virtual_starts[priority as usize];
        virtual_starts[priority as usize] += seconds / PRIORITY_RATIO.powi(priority as i32);
        // Clamped at zero: a priority earns no credit while it is idle, or while it waits for a device that
        // others do not use.
        virtual_starts.iter_mut().for_each(|start| *start = (*start - now).max(0.0));
    }

    /// Refunds to a task's priority the `seconds` that a work order was charged and did not use, so that one
    /// estimate that was far too long does not shut the priority out.
    pub(super) fn refund(&mut self, Ticket { tenant, priority, .. }: Ticket, seconds: f64) {
        if let Some(tenant) = self.tenants.get_mut(&tenant) {
            let start = &mut tenant.virtual_starts[priority as usize];
            *start = (*start - seconds / PRIORITY_RATIO.powi(priority as i32)).max(0.0);
        }
    }
}
