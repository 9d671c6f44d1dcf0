//! Writing programs.
//!
//! The same Rust code writes both forms of a program. Unrolled, counted loops run now, their
//! indices are constants and arrays are registers. Rolled, loops are emitted and arrays are memory,
//! so the program's length does not grow with theirs.

use std::cell::{Cell, RefCell};

use super::value::IntoValue;
use super::{Op, Operand, Program, Space, Statement, Type, Value, prune};
use crate::Float;

/// The most reals passed as arguments, which a GPU reads without spending registers on them.
const UNIFORMS: usize = 64;

pub struct Builder {
    pub precision: Float,
    pub(super) unrolled: bool,
    /// For each register, its type and whether it is a variable.
    pub(super) registers: RefCell<Vec<(Type, bool)>>,
    block: RefCell<Vec<Statement>>,
    routines: RefCell<Vec<Vec<Statement>>>,
    pub(super) memory: Cell<usize>,
    uniforms: Cell<usize>,
    first_table: usize,
    tables: RefCell<Vec<u32>>,
}

/// A list of indices that is fixed when the program is written.
#[derive(Clone, Copy)]
pub struct IndexTable(usize);

impl Builder {
    /// The program's caller fills the first `words`.
    pub fn new(precision: Float, unrolled: bool, words: usize) -> Self {
        let (registers, block, routines, memory, uniforms, tables) = Default::default();
        Self { precision, unrolled, registers, block, routines, memory, uniforms, first_table: words, tables }
    }

    pub fn finish(&self) -> Program {
        let mut program = Program {
            precision: self.precision,
            types: self.registers.borrow().iter().map(|&(kind, _)| kind).collect(),
            body: self.block.take(),
            routines: self.routines.take(),
            memory: self.memory.get(),
            uniforms: self.uniforms.get(),
            tables: if self.unrolled { Vec::new() } else { self.tables.take() },
        };
        prune::prune(&mut program);
        program
    }

    pub fn is_unrolled(&self) -> bool {
        self.unrolled
    }

