//! Updates of an array's entries, ordered so that the parts of a member can make many at once.

use std::cmp::Reverse;

use clotilla_codegen::ir::{Array, Builder, Op, Value};

/// An update waits for later terms until it has this many, since each update reads and writes its target.
const MERGED_TERMS: usize = 4;
/// Consecutive levels with no more updates than this each are left to one part, which needs no barrier.
const MAX_SERIAL_UPDATES: usize = 4;
/// With more terms than this in the code of all rounds, the rounds are a loop over tables.
const MAX_UNROLLED_TERMS: usize = 400;

/// What becomes of an entry once its terms are subtracted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Finish {
    Keep,
    Invert,
    /// It is multiplied by this other entry.
    Scale(usize),
}

impl Finish {
    /// The same for updates that can share their code.
    fn kind(self) -> usize {
        match self {
            Self::Keep => 0,
            Self::Invert => 1,
            Self::Scale(_) => 2,
        }
    }
}

/// A product to subtract: the index of a factor, and of an entry of the array that is updated.
pub(super) type Term = [usize; 2];

#[derive(Clone)]
pub(super) struct Update {
    pub(super) target: usize,
    pub(super) terms: Vec<Term>,
    pub(super) finish: Finish,
}

/// Updates by level. Those of one level read only what earlier levels have finished.
#[derive(Default)]
pub(super) struct Levels(Vec<Vec<Update>>);

impl Levels {
    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    /// Adds the updates of one entry, and returns the first level that can read its result. Each of `terms`,
    /// and `finish`, comes with the first level that can read what it needs.
    pub(super) fn add(
        &mut self,
        target: usize,
        mut terms: Vec<(usize, Term)>,
        finish: (usize, Finish),
    ) -> usize {
        terms.sort_by_key(|&(level, _)| level);
        let (mut earliest, mut finish) = finish;
        let mut result = None;
        while !terms.is_empty() || finish != Finish::Keep {
            let level = terms.last().map_or(0, |&(level, _)| level).max(earliest);
            let first = terms
                .partition_point(|&(other, _)| other < level)
                .min(terms.len().saturating_sub(MERGED_TERMS));
            let terms = terms.drain(first..).map(|(_, term)| term).collect();
            self.0.resize(self.0.len().max(level + 1), Vec::new());
            self.0[level].push(Update { target, terms, finish });
            (result, earliest, finish) = (result.or(Some(level + 1)), 0, Finish::Keep);
        }
        result.unwrap_or(0)
    }

    /// Divides each level into rounds for this many `parts`. A lone part takes a round as a loop, of any length.
    pub(super) fn into_rounds(self, parts: usize) -> Rounds {
        let rounds = |mut level: Vec<Update>| {
            level.sort_by_key(|update| (update.finish.kind(), Reverse(update.terms.len())));
            let mut rounds = Vec::<Round>::new();
            for update in level {
                let fits = |round: &&mut Round| {
                    let (first, count) = (&round.0[0], update.terms.len());
                    let is_alike = first.terms.len() == count;
                    let may_be_padded =
                        round.0.len() < parts && first.terms.len() <= MERGED_TERMS.max(2 * count);
                    first.finish.kind() == update.finish.kind()
                        && if parts == 1 { is_alike } else { may_be_padded }
                };
                match rounds.last_mut().filter(fits) {
                    Some(round) => round.0.push(update),
                    None => rounds.push(Round(vec![update])),
                }
            }
            rounds
        };
        Rounds(self.0.into_iter().filter(|level| !level.is_empty()).map(rounds).collect())
    }
}

/// One update for each of the first parts, with the longest first. All finish in the same way.
pub(super) struct Round(pub(super) Vec<Update>);

impl Round {
    /// How many terms its longest update has.
    pub(super) fn terms(&self) -> usize {
        self.0[0].terms.len()
    }

    /// The indices that the parts need: their targets, their scales, and then both indices of each term.
    fn columns(&self) -> impl Iterator<Item = Vec<usize>> {
        let column = |index: &dyn Fn(&Update) -> usize| Vec::from_iter(self.0.iter().map(index));
        let scale =
            |update: &Update| if let Finish::Scale(scale) = update.finish { scale } else { update.target };
        let terms = (0..2 * self.terms()).map(move |at| column(&|update| update.terms[at / 2][at % 2]));
        [column(&|update| update.target), column(&scale)].into_iter().chain(terms)
    }
}

