//! Statements that read a program's constants and arguments, and load and store its buffers.

use super::program::{Operand, Statement};
use super::{Builder, IntoValue, Op, Type, Value};

/// How many constant reals are passed as kernel arguments, which a GPU reads without using registers.
const MAX_UNIFORMS: usize = 64;

/// A list of indices that is fixed when the program is written.
#[derive(Clone, Copy)]
pub struct IndexTable {
    start: usize,
}

/// A list of truth values that is fixed when the program is written.
#[derive(Clone, Copy)]
pub struct Flags<'b> {
    builder: &'b Builder,
    table: IndexTable,
    /// The value of every flag, if they are all the same.
    common: Option<bool>,
}

impl<'b> Flags<'b> {
    /// The flag at an index, as a mask. It is a constant if the index is, or if all flags are the same.
    pub fn get(self, at: Value<'b>) -> Value<'b> {
        let b = self.builder;
        self.common.map_or_else(|| b.look_up(self.table, at).broadcast().eq(1), |flag| b.mask(flag))
    }
}

impl Builder {
    /// Adds a list of flags.
    pub fn flags(&self, flags: impl IntoIterator<Item = bool>) -> Flags<'_> {
        let flags: Vec<_> = flags.into_iter().collect();
        let common = flags.first().copied().filter(|first| flags.iter().all(|flag| flag == first));
        Flags { builder: self, table: self.index_table(flags.into_iter().map(usize::from)), common }
    }

    /// The constant real at an index, or at each lane's own int.
    pub fn data<'b>(&'b self, at: impl IntoValue<'b>) -> Value<'b> {
        let at = at.into_value(self, Type::Index);
        match at.operand {
            Operand::Index(slot) if slot < MAX_UNIFORMS => {
                self.uniforms.set(self.uniforms.get().max(slot + 1));
                Value::new(self, Operand::Uniform(slot), Type::Real)
            }
            _ => self.emit(Op::Data, Type::Real, &[at]),
        }
    }

    /// One of the constant words that the program's caller fills, as an index.
    pub fn word(&self, slot: usize) -> Value<'_> {
        self.emit(Op::Word, Type::Index, &[self.index(slot)])
    }

    /// The interface's argument with this number, as an index.
    pub fn argument(&self, argument: usize) -> Value<'_> {
        self.emit(Op::Argument(argument), Type::Index, &[])
    }

    /// Adds a table for [`look_up`](Self::look_up).
    pub fn index_table(&self, entries: impl IntoIterator<Item = usize>) -> IndexTable {
        let mut tables = self.index_tables.borrow_mut();
        let start = tables.len();
        tables.extend(entries.into_iter().map(|entry| entry as u32));
        IndexTable { start }
    }

    /// The entry of `table` at an index. At a constant index it is a constant.
    pub fn look_up<'b>(&'b self, table: IndexTable, at: Value<'b>) -> Value<'b> {
        match at.operand {
            Operand::Index(at) => self.index(self.index_tables.borrow()[table.start + at] as usize),
            _ => self.emit(Op::LookUp(table.start), at.kind, &[at]),
        }
    }

    /// The entry `at - first` of `indices`. It needs no table if they rise evenly. If `at` is each lane's own
    /// int, so is the result, and a lane that is out of range gets the first entry.
    pub fn column<'b>(&'b self, indices: &[usize], first: usize, at: Value<'b>) -> Value<'b> {
        if let Some(at) = at.constant() {
            return self.index(indices[at - first]);
        }
        let (least, at) =
            (indices.iter().copied().min().unwrap_or(0), self.within_range(at, first, indices.len()));
        let offsets: Vec<_> = indices.iter().map(|index| index - least).collect();
        let stride = offsets.get(1).copied().unwrap_or(0);
        let is_even = offsets.iter().enumerate().all(|(place, &offset)| offset == place * stride);
        match least.checked_sub(first * stride).filter(|_| is_even) {
            Some(base) if stride == 0 => base.into_value(self, at.kind),
            Some(base) => (if stride == 1 { at } else { at * stride }) + base,
            None => {
                let mut starts = self.column_starts.borrow_mut();
                let start = starts
                    .entry([vec![0; first], offsets].concat())
                    .or_insert_with_key(|entries| self.index_table(entries.iter().copied()).start);
                self.look_up(IndexTable { start: *start }, at) + least
            }
        }
    }

    /// `at`, or `first` where that is an int outside the `len` values from there. Inactive lanes compute too,
    /// on whatever they hold.
    fn within_range<'b>(&'b self, at: Value<'b>, first: usize, len: usize) -> Value<'b> {
        if at.kind == Type::Int { (at.ge(first) & at.lt(first + len)).select(at, first) } else { at }
    }

    /// The entry `at - first` of `reals`, where `at` is not a constant.
    pub(crate) fn literal<'b>(&'b self, reals: &[f64], first: usize, at: Value<'b>) -> Value<'b> {
        self.entry(&[&vec![0.0; first], reals].concat(), self.within_range(at, first, reals.len()))
    }

    /// The entry `at` of `reals`. `at` must be in range in every lane, active or not.
    pub fn entry<'b>(&'b self, reals: &[f64], at: Value<'b>) -> Value<'b> {
        let mut literals = self.literals.borrow_mut();
        let start = literals.len();
        literals.extend(reals);
        self.emit(Op::Literal(start), Type::Real, &[at])
    }

    /// The lane's entry in a column of the interface's buffer with this number. The column may differ between lanes.
    pub fn load<'b>(&'b self, buffer: usize, kind: Type, column: impl IntoValue<'b>) -> Value<'b> {
        self.emit(Op::Load(buffer), kind, &[column.into_value(self, Type::Index)])
    }

    /// Writes the lane's entry in a column of a buffer. The column may differ between lanes.
    pub fn store<'b>(&'b self, buffer: usize, column: impl IntoValue<'b>, value: Value<'b>) {
        let column = column.into_value(self, Type::Index).operand;
        self.push(Statement::Store { buffer, column, value: value.operand, mask: Operand::Mask(true) });
    }
}
