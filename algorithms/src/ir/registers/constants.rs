//! Keeping constants in spare registers.
//!
//! NVIDIA's instructions hold only the upper half of an `f64`. Its compiler builds any other constant
//! again in every turn, by two more instructions: a quarter of all those in a small system's step. It
//! cannot do that to a product with a number that it does not know to be 1.

use super::{Usage, new_real};
use crate::ir::{Op, Operand, Program, Statement, Type};

/// `program`, with constants in registers for as long as no more than `registers` reals are alive.
/// The data must have 1 or −1 at `unit`.
pub(crate) fn keep_constants(program: &Program, registers: usize, unit: usize) -> Option<Program> {
    let usage = Usage::of(program)?;
    let room = registers.checked_sub(usage.most_alive())?;
    let mut keeper = Keeper { types: program.types.clone(), room, kept: Vec::new(), turn: Vec::new() };
    usage.turn.iter().for_each(|statement| keeper.rewrite(statement));

    let Keeper { mut types, kept, turn, .. } = keeper;
    let [sign, one] = [(); 2].map(|()| new_real(&mut types));
    let mut body = program.body[..usage.at].to_vec();
    body.push(Statement::Let { to: sign, op: Op::Data, operands: vec![Operand::Index(unit)] });
    body.push(Statement::Let { to: one, op: Op::Abs, operands: vec![Operand::Register(sign)] });
    for (value, to) in kept {
        body.push(Statement::Let {
            to,
            op: Op::Mul,
            operands: vec![Operand::Real(value), Operand::Register(one)],
        });
    }
    body.push(usage.with_turn(program, turn));
    body.extend_from_slice(&program.body[usage.at + 1..]);
    Some(Program { body, types, ..program.clone() })
}

struct Keeper {
    types: Vec<Type>,
    room: usize,
    /// Each constant with its register.
    kept: Vec<(f64, usize)>,
    turn: Vec<Statement>,
}

impl Keeper {
    fn rewrite(&mut self, statement: &Statement) {
        match statement {
            Statement::Let { to, op: Op::Combine(factors), operands } => {
                let mut sum = None;
                for (&factor, &term) in factors.iter().zip(operands) {
                    let op = if sum.is_some() { Op::MulAdd } else { Op::Mul };
                    let part = new_real(&mut self.types);
                    self.push(part, op, [Operand::Real(factor), term].into_iter().chain(sum));
                    sum = Some(Operand::Register(part));
                }
                self.push(*to, Op::Copy, sum);
            }
            Statement::Let { to, op, operands } => self.push(*to, op.clone(), operands.iter().copied()),
            _ => self.turn.push(statement.clone()),
        }
    }

    fn push(&mut self, to: usize, op: Op, operands: impl IntoIterator<Item = Operand>) {
        let operands =
            operands.into_iter().map(|operand| self.register_of(operand).unwrap_or(operand)).collect();
        self.turn.push(Statement::Let { to, op, operands });
    }

    fn register_of(&mut self, operand: Operand) -> Option<Operand> {
        let Operand::Real(value) = operand else { return None };
        let known = |kept: &[(f64, usize)]| kept.iter().find(|kept| kept.0 == value).map(|kept| kept.1);
        if value.to_bits() as u32 != 0 && self.kept.len() < self.room && known(&self.kept).is_none() {
            self.kept.push((value, new_real(&mut self.types)));
        }
        known(&self.kept).map(Operand::Register)
    }
}
