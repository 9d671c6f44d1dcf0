//! The sweeps that a fit solves, and the residuals in their results.

use std::iter::repeat_n;
use std::marker::PhantomData;
use std::sync::Arc;

use clotilla_core::{PrecisionExt, Real};
use clotilla_input::{Document, InputError, InputErrorKind, Key};
use clotilla_models::ModelExt;

use super::descent::{Fault, Linearisation, Space};
use super::parameter::Parameter;
use super::triangle::Triangle;
use crate::check::{MatchedData, fitted_inputs, gradient_name, member_ids};
use crate::define::{Data, FitSettings, GradientSettings, ID, Settings};
use crate::{Ensemble, Status, Sweep};

/// About the most bytes of results in one round.
const ROUND_BYTES: u64 = 256 << 20;
/// About the most points on the curves of all experiments together.
const CURVE_POINTS: usize = 1_000_000;

/// A fit's listed members, each with its data. Without a list there is one.
pub(super) struct Experiments<T> {
    pub(super) space: Space,
    pub(super) measured: MatchedData,
    pub(super) count: usize,
    /// Those of every round's sweep, but for the members.
    pub(super) settings: Settings,
    /// For each measured column, the places among the written values of the model's value, and then of its gradient.
    written: Vec<Vec<usize>>,
    /// The size of one member's results, at one saved time.
    row_bytes: u64,
    precision: PhantomData<T>,
}

impl<T: Real> Experiments<T> {
    /// `original` must have passed its checks.
    pub(super) fn new(original: &Settings, fit: &FitSettings) -> Result<Self, InputError> {
        Self::checked(original, fit).map_err(|error| {
            match original.source.as_deref().map(Document::from_text) {
                Some(Ok(document)) => document.locate(error),
                _ => error,
            }
        })
    }

    fn checked(original: &Settings, fit: &FitSettings) -> Result<Self, InputError> {
        let (parameters, key) = (parameters(original, fit)?, Key::of(&["fit"]).name());
        let data = original.data.as_ref().ok_or_else(|| key.invalid("a fit needs data"))?;
        let measured = MatchedData::new(original, data)?;
        let lengths = original.listed.iter().map(|(_, values)| values.len());
        let count = lengths.chain(original.labels.iter().map(|(_, texts)| texts.len())).next().unwrap_or(1);
        if count != 1 && !measured.has_ids() {
            let message =
                "each listed member is an experiment, so both the members and the data need the column `ID`";
            return Err(Key::of(&["data"]).name().error(InputErrorKind::Missing, message));
        }

        let names = value_names(original, data.columns.len());
        let mut settings = without_results(original);
        settings.save_at = Some(vec![original.time[1]; measured.longest()].into());
        settings
            .output_values
            .extend(names.iter().cloned().zip(data.columns.iter().map(|it| it.expression.clone())));
        let by = parameters.iter().map(|parameter| parameter.name.clone()).collect();
        settings.gradients = Some(GradientSettings { of: names.clone(), by });
        let space = Space {
            parameters,
            precision: original.precision,
            data_norm: 0.0,
            max_iterations: fit.max_iterations,
        };
        let (written, row_bytes, precision) = Default::default();
        let mut all = Self { space, measured, count, settings, written, row_bytes, precision };
        let rows = (0..count).flat_map(|experiment| all.measured.rows(experiment));
        let squares = rows.flat_map(|&row| all.cells(row)).map(|(_, value, sigma)| (value / sigma).powi(2));
        all.space.data_norm = squares.sum::<f64>().sqrt();

        let middle = Vec::from_iter(all.space.parameters.iter().map(|parameter| parameter.start(0.5, false)));
        let needs_gradients =
            |error: InputError| key.error(error.kind(), format!("cannot fit: {}", error.message()));
        let (problem, _) = all.sweep(&[&middle]).checked().map_err(needs_gradients)?;
        for name in &names {
            let gradient = all
                .space
                .parameters
                .iter()
                .map(|by| gradient_name(original.model.equations(), name, &by.name));
            let places = [name.clone()].into_iter().chain(gradient).map(|name| problem.state_column(&name));
            all.written
                .push(places.collect::<Option<_>>().ok_or_else(|| key.invalid("a gradient is missing"))?);
        }
        all.row_bytes = (problem.written.len() * problem.precision().bytes()) as u64;
        Ok(all)
    }

