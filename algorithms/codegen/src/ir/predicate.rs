//! Predication: turning a program for one lane into one that runs many lanes as a vector.
//!
//! A branch runs if any lane takes it, and what it assigns or stores is masked to those lanes. The
//! other lanes compute on whatever they hold, and nothing of that is kept.

use super::program::{Operand, Statement};
use super::{Op, Program, Type};

const ALL: Operand = Operand::Mask(true);

pub(super) fn predicate(program: &Program) -> Program {
    let mut program = program.clone();
    let mut predicator =
        Predicator { declared_under: vec![None; program.types.len()], types: &mut program.types };
    let routines = program.routines.iter_mut().map(|routine| &mut routine.body);
    for block in std::iter::once(&mut program.body).chain(routines) {
        *block = predicator.block(std::mem::take(block), ALL);
    }
    debug_assert_eq!(program.verify(), Ok(()));
    program
}

struct Predicator<'a> {
    types: &'a mut Vec<Type>,
    /// The mask under which each register was declared. Lanes outside it never read the register.
    declared_under: Vec<Option<Operand>>,
}

impl Predicator<'_> {
    /// `body` for the lanes in `mask`.
    fn block(&mut self, body: Vec<Statement>, mut mask: Operand) -> Vec<Statement> {
        let mut out = Vec::with_capacity(body.len());
        for statement in body {
            let statement = match statement {
                Statement::Let { to, operands, .. }
                    if *self.declared_under[to].get_or_insert(mask) != mask =>
                {
                    Statement::Let {
                        to,
                        op: Op::Select,
                        operands: vec![mask, operands[0], Operand::Register(to)],
                    }
                }
                Statement::Write { address, at, value, guarded: true, .. } => {
                    Statement::Write { address, at, value, guarded: true, mask }
                }
                Statement::Store { buffer, column, value, .. } => {
                    Statement::Store { buffer, column, value, mask }
                }
                Statement::If { condition, body } => {
                    let condition = self.narrow(mask, condition, &mut out);
                    Statement::If { condition, body: self.block(body, condition) }
                }
                Statement::For { index, from, to, step, body } => {
                    Statement::For { index, from, to, step, body: self.block(body, mask) }
                }
                Statement::BreakUnless(condition) => {
                    mask = self.narrow(mask, condition, &mut out);
                    Statement::BreakUnless(mask)
                }
                other => other,
            };
            out.push(statement);
        }
        out
    }

    /// The lanes of `mask` in which `condition` holds. Any statement that this needs is added to `out`.
    fn narrow(&mut self, mask: Operand, condition: Operand, out: &mut Vec<Statement>) -> Operand {
        if mask == ALL {
            return condition;
        }
        self.types.push(Type::Mask);
        let to = self.types.len() - 1;
        out.push(Statement::Let { to, op: Op::And, operands: vec![mask, condition] });
        Operand::Register(to)
    }
}
