//! The classes of waiting tasks, each with its tasks in order of arrival.
//!
//! A task's class is looked up once, when the task is queued. After that it is reached by its index.

use std::collections::VecDeque;
use std::ops::{Index, IndexMut};

use foldhash::HashMap;

use crate::{DeviceSet, Priority, TaskId, TenantId};

/// How many classes with no tasks are kept, so that their next task allocates nothing.
const MAX_IDLE_CLASSES: usize = 64;
/// The most tasks for which a class that has none keeps its memory.
const MAX_IDLE_CAPACITY: usize = 1024;

/// The properties that the tasks of one class have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct TaskClass {
    pub(super) tenant: TenantId,
    pub(super) priority: Priority,
    pub(super) key: u128,
    pub(super) merge_key: Option<u64>,
    /// The devices that may run the task's next chunk.
    pub(super) devices: DeviceSet,
    /// Those of them that are no fallback. A task that waits for one device must not hold up another's.
    pub(super) preferred: DeviceSet,
    /// The base-2 logarithm of the task's estimated operations.
    pub(super) magnitude: i32,
    /// Whether a device was lost under the task's next chunk, which must then run alone.
    pub(super) suspect: bool,
}

/// One class and its tasks.
#[derive(Debug)]
pub(super) struct ClassQueue {
    pub(super) class: TaskClass,
    /// The tasks by rising sequence number. One that was removed from the middle leaves a `None`, which is
    /// never first.
    entries: VecDeque<(u64, Option<TaskId>)>,
    len: usize,
}

impl ClassQueue {
    fn new(class: TaskClass) -> Self {
        Self { class, entries: VecDeque::new(), len: 0 }
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn tasks(&self) -> impl Iterator<Item = TaskId> {
        self.entries.iter().filter_map(|&(_, task)| task)
    }

    pub(super) fn first_sequence(&self) -> Option<u64> {
        self.entries.front().map(|&(sequence, _)| sequence)
    }

    /// Adds a task whose `sequence` number is higher than any before.
    pub(super) fn push(&mut self, sequence: u64, task: TaskId) {
        self.entries.push_back((sequence, Some(task)));
        self.len += 1;
    }

    /// Removes the task with this `sequence` number, which must be there.
    pub(super) fn remove(&mut self, sequence: u64) {
        self.len -= 1;
        if self.first_sequence() == Some(sequence) {
            self.entries.pop_front();
            while self.entries.pop_front_if(|(_, task)| task.is_none()).is_some() {}
        } else {
            let position = self.entries.partition_point(|&(other, _)| other < sequence);
            self.entries[position].1 = None;
        }
        if self.len == 0 {
            self.entries.shrink_to(MAX_IDLE_CAPACITY);
        } else if self.entries.len() > 2 * self.len {
            self.entries.retain(|(_, task)| task.is_some());
        }
    }
}

/// Identifies a class for as long as it has tasks. Afterwards the index may be given to another.
#[derive(Clone, Copy, Debug)]
pub(super) struct ClassIndex(usize);

#[derive(Debug, Default)]
pub(super) struct Classes {
    queues: Vec<ClassQueue>,
    indices: HashMap<TaskClass, ClassIndex>,
    /// The indices that no class has.
    free: Vec<ClassIndex>,
    /// The number of classes at which those with no tasks are next forgotten.
    sweep_at: usize,
}

impl Classes {
    /// The index of `class`, which is added if it is new.
    pub(super) fn index_of(&mut self, class: TaskClass) -> ClassIndex {
        if let Some(&index) = self.indices.get(&class) {
            return index;
        }
        if self.indices.len() >= self.sweep_at {
            let idle = self.indices.extract_if(|_, index| self.queues[index.0].len == 0);
            self.free.extend(idle.map(|(_, index)| index));
            self.sweep_at = 2 * self.indices.len() + MAX_IDLE_CLASSES;
        }
        let index = self.free.pop().unwrap_or(ClassIndex(self.queues.len()));
        match self.queues.get_mut(index.0) {
            Some(queue) => *queue = ClassQueue::new(class),
            None => self.queues.push(ClassQueue::new(class)),
        }
        self.indices.insert(class, index);
        index
    }
}

impl Index<ClassIndex> for Classes {
    type Output = ClassQueue;

    fn index(&self, index: ClassIndex) -> &ClassQueue {
        &self.queues[index.0]
    }
}

impl IndexMut<ClassIndex> for Classes {
    fn index_mut(&mut self, index: ClassIndex) -> &mut ClassQueue {
        &mut self.queues[index.0]
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn class(key: u128) -> TaskClass {
        let (tenant, priority, merge_key, devices) = Default::default();
        TaskClass {
            tenant,
            priority,
            key,
            merge_key,
            devices,
            preferred: devices,
            magnitude: 0,
            suspect: false,
        }
    }

    #[test]
    fn classes_with_no_tasks_are_forgotten_and_the_others_keep_theirs() {
        let mut classes = Classes::default();
        let kept = classes.index_of(class(0));
        classes[kept].push(0, 7);
        for key in 1..10_000 {
            let index = classes.index_of(class(key));
            classes[index].push(1, 1);
            classes[index].remove(1);
        }
        assert!(classes.queues.len() < 2 * MAX_IDLE_CLASSES && classes[kept].tasks().eq([7]));
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_class_keeps_its_tasks_as_a_plain_list_does(steps in prop::collection::vec(prop::option::of(0..9usize), 0..200)) {
            let (mut queue, mut list) = (ClassQueue::new(class(0)), Vec::new());
            for (sequence, step) in (0..).zip(steps) {
                match step.filter(|&position| position < list.len()) {
                    Some(position) => queue.remove(list.remove(position)),
                    None => {
                        queue.push(sequence, sequence);
                        list.push(sequence);
                    }
                }
                prop_assert_eq!((queue.len(), queue.first_sequence()), (list.len(), list.first().copied()));
                prop_assert!(queue.tasks().eq(list.iter().copied()) && queue.entries.len() <= 2 * list.len());
            }
        }
    }
}