    pub fn real(&self, value: f64) -> Value<'_> {
        Value::new(self, Operand::Real(value), Type::Real)
    }

    pub fn int(&self, value: i32) -> Value<'_> {
        Value::new(self, Operand::Int(value), Type::Int)
    }

    pub fn mask(&self, value: bool) -> Value<'_> {
        Value::new(self, Operand::Mask(value), Type::Mask)
    }

    pub fn index(&self, value: usize) -> Value<'_> {
        Value::new(self, Operand::Index(value), Type::Index)
    }

    pub(super) fn push(&self, statement: Statement) {
        self.block.borrow_mut().push(statement);
    }

    fn register(&self, kind: Type, variable: bool) -> usize {
        let mut registers = self.registers.borrow_mut();
        registers.push((kind, variable));
        registers.len() - 1
    }

    pub fn emit<'b>(&'b self, op: Op, kind: Type, operands: &[Value<'b>]) -> Value<'b> {
        self.declare(op, kind, operands, false)
    }

    /// A value that [`Value::set`] can change.
    pub fn variable<'b>(&'b self, initial: Value<'b>) -> Value<'b> {
        self.declare(Op::Copy, initial.kind, &[initial], true)
    }

    fn declare<'b>(&'b self, op: Op, kind: Type, operands: &[Value<'b>], variable: bool) -> Value<'b> {
        let to = self.register(kind, variable);
        self.push(Statement::Let { to, op, operands: operands.iter().map(|value| value.operand).collect() });
        Value::new(self, Operand::Register(to), kind)
    }

    /// The sum of the terms whose factor is not zero.
    pub fn combine<'b>(&'b self, terms: impl IntoIterator<Item = (f64, Value<'b>)>) -> Value<'b> {
        let (factors, values): (Vec<_>, Vec<_>) =
            terms.into_iter().filter(|&(factor, _)| factor != 0.0).unzip();
        match factors[..] {
            [] => self.real(0.0),
            [1.0] => values[0],
            _ => self.emit(Op::Combine(factors), Type::Real, &values),
        }
    }

    /// A real of the data, at an index or at each lane's int.
    pub fn data<'b>(&'b self, at: impl IntoValue<'b>) -> Value<'b> {
        let at = at.into_value(self, Type::Index);
        match at.operand {
            Operand::Index(slot) if self.unrolled && slot < UNIFORMS => {
                self.uniforms.set(self.uniforms.get().max(slot + 1));
                Value::new(self, Operand::Uniform(slot), Type::Real)
            }
            _ => self.emit(Op::Data, Type::Real, &[at]),
        }
    }

    /// One of the words that the program's caller fills.
    pub fn word(&self, slot: usize) -> Value<'_> {
        self.emit(Op::Word, Type::Index, &[self.index(slot)])
    }

    pub fn table(&self, entries: impl IntoIterator<Item = usize>) -> IndexTable {
        let mut tables = self.tables.borrow_mut();
        let start = tables.len();
        tables.extend(entries.into_iter().map(|entry| entry as u32));
        IndexTable(start)
    }

    pub fn look_up<'b>(&'b self, table: IndexTable, at: Value<'b>) -> Value<'b> {
        match at.operand {
            Operand::Index(at) => self.index(self.tables.borrow()[table.0 + at] as usize),
            _ => self.emit(Op::Word, Type::Index, &[at + (self.first_table + table.0)]),
        }
    }

    pub fn load<'b>(&'b self, space: Space, kind: Type, column: impl IntoValue<'b>) -> Value<'b> {
        self.emit(Op::Load(space), kind, &[column.into_value(self, Type::Index)])
    }

    /// Reals and ints have columns of their own, each numbered from 0.
    pub fn store<'b>(&'b self, space: Space, column: impl IntoValue<'b>, value: Value<'b>) {
        let column = column.into_value(self, Type::Index).operand;
        self.push(Statement::Store { space, column, value: value.operand, mask: Operand::Mask(true) });
    }

    pub fn report(&self, status: Value<'_>, turns: Value<'_>) {
        self.push(Statement::Report { status: status.operand, turns: turns.operand });
    }

    fn nested(&self, write: impl FnOnce()) -> Vec<Statement> {
        let outer = self.block.take();
        write();
        self.block.replace(outer)
    }

    /// Values made in `body` are not seen after it: only variables carry anything out.
    pub fn when(&self, condition: Value<'_>, body: impl FnOnce()) {
        let condition = condition.fixed().operand;
        self.push(Statement::If { condition, body: self.nested(body) });
    }

    /// Runs `body` while `condition`, which must depend only on variables, holds; `limit` times at most.
    pub fn repeat<'b>(
        &'b self,
        limit: impl IntoValue<'b>,
        condition: impl FnOnce() -> Value<'b>,
        body: impl FnOnce(),
    ) {
        self.emit_loop(self.index(0), limit.into_value(self, Type::Index), |_| {
            self.push(Statement::BreakUnless(condition().fixed().operand));
            body();
        });
    }

    /// Runs `body` for each index from `from` up to `to`.
    pub fn each<'b>(
        &'b self,
        from: impl IntoValue<'b>,
        to: impl IntoValue<'b>,
        mut body: impl FnMut(Value<'b>),
    ) {
        let (from, to) = (from.into_value(self, Type::Index), to.into_value(self, Type::Index));
        match (from.operand, to.operand) {
            (Operand::Index(from), Operand::Index(to)) if self.unrolled || to <= from + 1 => {
                (from..to).for_each(|index| body(self.index(index)));
            }
            _ => self.emit_loop(from, to, body),
        }
    }

    fn emit_loop<'b>(&'b self, from: Value<'b>, to: Value<'b>, body: impl FnOnce(Value<'b>)) {
        let index = self.register(Type::Index, false);
        let body = self.nested(|| body(Value::new(self, Operand::Register(index), Type::Index)));
        self.push(Statement::For { index, from: from.operand, to: to.operand, body });
    }

    /// Writes a routine for [`call`](Self::call). It may use no value from outside.
    pub fn routine(&self, body: impl FnOnce()) -> usize {
        let body = self.nested(body);
        let mut routines = self.routines.borrow_mut();
        routines.push(body);
        routines.len() - 1
    }

    pub fn call(&self, routine: usize) {
        self.push(Statement::Call(routine));
    }
}
