//! Reading series from their tracks, and keeping a member's place in each.

use clotilla_codegen::ir::{Array, Type, Value};

use super::plan::{MAX_ROLLED_TRACKS, SeriesShape, TimetableCode};
use super::series::{Series, SeriesSlopes, nearest};
use crate::layout::{Buffer, SeriesPart};
use crate::solver::shell::Shell;
use crate::solver::system::System;

/// A loop over a track ends at the track's end, long before this many iterations.
const MAX_SERIES: usize = i32::MAX as usize;

/// About how many operations it takes to read and check a series.
const CHECK_OPERATIONS: usize = 60;

/// Some tracks from one source, with a member's place in each.
pub(super) struct Tracks<'a, 'b> {
    shell: &'a Shell<'b>,
    /// The sweep's own tracks have this. The two tracks of a member's records do not.
    shared: Option<Shared<'b>>,
    /// For each track, where its first series that is not over is.
    cursors: Array<'b>,
    /// For each track, when it next needs a visit. While an infusion runs that is always, so it is minus infinity.
    wake_times: Array<'b>,
    /// For each track, infinity if the member's starts are out of order, so that it must visit them all. It is
    /// otherwise minus infinity, and the array is empty if no start differs between members.
    horizons: Array<'b>,
}

/// How the sweep's own tracks give each member its values.
struct Shared<'b> {
    /// Each part that has a factor, with the member's value of its formula in each track. That is 0 if it has none.
    formulas: Vec<(SeriesPart, Array<'b>)>,
    /// The derivatives of those values, by each name that the code is differentiated by.
    slopes: Vec<Vec<(SeriesPart, Array<'b>)>>,
    /// For each track, a value that is not zero if it has any formula.
    varies: Array<'b>,
}

/// What a visit to a series found.
pub(super) struct Visit<'b> {
    /// When it next starts or ends a dose. It is infinite once the series is over.
    pub(super) next: Value<'b>,
    pub(super) is_infusing: Value<'b>,
}

impl<'a, 'b> Tracks<'a, 'b> {
    /// The sweep's own tracks, if it has any.
    pub(super) fn shared(shell: &'a Shell<'b>, system: &System<'b>, code: &TimetableCode) -> Option<Self> {
        let (b, shapes) = (shell.b, &code.plan.tracks);
        (!shapes.is_empty()).then(|| {
            let values = (code.formulas.outputs() > 0).then(|| system.evaluate(&code.formulas, &[]));
            let by_track = |part: SeriesPart, first: usize| {
                let formulas = shapes.iter().map(|shape| shape[part as usize]);
                let has_formula = b.flags(formulas.clone().map(|formula| formula.is_some()));
                let (values, numbers) =
                    (values.as_ref()?, Vec::from_iter(formulas.map(|it| first + it.unwrap_or_default())));
                let value =
                    |track| has_formula.get(track).select(values.get(b.column(&numbers, 0, track)), 0.0);
                Some((part, b.map(shapes.len(), value)))
            };
            let varies = b.flags(shapes.iter().map(|shape| *shape != SeriesShape::default()));
            let parts = |block: usize| {
                let first = block * code.plan.formulas.len();
                code.plan.scaled_parts().into_iter().filter_map(|part| by_track(part, first)).collect()
            };
            let shared = Shared {
                formulas: parts(0),
                slopes: (1..=code.names).map(parts).collect(),
                varies: b.map(shapes.len(), |track| varies.get(track).as_real()),
            };
            let may_be_unsorted = shapes.iter().any(|shape| shape[SeriesPart::Start as usize].is_some());
            Self::new(shell, Some(shared), shapes.len(), may_be_unsorted)
        })
    }

    /// The two tracks of a member's own records. One runs up from its column 0, and the other down from there.
    pub(super) fn records(shell: &'a Shell<'b>) -> Self {
        Self::new(shell, None, 2, false)
    }

    fn new(shell: &'a Shell<'b>, shared: Option<Shared<'b>>, count: usize, may_be_unsorted: bool) -> Self {
        Self {
            shell,
            shared,
            cursors: shell.checkpoint.array(Type::Int, count),
            wake_times: shell.checkpoint.array(Type::Real, count),
            horizons: shell.checkpoint.array(Type::Real, if may_be_unsorted { count } else { 0 }),
        }
    }