    /// The measurements in a row of the data: each one's column, value and sigma.
    pub(super) fn cells(&self, row: u32) -> impl Iterator<Item = (usize, f64, f64)> {
        let cells = self.measured.cells(row).enumerate();
        cells.filter_map(|(column, cell)| cell.map(|[value, sigma]| (column, value, sigma)))
    }

    pub(super) fn measurements(&self) -> u64 {
        let rows = (0..self.count).flat_map(|experiment| self.measured.rows(experiment));
        rows.map(|&row| self.cells(row).count() as u64).sum()
    }

    /// The most points that one round solves.
    pub(super) fn points_per_round(&self) -> usize {
        let rows = (self.count * (self.measured.longest() + 2)) as u64;
        (ROUND_BYTES / (rows * self.row_bytes)).max(1) as usize
    }

    /// The sweep of every experiment at each of these points. An experiment's members are together, since they
    /// tend to take like steps.
    pub(super) fn sweep(&self, points: &[&[f64]]) -> Sweep<T> {
        fn each_repeated<V: Clone>(values: &[V], times: usize) -> Arc<[V]> {
            values.iter().flat_map(|value| repeat_n(value.clone(), times)).collect()
        }
        let mut settings = self.settings.clone();
        settings.listed.iter_mut().for_each(|(_, values)| *values = each_repeated(values, points.len()));
        settings.labels.iter_mut().for_each(|(_, texts)| *texts = each_repeated(texts, points.len()));
        for (place, parameter) in self.space.parameters.iter().enumerate() {
            let values = repeat_n(points, self.count).flatten().map(|point| point[place]);
            settings.listed.push((parameter.name.clone(), values.collect()));
        }
        Sweep::unchecked(settings)
    }

    /// The sweep at one point that saves at about `count` times in place of the measured ones, and those times.
    pub(super) fn curves(&self, point: &[f64], count: usize) -> (Sweep<T>, Vec<f64>) {
        let most = (CURVE_POINTS / self.count).min((ROUND_BYTES / 4 / self.row_bytes) as usize / self.count);
        let [start, end] = self.settings.time;
        let rows = (0..self.count).flat_map(|experiment| self.measured.rows(experiment));
        let measured = ascending(rows.map(|&row| self.measured.data.times[row as usize]).chain([start, end]));
        // Half of the times are even. The others are as dense as the measurements, which is where much happens.
        let steps = (count.min(most) / 2).max(1);
        let along = |knots: &[f64], step: usize| {
            let (place, rest) = (step * (knots.len() - 1) / steps, step * (knots.len() - 1) % steps);
            let (from, to) = (knots[place], knots[(place + 1).min(knots.len() - 1)]);
            (from + (to - from) * rest as f64 / steps as f64).min(to)
        };
        let span = [start.min(end), start.max(end)];
        let mut times = ascending((0..=steps).flat_map(|step| [along(&span, step), along(&measured, step)]));
        if end < start {
            times.reverse();
        }
        let mut data = Data::new(&times[..]).observe("any", 0, &times[..]);
        if let Some(ids) = member_ids(&self.settings).filter(|_| self.measured.has_ids()) {
            let all = times.repeat(ids.len());
            let ids = ids.iter().flat_map(|id| repeat_n(id, times.len()));
            data = Data::new(&all[..]).observe("any", 0, all).ids(ids);
        }
        (self.sweep(&[point]).data(data).save_at(vec![end; times.len()]), times)
    }

    /// The model's value of a measured column at a saved time, in the results of a sweep at one point.
    pub(super) fn fitted(&self, results: &Ensemble<T>, experiment: usize, save: usize, column: usize) -> f64 {
        results
            .member(experiment as u64)
            .map_or(f64::NAN, |it| it.saved(save, self.written[column][0]).into())
    }

