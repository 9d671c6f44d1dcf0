//! From the ended starts of a fit to its result.

use std::collections::BTreeMap;
use std::sync::Arc;

use clotilla_core::{PrecisionExt, Real};

use super::descent::{Descent, Linearisation};
use super::experiments::Experiments;
use super::uncertainty::Spectrum;
use super::{Estimate, Fitted, Series, Start, StartStatus};
use crate::check::member_ids;
use crate::{Ensemble, Status};

/// A loss counts as the least if it is above that by this share, or by what the solver's error explains.
const SAME_LOSS: f64 = 1e-5;
/// However loose the tolerances, values and gradients are taken to be right to this share. Their errors are mostly
/// those of a nearby model, which has the same undetermined parameters.
const COARSEST_RESOLUTION: f64 = 1e-5;
/// A combination of two names is determined if its standard error is less than this share of its value.
const LARGEST_RELATIVE_ERROR: f64 = 0.5;
/// The starts that reach the least loss agree on a value if they do to this share, whatever its standard error.
const SAME_VALUE: f64 = 1e-3;
/// Starts are at one minimum if their values differ by no more than this many standard errors.
const SAME_MINIMUM: f64 = 2.0;

/// Gives a function of two values, and its derivative by each.
type Combination = fn(f64, f64) -> [f64; 3];
const COMBINATIONS: [(char, Combination); 4] = [
    ('*', |a, b| [a * b, b, a]),
    ('/', |a, b| [a / b, 1.0 / b, -a / (b * b)]),
    ('+', |a, b| [a + b, 1.0, 1.0]),
    ('-', |a, b| [a - b, 1.0, -1.0]),
];

/// About the relative error of the model's values and their gradients.
fn resolution<T>(experiments: &Experiments<T>) -> f64 {
    experiments.settings.rtol.min(COARSEST_RESOLUTION).max(100.0 * experiments.space.precision.epsilon())
}

/// The starts that converged to the least loss of any.
fn at_best<'a, T>(
    experiments: &Experiments<T>,
    starts: &'a [Descent],
) -> impl Iterator<Item = &'a Descent> + Clone + use<'a, T> {
    let least = starts.iter().filter_map(Descent::loss).fold(f64::INFINITY, f64::min);
    let limit =
        (least.sqrt() + resolution(experiments) * experiments.space.data_norm).powi(2) + SAME_LOSS * least;
    let has_converged = |start: &&Descent| start.status == Some(StartStatus::Converged);
    starts.iter().filter(has_converged).filter(move |start| start.loss().is_some_and(|loss| loss <= limit))
}

/// The start with the least loss. One that converged is preferred to one that is no better.
pub(super) fn best_start<'a, T>(experiments: &Experiments<T>, starts: &'a [Descent]) -> Option<&'a Descent> {
    fn least<'a>(starts: impl Iterator<Item = &'a Descent>) -> Option<&'a Descent> {
        let losses = starts.filter_map(|start| Some((start.loss()?, start)));
        losses.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, start)| start)
    }
    least(at_best(experiments, starts)).or_else(|| least(starts.iter()))
}

/// The data beside the results of the best fit `at_data`, and beside any `curves` with their times.
pub(super) fn series<T: Real>(
    experiments: &Experiments<T>,
    at_data: &Ensemble<T>,
    curves: Option<(Ensemble<T>, Vec<f64>)>,
) -> Vec<Series> {
    let (measured, data) = (&experiments.measured, &experiments.measured.data);
    let ids = member_ids(&experiments.settings).filter(|_| measured.has_ids());
    let (curves, times) = curves.unzip();
    let (curve_times, mut all): (Arc<[f64]>, _) = (times.unwrap_or_default().into(), Vec::new());
    for experiment in 0..experiments.count {
        let mut own = BTreeMap::<usize, Series>::new();
        for (save, &row) in measured.rows(experiment).iter().enumerate() {
            for (column, value, sigma) in experiments.cells(row) {
                let series = own.entry(column).or_default();
                series.times.push(data.times[row as usize]);
                series.measured.push(value);
                series.sigmas.extend(measured.sigma(column).map(|_| sigma));
                series.fitted.push(experiments.fitted(at_data, experiment, save, column));
            }
        }
        all.extend(own.into_iter().map(|(column, series)| {
            let curve = |curves| {
                (0..curve_times.len()).map(move |save| experiments.fitted(curves, experiment, save, column))
            };
            Series {
                id: ids.as_ref().map(|ids| ids[experiment].clone()),
                name: data.columns[column].name.clone(),
                curve: curves.iter().flat_map(curve).collect(),
                curve_times: curve_times.clone(),
                ..series
            }
        }));
    }
    all
}

