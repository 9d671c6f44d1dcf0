//! The order in which waiting tasks are offered to the devices.
//!
//! Tenants take turns as `shares` decides. A tenant's priorities share its device time in the same way, by
//! start-time fair queueing. Within a priority, tasks that every policy would treat alike form a class. If
//! the first task of a class must wait, so must the rest, so a decision costs the same with ten tasks waiting
//! or ten thousand.

use std::collections::BTreeMap;

use foldhash::HashMap;

use super::classes::{ClassIndex, Classes, TaskClass};
use super::shares::Shares;
use crate::{Priority, TaskId, TenantId, Ticket};

/// The virtual time that a second of device time costs each priority, from `Low` up. So each gets 16 times
/// the device time of the one below it.
const PRIORITY_COSTS: [f64; 3] = [1.0, 1.0 / 16.0, 1.0 / 256.0];
/// How many tenants with nothing waiting keep their part of the queue, so that their next task allocates
/// less.
const MAX_IDLE_TENANTS: usize = 64;

/// A task's position in the queue: its class, and a sequence number that rises with each arrival.
#[derive(Clone, Copy, Debug)]
pub(super) struct QueuePosition {
    class: ClassIndex,
    sequence: u64,
}

/// One tenant's part of the queue.
#[derive(Debug, Default)]
struct TenantQueue {
    /// For each priority, its classes by the sequence number of their first task.
    heads: [BTreeMap<u64, ClassIndex>; 3],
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
    pub(super) classes: Classes,
    tenants: HashMap<TenantId, TenantQueue>,
    pub(super) shares: Shares,
    next_sequence: u64,
}

impl Queue {
    pub(super) fn push(&mut self, task: TaskId, class: TaskClass) -> QueuePosition {
        let sequence = self.next_sequence;
        self.next_sequence += 1;
        let index = self.classes.index_of(class);
        let tasks = &mut self.classes[index];
        if tasks.len() == 0 {
            if self.tenants.len() > 2 * self.shares.waiting_tenants() + MAX_IDLE_TENANTS {
                self.tenants.retain(|_, tenant| !tenant.is_empty());
                self.tenants.shrink_to_fit();
            }
            let tenant = self.tenants.entry(class.tenant).or_default();
            if tenant.is_empty() {
                self.shares.set_waiting(class.tenant, true);
            }
            tenant.heads[class.priority as usize].insert(sequence, index);
        }
        tasks.push(sequence, task);
        QueuePosition { class: index, sequence }
    }

    pub(super) fn remove(&mut self, QueuePosition { class, sequence }: QueuePosition) {
        let tasks = &mut self.classes[class];
        let was_first = tasks.first_sequence() == Some(sequence);
        tasks.remove(sequence);
        let Some(tenant) = self.tenants.get_mut(&tasks.class.tenant).filter(|_| was_first) else { return };
        let heads = &mut tenant.heads[tasks.class.priority as usize];
        heads.remove(&sequence);
        if let Some(first) = tasks.first_sequence() {
            heads.insert(first, class);
        } else if tenant.is_empty() {
            self.shares.set_waiting(tasks.class.tenant, false);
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

    /// Whether `class` still has this `index`, and no other tenant or priority has tasks waiting.
    pub(super) fn is_alone(&self, index: ClassIndex, class: &TaskClass) -> bool {
        self.shares.waiting_tenants() == 1
            && self.classes[index].class == *class
            && self.priorities(class.tenant).all(|priority| priority == class.priority)
    }

    /// Whether a task of the same kind, in another class, arrived after `sequence` and before the first task of
    /// the class at `index`.
    pub(super) fn has_earlier_of_its_kind(&self, index: ClassIndex, sequence: u64) -> bool {
        let TaskClass { tenant, priority, key, .. } = self.classes[index].class;
        let between = self.tenants.get(&tenant).zip(self.classes[index].first_sequence());
        between.is_some_and(|(tenant, first)| {
            let mut heads = tenant.heads[priority as usize].range(sequence.min(first)..first);
            heads.any(|(_, &other)| self.classes[other].class.key == key)
        })
    }

    /// The oldest class of this tenant and priority whose first task has a sequence number of at least
    /// `from`, and the value of `from` that gives the class after it.
    pub(super) fn class_from(
        &self,
        tenant: TenantId,
        priority: Priority,
        from: u64,
    ) -> Option<(ClassIndex, u64)> {
        let heads = &self.tenants.get(&tenant)?.heads[priority as usize];
        heads.range(from..).next().map(|(&sequence, &class)| (class, sequence + 1))
    }

    /// Charges a task's tenant and priority for a work order that is expected to take `seconds`.
    pub(super) fn charge(&mut self, Ticket { tenant, priority, .. }: Ticket, seconds: f64) {
        self.shares.charge(tenant, seconds);
        let Some(TenantQueue { virtual_starts, .. }) = self.tenants.get_mut(&tenant) else { return };
        let now = virtual_starts[priority as usize];
        virtual_starts[priority as usize] += seconds * PRIORITY_COSTS[priority as usize];
        // Clamped at zero: a priority earns no credit while it is idle, or while it waits for a device that
        // others do not use.
        virtual_starts.iter_mut().for_each(|start| *start = (*start - now).max(0.0));
    }

    /// Refunds to a task's priority the `seconds` that a work order was charged and did not use, so that one
    /// estimate that was far too long does not shut the priority out.
    pub(super) fn refund(&mut self, Ticket { tenant, priority, .. }: Ticket, seconds: f64) {
        if let Some(tenant) = self.tenants.get_mut(&tenant) {
            let start = &mut tenant.virtual_starts[priority as usize];
            *start = (*start - seconds * PRIORITY_COSTS[priority as usize]).max(0.0);
        }
    }
}
