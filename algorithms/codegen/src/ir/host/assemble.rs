//! From statements to instructions, reusing registers so that a block of lanes stays in the cache.

use std::collections::HashMap;

use super::assembly::{Assembly, Code, Instruction};
use super::liveness::last_uses;
use crate::ir::predicate::predicate;
use crate::ir::program::{Operand, Statement, walk};
use crate::ir::{Address, Op, Program, Type};

const UNSHARED: &str = "the host runs only programs with one part to a lane";

impl Assembly {
    /// Assembles `program`.
    pub fn new(program: &Program) -> Self {
        let program = &predicate(program);
        let (instructions, terms, constants, indices) = Default::default();
        let mut assembler = Assembler {
            program,
            assembly: Self {
                instructions,
                terms,
                constants,
                indices,
                index_tables: program.index_tables.clone(),
                literals: program.literals.clone(),
                arrays: Vec::new(),
                registers: 0,
                memory: program.memory,
            },
            constants: HashMap::new(),
            places: vec![None; program.types.len()],
            dying: HashMap::new(),
            free: Vec::new(),
            position: 0,
        };
        for block in program.blocks() {
            walk(block, &mut |statement| statement.operands().into_iter().for_each(|o| assembler.reserve(o)));
        }
        assembler.assembly.registers = assembler.assembly.constants.len();

        let mut starts = Vec::new();
        let routines = program.routines.iter().map(|routine| (&routine.body, &routine.parameters[..]));
        for (block, parameters) in std::iter::once((&program.body, &[][..])).chain(routines) {
            starts.push(assembler.here());
            // A routine may be called while any of its caller's registers is live.
            (assembler.free, assembler.position, assembler.dying) = (Vec::new(), 0, last_uses(block));
            for dying in assembler.dying.values_mut() {
                dying.retain(|&register| !parameters.contains(&Operand::Register(register)));
            }
            assembler.block(block, &mut Vec::new());
            assembler.push(Code::Return, [0; 4]);
        }
        let mut assembly = assembler.assembly;
        let calls = assembly.instructions.iter_mut().filter(|instruction| instruction.code == Code::Call);
        calls.for_each(|call| call.to = starts[call.to as usize + 1]);
        assembly
    }
}

struct Assembler<'a> {
    program: &'a Program,
    assembly: Assembly,
    /// The machine register of each constant, by its [`constant_key`].
    constants: HashMap<(u8, u64), u32>,
    /// The machine register of each of the program's registers.
    places: Vec<Option<u32>>,
    /// The program's registers that are last used at each position.
    dying: HashMap<usize, Vec<usize>>,
    /// Vector registers that can be reused.
    free: Vec<u32>,
    position: usize,
}

/// A key that is equal for equal constants. A register has none.
fn constant_key(operand: Operand) -> Option<(u8, u64)> {
    match operand {
        Operand::Register(_) => None,
        Operand::Real(value) => Some((0, value.to_bits())),
        Operand::Int(value) => Some((1, value as u64)),
        Operand::Unsigned(value) => Some((1, value as i32 as u64)),
        Operand::Mask(value) => Some((2, value.into())),
        Operand::Uniform(slot) => Some((3, slot as u64)),
        Operand::Index(index) => Some((4, index as u64)),
    }
}

