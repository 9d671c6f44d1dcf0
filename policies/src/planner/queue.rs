//! The order in which waiting tasks are offered to the devices.
//!
//! Priorities share device time by start-time fair queueing (Goyal, Vin and Cheng, 1996). Within a
//! priority, tasks that every policy would treat alike form a class. If the first of a class must
//! wait, so must the rest, and a decision costs the same with ten tasks waiting or ten thousand.

use std::collections::BTreeMap;

use foldhash::HashMap;

use crate::{DeviceSet, Priority, TaskId};

/// Device time that a priority gets for each second of the one below it.
const PRIORITY_RATIO: f64 = 16.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Class {
    pub(super) priority: Priority,
    pub(super) key: u128,
    pub(super) merge_key: Option<u64>,
    pub(super) devices: DeviceSet,
    /// The logarithm of the task's work.
    pub(super) magnitude: i32,
    pub(super) suspect: bool,
}

/// Where a task stands in the queue.
#[derive(Clone, Copy, Debug)]
pub(super) struct Place {
    class: Class,
    number: u64,
}

#[derive(Debug, Default)]
pub(super) struct Queue {
    members: HashMap<Class, BTreeMap<u64, TaskId>>,
    /// For each priority, its classes by the number of their first task.
    heads: [BTreeMap<u64, Class>; 3],
    /// For each priority, the virtual time from now at which its next order starts.
    starts: [f64; 3],
    next_number: u64,
}

impl Queue {
    pub(super) fn push(&mut self, task: TaskId, class: Class) -> Place {
        let (number, level) = (self.next_number, class.priority as usize);
        self.next_number += 1;
        let members = self.members.entry(class).or_default();
        if members.is_empty() {
            self.heads[level].insert(number, class);
        }
        members.insert(number, task);
        Place { class, number }
    }

    pub(super) fn remove(&mut self, Place { class, number }: Place) {
        let Some(members) = self.members.get_mut(&class) else { return };
        members.remove(&number);
        let heads = &mut self.heads[class.priority as usize];
        heads.remove(&number);
        match members.first_key_value() {
            Some((&first, _)) => _ = heads.insert(first, class),
            None => _ = self.members.remove(&class),
        }
    }

    /// The priorities that have tasks waiting, the most deserving first.
    pub(super) fn priorities(&self) -> impl Iterator<Item = Priority> + use<> {
        let mut all = [Priority::High, Priority::Normal, Priority::Low];
        all.sort_by(|&a, &b| self.starts[a as usize].total_cmp(&self.starts[b as usize]));
        all.map(|priority| (!self.heads[priority as usize].is_empty()).then_some(priority))
            .into_iter()
            .flatten()
    }

    /// The first class whose first task has at least the number `from`, and the `from` that skips it.
    pub(super) fn class_from(&self, priority: Priority, from: u64) -> Option<(Class, u64)> {
        self.heads[priority as usize].range(from..).next().map(|(&number, &class)| (class, number + 1))
    }

    pub(super) fn tasks(&self, class: &Class) -> impl ExactSizeIterator<Item = TaskId> {
        self.members[class].values().copied()
    }

    /// Charges `priority` for an order of `seconds`.
    pub(super) fn charge(&mut self, priority: Priority, seconds: f64) {
        let now = self.starts[priority as usize];
        self.starts[priority as usize] += seconds / PRIORITY_RATIO.powi(priority as i32);
        // A priority earns no credit while it is idle, or waits for a device that others do not use.
        self.starts.iter_mut().for_each(|start| *start = (*start - now).max(0.0));
    }

    /// Gives back what an order was charged and did not use, so that one estimate that was far too
    /// long does not shut its priority out.
    pub(super) fn refund(&mut self, priority: Priority, seconds: f64) {
        let start = &mut self.starts[priority as usize];
        *start = (*start - seconds / PRIORITY_RATIO.powi(priority as i32)).max(0.0);
    }
}
