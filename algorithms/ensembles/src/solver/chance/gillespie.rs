//! The direct method of D. T. Gillespie, "Exact stochastic simulation of coupled chemical reactions" (1977).
//!
//! A step leads to the next firing, or to a stop before it, and the states are constant along it. A firing comes
//! when the integral of the total rate reaches an exponential draw. Where the total changes before that, the
//! member goes on with what is left of the same draw. So the nth firing always has the nth draws, and a stop that
//! changes no rate changes no bit of the path.

use std::rc::Rc;

use clotilla_codegen::Float;
use clotilla_codegen::ir::{Array, Type, Value};

use super::Network;
use super::network::RatesPlan;
use super::rate_list::RateList;
use super::rate_tree::RateTree;
use super::rates::{Counts, MAX_COASTED, Rates};
use super::streams::Streams;
use super::thinning::Window;
use crate::Status;
use crate::solver::control::Control;
use crate::solver::right_side::Point;
use crate::solver::shell::Shell;
use crate::solver::steppers::{Attempt, Dense, Step, Stepper};
use crate::solver::system::{Arguments, System};

/// A member fails if its firings are so close that showing each to the observers puts its time this many
/// roundings ahead.
const MAX_LEAD_ROUNDINGS: f64 = 256.0;

pub(crate) struct Gillespie<'a, 'b> {
    shell: &'a Shell<'b>,
    rates: Box<dyn Rates<'b> + 'a>,
    /// None unless a rate changes all along with the time.
    window: Option<Window<'a, 'b>>,
    streams: Streams<'b>,
    /// The member's states.
    pub(crate) y: Array<'b>,
    zeros: Array<'b>,
    /// Whether coasting works on a copy of the states in registers.
    copies_states: bool,
    /// Whether anything follows each step, so that none may have the length zero.
    is_observed: bool,
    /// How many firings have been drawn and passed.
    fired: Value<'b>,
    /// The time of the last firing, or of the last change of the total rate since.
    clock: Value<'b>,
    /// In `f32`, what rounding has left out of `clock`. The waits can be much shorter than its last digit.
    remainder: Option<Value<'b>>,
    /// How much of the exponential draw had been used by the time of `clock`.
    spent: Value<'b>,
    /// The total rate since `clock`. It is negative after a firing, until a step has begun.
    total: Value<'b>,
    /// Whether the counts and the rates must be reviewed before they are used.
    is_stale: Value<'b>,
    /// What the step under way leads to. It ends at `firing_time`, which is NaN if a stop comes first.
    firing_time: Value<'b>,
    next_clock: [Value<'b>; 2],
    reaction: Value<'b>,
    /// False if thinning has rejected the firing.
    is_real: Value<'b>,
}

impl<'a, 'b> Gillespie<'a, 'b> {
    /// `held` has the values that are held between switches.
    pub(crate) fn new(
        shell: &'a Shell<'b>,
        (system, held): (&'a System<'b>, Arguments<'_, 'b>),
        network: &'b Network,
        is_observed: bool,
    ) -> Rc<Self> {
        let &Shell { b, memory, ref checkpoint, .. } = shell;
        let y = &checkpoint.vector(system.states());
        let counts = Counts::new(shell, system, &network.species, y);
        Rc::new(Self {
            shell,
            rates: match &network.rates {
                RatesPlan::List(plan) => Box::new(RateList::new(system, plan, counts, held)),
                RatesPlan::Tree(plan) => Box::new(RateTree::new(system, plan, counts, held, y)),
            },
            window: network.bounds.as_ref().map(|bounds| Window::new(shell, (system, held), bounds)),
            streams: Streams::new(shell),
            y: y.clone(),
            zeros: system.vector(|_| b.real(0.0)),
            copies_states: y.is_in_memory() && !network.has_subscripts(),
            is_observed,
            fired: checkpoint.variable(b.int(0)),
            clock: checkpoint.variable(memory.start()),
            remainder: (b.float == Float::F32).then(|| checkpoint.variable(b.real(0.0))),
            spent: checkpoint.variable(b.real(0.0)),
            total: checkpoint.variable(b.real(-1.0)),
            is_stale: b.variable(b.mask(true)),
            firing_time: b.variable(b.real(f64::NAN)),
            next_clock: [(); 2].map(|()| b.variable(b.real(0.0))),
            reaction: b.variable(b.int(0)),
            is_real: if network.bounds.is_some() { b.variable(b.mask(true)) } else { b.mask(true) },
        })
    }

    /// The clock and its remainder after this `wait`.
    fn after(&self, wait: Value<'b>) -> [Value<'b>; 2] {
        let wait = self.remainder.map_or(wait, |remainder| wait + remainder);
        let clock = self.clock + wait;
        [clock, wait - (clock - self.clock)]
    }

