//! From statements to instructions, reusing registers so that a block of lanes stays in the cache.

use std::collections::HashMap;

use super::{Assembly, Code, Instruction};
use crate::ir::{Op, Operand, Program, Statement, Type, lanes, walk};

impl Assembly {
    pub fn new(program: &Program) -> Self {
        let program = &lanes::predicate(program);
        let (instructions, terms, constants, indices) = Default::default();
        let mut assembler = Assembler {
            program,
            assembly: Self { instructions, terms, constants, indices, registers: 0, memory: program.memory },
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
        for block in program.blocks() {
            starts.push(assembler.here());
            // A routine may be called while any of its caller's registers is alive.
            (assembler.free, assembler.position, assembler.dying) = (Vec::new(), 0, last_uses(block));
            assembler.block(block, &mut Vec::new());
            assembler.push(Code::Return, [0; 4]);
        }
        let mut assembly = assembler.assembly;
        let calls = assembly.instructions.iter_mut().filter(|instruction| instruction.code == Code::Call);
        calls.for_each(|call| call.to = starts[call.to as usize + 1]);
        assembly
    }
}

/// The registers that die at each position. A statement has one position, and a loop a second one
/// at its end, where those die that were declared outside it and are used inside.
fn last_uses(body: &[Statement]) -> HashMap<usize, Vec<usize>> {
    /// For each open loop, the registers that must live until its end.
    fn visit(
        body: &[Statement],
        position: &mut usize,
        loops: &mut Vec<Vec<usize>>,
        seen: &mut HashMap<usize, [usize; 2]>,
    ) {
        for statement in body {
            *position += 1;
            let mut mentioned = statement.operands();
            if let Statement::Let { to, .. } = statement {
                mentioned.push(Operand::Register(*to));
            }
            for operand in mentioned {
                let Operand::Register(register) = operand else { continue };
                let [depth, last] = seen.entry(register).or_insert([loops.len(), 0]);
                *last = *position;
                loops.get_mut(*depth).into_iter().for_each(|outermost| outermost.push(register));
            }
            match statement {
                Statement::If { body, .. } => visit(body, position, loops, seen),
                Statement::For { body, .. } => {
                    loops.push(Vec::new());
                    visit(body, position, loops, seen);
                    *position += 1;
                    for register in loops.pop().into_iter().flatten() {
                        seen.entry(register).and_modify(|[_, last]| *last = *position);
                    }
                }
                _ => {}
            }
        }
    }
    let (mut seen, mut dying) = (HashMap::new(), HashMap::<usize, Vec<usize>>::new());
    visit(body, &mut 0, &mut Vec::new(), &mut seen);
    seen.into_iter().for_each(|(register, [_, last])| dying.entry(last).or_default().push(register));
    dying.values_mut().for_each(|registers| registers.sort_unstable());
    dying
}

struct Assembler<'a> {
    program: &'a Program,
    assembly: Assembly,
    constants: HashMap<(u8, u64), u32>,
    places: Vec<Option<u32>>,
    dying: HashMap<usize, Vec<usize>>,
    free: Vec<u32>,
    position: usize,
}

fn constant_key(operand: Operand) -> Option<(u8, u64)> {
    match operand {
        Operand::Register(_) => None,
        Operand::Real(value) => Some((0, value.to_bits())),
        Operand::Int(value) => Some((1, value as u64)),
        Operand::Mask(value) => Some((2, value.into())),
        Operand::Uniform(slot) => Some((3, slot as u64)),
        Operand::Index(index) => Some((4, index as u64)),
    }
}

