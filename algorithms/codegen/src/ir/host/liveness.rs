//! Where each register is last used, so that its place can be reused.

use std::collections::HashMap;

use crate::ir::program::{Operand, Statement};

/// For each position in `body`, the registers that are not used after it.
///
/// Each statement has one position. A loop has a second at its end, which counts as a use of every
/// register that is declared outside the loop and used inside it.
pub(super) fn last_uses(body: &[Statement]) -> HashMap<usize, Vec<usize>> {
    /// `loops` has, for each open loop, the registers that must live until its end. `seen` has each
    /// register's depth of loops where it was declared, and its last position so far.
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
