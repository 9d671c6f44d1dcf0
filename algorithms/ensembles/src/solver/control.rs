//! Choosing the steps.
//!
//! The controller is the proportional-integral one of E. Hairer and G. Wanner, "Solving Ordinary
//! Differential Equations II", section IV.2. It works on logarithms in fixed point, which needs no
//! root, power or division, and gives the same bits on every device.

use clotilla_codegen::ir::{Array, EXP_BITS, Fold, LOG_BITS, Op, Type, Value};

use super::shell::Shell;
use super::steppers::{Attempt, Origin, Step};
use crate::Status;

/// A step aims at this share of the length that would just meet the tolerance.
const SAFETY: f64 = 0.9;
/// The exponents of this step's error and of the last one's, each multiplied by the error's order.
const GAINS: [f64; 2] = [0.85, 0.2];
/// The bounds on the ratio of one step's length to the last one's.
const MIN_FACTOR: f64 = 0.2;
const MAX_FACTOR: f64 = 10.0;
/// The second step may grow by more, since the first is only a guess.
const MAX_FIRST_FACTOR: f64 = 100.0;
/// The last step's error counts as at least this.
const MIN_ERROR: f64 = 1e-4;
/// The first step, and the first after a switch in time, cover at most this share of the span. The
/// states may be at rest there, and say nothing of what is to come.
const MAX_FIRST_SHARE: f64 = 1.0 / 256.0;

/// A way of choosing steps. Each of these functions emits code.
pub(crate) trait Control<'b> {
    /// Prepares the first step, from the states and their derivatives.
    fn start(&self, _y: &Array<'b>, _rates: &Array<'b>) {}

    /// Where the step from `t` ends. It must not pass the time `stop`.
    fn end(&self, t: Value<'b>, stop: Value<'b>) -> Value<'b>;

    /// Whether to accept an attempt. It ends the member if no step can succeed. `is_forced` tells
    /// whether a switch chose the step's end.
    fn judge(&self, step: &Step<'b>, attempt: &Attempt<'b>, is_forced: Value<'b>) -> Value<'b>;

    /// Notes that an accepted step has got as far as `t`.
    fn reached(&self, _step: &Step<'b>, _t: Value<'b>) {}

    /// Notes that only a fraction `theta` of an accepted step was used, as when an event ended it.
    fn interrupted(&self, _step: &Step<'b>, _theta: Value<'b>) {}

    /// Notes that the equations have passed a switch in time.
    fn switched(&self) {}
}

/// Steps of one length, with no control of the error.
#[derive(Clone, Copy)]
pub(crate) struct Fixed<'a, 'b> {
    shell: &'a Shell<'b>,
    /// The number of the next point of the grid. Times come from it, so rounding does not add up.
    next: Value<'b>,
    /// How many steps cover the span.
    count: Value<'b>,
    /// Whether steps also end between the points of the grid, at doses, timed events and switches.
    has_stops: bool,
}

impl<'a, 'b> Fixed<'a, 'b> {
    pub(crate) fn new(shell: &'a Shell<'b>, has_stops: bool) -> Self {
        let count = shell.memory.word(shell.memory.layout.fixed_steps).broadcast();
        Self { shell, next: shell.checkpoint.variable(shell.b.int(1)), count, has_stops }
    }

    /// The time of the next point of the grid.
    fn next_time(&self) -> Value<'b> {
        self.time(self.next)
    }

    /// The time of the `point` of the grid with this number.
    pub(crate) fn time(&self, point: Value<'b>) -> Value<'b> {
        let memory = self.shell.memory;
        point.as_real().mul_add(memory.real(memory.layout.dt), memory.start())
    }

    /// The number of the last point that the member has reached, and so of the step that it is in.
    pub(crate) fn step(&self) -> Value<'b> {
        self.next - 1
    }

    /// Notes that the member has reached the `point` with this number.
    pub(crate) fn move_to(&self, point: Value<'b>) {
        self.next.set(point + 1);
    }
}

