//! A small statement language, in which each algorithm is written once for every back end.
//!
//! A program describes one member. The GPU back end gives each work-item a member. The other two
//! give each vector lane a member, after `lanes` has turned branches into masks. Every rounding is
//! spelt out, fused or not, so no back end's compiler has a choice that could change a result.

mod array;
mod builder;
pub mod host;
mod lanes;
pub mod opencl;
mod prune;
mod spill;
mod value;

pub use array::Array;
pub use builder::{Builder, IndexTable};
pub use spill::spill;
pub use value::Value;

use crate::Float;
use crate::expr::Function;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    Real,
    /// Signed, and never beyond 32 bits.
    Int,
    Mask,
    /// A subscript or a loop bound, the same in every lane.
    Index,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operand {
    Register(usize),
    Real(f64),
    Int(i32),
    Mask(bool),
    Index(usize),
    /// One of the first reals of the data, passed as an argument of the kernel.
    Uniform(usize),
}

/// Which of a launch's two buffers of columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Space {
    Result,
    Scratch,
}

/// Fraction bits of [`Op::Log2`]'s result.
pub const LOG_BITS: u32 = 12;
/// Fraction bits of [`Op::Exp2`]'s operand.
pub const EXP_BITS: u32 = 20;

#[derive(Clone, Debug, PartialEq)]
pub enum Op {
    Copy,
    Neg,
    Add,
    Sub,
    Mul,
    Div,
    /// `a·b + c`, rounded once, like the next two.
    MulAdd,
    /// `a·b − c`
    MulSub,
    /// `c − a·b`
    NegMulAdd,
    /// The sum of these factors times the operands, fused from left to right.
    Combine(Vec<f64>),
    Abs,
    /// The larger magnitude, or NaN if the second is.
    MaxAbs,
    Sqrt,
    /// A subnormal number may count as zero.
    Rsqrt,
    /// `1/a` to a rounding or two, if both are normal numbers.
    Reciprocal,
    Floor,
    Library(Function),
    /// Within 0.2% of `1/a` for a positive, normal `a`, and not finite if `a` is not.
    RoughReciprocal,
    /// At most 0.09 below the logarithm of the magnitude, in fixed point. NaN counts as huge.
    Log2,
    /// Within 0.4% of a power of two, from fixed point. The power must be a normal number.
    Exp2,
    Less,
    LessOrEqual,
    Equal,
    NotEqual,
    And,
    Or,
    Not,
    /// The second operand where the first holds, or else the third.
    Select,
    /// An index as an int in every lane.
    Spread,
    ToReal,
    /// The word at an index, as an index.
    Word,
    /// The real of the data at an index, or at each lane's int.
    Data,
    /// Linear interpolation in the table whose offset in the data and length are at this word.
    Table {
        word: u32,
        slope: bool,
    },
    /// The member's own memory, at an index.
    Read,
    /// The member's entry in the column at an index.
    Load(Space),
    /// The member's value of the varied name at an index.
    Varied,
    /// How many turns this launch may take, as an index.
    Budget,
    /// 1 if this launch continues members that an earlier one began, or else 0, as an index.
    Resumed,
}

/// `mask` is always true until `lanes` has run.
#[derive(Clone, Debug, PartialEq)]
pub enum Statement {
    /// The first for a register declares it. Only a variable has others.
    Let {
        to: usize,
        op: Op,
        operands: Vec<Operand>,
    },
    /// To the member's own memory. Unless `guarded`, lanes that are switched off may write too.
    Write {
        at: Operand,
        value: Operand,
        guarded: bool,
        mask: Operand,
    },
    /// To the member's entry in the column at an index, or at each lane's int.
    Store {
        space: Space,
        column: Operand,
        value: Operand,
        mask: Operand,
    },
    /// With lanes, the body runs if the condition holds in any.
    If {
        condition: Operand,
        body: Vec<Statement>,
    },
    For {
        index: usize,
        from: Operand,
        to: Operand,
        body: Vec<Statement>,
    },
    /// Only directly in a loop's body. With lanes, the loop ends when the condition holds in none.
    BreakUnless(Operand),
    /// A routine shares nothing with its caller but the member's memory.
    Call(usize),
    /// The last statement: how the member stands, and how many turns it took.
    Report {
        status: Operand,
        turns: Operand,
    },
}

impl Statement {
    fn operands(&self) -> Vec<Operand> {
        match self {
            Self::Let { operands, .. } => operands.clone(),
            Self::Write { at: first, value, mask, .. } | Self::Store { column: first, value, mask, .. } => {
                vec![*first, *value, *mask]
            }
            Self::If { condition, .. } | Self::BreakUnless(condition) => vec![*condition],
            Self::For { from: first, to: second, .. } | Self::Report { status: first, turns: second } => {
                vec![*first, *second]
            }
            Self::Call(_) => Vec::new(),
        }
    }
}

/// Calls `visit` for each statement, outer ones first.
fn walk<'a>(body: &'a [Statement], visit: &mut impl FnMut(&'a Statement)) {
    for statement in body {
        visit(statement);
        if let Statement::If { body, .. } | Statement::For { body, .. } = statement {
            walk(body, visit);
        }
    }
}

#[derive(Clone, Debug)]
pub struct Program {
    pub precision: Float,
    types: Vec<Type>,
    body: Vec<Statement>,
    routines: Vec<Vec<Statement>>,
    /// Reals of memory that each member needs.
    pub memory: usize,
    /// How many reals of the data are passed as arguments.
    pub uniforms: usize,
    /// Words that it expects after those that its caller fills.
    pub tables: Vec<u32>,
}

impl Program {
    fn type_of(&self, operand: Operand) -> Type {
        match operand {
            Operand::Register(register) => self.types[register],
            Operand::Real(_) | Operand::Uniform(_) => Type::Real,
            Operand::Int(_) => Type::Int,
            Operand::Mask(_) => Type::Mask,
            Operand::Index(_) => Type::Index,
        }
    }

    fn blocks(&self) -> impl Iterator<Item = &Vec<Statement>> {
        std::iter::once(&self.body).chain(&self.routines)
    }
}
