//! Integrating ordinary differential equations: a stepper, its step-size control and the observers.

use std::rc::Rc;

use clotilla_codegen::ir::{Array, Builder, Op, Program, Type, Value};
use clotilla_models::Cause;

use super::SolverOptions;
use super::chance::{Gillespie, Sde};
use super::constraints::{Constraints, Newton};
use super::control::{Adaptive, Control, Fixed};
use super::events::{Hooks, Marks, MemberEvents, Search};
use super::gradients::{Approach, Arrival, Gradients, JumpHooks, MemberGradients};
use super::groups::{CONSTRAINT_WEIGHTS, INFUSION, INFUSION_SLOPES, RIGHT_SIDE_HELD, SCANNED_HELD};
use super::next_time::NextTime;
use super::observers::{Saves, Scan, Scanned, Watched, Written};
use super::right_side::RightSide;
use super::routines::Routines;
use super::shell::{Shell, Simulation};
use super::steppers::{Attempt, Dense, Step, Stepper};
use super::switches::Schedule;
use super::system::System;
use super::timetable::{Due, Timetable};
use crate::Status;
use crate::layout::Layout;

/// The length of a segment between two switches is uncertain by about 1% if it is this many roundings.
const UNRESOLVED_ROUNDINGS: f64 = 64.0;
/// A member fails if a state changes by this many tolerances in such a segment.
const UNRESOLVED_CHANGE: f64 = 100.0;
/// After a trigger, the next step is shortened as if this many times as much of the last one had been used.
/// Among many triggers, the time to the next one varies widely, and a step that falls short of it is wasted.
const TRIGGER_SPACING: f64 = 4.0;
/// Coasting ends this many resolutions of the time before anything is due, so that no rounding takes it too far.
const COASTING_MARGIN: f64 = 4.0;

struct Integrator<'a, 'b> {
    shell: &'a Shell<'b>,
    system: &'a System<'b>,
    routines: &'a Routines,
    stepper: Box<dyn Stepper<'b> + 'a>,
    control: Box<dyn Control<'b> + 'a>,
    /// Under `ssa`, the stepper and the control, whose steps lead to the firings of reactions.
    gillespie: Option<Rc<Gillespie<'a, 'b>>>,
    /// Whether anything must see each step, or each reaction.
    is_observed: bool,
    /// The right side's switches in time.
    schedule: Option<&'a Schedule<'a, 'b>>,
    /// Its doses and timed events.
    timetable: Option<&'a Timetable<'a, 'b>>,
    newton: Option<Newton<'a, 'b>>,
    scan: Option<Scan<'a, 'b>>,
    events: Option<MemberEvents<'a, 'b>>,
    gradients: Option<MemberGradients<'a, 'b>>,
    saves: Option<Saves<'a, 'b>>,
    written: Written<'a, 'b>,
    /// Whether its accepted steps are searched, for switches, events or summaries.
    is_followed: bool,
    /// Whether the member waits to take what is due in its timetable. None if it does that within its steps, as it
    /// must where other things happen at their ends.
    waiting: Option<Value<'b>>,
    /// The time that the member has reached.
    t: Value<'b>,
    /// The states at `t`.
    y: Array<'b>,
}

