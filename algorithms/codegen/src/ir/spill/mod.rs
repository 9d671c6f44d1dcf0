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
use super::program::{Allocation, Operand, Statement, walk};
use super::{Address, Op, Program, Type};

/// The start of the one array that holds every spilled real.
const SLOTS: Address = Address { array: 0, offset: 0 };

/// Rewrites `program` so that about `registers` reals are live at once in its longest loop, and the
/// others are in up to `slots` of memory. The program must use no memory yet. Gives `None` if few
/// enough reals are live already.
pub fn spill(program: &Program, registers: usize, slots: usize) -> Option<Program> {
    // Memory has its own costs, so a few too many are left to the driver.
    let usage = Usage::of(program).filter(|usage| usage.max_live() > registers + registers / 2)?;
    let mut spiller = Spiller::new(program, &usage, slots);
    let mut body = spiller.nested(&program.body[..usage.at]);
    body.push(program.body[usage.at].clone());
    if let Some(Statement::For { body, .. }) = body.last_mut() {
        *body = spiller.loop_body(usage.loop_body, registers);
    }
    body.extend(spiller.nested(&program.body[usage.at + 1..]));
    let (memory, types) = (spiller.slots_used, spiller.types);
    let arrays = vec![Allocation { len: memory, ..Allocation::default() }];
    let spilled = Program { body, types, memory, arrays, ..program.clone() };
    debug_assert_eq!(spilled.verify(), Ok(()));
    Some(spilled)
}

struct Spiller {
    types: Vec<Type>,
    /// For each real, the statements of the loop's body that have yet to use it.
    uses: BTreeMap<usize, VecDeque<usize>>,
    /// The reals that are declared before the loop.
    outer: BTreeSet<usize>,
    /// The reals that are assigned in the loop, after they were declared.
    variables: BTreeSet<usize>,
    /// The slot of each real that is in memory. An outer real keeps its slot throughout.
    slots_of: BTreeMap<usize, usize>,
    /// For each real that could be evicted, the register that now holds it.
    in_register: BTreeMap<usize, usize>,
    /// The unused slots.
    free: Vec<usize>,
    slots_used: usize,
}

impl Spiller {
    fn new(program: &Program, Usage { loop_body, uses, outer, .. }: &Usage<'_>, slots: usize) -> Self {
        let (mut declared, mut variables) = (outer.clone(), BTreeSet::new());
        walk(loop_body, &mut |statement| {
            variables.extend(target(statement).filter(|&to| !declared.insert(to)))
        });
        let slots_of: BTreeMap<_, _> = outer.iter().copied().zip(0..slots / 2).collect();
        Self {
            types: program.types.clone(),
            free: (slots_of.len()..slots).rev().collect(),
            slots_used: slots_of.len(),
            in_register: BTreeMap::new(),
            uses: uses.clone(),
            outer: outer.clone(),
            variables,
            slots_of,
        }
    }

    fn loop_body(&mut self, loop_body: &[Statement], registers: usize) -> Vec<Statement> {
        let (mut out, room) =
            (Vec::new(), registers.saturating_sub(self.outer.len().saturating_sub(self.slots_of.len())));
        for statement in loop_body {
            self.rewrite(statement, true, &mut out);
            for read in registers_read(statement) {
                let is_dead = |uses: &mut VecDeque<_>| uses.pop_front().is_some() && uses.is_empty();
                if self.uses.get_mut(&read).is_some_and(is_dead) {
                    self.in_register.remove(&read);
                    if !self.outer.contains(&read) {
                        self.free.extend(self.slots_of.remove(&read));
                    }
                }
            }
            let is_new = |to: &usize| self.uses.contains_key(to) && !self.variables.contains(to);
            self.in_register.extend(target(statement).filter(is_new).map(|to| (to, to)));
            while self.in_register.len() > room && self.evict(&mut out).is_some() {}
        }
        out
    }

    /// Moves the real whose next use is furthest away to memory. Gives `None` if none can move.
    fn evict(&mut self, out: &mut Vec<Statement>) -> Option<()> {
        let movable =
            self.in_register.keys().filter(|real| !self.free.is_empty() || self.slots_of.contains_key(real));
        let real = *movable.max_by_key(|real| self.uses[real].front())?;
        let register = self.in_register.remove(&real)?;
        if !self.slots_of.contains_key(&real) {
            let slot = self.free.pop()?;
            self.slots_used = self.slots_used.max(slot + 1);
            self.slots_of.insert(real, slot);
            out.push(write(slot, register));
        }
        Some(())
    }

    /// Rewrites a block that may not run, or may run again, so what it reads from memory is not kept.
    fn nested(&mut self, body: &[Statement]) -> Vec<Statement> {
        walk(body, &mut |statement| _ = target(statement).map(|to| self.in_register.remove(&to)));
        let mut out = Vec::new();
        body.iter().for_each(|statement| self.rewrite(statement, false, &mut out));
        out
    }

    /// Adds `statement` to `out`, with a read before it and a write after it for reals in memory.
    fn rewrite(&mut self, statement: &Statement, keeps_reloads: bool, out: &mut Vec<Statement>) {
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
            if let Some(&register) = self.in_register.get(real) {
                *real = register;
            } else if let Some(&slot) = self.slots_of.get(real) {
                let to = self.new_register();
                out.push(Statement::Let { to, op: Op::Read(SLOTS), operands: vec![Operand::Index(slot)] });
                self.in_register.extend(keeps_reloads.then_some((*real, to)));
                *real = to;
            }
        }
        let mut store = None;
        if let Statement::Let { to, .. } = &mut statement
            && let Some(&slot) = self.slots_of.get(to)
        {
            self.in_register.remove(to);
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
    Statement::Write { address: SLOTS, at, value, guarded: false, mask: Operand::Mask(true) }
}
