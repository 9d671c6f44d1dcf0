//! Following an accepted step, an interval at a time, until it ends or something cuts it short.

use clotilla_codegen::expr::Group;
use clotilla_codegen::ir::{Array, Type, Value};

use super::Watched;
use super::bounds::Enclosure;
use super::branches::Branches;
use super::events::{Arrival, Events};
use super::extremes::Extremes;
use super::integrals::Integrals;
use super::interval::Interval;
use super::locate::Targets;
use super::rebounds::Rebounds;
use super::sampler::{Path, Sampler};
use super::windows::Windows;
use crate::Status;
use crate::solver::groups::{OBSERVED_HELD, STATES, TIME};
use crate::solver::right_side::Point;
use crate::solver::shell::Shell;
use crate::solver::steppers::{Dense, Step};
use crate::solver::switches::Schedule;
use crate::solver::system::System;

/// The most intervals that are tried in a step. The rest of it is then left to the next step.
const MAX_INTERVALS: usize = 256;
/// A switch that ends a step within this share of it may be chattering.
const CHATTER_SHARE: f64 = 0.01;
/// About this many steps in a row that get nowhere, beside one for each switch, are `chatter`.
const CHATTER_STEPS: usize = 32;

/// What a member observes along its steps.
pub(crate) struct Scan<'a, 'b> {
    shell: &'a Shell<'b>,
    sampler: Sampler<'a, 'b>,
    /// The switches in time of the events and the summaries.
    schedule: Option<Schedule<'a, 'b>>,
    /// The values that the scanned switches hold.
    held: &'a Array<'b>,
    events: Events<'a, 'b>,
    rebounds: Option<Rebounds<'a, 'b>>,
    extremes: Extremes<'a, 'b>,
    integrals: Integrals<'a, 'b>,
    /// Whether a step can be taken again, shorter, and may need to be because it can be cut.
    can_retake: bool,
    /// The length in time of the next interval to try.
    reach: Value<'b>,
    /// This rises with each step that gets nowhere, and falls with each that is only cut short.
    chatter: Value<'b>,
}

/// Where the scan of a step ended, and why.
pub(crate) struct Scanned<'b> {
    interval: Interval<'b>,
    /// Fractions of the step that are closer than this cannot be told apart.
    resolution: Value<'b>,
    /// For each event that fired there, the side that it came from, and otherwise 0.
    pub(crate) came_from: Array<'b>,
    /// The time there, if the step is cut.
    pub(crate) time: Value<'b>,
    /// Whether the member must step on from there, and not from the step's own end.
    pub(crate) is_cut: Value<'b>,
    /// Whether an event acts there.
    pub(crate) is_at_event: Value<'b>,
    /// Whether the right side has a switch there.
    pub(crate) is_at_switch: Value<'b>,
    /// Whether nothing was covered, because the step must be taken again, shorter.
    pub(crate) is_too_long: Value<'b>,
    /// Whether the right side's switch came back before it was clear of the tolerances.
    is_chatter: Value<'b>,
}

impl<'b> Scanned<'b> {
    /// The fraction of the step that was covered.
    pub(crate) fn theta(&self) -> Value<'b> {
        self.interval.start
    }
}

/// The variables that pass from one interval of a step to the next.
struct Progress<'b> {
    /// Whether the branches have just been chosen, so that the functions must be sampled afresh.
    is_fresh: Value<'b>,
    /// How many intervals have been tried.
    count: Value<'b>,
    /// The fraction of the step at which a trigger ends it, or 1. None if there are no such triggers.
    limit: Option<Value<'b>>,
}

