//! A program as plain data.

use super::{Address, Op, Type};
use crate::Float;

/// What a program reads and writes. The code that runs the program implements it.
#[derive(Clone, Debug, Default)]
pub struct Interface {
    /// The names of the indices that [`Op::Argument`] reads.
    pub arguments: &'static [&'static str],
    /// What [`Op::Load`] reads, and what stores write.
    pub buffers: Vec<Buffer>,
    /// How many constant reals there are at least. More may be reached through computed indices.
    pub data: usize,
}

/// Columns that each have an entry for every lane.
#[derive(Clone, Copy, Debug)]
pub struct Buffer {
    /// Part of the names of its accessors in OpenCL C.
    pub name: &'static str,
    /// The type of an entry: real or int.
    pub element: Type,
    /// How many columns it has at least. More may be reached through computed indices.
    pub columns: usize,
}

/// The input of a statement.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Operand {
    Register(usize),
    Real(f64),
    Int(i32),
    Unsigned(u32),
    Mask(bool),
    Index(usize),
    /// One of the first constant reals, which a kernel takes as an argument.
    Uniform(usize),
}

/// In a `Write` or a `Store`, `mask` is always true until `predicate` has run.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Statement {
    /// Computes a register. The first `Let` of a register declares it until the end of its block.
    Let { to: usize, op: Op, operands: Vec<Operand> },
    /// Writes the lane's own memory, `at` places after `address`. Unless it is `guarded`, inactive lanes may
    /// write too. `at` is an index, or an int as in [`Op::Read`].
    Write { address: Address, at: Operand, value: Operand, guarded: bool, mask: Operand },
    /// Writes the lane's entry in a buffer. `column` is an index, or each lane's own int.
    Store { buffer: usize, column: Operand, value: Operand, mask: Operand },
    /// Runs `body` if `condition` holds. With several lanes, it runs if that holds in any.
    If { condition: Operand, body: Vec<Statement> },
    /// Runs `body` with the register `index` at every `step`th value from `from` up to `to`.
    For { index: usize, from: Operand, to: Operand, step: usize, body: Vec<Statement> },
    /// Ends the loop in whose body it directly stands, if the condition holds in no lane.
    BreakUnless(Operand),
    /// Runs the routine with this number. `arguments` are the same as its parameters.
    Call { routine: usize, arguments: Vec<Operand> },
    /// From here to the next `Join`, each part of a lane has work of its own, and none touches memory that
    /// another writes. Elsewhere the parts all compute the same, and only the first writes or stores.
    Divide,
    /// Ends what `Divide` began, in the same block.
    Join,
    /// Waits for every work-item of the group, and makes their writes visible.
    Barrier,
}

/// Statements that are written once and run from several places.
#[derive(Clone, Debug, Default)]
pub(super) struct Subroutine {
    /// The caller's registers and uniforms that it reads.
    pub(super) parameters: Vec<Operand>,
    pub(super) body: Vec<Statement>,
}

/// An array in a lane's own memory.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Allocation {
    pub(super) len: usize,
    /// How many loops were open where it was declared. `None` if it holds nothing from one iteration to the
    /// next of any loop that has a condition.
    pub(super) loops: Option<usize>,
    /// Where it starts. Arrays that are never in use together may overlap.
    pub(super) start: usize,
    /// Whether it is in the work-group's local memory.
    pub(super) is_local: bool,
}

impl Statement {
    /// What the statement itself reads, without the statements in its body.
    pub(super) fn operands(&self) -> Vec<Operand> {
        match self {
            Self::Let { operands, .. } => operands.clone(),
            Self::Write { at: first, value, mask, .. } | Self::Store { column: first, value, mask, .. } => {
                vec![*first, *value, *mask]
            }
            Self::If { condition, .. } | Self::BreakUnless(condition) => vec![*condition],
            Self::For { from, to, .. } => vec![*from, *to],
            Self::Call { arguments, .. } => arguments.clone(),
            Self::Divide | Self::Join | Self::Barrier => Vec::new(),
        }
    }

    /// Whether it takes another result of the same random draw as the `previous` statement, which the two then
    /// compute once.
    pub(super) fn shares_draw(&self, previous: Option<&Self>) -> bool {
        let (Self::Let { op, operands, .. }, Some(Self::Let { op: earlier, operands: same, .. })) =
            (self, previous)
        else {
            return false;
        };
        matches!((op, earlier), (Op::Philox(_), Op::Philox(_)) | (Op::Normal(_), Op::Normal(_)))
            && operands == same
    }

    /// The number of the array that the statement itself reads or writes.
    pub(super) fn array(&self) -> Option<usize> {
        match self {
            Self::Let { op: Op::Read(address), .. } | Self::Write { address, .. } => Some(address.array),
            _ => None,
        }
    }
}

/// Calls `visit` for each statement in `body`, outer ones first.
pub(super) fn walk<'a>(body: &'a [Statement], visit: &mut impl FnMut(&'a Statement)) {
    for statement in body {
        visit(statement);
        if let Statement::If { body, .. } | Statement::For { body, .. } = statement {
            walk(body, visit);
        }
    }
}

/// A finished program, ready for a back end.
#[derive(Clone, Debug)]
pub struct Program {
    /// The type of its reals.
    pub float: Float,
    /// What it reads and writes.
    pub interface: Interface,
    /// How many work-items share each lane.
    pub parts: usize,
    /// The size of each lane's own memory, in reals, without what is local.
    pub memory: usize,
    /// How many reals each lane has in its work-group's local memory.
    pub local_memory: usize,
    /// How many of the first constant reals a kernel takes as arguments.
    pub uniforms: usize,
    /// How many constant words its caller fills.
    pub words: usize,
    /// The program's own constant words, which [`Op::LookUp`] reads.
    pub index_tables: Vec<u32>,
    /// The program's own constant reals, which [`Op::Literal`] reads.
    pub literals: Vec<f64>,
    pub(super) arrays: Vec<Allocation>,
    /// The type of each register.
    pub(super) types: Vec<Type>,
    pub(super) body: Vec<Statement>,
    pub(super) routines: Vec<Subroutine>,
}

impl Program {
    /// Whether `matches` is true of any of its operations.
    pub fn uses(&self, matches: impl Fn(&Op) -> bool) -> bool {
        let mut is_found = false;
        for block in self.blocks() {
            walk(block, &mut |statement| {
                is_found |= matches!(statement, Statement::Let { op, .. } if matches(op))
            });
        }
        is_found
    }

    pub(super) fn type_of(&self, operand: Operand) -> Type {
        match operand {
            Operand::Register(register) => self.types[register],
            Operand::Real(_) | Operand::Uniform(_) => Type::Real,
            Operand::Int(_) => Type::Int,
            Operand::Unsigned(_) => Type::Unsigned,
            Operand::Mask(_) => Type::Mask,
            Operand::Index(_) => Type::Index,
        }
    }

    /// The main body, and then each routine's.
    pub(super) fn blocks(&self) -> impl Iterator<Item = &Vec<Statement>> {
        std::iter::once(&self.body).chain(self.routines.iter().map(|routine| &routine.body))
    }

    /// How far the last entry of its array is from an address.
    pub(super) fn last_place(&self, address: Address) -> usize {
        self.arrays[address.array].len.saturating_sub(address.offset + 1)
    }

    /// Where an address is in its memory.
    pub(super) fn position(&self, address: Address) -> usize {
        self.arrays[address.array].start + address.offset
    }
}
