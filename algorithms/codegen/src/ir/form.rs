//! The forms in which the same Rust code can write a program.

/// How a program holds its arrays, and how many work-items run each lane.
#[derive(Clone, Debug)]
pub struct Form {
    /// Whether counted loops run while the program is written, so that their indices are constants and
    /// arrays are registers. Otherwise loops are emitted and arrays are in memory, so that the program does
    /// not grow with their lengths.
    pub is_unrolled: bool,
    /// The same choice for vectors, which are the program's longest arrays and all have one length.
    pub vectors: Vectors,
    /// How many work-items share each lane. They divide emitted loops among them.
    pub parts: usize,
    /// How many neighbouring parts probably run in lockstep. Only speed depends on it.
    pub parts_in_lockstep: usize,
}

impl Form {
    /// The form in which one work-item runs each lane, with everything unrolled or nothing.
    pub fn unshared(is_unrolled: bool) -> Self {
        let vectors = if is_unrolled { Vectors::Unrolled } else { Vectors::InMemory };
        Self { is_unrolled, vectors, parts: 1, parts_in_lockstep: 1 }
    }
}

/// Where the entries of a vector are.
#[derive(Clone, Debug)]
pub enum Vectors {
    /// All in registers. The rest of the program must be unrolled too.
    Unrolled,
    /// In the lane's memory.
    InMemory,
    /// In the registers of the lane's parts.
    Divided(Partition),
}

/// Which part of a lane holds each entry of a vector, and in which of its slots.
#[derive(Clone, Debug)]
pub struct Partition {
    /// For each slot, the entry that each part has there, if any.
    pub(crate) slots: Vec<Vec<Option<usize>>>,
    /// The slot and the part of each entry.
    pub(crate) places: Vec<[usize; 2]>,
}

impl Partition {
    /// `slots` must have each entry once.
    pub(crate) fn new(slots: Vec<Vec<Option<usize>>>) -> Self {
        let mut places = vec![[0; 2]; slots.iter().flatten().flatten().count()];
        for (slot, entries) in slots.iter().enumerate() {
            for (part, entry) in entries.iter().enumerate() {
                entry.iter().for_each(|&entry| places[entry] = [slot, part]);
            }
        }
        Self { slots, places }
    }

    /// Deals `len` entries to the parts in turn.
    pub fn cyclic(len: usize, parts: usize) -> Self {
        let slot = |first| (first..first + parts).map(|entry| (entry < len).then_some(entry)).collect();
        Self::new((0..len).step_by(parts).map(slot).collect())
    }

    /// How many entries a part has at most.
    pub fn slots(&self) -> usize {
        self.slots.len()
    }
}
