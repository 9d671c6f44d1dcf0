//! A member's way from one time of its timetable to the next.
//!
//! Within this file, times are multiplied by the direction of integration, so that they always rise.

use clotilla_codegen::ir::{Array, Builder, Type, Value};

use super::plan::TimetableCode;
use super::series::{Series, add};
use super::slopes::{DueSlopes, Infusions};
use super::tracks::{Tracks, Visit};
use crate::Status;
use crate::solver::next_time::NextTime;
use crate::solver::shell::Shell;
use crate::solver::system::System;

/// A member's doses and timed events.
pub(crate) struct Timetable<'a, 'b> {
    shell: &'a Shell<'b>,
    code: &'b TimetableCode,
    tracks: Vec<Tracks<'a, 'b>>,
    /// All times up to this one have been taken.
    passed: Value<'b>,
    /// The first time that has not been taken. There the member must [`advance`](Self::advance).
    pub(crate) next: NextTime<'b>,
    /// For each state that can be dosed, the sum of the rates of its infusions.
    pub(crate) infusions: Array<'b>,
    /// The derivatives of those, by each name that the code is differentiated by.
    pub(crate) infusion_slopes: Array<'b>,
    /// For each such state, what its infusions missed by starting a rounding late, or gained by starting early.
    /// That is made good only at the next time, since it could make an empty state negative.
    owed: Array<'b>,
}

/// What is to be done at one time.
pub(crate) struct Due<'b> {
    /// For each state that can be dosed, what it gains at once.
    boluses: Array<'b>,
    /// For each clock, a value that is not zero if its events fire.
    clocks: Array<'b>,
    /// For each name that the code is differentiated by.
    pub(crate) slopes: Vec<DueSlopes<'b>>,
}

impl<'b> Due<'b> {
    pub(crate) fn boluses(&self) -> &Array<'b> {
        &self.boluses
    }

    /// What is due, but for all boluses other than that at this int `place`.
    pub(crate) fn only_bolus(&self, b: &'b Builder, place: Value<'b>) -> Self {
        let boluses =
            b.map(self.boluses.len(), |at| at.broadcast().eq(place).select(self.boluses.get(at), 0.0));
        Self { boluses, clocks: self.clocks.clone(), slopes: Vec::new() }
    }

    /// For each name in turn, the derivative of the time of each state's boluses, of each clock, and last of the
    /// ends of infusions. Boluses into one state whose times move differently count by their amounts.
    pub(crate) fn shifts(&self, b: &'b Builder, direction: Value<'b>) -> Array<'b> {
        let (dosed, targets) = (self.boluses.len(), self.boluses.len() + self.clocks.len());
        let shifts = b.workspace(self.slopes.len() * (targets + 1));
        for (first, slopes) in (0..).step_by(targets + 1).zip(&self.slopes) {
            for (offset, totals) in [(0, &self.boluses), (dosed, &self.clocks)] {
                totals.each(|at| {
                    let mean = slopes.moments.get(at + offset) / totals.get(at) * direction;
                    shifts.set(at + (first + offset), totals.get(at).ne(0.0).select(mean, 0.0));
                });
            }
            shifts.set(first + targets, slopes.infusion_shift);
        }
        shifts
    }
}

/// The times that count as the one that a member is at.
struct Window<'b> {
    now: Value<'b>,
    /// Those after this one.
    after: Value<'b>,
    /// Those up to this one.
    until: Value<'b>,
    is_at_span_start: bool,
}

impl<'a, 'b> Timetable<'a, 'b> {
    pub(crate) fn new(shell: &'a Shell<'b>, system: &System<'b>, code: &'b TimetableCode) -> Self {
        let (passed, next) = (shell.checkpoint.variable(shell.b.real(0.0)), NextTime::new(shell));
        let [infusions, owed] = [(); 2].map(|()| shell.checkpoint.array(Type::Real, code.plan.dosed.len()));
        let records = code.plan.has_records.then(|| Tracks::records(shell));
        let tracks = Tracks::shared(shell, system, code).into_iter().chain(records).collect();
        let infusion_slopes = shell.checkpoint.array(Type::Real, code.names * infusions.len());
        Self { shell, code, tracks, passed, next, infusions, infusion_slopes, owed }
    }