pub(super) fn fitted<T: Real>(
    experiments: &Experiments<T>,
    starts: &[Descent],
    best: Option<&Descent>,
    series: Vec<Series>,
    mut warnings: Vec<String>,
) -> Fitted {
    let (names, measurements) = (&experiments.space.parameters, experiments.measurements());
    let mut parameters = Vec::from_iter(names.iter().enumerate().map(|(place, parameter)| {
        let value = best.map_or(f64::NAN, |best| best.values[place]);
        let is_at_bound = parameter.bounds.contains(&value);
        Estimate { name: parameter.name.clone(), value, standard_error: None, is_at_bound }
    }));
    let (mut combinations, at_best) = (Vec::new(), at_best(experiments, starts));
    if let Some(Linearisation { loss, problem }) = best.and_then(|best| best.current.as_ref()) {
        let has_sigma = !experiments.measured.data.sigmas.is_empty();
        let freedom = measurements.saturating_sub(names.len() as u64);
        if has_sigma || freedom > 0 {
            let deviation = if has_sigma { 1.0 } else { (loss / freedom as f64).sqrt() };
            let largest =
                Vec::from_iter(names.iter().zip(&parameters).map(|(name, it)| name.largest_error(it.value)));
            let resolution = resolution(experiments);
            let noise =
                Vec::from_iter(largest.iter().map(|it| resolution * experiments.space.data_norm / it));
            let spectrum = Spectrum::new(problem, &noise, resolution);
            let slopes = Vec::from_iter(names.iter().zip(&parameters).map(|(name, it)| name.slope(it.value)));
            for (place, parameter) in parameters.iter_mut().enumerate() {
                let error = spectrum.standard_error(&[(place, 1.0)]).map(|it| it * deviation);
                parameter.standard_error =
                    error.filter(|&it| it <= largest[place]).map(|it| it * slopes[place]);
            }
            let error = |derivatives: [(usize, f64); 2]| {
                spectrum
                    .standard_error(&derivatives.map(|(by, it)| (by, it * slopes[by])))
                    .map(|it| it * deviation)
            };
            combinations = determined_pairs(&parameters, error, at_best.clone());
            warnings.extend(other_solution(&parameters, at_best.clone()));
        } else {
            warnings.push(
                "there are no standard errors, which need a sigma or more measurements than parameters"
                    .into(),
            );
        }
    }

    let has_converged = starts.iter().any(|start| start.status == Some(StartStatus::Converged));
    let (at_best, is_stiff) = (at_best.count() as u64, experiments.settings.method.is_stiff());
    let unconverged = || unconverged(starts, is_stiff);
    if has_converged && at_best == 0 {
        warnings.push(format!("the start with the least loss did not converge: {}", unconverged()));
    } else if has_converged && !is_stiff && starts.iter().any(|start| fault(start) == Some(Status::MaxSteps))
    {
        warnings.push(format!("some starts did not converge: {}", unconverged()));
    }
    let start = |start: &Descent| Start {
        initial: start.initial.clone(),
        values: start.values.clone(),
        loss: start.loss(),
        status: start.status.unwrap_or(StartStatus::Failed),
        iterations: start.iterations,
    };
    Fitted {
        loss: best.and_then(Descent::loss),
        parameters,
        combinations,
        starts: starts.iter().map(start).collect(),
        at_best,
        measurements,
        series,
        failure: (!has_converged).then(|| format!("no start converged: {}", unconverged())),
        warnings,
    }
}