    /// The residuals at the point that has this `place` in the sweep of `results`, and these `values`.
    pub(super) fn linearise(
        &self,
        results: &Ensemble<T>,
        place: usize,
        values: &[f64],
    ) -> Result<Linearisation, Fault> {
        let slopes =
            self.space.parameters.iter().zip(values).map(|(parameter, &value)| parameter.slope(value));
        let (slopes, points) = (Vec::from_iter(slopes), results.len() / self.count);
        let (mut problem, mut loss, mut entries) = (Triangle::new(values.len()), 0.0, Vec::new());
        for experiment in 0..self.count {
            let member = results.member((experiment * points + place) as u64).ok_or(Status::Ok)?;
            for (save, &row) in self.measured.rows(experiment).iter().enumerate() {
                for (column, value, sigma) in self.cells(row) {
                    let mut saved = self.written[column].iter().map(|&it| member.saved(save, it).into());
                    let residual = (saved.next().unwrap_or(f64::NAN) - value) / sigma;
                    entries.clear();
                    entries.extend(
                        saved.zip(&slopes).map(|(by, slope): (f64, _)| by * slope / sigma).chain([residual]),
                    );
                    // Sums of their squares must not overflow either.
                    if member.status().is_failure() || !entries.iter().all(|entry| entry.abs() < 1e140) {
                        return Err(member.status());
                    }
                    loss += residual * residual;
                    problem.add_row(&mut entries);
                }
            }
        }
        Ok(Linearisation { loss, problem })
    }
}

/// Each of the `times` once, in order.
fn ascending(times: impl Iterator<Item = f64>) -> Vec<f64> {
    let mut times = Vec::from_iter(times);
    times.sort_by(f64::total_cmp);
    times.dedup();
    times
}

fn parameters(settings: &Settings, fit: &FitSettings) -> Result<Vec<Parameter>, InputError> {
    let model = settings.model.equations();
    let parameter = |(input, bounds): (usize, [f64; 2])| {
        let name = model.input_name(input).clone();
        if settings.listed.iter().any(|(listed, _)| *listed == name) {
            let message = format!("`{name}` is fitted, so the list of members cannot give it values too");
            return Err(Key::of(&["fit", "vary", &name]).name().error(InputErrorKind::Duplicate, message));
        }
        let set = settings.values.iter().rev().find(|(set, _)| *set == name).map(|(_, value)| *value);
        Ok(Parameter {
            name,
            bounds: bounds.map(|bound| settings.precision.round(bound)),
            guess: set.or(model.defaults[input]),
        })
    };
    fitted_inputs(settings, fit)?.into_iter().map(parameter).collect()
}

/// `settings` with no members but the listed ones, and no results but the values at the measured times.
fn without_results(settings: &Settings) -> Settings {
    let ids = settings.labels.iter().filter(|(name, _)| name.eq_ignore_ascii_case(ID));
    Settings {
        axes: Vec::new(),
        sample: None,
        replicates: None,
        labels: ids.cloned().collect(),
        saves_at_data: true,
        fit: None,
        keeps_log: false,
        output_states: Some(Vec::new()),
        summaries: Vec::new(),
        statistics_at_saved: false,
        statistics_by_point: false,
        quantiles: Vec::new(),
        histograms: Vec::new(),
        ..settings.clone()
    }
}

/// Names for this many more values, none of which the sweep has.
fn value_names(settings: &Settings, count: usize) -> Vec<String> {
    let own = settings.output_values.iter().map(|(key, _)| key.trim_start());
    let taken = Vec::from_iter(settings.model.equations().names_of(|_| true).chain(own));
    let mut stem = "observed".to_owned();
    while taken.iter().any(|name| name.starts_with(&stem)) {
        stem.push('_');
    }
    (0..count).map(|number| format!("{stem}{number}")).collect()
}
