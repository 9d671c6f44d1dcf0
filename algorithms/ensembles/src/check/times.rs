//! The span, the fixed step, the longest step and the saved times.

use clotilla_core::PrecisionExt;
use clotilla_input::{InputError, InputErrorKind, Key, within};

use crate::define::{Method, Points, Settings};
use crate::layout::{Constants, Layout};
use crate::limits;
use crate::numbers::{decades, finite, positive};

/// Rounding may change the length of the span by this many times `rtol`, taken as at least 1e-5.
const MAX_SPAN_ERROR: f64 = 10.0;

/// The time over which a sweep integrates.
pub(super) struct Span<'a> {
    settings: &'a Settings,
    /// The start and the end, rounded to the sweep's precision.
    pub(super) ends: [f64; 2],
    /// 1 if time runs forwards, and otherwise −1.
    direction: f64,
}

impl<'a> Span<'a> {
    pub(super) fn new(settings: &'a Settings) -> Result<Self, InputError> {
        let ([start, end], precision, key) = (settings.time, settings.precision, Key::of(&["solve", "time"]));
        [start, end, end - start].into_iter().try_for_each(|time| finite(&key, time, precision).map(drop))?;
        let ends = settings.time.map(|time| precision.round(time));
        if ends[0] == ends[1] && start != end {
            return Err(key.invalid(format!("{start} and {end} are the same number in {precision}")));
        }
        let (moved, length) = ((ends[0] - start).abs() + (ends[1] - end).abs(), (end - start).abs());
        if moved > length * MAX_SPAN_ERROR * settings.rtol.max(1e-5) {
            let ([from, to], advice) = (ends, "measure the time from the start, or use precision = \"f64\"");
            let message = format!(
                "{precision} rounds this span to {from} to {to}, which is beyond the tolerance; {advice}"
            );
            return Err(key.invalid(message));
        }
        Ok(Self { settings, ends, direction: if end < start { -1.0 } else { 1.0 } })
    }

    /// How many fixed steps there are, if they are fixed.
    pub(super) fn fixed_steps(&self) -> Result<Option<u64>, InputError> {
        match self.settings.dt {
            _ if self.settings.method == Method::Ssa => Ok(None),
            Some(dt) => self.steps_of(dt, &Key::of(&["solve", "dt"])).map(Some),
            None if self.settings.method == Method::Rk4 => {
                Err(Key::of(&["solve", "method"])
                    .error(InputErrorKind::Missing, "rk4 needs a fixed step, `dt`"))
            }
            None => Ok(None),
        }
    }

    /// How many steps `max_dt` forces at least, if it is given.
    pub(super) fn bounded_steps(&self) -> Result<Option<u64>, InputError> {
        let key = Key::of(&["solve", "max_dt"]);
        if self.settings.dt.is_some() && self.settings.max_dt.is_some() {
            return Err(key
                .name()
                .invalid("`max_dt` bounds adaptive steps, and `dt` fixes them; give only one"));
        }
        let max_dt = self.settings.max_dt.filter(|_| self.settings.method != Method::Ssa);
        max_dt.map(|max_dt| self.steps_of(max_dt, &key)).transpose()
    }

    /// How many steps of this `length` cover the span.
    fn steps_of(&self, length: f64, key: &Key) -> Result<u64, InputError> {
        let Settings { time: [start, end], precision, .. } = self.settings;
        positive(key, length, *precision)?;
        // A quotient that rounding has put just above a whole number adds no further step.
        let steps = ((end - start).abs() / length * (1.0 - 8.0 * f64::EPSILON)).ceil();
        if steps > limits::STEPS as f64 {
            let message =
                format!("a step of {length:e} makes {steps:.3e} steps, and the limit is {}", limits::STEPS);
            return Err(key.error(InputErrorKind::Limit, message));
        }
        let latest = start.abs().max(end.abs());
        if steps > 1.0 && length < 4.0 * precision.epsilon() * latest {
            return Err(key.invalid(format!(
                "a step of {length:e} is lost in rounding a time of {latest} in {precision}"
            )));
        }
        Ok(steps as u64)
    }

    /// The times to save at, rounded to the sweep's precision, in a sweep that writes this many states.
    pub(super) fn saved_times(&self, states: usize) -> Result<Vec<f64>, InputError> {
        let (Settings { time: [start, end], precision, .. }, key) =
            (self.settings, Key::of(&["output", "save_at"]));
        let Some(axis) = &self.settings.save_at else { return Ok(Vec::new()) };
        within(&key, axis.count(), limits::SAVED_TIMES, "saved times")?;
        within(&key, axis.count() * states as u64, limits::SAVED_VALUES, "saved values for each member")?;
        let spaced = |[first, last]: [f64; 2], between: &dyn Fn(f64, f64) -> f64| {
            let steps = axis.count().max(2) - 1;
            let time = |index| match index {
                0 => first,
                _ if index == steps => last,
                _ => between(index as f64, steps as f64).max(first.min(last)).min(first.max(last)),
            };
            (0..axis.count()).map(time).collect()
        };
        let times: Vec<f64> = match &axis.0 {
            // Dividing last gives 0.3 where a product of rounded steps would not.
            &Points::Linear([first, last], _) => {
                spaced([first, last], &|index, steps| first + (last - first) * index / steps)
            }
            &Points::Geometric(ends, _) => {
                let decades = decades(ends, &key.at("geomspace"), *precision)?;
                spaced(ends, &|index, steps| ends[0] * libm::pow(10.0, decades * index / steps))
            }
            Points::Values(times) => times.to_vec(),
        };
        if times.is_empty() {
            return Err(key.invalid("there must be at least one time"));
        }
        if let Some(index) = times.iter().position(|time| !(start.min(*end)..=start.max(*end)).contains(time))
        {
            return Err(key
                .item(index)
                .invalid(format!("{} is outside the span from {start} to {end}", times[index])));
        }
        if let Some(index) =
            (1..times.len()).find(|&index| (times[index] - times[index - 1]) * self.direction < 0.0)
        {
            let message = format!(
                "{} follows {}, but times must be in the order of integration",
                times[index],
                times[index - 1]
            );
            return Err(key.item(index).invalid(message));
        }
        Ok(times.into_iter().map(|time| precision.round(time)).collect())
    }

    /// Writes the span and the times within it to a sweep's constants.
    pub(super) fn write(
        &self,
        fixed_steps: Option<u64>,
        saved_times: &[f64],
        layout: &Layout,
        constants: &mut Constants,
    ) {
        constants.set_real(layout.start, self.ends[0]);
        constants.set_real(layout.end, self.ends[1]);
        constants.set_real(layout.direction, self.direction);
        constants
            .set_real(layout.dt, self.direction * self.settings.dt.or(self.settings.max_dt).unwrap_or(0.0));
        constants.set_word(layout.fixed_steps, fixed_steps.unwrap_or(0) as u32);
        constants.set_word(layout.save_count, saved_times.len() as u32);
        let offset =
            constants.push_reals(saved_times.iter().copied().chain([self.direction * f64::INFINITY]));
        constants.set_word(layout.saved_times, offset);
    }
}
