//! Factorising and solving with all the parts of a member.
//!
//! The factors are D, L and U, in that order, and L and U have ones on their diagonals. Each part then divides
//! its own states by D in registers, and what is left of a solve is only subtracting products.

use std::collections::HashMap;

use clotilla_codegen::ir::{Array, Builder, Value};

use super::factors::MIN_PIVOT_IN_ROUNDINGS;
use super::updates::{Finish, Levels, Rounds};
use super::{Blocks, Factors, Pattern, Shift};

/// The updates that factorise a matrix in place, and those that solve with it.
///
/// The matrix is one array: the entries beside the diagonal, then the diagonal, and then a zero. The first are
/// in the order in which a solve reads them, so that it needs no table for them. The coupling of any
/// sensitivities comes last.
pub(crate) struct Elimination {
    /// How many rows are factorised.
    size: usize,
    /// For each row, the one whose pivot it has. That is itself, unless it is a sensitivity.
    pivots: Vec<usize>,
    /// The place of the first entry of the diagonal.
    diagonal: usize,
    /// The index among A's values of what each place of the array holds at first.
    pub(crate) sources: Vec<usize>,
    factorisation: Rounds,
    substitution: Rounds,
}

impl Elimination {
    /// `zero` is the index of a zero among A's values.
    pub(crate) fn new(pattern: &Pattern, blocks: &Blocks, zero: usize, parts: usize) -> Self {
        let (size, len) = (pattern.order.len(), pattern.len());
        let rows = size + blocks.rows.len();
        let mut places = vec![0; len];
        (len - size..).zip(&pattern.rows).for_each(|(place, &[_, diagonal, _])| places[diagonal] = place);

        // A shorter update is padded with a zero times whichever factor keeps the subscripts consecutive.
        let (mut substitution, mut next) = (substitution(pattern).into_rounds(parts), 0);
        for round in substitution.iter_mut() {
            for term in 0..round.terms() {
                for (place, update) in (next..).zip(&mut round.0) {
                    match update.terms.get_mut(term) {
                        Some([entry, _]) => (places[*entry], *entry, next) = (place, place, place + 1),
                        None => update.terms.push([place, rows]),
                    }
                }
            }
        }
        let mut of_blocks = substitution_of_blocks(blocks, &places).into_rounds(parts);
        for round in of_blocks.iter_mut() {
            let terms = round.terms();
            round.0.iter_mut().for_each(|update| update.terms.resize(terms, [len, rows]));
        }
        substitution.0.extend(of_blocks.0);
        let mut factorisation = factorisation(pattern, blocks, &places).into_rounds(parts);
        for round in factorisation.iter_mut() {
            let terms = round.terms();
            round.0.iter_mut().for_each(|update| update.terms.resize(terms, [len; 2]));
        }
        let mut sources = vec![zero; len + 1];
        places.iter().zip(&pattern.entries).for_each(|(&place, &[_, source])| sources[place] = source);
        sources.extend(&blocks.coupling);
        let mut pivots = Vec::from_iter(0..rows);
        blocks.rows.iter().for_each(|row| pivots[row.number] = row.state);
        Self { size, pivots, diagonal: len - size, sources, factorisation, substitution }
    }

    /// Whether its rounds are so few that each has code of its own.
    pub(crate) fn has_few_rounds(&self) -> bool {
        self.factorisation.are_few() && self.substitution.are_few()
    }
}

/// The updates of a right side, forwards and then backwards. Their factors are entries of `pattern`.
fn substitution(pattern: &Pattern) -> Levels {
    let mut levels = Levels::default();
    let mut sweep = |rows: &mut dyn Iterator<Item = &usize>,
                     entries: fn([usize; 3]) -> std::ops::Range<usize>| {
        // One sweep overwrites what the one before it reads, so it starts only after that.
        let start = levels.len();
        let mut ready = vec![start; pattern.order.len()];
        for &row in rows {
            let term = |entry: usize| (ready[pattern.entries[entry][0]], [entry, pattern.entries[entry][0]]);
            let terms = entries(pattern.rows[row]).map(term).collect();
            ready[row] = levels.add(row, terms, (0, Finish::Keep)).max(start);
        }
    };
    sweep(&mut pattern.order.iter(), |[start, diagonal, _]| start..diagonal);
    sweep(&mut pattern.order.iter().rev(), |[_, diagonal, end]| diagonal + 1..end);
    levels
}

/// The updates of the sensitivities in a right side, once the states are solved for. `places` has the place of
/// each entry of the pattern.
fn substitution_of_blocks(blocks: &Blocks, places: &[usize]) -> Levels {
    let (mut levels, mut ready) = (Levels::default(), HashMap::new());
    for row in &blocks.rows {
        let coupling = row.coupling.iter().map(|&[entry, column]| (0, [places.len() + 1 + entry, column]));
        let lower = row.lower.iter().map(|&[entry, column]| (ready[&column], [places[entry], column]));
        ready.insert(row.number, levels.add(row.number, coupling.chain(lower).collect(), (0, Finish::Keep)));
    }
    let start = levels.len();
    for row in blocks.rows.iter().rev() {
        let upper = row.upper.iter().map(|&[entry, column]| (ready[&column], [places[entry], column]));
        ready.insert(row.number, levels.add(row.number, upper.collect(), (0, Finish::Keep)).max(start));
    }
    levels
}

