//! Choosing the part that takes each instance of a batch, so that it has most of the operands already.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::Batches;
use super::shapes::Batch;
use crate::expr::{Group, Input, Node};
use crate::ir::Partition;

/// A batch may follow operands that have this many more instances, as the inside of a chain does.
const BOUNDARY_INSTANCES: usize = 4;

/// The instance that each part takes, if any.
pub(super) type Round = Vec<Option<usize>>;

/// The rounds in which `parts` take the instances of `batch`. `place` gives the register and the part that
/// hold a leaf, if some do.
pub(super) fn arrange(batch: &Batch, parts: usize, place: impl Fn(Node) -> Option<[usize; 2]>) -> Vec<Round> {
    let count = batch.targets.len();
    let following = |column: &Vec<Node>| {
        let mut rounds = BTreeMap::new();
        for (instance, &leaf) in column.iter().enumerate() {
            let [register, part] = place(leaf)?;
            let taken = rounds.entry(register).or_insert_with(|| vec![None; parts])[part].replace(instance);
            taken.is_none().then_some(())?;
        }
        (rounds.len() <= (count + BOUNDARY_INSTANCES).div_ceil(parts)).then(|| rounds.into_values().collect())
    };
    let own_operands = |rounds: &Vec<Round>| {
        let instances =
            rounds.iter().flat_map(|round| (0..parts).filter_map(|part| Some((part, round[part]?))));
        let operands =
            instances.flat_map(|(part, at)| batch.columns.iter().map(move |column| (part, column[at])));
        operands.filter(|&(part, leaf)| place(leaf).is_some_and(|[_, holder]| holder == part)).count()
    };
    // Failing that, a part takes consecutive instances, which tend to be each other's neighbours.
    batch.columns.iter().filter_map(following).max_by_key(own_operands).unwrap_or_else(|| {
        let each = count.div_ceil(parts);
        let round =
            |first| (0..parts).map(|part| Some(part * each + first).filter(|&at| at < count)).collect();
        (0..each).map(round).collect()
    })
}

/// Whether a batch has enough instances for slots of its own.
fn has_own_slots(batch: &Batch, parts: usize) -> bool {
    2 * batch.targets.len() >= parts && batch.targets.len() > 1
}

impl Batches {
    /// About how many slots [`partition`](Self::partition) has for this many `parts`.
    pub fn slots(&self, parts: usize) -> usize {
        let large = self.last_level().iter().filter(|batch| has_own_slots(batch, parts));
        large
            .map(|batch| batch.targets.len().div_ceil(parts))
            .sum::<usize>()
            .max(self.outputs().div_ceil(parts))
    }

    /// About how many operations [`emit_rounds`](Self::emit_rounds) writes, for vectors with this partition.
    pub fn code_in_rounds(&self, partition: &Partition) -> usize {
        let of_outputs = |batch: &Batch| {
            let slots = BTreeSet::from_iter(batch.targets.iter().map(|&output| partition.places[output][0]));
            slots.len() * batch.operations()
        };
        let (parts, before) = (partition.slots[0].len(), &self.levels[..self.levels.len() - 1]);
        let of_temporaries = before.iter().flatten().map(|batch| batch.code_size(parts));
        of_temporaries.chain(self.last_level().iter().map(of_outputs)).sum()
    }

    /// A partition for the outputs, and for the group `vector`, which has as many entries. The outputs of one
    /// slot mostly have one shape, and a part mostly has the entries that its outputs read.
    pub fn partition(&self, vector: Group, parts: usize) -> Partition {
        let (mut slots, mut places) = (Vec::<Round>::new(), vec![None; self.outputs()]);
        let mut batches: Vec<_> = self.last_level().iter().collect();
        batches.sort_by_key(|batch| Reverse(batch.targets.len()));
        for batch in batches {
            let place = |places: &[Option<[usize; 2]>], leaf| match leaf {
                Node::Input(Input::Variable(group, entry)) if group == vector => places[entry],
                _ => None,
            };
            if has_own_slots(batch, parts) {
                for round in arrange(batch, parts, |leaf| place(&places, leaf)) {
                    let entries: Round = round.into_iter().map(|at| Some(batch.targets[at?])).collect();
                    for (part, entry) in entries.iter().enumerate() {
                        entry.iter().for_each(|&entry| places[entry] = Some([slots.len(), part]));
                    }
                    slots.push(entries);
                }
                continue;
            }
            for (instance, &entry) in batch.targets.iter().enumerate() {
                let near =
                    batch.columns.iter().filter_map(|column| Some(place(&places, column[instance])?[1]));
                let free = |part: usize| Some([slots.iter().position(|slot| slot[part].is_none())?, part]);
                let [slot, part] = near.chain(0..parts).find_map(free).unwrap_or([slots.len(), 0]);
                slots.resize(slots.len().max(slot + 1), vec![None; parts]);
                (slots[slot][part], places[entry]) = (Some(entry), Some([slot, part]));
            }
        }
        Partition::new(slots)
    }
}
