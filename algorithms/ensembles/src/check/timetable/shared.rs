//! The series that a sweep gives all its members: those of its `[[doses]]` and of its timed events.

use std::collections::HashMap;

use clotilla_codegen::expr::{Budget, Id, Parsed};
use clotilla_input::{InputError, Key, within};
use clotilla_models::{Cause, DoseFile, ModelExt, NumberOrText, Periodic, TimesFile};

use super::MatchedRecords;
use super::affine::{Affine, Indices, Splitter};
use super::limits::{Bounds, Spacing, sort_into_tracks};
use super::states::{dose_states, dosed};
use crate::check::chance::check_dose;
use crate::check::inputs::Inputs;
use crate::define::Settings;
use crate::layout::{COUNT_ROUNDINGS, Constants, Layout, SeriesPart};
use crate::limits;
use crate::numbers::{finite, positive};
use crate::solver::{SeriesShape, TimetablePlan};

#[derive(Clone, Copy)]
struct Series {
    /// Its values of [`SeriesPart::VARYING`].
    parts: [Affine; SeriesPart::VARYING.len()],
    target: usize,
}

impl Series {
    /// Its first and its last time, for a typical member.
    fn extent(&self) -> [f64; 2] {
        let [start, period, count, _, duration] = self.parts.map(Affine::nominal);
        let count = self.parts[SeriesPart::Count as usize].constant().map_or(f64::INFINITY, |_| count);
        [start, Spacing { start, period, count }.last() + duration]
    }
}

pub(in crate::check) struct SharedSeries {
    pub(in crate::check) plan: TimetablePlan,
    pub(in crate::check) warnings: Vec<String>,
    /// The series in each of the plan's tracks.
    tracks: Vec<Vec<Series>>,
}

impl SharedSeries {
    /// Gives nothing if the sweep has no doses, `records` or timed events.
    pub(in crate::check) fn new(
        settings: &Settings,
        inputs: &Inputs,
        records: Option<&MatchedRecords>,
    ) -> Result<Option<Self>, InputError> {
        let has_timed_events = settings.events.iter().any(|event| matches!(event.cause, Cause::At(_)));
        if settings.doses.is_empty() && records.is_none() && !has_timed_events {
            return Ok(None);
        }
        let (model, bounds) = (settings.model.equations(), Bounds::new(settings));
        let states = dose_states(settings)?;
        let dosed = dosed(model, states.iter().chain(records.iter().flat_map(|records| &records.states)));
        let mut reader =
            Reader { splitter: Splitter::new(model, inputs), bounds, series: Vec::new(), varying: 0 };
        let mut warnings = Vec::new();
        for (number, (dose, state)) in settings.doses.iter().zip(states).enumerate() {
            let (key, first) = (Key::of(&["doses"]).item(number), reader.series.len());
            reader.add_dose(dose, &key, dosed.partition_point(|&other| other < state))?;
            if let Some(Series { parts: [.., amount, duration], .. }) = reader.series.get(first) {
                check_dose(settings, state, (amount.constant(), duration.constant() != Some(0.0)), || {
                    key.clone()
                })?;
            }
            let starts = reader.series[first..].iter().filter_map(|series| series.parts[0].constant());
            warnings.extend(bounds.early_dose(starts.fold(f64::INFINITY, f64::min), || format!("`{key}`")));
        }
        warnings.truncate(1);
        warnings.extend(records.and_then(|records| records.warning(bounds)));
        let clocks = reader.add_events(settings, dosed.len())?;

        let (formulas, groups) = by_shape(&reader.series);
        let (nodes, formulas) = reader.splitter.extract(&formulas);
        let (mut shapes, mut tracks) = (Vec::new(), Vec::new());
        for (shape, mut group) in groups {
            let short = sort_into_tracks(&mut group, Series::extent);
            let (short, long) = group.split_at(short);
            shapes.extend([shape; 2]);
            tracks.extend([short, long].map(|track| track.iter().map(|&&series| series).collect()));
        }
        let plan =
            TimetablePlan { dosed, clocks, tracks: shapes, nodes, formulas, has_records: records.is_some() };
        Ok(Some(Self { plan, warnings, tracks }))
    }

    /// Writes the tracks to a sweep's constants.
    pub(in crate::check) fn write(&self, layout: &Layout, constants: &mut Constants) {
        let scaled = self.plan.scaled_parts();
        for (track, slot) in self.tracks.iter().zip(layout.tracks.slots()) {
            let reals = track.iter().flat_map(|Series { parts, target }| {
                let factors = scaled.iter().map(|&part| parts[part as usize].factor);
                parts.iter().map(|part| part.offset).chain([*target as f64]).chain(factors)
            });
            let end = std::iter::repeat_n(f64::NAN, SeriesPart::COUNT + scaled.len());
            let offset = constants.push_reals(reals.chain(end));
            constants.set_word(slot, offset);
        }
    }
}

/// The formulas that `series` use, and the series of each shape. Both are in the order of first appearance.
fn by_shape(series: &[Series]) -> (Vec<Id>, Vec<(SeriesShape, Vec<&Series>)>) {
    let (mut formulas, mut numbers) = (Vec::new(), HashMap::new());
    let (mut groups, mut places) = (Vec::<(SeriesShape, Vec<_>)>::new(), HashMap::new());
    for series in series {
        let shape = series.parts.map(|part| {
            Some(*numbers.entry(part.formula?).or_insert_with_key(|&formula| {
                formulas.push(formula);
                formulas.len() - 1
            }))
        });
        let place = *places.entry(shape).or_insert_with(|| {
            groups.push((shape, Vec::new()));
            groups.len() - 1
        });
        groups[place].1.push(series);
    }
    (formulas, groups)
}