impl Assembler<'_> {
    /// Gives `operand` a machine register, if it is a constant that has none yet.
    fn reserve(&mut self, operand: Operand) {
        let Some(key) = constant_key(operand).filter(|key| !self.constants.contains_key(key)) else { return };
        let place = if let Operand::Index(index) = operand {
            self.new_index(index)
        } else {
            self.assembly.constants.push(operand);
            self.assembly.constants.len() as u32 - 1
        };
        self.constants.insert(key, place);
    }

    fn new_index(&mut self, value: usize) -> u32 {
        self.assembly.indices.push(value);
        self.assembly.indices.len() as u32 - 1
    }

    fn place(&mut self, operand: Operand) -> u32 {
        let Operand::Register(register) = operand else {
            return constant_key(operand).map_or(0, |key| self.constants[&key]);
        };
        let place = match self.places[register] {
            Some(place) => place,
            None if self.program.types[register] == Type::Index => self.new_index(0),
            None => self.free.pop().unwrap_or_else(|| {
                self.assembly.registers += 1;
                self.assembly.registers as u32 - 1
            }),
        };
        *self.places[register].insert(place)
    }

    /// Moves to the next position, and frees the registers that are last used there.
    fn advance(&mut self) {
        self.position += 1;
        let dying = self.dying.remove(&self.position).into_iter().flatten();
        let lanes = dying.filter(|&register| self.program.types[register] != Type::Index);
        self.free.extend(lanes.filter_map(|register| self.places[register]));
    }

    /// Adds the array at `address` to the assembly's, and gives its number there.
    fn array(&mut self, address: Address) -> u32 {
        self.assembly.arrays.push([self.program.position(address), self.program.last_place(address)]);
        self.assembly.arrays.len() as u32 - 1
    }

    fn here(&self) -> u32 {
        self.assembly.instructions.len() as u32
    }

    fn push(&mut self, code: Code, [to, a, b, c]: [u32; 4]) -> usize {
        self.assembly.instructions.push(Instruction { code, to, a, b, c });
        self.assembly.instructions.len() - 1
    }

    /// Adds the instruction that draws two normals from two `registers`, or four words from six.
    fn draw(&mut self, registers: &[u32]) {
        if let [a, b] = *registers {
            self.push(Code::DrawNormals, [0, a, b, 0]);
        } else {
            let start = self.assembly.terms.len() as u32;
            self.assembly.terms.extend(registers.iter().map(|&register| (0.0, register)));
            self.push(Code::DrawWords, [0, start, self.assembly.terms.len() as u32, 0]);
        }
    }

    /// Makes the instruction `jump` go to the next one that is added.
    fn patch_jump(&mut self, jump: usize) {
        self.assembly.instructions[jump].to = self.here();
    }

    /// The mask, the term and the variable, if the next two `statements` only add to a real variable in some lanes.
    fn masked_sum(&self, statements: &[Statement]) -> Option<[Operand; 3]> {
        let [
            Statement::Let { to: sum, op: Op::Add, operands: terms },
            Statement::Let { to, op: Op::Select, operands: choice },
            ..,
        ] = statements
        else {
            return None;
        };
        let variable = Operand::Register(*to);
        let is_last_use = self.dying.get(&(self.position + 2)).is_some_and(|dying| dying.contains(sum));
        let is_masked_sum = terms[0] == variable && choice[1..] == [Operand::Register(*sum), variable];
        (is_last_use && is_masked_sum && self.program.types[*to] == Type::Real)
            .then(|| [choice[0], terms[1], variable])
    }

    /// Adds to `breaks` the jumps that must go to the end of the enclosing loop.
    fn block(&mut self, body: &[Statement], breaks: &mut Vec<usize>) {
        let mut statements = body.iter().enumerate();
        while let Some((at, statement)) = statements.next() {
            if let Some(operands) = self.masked_sum(&body[at..]) {
                let [mask, term, variable] = operands.map(|operand| self.place(operand));
                self.push(Code::AddWhere, [variable, mask, term, variable]);
                self.advance();
                self.advance();
                statements.next();
                continue;
            }
            let operands = statement.operands();
            let places: Vec<u32> = operands.iter().map(|&operand| self.place(operand)).collect();
            let [a, b, c] = std::array::from_fn(|index| places.get(index).copied().unwrap_or(0));
            let first = operands.first().map(|&operand| self.program.type_of(operand));
            // Before the result is placed: an instruction may write over an operand that dies in it.
            self.advance();
            match statement {
                Statement::Let { to, op, .. } => {
                    let code = code(op, first);
                    let [a, b] = match op {
                        Op::Combine(factors) => {
                            let start = self.assembly.terms.len();
                            self.assembly.terms.extend(factors.iter().copied().zip(places));
                            [start as u32, self.assembly.terms.len() as u32]
                        }
                        Op::Philox(_) | Op::Normal(_) if !statement.shares_draw(body[..at].last()) => {
                            self.draw(&places);
                            [0; 2]
                        }
                        Op::Table { word: number, .. } | Op::ShiftLeft(number) | Op::ShiftRight(number) => {
                            [a, *number]
                        }
                        Op::Load(number)
                        | Op::Argument(number)
                        | Op::LookUp(number)
                        | Op::Literal(number) => [a, *number as u32],
                        Op::Read(address) if code == Code::GatherOwn => [a, self.array(*address)],
                        Op::Read(address) => [a, self.program.position(*address) as u32],
                        _ => [a, b],
                    };
                    let to = self.place(Operand::Register(*to));
                    self.push(code, [to, a, b, c]);
                }
                Statement::Write { address, .. } if first == Some(Type::Int) => {
                    let array = self.array(*address);
                    self.push(Code::ScatterOwn, [array, a, b, c]);
                }
                Statement::Write { address, .. } => {
                    self.push(Code::Write, [self.program.position(*address) as u32, a, b, c]);
                }
                &Statement::Store { buffer, .. } => {
                    let code = if first == Some(Type::Index) { Code::Store } else { Code::Scatter };
                    self.push(code, [buffer as u32, a, b, c]);
                }
                Statement::If { body, .. } => {
                    let skip = self.push(Code::JumpIfNone, [0, a, 0, 0]);
                    self.block(body, breaks);
                    self.patch_jump(skip);
                }
                Statement::For { index, step, body, .. } => {
                    let (index, step) = (self.place(Operand::Register(*index)), self.new_index(*step));
                    self.push(Code::IndexCopy, [index, a, 0, 0]);
                    let test = self.push(Code::JumpUnlessBelow, [0, index, b, 0]);
                    let mut exits = vec![test];
                    self.block(body, &mut exits);
                    self.push(Code::IndexAdd, [index, index, step, 0]);
                    self.push(Code::Jump, [test as u32, 0, 0, 0]);
                    exits.into_iter().for_each(|exit| self.patch_jump(exit));
                    self.advance();
                }
                Statement::BreakUnless(_) => breaks.push(self.push(Code::JumpIfNone, [0, a, 0, 0])),
                Statement::Call { routine, .. } => _ = self.push(Code::Call, [*routine as u32, 0, 0, 0]),
                Statement::Divide | Statement::Join | Statement::Barrier => unreachable!("{UNSHARED}"),
            }
        }
    }
}

