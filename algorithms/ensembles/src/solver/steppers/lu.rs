//! Sparse LU factors of `shift · I + A`, with pivots in an order that is fixed beforehand.
//!
//! Choosing pivots as it goes would make neighbouring members take different paths. Here a bad
//! pivot only rejects the step: a shorter step has a larger shift, which makes every pivot good.

use std::collections::{BTreeSet, HashMap};

use crate::check::limits::FACTOR_ENTRIES;
use clotilla_codegen::ir::{Array, Builder, IndexTable, Op, Value};

/// A pivot is bad if it is below this share of the shift, which would magnify rounding errors, …
const LEAST_OF_SHIFT: f64 = 1.0 / 1024.0;
/// … or if so little is left of the entry that it came from, in units of rounding.
const LEAST_OF_ENTRY: f64 = 32.0;

/// The entries of the factors, row by row. Within a row they are in the order of elimination.
pub(super) struct Pattern {
    /// The rows, in the order of elimination.
    order: Vec<usize>,
    /// For each row, its first entry, its pivot, and the end of its entries.
    rows: Vec<[usize; 3]>,
    /// For each entry, its column, and where its first value comes from.
    entries: Vec<[usize; 2]>,
    updates: usize,
}

impl Pattern {
    /// `given` has the row and column of each entry of A, with its source. Others come from `zero`.
    pub(super) fn new(size: usize, given: &[([usize; 2], usize)], zero: usize) -> Result<Self, String> {
        let (mut rows, mut columns) = (vec![BTreeSet::new(); size], vec![BTreeSet::new(); size]);
        for &([row, column], _) in given.iter().filter(|([row, column], _)| row != column) {
            rows[row].insert(column);
            columns[column].insert(row);
        }
        let (mut lower, mut left) = (vec![Vec::new(); size], (0..size).collect::<BTreeSet<_>>());
        let (mut order, mut updates, mut count) =
            (Vec::new(), 0, size + rows.iter().map(BTreeSet::len).sum::<usize>());
        // Markowitz's rule: next is the pivot that updates the fewest entries.
        while let Some(&pivot) = left.iter().min_by_key(|&&pivot| rows[pivot].len() * columns[pivot].len()) {
            let (below, beside) = (std::mem::take(&mut columns[pivot]), rows[pivot].clone());
            beside.iter().for_each(|&column| _ = columns[column].remove(&pivot));
            for &row in &below {
                rows[row].remove(&pivot);
                lower[row].push(pivot);
                for &column in beside.iter().filter(|&&column| column != row) {
                    count += usize::from(rows[row].insert(column) && columns[column].insert(row));
                }
                Self::check_size(count)?;
            }
            updates += below.len() * (beside.len() + 1);
            left.remove(&pivot);
            order.push(pivot);
        }

        let sources: HashMap<_, _> = given.iter().copied().collect();
        let mut pattern = Self { order, rows: Vec::new(), entries: Vec::new(), updates };
        for row in 0..size {
            let start = pattern.entries.len();
            let entry = |&column: &usize| [column, sources.get(&[row, column]).copied().unwrap_or(zero)];
            pattern.entries.extend(lower[row].iter().chain([&row]).chain(&rows[row]).map(entry));
            pattern.rows.push([start, start + lower[row].len(), pattern.entries.len()]);
        }
        Ok(pattern)
    }

    pub(super) fn check_size(entries: usize) -> Result<(), String> {
        if entries > FACTOR_ENTRIES {
            return Err(format!("its factors have more than the limit of {FACTOR_ENTRIES} entries"));
        }
        Ok(())
    }

    /// The operations in factorising, and then solving this many times.
    pub(super) fn operations(&self, solves: usize) -> usize {
        self.updates + 12 * self.order.len() + solves * self.entries.len()
    }
}

pub(super) struct Lu<'b> {
    b: &'b Builder,
    size: usize,
    /// With the reciprocals of the pivots.
    factors: Array<'b>,
    forwards: IndexTable,
    backwards: IndexTable,
    rows: [IndexTable; 3],
    columns: IndexTable,
    /// Whether every pivot is good.
    pub(super) is_sound: Value<'b>,
}

impl<'b> Lu<'b> {
    pub(super) fn new(b: &'b Builder, pattern: &Pattern, values: &Array<'b>, shift: Value<'b>) -> Self {
        let [columns, sources] = [0, 1].map(|part| b.table(pattern.entries.iter().map(|entry| entry[part])));
        let lu = Self {
            b,
            size: pattern.order.len(),
            factors: b.workspace(pattern.entries.len()),
            forwards: b.table(pattern.order.iter().copied()),
            backwards: b.table(pattern.order.iter().rev().copied()),
            rows: [0, 1, 2].map(|part| b.table(pattern.rows.iter().map(|row| row[part]))),
            columns,
            is_sound: b.mask(true),
        };
        let (work, least) = (b.workspace(lu.size), shift.abs() * LEAST_OF_SHIFT);
        let margin = b.fold(lu.size, f64::INFINITY, |margin, position| {
            let row = b.look_up(lu.forwards, position);
            let [start, diagonal, end] = lu.row(row);
            b.each(start, end, |entry| work.set(lu.column(entry), values.get(b.look_up(sources, entry))));
            let before = work.get(row) + shift;
            work.set(row, before);
            b.each(start, diagonal, |entry| {
                let above = lu.column(entry);
                let [_, pivot, end] = lu.row(above);
                let factor = work.get(above) * lu.factors.get(pivot);
                work.set(above, factor);
                b.each(pivot + 1, end, |entry| {
                    subtract(&work, lu.column(entry), factor, lu.factors.get(entry))
                });
            });
            let pivot = work.get(row);
            work.set(row, pivot.apply(Op::Reciprocal, &[]));
            b.each(start, end, |entry| lu.factors.set(entry, work.get(lu.column(entry))));
            before.abs().mul_add(-LEAST_OF_ENTRY * b.precision.epsilon(), pivot.abs()).min(margin)
        });
        Self { is_sound: margin.gt(least), ..lu }
    }

    fn row(&self, row: Value<'b>) -> [Value<'b>; 3] {
        self.rows.map(|table| self.b.look_up(table, row))
    }

    fn column(&self, entry: Value<'b>) -> Value<'b> {
        self.b.look_up(self.columns, entry)
    }

    /// Replaces a right side with its solution.
    pub(super) fn solve(&self, x: &Array<'b>) {
        let b = self.b;
        let substitute = |row, from: Value<'b>, to: Value<'b>| {
            b.each(from, to, |entry| subtract(x, row, self.factors.get(entry), x.get(self.column(entry))));
        };
        b.each(0, self.size, |position| {
            let row = b.look_up(self.forwards, position);
            let [start, diagonal, _] = self.row(row);
            substitute(row, start, diagonal);
        });
        b.each(0, self.size, |position| {
            let row = b.look_up(self.backwards, position);
            let [_, diagonal, end] = self.row(row);
            substitute(row, diagonal + 1, end);
            x.set(row, x.get(row) * self.factors.get(diagonal));
        });
    }
}

fn subtract<'b>(array: &Array<'b>, at: Value<'b>, first: Value<'b>, second: Value<'b>) {
    array.set(at, first.apply(Op::NegMulAdd, &[second, array.get(at)]));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_arrow_has_no_fill_because_its_full_row_goes_late() {
        let arrow: Vec<_> = (1..50).flat_map(|other| [([0, other], 1), ([other, 0], 1)]).collect();
        assert_eq!(Pattern::new(50, &arrow, 0).unwrap().entries.len(), 50 + arrow.len());
    }
}
