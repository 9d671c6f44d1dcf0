//! Moving what does not fit in a GPU's registers into its local memory.
//!
//! Left to itself, a driver spills to memory that is only cached, and a few hundred work-items then
//! overflow the cache. This keeps the values that are used soonest, as in L. A. Belady, "A study of
//! replacement algorithms for a virtual-storage computer", IBM Systems Journal 5 (1966).

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use super::{Op, Operand, Program, Statement, Type, walk};

/// `program`, with about `registers` reals alive at once in its longest loop, and the others in up to
/// `slots` of memory. It must have no memory yet. Gives `None` if it has few enough as it is.
pub(crate) fn spill(program: &Program, registers: usize, slots: usize) -> Option<Program> {
    let loops = program.body.iter().enumerate().filter_map(|(at, statement)| match statement {
        Statement::For { body, .. } => Some((at, body)),
        _ => None,
    });
    let (at, turn) = loops.max_by_key(|(_, body)| body.len())?;
    let mut spiller = Spiller::new(program, &program.body[..at], turn, slots);
    // Memory has its own costs, so a few too many are left to the driver.
    if spiller.most_alive(turn) <= registers + registers / 4 {
        return None;
    }
    let mut body = spiller.nested(&program.body[..at]);
    let mut main = program.body[at].clone();
    if let Statement::For { body, .. } = &mut main {
        *body = spiller.turn(turn, registers);
    }
    spiller.held.clear();
    body.push(main);
    body.extend(spiller.nested(&program.body[at + 1..]));
    Some(Program { body, types: spiller.types, memory: spiller.slots_used, ..program.clone() })
}

struct Spiller {
    types: Vec<Type>,
    /// For each real that comes from before the loop or from the turn's own level, the statements of
    /// the turn that are still to use it.
    uses: BTreeMap<usize, VecDeque<usize>>,
    /// Those from before the loop.
    outer: BTreeSet<usize>,
    /// Those that are assigned in the turn, after they were declared.
    variables: BTreeSet<usize>,
    /// The slots of those in memory. Outer ones keep theirs throughout.
    homes: BTreeMap<usize, usize>,
    /// The register that has each of those that could be evicted.
    held: BTreeMap<usize, usize>,
    free: Vec<usize>,
    slots_used: usize,
}

fn registers_read(statement: &Statement) -> BTreeSet<usize> {
    let mut read = BTreeSet::new();
    walk(std::slice::from_ref(statement), &mut |inner| {
        read.extend(inner.operands().into_iter().filter_map(|operand| match operand {
            Operand::Register(register) => Some(register),
            _ => None,
        }));
    });
    read
}

fn target(statement: &Statement) -> Option<usize> {
    if let Statement::Let { to, .. } = statement { Some(*to) } else { None }
}

impl Spiller {
    fn new(program: &Program, before: &[Statement], turn: &[Statement], slots: usize) -> Self {
        let reals = |body: &[Statement]| -> BTreeSet<_> {
            body.iter().filter_map(target).filter(|&to| program.types[to] == Type::Real).collect()
        };
        let (mut outer, own, mut uses) = (reals(before), reals(turn), BTreeMap::<_, VecDeque<_>>::new());
        for (at, statement) in turn.iter().enumerate() {
            let read = registers_read(statement).into_iter();
            read.filter(|read| outer.contains(read) || own.contains(read))
                .for_each(|read| uses.entry(read).or_default().push_back(at));
        }
        outer.retain(|register| uses.contains_key(register));
        let (mut declared, mut variables) = (outer.clone(), BTreeSet::new());
        walk(turn, &mut |statement| variables.extend(target(statement).filter(|&to| !declared.insert(to))));
        let homes: BTreeMap<_, _> = outer.iter().copied().zip(0..slots / 2).collect();
        Self {
            types: program.types.clone(),
            free: (homes.len()..slots).rev().collect(),
            slots_used: homes.len(),
            held: BTreeMap::new(),
            uses,
            outer,
            variables,
            homes,
        }
    }

    fn most_alive(&self, turn: &[Statement]) -> usize {
        let (mut ends, mut most) = (BTreeSet::new(), 0);
        for (at, statement) in turn.iter().enumerate() {
            let own = target(statement).filter(|to| !self.outer.contains(to));
            ends.extend(own.and_then(|to| Some((*self.uses.get(&to)?.back()?, to))));
            ends = ends.split_off(&(at + 1, 0));
            most = most.max(ends.len());
        }
        most + self.outer.len()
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