/// The updates of Crout's method, which leave each pivot as its reciprocal. `places` has the place of each
/// entry of `pattern`.
fn factorisation(pattern: &Pattern, blocks: &Blocks, places: &[usize]) -> Levels {
    let (mut levels, mut ready) = (Levels::default(), vec![0; pattern.len()]);
    // The terms so far of the current row's entry in each column.
    let mut terms = vec![Vec::new(); pattern.order.len()];
    for &row in &pattern.order {
        let [start, diagonal, end] = pattern.rows[row];
        for entry in start..end {
            let column = pattern.entries[entry][0];
            let finish = match entry.cmp(&diagonal) {
                std::cmp::Ordering::Less => (0, Finish::Keep),
                std::cmp::Ordering::Equal => (0, Finish::Invert),
                std::cmp::Ordering::Greater => (ready[diagonal], Finish::Scale(places[diagonal])),
            };
            ready[entry] = levels.add(places[entry], std::mem::take(&mut terms[column]), finish);
            let [_, pivot, end] = pattern.rows[column];
            for above in (pivot + 1..end).filter(|_| entry < diagonal) {
                terms[pattern.entries[above][0]]
                    .push((ready[entry].max(ready[above]), [places[entry], places[above]]));
            }
        }
    }
    let last = levels.len();
    for &[start, diagonal, _] in &pattern.rows {
        (start..diagonal).for_each(|entry| {
            _ = levels.add(places[entry], Vec::new(), (last, Finish::Scale(places[diagonal])))
        });
    }
    for row in &blocks.rows {
        let scale = (last, Finish::Scale(places[pattern.rows[row.state][1]]));
        row.coupling
            .iter()
            .for_each(|&[entry, _]| _ = levels.add(places.len() + 1 + entry, Vec::new(), scale));
    }
    levels
}

/// The factors, inside a program.
pub(crate) struct ByLevels<'b> {
    b: &'b Builder,
    /// A vector of the pivots' reciprocals.
    reciprocals: Array<'b>,
    /// A right side and then a zero. The routine `substitution` turns the right side into its solution.
    x: Array<'b>,
    substitution: usize,
    is_reliable: Value<'b>,
}

impl<'b> ByLevels<'b> {
    /// Factorises `shift · M + A` in `matrix`, which starts with the values of [`Elimination::sources`].
    pub(crate) fn new(
        b: &'b Builder,
        elimination: &Elimination,
        matrix: &Array<'b>,
        shift: Shift<'b>,
    ) -> Self {
        let (size, least) = (elimination.pivots.len(), shift.least_pivot());
        let (before, reciprocals) = (b.vector(size), b.vector(size));
        let pivot = |row| b.column(&elimination.pivots, 0, row) + elimination.diagonal;
        let x = b.in_memory(size + 1);
        before.fill(|row| shift.added_to(row, matrix.get(pivot(row))));
        let write = |row| matrix.set(pivot(row), before.get(row));
        if size == elimination.size {
            before.each(write);
        } else {
            before.each_among(&Vec::from_iter(0..elimination.size), |_, row| write(row));
        }
        b.call(b.routine(|| elimination.factorisation.emit(b, matrix, matrix)));
        reciprocals.fill(|row| matrix.get(pivot(row)));
        x.set(size, b.real(0.0));
        let is_bad = |row| {
            let least = shift.is_algebraic.get(row).select(b.real(0.0), least);
            let smallest = before.get(row).abs().mul_add(MIN_PIVOT_IN_ROUNDINGS * b.float.epsilon(), least);
            !(reciprocals.get(row).abs() * smallest).lt(1.0)
        };
        let is_reliable = !reciprocals.any(is_bad);
        Self {
            b,
            substitution: b.routine(|| elimination.substitution.emit(b, matrix, &x)),
            reciprocals,
            x,
            is_reliable,
        }
    }
}

impl<'b> Factors<'b> for ByLevels<'b> {
    fn is_reliable(&self) -> Value<'b> {
        self.is_reliable
    }

    fn solve(&self, side: &Array<'b>) {
        side.each(|row| self.x.set(row, side.get(row) * self.reciprocals.get(row)));
        self.b.call(self.substitution);
        side.copy_from(&self.x);
    }
}

#[cfg(test)]
mod tests {
    use super::super::Ordering;
    use super::*;

    #[test]
    fn a_chain_is_solved_in_levels_that_grow_as_its_logarithm() {
        let chain: Vec<_> = (1..1024).flat_map(|row| [([row, row - 1], 1), ([row - 1, row], 1)]).collect();
        let levels = |ordering| substitution(&Pattern::new(1024, &chain, 0, ordering).unwrap()).len();
        assert!(levels(Ordering::Shallowest) <= 22 && levels(Ordering::Sparsest) > 1000);
    }
}
