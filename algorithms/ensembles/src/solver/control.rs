//! Choosing the steps.
//!
//! The controller is the proportional-integral one of E. Hairer and G. Wanner, "Solving Ordinary
//! Differential Equations II", section IV.2. It works on logarithms in fixed point, which needs no
//! root, power or division, and gives the same bits on every device.

use clotilla_codegen::ir::{Array, EXP_BITS, LOG_BITS, Op, Type, Value};

use super::shell::{Checkpoint, Shell};
use super::steppers::{Attempt, Step};
use super::system::System;
use crate::Status;

const SAFETY: f64 = 0.9;
/// The powers of this step's error and of the last one's, times the error's order.
const GAINS: [f64; 2] = [0.85, 0.2];
const LEAST_FACTOR: f64 = 0.2;
const MOST_FACTOR: f64 = 10.0;
/// The first step is only a guess.
const MOST_FIRST_FACTOR: f64 = 100.0;
/// The last step's error counts as at least this.
const LEAST_ERROR: f64 = 1e-4;
/// The most of the span that the first step may cover, in case all is still at the start.
const FIRST_SHARE: f64 = 1.0 / 256.0;

pub(crate) trait Control<'b> {
    /// Prepares the first step, from the states and their derivative.
    fn start(&self, _y: &Array<'b>, _rates: &Array<'b>) {}

    /// Where the step from `t` ends.
    fn end(&self, t: Value<'b>) -> Value<'b>;

    /// Whether to accept an attempt. It ends the member if no step can succeed.
    fn judge(&self, step: &Step<'b>, attempt: &Attempt<'b>, shell: &Shell<'b>) -> Value<'b>;

    /// An accepted step has got as far as `t`.
    fn reached(&self, step: &Step<'b>, t: Value<'b>);

    /// An accepted step was cut short at a fraction `theta` of its length.
    fn interrupted(&self, _step: &Step<'b>, _theta: Value<'b>) {}
}

pub(crate) struct Fixed<'a, 'b> {
    system: &'a System<'b>,
    /// The number of the next point of the grid. Times come from it, so rounding does not add up.
    next: Value<'b>,
    count: Value<'b>,
}

impl<'a, 'b> Fixed<'a, 'b> {
    pub(crate) fn new(system: &'a System<'b>, checkpoint: &Checkpoint<'b>) -> Self {
        Self {
            system,
            next: checkpoint.variable(system.b.int(1)),
            count: system.memory.word(system.memory.layout.fixed_steps).broadcast(),
        }
    }
}

impl<'b> Control<'b> for Fixed<'_, 'b> {
    fn end(&self, _: Value<'b>) -> Value<'b> {
        let (memory, layout) = (self.system.memory, self.system.memory.layout);
        let [start, end, direction, dt] =
            [layout.start, layout.end, layout.direction, layout.dt].map(|slot| memory.real(slot));
        let time = self.next.as_real().mul_add(dt, start);
        (self.next.lt(self.count) & ((end - time) * direction).gt(0.0)).select(time, end)
    }

    fn judge(&self, _: &Step<'b>, attempt: &Attempt<'b>, shell: &Shell<'b>) -> Value<'b> {
        let accepted = self.system.is_finite(&attempt.y) & attempt.is_reliable;
        shell.end_if(!accepted, Status::NotFinite);
        accepted
    }

    fn reached(&self, step: &Step<'b>, t: Value<'b>) {
        self.next.set(t.eq(step.end).select(self.next + 1, self.next));
    }
}

pub(crate) struct Adaptive<'a, 'b> {
    system: &'a System<'b>,
    order: f64,
    /// The length of the next step.
    size: Value<'b>,
    /// What the last accepted step's error adds to the logarithm of the next factor.
    memory: Value<'b>,
    /// The most that this logarithm may be.
    most: Value<'b>,
    /// Where the data has the next time at which a step must end, if the end is not the only one.
    stop: Option<Value<'b>>,
    /// This member's own times at which a step must end, in any order.
    jumps: Array<'b>,
}

/// The logarithm of `factor`, as [`Op::Exp2`] takes it.
fn exponent(factor: f64) -> i32 {
    (libm::log2(factor) * f64::from(1 << EXP_BITS)).round() as i32
}

impl<'a, 'b> Adaptive<'a, 'b> {
    pub(crate) fn new(
        system: &'a System<'b>,
        checkpoint: &Checkpoint<'b>,
        order: f64,
        has_stops: bool,
        jumps: Array<'b>,
    ) -> Self {
        let b = system.b;
        Self {
            system,
            order,
            jumps,
            size: checkpoint.variable(b.real(0.0)),
            memory: checkpoint.variable(b.int(exponent(SAFETY))),
            most: checkpoint.variable(b.int(exponent(MOST_FIRST_FACTOR))),
            stop: has_stops.then(|| {
                checkpoint.variable(system.memory.word(system.memory.layout.stop_times).broadcast())
            }),
        }
    }

    /// The sum of the squares of `values`, each over its tolerance at this `magnitude`.
    fn squares(&self, values: &Array<'b>, magnitude: impl Fn(Value<'b>) -> Value<'b>) -> Value<'b> {
        let b = self.system.b;
        b.fold(values.len(), 0.0, |sum, state| {
            let tolerance = magnitude(state).mul_add(
                self.system.memory.rtol(),
                self.system.memory.real_at(self.system.memory.layout.atols, state),
            );
            let scaled = values.get(state) * tolerance.apply(Op::RoughReciprocal, &[]);
            scaled.mul_add(scaled, sum)
        })
    }

    /// The logarithm of the mean of those squares.
    fn logarithm(&self, squares: Value<'b>) -> Value<'b> {
        squares.convert(Op::Log2, Type::Int)
            - (exponent(self.system.states() as f64) >> (EXP_BITS - LOG_BITS))
    }

    /// What turns that logarithm into the exponent of the root mean square to a power, over the order.
    fn gain(&self, power: f64) -> i32 {
        (power / self.order / 2.0 * f64::from(1 << (EXP_BITS - LOG_BITS))).round() as i32
    }

    /// The shortest step that surely changes `t`.
    fn least(&self, t: Value<'b>) -> Value<'b> {
        let precision = self.system.b.float;
        t.abs().mul_add(2.0 * precision.epsilon(), precision.least_normal() / precision.epsilon())
    }

    /// The first time after `t` at which a step must end.
    fn next_stop(&self, t: Value<'b>) -> Value<'b> {
        let (b, first) = (self.system.b, self.system.b.map(1, |_| self.next_corner()));
        b.each(0, self.jumps.len(), |index| {
            let (jump, direction) = (self.jumps.get(index), self.system.memory.direction());
            let is_between = ((jump - t) * direction).gt(0.0) & ((first.get(0) - jump) * direction).gt(0.0);
            first.set(0, is_between.select(jump, first.get(0)));
        });
        first.get(0)
    }

    fn next_corner(&self) -> Value<'b> {
        self.stop.map_or_else(|| self.system.memory.end(), |stop| self.system.b.data(stop))
    }
}

impl<'b> Control<'b> for Adaptive<'_, 'b> {
    fn start(&self, y: &Array<'b>, rates: &Array<'b>) {
        let b = self.system.b;
        let speed = self.logarithm(self.squares(rates, |state| y.get(state).abs()));
        let guess = (b.int(exponent(libm::pow(0.01, 1.0 / self.order))) - speed * self.gain(1.0))
            .convert(Op::Exp2, Type::Real);
        self.size.set(guess.min((self.system.memory.end() - self.system.memory.start()).abs() * FIRST_SHARE));
    }

    fn end(&self, t: Value<'b>) -> Value<'b> {
        let (stop, size) = (self.next_stop(t), self.size.max(self.least(t)));
        // A little longer, rather than leave a sliver.
        (size * 1.01).lt((stop - t).abs()).select(size.mul_add(self.system.memory.direction(), t), stop)
    }

    fn judge(&self, step: &Step<'b>, attempt: &Attempt<'b>, shell: &Shell<'b>) -> Value<'b> {
        let b = self.system.b;
        let squares = self
            .squares(&attempt.error, |state| step.y.get(state).apply(Op::MaxAbs, &[attempt.y.get(state)]));
        let accepted = squares.le(self.system.states() as f64) & attempt.is_reliable;
        let (error, least) = (self.logarithm(squares), exponent(LEAST_FACTOR));
        let factor = (self.memory - error * self.gain(GAINS[0])).min(self.most).max(least);
        let factor = attempt.is_reliable.select(factor, least);
        let size = step.h.abs() * factor.convert(Op::Exp2, Type::Real);
        // A step that a corner cut short says nothing against the length that was planned.
        self.size.set(if self.stop.is_some() || self.jumps.len() > 0 {
            (accepted & step.end.eq(self.next_stop(step.t)) & factor.gt(0)).select(size.max(self.size), size)
        } else {
            size
        });
        let remembered = error.max(exponent(LEAST_ERROR * LEAST_ERROR) >> (EXP_BITS - LOG_BITS));
        self.memory.set(accepted.select(remembered * self.gain(GAINS[1]) + exponent(SAFETY), self.memory));
        self.most.set(accepted.select(b.int(exponent(MOST_FACTOR)), 0));
        b.when(!accepted, || {
            // Rounding the end can lengthen the shortest step by a quarter.
            let is_hopeless = step.h.abs().le(self.least(step.t) * 1.5);
            shell.end_if(is_hopeless & !squares.is_finite(), Status::NotFinite);
            shell.end_if(is_hopeless, Status::StepTooSmall);
        });
        accepted
    }

    fn reached(&self, _: &Step<'b>, t: Value<'b>) {
        if let Some(stop) = self.stop {
            stop.set(t.eq(self.next_corner()).select(stop + 1, stop));
        }
    }

    fn interrupted(&self, step: &Step<'b>, theta: Value<'b>) {
        // Events that come ever sooner need ever finer steps to be told apart.
        self.size.set(self.size.min(step.h.abs() * (theta * 4.0).max(0.125)));
    }
}
