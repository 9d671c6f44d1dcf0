//! Summaries over time.

use clotilla_codegen::ir::{Op, Value};

use super::observed::{Observed, Summary};
use super::scan::{Interval, Sample};
use crate::solver::right_side::Point;
use crate::solver::shell::Checkpoint;
use crate::solver::system::System;

pub(crate) struct Summaries<'a, 'b> {
    system: &'a System<'b>,
    observed: &'a Observed,
    totals: Vec<Value<'b>>,
}

impl<'a, 'b> Summaries<'a, 'b> {
    pub(crate) fn new(system: &'a System<'b>, observed: &'a Observed, checkpoint: &Checkpoint<'b>) -> Self {
        let total = |summary: &Summary| {
            checkpoint.variable(system.b.real(match summary {
                Summary::Min => f64::INFINITY,
                Summary::Max => f64::NEG_INFINITY,
                _ => 0.0,
            }))
        };
        Self { system, observed, totals: observed.summaries.iter().map(total).collect() }
    }

    /// Each with the number of its watched function.
    fn each(&self) -> impl Iterator<Item = (usize, (Summary, Value<'b>))> {
        (self.observed.crossings()..)
            .zip(self.observed.summaries.iter().copied().zip(self.totals.iter().copied()))
    }

    /// Adds an interval of a step of length `h`.
    pub(crate) fn add(&self, interval: &Interval<'_, 'b>, h: Value<'b>) {
        for (index, (summary, total)) in self.each() {
            let [first, middle, last] =
                [interval.start, interval.middle, interval.before].map(|sample| sample.values[index]);
            total.set(match summary {
                Summary::Min => total.min_or_nan(first).min_or_nan(last),
                Summary::Max => total.max_or_nan(first).max_or_nan(last),
                _ => {
                    // The integral of the quintic with these three values and derivatives.
                    let bend = (interval.start.rates[index] - interval.before.rates[index]) * interval.width;
                    let bend = bend.is_finite().select(bend, 0.0);
                    let mean = self.system.b.combine([
                        (1.0 / 60.0, bend),
                        (7.0 / 30.0, first + last),
                        (16.0 / 30.0, middle),
                    ]);
                    (interval.width * h).mul_add(mean, total)
                }
            });
        }
    }

    /// Stores them, for a member that has ended at `end`.
    pub(crate) fn store(&self, end: Point<'_, 'b>) {
        let (sample, span) =
            (Sample::of(self.system, self.observed, end, end), end.0 - self.system.memory.start());
        for (number, (index, (summary, total))) in self.each().enumerate() {
            let mean = span.eq(0.0).select(sample.values[index], total / span);
            let result = match summary {
                Summary::Min => total.min_or_nan(sample.values[index]),
                Summary::Max => total.max_or_nan(sample.values[index]),
                Summary::Mean => mean,
                Summary::Rms => mean.abs().apply(Op::Sqrt, &[]),
                Summary::Integral => total,
            };
            self.system.memory.store(self.system.memory.layout.summaries.at(number), result);
        }
    }
}
