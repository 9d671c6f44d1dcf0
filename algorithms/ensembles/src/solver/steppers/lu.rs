//! Sparse LU factors of `shift · I + A`, with pivots in an order that is fixed beforehand.
//!
//! Choosing pivots as it goes would make neighbouring members take different paths. Here a bad
//! pivot only rejects the step: a shorter step has a larger shift, which makes every pivot good.

use std::collections::{BTreeSet, HashMap};

use crate::limits::FACTOR_ENTRIES;
use clotilla_codegen::ir::{Array, Builder, IndexTable, Op, Value};

/// A pivot below this share of the shift is bad, since it would magnify rounding errors.
const MIN_PIVOT_OVER_SHIFT: f64 = 1.0 / 1024.0;
/// A pivot is bad if no more than this many roundings are left of the entry that it came from.
const MIN_PIVOT_IN_ROUNDINGS: f64 = 32.0;

/// The entries of the factors, row by row. Within a row they are in the order of elimination.
pub(crate) struct Pattern {
    /// The rows, in the order of elimination.
    order: Vec<usize>,
    /// For each row, its first entry, its pivot, and the end of its entries.
    rows: Vec<[usize; 3]>,
    /// For each entry, its column, and the index among A's values of what it holds before elimination.
    entries: Vec<[usize; 2]>,
    /// How many entries elimination updates.
    updates: usize,
}

impl Pattern {
    /// `given` has the row and column of each entry of A, with its index among A's values. The value
    /// at the index `zero` is zero, and entries that elimination fills in start from that.
    pub(crate) fn new(size: usize, given: &[([usize; 2], usize)], zero: usize) -> Result<Self, String> {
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

    pub(crate) fn check_size(entries: usize) -> Result<(), String> {
        if entries > FACTOR_ENTRIES {
            return Err(format!("its factors have more than the limit of {FACTOR_ENTRIES} entries"));
        }
        Ok(())
    }

    /// The operations in factorising, and then solving this many times.
    pub(crate) fn operations(&self, solves: usize) -> usize {
        self.updates + 12 * self.order.len() + solves * self.entries.len()
    }
}

/// The factors, inside a program.
pub(crate) struct Lu<'b> {
    b: &'b Builder,
    size: usize,
    /// The entries of both factors. A pivot is held as its reciprocal.
    factors: Array<'b>,
    /// The rows in the order of elimination.
    forwards: IndexTable,
    /// The rows in the reverse of that order.
    backwards: IndexTable,
    /// Each row's first entry, its pivot, and the end of its entries.
    rows: [IndexTable; 3],
    columns: IndexTable,
    /// Whether every pivot is good.
    pub(crate) is_reliable: Value<'b>,
}

impl<'b> Lu<'b> {
    /// Factorises `shift · I + A`, where A has these `values`.
    pub(crate) fn new(b: &'b Builder, pattern: &Pattern, values: &Array<'b>, shift: Value<'b>) -> Self {
        let [columns, sources] =
            [0, 1].map(|part| b.index_table(pattern.entries.iter().map(|entry| entry[part])));
        let lu = Self {
            b,
            size: pattern.order.len(),
            factors: b.workspace(pattern.entries.len()),
            forwards: b.index_table(pattern.order.iter().copied()),
            backwards: b.index_table(pattern.order.iter().rev().copied()),
            rows: [0, 1, 2].map(|part| b.index_table(pattern.rows.iter().map(|row| row[part]))),
            columns,
            is_reliable: b.mask(true),
        };
        let (work, least) = (b.workspace(lu.size), shift.abs() * MIN_PIVOT_OVER_SHIFT);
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
            before.abs().mul_add(-MIN_PIVOT_IN_ROUNDINGS * b.float.epsilon(), pivot.abs()).min(margin)
        });
        Self { is_reliable: margin.gt(least), ..lu }
    }

    fn row(&self, row: Value<'b>) -> [Value<'b>; 3] {
        self.rows.map(|table| self.b.look_up(table, row))
    }

    fn column(&self, entry: Value<'b>) -> Value<'b> {
        self.b.look_up(self.columns, entry)
    }

    /// Replaces a right side with its solution.
    pub(crate) fn solve(&self, x: &Array<'b>) {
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

/// Subtracts the product of `first` and `second` from an entry.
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