/// What the data determine of pairs of undetermined `parameters`. `error` gives the standard error of a function
/// from its derivatives.
fn determined_pairs<'a>(
    parameters: &[Estimate],
    error: impl Fn([(usize, f64); 2]) -> Option<f64>,
    at_best: impl Iterator<Item = &'a Descent> + Clone,
) -> Vec<Estimate> {
    let open =
        Vec::from_iter((0..parameters.len()).filter(|&place| parameters[place].standard_error.is_none()));
    let combination = |a: usize, b: usize, (sign, combine): (char, Combination)| {
        let [value, by_a, by_b] = combine(parameters[a].value, parameters[b].value);
        let error =
            error([(a, by_a), (b, by_b)]).filter(|&error| error < LARGEST_RELATIVE_ERROR * value.abs())?;
        // At one point a sum can look like a product, but not at all the points that fit as well.
        let agrees = |start: &Descent| {
            (combine(start.values[a], start.values[b])[0] - value).abs()
                <= error.max(SAME_VALUE * value.abs())
        };
        let name = format!("{} {sign} {}", parameters[a].name, parameters[b].name);
        at_best.clone().all(agrees).then_some(Estimate {
            name,
            value,
            standard_error: Some(error),
            is_at_bound: false,
        })
    };
    let with_earlier = |(count, &b): (usize, &usize)| {
        open[..count].iter().find_map(|&a| COMBINATIONS.into_iter().find_map(|it| combination(a, b, it)))
    };
    open.iter().enumerate().filter_map(with_earlier).collect()
}

/// A warning if a start fits as well with other values of determined `parameters`, as when two rates can swap.
fn other_solution<'a>(parameters: &[Estimate], at_best: impl Iterator<Item = &'a Descent>) -> Option<String> {
    let difference = |(best, &value): (&Estimate, &f64)| {
        let reach = (SAME_MINIMUM * best.standard_error?).max(SAME_VALUE * best.value.abs());
        ((value - best.value).abs() > reach).then(|| format!("{} = {value:.4e}", best.name))
    };
    let mut differences =
        at_best.map(|start| Vec::from_iter(parameters.iter().zip(&start.values).filter_map(difference)));
    let other = differences.find(|differences| !differences.is_empty())?;
    Some(format!("another minimum fits the data as well, with {}", other.join(", ")))
}

/// Why the model could not be solved, if that ended `start`.
fn fault(start: &Descent) -> Option<Status> {
    start.fault.filter(|_| matches!(start.status, Some(StartStatus::Failed | StartStatus::Stalled)))
}

/// How many starts did not converge, for each reason.
fn unconverged(starts: &[Descent], is_stiff: bool) -> String {
    let mut counts = BTreeMap::<_, u64>::new();
    for start in starts {
        let what = match start.status {
            Some(StartStatus::Converged) => continue,
            Some(StartStatus::MaxIterations) => "used up `max_iterations` of [fit]",
            Some(StartStatus::Stalled) => "stalled",
            _ => "failed at once",
        };
        *counts.entry((what, fault(start))).or_default() += 1;
    }
    let reason = |((what, fault), count): ((&str, Option<Status>), u64)| match fault {
        None => format!("{count} {what}"),
        Some(Status::Ok) => format!("{count} {what} where an observed value or its gradient is not finite"),
        Some(Status::Stopped) => {
            format!("{count} {what} where an event stops the model before its last measurement")
        }
        Some(Status::MaxSteps) if !is_stiff => {
            format!(
                "{count} {what} where the solver ends with max_steps (if the model is stiff, try method = \"rodas5p\")"
            )
        }
        Some(status) => format!("{count} {what} where the solver ends with {status}"),
    };
    Vec::from_iter(counts.into_iter().map(reason)).join("; ")
}
