//! A member's whole run: it starts or resumes, takes steps, and leaves its results or its state.

use super::carried::Carried;
use super::control::{Adaptive, Control, Fixed};
use super::events::Events;
use super::explicit::Explicit;
use super::rosenbrock::Rosenbrock;
use super::saves::Saves;
use super::scan::{Sample, Scan};
use super::step::{Attempt, Step, Stepper};
use super::summaries::Summaries;
use super::system::System;
use super::{Form, Layout, Routines, STEP_UNIT, Scheme, data, word};
use crate::Status;
use crate::results::RUNNING;
use clotilla_codegen::ir::{Array, Builder, Op, Space, Type, Value};

struct Run<'a, 'b> {
    system: &'a System<'b>,
    routines: &'a Routines,
    stepper: Box<dyn Stepper<'b> + 'a>,
    control: Box<dyn Control<'b> + 'a>,
    events: Events<'a, 'b>,
    summaries: Summaries<'a, 'b>,
    saves: Option<Saves<'a, 'b>>,
    t: Value<'b>,
    y: Array<'b>,
    steps: Value<'b>,
    status: Value<'b>,
}

/// Returns how many columns of reals and of ints the program needs between launches.
pub(super) fn write<'b>(b: &'b Builder, layout: Layout, form: &Form, routines: &'b Routines) -> [usize; 2] {
    let (system, carried) = (&System::new(b, layout, &form.varied), &Carried::new(b));
    let rates = system.function(&routines.rates);
    let stepper: Box<dyn Stepper<'b>> = match &routines.scheme {
        Scheme::Explicit(tableau) => {
            Box::new(Explicit { system, rates, tableau, first: carried.array(layout.states) })
        }
        Scheme::Rosenbrock(linearisation) => Box::new(Rosenbrock::new(system, rates, linearisation)),
    };
    let control: Box<dyn Control<'b>> = if form.fixed_step {
        Box::new(Fixed::new(system, carried))
    } else {
        let jumps = b.workspace(routines.jumps.outputs());
        system.evaluate_into(&routines.jumps, (b.real(0.0), &jumps), &jumps);
        Box::new(Adaptive::new(system, carried, stepper.error_order(), routines.stops_at_corners, jumps))
    };
    let run = Run {
        system,
        routines,
        stepper,
        control,
        events: Events::new(system, &routines.observed, carried),
        summaries: Summaries::new(system, &routines.observed, carried),
        saves: form.saves.then(|| Saves::new(system, carried)),
        t: carried.variable(b.data(data::START)),
        y: carried.array(layout.states),
        steps: carried.variable(b.int(0)),
        status: b.variable(b.int(RUNNING)),
    };
    let attempts_left = carried.variable(b.word(word::MOST_ATTEMPTS).spread());

    let is_new = b.emit(Op::Resumed, Type::Index, &[]).spread().eq(0);
    b.when(is_new, || run.start());
    b.when(!is_new, || carried.load());
    let attempts_before = attempts_left.fixed();
    b.repeat(
        b.emit(Op::Budget, Type::Index, &[]),
        || run.is_running() & attempts_left.gt(0),
        || {
            run.turn();
            attempts_left.set(attempts_left - 1);
        },
    );
    run.end_if(attempts_left.eq(0), Status::MaxSteps);
    let mut scratch = [0; 2];
    b.when(run.is_running(), || scratch = carried.store());
    b.when(!run.is_running(), || run.store());
    b.report(run.status, attempts_before - attempts_left);
    scratch
}

impl<'b> Run<'_, 'b> {
    fn is_running(&self) -> Value<'b> {
        self.status.eq(RUNNING)
    }

    fn end_if(&self, condition: Value<'b>, status: Status) {
        self.status
            .set((condition & self.is_running()).select(self.system.b.int(status as i32), self.status));
    }

    fn end_if_done(&self) {
        self.end_if(self.t.eq(self.system.b.data(data::END)), Status::Ok);
    }

    fn start(&self) {
        let at = (self.t, &self.y);
        self.system.evaluate_into(&self.routines.initial, at, &self.y);
        self.end_if(!self.system.is_finite(&self.y), Status::NotFinite);
        self.end_if_done();
        let rates = self.stepper.restart(at);
        self.end_if(!self.system.is_finite(&rates), Status::NotFinite);
        self.control.start(&self.y, &rates);
    }

    /// One attempt at a step.
    fn turn(&self) {
        let (b, t) = (self.system.b, self.t.fixed());
        let end = self.control.end(t);
        let step = Step { t, end, h: end - t, y: self.y.clone() };
        let mut attempt = self.stepper.attempt(&step);
        b.when(self.control.judge(&step, &attempt, self.status), || {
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
            self.steps.set(self.steps + 1);
            self.end_if_done();
        });
    }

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
                firing.record(step, interval, self.status)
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
            firing.act(reached, &self.y, self.status);
            let (rates, direction) = (self.stepper.restart(at), b.data(data::DIRECTION));
            let forwards = system.vector(|state| rates.get(state) * direction);
            firing.settle(&Sample::of(system, observed, at, (direction, &forwards)));
            self.control.interrupted(step, scan.theta);
        });
    }

    fn store(&self) {
        let (b, layout, end) = (self.system.b, self.system.layout, (self.t, &self.y));
        b.store(Space::Result, 0, self.steps * STEP_UNIT + self.status);
        b.each(0, layout.states, |state| b.store(Space::Result, state, self.y.get(state)));
        self.summaries.store(end);
        self.events.store();
        self.saves.iter().for_each(|saves| saves.finish(end));
        b.store(Space::Result, b.word(word::SAVES) * layout.states + layout.saved(0), self.t);
    }
}
