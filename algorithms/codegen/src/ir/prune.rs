//! Removing what is computed and never used, such as the times of an autonomous model's stages.

use super::{Operand, Program, Statement, walk};

pub(super) fn prune(program: &mut Program) {
    // What each register is computed from, and what has an effect.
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
    std::iter::once(&mut program.body).chain(&mut program.routines).for_each(|block| keep(block, &used));
}

fn keep(body: &mut Vec<Statement>, used: &[bool]) {
    body.retain_mut(|statement| match statement {
        Statement::Let { to, .. } => used[*to],
        Statement::If { body, .. } | Statement::For { body, .. } => {
            keep(body, used);
            !body.is_empty()
        }
        _ => true,
    });
}
