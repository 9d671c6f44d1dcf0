//! Dead-code elimination, so that code that writes programs need not ask what will be used.

use std::collections::HashMap;

use super::program::{Operand, Statement, Subroutine, walk};
use super::{Address, Op, Program};

pub(super) fn prune(program: &mut Program) {
    let mut is_called = vec![false; program.routines.len()];
    walk(&program.body, &mut |statement| {
        if let Statement::Call { routine, .. } = statement {
            is_called[*routine] = true;
        }
    });
    for (routine, _) in program.routines.iter_mut().zip(is_called).filter(|(_, is_called)| !is_called) {
        *routine = Subroutine::default();
    }
    fold_offsets(&mut program.body, &mut HashMap::new());
    program.routines.iter_mut().for_each(|routine| fold_offsets(&mut routine.body, &mut HashMap::new()));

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
    program.routines.iter_mut().for_each(|routine| retain_used(&mut routine.body, &used, &[]));
    retain_used(&mut program.body, &used, &program.routines);
}

/// Moves a constant that is added to a subscript into the access, where it costs nothing. `sums` has the two
/// terms of each index that is such a sum.
fn fold_offsets(body: &mut [Statement], sums: &mut HashMap<usize, (Operand, usize)>) {
    let split = |sums: &HashMap<_, _>, index| match index {
        Operand::Register(register) => sums.get(&register).copied().unwrap_or((index, 0)),
        _ => (index, 0),
    };
    for statement in body {
        let (offset, at) = match statement {
            Statement::Let { to, op: Op::Add, operands }
                if let [index, Operand::Index(added)] = operands[..] =>
            {
                let (base, constant) = split(sums, index);
                sums.insert(*to, (base, constant + added));
                continue;
            }
            Statement::Let {
                op: Op::Read(Address { offset, .. }) | Op::LookUp(offset), operands, ..
            } => (offset, &mut operands[0]),
            Statement::Write { address, at, .. } => (&mut address.offset, at),
            Statement::If { body, .. } | Statement::For { body, .. } => {
                fold_offsets(body, sums);
                continue;
            }
            _ => continue,
        };
        let (base, constant) = split(sums, *at);
        (*at, *offset) = (base, *offset + constant);
    }
}

fn retain_used(body: &mut Vec<Statement>, used: &[bool], routines: &[Subroutine]) {
    body.retain_mut(|statement| match statement {
        Statement::Let { to, .. } => used[*to],
        Statement::If { body, .. } | Statement::For { body, .. } => {
            retain_used(body, used, routines);
            !body.is_empty()
        }
        Statement::Call { routine, .. } => !routines[*routine].body.is_empty(),
        _ => true,
    });
}
