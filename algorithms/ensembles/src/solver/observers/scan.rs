//! Dividing a step into intervals on which every watched function is simple.
//!
//! The error control knows nothing of these functions: a step may hold many of their zeros, or many
//! periods of a summary's operand. So the step is cut wherever a function crosses zero or turns,
//! and halved until a cubic follows each one. No crossing can then hide between an interval's ends.

use clotilla_codegen::ir::{Builder, IndexTable, Op, Value};
use clotilla_models::{STATES, TIME};

use super::observed::{Observed, STATE_RATES, TIME_RATE};
use crate::solver::right_side::Point;
use crate::solver::steppers::{Dense, Step};
use crate::solver::system::System;

/// The most intervals tried in a step. The rest of it is then left to the next step.
const INTERVALS: usize = 256;
/// Enough for every fourth, which is a bisection, to use up all the digits.
const TRIALS: usize = 256;
/// How closely a cubic must follow a function that is not integrated.
const ROUGHNESS: f64 = 0.01;
/// Rounding errors in a function's operands add up to at most about this many units.
const NOISE: f64 = 16.0;

/// The watched functions at one point, and their derivatives by θ.
#[derive(Clone)]
pub(crate) struct Sample<'b> {
    pub(crate) values: Vec<Value<'b>>,
    pub(crate) rates: Vec<Value<'b>>,
}

impl<'b> Sample<'b> {
    pub(crate) fn of(
        system: &System<'b>,
        observed: &Observed,
        at: Point<'_, 'b>,
        direction: Point<'_, 'b>,
    ) -> Self {
        let [t, rate] = [at.0, direction.0].map(|value| system.b.map(1, |_| value));
        let outputs = system.evaluate(
            &observed.routine,
            &[(TIME, &t), (STATES, at.1), (TIME_RATE, &rate), (STATE_RATES, direction.1)],
        );
        let mut values: Vec<_> = (0..outputs.len()).map(|index| outputs.get(index)).collect();
        Self { rates: values.split_off(observed.len()), values }
    }

    fn variables(&self, b: &'b Builder) -> Self {
        let [values, rates] =
            [&self.values, &self.rates].map(|part| part.iter().map(|&value| b.variable(value)).collect());
        Self { values, rates }
    }

    fn set(&self, other: &Self) {
        let pairs = self.values.iter().zip(&other.values).chain(self.rates.iter().zip(&other.rates));
        pairs.for_each(|(variable, &value)| variable.set(value));
    }
}

/// Whether something has happened by the time of a sample.
pub(crate) struct Change<'b> {
    pub(crate) has_happened: Value<'b>,
    /// Smooth, and zero where it happens.
    pub(crate) distance: Value<'b>,
}

/// Part of a step. Whatever changes in it does so between `before` and `after`, both at its end.
pub(crate) struct Interval<'a, 'b> {
    pub(crate) width: Value<'b>,
    pub(crate) end: Value<'b>,
    pub(crate) start: &'a Sample<'b>,
    pub(crate) middle: &'a Sample<'b>,
    pub(crate) before: &'a Sample<'b>,
    pub(crate) after: &'a Sample<'b>,
}

pub(crate) struct Scan<'a, 'b> {
    system: &'a System<'b>,
    observed: &'a Observed,
    states: IndexTable,
    step: &'a Step<'b>,
    dense: &'a Dense<'b>,
    /// Fractions of the step closer than this cannot be told apart.
    resolution: Value<'b>,
    /// For each function, a size below which it is only rounding.
    pub(crate) noise: Vec<Value<'b>>,
    /// How far the scan has got, and the sample there.
    pub(crate) theta: Value<'b>,
    pub(crate) here: Sample<'b>,
}

