//! Factorising and solving row by row, in one work-item.

use clotilla_codegen::ir::{Array, Builder, Fold, IndexTable, Op, Value};

use super::factors::MIN_PIVOT_IN_ROUNDINGS;
use super::{Factors, Pattern, Shift};

/// The factors, inside a program.
pub(crate) struct ByRows<'b> {
    b: &'b Builder,
    /// The entries of both factors. A pivot is held as its reciprocal.
    pub(super) factors: Array<'b>,
    size: usize,
    /// The rows in the order of elimination.
    forwards: IndexTable,
    /// The rows in the reverse of that order.
    backwards: IndexTable,
    /// Each row's first entry, its pivot, and the end of its entries.
    rows: [IndexTable; 3],
    columns: IndexTable,
    is_reliable: Value<'b>,
}

impl<'b> ByRows<'b> {
    /// Factorises `shift · M + A`, where A has these `values`.
    pub(crate) fn new(b: &'b Builder, pattern: &Pattern, values: &Array<'b>, shift: Shift<'b>) -> Self {
        let size = pattern.order.len();
        let [columns, sources] =
            [0, 1].map(|part| b.index_table(pattern.entries.iter().map(|entry| entry[part])));
        let lu = Self {
            b,
            factors: b.workspace(pattern.entries.len()),
            size,
            forwards: b.index_table(pattern.order.iter().copied()),
            backwards: b.index_table(pattern.order.iter().rev().copied()),
            rows: [0, 1, 2].map(|part| b.index_table(pattern.rows.iter().map(|row| row[part]))),
            columns,
            is_reliable: b.mask(true),
        };
        let (work, least) = (b.workspace(size), shift.least_pivot());
        let margin = b.fold(size, Fold::Min(f64::INFINITY), |margin, position| {
            let row = b.look_up(lu.forwards, position);
            let [start, diagonal, end] = lu.row(row);
            b.each(start, end, |entry| work.set(lu.column(entry), values.get(b.look_up(sources, entry))));
            let before = shift.added_to(row, work.get(row));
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
            let left = before.abs().mul_add(-MIN_PIVOT_IN_ROUNDINGS * b.float.epsilon(), pivot.abs());
            shift
                .is_algebraic
                .get(row)
                .select(left.gt(0.0).select(b.real(f64::INFINITY), 0.0), left)
                .min(margin)
        });
        Self { is_reliable: margin.gt(least), ..lu }
    }

    fn row(&self, row: Value<'b>) -> [Value<'b>; 3] {
        self.rows.map(|table| self.b.look_up(table, row))
    }

    fn column(&self, entry: Value<'b>) -> Value<'b> {
        self.b.look_up(self.columns, entry)
    }

    /// A row's entry of `x`, less its entries `from` up to `to` times those of `x`.
    fn substitute(&self, x: &Array<'b>, row: Value<'b>, from: Value<'b>, to: Value<'b>) -> Value<'b> {
        let step =
            |rest, entry| self.factors.get(entry).apply(Op::NegMulAdd, &[x.get(self.column(entry)), rest]);
        if let (Some(from), Some(to)) = (from.constant(), to.constant()) {
            return (from..to).fold(x.get(row), |rest, entry| step(rest, self.b.index(entry)));
        }
        let rest = self.b.variable(x.get(row));
        self.b.each(from, to, |entry| rest.set(step(rest, entry)));
        rest
    }
}

impl<'b> Factors<'b> for ByRows<'b> {
    fn is_reliable(&self) -> Value<'b> {
        self.is_reliable
    }

    fn solve(&self, x: &Array<'b>) {
        let b = self.b;
        // Sensitivities may follow the rows of these factors.
        let each_row =
            |body: &dyn Fn(Value<'b>)| b.with_unrolling(!x.is_in_memory(), || b.each(0, self.size, body));
        each_row(&|position| {
            let row = b.look_up(self.forwards, position);
            let [start, diagonal, _] = self.row(row);
            x.set(row, self.substitute(x, row, start, diagonal));
        });
        each_row(&|position| {
            let row = b.look_up(self.backwards, position);
            let [_, diagonal, end] = self.row(row);
            x.set(row, self.substitute(x, row, diagonal + 1, end) * self.factors.get(diagonal));
        });
    }
}

/// Subtracts the product of `first` and `second` from an entry.
fn subtract<'b>(array: &Array<'b>, at: Value<'b>, first: Value<'b>, second: Value<'b>) {
    array.set(at, first.apply(Op::NegMulAdd, &[second, array.get(at)]));
}