/// Turns doses and events into series, and refuses what is wrong for every member.
struct Reader<'a> {
    splitter: Splitter<'a>,
    bounds: Bounds,
    series: Vec<Series>,
    /// How many of the series differ between members.
    varying: usize,
}

impl Reader<'_> {
    /// Parts a value that must be finite.
    fn finite(
        &mut self,
        value: &NumberOrText,
        indices: Indices<'_>,
        key: impl Fn() -> Key,
    ) -> Result<Affine, InputError> {
        let (value, precision) = (self.splitter.split(value, indices, &key)?, self.bounds.precision);
        match [value.offset, value.factor].into_iter().find(|&it| !self.bounds.is_finite(it)) {
            Some(number) => finite(&key(), number, precision).map(Affine::number),
            None => Ok(value),
        }
    }

    fn add_dose(&mut self, dose: &DoseFile, key: &Key, target: usize) -> Result<(), InputError> {
        self.bounds.check_forwards(key)?;
        let amount = self.finite(&dose.amount, Indices::default(), || key.at("amount"))?;
        let duration = dose.duration.as_ref().unwrap_or(&NumberOrText::Number(0.0));
        let duration = self.finite(duration, Indices::default(), || key.at("duration"))?;
        if let Some(negative) = duration.constant().filter(|&duration| duration < 0.0) {
            return Err(key.at("duration").invalid(format!("must not be negative, but is {negative}")));
        }
        self.add(&dose.at, Indices::default(), &key.at("at"), [amount, duration], target)
    }

    /// Adds the timed events, and gives the clock of each. The first clock is the target `first_target`.
    fn add_events(&mut self, settings: &Settings, first_target: usize) -> Result<Vec<usize>, InputError> {
        let (mut clocks, budget) = (Vec::<usize>::new(), &mut Budget::default());
        for (number, event) in settings.events.iter().enumerate() {
            let (Cause::At(times), key) = (&event.cause, Key::of(&["events"]).item(number)) else { continue };
            let (names, elements) = event.family(settings.model.equations(), &key, budget)?;
            let is_indexed = uses_any(times, &names);
            for (place, indices) in elements.iter().enumerate() {
                let next = clocks.last().map_or(0, |clock| clock + 1);
                if place > 0 && !is_indexed {
                    clocks.push(next - 1);
                    continue;
                }
                let firing = [1.0, 0.0].map(Affine::number);
                self.add(times, (&names, indices), &key.at("at"), firing, first_target + next)?;
                clocks.push(next);
            }
        }
        Ok(clocks)
    }

    /// Adds the series of `times`, which were written at `key`.
    fn add(
        &mut self,
        times: &TimesFile,
        indices: Indices<'_>,
        key: &Key,
        [amount, duration]: [Affine; 2],
        target: usize,
    ) -> Result<(), InputError> {
        let added = if let TimesFile::List(times) = times { times.len() } else { 1 };
        within(key, self.series.len() + added, limits::LISTED_TIMES, "listed times of doses and events")?;
        let (one, direction, first) = (Affine::number(1.0), self.bounds.direction, self.series.len());
        let series = |start: Affine, period, count| Series {
            parts: [start.map(|time| time * direction), period, count, amount, duration],
            target,
        };
        match times {
            TimesFile::List(times) => {
                for (place, time) in times.iter().enumerate() {
                    let time = self.finite(time, indices, || key.item(place))?;
                    self.series.push(series(time, one, one));
                }
            }
            TimesFile::Periodic(periodic) => {
                let [start, period, count] = self.periodic(periodic, indices, key)?;
                self.series.push(series(start, period, count));
            }
        }
        let varies = |series: &&Series| series.parts.iter().any(|part| part.formula.is_some());
        self.varying += self.series[first..].iter().filter(varies).count();
        within(
            key,
            self.varying,
            limits::VARYING_TIMES,
            "listed times whose doses or events use varied names",
        )
    }

    /// The start, the period and the count.
    fn periodic(
        &mut self,
        periodic: &Periodic,
        indices: Indices<'_>,
        key: &Key,
    ) -> Result<[Affine; 3], InputError> {
        let start = self.finite(&periodic.start, indices, || key.at("start"))?;
        let period = self.finite(&periodic.every, indices, || key.at("every"))?;
        let count = periodic.count.as_ref().map(|count| self.finite(count, indices, || key.at("count")));
        let mut count = count.unwrap_or(Ok(Affine::number(f64::INFINITY)))?;
        if let Some(number) = count.constant() {
            let whole = number.round();
            if whole < 0.0 || (number - whole).abs() > COUNT_ROUNDINGS * f64::EPSILON * whole.max(1.0) {
                let message = format!("expected a whole number that is not negative, found {number}");
                return Err(key.at("count").invalid(message));
            }
            count = Affine::number(whole);
        }
        period
            .constant()
            .map(|period| positive(&key.at("every"), period, self.bounds.precision))
            .transpose()?;
        if let [Some(start), Some(period), Some(count)] = [start, period, count].map(Affine::constant) {
            let spacing = Spacing { start: start * self.bounds.direction, period, count };
            self.bounds.check_period(spacing, || key.at("every"))?;
        }
        Ok([start, period, count])
    }
}

/// Whether any expression in `times` uses one of these index `names`.
fn uses_any(times: &TimesFile, names: &[&str]) -> bool {
    times.values().into_iter().any(|value| match value {
        NumberOrText::Text(text) if !names.is_empty() => {
            Parsed::new(text, Key::default()).is_ok_and(|it| it.names(names).len() != it.names(&[]).len())
        }
        _ => false,
    })
}
