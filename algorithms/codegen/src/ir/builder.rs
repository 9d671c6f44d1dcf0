//! A program while it is being written. `value`, `access`, `control` and `array` add its statements.
//!
//! The same Rust code writes both forms of a program. In an unrolled one, counted loops run while it
//! is written, so their indices are constants and arrays are registers. In a rolled one, loops are
//! emitted and arrays are in memory, so the program does not grow with their lengths.

use std::cell::{Cell, RefCell};

use super::program::Statement;
use super::{Interface, Program, Type, prune};
use crate::Float;

/// Writes one program.
pub struct Builder {
    /// The type of the program's reals.
    pub float: Float,
    pub(super) is_unrolled: bool,
    pub(super) registers: RefCell<Vec<Register>>,
    /// The statements so far of the innermost open block.
    block: RefCell<Vec<Statement>>,
    pub(super) routines: RefCell<Vec<Vec<Statement>>>,
    /// How much of a lane's memory has been allocated, in reals.
    pub(super) memory: Cell<usize>,
    /// How many of the first constant reals are read as kernel arguments.
    pub(super) uniforms: Cell<usize>,
    /// How many constant words the program's caller fills. The index tables follow them.
    pub(super) words: usize,
    pub(super) index_tables: RefCell<Vec<u32>>,
}

#[derive(Clone, Copy)]
pub(super) struct Register {
    pub(super) kind: Type,
    /// Whether it may be assigned again.
    pub(super) is_variable: bool,
}

impl Builder {
    /// Starts a program whose caller will fill the first `words` constant words.
    pub fn new(float: Float, is_unrolled: bool, words: usize) -> Self {
        let (registers, block, routines, memory, uniforms, index_tables) = Default::default();
        Self { float, is_unrolled, registers, block, routines, memory, uniforms, words, index_tables }
    }

    /// The program, without what it computes and never uses. Debug builds verify it.
    pub fn finish(&self, interface: Interface) -> Program {
        let mut program = Program {
            float: self.float,
            interface,
            memory: self.memory.get(),
            uniforms: self.uniforms.get(),
            words: self.words,
            index_tables: if self.is_unrolled { Vec::new() } else { self.index_tables.take() },
            types: self.registers.borrow().iter().map(|register| register.kind).collect(),
            body: self.block.take(),
            routines: self.routines.take(),
        };
        prune::prune(&mut program);
        debug_assert_eq!(program.verify(), Ok(()));
        program
    }

    /// Whether counted loops are unrolled and arrays are registers.
    pub fn is_unrolled(&self) -> bool {
        self.is_unrolled
    }

    pub(super) fn push(&self, statement: Statement) {
        self.block.borrow_mut().push(statement);
    }

    /// Returns the number of a new register.
    pub(super) fn register(&self, kind: Type, is_variable: bool) -> usize {
        let mut registers = self.registers.borrow_mut();
        registers.push(Register { kind, is_variable });
        registers.len() - 1
    }

    /// The statements that `write` emits, as a block of their own.
    pub(super) fn nested(&self, write: impl FnOnce()) -> Vec<Statement> {
        let outer = self.block.take();
        write();
        self.block.replace(outer)
    }
}