    /// The distance from one series of `track` to the next.
    fn stride(&self, track: Value<'b>) -> Value<'b> {
        let (b, size) = (self.shell.b, SeriesPart::COUNT as i32);
        match &self.shared {
            Some(shared) => b.int(size + shared.formulas.len() as i32),
            None => track.broadcast().eq(0).select(b.int(size), -size),
        }
    }

    /// The real that is `offset` places after the start of the series `at`.
    fn real(&self, at: Value<'b>, offset: usize) -> Value<'b> {
        let (b, at) = (self.shell.b, if offset == 0 { at } else { at + offset });
        if self.shared.is_some() { b.data(at) } else { b.load(Buffer::Records as usize, Type::Real, at) }
    }

    /// The member's value of a part of the series `at`, which is in `track`.
    fn part(&self, track: Value<'b>, at: Value<'b>, part: SeriesPart) -> Value<'b> {
        let offset = self.real(at, part as usize);
        let formulas = self.shared.as_ref().map_or(&[][..], |shared| &shared.formulas);
        formulas.iter().position(|&(other, _)| other == part).map_or(offset, |place| {
            self.real(at, SeriesPart::COUNT + place).mul_add(entry(&formulas[place].1, track), offset)
        })
    }

    /// The series `at`, whose `start` has been read, and its count before that is rounded.
    fn series(&self, track: Value<'b>, at: Value<'b>, start: Value<'b>) -> (Series<'b>, Value<'b>) {
        use SeriesPart::*;
        let [period, unrounded, amount, duration, target] =
            [Period, Count, Amount, Duration, Target].map(|part| self.part(track, at, part));
        let may_need_rounding =
            self.shared.iter().flat_map(|it| &it.formulas).any(|&(part, ..)| part == Count);
        let count = if may_need_rounding { nearest(unrounded) } else { unrounded };
        let slopes = self.shared.iter().flat_map(|shared| &shared.slopes).map(|formulas| {
            let [start, period, amount, duration] = [Start, Period, Amount, Duration].map(|part| {
                formulas
                    .iter()
                    .position(|&(other, _)| other == part)
                    .map_or(self.shell.b.real(0.0), |place| {
                        self.real(at, SeriesPart::COUNT + place) * entry(&formulas[place].1, track)
                    })
            });
            SeriesSlopes { start, period, amount, duration }
        });
        (Series { start, period, count, amount, duration, target, slopes: slopes.collect() }, unrounded)
    }

    /// Puts a new member at the beginning of each track, and checks the series that its parameters change.
    pub(super) fn start(&self) {
        let (b, memory) = (self.shell.b, self.shell.memory);
        self.wake_times.fill(|_| b.real(f64::NEG_INFINITY));
        self.horizons.fill(|_| b.real(f64::NEG_INFINITY));
        let Some(shared) = &self.shared else {
            return self.cursors.fill(|track| self.stride(track).min(0));
        };
        self.cursors.fill(|track| memory.word_at(memory.layout.tracks, track).broadcast());
        if !shared.formulas.is_empty() {
            self.each_track(|track| b.when(entry(&shared.varies, track).as_mask(), || self.check(track)));
        }
    }

    /// Runs `body` for each track. Even an unrolled program loops over a few, since a driver takes about a second
    /// to build each copy of a visit.
    fn each_track(&self, body: impl Fn(Value<'b>)) {
        let (b, count, is_unrolled) = (self.shell.b, self.cursors.len(), self.shell.b.is_unrolled());
        b.with_unrolling(is_unrolled && count > MAX_ROLLED_TRACKS, || {
            b.each_in_turn(0, count, |track| b.with_unrolling(is_unrolled, || body(track)));
        });
    }

    fn check(&self, track: Value<'b>) {
        let b = self.shell.b;
        let (at, previous) = (b.variable(entry(&self.cursors, track)), b.variable(b.real(f64::NEG_INFINITY)));
        let horizon = b.variable(previous);
        b.repeat(
            MAX_SERIES,
            || !self.real(at, SeriesPart::Start as usize).is_nan(),
            || {
                let (series, unrounded) = self.series(track, at, self.part(track, at, SeriesPart::Start));
                series.check(self.shell, unrounded);
                horizon.set(series.start.lt(previous).select(b.real(f64::INFINITY), horizon));
                previous.set(series.start);
                self.shell.charge(CHECK_OPERATIONS);
                at.set(at + self.stride(track));
            },
        );
        if !self.horizons.is_empty() {
            set_entry(&self.horizons, track, horizon);
        }
    }

    /// Visits each series that has begun by the time `passed`, and was not over at its last visit. It lowers the
    /// variable `next` to the first time that any series has after `passed`.
    pub(super) fn advance(
        &self,
        passed: Value<'b>,
        next: Value<'b>,
        visit: impl Fn(&Series<'b>) -> Visit<'b>,
    ) {
        let b = self.shell.b;
        self.each_track(|track| {
            let own_next = b.variable(entry(&self.wake_times, track));
            b.when(own_next.le(passed), || {
                let horizon =
                    if self.horizons.is_empty() { passed } else { entry(&self.horizons, track).max(passed) };
                let [at, cursor] = [(); 2].map(|()| b.variable(entry(&self.cursors, track)));
                let start = b.variable(self.part(track, at, SeriesPart::Start));
                let is_infusing = b.variable(b.mask(false));
                own_next.set(f64::INFINITY);
                b.repeat(
                    MAX_SERIES,
                    || start.le(horizon),
                    || {
                        let found = visit(&self.series(track, at, start).0);
                        own_next.set(found.next.min(own_next));
                        is_infusing.set(is_infusing | found.is_infusing);
                        let following = at + self.stride(track);
                        cursor.set((cursor.eq(at) & found.next.eq(f64::INFINITY)).select(following, cursor));
                        at.set(following);
                        start.set(self.part(track, at, SeriesPart::Start));
                    },
                );
                own_next.set(start.min(own_next));
                set_entry(&self.cursors, track, cursor);
                set_entry(&self.wake_times, track, is_infusing.select(b.real(f64::NEG_INFINITY), own_next));
            });
            next.set(own_next.min(next));
        });
    }
}

/// Whether `track` can be a subscript of `array`. Registers have only constant ones.
fn is_subscript(array: &Array<'_>, track: Value<'_>) -> bool {
    array.is_in_memory() || track.constant().is_some()
}

/// The entry of `array` for a track.
fn entry<'b>(array: &Array<'b>, track: Value<'b>) -> Value<'b> {
    if is_subscript(array, track) {
        return array.get(track);
    }
    let track = track.broadcast();
    (1..array.len()).fold(array.get(0), |found, place| track.eq(place).select(array.get(place), found))
}

fn set_entry<'b>(array: &Array<'b>, track: Value<'b>, value: Value<'b>) {
    if is_subscript(array, track) {
        return array.set(track, value);
    }
    let track = track.broadcast();
    array.fill(|place| track.eq(place.broadcast()).select(value, array.get(place)));
}
