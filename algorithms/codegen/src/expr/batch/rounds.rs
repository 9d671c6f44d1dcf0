//! Emitting batches from one divided vector to another, with no loops.
//!
//! In a round, each part computes one instance into a register. A later round reads that register directly
//! if every part wants its own. Only the other rounds pass through memory.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use super::placement::arrange;
use super::shapes::{Batch, TEMPORARIES};
use super::{Batches, Operands};
use crate::expr::{Group, Input, Node};
use crate::ir::{Array, Builder, Partition, Value, without_gaps};

/// The parts of a round that compute instances of one batch.
struct Branch<'a> {
    batch: &'a Batch,
    /// The instance that each part takes, if any.
    instances: Vec<Option<usize>>,
}

/// Which part computes each instance, and when. The registers are the vector's slots, and then the rounds.
struct Plan<'a> {
    vector: Group,
    partition: &'a Partition,
    /// The rounds of each level. Those of the last are the slots of the outputs.
    levels: Vec<Vec<Vec<Branch<'a>>>>,
    /// The register and the part of each temporary.
    temporaries: Vec<[usize; 2]>,
}

impl<'a> Plan<'a> {
    fn new(batches: &'a Batches, vector: Group, partition: &'a Partition, parts: usize) -> Self {
        let temporaries = vec![[0; 2]; batches.temporaries];
        let (mut plan, mut register) =
            (Self { vector, partition, levels: Vec::new(), temporaries }, partition.slots());
        for level in &batches.levels[..batches.levels.len() - 1] {
            let mut rounds = Vec::new();
            for batch in level {
                for instances in arrange(batch, parts, |leaf| plan.place(leaf)) {
                    for (part, at) in instances.iter().enumerate() {
                        at.iter().for_each(|&at| plan.temporaries[batch.targets[at]] = [register, part]);
                    }
                    rounds.push(vec![Branch { batch, instances }]);
                    register += 1;
                }
            }
            plan.levels.push(rounds);
        }

        let mut slots = Vec::from_iter((0..partition.slots()).map(|_| Vec::<Branch<'_>>::new()));
        for batch in batches.last_level() {
            for (at, &output) in batch.targets.iter().enumerate() {
                let [slot, part] = partition.places[output];
                if !slots[slot].last().is_some_and(|branch| std::ptr::eq(branch.batch, batch)) {
                    slots[slot].push(Branch { batch, instances: vec![None; parts] });
                }
                slots[slot].last_mut().into_iter().for_each(|branch| branch.instances[part] = Some(at));
            }
        }
        slots.iter_mut().for_each(|branches| branches.sort_by_key(|branch| Reverse(branch.parts())));
        plan.levels.push(slots);
        plan
    }

    /// The register and the part that hold a leaf, if some do.
    fn place(&self, leaf: Node) -> Option<[usize; 2]> {
        match leaf {
            Node::Input(Input::Variable(TEMPORARIES, number)) => Some(self.temporaries[number]),
            Node::Input(Input::Variable(group, entry)) if group == self.vector => {
                Some(self.partition.places[entry])
            }
            _ => None,
        }
    }

    /// The register in which every part of `branch` has its own entry of a column, if there is one.
    fn own_register(&self, branch: &Branch<'_>, column: &[Node]) -> Option<usize> {
        let [register, _] = self.place(column[branch.instances.iter().find_map(|&at| at)?])?;
        let is_own = |(part, at): (usize, &Option<usize>)| {
            at.is_none_or(|at| self.place(column[at]) == Some([register, part]))
        };
        branch.instances.iter().enumerate().all(is_own).then_some(register)
    }

    /// The registers that some part reads from another.
    fn published(&self) -> BTreeSet<usize> {
        let mut published = BTreeSet::new();
        for branch in self.levels.iter().flatten().flatten() {
            for column in
                branch.batch.columns.iter().filter(|column| self.own_register(branch, column).is_none())
            {
                published.extend(branch.instances.iter().filter_map(|&at| Some(self.place(column[at?])?[0])));
            }
        }
        published
    }
}

impl Branch<'_> {
    fn parts(&self) -> usize {
        self.instances.iter().flatten().count()
    }
}

struct Emitter<'a, 'b> {
    b: &'b Builder,
    plan: &'a Plan<'a>,
    operands: Operands<'b>,
    registers: Vec<Value<'b>>,
    /// For each register that passes through memory, its array and where its first part writes.
    published: Vec<Option<(Array<'b>, usize)>>,
}

impl<'b> Emitter<'_, 'b> {
    /// Notes the value of the next register, and writes it to memory if another part needs it.
    fn push(&mut self, value: Value<'b>) {
        if let Some(Some((array, start))) = self.published.get(self.registers.len()) {
            array.set(self.b.part() + *start, value);
        }
        self.registers.push(value);
    }

