//! The host back end: an interpreter whose every instruction works on a block of lanes.
//!
//! Decoding is then a small part of the cost, the arithmetic runs on the widest vectors that the
//! processor has, and nothing has to be compiled before the first result.

mod assemble;
mod lane;
mod machine;

use std::fmt;

pub use lane::Lane;
pub(super) use lane::{RECIPROCAL_SEED, RECIPROCAL_SEED_F64};
pub use machine::{Machine, Members};

use super::{Operand, Space};
use crate::expr::Function;

/// Operands are registers of lanes, unless it says otherwise.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Code {
    Copy,
    Neg,
    Add,
    Sub,
    Mul,
    Div,
    MulAdd,
    MulSub,
    NegMulAdd,
    /// Of the terms from `a` up to `b`.
    Combine,
    Abs,
    MaxAbs,
    Sqrt,
    Rsqrt,
    Reciprocal,
    Floor,
    Library(Function),
    RoughReciprocal,
    Log2,
    Exp2,
    Less,
    LessOrEqual,
    Equal,
    NotEqual,
    IntAdd,
    IntSub,
    IntMul,
    IntLess,
    IntLessOrEqual,
    IntEqual,
    IntNotEqual,
    And,
    Or,
    Not,
    Select,
    ToReal,
    Gather,
    /// Of `a`, in the table at word `b`.
    Table {
        slope: bool,
    },
    Report,
    /// Jumps to `to` if `a` holds in no lane.
    JumpIfNone,
    Jump,
    /// Runs the code at `to` until it returns.
    Call,
    Return,
    /// Stores `b` where `c` holds, in the column that each lane of `a` gives.
    Scatter(Space),

    // In these, `a` is a register of indices.
    Spread,
    Varied,
    Data,
    Read,
    /// Of `b`, where `c` holds.
    Write,
    Load {
        space: Space,
        real: bool,
    },
    /// Of `b`, where `c` holds.
    Store {
        space: Space,
        real: bool,
    },

    // In these, every register is one of indices.
    IndexCopy,
    IndexAdd,
    IndexMul,
    Word,
    Budget,
    Resumed,
    /// Jumps to `to` unless `a < b`.
    JumpUnlessBelow,
}

#[derive(Clone, Copy, Debug)]
struct Instruction {
    code: Code,
    to: u32,
    a: u32,
    b: u32,
    c: u32,
}

/// A program, assembled for a [`Machine`].
#[derive(Debug)]
pub struct Assembly {
    instructions: Vec<Instruction>,
    /// Factors and registers, for [`Code::Combine`].
    terms: Vec<(f64, u32)>,
    /// What the first registers of lanes hold throughout.
    constants: Vec<Operand>,
    /// The first values of the registers of indices.
    indices: Vec<usize>,
    registers: usize,
    memory: usize,
}

impl fmt::Display for Assembly {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "// {} registers and {} reals of memory for each lane", self.registers, self.memory)?;
        for (register, constant) in self.constants.iter().enumerate() {
            writeln!(f, "      {register} <- {constant:?}")?;
        }
        for (at, Instruction { code, to, a, b, c }) in self.instructions.iter().enumerate() {
            match code {
                Code::Combine => {
                    writeln!(f, "{at:4}: {to} <- Combine {:?}", &self.terms[*a as usize..*b as usize])?
                }
                _ => writeln!(f, "{at:4}: {to} <- {code:?} {a} {b} {c}")?,
            }
        }
        Ok(())
    }
}
