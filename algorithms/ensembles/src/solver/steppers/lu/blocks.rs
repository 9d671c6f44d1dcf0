//! Solving for sensitivities with the factors of their states.
//!
//! With sensitivities the matrix is block lower triangular. Each name has a block on the diagonal that is the
//! states' own matrix, less the states that the name cannot change. Its only other entries, its *coupling*,
//! are in the states' columns. So only the states' matrix is factorised.

use std::collections::HashMap;

use clotilla_codegen::ir::{Array, Builder, IndexTable, Op, Value};

use super::updates::Term;
use super::{ByRows, Factors, Pattern};
use crate::limits::SENSITIVITY_ENTRIES;

/// What a row that follows those of the states stands for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Origin {
    /// The place of the name that it is a sensitivity by.
    pub(crate) name: usize,
    /// The state that it is a sensitivity of.
    pub(crate) state: usize,
}

/// The rows of the sensitivities.
#[derive(Default)]
pub(crate) struct Blocks {
    /// Name by name, in the order of elimination.
    pub(super) rows: Vec<Row>,
    /// The index among A's values of each entry of the coupling.
    pub(super) coupling: Vec<usize>,
}

pub(super) struct Row {
    pub(super) number: usize,
    /// The state whose row of the factors it has.
    pub(super) state: usize,
    /// Its entries of the coupling, with their columns.
    pub(super) coupling: Vec<Term>,
    /// Its entries of the pattern before the pivot and after it, with the rows of its own name that they multiply.
    pub(super) lower: Vec<Term>,
    pub(super) upper: Vec<Term>,
}

impl Blocks {
    /// For the rows that follow those of `pattern`. `given` has their coupling, as [`Pattern::new`] takes entries.
    pub(crate) fn new(
        pattern: &Pattern,
        origins: &[Origin],
        given: &[([usize; 2], usize)],
    ) -> Result<Self, String> {
        let size = pattern.order.len();
        let numbers: HashMap<_, _> = origins.iter().copied().zip(size..).collect();
        let (mut rows, mut entries) = (Vec::new(), given.len());
        for (number, &Origin { name, state }) in (size..).zip(origins) {
            let [start, diagonal, end] = pattern.rows[state];
            let term = |entry: usize| {
                Some([entry, *numbers.get(&Origin { name, state: pattern.entries[entry][0] })?])
            };
            let [lower, upper] =
                [start..diagonal, diagonal + 1..end].map(|it| Vec::from_iter(it.filter_map(term)));
            entries += lower.len() + upper.len() + 1;
            if entries > SENSITIVITY_ENTRIES {
                return Err(format!(
                    "with gradients, it has more than the limit of {SENSITIVITY_ENTRIES} entries"
                ));
            }
            rows.push(Row { number, state, coupling: Vec::new(), lower, upper });
        }
        for (entry, &([row, column], _)) in given.iter().enumerate() {
            rows[row - size].coupling.push([entry, column]);
        }
        let mut positions = vec![0; size];
        pattern.order.iter().enumerate().for_each(|(position, &state)| positions[state] = position);
        rows.sort_by_key(|row| (origins[row.number - size].name, positions[row.state]));
        Ok(Self { rows, coupling: given.iter().map(|&(_, source)| source).collect() })
    }

    /// The operations that they add to a solve.
    pub(crate) fn operations(&self) -> usize {
        self.rows.iter().map(|row| row.coupling.len() + row.lower.len() + row.upper.len() + 1).sum()
    }
}

/// One pass over the rows, each of which subtracts some products.
struct Pass {
    rows: IndexTable,
    /// Where each row's terms start. The end follows.
    starts: IndexTable,
    /// The two indices of each term.
    terms: [IndexTable; 2],
}

impl Pass {
    fn new(b: &Builder, rows: impl Iterator<Item = (usize, Vec<Term>)>) -> Self {
        let (rows, terms): (Vec<_>, Vec<_>) = rows.unzip();
        let ends = terms.iter().scan(0, |end, terms| {
            *end += terms.len();
            Some(*end)
        });
        Self {
            rows: b.index_table(rows),
            starts: b.index_table([0].into_iter().chain(ends)),
            terms: [0, 1].map(|side| b.index_table(terms.iter().flatten().map(|term| term[side]))),
        }
    }

    /// The row at this `position`, and its entry of `x` less its terms.
    fn rest<'b>(
        &self,
        b: &'b Builder,
        factors: &Array<'b>,
        x: &Array<'b>,
        position: Value<'b>,
    ) -> [Value<'b>; 2] {
        let row = b.look_up(self.rows, position);
        let [from, to] = [position, position + 1].map(|at| b.look_up(self.starts, at));
        let step = |rest, term| {
            let [factor, column] = self.terms.map(|table| b.look_up(table, term));
            factors.get(factor).apply(Op::NegMulAdd, &[x.get(column), rest])
        };
        if let (Some(from), Some(to)) = (from.constant(), to.constant()) {
            return [row, (from..to).fold(x.get(row), |rest, term| step(rest, b.index(term)))];
        }
        let rest = b.variable(x.get(row));
        b.each(from, to, |term| rest.set(step(rest, term)));
        [row, rest]
    }
}

/// The states' factors, with the means to solve for sensitivities too, in one work-item.
pub(crate) struct BlocksByRows<'b> {
    b: &'b Builder,
    states: ByRows<'b>,
    /// A's values.
    values: Array<'b>,
    count: usize,
    /// The coupling, the lower factor and the upper one.
    passes: [Pass; 3],
    /// The pivot of each row of the last pass.
    pivots: IndexTable,
}

impl<'b> BlocksByRows<'b> {
    /// `states` has the factors of `pattern`, from these `values` of A.
    pub(crate) fn new(
        b: &'b Builder,
        states: ByRows<'b>,
        (pattern, blocks): (&Pattern, &Blocks),
        values: &Array<'b>,
    ) -> Self {
        let (rows, source) =
            (|| blocks.rows.iter(), |&[entry, column]: &Term| [blocks.coupling[entry], column]);
        let passes = [
            Pass::new(b, rows().map(|row| (row.number, row.coupling.iter().map(source).collect()))),
            Pass::new(b, rows().map(|row| (row.number, row.lower.clone()))),
            Pass::new(b, rows().rev().map(|row| (row.number, row.upper.clone()))),
        ];
        let pivots = b.index_table(rows().rev().map(|row| pattern.rows[row.state][1]));
        Self { b, states, values: values.clone(), count: blocks.rows.len(), passes, pivots }
    }
}

impl<'b> Factors<'b> for BlocksByRows<'b> {
    fn is_reliable(&self) -> Value<'b> {
        self.states.is_reliable()
    }

    fn solve(&self, x: &Array<'b>) {
        let (b, factors, [coupling, lower, upper]) = (self.b, &self.states.factors, &self.passes);
        self.states.solve(x);
        b.with_unrolling(!x.is_in_memory(), || {
            for (pass, factors) in [(coupling, &self.values), (lower, factors)] {
                b.each(0, self.count, |position| {
                    let [row, rest] = pass.rest(b, factors, x, position);
                    x.set(row, rest);
                });
            }
            b.each(0, self.count, |position| {
                let [row, rest] = upper.rest(b, factors, x, position);
                x.set(row, rest * factors.get(b.look_up(self.pivots, position)));
            });
        });
    }
}
