//! The variables that a member keeps from one launch to the next.

use std::cell::RefCell;

use clotilla_codegen::ir::{Array, Builder, Type, Value};

use crate::layout::Buffer;

/// Makes variables, and gives each a column in which it waits between launches.
pub(crate) struct Checkpoint<'b> {
    b: &'b Builder,
    entries: RefCell<Vec<Entry<'b>>>,
}

/// A variable or an array of them, and its first column.
struct Entry<'b> {
    variables: Variables<'b>,
    buffer: Buffer,
    column: usize,
    len: usize,
}

enum Variables<'b> {
    One(Value<'b>),
    Many(Array<'b>),
}

impl<'b> Checkpoint<'b> {
    pub(super) fn new(b: &'b Builder) -> Self {
        Self { b, entries: RefCell::default() }
    }

    /// A real or an int variable. A member that is new has the value `initial`.
    pub(crate) fn variable(&self, initial: Value<'b>) -> Value<'b> {
        let variable = self.b.variable(initial);
        self.add(Variables::One(variable), initial.kind, 1);
        variable
    }

    /// An array of real or int variables, which a new member must fill.
    pub(crate) fn array(&self, kind: Type, len: usize) -> Array<'b> {
        self.keep(self.b.variables(kind, len))
    }

    /// As [`array`](Self::array), for a vector with an entry for each of this many states.
    pub(crate) fn vector(&self, states: usize) -> Array<'b> {
        self.keep(self.b.vector(states).into_variables(Type::Real))
    }

    fn keep(&self, array: Array<'b>) -> Array<'b> {
        self.add(Variables::Many(array.clone()), array.kind(), array.len());
        array
    }

    fn add(&self, variables: Variables<'b>, kind: Type, len: usize) {
        let buffer = if kind == Type::Real { Buffer::RealCheckpoint } else { Buffer::IntCheckpoint };
        let column = self.columns(buffer);
        self.entries.borrow_mut().push(Entry { variables, buffer, column, len });
    }

    /// How many columns of `buffer` the variables take.
    pub(super) fn columns(&self, buffer: Buffer) -> usize {
        self.entries.borrow().iter().filter(|entry| entry.buffer == buffer).map(|entry| entry.len).sum()
    }

    pub(super) fn load(&self) {
        for &Entry { ref variables, buffer, column, .. } in self.entries.borrow().iter() {
            match variables {
                Variables::One(variable) => variable.set(self.b.load(buffer as usize, variable.kind, column)),
                Variables::Many(array) => {
                    array.fill(|index| self.b.load(buffer as usize, array.kind(), index + column))
                }
            }
        }
    }

    pub(super) fn store(&self) {
        let b = self.b;
        for &Entry { ref variables, buffer, column, .. } in self.entries.borrow().iter() {
            match variables {
                Variables::One(variable) => b.store(buffer as usize, column, *variable),
                Variables::Many(array) => {
                    array.each(|index| b.store(buffer as usize, index + column, array.get(index)))
                }
            }
        }
    }
}
