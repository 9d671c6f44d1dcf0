//! The order of the pivots, and the entries that elimination in that order leaves.

use std::collections::{BTreeSet, HashMap};

use crate::limits::FACTOR_ENTRIES;

/// What the order of the pivots is chosen for.
#[derive(Clone, Copy)]
pub(crate) enum Ordering {
    /// Few entries, by Markowitz's rule: next is the pivot that updates the fewest.
    Sparsest,
    /// Few pivots that wait for each other. Next are all that update nearly the fewest entries and are not
    /// neighbours, as in J. W. H. Liu's multiple elimination (1985). On a chain, that is cyclic reduction.
    Shallowest,
}

/// The entries of the factors, row by row. Within a row they are in the order of elimination.
pub(crate) struct Pattern {
    /// The rows, in the order of elimination.
    pub(super) order: Vec<usize>,
    /// For each row, its first entry, its pivot, and the end of its entries.
    pub(super) rows: Vec<[usize; 3]>,
    /// For each entry, its column, and the index among A's values of what it holds before elimination.
    pub(super) entries: Vec<[usize; 2]>,
    /// How many entries elimination updates.
    pub(crate) updates: usize,
}

impl Pattern {
    /// `given` has the row and column of each entry of A, with its index among A's values. The value
    /// at the index `zero` is zero, and entries that elimination fills in start from that.
    pub(crate) fn new(
        size: usize,
        given: &[([usize; 2], usize)],
        zero: usize,
        ordering: Ordering,
    ) -> Result<Self, String> {
        let mut matrix = Remainder::new(size, given);
        while let Some(&(least, first)) = matrix.by_cost.first() {
            let mut pivots = vec![first];
            if let Ordering::Shallowest = ordering {
                let (most, mut neighbours) = ((least.isqrt() + 2).pow(2), BTreeSet::<usize>::new());
                pivots.clear();
                for &(_, pivot) in matrix.by_cost.range(..(most + 1, 0)) {
                    if !neighbours.contains(&pivot) {
                        neighbours.extend(matrix.rows[pivot].iter().chain(&matrix.columns[pivot]));
                        pivots.push(pivot);
                    }
                }
            }
            pivots.into_iter().try_for_each(|pivot| matrix.eliminate(pivot))?;
        }

        let (Remainder { rows, lower, order, updates, .. }, sources) =
            (matrix, HashMap::<_, _>::from_iter(given.iter().copied()));
        let mut pattern = Self { order, rows: Vec::new(), entries: Vec::new(), updates };
        for row in 0..size {
            let start = pattern.entries.len();
            let entry = |&column: &usize| [column, sources.get(&[row, column]).copied().unwrap_or(zero)];
            pattern.entries.extend(lower[row].iter().chain([&row]).chain(&rows[row]).map(entry));
            pattern.rows.push([start, start + lower[row].len(), pattern.entries.len()]);
        }
        Ok(pattern)
    }

    pub(crate) fn check_size(entries: usize) -> Result<(), String> {
        if entries > FACTOR_ENTRIES {
            return Err(format!("its factors have more than the limit of {FACTOR_ENTRIES} entries"));
        }
        Ok(())
    }

    /// How many entries the factors have.
    pub(crate) fn len(&self) -> usize {
        self.entries.len()
    }

    /// The operations in factorising, and then solving this many times.
    pub(crate) fn operations(&self, solves: usize) -> usize {
        self.updates + 12 * self.order.len() + solves * self.entries.len()
    }
}

/// The structure of a matrix while it is being eliminated.
struct Remainder {
    /// The columns that each row has beside its diagonal. A pivot's row keeps those that it had then.
    rows: Vec<BTreeSet<usize>>,
    /// The rows that each column has beside its diagonal.
    columns: Vec<BTreeSet<usize>>,
    /// The pivots that have updated each row.
    lower: Vec<Vec<usize>>,
    /// The pivots that are left, each after the number of entries that it would update.
    by_cost: BTreeSet<(usize, usize)>,
    order: Vec<usize>,
    entries: usize,
    updates: usize,
}

impl Remainder {
    fn new(size: usize, given: &[([usize; 2], usize)]) -> Self {
        let (mut rows, mut columns) = (vec![BTreeSet::new(); size], vec![BTreeSet::new(); size]);
        for &([row, column], _) in given.iter().filter(|([row, column], _)| row != column) {
            rows[row].insert(column);
            columns[column].insert(row);
        }
        Self {
            by_cost: (0..size).map(|pivot| (rows[pivot].len() * columns[pivot].len(), pivot)).collect(),
            entries: size + rows.iter().map(BTreeSet::len).sum::<usize>(),
            lower: vec![Vec::new(); size],
            order: Vec::new(),
            updates: 0,
            rows,
            columns,
        }
    }

    fn key(&self, pivot: usize) -> (usize, usize) {
        (self.rows[pivot].len() * self.columns[pivot].len(), pivot)
    }

    fn eliminate(&mut self, pivot: usize) -> Result<(), String> {
        let neighbours = &self.rows[pivot] | &self.columns[pivot];
        for &changed in neighbours.iter().chain([&pivot]) {
            self.by_cost.remove(&self.key(changed));
        }
        let (below, beside) = (std::mem::take(&mut self.columns[pivot]), self.rows[pivot].clone());
        beside.iter().for_each(|&column| _ = self.columns[column].remove(&pivot));
        for &row in &below {
            self.rows[row].remove(&pivot);
            self.lower[row].push(pivot);
            let filled =
                Vec::from_iter(beside.difference(&self.rows[row]).copied().filter(|&column| column != row));
            filled.iter().for_each(|&column| _ = self.columns[column].insert(row));
            self.entries += filled.len();
            self.rows[row].extend(filled);
            Pattern::check_size(self.entries)?;
        }
        for changed in neighbours {
            self.by_cost.insert(self.key(changed));
        }
        self.updates += below.len() * (beside.len() + 1);
        self.order.push(pivot);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_arrow_has_no_fill_because_its_full_row_goes_late() {
        let arrow: Vec<_> = (1..50).flat_map(|other| [([0, other], 1), ([other, 0], 1)]).collect();
        for ordering in [Ordering::Sparsest, Ordering::Shallowest] {
            assert_eq!(Pattern::new(50, &arrow, 0, ordering).unwrap().len(), 50 + arrow.len());
        }
    }
}