impl<'b> Control<'b> for Fixed<'_, 'b> {
    fn end(&self, _: Value<'b>, stop: Value<'b>) -> Value<'b> {
        let (memory, time) = (self.shell.memory, self.next_time());
        (self.next.lt(self.count) & ((stop - time) * memory.direction()).gt(0.0)).select(time, stop)
    }

    fn judge(&self, _: &Step<'b>, attempt: &Attempt<'b>, _: Value<'b>) -> Value<'b> {
        let accepted = attempt.y.is_finite() & attempt.is_reliable;
        self.shell.end_if(!accepted, Status::NotFinite);
        accepted
    }

    fn reached(&self, step: &Step<'b>, t: Value<'b>) {
        let memory = self.shell.memory;
        // A stop within rounding of a point of the grid takes its place, and leaves no sliver of a step.
        let is_at_point = || ((self.next_time() - t) * memory.direction()).le(memory.resolution(t));
        let is_at_point = if self.has_stops { t.eq(step.end) & is_at_point() } else { t.eq(step.end) };
        self.next.set(is_at_point.select(self.next + 1, self.next));
    }
}

/// Steps as long as the tolerances allow.
pub(crate) struct Adaptive<'a, 'b> {
    shell: &'a Shell<'b>,
    /// The power of a step's length that its estimated error grows with.
    order: f64,
    has_max_dt: bool,
    /// For each state, the one that it is a sensitivity of, or else itself. Empty unless their rounding matters.
    origins: Vec<usize>,
    /// The length of the next step.
    size: Value<'b>,
    /// What the last accepted step's error adds to the logarithm of the next factor.
    integral_term: Value<'b>,
    /// The most that the logarithm of the next factor may be.
    max_exponent: Value<'b>,
}

/// The logarithm of `factor`, as [`Op::Exp2`] takes it.
fn exponent(factor: f64) -> i32 {
    (libm::log2(factor) * f64::from(1 << EXP_BITS)).round() as i32
}

impl<'a, 'b> Adaptive<'a, 'b> {
    /// The last states are sensitivities, with these `origins`.
    pub(crate) fn new(shell: &'a Shell<'b>, order: f64, has_max_dt: bool, origins: &[Origin]) -> Self {
        let Shell { b, checkpoint, memory, .. } = shell;
        let own = 0..memory.layout.counts.states - origins.len();
        let is_coarse = !origins.is_empty() && b.float.bytes() < size_of::<f64>();
        Self {
            shell,
            order,
            has_max_dt,
            origins: own.chain(origins.iter().map(|it| it.state)).filter(|_| is_coarse).collect(),
            size: checkpoint.variable(b.real(0.0)),
            integral_term: checkpoint.variable(b.int(exponent(SAFETY))),
            max_exponent: checkpoint.variable(b.int(exponent(MAX_FIRST_FACTOR))),
        }
    }

    /// What a sum of squares is a mean over. Sensitivities do not count, so that many small ones cannot hide
    /// the error of the states, or of one name's sensitivities.
    fn states(&self) -> f64 {
        let counts = self.shell.memory.layout.counts;
        (counts.states - counts.sensitivities).max(1) as f64
    }

    /// The sum of the squares of `values`, each over its state's tolerance at this `magnitude`.
    fn squares(&self, values: &Array<'b>, magnitude: impl Fn(Value<'b>) -> Value<'b>) -> Value<'b> {
        values.fold(Fold::Sum, |sum, state| {
            let tolerance = self.shell.memory.tolerance(state, magnitude(state));
            let scaled = values.get(state) * tolerance.apply(Op::RoughReciprocal, &[]);
            scaled.mul_add(scaled, sum)
        })
    }

