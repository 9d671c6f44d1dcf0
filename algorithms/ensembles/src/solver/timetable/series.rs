//! One series of evenly spaced times, as one member has it.

use clotilla_codegen::ir::{Array, Builder, Op, Type, Value};

use super::plan::MAX_COMPARED_TARGETS;
use crate::layout::{COUNT_ROUNDINGS, MIN_PERIOD_ROUNDINGS};
use crate::solver::shell::Shell;
use crate::{Status, limits};

/// The values of a [`SeriesPart`](crate::layout::SeriesPart) of each name.
pub(super) struct Series<'b> {
    pub(super) start: Value<'b>,
    pub(super) period: Value<'b>,
    pub(super) count: Value<'b>,
    pub(super) amount: Value<'b>,
    pub(super) duration: Value<'b>,
    pub(super) target: Value<'b>,
    /// For each name that gradients are taken by and the timetable reads. Dose records have none.
    pub(super) slopes: Vec<SeriesSlopes<'b>>,
}

/// The derivatives of a series' parts by one name.
pub(super) struct SeriesSlopes<'b> {
    pub(super) start: Value<'b>,
    pub(super) period: Value<'b>,
    pub(super) amount: Value<'b>,
    pub(super) duration: Value<'b>,
}

impl<'b> SeriesSlopes<'b> {
    /// The derivative of the time with this `number`, from 0.
    pub(super) fn time(&self, number: Value<'b>) -> Value<'b> {
        number.mul_add(self.period, self.start)
    }
}

/// The whole number that is nearest to `value`.
pub(super) fn nearest(value: Value<'_>) -> Value<'_> {
    (value + 0.5).apply(Op::Floor, &[])
}

impl<'b> Series<'b> {
    /// The time with this `number`, from 0.
    pub(super) fn time(&self, number: Value<'b>) -> Value<'b> {
        number.mul_add(self.period, self.start)
    }

    /// The time with this `number`, or infinity if there are not so many.
    pub(super) fn time_or_never(&self, number: Value<'b>) -> Value<'b> {
        number.lt(self.count).select(self.time(number), f64::INFINITY)
    }

    /// How many of its times are not after `limit`, once they are delayed by any `delay`.
    pub(super) fn count_until(&self, limit: Value<'b>, delay: Option<Value<'b>>) -> Value<'b> {
        let delayed = |time: Value<'b>| delay.map_or(time, |delay| time + delay);
        // The quotient only finds the nearest time. Comparing that time itself agrees with every other use of it.
        let number = nearest((limit - delayed(self.start)) / self.period).max(0.0);
        (number + delayed(self.time(number)).le(limit).as_real()).min(self.count)
    }

    /// Fails a member whose parameters make no sense of this series. Its count was `unrounded`.
    /// `check/timetable/limits.rs` refuses the same where all members agree.
    pub(super) fn check(&self, shell: &Shell<'b>, unrounded: Value<'b>) {
        let (memory, epsilon) = (shell.memory, shell.b.float.epsilon());
        let [first, end] = [memory.start(), memory.end()].map(|time| time * memory.direction());
        let are_finite = shell.b.list(&[self.start, self.period, self.amount, self.duration]).is_finite();
        let is_fractional =
            (unrounded - self.count).abs().gt(self.count.max(1.0) * (COUNT_ROUNDINGS * epsilon));
        let are_in_range = self.period.gt(0.0) & self.duration.ge(0.0) & self.count.ge(0.0) & !is_fractional;
        shell.end_if(!(are_finite & are_in_range), Status::NotFinite);

        let last = self.time(self.count - 1.0).min(end);
        let magnitude = self.start.apply(Op::MaxAbs, &[first]).apply(Op::MaxAbs, &[last]);
        let repeats = self.count.gt(1.0) & self.start.le(end);
        shell.end_if(
            repeats & self.period.le(magnitude * (MIN_PERIOD_ROUNDINGS * epsilon)),
            Status::StepTooSmall,
        );
        shell.end_if((last - self.start.max(first)).gt(self.period * limits::STEPS as f64), Status::MaxSteps);
    }
}

/// Adds `value` to the entry of `sums` whose number is the real `target`, if there is one.
pub(super) fn add<'b>(b: &'b Builder, sums: &Array<'b>, target: Value<'b>, value: Value<'b>) {
    if sums.is_in_memory() && sums.len() > MAX_COMPARED_TARGETS {
        // Adding the first number that has no fraction leaves a whole number in the lowest bits.
        let bits = (target + 1.0 / b.float.epsilon()).convert(Op::LowWord, Type::Unsigned);
        let place = (bits & b.unsigned(u16::MAX.into())).convert(Op::Reinterpret, Type::Int);
        let is_target = target.ge(0.0) & target.lt(sums.len() as f64);
        return b.when(is_target, || sums.set(place, sums.get(place) + value));
    }
    sums.fill(|place| {
        let is_target = place
            .constant()
            .map_or_else(|| target.eq(place.broadcast().as_real()), |it| target.eq(it as f64));
        is_target.select(sums.get(place) + value, sums.get(place))
    });
}
