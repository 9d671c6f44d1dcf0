//! Moving what does not fit in a GPU's registers into its local memory.
//!
//! Left to itself, a driver spills to memory that is only cached, and a few hundred work-items then
//! overflow the cache. This keeps the values that are used soonest, as in L. A. Belady, "A study of
//! replacement algorithms for a virtual-storage computer", IBM Systems Journal 5 (1966). No result
//! changes by a bit.

#[cfg(test)]
mod tests;
mod usage;

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use self::usage::{Usage, registers_read, target};
use super::{Op, Operand, Program, Statement, Type, walk};

/// `program`, with about `registers` reals alive at once in its longest loop, and the others in up to
/// `slots` of memory. It must have no memory yet. Gives `None` if it has few enough as it is.
pub fn spill(program: &Program, registers: usize, slots: usize) -> Option<Program> {
    // Memory has its own costs, so a few too many are left to the driver.
    let usage = Usage::of(program).filter(|usage| usage.most_alive() > registers + registers / 2)?;
    let mut spiller = Spiller::new(program, &usage, slots);
    let mut body = spiller.nested(&program.body[..usage.at]);
    body.push(program.body[usage.at].clone());
    if let Some(Statement::For { body, .. }) = body.last_mut() {
        *body = spiller.turn(usage.turn, registers);
    }
    body.extend(spiller.nested(&program.body[usage.at + 1..]));
    Some(Program { body, types: spiller.types, memory: spiller.slots_used, ..program.clone() })
}

struct Spiller {
    types: Vec<Type>,
    /// As in [`Usage`], but only those still to come.
    uses: BTreeMap<usize, VecDeque<usize>>,
    outer: BTreeSet<usize>,
    /// The reals that are assigned in the turn, after they were declared.
    variables: BTreeSet<usize>,
    /// The slots of those in memory. Outer ones keep theirs throughout.
    homes: BTreeMap<usize, usize>,
    /// The register that has each of those that could be evicted.
    held: BTreeMap<usize, usize>,
    free: Vec<usize>,
    slots_used: usize,
}

impl Spiller {
    fn new(program: &Program, Usage { turn, uses, outer, .. }: &Usage<'_>, slots: usize) -> Self {
        let (mut declared, mut variables) = (outer.clone(), BTreeSet::new());
        walk(turn, &mut |statement| variables.extend(target(statement).filter(|&to| !declared.insert(to))));
        let homes: BTreeMap<_, _> = outer.iter().copied().zip(0..slots / 2).collect();
        Self {
            types: program.types.clone(),
            free: (homes.len()..slots).rev().collect(),
            slots_used: homes.len(),
            held: BTreeMap::new(),
            uses: uses.clone(),
            outer: outer.clone(),
            variables,
            homes,
        }
    }

    fn turn(&mut self, turn: &[Statement], registers: usize) -> Vec<Statement> {
        let (mut out, room) =
            (Vec::new(), registers.saturating_sub(self.outer.len().saturating_sub(self.homes.len())));
        for statement in turn {
            self.rewrite(statement, true, &mut out);
            for read in registers_read(statement) {
                let is_dead = |uses: &mut VecDeque<_>| uses.pop_front().is_some() && uses.is_empty();
                if self.uses.get_mut(&read).is_some_and(is_dead) {
                    self.held.remove(&read);
                    if !self.outer.contains(&read) {
                        self.free.extend(self.homes.remove(&read));
                    }
                }
            }
            let is_new = |to: &usize| self.uses.contains_key(to) && !self.variables.contains(to);
            self.held.extend(target(statement).filter(is_new).map(|to| (to, to)));
            while self.held.len() > room && self.evict(&mut out).is_some() {}
        }
        out
    }

    fn evict(&mut self, out: &mut Vec<Statement>) -> Option<()> {
        let movable = self.held.keys().filter(|real| !self.free.is_empty() || self.homes.contains_key(real));
        let real = *movable.max_by_key(|real| self.uses[real].front())?;
        let register = self.held.remove(&real)?;
        if !self.homes.contains_key(&real) {
            let slot = self.free.pop()?;
            self.slots_used = self.slots_used.max(slot + 1);
            self.homes.insert(real, slot);
            out.push(write(slot, register));
        }
        Some(())
    }

    /// A block that may not run, or may run again, so what it reads from memory is not kept.
    fn nested(&mut self, body: &[Statement]) -> Vec<Statement> {
        walk(body, &mut |statement| _ = target(statement).map(|to| self.held.remove(&to)));
        let mut out = Vec::new();
        body.iter().for_each(|statement| self.rewrite(statement, false, &mut out));
        out
    }

    fn rewrite(&mut self, statement: &Statement, keeps: bool, out: &mut Vec<Statement>) {
        let mut statement = statement.clone();
        let reals = match &mut statement {
            Statement::Let { operands, .. } => &mut operands[..],
            Statement::Store { value, .. } => std::slice::from_mut(value),
            Statement::If { body, .. } | Statement::For { body, .. } => {
                *body = self.nested(body);
                &mut []
            }
            _ => &mut [],
        };
        for operand in reals {
            let Operand::Register(real) = operand else { continue };
            if let Some(&register) = self.held.get(real) {
                *real = register;
            } else if let Some(&slot) = self.homes.get(real) {
                let to = self.new_register();
                out.push(Statement::Let { to, op: Op::Read, operands: vec![Operand::Index(slot)] });
                self.held.extend(keeps.then_some((*real, to)));
                *real = to;
            }
        }
        let mut store = None;
        if let Statement::Let { to, .. } = &mut statement
            && let Some(&slot) = self.homes.get(to)
        {
            self.held.remove(to);
            *to = self.new_register();
            store = Some(write(slot, *to));
        }
        out.extend([statement].into_iter().chain(store));
    }

    fn new_register(&mut self) -> usize {
        self.types.push(Type::Real);
        self.types.len() - 1
    }
}

fn write(slot: usize, register: usize) -> Statement {
    let (at, value) = (Operand::Index(slot), Operand::Register(register));
    Statement::Write { at, value, guarded: false, mask: Operand::Mask(true) }
}
