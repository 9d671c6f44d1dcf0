//! The span, the fixed step, the saved times, and the corners of tables.

use clotilla_core::PrecisionExt;
use clotilla_input::{InputError, InputErrorKind, Key, within};
use clotilla_models::ModelExt;

use crate::define::{Method, Points, Settings};
use crate::layout::{Constants, Layout};
use crate::limits;
use crate::numbers::{decades, finite, positive};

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
        Ok(Self { settings, ends, direction: if end < start { -1.0 } else { 1.0 } })
    }

    /// How many fixed steps there are, if they are fixed.
    pub(super) fn fixed_steps(&self) -> Result<Option<u64>, InputError> {
        let (Settings { time: [start, end], precision, method, .. }, key) =
            (self.settings, Key::of(&["solve", "dt"]));
        let Some(dt) = self.settings.dt else {
            let missing = || {
                Key::of(&["solve", "method"]).error(InputErrorKind::Missing, "rk4 needs a fixed step, `dt`")
            };
            return if *method == Method::Rk4 { Err(missing()) } else { Ok(None) };
        };
        positive(&key, dt, *precision)?;
        // A quotient that rounding has put just above a whole number adds no sliver of a step.
        let steps = ((end - start).abs() / dt * (1.0 - 8.0 * f64::EPSILON)).ceil();
        if steps > limits::STEPS as f64 {
            let message =
                format!("a step of {dt:e} makes {steps:.3e} steps, and the limit is {}", limits::STEPS);
            return Err(key.error(InputErrorKind::Limit, message));
        }
        let latest = start.abs().max(end.abs());
        if steps > 1.0 && dt < 4.0 * precision.epsilon() * latest {
            return Err(key
                .invalid(format!("a step of {dt:e} is lost in rounding a time of {latest} in {precision}")));
        }
        Ok(Some(steps as u64))
    }

    /// The times to save at, rounded to the sweep's precision, in a model with this many states.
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
        tables: &[usize],
        layout: &Layout,
        constants: &mut Constants,
    ) {
        constants.set_real(layout.start, self.ends[0]);
        constants.set_real(layout.end, self.ends[1]);
        constants.set_real(layout.direction, self.direction);
        constants.set_real(layout.dt, self.direction * self.settings.dt.unwrap_or(0.0));
        constants.set_word(layout.fixed_steps, fixed_steps.unwrap_or(0) as u32);
        constants.set_word(layout.save_count, saved_times.len() as u32);
        let offset =
            constants.push_reals(saved_times.iter().copied().chain([self.direction * f64::INFINITY]));
        constants.set_word(layout.saved_times, offset);
        let offset = constants.push_reals(self.corners(tables).into_iter().chain([self.ends[1]; 2]));
        constants.set_word(layout.stop_times, offset);
    }

    /// The x of these tables that are inside the span, in the order of integration.
    pub(super) fn corners(&self, tables: &[usize]) -> Vec<f64> {
        let (Settings { model, precision, .. }, [start, end]) = (self.settings, self.ends);
        let all =
            tables.iter().flat_map(|&table| &model.equations().tables[table].x).map(|&x| precision.round(x));
        let mut corners: Vec<_> = all.filter(|&x| start.min(end) < x && x < start.max(end)).collect();
        corners.sort_by(|a, b| (a * self.direction).total_cmp(&(b * self.direction)));
        corners.dedup();
        if corners.len() > limits::CORNERS { Vec::new() } else { corners }
    }
}
