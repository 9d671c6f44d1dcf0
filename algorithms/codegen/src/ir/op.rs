//! The types and operations of the statement language.

use crate::Function;

/// The type of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    /// A number of the program's [`Float`](crate::Float) type.
    Real,
    /// A signed integer. It must never exceed 32 bits, since some back ends have more.
    Int,
    /// An integer of exactly 32 bits, whose arithmetic wraps.
    Unsigned,
    /// True or false.
    Mask,
    /// A subscript or a loop bound, which is the same in every lane.
    Index,
}

/// The fraction bits of [`Op::Log2`]'s result.
pub const LOG_BITS: u32 = 12;
/// The fraction bits of [`Op::Exp2`]'s operand.
pub const EXP_BITS: u32 = 20;

/// What is asked of a piecewise linear table, at some argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TablePart {
    /// The interpolated value.
    Value,
    /// The derivative.
    Slope,
    /// The last point that is not above the argument, or minus infinity.
    PointBelow,
    /// The first point above the argument, or infinity.
    PointAbove,
}

/// A place in a lane's own memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address {
    /// The number of one of the program's arrays.
    pub(super) array: usize,
    /// How far the place is from the start of that array.
    pub(super) offset: usize,
}

/// An operation. Its operands are called `a`, `b` and `c`, and `verify` has their types.
#[derive(Clone, Debug, PartialEq)]
pub enum Op {
    /// `a`
    Copy,
    /// `−a`
    Neg,
    /// `a + b`
    Add,
    /// `a − b`
    Sub,
    /// `a·b`
    Mul,
    /// `a / b`. On NVIDIA's GPUs a near tie may round the wrong way, and a tiny quotient be off by two.
    Div,
    /// `a·b + c`, rounded once.
    MulAdd,
    /// `a·b − c`, rounded once.
    MulSub,
    /// `c − a·b`, rounded once.
    NegMulAdd,
    /// The sum of these factors times the operands, fused from left to right.
    Combine(Vec<f64>),
    /// `|a|`
    Abs,
    /// The larger of `|a|` and `|b|`, or NaN if `b` is.
    MaxAbs,
    /// The smaller operand. If one is NaN, the other.
    MinNumber,
    /// The larger operand. If one is NaN, the other.
    MaxNumber,
    /// `√a`
    Sqrt,
    /// `1 / √a`. A subnormal `a` may count as zero.
    Rsqrt,
    /// `1 / a` to a rounding or two, if both are normal numbers.
    Reciprocal,
    /// `⌊a⌋`
    Floor,
    /// A function of the back end's mathematical library.
    Library(Function),
    /// A function that [is elementary](Function::is_elementary).
    Elementary(Function),
    /// Within 0.2% of `1 / a` for a positive, normal `a`, and not finite if `a` is not.
    RoughReciprocal,
    /// At most 0.09 below `log₂|a|`, as an int with [`LOG_BITS`] fraction bits. NaN counts as huge.
    Log2,
    /// Within 0.4% of `2ᵃ`, from an int with [`EXP_BITS`] fraction bits. The power must be a normal number.
    Exp2,
    /// `a < b`
    Less,
    /// `a ≤ b`
    LessOrEqual,
    /// `a = b`
    Equal,
    /// `a ≠ b`
    NotEqual,
    /// Logical or bitwise and.
    And,
    /// Logical or bitwise or.
    Or,
    /// Logical not.
    Not,
    /// Bitwise exclusive or.
    Xor,
    /// The upper half of the 64-bit product `a·b`.
    MulHigh,
    /// The word with this number, of the four that Philox4x32-10 makes of a counter's four words and a key's two.
    Philox(u8),
    /// The standard normal draw with this number, of the two that Box and Muller's method makes of the random
    /// words `a` and `b`. It is computed in `f32`, and has the same bits on every device.
    Normal(u8),
    /// The exponential draw `−ln((a + ½) / 2³²)`, of the random word `a`. It is computed as `Normal` is.
    Exponential,
    /// `a` shifted left by this many bits.
    ShiftLeft(u32),
    /// `a` shifted right by this many bits. An int keeps its sign.
    ShiftRight(u32),
    /// `b` where `a` holds, and otherwise `c`.
    Select,
    /// The index `a` as an int in every lane.
    Broadcast,
    /// The integer `a` as the nearest real.
    ToReal,
    /// The real `a`, which must be a whole number that fits, as an int.
    ToInt,
    /// The bits of an int as an unsigned integer, or the reverse.
    Reinterpret,
    /// The upper 32 bits of the real `a`, as an unsigned integer.
    HighWord,
    /// The lower 32 bits of the real `a`, as an unsigned integer.
    LowWord,
    /// The real `a` with the unsigned integer `b` as its upper 32 bits.
    WithHighWord,
    /// The constant word at the index `a`, as an index.
    Word,
    /// The constant real at `a`, which is an index or each lane's own int.
    Data,
    /// A table at the argument `a`. Its x, its y and its slopes follow one another in the constant reals.
    Table {
        /// The constant word that has the table's offset. The next word has its number of points.
        word: u32,
        /// What is asked of the table.
        part: TablePart,
    },
    /// The entry `a` places after this one in the program's index tables. Both are indices, or both ints.
    LookUp(usize),
    /// The real `a` places after this one in the program's literals. `a` is an index or each lane's own int.
    Literal(usize),
    /// The lane's own memory, `a` places after this address. If `a` is each lane's own int and is outside
    /// the array, it stands for the last entry.
    Read(Address),
    /// Which of the work-items that share the lane this is, as an index.
    Part,
    /// Whether `a` holds in any lane of the work-group. Every work-item waits here, as at a barrier.
    Vote,
    /// The lane's entry in column `a` of the interface's buffer with this number. `a` is an index or the lane's int.
    Load(usize),
    /// The interface's argument with this number, as an index.
    Argument(usize),
}