    fn set_clock(&self, [clock, remainder]: [Value<'b>; 2]) {
        self.clock.set(clock);
        self.remainder.iter().for_each(|own| own.set(remainder));
    }

    /// Notes that the total rate is `total` from the time `t` on.
    fn change_total(&self, t: Value<'b>, total: Value<'b>) {
        self.shell.b.when(self.total.ge(0.0) & self.total.ne(total), || {
            let elapsed = self.remainder.map_or(t - self.clock, |remainder| t - self.clock - remainder);
            self.spent.set(elapsed.mul_add(self.total, self.spent));
            self.set_clock([t, self.shell.b.real(0.0)]);
        });
        self.total.set(total);
    }

    /// Whether a member whose step has got as far as `t` must [`fire`](Self::fire) there.
    pub(crate) fn is_due(&self, t: Value<'b>) -> Value<'b> {
        t.eq(self.firing_time)
    }

    /// Fires the reaction that the last step led to.
    pub(crate) fn fire(&self) {
        self.shell.b.when(self.is_real, || {
            self.rates.fire(&self.y, self.reaction, self.is_stale);
            self.shell.count_step();
        });
        self.set_clock(self.next_clock);
        self.fired.set(self.fired + 1);
        self.spent.set(0.0);
        self.total.set(-1.0);
    }

    /// Notes that something other than a reaction may have changed the counts or the rates.
    pub(crate) fn disturb(&self) {
        self.is_stale.set(true);
    }
}

impl<'b> Control<'b> for Rc<Gillespie<'_, 'b>> {
    fn end(&self, t: Value<'b>, stop: Value<'b>) -> Value<'b> {
        let (shell, b, sums) = (self.shell, self.shell.b, self.rates.review((t, &self.y), self.is_stale));
        let (total, stop) = match &self.window {
            Some(window) => (window.bound((t, &self.y), stop), window.end.min(stop)),
            // A total of minus zero must give no firing too.
            None => (sums.total.abs(), stop),
        };
        shell.end_if(!(total.is_finite() & sums.total.is_finite()), Status::NotFinite);
        self.change_total(t, total);

        let [exponential, uniform] = self.streams.for_firing(self.fired);
        let next = self.after((exponential - self.spent).max(0.0) / total);
        self.next_clock.into_iter().zip(next).for_each(|(own, next)| own.set(next));
        let (epsilon, tiny) = (b.float.epsilon(), b.float.least_normal() / b.float.epsilon());
        let end = if self.is_observed { t + t.abs().mul_add(epsilon, tiny) } else { t }.max(next[0]);
        let fires = end.lt(stop);
        let is_ahead = (end - next[0]).gt(t.abs().mul_add(MAX_LEAD_ROUNDINGS * epsilon, tiny));
        shell.end_if(fires & is_ahead & self.is_observed, Status::StepTooSmall);
        self.firing_time.set(fires.select(end, f64::NAN));

        let sums =
            if self.window.is_some() { self.rates.sums((next[0], &self.y), self.is_stale) } else { sums };
        self.reaction.set(self.rates.choose(&sums, uniform * total));
        if self.window.is_some() {
            shell.end_if(fires & !sums.total.is_finite(), Status::NotFinite);
            shell.end_if(fires & !sums.are_trusted, Status::NegativeRate);
            self.is_real.set((uniform * total).lt(sums.total));
        }
        fires.select(end, stop)
    }

    fn judge(&self, _: &Step<'b>, _: &Attempt<'b>, _: Value<'b>) -> Value<'b> {
        self.shell.is_running()
    }
}

impl<'b> Stepper<'b> for Rc<Gillespie<'_, 'b>> {
    fn error_order(&self) -> f64 {
        1.0
    }

    fn restart(&self, _: Point<'_, 'b>) -> Array<'b> {
        self.zeros.clone()
    }

    fn attempt(&self, step: &Step<'b>) -> Attempt<'b> {
        let is_reliable = self.shell.b.mask(true);
        Attempt { y: step.y.clone(), error: self.zeros.clone(), is_reliable, stages: Vec::new() }
    }

    fn dense(&self, step: &Step<'b>, _: &Attempt<'b>) -> Dense<'b> {
        Dense(vec![step.y.clone(), self.zeros.clone()])
    }

    fn coast(&self, (t, y): Point<'_, 'b>, horizon: Value<'b>) {
        let b = self.shell.b;
        b.when(self.total.lt(0.0) & !self.is_stale & self.window.is_none(), || {
            let own = self.copies_states.then(|| b.in_registers(y.len()).into_variables(Type::Real));
            own.iter().for_each(|own| own.copy_from(y));
            let (states, first) = (own.as_ref().unwrap_or(y), self.fired.snapshot());
            let last = first + self.shell.spare_attempts();
            b.repeat_with(
                MAX_COASTED,
                || {
                    let sums = self.rates.sums((t, states), self.is_stale);
                    let [exponential, uniform] = self.streams.for_firing(self.fired);
                    let total = sums.total.abs();
                    let next = self.after(exponential / total);
                    let fires = next[0].lt(horizon) & self.fired.lt(last) & total.lt(f64::INFINITY);
                    (fires & sums.are_trusted, (sums, uniform, next))
                },
                |(sums, uniform, next)| {
                    self.rates.fire(states, self.rates.choose(&sums, uniform * sums.total), self.is_stale);
                    self.set_clock(next);
                    self.fired.set(self.fired + 1);
                },
            );
            own.iter().for_each(|own| y.copy_from(own));
            t.set(self.clock.max(t));
            self.shell.count_attempts(self.fired - first);
        });
    }
}
