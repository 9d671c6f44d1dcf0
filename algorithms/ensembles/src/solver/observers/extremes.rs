//! The summaries `min`, `max`, `argmin` and `argmax`. A minimum is kept as the maximum of the negated operand.

use clotilla_codegen::ir::{Array, Flags, Fold, Type, Value};

use super::Watched;
use super::bounds::Enclosure;
use super::interval::Interval;
use super::locate::Targets;
use super::peak_times::PeakTimes;
use super::sampler::Path;
use super::summaries::Reduction;
use super::windows::Windows;
use crate::solver::shell::Shell;

/// A peak is not looked for if it could beat the best so far by no more than this share of `rtol`.
const NEGLIGIBLE: f64 = 1.0 / 1024.0;

pub(super) struct Extremes<'a, 'b> {
    shell: &'a Shell<'b>,
    watched: &'b Watched,
    windows: Option<Windows<'b>>,
    /// The greatest value so far of each operand.
    best: Array<'b>,
    /// When each was reached. It is empty unless gradients need it.
    best_times: Array<'b>,
    /// Whether each operand's result is a time. Those come first.
    is_timed: Flags<'b>,
    times: PeakTimes<'a, 'b>,
}

impl<'a, 'b> Extremes<'a, 'b> {
    pub(super) fn new(shell: &'a Shell<'b>, watched: &'b Watched, windows: Option<Windows<'b>>) -> Self {
        let is_timed = watched.definitions.extremes.iter().map(|term| term.reduction.is_time());
        Self {
            shell,
            watched,
            windows,
            best: shell.checkpoint.array(Type::Real, watched.extremes.len()),
            best_times: shell
                .checkpoint
                .array(Type::Real, if watched.definitions.keeps_times { watched.extremes.len() } else { 0 }),
            times: PeakTimes::new(shell, watched.extremes.start, is_timed.clone().filter(|&it| it).count()),
            is_timed: shell.b.flags(is_timed),
        }
    }

    /// Starts from the `operands` at the start of the span.
    pub(super) fn start(&self, operands: &Array<'b>) {
        let b = self.shell.b;
        self.best.fill(|extreme| {
            let has_window = self.windows.as_ref().map_or(b.mask(false), |it| it.get(extreme).exists);
            has_window.select(b.real(f64::NEG_INFINITY), operands.get(extreme))
        });
        self.best_times.fill(|_| self.shell.memory.start());
        self.times.start(&self.best);
    }

    /// Each operand's value at the point that its summary would now take, and the time of that point.
    pub(super) fn peaks(&self) -> [Array<'b>; 2] {
        let b = self.shell.b;
        [(&self.best, &self.times.heights), (&self.best_times, &self.times.times)].map(|(all, timed)| {
            let merged = b.map(all.len(), |extreme| all.get(extreme));
            timed.each(|extreme| merged.set(extreme, timed.get(extreme)));
            merged
        })
    }

    /// For an operand, whether the point at the start of `interval` counts, and the point at its end.
    fn counted_ends(
        &self,
        path: &Path<'_, 'b>,
        interval: &Interval<'b>,
    ) -> impl Fn(Value<'b>) -> [Value<'b>; 2] {
        let windows =
            self.windows.as_ref().map(|it| (it, it.stretch(path.step, [interval.start, interval.end])));
        move |extreme| match &windows {
            Some((windows, stretch)) => windows.get(extreme).takes_ends(stretch),
            None => [self.shell.b.mask(true); 2],
        }
    }