impl<'a, 'b> Scan<'a, 'b> {
    pub(crate) fn new(
        system: &'a System<'b>,
        observed: &'a Observed,
        step: &'a Step<'b>,
        dense: &'a Dense<'b>,
    ) -> Self {
        let (b, epsilon) = (system.b, system.b.float.epsilon());
        let latest = step.t.apply(Op::MaxAbs, &[step.end]);
        // Irregular weights, so that the errors of `x − y` do not seem to cancel.
        let magnitudes = system.vector(|state| {
            let turns = state.broadcast().as_real() * 0.618_033_988_75;
            let magnitude = dense.0[..3].iter().fold(b.real(0.0), |sum, term| sum + term.get(state).abs());
            magnitude * (turns - turns.apply(Op::Floor, &[]) + 0.5)
        });
        let errors = Sample::of(system, observed, (step.t, &step.y), (latest * 0.3, &magnitudes));
        let noise = |(value, error): (&Value<'b>, &Value<'b>)| {
            let noise = (value.abs() + error.abs()) * (NOISE * epsilon);
            noise.is_finite().select(noise, 0.0)
        };
        Self {
            system,
            observed,
            states: b.index_table(observed.states.iter().copied()),
            step,
            dense,
            resolution: (latest / step.h.abs()).max(2.0) * epsilon,
            noise: errors.values.iter().zip(&errors.rates).map(noise).collect(),
            theta: b.variable(b.real(0.0)),
            here: Sample::of(system, observed, (step.t, &step.y), (step.h, &dense.0[1])).variables(b),
        }
    }

