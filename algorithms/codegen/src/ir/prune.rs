//! Dead-code elimination, so that code that writes programs need not ask what will be used.

use super::Program;
use super::program::{Operand, Statement, walk};

pub(super) fn prune(program: &mut Program) {
    // The operands of each register, and those of the statements that have an effect.
    let (mut sources, mut reached) = (vec![Vec::new(); program.types.len()], Vec::new());
    for block in program.blocks() {
        walk(block, &mut |statement| match statement {
            Statement::Let { to, operands, .. } => sources[*to].extend(operands),
            _ => reached.extend(statement.operands()),
        });
    }
    let mut used = vec![false; program.types.len()];
    while let Some(operand) = reached.pop() {
        if let Operand::Register(register) = operand
            && !std::mem::replace(&mut used[register], true)
        {
            reached.append(&mut sources[register]);
        }
    }
    std::iter::once(&mut program.body)
        .chain(&mut program.routines)
        .for_each(|block| retain_used(block, &used));
}

fn retain_used(body: &mut Vec<Statement>, used: &[bool]) {
    body.retain_mut(|statement| match statement {
        Statement::Let { to, .. } => used[*to],
        Statement::If { body, .. } | Statement::For { body, .. } => {
            retain_used(body, used);
            !body.is_empty()
        }
        _ => true,
    });
}
