//! Statements for the work-items that share a lane, which are its parts.

use super::builder::Slot;
use super::program::Statement;
use super::{Builder, Op, Partition, Type, Value, Vectors};

impl Builder {
    /// Runs `body` with each part on work of its own. No part may touch memory that another writes there.
    /// The barriers between such stretches are added later, by [`share`](super::share).
    pub fn divided<R>(&self, body: impl FnOnce() -> R) -> R {
        if self.form.parts == 1 || self.context.get().is_divided {
            return body();
        }
        self.push(Statement::Divide);
        let result = self.within(|context| context.is_divided = true, body);
        self.push(Statement::Join);
        result
    }

    /// The number of this part, as an index.
    pub fn part(&self) -> Value<'_> {
        if self.form.parts == 1 {
            return self.index(0);
        }
        self.in_prologue(Vec::from_iter(0..self.form.parts), || self.emit(Op::Part, Type::Index, &[]))
    }

    /// This part's entry of `indices`. It is computed once, so it may take a register throughout.
    pub(crate) fn by_part(&self, indices: &[usize]) -> Value<'_> {
        let (part, least) = (self.part(), indices.iter().copied().min().unwrap_or(0));
        let offsets: Vec<_> = indices.iter().map(|index| index - least).collect();
        self.in_prologue(offsets.clone(), || self.column(&offsets, 0, part)) + least
    }

    /// The index that `write` gives, which it computes in the prologue unless an earlier call had this `key`.
    fn in_prologue<'b>(&'b self, key: Vec<usize>, write: impl FnOnce() -> Value<'b>) -> Value<'b> {
        let mut registers = self.part_registers.borrow_mut();
        let operand = *registers.entry(key).or_insert_with(|| {
            let mut operand = self.index(0).operand;
            let statements = self.nested(|| operand = write().operand);
            self.prologue.borrow_mut().extend(statements);
            operand
        });
        Value::new(self, operand, Type::Index)
    }

    /// Whether this part's number is in a range.
    pub fn is_part_in(&self, parts: std::ops::Range<usize>) -> Value<'_> {
        let (part, all) = (self.part().broadcast(), self.mask(true));
        if parts.len() <= 1 {
            return self.mask(!parts.is_empty()) & part.eq(parts.start);
        }
        let is_after_start = if parts.start == 0 { all } else { part.ge(parts.start) };
        is_after_start & if parts.end >= self.form.parts { all } else { part.lt(parts.end) }
    }

    /// Whether this part's entry of `entries` is there.
    pub(crate) fn has_entry<T>(&self, entries: &[Option<T>]) -> Value<'_> {
        let start = entries.iter().position(Option::is_some).unwrap_or(0);
        let parts = start..start + entries.iter().flatten().count();
        if entries[parts.clone()].iter().all(Option::is_some) {
            return self.is_part_in(parts);
        }
        self.by_part(&Vec::from_iter(entries.iter().map(|entry| entry.is_some().into()))).broadcast().eq(1)
    }

    /// The partition of a program whose vectors are divided.
    pub fn partition(&self) -> Option<&Partition> {
        if let Vectors::Divided(partition) = &self.form.vectors { Some(partition) } else { None }
    }

    /// Runs `body` for each slot of a divided vector, with the index of each part's entry and whether the
    /// part has one.
    pub(super) fn each_slot<'b>(&'b self, mut body: impl FnMut(Value<'b>, Value<'b>)) {
        self.divided(|| {
            for (number, entries) in self.partition().iter().flat_map(|it| it.slots.iter().enumerate()) {
                let (index, is_used) = (self.by_part(&without_gaps(entries)), self.has_entry(entries));
                let slot = Slot { number, index: index.operand, is_used: is_used.operand };
                self.within(|context| context.slot = Some(slot), || body(index, is_used));
            }
        });
    }
}

/// `entries`, with the first that is there in place of each that is not.
pub(crate) fn without_gaps<T: Copy>(entries: &[Option<T>]) -> Vec<T> {
    let first = entries.iter().find_map(|&entry| entry);
    entries.iter().filter_map(|entry| entry.or(first)).collect()
}
