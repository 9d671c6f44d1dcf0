//! Which reals a program's longest loop uses, and when.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use crate::ir::program::{Operand, Statement, walk};
use crate::ir::{Program, Type};

/// The reals that the longest loop uses.
pub(super) struct Usage<'a> {
    /// Where the loop is in the program.
    pub(super) at: usize,
    pub(super) loop_body: &'a [Statement],
    /// For each real that is declared before the loop or directly in its body, the statements of the
    /// body that use it.
    pub(super) uses: BTreeMap<usize, VecDeque<usize>>,
    /// The reals that are declared before the loop, and used in it.
    pub(super) outer: BTreeSet<usize>,
}

impl<'a> Usage<'a> {
    pub(super) fn of(program: &'a Program) -> Option<Self> {
        let loops = program.body.iter().enumerate().filter_map(|(at, statement)| match statement {
            Statement::For { body, .. } => Some((at, body)),
            _ => None,
        });
        let (at, loop_body) = loops.max_by_key(|(_, body)| body.len())?;
        let reals = |body: &[Statement]| -> BTreeSet<_> {
            body.iter().filter_map(target).filter(|&to| program.types[to] == Type::Real).collect()
        };
        let (mut outer, own) = (reals(&program.body[..at]), reals(loop_body));
        let mut uses = BTreeMap::<_, VecDeque<_>>::new();
        for (place, statement) in loop_body.iter().enumerate() {
            let read = registers_read(statement).into_iter();
            read.filter(|read| outer.contains(read) || own.contains(read))
                .for_each(|read| uses.entry(read).or_default().push_back(place));
        }
        outer.retain(|register| uses.contains_key(register));
        Some(Self { at, loop_body, uses, outer })
    }

    /// The most reals that are live at once.
    pub(super) fn max_live(&self) -> usize {
        let (mut ends, mut most) = (BTreeSet::new(), 0);
        for (place, statement) in self.loop_body.iter().enumerate() {
            let own = target(statement).filter(|to| !self.outer.contains(to));
            ends.extend(own.and_then(|to| Some((*self.uses.get(&to)?.back()?, to))));
            ends = ends.split_off(&(place + 1, 0));
            most = most.max(ends.len());
        }
        most + self.outer.len()
    }
}

/// The registers that `statement` reads, in its body too.
pub(super) fn registers_read(statement: &Statement) -> BTreeSet<usize> {
    let mut read = BTreeSet::new();
    walk(std::slice::from_ref(statement), &mut |inner| {
        read.extend(inner.operands().into_iter().filter_map(|operand| match operand {
            Operand::Register(register) => Some(register),
            _ => None,
        }));
    });
    read
}

/// The register that `statement` assigns.
pub(super) fn target(statement: &Statement) -> Option<usize> {
    if let Statement::Let { to, .. } = statement { Some(*to) } else { None }
}
