//! Summaries over time.

use super::carried::Carried;
use super::data;
use super::observed::{Observed, Summary};
use super::scan::{Interval, Sample};
use super::system::{Point, System};
use clotilla_codegen::ir::{Op, Space, Value};

pub(super) struct Summaries<'a, 'b> {
    system: &'a System<'b>,
    observed: &'a Observed,
    totals: Vec<Value<'b>>,
}

impl<'a, 'b> Summaries<'a, 'b> {
    pub(super) fn new(system: &'a System<'b>, observed: &'a Observed, carried: &Carried<'b>) -> Self {
        let total = |summary: &Summary| {
            carried.variable(system.b.real(match summary {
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
    pub(super) fn add(&self, interval: &Interval<'_, 'b>, h: Value<'b>) {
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
    pub(super) fn store(&self, end: Point<'_, 'b>) {
        let b = self.system.b;
        let (sample, span) = (Sample::of(self.system, self.observed, end, end), end.0 - b.data(data::START));
        for (number, (index, (summary, total))) in self.each().enumerate() {
            let mean = span.eq(0.0).select(sample.values[index], total / span);
            let result = match summary {
                Summary::Min => total.min_or_nan(sample.values[index]),
                Summary::Max => total.max_or_nan(sample.values[index]),
                Summary::Mean => mean,
                Summary::Rms => mean.abs().apply(Op::Sqrt, &[]),
                Summary::Integral => total,
            };
            b.store(Space::Result, self.system.layout.summary(number), result);
        }
    }
}
