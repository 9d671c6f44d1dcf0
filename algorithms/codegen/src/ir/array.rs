//! Arrays: registers in an unrolled program, and the lane's memory in a rolled one.

use std::cell::RefCell;
use std::rc::Rc;

use super::program::{Operand, Statement};
use super::{Builder, IntoValue, Op, Type, Value};

/// An array of reals or of ints. Clones are the same array.
#[derive(Clone)]
pub struct Array<'b> {
    builder: &'b Builder,
    kind: Type,
    len: usize,
    storage: Storage<'b>,
    /// Whether its entries keep their values across branches and iterations, as variables do.
    is_variable: bool,
}

#[derive(Clone)]
enum Storage<'b> {
    Registers(Rc<RefCell<Vec<Value<'b>>>>),
    /// The lane's memory, from this offset.
    Memory(usize),
}

impl Builder {
    /// An array of reals with arbitrary contents. What is set in it holds only until the end of that
    /// branch or iteration of [`repeat`](Self::repeat). In an unrolled program, setting it is free.
    pub fn workspace(&self, len: usize) -> Array<'_> {
        let storage = if self.is_unrolled {
            Storage::Registers(Rc::new(RefCell::new(vec![self.real(0.0); len])))
        } else {
            Storage::Memory(self.memory.replace(self.memory.get() + len))
        };
        Array { builder: self, kind: Type::Real, len, storage, is_variable: false }
    }

    /// A [`workspace`](Self::workspace) that holds what `entry` gives for each index.
    pub fn map<'b>(&'b self, len: usize, entry: impl FnMut(Value<'b>) -> Value<'b>) -> Array<'b> {
        let array = self.workspace(len);
        array.fill(entry);
        array
    }

    /// An array of real or int variables, which must be filled before it is read.
    pub fn variables(&self, kind: Type, len: usize) -> Array<'_> {
        let array = Array { kind, is_variable: true, ..self.workspace(len) };
        if let Storage::Registers(registers) = &array.storage {
            let zero = if kind == Type::Real { self.real(0.0) } else { self.int(0) };
            registers.borrow_mut().fill_with(|| self.variable(zero));
        }
        array
    }

    /// Folds the indices below `len` into one real. `step` takes the real so far and an index.
    pub fn fold<'b>(
        &'b self,
        len: usize,
        initial: f64,
        mut step: impl FnMut(Value<'b>, Value<'b>) -> Value<'b>,
    ) -> Value<'b> {
        let total = self.map(1, |_| self.real(initial));
        self.each(0, len, |index| total.set(0, step(total.get(0), index)));
        total.get(0)
    }
}

impl<'b> Array<'b> {
    /// How many entries it has.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether it has no entries.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The type of its entries.
    pub fn kind(&self) -> Type {
        self.kind
    }

    /// The entry at an index. As with any variable, take a [`snapshot`](Value::snapshot) to use it
    /// after the entry is set again.
    pub fn get(&self, at: impl IntoValue<'b>) -> Value<'b> {
        let at = at.into_value(self.builder, Type::Index);
        match &self.storage {
            Storage::Registers(registers) => registers.borrow()[constant(at)],
            Storage::Memory(start) => (at + *start).convert(Op::Read, self.kind),
        }
    }

    /// Sets the entry at an index.
    pub fn set(&self, at: impl IntoValue<'b>, value: Value<'b>) {
        let at = at.into_value(self.builder, Type::Index);
        match &self.storage {
            Storage::Registers(registers) if self.is_variable => registers.borrow()[constant(at)].set(value),
            Storage::Registers(registers) => registers.borrow_mut()[constant(at)] = value.snapshot(),
            Storage::Memory(start) => self.builder.push(Statement::Write {
                at: (at + *start).operand,
                value: value.operand,
                guarded: self.is_variable,
                mask: Operand::Mask(true),
            }),
        }
    }

    /// Sets each entry to what `entry` gives for its index.
    pub fn fill(&self, mut entry: impl FnMut(Value<'b>) -> Value<'b>) {
        self.builder.each(0, self.len, |index| self.set(index, entry(index)));
    }

    /// Whether every entry is neither infinite nor NaN.
    pub fn is_finite(&self) -> Value<'b> {
        self.builder.fold(self.len, 0.0, |sum, index| self.get(index).mul_add(0.0, sum)).eq(0.0)
    }

    /// Sets each entry to that of `other`, which may be longer.
    pub fn copy_from(&self, other: &Self) {
        self.fill(|index| other.get(index));
    }
}

fn constant(index: Value<'_>) -> usize {
    index.constant().unwrap_or_else(|| unreachable!("an unrolled program has only constant subscripts"))
}