    /// Gives the magnitude that sets each state's tolerance in a step.
    ///
    /// A sensitivity's rate has the rounding errors of its state. In single precision they are far above `atol`,
    /// so one that decays to zero is held to no less than a rounding of that state.
    fn magnitudes(&self, before: &Array<'b>, after: &Array<'b>) -> impl Fn(Value<'b>) -> Value<'b> {
        let &Shell { b, memory, .. } = self.shell;
        let floor = (!self.origins.is_empty()).then(|| {
            let states = if before.is_divided() { before.to_memory() } else { before.clone() };
            (states, b.real(b.float.epsilon()) / memory.rtol())
        });
        move |state| {
            let own = before.get(state).apply(Op::MaxAbs, &[after.get(state)]);
            floor.as_ref().map_or(own, |(states, share)| {
                own.apply(Op::MaxAbs, &[states.get(b.column(&self.origins, 0, state)) * *share])
            })
        }
    }

    /// The logarithm of the mean square, from a sum of [`squares`](Self::squares).
    fn logarithm(&self, squares: Value<'b>) -> Value<'b> {
        squares.convert(Op::Log2, Type::Int) - (exponent(self.states()) >> (EXP_BITS - LOG_BITS))
    }

    /// The factor that turns a [`logarithm`](Self::logarithm) into the [`exponent`] of the root mean
    /// square to this `power` over the order.
    fn gain(&self, power: f64) -> i32 {
        (power / self.order / 2.0 * f64::from(1 << (EXP_BITS - LOG_BITS))).round() as i32
    }

    /// The shortest step that surely changes `t`.
    fn min_size(&self, t: Value<'b>) -> Value<'b> {
        let float = self.shell.b.float;
        t.abs().mul_add(2.0 * float.epsilon(), float.least_normal() / float.epsilon())
    }

    fn max_first_size(&self) -> Value<'b> {
        (self.shell.memory.end() - self.shell.memory.start()).abs() * MAX_FIRST_SHARE
    }
}

impl<'b> Control<'b> for Adaptive<'_, 'b> {
    fn start(&self, y: &Array<'b>, rates: &Array<'b>) {
        let speed = self.logarithm(self.squares(rates, |state| y.get(state).abs()));
        let guess = self.shell.b.int(exponent(libm::pow(0.01, 1.0 / self.order))) - speed * self.gain(1.0);
        self.size.set(guess.convert(Op::Exp2, Type::Real).min(self.max_first_size()));
    }

    fn end(&self, t: Value<'b>, stop: Value<'b>) -> Value<'b> {
        let memory = self.shell.memory;
        let bounded = |size: Value<'b>| {
            if self.has_max_dt { size.min(memory.real(memory.layout.dt).abs()) } else { size }
        };
        let size = bounded(self.size.max(self.min_size(t)));
        // A step is stretched a little, rather than leave a very short one before the stop.
        bounded(size * 1.01).lt((stop - t).abs()).select(size.mul_add(memory.direction(), t), stop)
    }

    fn judge(&self, step: &Step<'b>, attempt: &Attempt<'b>, is_forced: Value<'b>) -> Value<'b> {
        let b = self.shell.b;
        let squares = self.squares(&attempt.error, self.magnitudes(&step.y, &attempt.y));
        let accepted = squares.le(self.states()) & attempt.is_reliable;
        let (error, min_exponent) = (self.logarithm(squares), exponent(MIN_FACTOR));
        let factor =
            (self.integral_term - error * self.gain(GAINS[0])).min(self.max_exponent).max(min_exponent);
        let factor = attempt.is_reliable.select(factor, min_exponent);
        let size = step.h.abs() * factor.convert(Op::Exp2, Type::Real);
        // A step that a switch cut short says nothing against the length that was planned.
        self.size.set((is_forced & accepted & factor.ge(0)).select(size.max(self.size), size));
        let remembered = error.max(exponent(MIN_ERROR * MIN_ERROR) >> (EXP_BITS - LOG_BITS));
        self.integral_term
            .set(accepted.select(remembered * self.gain(GAINS[1]) + exponent(SAFETY), self.integral_term));
        self.max_exponent.set(accepted.select(b.int(exponent(MAX_FACTOR)), 0));
        b.when(!accepted, || {
            // Below this length, rounding the end could undo the least shortening and repeat the step.
            let cannot_shorten = step.h.abs().le(self.min_size(step.t) * 3.0);
            self.shell.end_if(cannot_shorten & !squares.is_finite(), Status::NotFinite);
            self.shell.end_if(cannot_shorten, Status::StepTooSmall);
        });
        accepted
    }

    fn interrupted(&self, step: &Step<'b>, theta: Value<'b>) {
        // Events that come ever sooner need ever finer steps to be told apart.
        self.size.set(self.size.min(step.h.abs() * (theta * 4.0).max(0.125)));
    }

    fn switched(&self) {
        self.size.set(self.size.min(self.max_first_size()));
    }
}