/// The rounds of each level.
pub(super) struct Rounds(pub(super) Vec<Vec<Round>>);

impl Rounds {
    pub(super) fn iter_mut(&mut self) -> impl Iterator<Item = &mut Round> {
        self.0.iter_mut().flatten()
    }

    /// Whether each round can have code of its own.
    pub(super) fn are_few(&self) -> bool {
        self.0.iter().flatten().map(|round| round.terms() + 1).sum::<usize>() <= MAX_UNROLLED_TERMS
    }

    /// Emits the updates of `entries`. In each round, every update must have as many terms.
    pub(super) fn emit<'b>(&self, b: &'b Builder, factors: &Array<'b>, entries: &Array<'b>) {
        let subtract = |rest, [factor, entry]: [Value<'b>; 2]| {
            factors.get(factor).apply(Op::NegMulAdd, &[entries.get(entry), rest])
        };
        if !self.are_few() {
            return b.with_unrolling(false, || self.emit_loops(b, entries, subtract));
        }
        let update = |round: &Round, at| {
            let indices = Vec::from_iter(round.columns().map(|column| b.column(&column, 0, at)));
            let rest = indices[2..].as_chunks().0.iter().copied().fold(entries.get(indices[0]), subtract);
            entries.set(
                indices[0],
                match round.0[0].finish {
                    Finish::Keep => rest,
                    Finish::Invert => rest.apply(Op::Reciprocal, &[]),
                    Finish::Scale(_) => rest * entries.get(indices[1]),
                },
            );
        };
        let in_turn = |levels: &[Vec<Round>], is_unrolled| {
            let emit = |round: &Round| b.each_in_turn(0, round.0.len(), |at| update(round, at));
            b.with_unrolling(is_unrolled, || levels.iter().flatten().for_each(emit));
        };
        if b.form.parts == 1 {
            return in_turn(&self.0, false);
        }
        let at_once = |round: &Round| b.when(b.is_part_in(0..round.0.len()), || update(round, b.part()));
        let is_serial =
            |level: &[Round]| level.iter().map(|round| round.0.len()).sum::<usize>() <= MAX_SERIAL_UPDATES;
        for levels in self.0.chunk_by(|first, second| is_serial(first) && is_serial(second)) {
            b.divided(|| match levels {
                [level] => level.iter().for_each(at_once),
                _ => b.when(b.is_part_in(0..1), || in_turn(levels, true)),
            });
        }
    }

    fn emit_loops<'b>(
        &self,
        b: &'b Builder,
        entries: &Array<'b>,
        subtract: impl Fn(Value<'b>, [Value<'b>; 2]) -> Value<'b>,
    ) {
        let rounds = || self.0.iter().flatten();
        let starts = |lengths: Vec<usize>| {
            b.index_table([0].into_iter().chain(lengths).scan(0, |start, length| {
                *start += length;
                Some(*start)
            }))
        };
        let first_rounds = starts(self.0.iter().map(Vec::len).collect());
        let first_indices = starts(rounds().map(|round| round.0.len() * (2 + 2 * round.terms())).collect());
        let indices = b.index_table(rounds().flat_map(Round::columns).flatten());
        let [counts, terms, finishes] =
            [|round: &Round| round.0.len(), Round::terms, |round: &Round| round.0[0].finish.kind()]
                .map(|field: fn(&Round) -> usize| b.index_table(rounds().map(field)));
        let emit = |round| {
            let (count, first) = (b.look_up(counts, round), b.look_up(first_indices, round) + b.part());
            b.when(b.part().broadcast().lt(count.broadcast()), || {
                let index = |column: Value<'b>| b.look_up(indices, column * count + first);
                let (target, finish) = (b.look_up(indices, first), b.look_up(finishes, round).broadcast());
                let rest = b.variable(entries.get(target));
                b.each(0, b.look_up(terms, round), |term| {
                    rest.set(subtract(rest, [2, 3].map(|side| index(term * 2 + side))))
                });
                b.when(finish.eq(Finish::Invert.kind()), || rest.set(rest.apply(Op::Reciprocal, &[])));
                b.when(finish.eq(Finish::Scale(0).kind()), || {
                    rest.set(rest * entries.get(index(b.index(1))))
                });
                entries.set(target, rest);
            });
        };
        b.each_in_turn(0, self.0.len(), |level| {
            b.divided(|| b.each(b.look_up(first_rounds, level), b.look_up(first_rounds, level + 1), emit));
        });
    }
}