    fn round(&self, branches: &[Branch<'_>]) -> Value<'b> {
        let b = self.b;
        // Where most parts take one branch, the others compute it too, which costs less than branching.
        let (first, others) = match branches.split_first() {
            Some((most, others)) if 2 * most.parts() >= b.form.parts => (self.branch(most), others),
            _ => (b.real(0.0), branches),
        };
        if others.is_empty() {
            return first;
        }
        let value = b.variable(first);
        others
            .iter()
            .for_each(|branch| b.when(b.has_entry(&branch.instances), || value.set(self.branch(branch))));
        value
    }

    fn branch(&self, branch: &Branch<'_>) -> Value<'b> {
        let (b, instances) = (self.b, without_gaps(&branch.instances));
        self.operands.compute(b, branch.batch, |column| {
            let column = &branch.batch.columns[column];
            if let Some(register) = self.plan.own_register(branch, column) {
                return self.registers[register];
            }
            let leaves: Vec<_> = instances.iter().map(|&at| column[at]).collect();
            let address = |&leaf| {
                let [register, part] = self.plan.place(leaf)?;
                self.published[register].as_ref().map(|(array, start)| (array, start + part))
            };
            match leaves.iter().map(address).collect::<Option<Vec<_>>>() {
                Some(addresses) => {
                    addresses[0].0.get(b.by_part(&Vec::from_iter(addresses.iter().map(|it| it.1))))
                }
                None => self.operands.read(b, &leaves, 0, b.part()),
            }
        })
    }
}

impl Batches {
    /// Emits the batches, whose outputs are a vector and which read the group `vector` as one. The program's
    /// vectors must be divided, and are best divided by [`partition`](Self::partition).
    pub fn emit_rounds<'b>(&self, b: &'b Builder, vector: Group, mut operands: Operands<'b>) -> Array<'b> {
        let (input, outputs, parts) =
            (operands.groups[&vector].clone(), b.vector(self.outputs()), b.form.parts);
        let (Some(partition), Some(inputs), Some(results)) = (b.partition(), input.slots(), outputs.slots())
        else {
            unreachable!("rounds are only for divided vectors")
        };
        operands.make_addressable(self.levels.iter().flatten(), &[vector]);
        let plan = &Plan::new(self, vector, partition, parts);
        let mut of_vector = plan.published();
        let of_temporaries = of_vector.split_off(&partition.slots());
        let mut published = vec![None; partition.slots() + plan.levels.iter().map(Vec::len).sum::<usize>()];
        for registers in [of_vector, of_temporaries] {
            let array = b.in_memory(registers.len() * parts);
            for (start, register) in (0..).step_by(parts).zip(registers) {
                published[register] = Some((array.clone(), start));
            }
        }

        let mut emitter = Emitter { b, plan, operands, registers: Vec::new(), published };
        b.divided(|| inputs.borrow().iter().for_each(|&value| emitter.push(value)));
        for rounds in &plan.levels {
            b.divided(|| rounds.iter().for_each(|branches| emitter.push(emitter.round(branches))));
        }
        let values = &emitter.registers[emitter.registers.len() - partition.slots()..];
        *results.borrow_mut() = values.iter().map(|value| value.snapshot()).collect();
        outputs
    }
}
