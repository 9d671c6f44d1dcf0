//! What a fit gives back.

use std::fmt;
use std::sync::Arc;

/// The result of a [`Fit`](super::Fit).
///
/// There is one even if no start converged, so look at [`failure`](Self::failure) first.
#[derive(Clone, Debug)]
pub struct Fitted {
    pub(super) loss: Option<f64>,
    pub(super) parameters: Vec<Estimate>,
    pub(super) combinations: Vec<Estimate>,
    pub(super) starts: Vec<Start>,
    pub(super) at_best: u64,
    pub(super) measurements: u64,
    pub(super) series: Vec<Series>,
    pub(super) failure: Option<String>,
    pub(super) warnings: Vec<String>,
}

impl Fitted {
    /// The least loss, unless every start failed.
    pub fn loss(&self) -> Option<f64> {
        self.loss
    }

    /// The fitted names in their order, with arrays written out. Their values are NaN if every start failed.
    pub fn parameters(&self) -> &[Estimate] {
        &self.parameters
    }

    /// The one of [`parameters`](Self::parameters) with this name.
    pub fn parameter(&self, name: &str) -> Option<&Estimate> {
        let name = clotilla_input::compact(name);
        self.parameters.iter().find(|parameter| parameter.name == name)
    }

    /// The products, ratios, sums and differences that the data determine, of two names that they do not determine
    /// apart. Each has a name such as `a * b`.
    pub fn combinations(&self) -> &[Estimate] {
        &self.combinations
    }

    /// Where each start began and ended.
    pub fn starts(&self) -> &[Start] {
        &self.starts
    }

    /// How many starts converged, to any minimum.
    pub fn converged(&self) -> u64 {
        self.starts.iter().filter(|start| start.status == StartStatus::Converged).count() as u64
    }

    /// How many of those reached the least loss, as nearly as the solver's tolerances can tell.
    pub fn at_best(&self) -> u64 {
        self.at_best
    }

    /// How many measurements the loss is over.
    pub fn measurements(&self) -> u64 {
        self.measurements
    }

    /// The data beside the best fit, for each experiment and each column that it has measurements in.
    pub fn series(&self) -> &[Series] {
        &self.series
    }

    /// Why no start converged, if none did.
    pub fn failure(&self) -> Option<String> {
        self.failure.clone()
    }

    /// What should be known before the result is trusted, such as that the best start did not converge.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }
}

/// A fitted value.
#[derive(Clone, Debug, PartialEq)]
pub struct Estimate {
    pub(super) name: String,
    pub(super) value: f64,
    pub(super) standard_error: Option<f64>,
    pub(super) is_at_bound: bool,
}

impl Estimate {
    /// The name of the parameter or the state.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its value in the best fit.
    pub fn value(&self) -> f64 {
        self.value
    }

    /// Its standard error, from the Jacobian. Unless the data have a sigma, their variance is taken to be
    /// loss / (measurements − parameters). None if the data do not determine it.
    pub fn standard_error(&self) -> Option<f64> {
        self.standard_error
    }

    /// Whether it is at one of its bounds, beyond which the loss may be less.
    pub fn is_at_bound(&self) -> bool {
        self.is_at_bound
    }
}

/// One of a fit's starts. Its lists are in the order of [`Fitted::parameters`].
#[derive(Clone, Debug, PartialEq)]
pub struct Start {
    pub(super) initial: Vec<f64>,
    pub(super) values: Vec<f64>,
    pub(super) loss: Option<f64>,
    pub(super) status: StartStatus,
    pub(super) iterations: u64,
}

impl Start {
    /// The values that it began with.
    pub fn initial(&self) -> &[f64] {
        &self.initial
    }

    /// The best values that it found.
    pub fn values(&self) -> &[f64] {
        &self.values
    }

    /// The loss at those, unless it failed.
    pub fn loss(&self) -> Option<f64> {
        self.loss
    }

    /// How it ended.
    pub fn status(&self) -> StartStatus {
        self.status
    }

    /// How many steps it tried.
    pub fn iterations(&self) -> u64 {
        self.iterations
    }
}

/// How a [`Start`] ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum StartStatus {
    /// No step within the bounds lessens its loss noticeably.
    Converged,
    /// It used up its [iterations](super::Fit::max_iterations).
    MaxIterations,
    /// Its loss falls towards values at which the model cannot be solved.
    Stalled,
    /// The model cannot be solved at its first values.
    Failed,
}

impl StartStatus {
    /// Its word in the results.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Converged => "converged",
            Self::MaxIterations => "max_iterations",
            Self::Stalled => "stalled",
            Self::Failed => "failed",
        }
    }
}

impl fmt::Display for StartStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// One experiment's measurements in one column, in the order of integration, beside the best fit.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Series {
    pub(super) id: Option<String>,
    pub(super) name: String,
    pub(super) times: Vec<f64>,
    pub(super) measured: Vec<f64>,
    pub(super) sigmas: Vec<f64>,
    pub(super) fitted: Vec<f64>,
    pub(super) curve_times: Arc<[f64]>,
    pub(super) curve: Vec<f64>,
}

impl Series {
    /// The experiment's `ID`, if the data have that column.
    pub fn id(&self) -> Option<&str> {
        self.id.as_deref()
    }

    /// The name of the column.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The time of each measurement.
    pub fn times(&self) -> &[f64] {
        &self.times
    }

    /// The measured values.
    pub fn measured(&self) -> &[f64] {
        &self.measured
    }

    /// The sigma of each measurement. Empty if the column has none.
    pub fn sigmas(&self) -> &[f64] {
        &self.sigmas
    }

    /// The model's value at each measurement.
    pub fn fitted(&self) -> &[f64] {
        &self.fitted
    }

    /// The times of [`curve`](Self::curve).
    pub fn curve_times(&self) -> &[f64] {
        &self.curve_times
    }

    /// The model's values over the whole span, if the fit [asks for them](super::Fit::curve_points).
    pub fn curve(&self) -> &[f64] {
        &self.curve
    }
}