/// Writes the program that integrates one member.
pub(super) fn program<'b>(
    b: &'b Builder,
    layout: &'b Layout,
    options: &'b SolverOptions,
    routines: &'b Routines,
) -> Program {
    let is_metered = routines.timed.is_some()
        || routines.watched.is_some()
        || routines.timetable.is_some()
        || routines.events.is_some()
        || routines.constraints.is_some()
        || options.method.is_stochastic();
    let shell = &Shell::new(b, layout, is_metered.then(|| routines.attempt_operations()));
    let (system, checkpoint) =
        (&System::new(shell, &options.varied, routines.has_looped_events()), &shell.checkpoint);
    let schedule = routines.timed.as_ref().map(|timed| Schedule::new(shell, system, timed));
    let scanned_held = checkpoint.array(Type::Real, routines.watched.as_ref().map_or(0, Watched::held));
    let mut held = vec![(SCANNED_HELD, &scanned_held)];
    held.extend(schedule.as_ref().map(|schedule| (RIGHT_SIDE_HELD, &schedule.held)));
    let timetable = routines.timetable.as_ref().map(|code| Timetable::new(shell, system, code));
    held.extend(timetable.as_ref().map(|timetable| (INFUSION, &timetable.infusions)));
    held.extend(timetable.as_ref().map(|timetable| (INFUSION_SLOPES, &timetable.infusion_slopes)));
    let weights = b.variables(Type::Real, routines.constraints.as_ref().map_or(0, Constraints::held));
    held.extend((!weights.is_empty()).then_some((CONSTRAINT_WEIGHTS, &weights)));
    let segment = schedule.as_ref().filter(|_| routines.may_be_undefined);
    let right_side = &RightSide::new(system, &routines.rates, &held, segment);
    let is_observed =
        routines.watched.is_some() || routines.events.as_ref().is_some_and(|it| it.has_conditions());
    let gillespie =
        routines.network.as_ref().map(|it| Gillespie::new(shell, (system, &held), it, is_observed));
    let has_delays = routines.events.as_ref().is_some_and(|plan| plan.has_delays());
    let grid = || Fixed::new(shell, timetable.is_some() || has_delays || schedule.is_some());
    let (stepper, control): (Box<dyn Stepper<'b>>, Box<dyn Control<'b>>) = if let Some(gillespie) = &gillespie
    {
        (Box::new(gillespie.clone()), Box::new(gillespie.clone()))
    } else if let Some(diffusion) = &routines.diffusion {
        let (grid, has_crossings) =
            (grid(), options.events.iter().any(|it| matches!(it.cause, Cause::When(_))));
        let method = (diffusion, routines.attempt_operations());
        (Box::new(Sde::new(shell, method, right_side, grid, has_crossings)), Box::new(grid))
    } else {
        let stepper = routines.scheme.stepper(right_side, checkpoint);
        let origins = routines.gradients.as_ref().map_or(&[][..], |it| &it.origins);
        let control: Box<dyn Control<'b>> = match options.has_fixed_step {
            true => Box::new(grid()),
            false => Box::new(Adaptive::new(shell, stepper.error_order(), options.has_max_dt, origins)),
        };
        (stepper, control)
    };
    let has_fixed_ends = options.has_fixed_step || gillespie.is_some();
    let written = Written { system, states: &routines.written, values: routines.values.as_ref() };
    let has_relations = routines.events.as_ref().is_some_and(|plan| plan.relation_count() > 0);
    let is_followed = routines.watched.is_some() || has_relations;
    let has_jumps = routines.gradients.as_ref().is_some_and(Gradients::have_jumps);
    let may_wait = timetable.is_some()
        && schedule.is_none()
        && !(is_followed || has_delays || has_jumps || gillespie.is_some())
        && b.form.parts == 1;
    shell.run(&Integrator {
        shell,
        system,
        routines,
        stepper,
        control,
        schedule: schedule.as_ref(),
        timetable: timetable.as_ref(),
        newton: routines.constraints.as_ref().map(|it| Newton::new(shell, it, right_side, &weights)),
        scan: routines
            .watched
            .as_ref()
            .map(|watched| Scan::new(shell, system, watched, &held, has_fixed_ends)),
        events: routines.events.as_ref().map(|plan| MemberEvents::new(shell, system, plan, !has_fixed_ends)),
        gradients: routines
            .gradients
            .as_ref()
            .map(|it| MemberGradients::new(shell, system, it, timetable.as_ref())),
        saves: Saves::new(shell, written, options, routines.loss.as_ref()),
        written,
        is_followed,
        waiting: may_wait.then(|| b.variable(b.mask(false))),
        t: checkpoint.variable(shell.memory.start()),
        y: gillespie.as_ref().map_or_else(|| checkpoint.vector(system.states()), |it| it.y.clone()),
        gillespie,
        is_observed,
    })
}

impl<'b> Simulation<'b> for Integrator<'_, 'b> {
    fn start(&self) {
        self.system.initialize(&self.routines.initial, &self.y);
        self.shell.end_if(!self.y.is_finite(), Status::NotFinite);
        if !self.system.discrete.is_empty() {
            self.system.initialize(&self.routines.initial_discrete, &self.system.discrete);
        }
        self.schedule.into_iter().for_each(Schedule::advance);
        self.scan.iter().for_each(Scan::enter);
        self.events.iter().for_each(MemberEvents::start);
        let due = self.timetable.map(Timetable::start);
        self.gradients.iter().for_each(MemberGradients::start);
        if self.events.is_some() || due.is_some() || self.newton.is_some() || self.follows_switches() {
            self.shell.b.when(self.shell.is_running(), || {
                let arrival = self.arrive(None);
                self.jump(due.as_ref().map(|due| (self.shell.b.mask(true), due)), None, true, arrival)
            });
        }
        self.end_if_done();
        for scan in self.scan.iter() {
            scan.choose_branches((self.t, &self.y));
            scan.start((self.t, &self.y));
        }
        let rates = self.restart();
        self.shell.end_if(!rates.is_finite(), Status::NotFinite);
        self.control.start(&self.y, &rates);
    }

