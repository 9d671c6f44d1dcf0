//! Integrating ordinary differential equations: a stepper, its step-size control and the observers.

use clotilla_codegen::expr::Routine;
use clotilla_codegen::ir::{Array, Builder, Program, Type, Value};

use super::SolverOptions;
use super::control::{Adaptive, Control, Fixed};
use super::observers::{Events, Observed, Sample, Saves, Scan, Summaries};
use super::right_side::RightSide;
use super::shell::{Shell, Simulation};
use super::steppers::{Attempt, Scheme, Step, Stepper};
use super::system::System;
use crate::Status;
use crate::layout::Layout;

/// The expressions of a solver, ready to be emitted.
pub(super) struct Routines {
    /// Gives the initial states.
    pub(super) initial: Routine,
    /// Gives the states' derivatives.
    pub(super) rates: Routine,
    pub(super) scheme: Scheme,
    pub(super) observed: Observed,
    /// Whether steps end at the points of tables.
    pub(super) stops_at_corners: bool,
    /// Gives the times at which the equations jump.
    pub(super) jumps: Routine,
}

struct Integrator<'a, 'b> {
    shell: &'a Shell<'b>,
    system: &'a System<'b>,
    routines: &'a Routines,
    stepper: Box<dyn Stepper<'b> + 'a>,
    control: Box<dyn Control<'b> + 'a>,
    events: Events<'a, 'b>,
    summaries: Summaries<'a, 'b>,
    saves: Option<Saves<'b>>,
    /// The time that the member has reached.
    t: Value<'b>,
    /// The states at `t`.
    y: Array<'b>,
}

/// Writes the program that integrates one member.
pub(super) fn program<'b>(
    b: &'b Builder,
    layout: &'b Layout,
    options: &SolverOptions,
    routines: &'b Routines,
) -> Program {
    let shell = &Shell::new(b, layout);
    let (system, checkpoint) = (&System::new(b, shell.memory, &options.varied), &shell.checkpoint);
    let right_side = &RightSide::new(system, &routines.rates);
    let stepper = routines.scheme.stepper(right_side, checkpoint);
    let control: Box<dyn Control<'b>> = if options.has_fixed_step {
        Box::new(Fixed::new(system, checkpoint))
    } else {
        let jumps = system.evaluate(&routines.jumps, &[]);
        Box::new(Adaptive::new(system, checkpoint, stepper.error_order(), routines.stops_at_corners, jumps))
    };
    shell.run(&Integrator {
        shell,
        system,
        routines,
        stepper,
        control,
        events: Events::new(system, &routines.observed, checkpoint),
        summaries: Summaries::new(system, &routines.observed, checkpoint),
        saves: options.has_saves.then(|| Saves::new(shell)),
        t: checkpoint.variable(shell.memory.start()),
        y: checkpoint.array(Type::Real, system.states()),
    })
}

impl Simulation for Integrator<'_, '_> {
    fn start(&self) {
        self.system.evaluate_into(&self.routines.initial, &[], &self.y);
        self.shell.end_if(!self.system.is_finite(&self.y), Status::NotFinite);
        self.end_if_done();
        let rates = self.stepper.restart((self.t, &self.y));
        self.shell.end_if(!self.system.is_finite(&rates), Status::NotFinite);
        self.control.start(&self.y, &rates);
    }

    fn attempt(&self) {
        let (b, t) = (self.system.b, self.t.snapshot());
        let end = self.control.end(t);
        let step = Step { t, end, h: end - t, y: self.y.clone() };
        let mut attempt = self.stepper.attempt(&step);
        b.when(self.control.judge(&step, &attempt, self.shell), || {
            self.stepper.accept(&step, &mut attempt);
            if self.routines.observed.len() > 0 {
                self.observe(&step, &attempt);
            } else {
                if let Some(saves) = &self.saves {
                    b.when(saves.is_due(end), || {
                        saves.save_before(&step, &self.stepper.dense(&step, &attempt), end)
                    });
                }
                self.advance(&step, &attempt);
            }
            self.control.reached(&step, self.t);
            self.shell.count_step();
            self.end_if_done();
        });
    }

    fn store_results(&self) {
        let (memory, end) = (self.shell.memory, (self.t, &self.y));
        let states = memory.layout.end_states;
        self.system.b.each(0, states.len(), |state| memory.store_at(states, state, self.y.get(state)));
        self.summaries.store(end);
        self.events.store();
        self.saves.iter().for_each(|saves| saves.finish(end));
        memory.store_end_time(self.t);
    }
}

impl<'b> Integrator<'_, 'b> {
    fn end_if_done(&self) {
        self.shell.end_if(self.t.eq(self.shell.memory.end()), Status::Ok);
    }

    /// Moves the member to the end of an accepted step.
    fn advance(&self, step: &Step<'b>, attempt: &Attempt<'b>) {
        self.t.set(step.end);
        self.y.copy_from(&attempt.y);
        self.stepper.advance(attempt);
    }

    /// Follows an accepted step as far as events allow.
    fn observe(&self, step: &Step<'b>, attempt: &Attempt<'b>) {
        let (system, b, observed) = (self.system, self.system.b, &self.routines.observed);
        let dense = self.stepper.dense(step, attempt);
        let scan = Scan::new(system, observed, step, &dense);
        let firing = self.events.begin(&scan);
        let is_cut = scan.run(
            |sample| firing.crossings(sample),
            |interval| {
                self.summaries.add(interval, step.h);
                firing.record(step, interval, self.shell)
            },
        );
        let reached = step.time(scan.theta);
        if let Some(saves) = &self.saves {
            saves.save_before(step, &dense, is_cut.select(saves.just_before(step, reached), step.end));
        }
        b.when(!is_cut, || self.advance(step, attempt));
        b.when(is_cut, || {
            let at = (reached, &self.y);
            self.t.set(reached);
            self.y.fill(|state| dense.at(scan.theta, state)[0]);
            firing.act(reached, &self.y, self.shell);
            let (rates, direction) = (self.stepper.restart(at), self.system.memory.direction());
            let forwards = system.vector(|state| rates.get(state) * direction);
            firing.settle(&Sample::of(system, observed, at, (direction, &forwards)));
            self.control.interrupted(step, scan.theta);
        });
    }
}
