//! [`Fit`], which users build or take from a sweep file.

use std::ops::Range;

use clotilla_core::{PrecisionExt, Real};
use clotilla_input::{InputError, InputErrorKind, Key, compact};

use super::descent::Descent;
use super::experiments::Experiments;
use crate::Sweep;
use crate::define::{FitSettings, Settings};
use crate::members::unit_points;

/// The search for the parameters and initial states at which a sweep's loss against its [data](Sweep::data) is
/// least.
///
/// Each listed member is an experiment, and their losses add. The sweep's grid and sample play no part.
#[derive(Clone, Debug)]
#[must_use]
pub struct Fit<T> {
    sweep: Sweep<T>,
    pub(super) curve_points: usize,
}

/// A fit that has passed its checks.
pub(super) struct Checked<T> {
    pub(super) experiments: Experiments<T>,
    pub(super) starts: Vec<Descent>,
    pub(super) warnings: Vec<String>,
}

impl<T: Real> Fit<T> {
    /// A fit with the settings of `[fit]`, if the sweep's file has that section.
    pub fn new(sweep: Sweep<T>) -> Self {
        Self { sweep, curve_points: 0 }
    }

    fn change(self, change: impl FnOnce(&mut FitSettings)) -> Self {
        Self { sweep: self.sweep.change(|sweep| change(sweep.fit.get_or_insert_default())), ..self }
    }

    /// Fits a parameter or an initial state, or each element of an array, within `bounds`, both ends included. It is
    /// searched on a log scale if they are positive. A name that has bounds already gets these.
    pub fn vary(self, name: impl Into<String>, bounds: Range<f64>) -> Self {
        let (name, bounds) = (name.into(), [bounds.start, bounds.end]);
        self.change(|fit| match fit.varied.iter_mut().find(|(varied, _)| compact(varied) == compact(&name)) {
            Some((_, old)) => *old = bounds,
            None => fit.varied.push((name, bounds)),
        })
    }

    /// From how many points to search, by default 64. The first has the sweep's own values, where those are within
    /// the bounds, and the others are spread over the bounds.
    pub fn starts(self, count: u64) -> Self {
        self.change(|fit| fit.starts = count)
    }

    /// Chooses other starts. The default is 0.
    pub fn seed(self, seed: u64) -> Self {
        self.change(|fit| fit.seed = seed)
    }

    /// How many steps a start may try, by default 500.
    pub fn max_iterations(self, count: u64) -> Self {
        self.change(|fit| fit.max_iterations = count)
    }

    /// Gives each [`Series`](super::Series) a curve of the best fit over the whole span, with about this many
    /// points. By default there is none.
    pub fn curve_points(self, count: usize) -> Self {
        Self { curve_points: count, ..self }
    }

    /// Checks the fit.
    ///
    /// # Errors
    /// The one that running it would give.
    pub fn check(&self) -> Result<(), InputError> {
        self.experiments().map(drop)
    }

    /// The sweep that its first round solves. Every round has the same kernels, so a scheduler can be given this
    /// one to build them or to show them. Its columns change between releases.
    ///
    /// # Errors
    /// As [`check`](Self::check).
    pub fn first_round(&self) -> Result<Sweep<T>, InputError> {
        let Checked { experiments, starts, .. } = self.checked()?;
        let points = starts.iter().take(experiments.points_per_round()).map(|start| &start.trial[..]);
        Ok(experiments.sweep(&Vec::from_iter(points)))
    }

    fn experiments(&self) -> Result<(Experiments<T>, FitSettings), InputError> {
        let settings = self.sweep.checked()?.0.settings.clone();
        let missing = || {
            Key::of(&["fit"])
                .error(InputErrorKind::Missing, "[fit.vary] must say what to fit, with its bounds")
        };
        let fit = settings.fit.clone().ok_or_else(missing)?;
        Ok((Experiments::new(&settings, &fit)?, fit))
    }

    pub(super) fn checked(&self) -> Result<Checked<T>, InputError> {
        let (experiments, fit) = self.experiments()?;
        let (parameters, precision) = (&experiments.space.parameters, experiments.space.precision);
        let start = |(number, shares): (u64, Vec<f64>)| {
            let values = parameters.iter().zip(shares).map(|(parameter, share)| {
                let [low, high] = parameter.bounds;
                let guess = parameter.guess.filter(|guess| number == 0 && (low..=high).contains(guess));
                precision.round(guess.unwrap_or_else(|| parameter.start(share, 2 * number >= fit.starts)))
            });
            Descent::new(values.collect())
        };
        let starts = (0..fit.starts).zip(unit_points(parameters.len(), fit.seed)).map(start).collect();
        let is_fitted = |name: &str| parameters.iter().any(|parameter| parameter.name == name);
        let warnings = Vec::from_iter(unswept_warning(&self.sweep.checked()?.0.settings, is_fitted));
        Ok(Checked { experiments, starts, warnings })
    }
}

/// A warning if a grid or a sample varies names that the fit does not.
fn unswept_warning(settings: &Settings, is_fitted: impl Fn(&str) -> bool) -> Option<String> {
    let drawn = settings.sample.iter().flat_map(|sample| &sample.varied).map(|(name, _)| name);
    let names = settings.axes.iter().map(|(name, _)| name).chain(drawn).filter(|name| !is_fitted(name));
    let names = Vec::from_iter(names.map(|name| format!("`{name}`")));
    (!names.is_empty())
        .then(|| format!("a fit ignores [sweep] and [sample], so these keep one value: {}", names.join(", ")))
}