impl<'a, 'b> Scan<'a, 'b> {
    /// `held` has the group `SCANNED_HELD` first, and then any other that the right side holds.
    pub(crate) fn new(
        shell: &'a Shell<'b>,
        system: &'a System<'b>,
        watched: &'b Watched,
        held: &[(Group, &'a Array<'b>)],
        has_fixed_step: bool,
    ) -> Self {
        let schedule = watched.timed.as_ref().map(|timed| Schedule::new(shell, system, timed));
        let own = schedule.iter().map(|schedule| (OBSERVED_HELD, &schedule.held));
        let can_cut =
            watched.switches_right_side() || watched.definitions.events.iter().any(|event| event.ends_step);
        let ends = watched.window_ends().map(|ends| ends.of_member(system));
        let [extremes, integrals] = [&watched.definitions.extremes, &watched.definitions.integrals]
            .map(|summaries| Windows::new(system, ends.as_ref(), summaries));
        Self {
            shell,
            sampler: Sampler::new(system, watched, &Vec::from_iter(held.iter().copied().chain(own))),
            held: held[0].1,
            events: Events::new(shell, watched),
            rebounds: Rebounds::new(shell, watched),
            extremes: Extremes::new(shell, watched, extremes),
            integrals: Integrals::new(shell, watched, integrals),
            can_retake: can_cut && !has_fixed_step,
            reach: shell.checkpoint.variable(shell.b.real(f64::INFINITY)),
            chatter: shell.checkpoint.variable(shell.b.int(0)),
            schedule,
        }
    }

