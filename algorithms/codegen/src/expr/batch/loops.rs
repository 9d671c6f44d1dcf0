//! Emitting batches as loops, with every value in memory.

use std::cmp::Reverse;

use super::shapes::{Batch, TEMPORARIES};
use super::{Batches, Operands};
use crate::ir::{Array, Builder, Value};

/// With one part to a lane, a batch of fewer instances than this is not worth a loop.
const MIN_LOOPED: usize = 3;

impl Batches {
    /// Emits the batches, which set `outputs`. That must be in memory, and not among the `operands`.
    pub fn emit_loops<'b>(&self, b: &'b Builder, mut operands: Operands<'b>, outputs: &Array<'b>) {
        operands.make_addressable(self.levels.iter().flatten(), &[]);
        let temporaries = b.in_memory(self.temporaries);
        operands.groups.insert(TEMPORARIES, temporaries.clone());
        for (level, batches) in self.levels.iter().enumerate() {
            let targets = if level + 1 == self.levels.len() { outputs } else { &temporaries };
            let instance = |batch: &Batch, first, at| {
                let value =
                    operands.compute(b, batch, |column| operands.read(b, &batch.columns[column], first, at));
                targets.set(b.column(&batch.targets, first, at), value);
            };
            if b.form.parts > 1 {
                b.divided(|| divide(b, batches, instance));
                continue;
            }
            for batch in batches {
                let count = batch.targets.len();
                b.with_unrolling(count < MIN_LOOPED, || b.each(0, count, |at| instance(batch, 0, at)));
            }
        }
    }
}

/// Gives the instances of one level to the parts. `instance` emits that of a batch at an index, where the
/// batch's first instance has the index that it is given.
///
/// Parts in lockstep take turns where their code differs, so small batches go to different sets of them, as
/// the warps of M. Bauer, S. Treichler and A. Aiken's "Singe" (2014) do.
fn divide<'b>(b: &'b Builder, batches: &[Batch], instance: impl Fn(&Batch, usize, Value<'b>)) {
    let (parts, lockstep) = (b.form.parts, b.form.parts_in_lockstep);
    let mut loads = vec![0; parts.div_ceil(lockstep)];
    let mut single = vec![Vec::new(); loads.len()];
    let mut batches: Vec<_> = batches.iter().collect();
    batches.sort_by_key(|batch| Reverse((batch.targets.len(), batch.operations())));
    for batch in batches {
        let count = batch.targets.len();
        if count > parts {
            b.deal(b.index(0), b.index(count), |at| instance(batch, 0, at));
            continue;
        }
        let sets = |start: usize| start..start + count.div_ceil(lockstep);
        let start =
            (0..=(parts - count) / lockstep).min_by_key(|&start| loads[sets(start)].iter().max().copied());
        let (start, first) = start.map_or((0, 0), |start| (start, start * lockstep));
        loads[sets(start)].iter_mut().for_each(|load| *load += batch.operations());
        if count == 1 {
            single[start].push(batch);
        } else {
            b.when(b.is_part_in(first..first + count), || instance(batch, first, b.part()));
        }
    }
    for (part, batches) in (0..).step_by(lockstep).zip(single) {
        b.when(b.is_part_in(part..part + 1), || {
            batches.iter().for_each(|batch| instance(batch, 0, b.index(0)))
        });
    }
}