/// The instruction for `op`, when its first operand has the type `first`.
fn code(op: &Op, first: Option<Type>) -> Code {
    let [int, unsigned, index] = [Type::Int, Type::Unsigned, Type::Index].map(|kind| first == Some(kind));
    match op {
        Op::Copy if index => Code::IndexCopy,
        Op::Add if index => Code::IndexAdd,
        Op::Mul if index => Code::IndexMul,
        Op::Add if int => Code::IntAdd,
        Op::Sub if int => Code::IntSub,
        Op::Mul if int => Code::IntMul,
        Op::Less if int => Code::IntLess,
        Op::LessOrEqual if int => Code::IntLessOrEqual,
        Op::Equal if int || unsigned => Code::IntEqual,
        Op::NotEqual if int || unsigned => Code::IntNotEqual,
        Op::Data if int => Code::Gather,
        Op::Load(_) if int => Code::LoadEach,
        Op::LookUp(_) if int => Code::GatherIndex,
        Op::Literal(_) if int => Code::GatherLiteral,
        Op::Read(_) if int => Code::GatherOwn,
        Op::ShiftRight(_) if int => Code::IntShiftRight,
        Op::Add if unsigned => Code::UnsignedAdd,
        Op::Sub if unsigned => Code::UnsignedSub,
        Op::Mul if unsigned => Code::UnsignedMul,
        Op::Less if unsigned => Code::UnsignedLess,
        Op::LessOrEqual if unsigned => Code::UnsignedLessOrEqual,
        Op::ToReal if unsigned => Code::UnsignedToReal,
        Op::MulHigh => Code::UnsignedMulHigh,
        Op::ShiftLeft(_) => Code::UnsignedShiftLeft,
        Op::ShiftRight(_) => Code::UnsignedShiftRight,
        Op::Philox(word) => Code::DrawnWord(*word),
        Op::Normal(draw) => Code::DrawnNormal(*draw),
        Op::Exponential => Code::Exponential,
        Op::Xor => Code::Xor,
        Op::MinNumber => Code::MinNumber,
        Op::MaxNumber => Code::MaxNumber,
        Op::Copy | Op::Reinterpret => Code::Copy,
        Op::Neg => Code::Neg,
        Op::Add => Code::Add,
        Op::Sub => Code::Sub,
        Op::Mul => Code::Mul,
        Op::Div => Code::Div,
        Op::MulAdd => Code::MulAdd,
        Op::MulSub => Code::MulSub,
        Op::NegMulAdd => Code::NegMulAdd,
        Op::Combine(_) => Code::Combine,
        Op::Abs => Code::Abs,
        Op::MaxAbs => Code::MaxAbs,
        Op::Sqrt => Code::Sqrt,
        Op::Rsqrt => Code::Rsqrt,
        Op::Reciprocal => Code::Reciprocal,
        Op::Floor => Code::Floor,
        Op::Library(function) => Code::Library(*function),
        Op::Elementary(function) => Code::Elementary(*function),
        Op::HighWord => Code::HighWord,
        Op::LowWord => Code::LowWord,
        Op::WithHighWord => Code::WithHighWord,
        Op::RoughReciprocal => Code::RoughReciprocal,
        Op::Log2 => Code::Log2,
        Op::Exp2 => Code::Exp2,
        Op::Less => Code::Less,
        Op::LessOrEqual => Code::LessOrEqual,
        Op::Equal => Code::Equal,
        Op::NotEqual => Code::NotEqual,
        Op::And => Code::And,
        Op::Or => Code::Or,
        Op::Not => Code::Not,
        Op::Select => Code::Select,
        Op::Broadcast => Code::Broadcast,
        Op::ToReal => Code::ToReal,
        Op::ToInt => Code::ToInt,
        Op::Word => Code::Word,
        Op::Data => Code::Data,
        Op::Table { part, .. } => Code::Table(*part),
        Op::LookUp(_) => Code::LookUp,
        Op::Literal(_) => Code::Literal,
        Op::Read(_) => Code::Read,
        Op::Part | Op::Vote => unreachable!("{UNSHARED}"),
        Op::Load(_) => Code::Load,
        Op::Argument(_) => Code::Argument,
    }
}
