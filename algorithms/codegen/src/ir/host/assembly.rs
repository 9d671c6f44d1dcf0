//! The instructions of the host's interpreter.

use std::fmt;

use crate::Function;
use crate::ir::TablePart;
use crate::ir::program::Operand;

/// What an instruction does. Most do as the [`Op`](crate::ir::Op) of the same name, from the vector
/// registers `a`, `b` and `c` into `to`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Code {
    Copy,
    Neg,
    Add,
    /// `c + b` where `a` holds, and otherwise `c`.
    AddWhere,
    Sub,
    Mul,
    Div,
    MulAdd,
    MulSub,
    NegMulAdd,
    /// Sums the assembly's terms from `a` up to `b`.
    Combine,
    Abs,
    MaxAbs,
    MinNumber,
    MaxNumber,
    Sqrt,
    Rsqrt,
    Reciprocal,
    Floor,
    Library(Function),
    Elementary(Function),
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
    IntShiftRight,
    // An unsigned integer is kept as the int with the same 32 bits.
    UnsignedAdd,
    UnsignedSub,
    UnsignedMul,
    UnsignedMulHigh,
    UnsignedLess,
    UnsignedLessOrEqual,
    UnsignedToReal,
    /// Shifts `a` by the number `b`, as the other shifts do.
    UnsignedShiftLeft,
    UnsignedShiftRight,
    /// Draws four words, from the registers of the assembly's terms from `a` up to `b`. It sets no register.
    DrawWords,
    /// Draws two normals from `a` and `b`. It sets no register.
    DrawNormals,
    /// Takes the result with this number from the last draw.
    DrawnWord(u8),
    DrawnNormal(u8),
    Exponential,
    Xor,
    And,
    Or,
    Not,
    Select,
    ToReal,
    ToInt,
    HighWord,
    LowWord,
    WithHighWord,
    /// Reads the constant real at each lane of `a`.
    Gather,
    /// As `LookUp` and `Literal`, at each lane of `a`.
    GatherIndex,
    GatherLiteral,
    /// Reads each lane's own entry `a` of the array with the number `b`.
    GatherOwn,
    /// Writes `b` where `c` holds, to each lane's own entry `a` of the array with the number `to`.
    ScatterOwn,
    /// Looks up `a` in the table that the constant word `b` describes.
    Table(TablePart),
    /// Jumps to `to` if `a` holds in no lane.
    JumpIfNone,
    Jump,
    /// Runs the code at `to` until it returns.
    Call,
    Return,
    /// Stores `b` in the buffer `to` where `c` holds, in the column that each lane of `a` gives.
    Scatter,

    // In these, `a` is an index register.
    Broadcast,
    Data,
    /// Reads the literal `a` places after the number `b`.
    Literal,
    /// Reads the memory `a` places after the number `b`.
    Read,
    /// Writes `b` where `c` holds, to the memory `a` places after the number `to`.
    Write,
    /// Loads from the buffer `b`.
    Load,
    /// Loads from the buffer `b`, at each lane's own column.
    LoadEach,
    /// Stores `b` in the buffer `to` where `c` holds.
    Store,

    // In these, every register is an index register.
    IndexCopy,
    IndexAdd,
    IndexMul,
    Word,
    /// Reads the index tables `a` places after the number `b`.
    LookUp,
    /// Reads the argument with the number `b`.
    Argument,
    /// Jumps to `to` unless `a < b`.
    JumpUnlessBelow,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Instruction {
    pub(super) code: Code,
    pub(super) to: u32,
    pub(super) a: u32,
    pub(super) b: u32,
    pub(super) c: u32,
}

/// A program, assembled for a [`Machine`](super::Machine).
#[derive(Debug)]
pub struct Assembly {
    pub(super) instructions: Vec<Instruction>,
    /// Factors and registers, for [`Code::Combine`] and [`Code::DrawWords`].
    pub(super) terms: Vec<(f64, u32)>,
    /// The constants that the first vector registers hold.
    pub(super) constants: Vec<Operand>,
    /// The initial value of each index register.
    pub(super) indices: Vec<usize>,
    pub(super) index_tables: Vec<u32>,
    pub(super) literals: Vec<f64>,
    /// The start in memory and the last place of each array that lanes reach by subscripts of their own.
    pub(super) arrays: Vec<[usize; 2]>,
    /// How many vector registers it uses.
    pub(super) registers: usize,
    /// The size of each lane's memory, in reals.
    pub(super) memory: usize,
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