    fn attempt(&self) {
        self.coast();
        let (b, t, span_end) = (self.shell.b, self.t.snapshot(), self.shell.memory.end());
        let stop = self.schedule.map_or(span_end, Schedule::stop);
        let end = self.control.end(t, self.next_times().fold(stop, |stop, next| next.stop(stop)));
        let ends_at_switch = self.schedule.map_or(b.mask(false), |_| end.eq(stop) & end.ne(span_end));
        let step = Step { t, end, h: end - t, y: self.y.clone() };
        self.newton.iter().for_each(|newton| newton.weigh((t, &self.y)));
        let mut attempt = self.stepper.attempt(&step);
        b.when(
            self.control.judge(&step, &attempt, ends_at_switch | self.is_due(end) | self.is_firing_due(end)),
            || {
                self.stepper.accept(&step, &mut attempt);
                self.schedule
                    .into_iter()
                    .for_each(|schedule| self.check_resolved(schedule, &step, &attempt, ends_at_switch));
                if self.is_followed {
                    self.follow(&step, &attempt, ends_at_switch);
                } else {
                    self.finish(&step, &attempt, ends_at_switch);
                }
                self.control.reached(&step, self.t);
                self.gillespie.is_none().then(|| self.shell.count_step());
                self.end_if_done();
            },
        );
    }

    fn waiting(&self) -> Option<Value<'b>> {
        self.waiting
    }

    fn catch_up(&self) {
        let no = self.shell.b.mask(false);
        self.waiting.into_iter().for_each(|waiting| waiting.set(no));
        self.resume(no, no, None, None);
        self.end_if_done();
    }

    fn store_results(&self) {
        let (memory, end) = (self.shell.memory, (self.t, &self.y));
        let values = self.written.values(end);
        let store = |column, value| memory.store_at(memory.layout.end_states, column, value);
        self.written.each(&self.y, |state| self.y.get(state), &values, store);
        self.scan.iter().for_each(|scan| scan.store(end));
        self.gradients.iter().zip(&self.scan).for_each(|(gradients, scan)| gradients.store(scan, end));
        self.events.iter().for_each(MemberEvents::store);
        self.saves.iter().for_each(|saves| saves.finish(end, &values));
        memory.store_end_time(self.t);
    }
}

