//! A member's way from one time of its timetable to the next.
//!
//! Within this file, times are multiplied by the direction of integration, so that they always rise.

use clotilla_codegen::ir::{Array, Builder, Op, Type, Value};

use super::plan::{MAX_COMPARED_TARGETS, TimetableCode};
use super::series::Series;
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
        Self { shell, code, tracks, passed, next, infusions, owed }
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
        let due = Due { boluses, clocks };
        b.when(is_due, || {
            [&self.owed, &self.infusions].into_iter().for_each(|sums| sums.fill(|_| b.real(0.0)));
            self.passed.set(window.until);
            self.next.directed.set(f64::INFINITY);
            for tracks in &self.tracks {
                tracks.advance(window.until, self.next.directed, |series| self.visit(series, &window, &due));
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
            b.when(visit.is_infusing, || {
                add(b, &self.infusions, series.target, rate * (started - ended));
                add(b, &self.owed, series.target, starts.select(rate * (window.now - last_start), 0.0));
            });
        });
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

/// Adds `value` to the entry of `sums` whose number is the real `target`, if there is one.
fn add<'b>(b: &'b Builder, sums: &Array<'b>, target: Value<'b>, value: Value<'b>) {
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
