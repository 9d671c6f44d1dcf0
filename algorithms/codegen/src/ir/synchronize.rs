//! Making a program with several parts to a lane ready to run: its barriers, and the branches that hold them.
//!
//! A work-group has several lanes, which may branch differently, and yet all of its work-items must meet at
//! every barrier. So the program is predicated, as for a vector. A branch or a loop that holds a barrier
//! then runs if the group votes that any lane needs it, and the others stay as they are.

use std::collections::BTreeSet;

use super::allocate::allocate;
use super::predicate::predicate;
use super::program::{Allocation, Operand, Statement, walk};
use super::{Op, Program, Type};

/// `program` for work-groups that give each lane up to `local` reals of local memory.
pub fn share(program: &Program, local: usize) -> Program {
    let mut program = predicate(program);
    allocate(&mut program, local);
    let Program { arrays, types, body, routines, .. } = &mut program;
    let mut pass = Pass { arrays, types, routines: Vec::new(), is_first: Operand::Mask(true) };
    for routine in routines {
        let effect = pass.function(&mut routine.body);
        pass.routines.push(effect);
    }
    pass.function(body);
    debug_assert_eq!(program.verify(), Ok(()));
    program
}

/// The arrays that some statements use, with no barrier between them.
#[derive(Clone, Default)]
struct Accesses {
    read: BTreeSet<usize>,
    written_by_any: BTreeSet<usize>,
    written_by_first: BTreeSet<usize>,
}

impl Accesses {
    fn add(&mut self, other: &Self) {
        self.read.extend(&other.read);
        self.written_by_any.extend(&other.written_by_any);
        self.written_by_first.extend(&other.written_by_first);
    }

    /// Whether one part could write in these what another uses in `other`.
    fn disturb(&self, other: &Self, arrays: &[Allocation]) -> bool {
        let overlap = |these: &BTreeSet<usize>, those: &BTreeSet<usize>| {
            let mut pairs = these.iter().flat_map(|&a| those.iter().map(move |&b| (arrays[a], arrays[b])));
            pairs.any(|(a, b)| {
                a.is_local == b.is_local && a.start < b.start + b.len && b.start < a.start + a.len
            })
        };
        [&other.read, &other.written_by_any, &other.written_by_first]
            .into_iter()
            .any(|used| overlap(&self.written_by_any, used))
            || overlap(&self.written_by_first, &other.read)
    }

    fn conflict(&self, other: &Self, arrays: &[Allocation]) -> bool {
        self.disturb(other, arrays) || other.disturb(self, arrays)
    }
}

/// What some statements do to memory.
#[derive(Clone, Default)]
struct Effect {
    /// Their accesses before the first barrier.
    leading: Accesses,
    /// Their accesses after the last barrier, if they have one.
    trailing: Option<Accesses>,
}

impl Effect {
    fn barrier() -> Self {
        Self { leading: Accesses::default(), trailing: Some(Accesses::default()) }
    }

    fn pending(&mut self) -> &mut Accesses {
        self.trailing.as_mut().unwrap_or(&mut self.leading)
    }

    fn append(&mut self, next: Self) {
        self.pending().add(&next.leading);
        if next.trailing.is_some() {
            self.trailing = next.trailing;
        }
    }
}

struct Pass<'a> {
    arrays: &'a [Allocation],
    types: &'a mut Vec<Type>,
    routines: Vec<Effect>,
    /// Whether this is the first part of its lane.
    is_first: Operand,
}

impl Pass<'_> {
    fn function(&mut self, body: &mut Vec<Statement>) -> Effect {
        if body.is_empty() {
            return Effect::default();
        }
        let mut start = Vec::new();
        let part = self.emit(&mut start, Op::Part, Type::Index, &[]);
        let part = self.emit(&mut start, Op::Broadcast, Type::Int, &[part]);
        self.is_first = self.emit(&mut start, Op::Equal, Type::Mask, &[part, Operand::Int(0)]);
        let effect = self.block(body);
        body.splice(..0, start);
        effect
    }

    fn emit(&mut self, out: &mut Vec<Statement>, op: Op, kind: Type, operands: &[Operand]) -> Operand {
        self.types.push(kind);
        let to = self.types.len() - 1;
        out.push(Statement::Let { to, op, operands: operands.into() });
        Operand::Register(to)
    }

    /// Adds the barriers that `body` needs within itself.
    fn block(&mut self, body: &mut Vec<Statement>) -> Effect {
        let (mut statements, mut effect) = (std::mem::take(body).into_iter(), Effect::default());
        while let Some(statement) = statements.next() {
            let mut next = Vec::new();
            let own = if statement == Statement::Divide {
                next.extend(statements.by_ref().take_while(|statement| *statement != Statement::Join));
                Effect { leading: divided_accesses(&next), trailing: None }
            } else {
                self.statement(statement, &mut next)
            };
            if effect.pending().conflict(&own.leading, self.arrays) {
                body.push(Statement::Barrier);
                effect.append(Effect::barrier());
            }
            body.append(&mut next);
            effect.append(own);
        }
        effect
    }

    /// Adds to `out` a statement that every part runs alike.
    fn statement(&mut self, mut statement: Statement, out: &mut Vec<Statement>) -> Effect {
        let mut effect = Effect::default();
        match &mut statement {
            Statement::Let { op: Op::Read(address), .. } => _ = effect.leading.read.insert(address.array),
            Statement::Write { .. } | Statement::Store { .. } => {
                effect.leading.written_by_first.extend(statement.array());
                statement = Statement::If { condition: self.is_first, body: vec![statement] };
            }
            Statement::Call { routine, .. } => effect = self.routines[*routine].clone(),
            Statement::If { condition, body } => {
                effect = self.block(body);
                if effect.trailing.is_some() {
                    *condition = self.emit(out, Op::Vote, Type::Mask, &[*condition]);
                    effect.leading = Accesses::default();
                }
            }
            Statement::For { body, .. } => {
                effect = self.block(body);
                if effect.trailing.is_some() || effect.leading.conflict(&effect.leading, self.arrays) {
                    out.push(Statement::Barrier);
                    effect = self.join_iterations(body, effect);
                }
            }
            _ => {}
        }
        out.push(statement);
        effect
    }

    /// Makes the whole group run every iteration of a loop, with a barrier between one and the next.
    fn join_iterations(&mut self, body: &mut Vec<Statement>, mut effect: Effect) -> Effect {
        let exit = body.iter().position(|statement| matches!(statement, Statement::BreakUnless(_)));
        let is_free = |statement: &Statement| matches!(statement, Statement::Let { op, .. } if !matches!(op, Op::Read(_)));
        if !exit.is_some_and(|exit| body[..exit].iter().all(is_free)) {
            body.push(Statement::Barrier);
            effect = Effect::barrier();
        }
        if let Some(exit) = exit {
            let (mut vote, condition) = (Vec::new(), body[exit].operands());
            body[exit] = Statement::BreakUnless(self.emit(&mut vote, Op::Vote, Type::Mask, &condition));
            body.splice(exit..exit, vote);
        }
        Effect { leading: Accesses::default(), trailing: Some(effect.pending().clone()) }
    }
}

/// The accesses of statements in which each part has work of its own.
fn divided_accesses(body: &[Statement]) -> Accesses {
    let mut accesses = Accesses::default();
    walk(body, &mut |statement| match statement {
        Statement::Write { address, .. } => _ = accesses.written_by_any.insert(address.array),
        _ => accesses.read.extend(statement.array()),
    });
    accesses
}