impl Assembler<'_> {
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

    fn advance(&mut self) {
        self.position += 1;
        let dying = self.dying.remove(&self.position).into_iter().flatten();
        let lanes = dying.filter(|&register| self.program.types[register] != Type::Index);
        self.free.extend(lanes.filter_map(|register| self.places[register]));
    }

    fn here(&self) -> u32 {
        self.assembly.instructions.len() as u32
    }

    fn push(&mut self, code: Code, [to, a, b, c]: [u32; 4]) -> usize {
        self.assembly.instructions.push(Instruction { code, to, a, b, c });
        self.assembly.instructions.len() - 1
    }

    fn land(&mut self, jump: usize) {
        self.assembly.instructions[jump].to = self.here();
    }

    /// Adds to `breaks` the jumps that must land after the loop.
    fn block(&mut self, body: &[Statement], breaks: &mut Vec<usize>) {
        for statement in body {
            let operands = statement.operands();
            let places: Vec<u32> = operands.iter().map(|&operand| self.place(operand)).collect();
            let [a, b, c] = std::array::from_fn(|index| places.get(index).copied().unwrap_or(0));
            let kind = |index: usize| operands.get(index).map(|&operand| self.program.type_of(operand));
            let (first, second) = (kind(0), kind(1));
            // Before the result is placed: an instruction may write over an operand that dies in it.
            self.advance();
            match statement {
                Statement::Let { to, op, .. } => {
                    let code = code(op, first, self.program.types[*to]);
                    let [a, b] = match op {
                        Op::Combine(factors) => {
                            let start = self.assembly.terms.len();
                            self.assembly.terms.extend(factors.iter().copied().zip(places));
                            [start as u32, self.assembly.terms.len() as u32]
                        }
                        Op::Table { word, .. } => [a, *word],
                        _ => [a, b],
                    };
                    let to = self.place(Operand::Register(*to));
                    self.push(code, [to, a, b, c]);
                }
                Statement::Write { .. } => _ = self.push(Code::Write, [0, a, b, c]),
                &Statement::Store { space, .. } => {
                    let store = Code::Store { space, real: second == Some(Type::Real) };
                    self.push(
                        if first == Some(Type::Index) { store } else { Code::Scatter(space) },
                        [0, a, b, c],
                    );
                }
                Statement::If { body, .. } => {
                    let skip = self.push(Code::JumpIfNone, [0, a, 0, 0]);
                    self.block(body, breaks);
                    self.land(skip);
                }
                Statement::For { index, body, .. } => {
                    let (index, one) = (self.place(Operand::Register(*index)), self.new_index(1));
                    self.push(Code::IndexCopy, [index, a, 0, 0]);
                    let test = self.push(Code::JumpUnlessBelow, [0, index, b, 0]);
                    let mut exits = vec![test];
                    self.block(body, &mut exits);
                    self.push(Code::IndexAdd, [index, index, one, 0]);
                    self.push(Code::Jump, [test as u32, 0, 0, 0]);
                    exits.into_iter().for_each(|exit| self.land(exit));
                    self.advance();
                }
                Statement::BreakUnless(_) => breaks.push(self.push(Code::JumpIfNone, [0, a, 0, 0])),
                Statement::Call(routine) => _ = self.push(Code::Call, [*routine as u32, 0, 0, 0]),
                Statement::Report { .. } => _ = self.push(Code::Report, [0, a, b, 0]),
            }
        }
    }
}

fn code(op: &Op, first: Option<Type>, result: Type) -> Code {
    let (int, index) = (first == Some(Type::Int), first == Some(Type::Index));
    match op {
        Op::Copy if index => Code::IndexCopy,
        Op::Add if index => Code::IndexAdd,
        Op::Mul if index => Code::IndexMul,
        Op::Add if int => Code::IntAdd,
        Op::Sub if int => Code::IntSub,
        Op::Mul if int => Code::IntMul,
        Op::Less if int => Code::IntLess,
        Op::LessOrEqual if int => Code::IntLessOrEqual,
        Op::Equal if int => Code::IntEqual,
        Op::NotEqual if int => Code::IntNotEqual,
        Op::Data if int => Code::Gather,
        Op::Copy => Code::Copy,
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
        Op::Spread => Code::Spread,
        Op::ToReal => Code::ToReal,
        Op::Word => Code::Word,
        Op::Data => Code::Data,
        Op::Table { slope, .. } => Code::Table { slope: *slope },
        Op::Read => Code::Read,
        Op::Load(space) => Code::Load { space: *space, real: result == Type::Real },
        Op::Varied => Code::Varied,
        Op::Budget => Code::Budget,
        Op::Resumed => Code::Resumed,
    }
}
