//! The summaries `argmin` and `argmax`: the first time at which an operand is greatest.
//!
//! The equal peaks of a periodic signal differ by the solver's errors, and so do the points of a plateau. So
//! once an operand has stopped rising, a later point takes its time only by passing a threshold that is some
//! tolerances above the best value. While the operand rises without a break, the time follows it to its peak.

use clotilla_codegen::ir::{Array, Type, Value};

use super::interval::Interval;
use super::sampler::Path;
use crate::solver::shell::Shell;

/// A peak is equal to an earlier one unless it is higher by this many tolerances.
const MARGIN: f64 = 16.0;
/// Each of many peaks may be equal to the one before, but the last counts once it is this many margins above
/// the peak whose time is kept.
const MAX_DRIFT: f64 = 64.0;
/// An operand is flat if its rate would change it by no more than this many times its noise in a step.
const FLAT: f64 = 4.0;

/// For each operand whose result is a time, when it was greatest.
pub(super) struct PeakTimes<'a, 'b> {
    shell: &'a Shell<'b>,
    /// The place of the first operand among the watched functions.
    first_function: usize,
    pub(super) times: Array<'b>,
    /// Each operand's value at its time.
    pub(super) heights: Array<'b>,
    /// How far from the best value so far a value still counts as equal. NaN until the first step.
    margins: Array<'b>,
    /// The value that a point must pass to take the time.
    thresholds: Array<'b>,
}

impl<'a, 'b> PeakTimes<'a, 'b> {
    pub(super) fn new(shell: &'a Shell<'b>, first_function: usize, count: usize) -> Self {
        let [times, heights, margins, thresholds] =
            [(); 4].map(|()| shell.checkpoint.array(Type::Real, count));
        Self { shell, first_function, times, heights, margins, thresholds }
    }

    pub(super) fn len(&self) -> usize {
        self.times.len()
    }

    /// Starts from each operand's `best` value at the start of the span.
    pub(super) fn start(&self, best: &Array<'b>) {
        let &Shell { b, memory, .. } = self.shell;
        self.times.fill(|_| memory.start());
        self.heights.copy_from(best);
        self.margins.fill(|_| b.real(f64::NAN));
        self.thresholds.fill(|_| b.real(f64::NEG_INFINITY));
    }

    /// Takes in an interval that has no peak inside it. `best` has each operand's greatest value before it,
    /// and `values` gives an operand at its ends, or −∞ at an end that does not count.
    pub(super) fn add(
        &self,
        path: &Path<'_, 'b>,
        interval: &Interval<'b>,
        best: &Array<'b>,
        values: impl Fn(Value<'b>) -> [Value<'b>; 2],
    ) {
        if self.len() == 0 {
            return;
        }
        let thetas = [interval.start, interval.end];
        let (tolerances, times) =
            (thetas.map(|theta| path.tolerances(theta)), thetas.map(|theta| path.step.time(theta)));
        // A peak is missed by up to this fraction of the step. Where it is zero, as that of `-x^2` is, that
        // changes its value by more than the states' tolerances do.
        let resolution = path.resolution.max(self.shell.memory.rtol());
        self.shell.b.each(0, self.len(), |operand| {
            let (function, [first, last]) = (operand + self.first_function, values(operand));
            let (noise, best) = (interval.noise.get(function), best.get(operand));
            let [first_margin, last_margin] = [0, 1].map(|end| {
                let rate = [&interval.at_start, &interval.at_end][end].rate(function);
                rate.is_finite()
                    .select(rate.abs(), 0.0)
                    .mul_add(resolution, tolerances[end].get(function))
                    .mul_add(MARGIN, noise)
            });
            let [time, height, margin, threshold] =
                [&self.times, &self.heights, &self.margins, &self.thresholds].map(|array| array.get(operand));

            let takes_first = first.gt(best) & first.gt(threshold);
            let (time, height) = (takes_first.select(times[0], time), takes_first.select(first, height));
            let margin = (first.gt(best) | margin.is_nan()).select(first_margin, margin);
            let best = first.max(best);

            // Near a pole the margin is larger than the value, and would hide the fall across it.
            let has_not_fallen = first.ge(best - margin.min(best.abs() * 0.5));
            let is_rising = interval.at_start.rate(function).gt(noise * FLAT) & has_not_fallen;
            let raised = (best + margin).min(margin.mul_add(MAX_DRIFT, height)).max(threshold);
            let threshold = is_rising.select(threshold, raised);

            let takes_last = last.gt(threshold) & (is_rising | last.gt(best));
            self.times.set(operand, takes_last.select(times[1], time));
            self.heights.set(operand, takes_last.select(last, height));
            self.margins.set(operand, last.gt(best).select(last_margin, margin));
            self.thresholds.set(operand, threshold);
        });
    }

    /// The time and the margin of an operand whose value is `last` at the time `t` where its member ended,
    /// and was at most `best` before.
    pub(super) fn finish(
        &self,
        operand: Value<'b>,
        best: Value<'b>,
        t: Value<'b>,
        last: Value<'b>,
    ) -> [Value<'b>; 2] {
        let margin = self.margins.get(operand).max(0.0);
        [last.gt(best + margin).select(t, self.times.get(operand)), margin]
    }
}