    fn sample(&self, theta: Value<'b>) -> Sample<'b> {
        let b = self.system.b;
        let [y, rates] = [(); 2].map(|()| b.workspace(self.system.states()));
        b.each(0, self.observed.states.len(), |position| {
            let state = b.look_up(self.states, position);
            let [value, rate] = self.dense.at(theta, state);
            y.set(state, value);
            rates.set(state, rate);
        });
        Sample::of(self.system, self.observed, (self.step.time(theta), &y), (self.step.h, &rates))
    }

    /// Whether the function numbered `index` is integrated, so that its turns do not matter.
    fn is_integrated(&self, index: usize) -> bool {
        index
            .checked_sub(self.observed.crossings())
            .is_some_and(|summary| !self.observed.summaries[summary].is_extreme())
    }

    /// Gives each interval in turn to `visit`, until the step ends or `visit` answers that it must.
    /// `crossings` says which zeros have been passed at a sample. Returns whether the step was cut short.
    pub(crate) fn run(
        &self,
        crossings: impl Fn(&Sample<'b>) -> Vec<Change<'b>>,
        visit: impl FnOnce(&Interval<'_, 'b>) -> Value<'b>,
    ) -> Value<'b> {
        let b = self.system.b;
        let (reach, halted) = (b.variable(b.real(1.0)), b.variable(b.mask(false)));
        let scales: Vec<_> = self.here.values.iter().map(|value| b.variable(value.abs())).collect();
        let finest = (self.resolution * 4.0).max(self.system.memory.rtol() * (1.0 / 16.0));
        let turn = |index: usize, sample: &Sample<'b>| {
            let distance = sample.rates[index].mul_add(self.here.rates[index].sign(), self.noise[index]);
            Change { has_happened: distance.lt(0.0), distance }
        };
        let changes = |sample: &Sample<'b>| {
            let turns = (0..self.observed.len()).filter(|&index| !self.is_integrated(index));
            crossings(sample).into_iter().chain(turns.map(|index| turn(index, sample))).collect()
        };
        b.repeat(
            INTERVALS,
            || self.theta.lt(1.0) & !halted,
            || {
                let ([low, high], [before, after]) =
                    self.first_change((self.theta + reach).min(1.0), &changes);
                let width = low - self.theta;
                let middle = self.sample(width.mul_add(0.5, self.theta));
                let interval = Interval {
                    width,
                    end: high,
                    start: &self.here,
                    middle: &middle,
                    before: &before,
                    after: &after,
                };
                let is_rough = |any, (index, &scale)| any | self.is_rough(&interval, index, scale);
                let is_rough =
                    scales.iter().enumerate().fold(any(b, &changes(&middle)), is_rough) & width.gt(finest);
                reach.set(is_rough.select(width * 0.5, reach * 2.0));
                b.when(!is_rough, || {
                    halted.set(visit(&interval));
                    self.theta.set(high);
                    self.here.set(&after);
                });
            },
        );
        halted | self.theta.lt(1.0)
    }

    /// Narrows down a change between here and `limit`, by the Illinois method. Returns the fractions
    /// just before and after it, and the samples there. With no change, both are at `limit`.
    fn first_change(
        &self,
        limit: Value<'b>,
        changes: &impl Fn(&Sample<'b>) -> Vec<Change<'b>>,
    ) -> ([Value<'b>; 2], [Sample<'b>; 2]) {
        let b = self.system.b;
        let [low, high, trial] = [self.theta, limit, limit].map(|value| b.variable(value));
        let [before, after] = [(); 2].map(|()| self.here.variables(b));
        let [low_weight, high_weight] = [(); 2].map(|()| b.variable(b.real(1.0)));
        let (is_open, moved_high, count) =
            (b.variable(b.mask(true)), b.variable(b.mask(false)), b.variable(b.int(0)));
        b.repeat(
            TRIALS,
            || is_open,
            || {
                let sample = self.sample(trial);
                let changed = any(b, &changes(&sample));
                b.when(changed | trial.eq(high), || after.set(&sample));
                b.when(!changed, || before.set(&sample));
                high.set(changed.select(trial, high));
                low.set(changed.select(low, trial));
                let gap = high - low;
                is_open.set(gap.gt(self.resolution));
                b.when(is_open, || {
                    // An end that is kept twice counts for less, so that it too closes in.
                    low_weight.set(changed.select(moved_high.select(low_weight * 0.5, low_weight), 1.0));
                    high_weight
                        .set(changed.select(b.real(1.0), moved_high.select(high_weight, high_weight * 0.5)));
                    moved_high.set(changed);
                    let earliest = changes(&before).iter().zip(changes(&after)).fold(
                        b.real(1.0),
                        |earliest, (near, far)| {
                            let lead = near.distance.abs() * low_weight;
                            far.has_happened.select(
                                (lead / far.distance.abs().mul_add(high_weight, lead)).min(earliest),
                                earliest,
                            )
                        },
                    );
                    count.set(count.eq(4).select(b.int(1), count + 1));
                    let margin = self.resolution * 0.5;
                    trial.set(
                        count
                            .eq(4)
                            .select(b.real(0.5), earliest)
                            .mul_add(gap, low)
                            .max(low + margin)
                            .min(high - margin),
                    );
                });
            },
        );
        ([low, high], [before, after])
    }

    /// Whether the cubic through an interval's ends misses a function, or shows that it turns.
    fn is_rough(&self, interval: &Interval<'_, 'b>, index: usize, scale: Value<'b>) -> Value<'b> {
        let b = self.system.b;
        let samples = [interval.start, interval.middle, interval.before];
        let [first, middle, last] = samples.map(|sample| sample.values[index]);
        let [first_rate, middle_rate, last_rate] = samples.map(|sample| sample.rates[index] * interval.width);
        scale.set(middle.apply(Op::MaxAbs, &[last]).max(scale));
        let rise = last - first;
        let value_error =
            b.combine([(1.0, middle - first), (-0.5, rise), (-0.125, first_rate), (0.125, last_rate)]);
        let rate_error =
            b.combine([(0.25, middle_rate), (-0.375, rise), (0.0625, first_rate), (0.0625, last_rate)]);
        let error = value_error.apply(Op::MaxAbs, &[rate_error]);
        if self.is_integrated(index) {
            return error.gt(scale
                .mul_add(self.system.memory.real(self.system.memory.layout.smoothness), self.noise[index]));
        }
        // The cubic's derivative stays between these three, its Bernstein coefficients.
        let inner = b.combine([(3.0, rise), (-1.0, first_rate), (-1.0, last_rate)]);
        let slack = scale.mul_add(self.system.memory.rtol(), self.noise[index] * 4.0);
        let turns =
            inner.min(first_rate).min(last_rate).lt(-slack) & inner.max(first_rate).max(last_rate).gt(slack);
        turns | error.gt(scale.mul_add(ROUGHNESS, self.noise[index]))
    }
}

fn any<'b>(b: &'b Builder, changes: &[Change<'b>]) -> Value<'b> {
    changes.iter().fold(b.mask(false), |any, change| any | change.has_happened)
}