    /// Prepares a new member, and gives what is due at the start of the span.
    pub(crate) fn start(&self) -> Due<'b> {
        let (b, memory) = (self.shell.b, self.shell.memory);
        self.tracks.iter().for_each(Tracks::start);
        self.owed.fill(|_| b.real(0.0));
        let margin = memory.resolution(memory.start()) + b.float.least_normal();
        self.passed.set(memory.start().mul_add(memory.direction(), -margin));
        self.take(memory.start(), b.mask(true), true)
    }

    /// Passes the member's time `t`, if anything `is_due` there, and gives what is. The infusions change, so
    /// the stepper must then restart.
    pub(crate) fn advance(&self, t: Value<'b>, is_due: Value<'b>) -> Due<'b> {
        self.take(t, is_due, false)
    }

    fn take(&self, t: Value<'b>, is_due: Value<'b>, is_at_span_start: bool) -> Due<'b> {
        let (b, now) = (self.shell.b, t * self.shell.memory.direction());
        let window =
            Window { now, after: self.passed.snapshot(), until: self.next.end_of(t), is_at_span_start };
        let [boluses, clocks] =
            [self.owed.len(), self.code.plan.clock_count()].map(|len| b.variables(Type::Real, len));
        boluses.copy_from(&self.owed);
        clocks.fill(|_| b.real(0.0));
        let slopes = (0..self.code.names).map(|_| DueSlopes::new(b, boluses.len(), clocks.len())).collect();
        let due = Due { boluses, clocks, slopes };
        b.when(is_due, || {
            [&self.owed, &self.infusions].into_iter().for_each(|sums| sums.fill(|_| b.real(0.0)));
            self.passed.set(window.until);
            self.next.directed.set(f64::INFINITY);
            for tracks in &self.tracks {
                tracks.advance(window.until, self.next.directed, |series| self.visit(series, &window, &due));
            }
            for (name, DueSlopes { rates, .. }) in due.slopes.iter().enumerate() {
                rates.each(|place| self.infusion_slopes.set(place + name * rates.len(), rates.get(place)));
            }
            self.shell.charge(self.code.visit_operations(b.is_unrolled()) + 4 * self.code.plan.tracks.len());
        });
        due
    }

    /// Adds to `due` and to the infusions what `series` has in `window`.
    fn visit(&self, series: &Series<'b>, window: &Window<'b>, due: &Due<'b>) -> Visit<'b> {
        let b = self.shell.b;
        let started = series.count_until(window.until, None);
        let last_start = series.time(started - 1.0);
        // A series that began before the span meets its start only to within the rounding of its own start.
        let slack = window.is_at_span_start.then(|| series.start.abs() * (2.0 * b.float.epsilon()));
        let starts =
            started.gt(0.0) & last_start.gt(slack.map_or(window.after, |slack| window.after - slack));
        let visit =
            Visit { next: b.variable(series.time_or_never(started)), is_infusing: b.variable(b.mask(false)) };
        let bolus = b.variable(starts.select(series.amount, 0.0));

        b.when(series.duration.gt(0.0) & !self.infusions.is_empty(), || {
            let ended = series.count_until(window.until, Some(series.duration));
            let (rate, start_of_last_ended) = (series.amount / series.duration, series.time(ended - 1.0));
            let ends = ended.gt(0.0) & (start_of_last_ended + series.duration).gt(window.after);
            visit.next.set((series.time_or_never(ended) + series.duration).min(visit.next));
            visit.is_infusing.set(started.gt(ended));
            // An infusion runs between rounded times, so its amount is made exact at both ends. One that is too
            // short for the precision stays a bolus.
            let rest = rate * (start_of_last_ended - window.now + series.duration);
            let rest = (ends & !window.is_at_span_start).select(rest, 0.0);
            bolus.set((starts & !visit.is_infusing).select(bolus, rest));
            for (sums, slopes) in due.slopes.iter().zip(&series.slopes) {
                let is_bolus = starts & !visit.is_infusing;
                let edges = [starts & !is_bolus, ends & !is_bolus & !window.is_at_span_start];
                sums.add_infusions(b, series, slopes, &Infusions { counts: [started, ended], edges });
            }
            b.when(visit.is_infusing, || {
                add(b, &self.infusions, series.target, rate * (started - ended));
                add(b, &self.owed, series.target, starts.select(rate * (window.now - last_start), 0.0));
            });
        });
        for (sums, slopes) in due.slopes.iter().zip(&series.slopes) {
            b.when(starts & !visit.is_infusing, || sums.add_bolus(b, series, slopes, started - 1.0));
        }
        b.when(bolus.ne(0.0), || {
            add(b, &due.boluses, series.target, bolus);
            add(b, &due.clocks, series.target - due.boluses.len() as f64, bolus);
        });
        self.shell.charge(self.code.visit_operations(b.is_unrolled()));
        visit
    }

    /// A value for each clock, which is not zero if it is `due`. Also gives the clock of each timed event,
    /// with families written out.
    pub(crate) fn timed_events<'d>(&self, due: &'d Due<'b>) -> (&'d Array<'b>, &'b [usize]) {
        (&due.clocks, &self.code.plan.clocks)
    }

    /// Adds the boluses that are `due` to the states `y` of a member that is still running.
    pub(crate) fn give(&self, due: &Due<'b>, y: &Array<'b>) {
        let dosed = &self.code.plan.dosed;
        self.shell.b.when(self.shell.is_running() & !dosed.is_empty(), || {
            let before = y.gather(dosed);
            let after = self.shell.b.map(dosed.len(), |place| before.get(place) + due.boluses.get(place));
            let are_finite = after.is_finite();
            self.shell.end_if(!are_finite, Status::NotFinite);
            self.shell.b.when(are_finite, || y.scatter(dosed, &after));
        });
    }
}