    /// The summaries' operands at a point.
    fn operands(&self, (t, y): Point<'_, 'b>) -> Array<'b> {
        let Sampler { system, watched, .. } = self.sampler;
        system.evaluate(&watched.live_operands, &[(TIME, &system.b.list(&[t])), (STATES, y)])
    }

    /// Enters a new member's first segment of time.
    pub(crate) fn enter(&self) {
        self.schedule.iter().for_each(Schedule::advance);
    }

    /// Starts to observe a new member, which is at this point after all that happens at the start.
    pub(crate) fn start(&self, at: Point<'_, 'b>) {
        self.events.start();
        self.rebounds.iter().for_each(Rebounds::clear);
        self.extremes.start(&self.operands(at));
        self.integrals.start();
    }

    /// Chooses the scanned switches' branches at a point that no scan has led to, and gives what they hold.
    pub(crate) fn choose_branches(&self, at: Point<'_, 'b>) -> Array<'b> {
        self.held.copy_from(&self.sampler.branches(at));
        self.held.clone()
    }

    /// Looks again for the next switch in time, after an event at the time `t`.
    pub(crate) fn refresh(&self, t: Value<'b>) {
        self.schedule.iter().for_each(|schedule| schedule.refresh(t));
    }

    /// Follows an accepted step, up to the fraction `limit` if a trigger ends it there.
    pub(crate) fn run(&self, step: &Step<'b>, dense: &Dense<'b>, limit: Option<Value<'b>>) -> Scanned<'b> {
        let (shell, b, watched) = (self.shell, self.shell.b, self.sampler.watched);
        let path = &Path::new(&self.sampler, step, dense);
        let branches = &Branches::new(path, watched, self.held);
        let [is_at_event, is_at_switch, is_too_long, is_chatter] =
            [(); 4].map(|()| b.variable(b.mask(false)));
        let mut scanned = Scanned {
            interval: Interval::new(b, watched.len()),
            resolution: path.resolution,
            came_from: b.variables(Type::Real, watched.definitions.events.len()),
            time: b.variable(step.t),
            is_cut: b.mask(false),
            is_at_event,
            is_at_switch,
            is_too_long,
            is_chatter,
        };
        if watched.len() == 0 {
            b.when(limit.map_or(b.mask(true), |limit| limit.eq(1.0)), || {
                self.try_whole_step(path, &scanned.interval)
            });
        }
        scanned.came_from.fill(|_| b.real(0.0));
        let is_fresh = if watched.len() > 0 { b.variable(b.mask(true)) } else { b.mask(false) };
        let progress = Progress { is_fresh, count: b.variable(b.int(0)), limit };
        let limit = limit.unwrap_or(b.real(1.0));
        let is_halted = || is_at_event | is_at_switch | is_too_long | !shell.is_running();
        b.repeat(
            MAX_INTERVALS + 8,
            || is_fresh | (scanned.theta().lt(limit) & !is_halted() & progress.count.lt(MAX_INTERVALS)),
            || self.try_interval(path, branches, &scanned, &progress),
        );
        scanned.is_cut = is_halted() | scanned.theta().lt(1.0);
        if watched.definitions.events.is_empty() {
            b.when(scanned.is_cut, || scanned.time.set(step.time(scanned.theta())));
        }

        if watched.switches_right_side() || !watched.definitions.events.is_empty() {
            let is_instant = (is_at_event | is_at_switch)
                & scanned.theta().le(path.resolution * 16.0)
                & scanned.theta().lt(1.0);
            let gets_nowhere = is_instant | (is_chatter & scanned.theta().lt(CHATTER_SHARE));
            let if_cut = gets_nowhere.select(self.chatter + 2, (self.chatter - 1).max(0));
            self.chatter.set(scanned.is_cut.select(if_cut, 0));
            shell.end_if(self.chatter.gt(2 * (CHATTER_STEPS + watched.len())), Status::Chatter);
        }
        scanned
    }

    /// Where only integrals are observed, most steps are one interval. This takes in such a step at a fraction
    /// of a search's cost, and moves the start of `interval` to its end.
    fn try_whole_step(&self, path: &Path<'_, 'b>, interval: &Interval<'b>) {
        let (b, direction) = (self.shell.b, self.shell.memory.direction());
        let ends_before = |schedule: &Schedule<'_, 'b>| ((schedule.end - path.step.end) * direction).gt(0.0);
        b.when(
            self.reach.eq(f64::INFINITY) & self.schedule.as_ref().map_or(b.mask(true), ends_before),
            || {
                interval.start.set((!self.integrals.try_add(path, &Interval::whole(b))).as_real());
            },
        );
    }

    /// Takes in the next interval, or finds that it must be shorter.
    fn try_interval(
        &self,
        path: &Path<'_, 'b>,
        branches: &Branches<'_, 'b>,
        scanned: &Scanned<'b>,
        progress: &Progress<'b>,
    ) {
        let (shell, b, watched) = (self.shell, self.shell.b, self.sampler.watched);
        let (interval, step, is_instant) = (&scanned.interval, path.step, progress.is_fresh.snapshot());
        // The fraction of the step at which the events and summaries have their next switch in time.
        let timed_switch =
            self.schedule.as_ref().map(|schedule| ((schedule.end - step.t) / step.h).max(interval.start));
        let length = step.h.abs();
        let limit = (interval.start + (self.reach * path.per_time).max_number(path.resolution * 2.0))
            .min_number(progress.limit.unwrap_or(b.real(1.0)));
        interval
            .end
            .set(is_instant.select(interval.start, timed_switch.map_or(limit, |switch| switch.min(limit))));
        if watched.len() > 0 {
            interval.at_end.0.copy_from(&path.sample(interval.end).0);
        }

        let [must_halve, is_located] = [(); 2].map(|()| b.variable(b.mask(false)));
        b.when(!is_instant, || {
            let tried = interval.width();
            if watched.len() > 0 {
                let (enclosure, targets) = (
                    Enclosure::new(b, path.enclosure(interval.start, interval.end), interval),
                    Targets::new(b, watched),
                );
                let may_hide = self.events.inspect(interval, &enclosure, &targets)
                    | branches.inspect(interval, &enclosure, &targets)
                    | self.extremes.inspect(path, interval, &enclosure, &targets);
                must_halve.set(may_hide & tried.gt(path.resolution * 4.0));
                is_located.set(!must_halve & targets.any());
                b.when(is_located, || targets.locate(shell, path, interval));
            }
            if self.can_retake {
                // Only the first interval is checked, since nothing has been observed before it.
                let is_early = interval.end.lt(0.25) & interval.end.gt(path.resolution * 64.0);
                b.when(!must_halve & interval.start.eq(0.0) & is_early, || {
                    scanned.is_too_long.set(path.is_too_long_for(interval.end));
                    must_halve.set(scanned.is_too_long);
                });
            }
            b.when(!must_halve, || must_halve.set(self.integrals.try_add(path, interval)));
            let doubled = tried.lt(1.0).select((tried * length * 2.0).max_number(self.reach), f64::INFINITY);
            self.reach.set(must_halve.select(interval.width() * length * 0.5, doubled));
            b.when(!must_halve, || {
                self.events.check_defined(interval);
                b.when(interval.width().gt(0.0), || self.extremes.add(path, interval));
            });
        });
        b.when(!must_halve, || {
            let is_timed = timed_switch.map_or(b.mask(false), |switch| interval.end.ge(switch));
            let is_switch =
                is_timed | (!is_instant & branches.have_changed(interval, is_located | interval.end.eq(1.0)));
            let (time, is_inside) =
                (step.time(interval.end), interval.width().gt(0.0) & interval.end.lt(1.0));
            let time = self
                .schedule
                .as_ref()
                .map_or(time, |schedule| (is_timed & is_inside).select(schedule.end, time));
            if !watched.definitions.events.is_empty() {
                scanned.time.set(is_instant.select(scanned.time, time));
            }
            if watched.len() > 0 {
                interval.noise.copy_from(&path.noise(interval.end));
                let arrival = Arrival {
                    time: scanned.time,
                    is_instant,
                    is_jump: is_instant & progress.count.gt(0),
                    is_last_chance: is_switch
                        | scanned.time.eq(shell.memory.end())
                        | progress
                            .limit
                            .map_or(b.mask(false), |limit| interval.end.ge(limit) & limit.lt(1.0)),
                    is_at_span_start: step.t.eq(shell.memory.start())
                        & interval.end.le(path.resolution * 16.0),
                };
                scanned
                    .is_at_event
                    .set(scanned.is_at_event | self.events.arrive(interval, &arrival, &scanned.came_from));
                progress.is_fresh.set(is_switch);
                self.rebounds.iter().for_each(|rebounds| rebounds.arrive(interval, is_switch));
            }
            self.schedule.iter().for_each(|schedule| b.when(is_timed, || schedule.advance()));
            b.when(is_switch & !watched.switches.is_empty(), || {
                let update = branches.update(interval);
                scanned.is_at_switch.set(scanned.is_at_switch | update.ends_step);
                scanned.is_chatter.set(scanned.is_chatter | update.is_chatter);
            });
            interval.start.set(interval.end);
            interval.at_start.0.copy_from(&interval.at_end.0);
        });
        progress.count.set(progress.count + 1);
        b.when(progress.count.gt(1 + watched.len().min(1)), || shell.charge(watched.interval_operations()));
    }

    /// Finds the events' sides again after a step was cut, from the states and their new `rates`.
    pub(crate) fn settle(&self, scanned: &Scanned<'b>, at: Point<'_, 'b>, rates: &Array<'b>) {
        let Sampler { system, watched, .. } = self.sampler;
        if !watched.definitions.events.is_empty() || self.rebounds.is_some() {
            let direction = system.memory.direction();
            let now =
                self.sampler.sample(at, (direction, &system.vector(|state| rates.get(state) * direction)));
            self.events.settle(&scanned.interval, &now, &scanned.came_from);
            self.rebounds
                .iter()
                .for_each(|it| it.settle(&scanned.interval, scanned.resolution, &now, self.held));
        }
    }

    /// For each term of the extremes, its value at its highest point so far, and the time of that point.
    pub(crate) fn highest(&self) -> [Array<'b>; 2] {
        self.extremes.peaks()
    }

    /// The mean so far of each integrand.
    pub(crate) fn means(&self) -> &Array<'b> {
        &self.integrals.means
    }

    /// Stores the summaries and the events of a member that ended at this point.
    pub(crate) fn store(&self, at: Point<'_, 'b>) {
        let operands = self.operands(at);
        self.extremes.store(at.0, &operands);
        self.integrals.store(at.0, &operands, self.sampler.watched.extremes.len());
        self.events.store();
    }
}