    /// For an operand, the greatest value that its summary has so far or at an end of `interval`. Only a peak above
    /// that matters, however high it is for its own term.
    fn highest(&self, interval: &Interval<'b>) -> impl Fn(Value<'b>) -> Value<'b> {
        let (b, terms) = (self.shell.b, &self.watched.definitions.extremes);
        let own = move |extreme: Value<'b>| {
            let ends = [&interval.at_start, &interval.at_end]
                .map(|at| at.value(extreme + self.watched.extremes.start));
            ends.into_iter().fold(self.best.get(extreme), Value::max_or_nan)
        };
        // The place of each term's summary among those that have several terms, whose terms are in `groups`.
        let (mut places, mut groups) = (Vec::new(), Vec::new());
        for count in terms.chunk_by(|a, b| a.number == b.number).map(<[_]>::len) {
            let place = (count > 1).then_some(groups.len());
            groups.extend(place.map(|_| places.len()..places.len() + count));
            places.extend(std::iter::repeat_n(place, count));
        }
        let of_groups = b.workspace(groups.len());
        for (place, group) in groups.iter().enumerate() {
            let least = b.fold(group.len(), Fold::Min(f64::INFINITY), |least, term| {
                (-own(term + group.start)).min(least)
            });
            of_groups.set(place, -least);
        }
        let is_shared = b.flags(places.iter().map(Option::is_some));
        let places = Vec::from_iter(places.into_iter().map(Option::unwrap_or_default));
        move |extreme| match groups.len() {
            0 => own(extreme),
            _ => is_shared.get(extreme).select(of_groups.get(b.column(&places, 0, extreme)), own(extreme)),
        }
    }

    /// Sets the target of each operand that peaks in `interval`. Returns whether a peak could be hidden.
    pub(super) fn inspect(
        &self,
        path: &Path<'_, 'b>,
        interval: &Interval<'b>,
        enclosure: &Enclosure<'_, 'b>,
        targets: &Targets<'b>,
    ) -> Value<'b> {
        let (b, Interval { at_start, at_end, .. }) = (self.shell.b, interval);
        let (counted_ends, highest) = (self.counted_ends(path, interval), self.highest(interval));
        b.any(self.best.len(), |extreme| {
            let function = extreme + self.watched.extremes.start;
            let best = highest(extreme);
            let bounds = enclosure.of(function, true);
            let slack = best.abs() * self.shell.memory.rtol() * NEGLIGIBLE;
            let is_searched = best.is_finite() & counted_ends(extreme)[1];
            let may_beat_best = is_searched & !bounds.high.le(best + slack);
            // A peak that hardly changes the best value can still be far from it in time.
            let may_move_time = self.is_timed.get(extreme) & is_searched & !bounds.high.lt(best - slack);
            let (first_rate, ends_falling) = (at_start.rate(function), at_end.rate(function).lt(0.0));
            let peaks = first_rate.gt(0.0) & ends_falling;
            targets.set(function, (may_beat_best | may_move_time) & peaks, b.real(1.0), b.real(0.0));
            // After a start from rest, the ends do not show whether it rose first.
            let shows_peak = bounds.turns_at_most_once & !(first_rate.eq(0.0) & ends_falling);
            may_beat_best & !(bounds.is_simple | shows_peak)
        })
    }

    /// Takes in an interval that has no peak inside it.
    pub(super) fn add(&self, path: &Path<'_, 'b>, interval: &Interval<'b>) {
        let counted_ends = self.counted_ends(path, interval);
        let values = |extreme| {
            let (counts, function) = (counted_ends(extreme), extreme + self.watched.extremes.start);
            [(counts[0], &interval.at_start), (counts[1], &interval.at_end)]
                .map(|(counts, at)| counts.select(at.value(function), f64::NEG_INFINITY))
        };
        self.times.add(path, interval, &self.best, values);
        self.best_times.fill(|extreme| {
            let ([first, last], best) = (values(extreme), self.best.get(extreme));
            let [start, end] = [interval.start, interval.end].map(|theta| path.step.time(theta));
            last.gt(first.max(best)).select(end, first.gt(best).select(start, self.best_times.get(extreme)))
        });
        self.best.fill(|extreme| values(extreme).into_iter().fold(self.best.get(extreme), Value::max_or_nan));
    }

    /// Stores the summaries of a member that ended at `t`, where it has these `operands`.
    pub(super) fn store(&self, t: Value<'b>, operands: &Array<'b>) {
        let (&Shell { b, memory, .. }, terms) = (self.shell, &self.watched.definitions.extremes);
        let numbers: Vec<_> = terms.iter().map(|term| term.number).collect();
        let is_minimum = b.flags(terms.iter().map(|term| term.reduction == Reduction::Min));
        let [is_first, is_last] = [usize::MAX, 1].map(|offset| {
            b.flags(
                (0..terms.len()).map(|term| numbers.get(term.wrapping_add(offset)) != Some(&numbers[term])),
            )
        });
        // Whether the member reached a term's window, and the term's value at `t` if that counts.
        let at_end = |term| {
            let windows = self.windows.as_ref();
            let [has_reached, counts] =
                windows.map_or([b.mask(true); 2], |it| it.get(term).reach(&it.instant(t)));
            (has_reached, counts.select(operands.get(term), f64::NEG_INFINITY))
        };
        let store = |term, has_result: Value<'b>, result| {
            b.when(is_last.get(term), || {
                let column = b.column(&numbers, 0, term);
                memory.store_at(memory.layout.summaries, column, has_result.select(result, f64::NAN));
            });
        };

        // Each summary's terms are combined in turn, and its last one stores the result.
        let [highest, margin, time] = [(); 3].map(|()| b.variable(b.real(0.0)));
        b.each_in_turn(0, self.times.len(), |term| {
            let ((has_reached, last), best) = (at_end(term), self.best.get(term));
            let ([own_time, own_margin], own) =
                (self.times.finish(term, best, t, last), best.max_or_nan(last));
            let is_earlier = ((own_time - time) * memory.direction()).lt(0.0);
            let takes_time =
                is_first.get(term) | own.gt(highest + margin) | (is_earlier & (own + own_margin).ge(highest));
            time.set(takes_time.select(own_time, time));
            margin.set((is_first.get(term) | own.gt(highest)).select(own_margin, margin));
            highest.set(is_first.get(term).select(own, highest.max_or_nan(own)));
            let result = self.windows.as_ref().map_or(time, |windows| windows.nearest_time(term, time));
            store(term, has_reached & !highest.is_nan(), result);
        });
        b.each_in_turn(self.times.len(), terms.len(), |term| {
            let (has_reached, last) = at_end(term);
            let own = self.best.get(term).max_or_nan(last);
            highest.set(is_first.get(term).select(own, highest.max_or_nan(own)));
            store(term, has_reached, is_minimum.get(term).select(-highest, highest));
        });
    }
}