impl<'b> Integrator<'_, 'b> {
    fn end_if_done(&self) {
        let is_done = self.t.eq(self.shell.memory.end());
        self.shell.end_if(self.waiting.map_or(is_done, |waiting| is_done & !waiting), Status::Ok);
    }

    /// Lets a stochastic stepper take the steps that nothing needs to see.
    fn coast(&self) {
        if self.routines.scheme.is_stochastic() && !self.is_observed {
            let stop = self.schedule.map_or(self.shell.memory.end(), Schedule::stop);
            let stop = self.next_times().fold(stop, |stop, next| next.stop(stop));
            let next = self.saves.as_ref().map_or(stop, |saves| saves.next_time().min(stop));
            self.stepper
                .coast((self.t, &self.y), self.shell.memory.resolution(next).mul_add(-COASTING_MARGIN, next));
        }
    }

    /// Whether a reaction must fire at the member's time.
    fn is_reaction_due(&self) -> Value<'b> {
        self.gillespie.as_ref().map_or(self.shell.b.mask(false), |gillespie| gillespie.is_due(self.t))
    }

    /// Prepares the stepper at a point that no step has led to, and gives the states' derivatives there.
    fn restart(&self) -> Array<'b> {
        let rates = self.stepper.restart((self.t, &self.y));
        self.newton.as_ref().map(|newton| newton.derivatives(&rates)).unwrap_or(rates)
    }

    /// Fails a member whose pulse is so short that rounding its ends changes what it delivers.
    fn check_resolved(
        &self,
        schedule: &Schedule<'_, 'b>,
        step: &Step<'b>,
        attempt: &Attempt<'b>,
        ends_at_switch: Value<'b>,
    ) {
        let (b, memory) = (self.shell.b, self.shell.memory);
        let is_short =
            (step.end - schedule.start).abs().le(step.t.abs() * (UNRESOLVED_ROUNDINGS * b.float.epsilon()));
        b.when(ends_at_switch & is_short & schedule.start.ne(memory.start()), || {
            let matters = self.y.any(|state| {
                let (before, after) = (step.y.get(state), attempt.y.get(state));
                (after - before)
                    .abs()
                    .gt(memory.tolerance(state, before.apply(Op::MaxAbs, &[after])) * UNRESOLVED_CHANGE)
            });
            self.shell.end_if(matters, Status::StepTooSmall);
        });
    }

    /// Moves the member to the end of an accepted step.
    fn advance(&self, step: &Step<'b>, attempt: &Attempt<'b>) {
        self.t.set(step.end);
        self.gillespie.is_none().then(|| self.y.copy_from(&attempt.y));
        self.stepper.advance(attempt);
    }

    /// Whether gradients must see every switch of the right side.
    fn follows_switches(&self) -> bool {
        self.gradients.as_ref().is_some_and(MemberGradients::follow_switches)
    }

    /// Lets gradients look at the member's point before anything happens there, if jumps can move. Without
    /// an `approach`, it is the start.
    fn arrive(&self, approach: Option<&Approach<'_, 'b>>) -> Option<Arrival<'_, 'b>> {
        let (at, gradients) = ((self.t, &self.y), self.gradients.as_ref()?);
        if approach.is_none() && self.routines.gradients.as_ref().is_some_and(Gradients::have_jumps) {
            self.newton.iter().for_each(|newton| newton.start(at));
        }
        gradients.arrive(at, approach)
    }

    /// Runs [`act`](Self::act), and carries any sensitivities through it.
    fn jump(
        &self,
        due: Option<(Value<'b>, &Due<'b>)>,
        scanned: Option<&Scanned<'b>>,
        is_start: bool,
        arrival: Option<Arrival<'_, 'b>>,
    ) {
        let (at, Some(gradients)) = ((self.t, &self.y), &self.gradients) else {
            let give = || self.timetable.iter().zip(due).for_each(|(it, (_, due))| it.give(due, &self.y));
            return self.act(due, scanned, is_start, JumpHooks { give: &give, retime: None });
        };
        gradients
            .jump(at, arrival.as_ref(), due.map(|(_, due)| due), |it| self.act(due, scanned, is_start, it));
        // The sensitivities of algebraic states were last solved for at the moving time.
        for newton in self.newton.iter().filter(|_| arrival.is_some()) {
            self.shell.b.when(self.shell.is_running(), || {
                self.schedule.into_iter().for_each(|schedule| schedule.refresh(self.t));
                newton.restore(at);
            });
        }
    }

    /// Does all that happens at the member's time. This is the only place where states and discrete values
    /// jump. `due` has whether anything in the timetable is due, and what. `scanned` led there, unless
    /// nothing is scanned or it `is_start`.
    fn act(
        &self,
        due: Option<(Value<'b>, &Due<'b>)>,
        scanned: Option<&Scanned<'b>>,
        is_start: bool,
        JumpHooks { give, retime }: JumpHooks<'_, 'b>,
    ) {
        let (b, at, timetable) = (self.shell.b, (self.t, &self.y), self.timetable.zip(due));
        let doses = timetable.filter(|(timetable, _)| !timetable.infusions.is_empty());
        // Triggers see the firing of a reaction as they see a dose.
        let reactions = self.gillespie.as_ref().filter(|_| self.is_observed && !is_start);
        let is_jump_due = [doses.map(|(_, (is_due, _))| is_due), reactions.map(|_| self.is_reaction_due())];
        let give = || {
            doses.is_some().then(give);
            reactions.into_iter().for_each(|gillespie| b.when(self.is_reaction_due(), || gillespie.fire()));
        };
        let constrain = || {
            self.events.iter().zip(self.schedule).for_each(|(_, schedule)| schedule.refresh(self.t));
            self.newton
                .iter()
                .for_each(|newton| if is_start { newton.start(at) } else { newton.restore(at) });
        };
        let crossing = Vec::from_iter(0..scanned.map_or(0, |scanned| scanned.came_from.len()));
        let timed = timetable.map(|(timetable, (_, due))| timetable.timed_events(due));
        let hooks = Hooks {
            crossed: scanned.map(|scanned| Marks { flags: &scanned.came_from, entries: &crossing }),
            timed: timed
                .filter(|(_, entries)| !entries.is_empty())
                .map(|(flags, entries)| Marks { flags, entries }),
            doses: is_jump_due.into_iter().flatten().reduce(|a, b| a | b).map(|is_due| (is_due, &give as _)),
            on_firing: &|| self.gillespie.iter().for_each(|gillespie| gillespie.disturb()),
            constrain: self.newton.as_ref().map(|_| &constrain as _),
            choose_branches: &|| {
                self.scan.as_ref().map_or_else(|| b.list(&[]), |scan| scan.choose_branches(at))
            },
            retime,
        };
        let Some(events) = &self.events else { return hooks.without_events(b) };
        events.act(at, &hooks, is_start);
        self.schedule.into_iter().for_each(|schedule| schedule.refresh(self.t));
        self.scan.iter().for_each(|scan| scan.refresh(self.t));
        // The states may have been at rest, so the last step's length says nothing of what a timed `set`
        // begins.
        if let Some(Marks { flags, .. }) = hooks.timed.filter(|_| events.plan.has_timed_sets && !is_start) {
            b.when(flags.any(|clock| flags.get(clock).ne(0.0)), || self.control.switched());
        }
    }

    /// Goes on from the member's time, where a step has ended. If it `is_cut` or ends at anything else that
    /// changes the states or the equations, that is done, and the stepper restarts.
    fn resume(
        &self,
        is_cut: Value<'b>,
        is_at_switch: Value<'b>,
        scanned: Option<&Scanned<'b>>,
        approach: Option<&Approach<'_, 'b>>,
    ) {
        let (b, at, is_due) = (self.shell.b, (self.t, &self.y), self.is_due(self.t));
        let mut reacts = self.is_reaction_due();
        for gillespie in self.gillespie.iter() {
            b.when(is_due | is_at_switch, || gillespie.disturb());
            if !self.is_observed {
                b.when(reacts, || gillespie.fire());
                reacts = b.mask(false);
            }
        }
        // A general trigger such as `floor(t) >= 10` may become true at the very end, where no switch is
        // seen.
        let follows_end =
            self.scans_triggers() || self.gradients.as_ref().is_some_and(MemberGradients::follow_end);
        let is_at_end = self.t.eq(self.shell.memory.end()) & follows_end;
        let is_firing_due = self.is_firing_due(self.t);
        let jumps_at_switch = is_at_switch & (self.newton.is_some() || self.follows_switches());
        let may_jump = is_cut | is_due | reacts | is_firing_due | is_at_end | jumps_at_switch;
        b.when(may_jump | is_at_switch, || {
            b.when(is_at_switch, || {
                self.schedule.into_iter().for_each(Schedule::advance);
                self.control.switched();
            });
            // As after a timed `set`, the last step's length says nothing of what a delayed one begins.
            b.when(is_firing_due, || self.control.switched());
            self.events.iter().for_each(|events| events.clear_stalls(is_at_switch | is_due | is_firing_due));
            b.when(may_jump, || {
                let arrival = self.arrive(approach);
                let due = self.timetable.map(|timetable| timetable.advance(self.t, is_due));
                self.jump(due.as_ref().map(|due| (is_due, due)), scanned, false, arrival);
            });
            self.scan.iter().for_each(|scan| _ = scan.choose_branches(at));
            let rates = self.restart();
            // A reaction that takes a `when` across zero makes it fire, as the next step begins.
            b.when(!reacts, || {
                self.scan.iter().zip(scanned).for_each(|(scan, scanned)| scan.settle(scanned, at, &rates))
            });
            self.shell.refund_if(is_at_switch | is_due | scanned.map_or(b.mask(false), |it| it.is_at_switch));
        });
    }

    /// Whether a dose or a timed event is due at `t`.
    fn is_due(&self, t: Value<'b>) -> Value<'b> {
        self.timetable.map_or(self.shell.b.mask(false), |timetable| timetable.next.is_due(t))
    }

    /// Whether an event's delay is over at `t`.
    fn is_firing_due(&self, t: Value<'b>) -> Value<'b> {
        self.next_firing().map_or(self.shell.b.mask(false), |next| next.is_due(t))
    }

    fn next_firing(&self) -> Option<NextTime<'b>> {
        self.events.as_ref()?.next_firing()
    }

    /// The times that no step may pass, beside those of switches.
    fn next_times(&self) -> impl Iterator<Item = NextTime<'b>> {
        self.timetable.map(|timetable| timetable.next).into_iter().chain(self.next_firing())
    }

    /// Whether some triggers change only at the switches that the scan finds.
    fn scans_triggers(&self) -> bool {
        self.scan.is_some() && self.events.as_ref().is_some_and(|events| events.plan.has_general_triggers())
    }

    /// The time before which a step that gets as far as `t` saves.
    fn save_limit(&self, t: Value<'b>) -> Value<'b> {
        self.next_times().fold(t, |limit, next| next.save_limit(limit))
    }

    /// Takes an accepted step that nothing observes.
    fn finish(&self, step: &Step<'b>, attempt: &Attempt<'b>, ends_at_switch: Value<'b>) {
        let b = self.shell.b;
        if let Some(saves) = &self.saves {
            let limit = self.save_limit(step.end);
            b.when(saves.is_due(limit), || {
                saves.save_before(step, &self.stepper.dense(step, attempt), limit)
            });
        }
        self.advance(step, attempt);
        // An explicit method has overwritten its first stage, and here needs no dense output.
        let dense = || self.stepper.dense(step, attempt);
        let dense = self.routines.scheme.is_stiff().then_some(&dense as _);
        let approach = Approach { step, dense, theta: b.real(1.0) };
        match self.waiting {
            Some(waiting) => waiting.set(self.is_due(self.t)),
            None => self.resume(b.mask(false), ends_at_switch, None, Some(&approach)),
        }
    }

    /// Takes an accepted step as far as events and scanned switches allow.
    fn follow(&self, step: &Step<'b>, attempt: &Attempt<'b>, ends_at_switch: Value<'b>) {
        let (b, dense) = (self.shell.b, self.stepper.dense(step, attempt));
        let search = self.events.as_ref().and_then(|events| Search::run(events, step, &dense));
        let limit = search.as_ref().map(Search::limit);
        let scanned = self.scan.as_ref().map(|scan| scan.run(step, &dense, limit));
        let (theta, time, is_cut) = match (&scanned, limit) {
            (Some(scanned), _) => {
                (scanned.theta(), scanned.is_cut.select(scanned.time, step.end), scanned.is_cut)
            }
            (None, limit) => {
                let theta = limit.unwrap_or(b.real(1.0));
                (theta, step.time(theta), b.mask(false))
            }
        };
        let is_cut = search.as_ref().map_or(is_cut, |search| is_cut | search.has_limit());
        self.gradients.iter().zip(&self.scan).for_each(|(it, scan)| it.follow(scan, step, &dense, theta));
        search.iter().for_each(|search| search.arrive(theta, is_cut));
        if let Some(saves) = &self.saves {
            let mut limit = is_cut.select(saves.just_before(step, time), self.save_limit(step.end));
            if let Some(is_strict) = search.as_ref().and_then(|search| search.ends_step_strictly_at(theta)) {
                let is_alone =
                    scanned.as_ref().map_or(b.mask(true), |it| !(it.is_at_event | it.is_at_switch));
                limit = (is_strict & is_alone).select(self.save_limit(time), limit);
            }
            saves.save_before(step, &dense, limit);
        }
        b.when(!is_cut, || self.advance(step, attempt));
        b.when(is_cut, || {
            self.t.set(time);
            self.y.fill(|state| dense.at(theta, state)[0]);
            for scanned in scanned.iter() {
                b.when(scanned.is_at_event | scanned.is_too_long, || self.control.interrupted(step, theta));
            }
            let at_switch = (scanned.as_ref().filter(|_| self.scans_triggers()))
                .map(|scanned| scanned.is_at_switch & theta.gt(step.resolution(b) * 64.0));
            for may_fire in search.iter().map(|search| search.ends_step_at(theta)).chain(at_switch) {
                b.when(may_fire, || self.control.interrupted(step, theta * TRIGGER_SPACING));
            }
        });
        let approach = Approach { step, dense: Some(&|| Dense(dense.0.clone())), theta };
        self.resume(is_cut, ends_at_switch & self.t.eq(step.end), scanned.as_ref(), Some(&approach));
    }
}
