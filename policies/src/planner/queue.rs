//! The order in which waiting tasks are offered to the devices.
//!
//! Priorities share device time by start-time fair queueing (Goyal, Vin and Cheng, 1996). Within a
//! priority, tasks that every policy would treat alike form a class. If the first task of a class must
//! wait, so must the rest, so a decision costs the same with ten tasks waiting or ten thousand.

use std::collections::BTreeMap;

use foldhash::HashMap;

use crate::{DeviceSet, Priority, TaskId};

/// Device time that a priority gets for each second of the one below it.
const PRIORITY_RATIO: f64 = 16.0;

/// The properties that the tasks of one class have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct TaskClass {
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

#[derive(Debug, Default)]
pub(super) struct Queue {
    /// The tasks of each class, by sequence number.
    tasks: HashMap<TaskClass, BTreeMap<u64, TaskId>>,
    /// For each priority, its classes by the sequence number of their first task.
    heads: [BTreeMap<u64, TaskClass>; 3],
    /// For each priority, the virtual start time of its next work order, relative to the current virtual
    /// time.
    virtual_starts: [f64; 3],
    next_sequence: u64,
}

impl Queue {
    pub(super) fn push(&mut self, task: TaskId, class: TaskClass) -> QueuePosition {
        let (sequence, level) = (self.next_sequence, class.priority as usize);
        self.next_sequence += 1;
        let tasks = self.tasks.entry(class).or_default();
        if tasks.is_empty() {
            self.heads[level].insert(sequence, class);
        }
        tasks.insert(sequence, task);
        QueuePosition { class, sequence }
    }

    pub(super) fn remove(&mut self, QueuePosition { class, sequence }: QueuePosition) {
        let Some(tasks) = self.tasks.get_mut(&class) else { return };
        tasks.remove(&sequence);
        let heads = &mut self.heads[class.priority as usize];
        heads.remove(&sequence);
        match tasks.first_key_value() {
            Some((&first, _)) => _ = heads.insert(first, class),
            None => _ = self.tasks.remove(&class),
        }
    }

    /// The priorities that have tasks waiting, the earliest virtual start time first.
    pub(super) fn priorities(&self) -> impl Iterator<Item = Priority> + use<> {
        let mut all = [Priority::High, Priority::Normal, Priority::Low];
        all.sort_by(|&a, &b| self.virtual_starts[a as usize].total_cmp(&self.virtual_starts[b as usize]));
        all.map(|priority| (!self.heads[priority as usize].is_empty()).then_some(priority))
            .into_iter()
            .flatten()
    }

    /// The oldest class of `priority` whose first task has a sequence number of at least `from`, and the
    /// value of `from` that gives the class after it.
    pub(super) fn class_from(&self, priority: Priority, from: u64) -> Option<(TaskClass, u64)> {
        self.heads[priority as usize].range(from..).next().map(|(&sequence, &class)| (class, sequence + 1))
    }

    pub(super) fn tasks(&self, class: &TaskClass) -> impl ExactSizeIterator<Item = TaskId> {
        self.tasks[class].values().copied()
    }

    /// Charges `priority` for a work order that is expected to take `seconds`.
    pub(super) fn charge(&mut self, priority: Priority, seconds: f64) {
        let now = self.virtual_starts[priority as usize];
        self.virtual_starts[priority as usize] += seconds / PRIORITY_RATIO.powi(priority as i32);
        // Clamped at zero: a priority earns no credit while it is idle, or while it waits for a device that
        // others do not use.
        self.virtual_starts.iter_mut().for_each(|start| *start = (*start - now).max(0.0));
    }

    /// Refunds the `seconds` that a work order was charged and did not use, so that one estimate that was
    /// far too long does not shut its priority out.
    pub(super) fn refund(&mut self, priority: Priority, seconds: f64) {
        let start = &mut self.virtual_starts[priority as usize];
        *start = (*start - seconds / PRIORITY_RATIO.powi(priority as i32)).max(0.0);
    }
}
