//! Queues for things that are served whole and one at a time: room in admission, planning and builds.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;

use crate::{Priority, TenantId, Ticket};

/// How many items in a row may pass the oldest one because their priority is higher.
const MAX_PASSES: u32 = 16;

/// Items by priority, and then by a sequence number that rises with each arrival. No priority starves.
#[derive(Debug)]
pub struct PriorityQueue<T> {
    by_priority: [BTreeMap<u64, T>; 3],
    /// How many items in a row have been served ahead of an older one.
    passes: u32,
}

impl<T> Default for PriorityQueue<T> {
    fn default() -> Self {
        Self { by_priority: Default::default(), passes: 0 }
    }
}

impl<T> PriorityQueue<T> {
    /// Adds an item, or replaces the one with this priority and sequence number.
    pub fn insert(&mut self, priority: Priority, sequence: u64, item: T) {
        self.by_priority[priority as usize].insert(sequence, item);
    }

    /// Takes an item out of the queue without serving it.
    pub fn remove(&mut self, priority: Priority, sequence: u64) -> Option<T> {
        self.by_priority[priority as usize].remove(&sequence)
    }

    /// The item with this priority and sequence number, if it still waits.
    pub fn get_mut(&mut self, priority: Priority, sequence: u64) -> Option<&mut T> {
        self.by_priority[priority as usize].get_mut(&sequence)
    }

    /// The item that is next, with its priority and sequence number.
    pub fn peek(&self) -> Option<(Priority, u64, &T)> {
        if self.passes < MAX_PASSES { self.heads().next() } else { self.heads().min_by_key(|head| head.1) }
    }

    /// Serves the item that is next.
    pub fn pop(&mut self) -> Option<T> {
        let (priority, sequence, _) = self.peek()?;
        self.passes = if self.heads().any(|head| head.1 < sequence) { self.passes + 1 } else { 0 };
        self.remove(priority, sequence)
    }

    /// Every waiting item.
    pub fn items(&self) -> impl Iterator<Item = &T> {
        self.by_priority.iter().flat_map(BTreeMap::values)
    }

    /// The number of waiting items.
    pub fn len(&self) -> usize {
        self.by_priority.iter().map(BTreeMap::len).sum()
    }

    /// Whether no item waits.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The oldest item of each priority, the highest priority first.
    fn heads(&self) -> impl Iterator<Item = (Priority, u64, &T)> {
        [Priority::High, Priority::Normal, Priority::Low].into_iter().filter_map(|priority| {
            let (&sequence, item) = self.by_priority[priority as usize].first_key_value()?;
            Some((priority, sequence, item))
        })
    }
}

/// Serves tenants in turn, and each tenant's items by priority. A tenant that had nothing waiting goes ahead
/// of the one that was just served.
#[derive(Debug)]
pub struct FairQueue<T> {
    /// For each tenant that has items waiting, its next turn and those items.
    tenants: HashMap<TenantId, (u64, PriorityQueue<T>)>,
    turns: BTreeSet<(u64, TenantId)>,
    /// The number of items served so far, which is the turn that a new tenant gets.
    served: u64,
}

impl<T> Default for FairQueue<T> {
    fn default() -> Self {
        Self { tenants: HashMap::default(), turns: BTreeSet::new(), served: 0 }
    }
}

impl<T> FairQueue<T> {
    /// Adds an item, or replaces the one with this ticket.
    pub fn insert(&mut self, Ticket { tenant, priority, task }: Ticket, item: T) {
        let (turn, items) = self.tenants.entry(tenant).or_insert((self.served, PriorityQueue::default()));
        items.insert(priority, task, item);
        self.turns.insert((*turn, tenant));
    }

    /// Takes an item out of the queue without serving it.
    pub fn remove(&mut self, Ticket { tenant, priority, task }: Ticket) -> Option<T> {
        let (turn, items) = self.tenants.get_mut(&tenant)?;
        let item = items.remove(priority, task);
        if items.is_empty() {
            self.turns.remove(&(*turn, tenant));
            self.tenants.remove(&tenant);
        }
        item
    }

    /// Serves the first tenant in turn whose next item is `eligible`.
    pub fn pop_if(&mut self, eligible: impl Fn(Ticket) -> bool) -> Option<(Ticket, T)> {
        let next = |&(_, tenant): &(u64, TenantId)| {
            self.tenants[&tenant].1.peek().map(|(priority, task, _)| Ticket { tenant, priority, task })
        };
        let ticket = self.turns.iter().filter_map(next).find(|&ticket| eligible(ticket))?;
        let (turn, mut items) = self.tenants.remove(&ticket.tenant)?;
        self.turns.remove(&(turn, ticket.tenant));
        self.served += 1;
        let item = items.pop()?;
        if !items.is_empty() {
            let turn = self.served + self.turns.len() as u64 + 1;
            self.turns.insert((turn, ticket.tenant));
            self.tenants.insert(ticket.tenant, (turn, items));
        }
        Some((ticket, item))
    }

    /// The waiting items of one tenant.
    pub fn items_of(&self, tenant: TenantId) -> impl Iterator<Item = &T> {
        self.tenants.get(&tenant).into_iter().flat_map(|(_, items)| items.items())
    }

    /// The number of tenants that have items waiting.
    pub fn tenants(&self) -> usize {
        self.turns.len()
    }

    /// Whether no item waits.
    pub fn is_empty(&self) -> bool {
        self.turns.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_higher_priority_goes_first_but_passes_an_older_item_only_so_often() {
        let mut queue = PriorityQueue::default();
        queue.insert(Priority::Low, 0, 0);
        (1..40).for_each(|sequence| queue.insert(Priority::High, sequence, sequence));
        let served: Vec<_> = std::iter::from_fn(|| queue.pop()).collect();
        assert_eq!(served, (1..=16).chain([0]).chain(17..40).collect::<Vec<_>>());
    }

    #[test]
    fn a_new_tenant_is_next_and_a_stream_of_new_tenants_starves_nobody() {
        let ticket = |tenant, priority, task| Ticket { tenant: TenantId(tenant), priority, task };
        let mut queue = FairQueue::default();
        (0..100).for_each(|task| queue.insert(ticket(0, Priority::High, task), ()));
        queue.pop_if(|_| true);
        let mut serve_after_arrival = |tenant| {
            queue.insert(ticket(tenant, Priority::Low, 100 + tenant), ());
            queue.pop_if(|_| true).unwrap().0.tenant.0
        };
        assert_eq!(serve_after_arrival(1), 1);
        assert!((2..20).filter(|&tenant| serve_after_arrival(tenant) == 0).count() >= 3);
    }
}
