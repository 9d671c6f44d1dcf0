//! The branches that the scanned switches hold, and when they change.

use clotilla_codegen::ir::{Array, Builder, Flags, Value};

use super::Watched;
use super::bounds::Enclosure;
use super::interval::Interval;
use super::locate::Targets;
use super::sampler::Path;

/// An argument may stray past its range by this share of the states' tolerances until its step ends.
/// A state that rests at a threshold wavers about it by that much, and would cut every step short.
const STRAY: f64 = 0.25;
/// An argument that crosses this many times that distance in a step is not wavering, but crossing.
const CROSSING_SPEED: f64 = 32.0;

/// The scanned switches during one step.
pub(super) struct Branches<'a, 'b> {
    b: &'b Builder,
    path: &'a Path<'a, 'b>,
    watched: &'b Watched,
    /// The group `SCANNED_HELD`, which starts with the ends of each switch's range.
    held: &'a Array<'b>,
    is_in_right_side: Flags<'b>,
    is_exact: Flags<'b>,
    /// How far past the end of its range a switch is located, as a share of its noise. It is zero unless
    /// the branches have failed to change there.
    overshoot: Value<'b>,
}

/// What came of choosing the branches again.
pub(super) struct Update<'b> {
    /// Whether the right side has changed, so that the step must end.
    pub(super) ends_step: Value<'b>,
    /// Whether the switch that changed it came back before it was clear of the tolerances.
    pub(super) is_chatter: Value<'b>,
}

impl<'a, 'b> Branches<'a, 'b> {
    pub(super) fn new(path: &'a Path<'a, 'b>, watched: &'b Watched, held: &'a Array<'b>) -> Self {
        let b = path.b;
        let (in_right_side, exact) =
            (watched.is_in_right_side.iter().copied(), watched.is_exact.iter().copied());
        Self {
            b,
            path,
            watched,
            held,
            is_in_right_side: b.flags(in_right_side.clone()),
            is_exact: b.flags(exact.zip(in_right_side).map(|(exact, in_right_side)| exact || !in_right_side)),
            overshoot: b.variable(b.real(0.0)),
        }
    }

    /// For each watched function, how much the states' tolerances can change it at the end of `interval`.
    /// That can differ by orders of magnitude along one step.
    fn tolerances(&self, interval: &Interval<'b>) -> Array<'b> {
        if self.watched.switches_right_side() {
            self.path.tolerances(interval.end)
        } else {
            self.b.map(self.watched.len(), |_| self.b.real(0.0))
        }
    }

    /// Whether `holds` is true for any switch. It is given the switch's number, its watched function and
    /// the ends of its range.
    fn any(&self, holds: impl Fn(Value<'b>, Value<'b>, [Value<'b>; 2]) -> Value<'b>) -> Value<'b> {
        self.b.any(self.watched.switches.len(), |switch| {
            holds(
                switch,
                switch + self.watched.switches.start,
                [0, 1].map(|end| self.held.get(switch * 2 + end)),
            )
        })
    }

    /// Sets the target of each argument that leaves its range in `interval`. Returns whether one could
    /// leave it unseen.
    pub(super) fn inspect(
        &self,
        interval: &Interval<'b>,
        enclosure: &Enclosure<'_, 'b>,
        targets: &Targets<'b>,
    ) -> Value<'b> {
        let tolerances = self.tolerances(interval);
        self.any(|switch, function, [low, high]| {
            let (noise, value) = (interval.noise.get(function), interval.at_end.value(function));
            let stray = self.is_exact.get(switch).select(self.b.real(0.0), tolerances.get(function) * STRAY);
            let is_below = value.lt(low);
            let (side, end) = (is_below.select(self.b.real(1.0), -1.0), is_below.select(low, high));
            let rounding = end.abs().mul_add(self.b.float.epsilon(), self.b.float.least_normal());
            let level = end - side * noise.mul_add(self.overshoot, rounding);
            let is_past = (is_below | value.gt(high)) & ((value - level) * side).le(0.0);
            let is_real = (value - end).abs().gt(stray)
                | interval.at_end.rate(function).abs().gt(stray * CROSSING_SPEED);
            targets.set(function, is_past & is_real, side, level);

            let bounds = enclosure.of(function, false);
            let rests = (bounds.high - bounds.low).le(stray * CROSSING_SPEED);
            let slack = rests.select(stray, 0.0);
            let stays = bounds.low.ge(low - slack) & bounds.high.le(high + slack);
            // A comparison with NaN is false throughout.
            let is_undefined = value.is_nan() & interval.at_start.value(function).is_nan();
            let has_no_ends = !(low.is_finite() | high.is_finite());
            !(bounds.is_simple | stays | is_undefined | has_no_ends)
        })
    }

    /// Whether the branches must be chosen again at the end of `interval`. An argument that has only
    /// strayed counts if `is_strict`.
    pub(super) fn have_changed(&self, interval: &Interval<'b>, is_strict: Value<'b>) -> Value<'b> {
        self.any(|_, function, [low, high]| {
            let (value, before) = (interval.at_end.value(function), interval.at_start.value(function));
            let has_become_defined_or_not =
                (value.is_nan() | before.is_nan()) & !(value.is_nan() & before.is_nan());
            (is_strict & (value.lt(low) | value.gt(high))) | has_become_defined_or_not
        })
    }

    /// Chooses the branches at the end of `interval`.
    pub(super) fn update(&self, interval: &Interval<'b>) -> Update<'b> {
        let (new, tolerances) = (self.path.branches(interval.end), self.tolerances(interval));
        let has_changed = |switch: Value<'b>, [low, high]: [Value<'b>; 2]| {
            new.get(switch * 2).ne(low) | new.get(switch * 2 + 1).ne(high)
        };
        let ends_step =
            self.any(|switch, _, range| self.is_in_right_side.get(switch) & has_changed(switch, range));
        let is_chatter = self.any(|switch, function, range| {
            let excursion = interval.at_end.rate(function).abs() * interval.end;
            self.is_in_right_side.get(switch)
                & has_changed(switch, range)
                & excursion.le(tolerances.get(function) * 4.0)
        });
        // The branches are chosen with other roundings than the arguments have, so they may not agree yet.
        let agrees = self.any(|switch, _, range| has_changed(switch, range))
            | !self.have_changed(interval, self.b.mask(true));
        self.overshoot.set(agrees.select(self.overshoot, (self.overshoot * 4.0).max(1.0 / 32.0)));
        self.held.copy_from(&new);
        Update { ends_step, is_chatter }
    }
}
