//! The summaries `min` and `max`. A minimum is kept as the maximum of the negated operand.

use clotilla_codegen::ir::{Array, Type, Value};

use super::Watched;
use super::bounds::Enclosure;
use super::definitions::Reduction;
use super::interval::Interval;
use super::locate::Targets;
use crate::solver::shell::Shell;

/// A peak is not looked for if it could beat the best so far by no more than this share of `rtol`.
const NEGLIGIBLE: f64 = 1.0 / 1024.0;

pub(super) struct Extremes<'a, 'b> {
    shell: &'a Shell<'b>,
    watched: &'b Watched,
    /// The greatest value so far of each operand.
    best: Array<'b>,
}

impl<'a, 'b> Extremes<'a, 'b> {
    pub(super) fn new(shell: &'a Shell<'b>, watched: &'b Watched) -> Self {
        Self { shell, watched, best: shell.checkpoint.array(Type::Real, watched.extremes.len()) }
    }

    /// Starts from the `operands` at the start of the span.
    pub(super) fn start(&self, operands: &Array<'b>) {
        self.best.copy_from(operands);
    }

    /// Sets the target of each operand that peaks in `interval`. Returns whether a peak could be hidden.
    pub(super) fn inspect(
        &self,
        interval: &Interval<'b>,
        enclosure: &Enclosure<'_, 'b>,
        targets: &Targets<'b>,
    ) -> Value<'b> {
        let (b, Interval { at_start, at_end, .. }) = (self.shell.b, interval);
        b.any(self.best.len(), |extreme| {
            let function = extreme + self.watched.extremes.start;
            let best = self
                .best
                .get(extreme)
                .max_or_nan(at_start.value(function))
                .max_or_nan(at_end.value(function));
            let bounds = enclosure.of(function, true);
            let slack = best.abs() * self.shell.memory.rtol() * NEGLIGIBLE;
            let may_beat_best = best.is_finite() & !bounds.high.le(best + slack);
            let peaks = at_start.rate(function).gt(0.0) & at_end.rate(function).lt(0.0);
            targets.set(function, may_beat_best & peaks, b.real(1.0), b.real(0.0));
            may_beat_best & !(bounds.is_simple | bounds.turns_at_most_once)
        })
    }

    /// Takes in an interval that has no peak inside it.
    pub(super) fn add(&self, interval: &Interval<'b>) {
        self.best.fill(|extreme| {
            let [first, last] = [&interval.at_start, &interval.at_end]
                .map(|at| at.value(extreme + self.watched.extremes.start));
            self.best.get(extreme).max_or_nan(first).max_or_nan(last)
        });
    }

    /// Stores the summaries, given the `operands` where the member ended.
    pub(super) fn store(&self, operands: &Array<'b>) {
        let (&Shell { b, memory, .. }, summaries) = (self.shell, &self.watched.definitions.extremes);
        let numbers = b.index_table(summaries.iter().map(|summary| summary.number));
        let is_minimum = b.flags(summaries.iter().map(|summary| summary.reduction == Reduction::Min));
        b.each(0, self.best.len(), |extreme| {
            let best = self.best.get(extreme).max_or_nan(operands.get(extreme));
            memory.store_at(
                memory.layout.summaries,
                b.look_up(numbers, extreme),
                is_minimum.get(extreme).select(-best, best),
            );
        });
    }
}
