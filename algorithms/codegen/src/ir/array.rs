//! Arrays of reals: registers in an unrolled program, and the member's memory in a rolled one.

use std::cell::RefCell;
use std::rc::Rc;

use super::value::IntoValue;
use super::{Builder, Op, Operand, Statement, Type, Value};

/// Clones are the same array.
#[derive(Clone)]
pub struct Array<'b> {
    builder: &'b Builder,
    len: usize,
    place: Place<'b>,
    /// Whether it keeps its values across branches and loop turns, as a variable does.
    lasting: bool,
}

#[derive(Clone)]
enum Place<'b> {
    Registers(Rc<RefCell<Vec<Value<'b>>>>),
    Memory(usize),
}

impl Builder {
    /// Working space, of arbitrary contents, which holds only until the branch or the turn of
    /// [`repeat`](Self::repeat) that sets it is over. Setting it costs nothing when unrolled.
    pub fn workspace(&self, len: usize) -> Array<'_> {
        let place = if self.unrolled {
            Place::Registers(Rc::new(RefCell::new(vec![self.real(0.0); len])))
        } else {
            Place::Memory(self.memory.replace(self.memory.get() + len))
        };
        Array { builder: self, len, place, lasting: false }
    }

    /// A [`workspace`](Self::workspace) of what `entry` gives for each index.
    pub fn map<'b>(&'b self, len: usize, entry: impl FnMut(Value<'b>) -> Value<'b>) -> Array<'b> {
        let array = self.workspace(len);
        array.fill(entry);
        array
    }

    /// An array of variables, which must be filled before it is read.
    pub fn variables(&self, len: usize) -> Array<'_> {
        let array = Array { lasting: true, ..self.workspace(len) };
        if let Place::Registers(registers) = &array.place {
            registers.borrow_mut().fill_with(|| self.variable(self.real(0.0)));
        }
        array
    }

    /// Folds `len` indices into one real.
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
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn get(&self, at: impl IntoValue<'b>) -> Value<'b> {
        let at = at.into_value(self.builder, Type::Index);
        match &self.place {
            Place::Registers(registers) => registers.borrow()[known(at)],
            Place::Memory(start) => (at + *start).convert(Op::Read, Type::Real),
        }
    }

    pub fn set(&self, at: impl IntoValue<'b>, value: Value<'b>) {
        let at = at.into_value(self.builder, Type::Index);
        match &self.place {
            Place::Registers(registers) if self.lasting => registers.borrow()[known(at)].set(value),
            Place::Registers(registers) => registers.borrow_mut()[known(at)] = value.fixed(),
            Place::Memory(start) => self.builder.push(Statement::Write {
                at: (at + *start).operand,
                value: value.operand,
                guarded: self.lasting,
                mask: Operand::Mask(true),
            }),
        }
    }

    pub fn fill(&self, mut entry: impl FnMut(Value<'b>) -> Value<'b>) {
        self.builder.each(0, self.len, |index| self.set(index, entry(index)));
    }

    pub fn copy_from(&self, other: &Self) {
        self.fill(|index| other.get(index));
    }
}

fn known(index: Value<'_>) -> usize {
    index.constant().unwrap_or_else(|| unreachable!("an unrolled program has only constant subscripts"))
}
