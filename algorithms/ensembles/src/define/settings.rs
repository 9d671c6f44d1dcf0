//! Everything that defines a sweep, whether it came from builders or from a file.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use clotilla_core::Precision;
use clotilla_models::{DoseFile, EventDefinition, Model};

use super::{
    Axis, Calculus, Data, DoseRecords, FitSettings, GradientSettings, LOSS, Method, Rescue, Sample, Sampling,
    SummaryDefinition,
};

/// The absolute tolerance of a sweep that gives none.
pub(super) const DEFAULT_ATOL: f64 = 1e-9;

/// A sweep as it was written, before any check. `Sweep`'s methods describe the fields of their names.
#[derive(Clone, Debug)]
pub(crate) struct Settings {
    /// The text of its file, if it came from one.
    pub(crate) source: Option<Arc<str>>,
    /// The other files that its file named.
    pub(crate) named_files: Vec<PathBuf>,
    pub(crate) model: Model,
    pub(crate) time: [f64; 2],
    pub(crate) precision: Precision,
    pub(crate) method: Method,
    pub(crate) calculus: Calculus,
    pub(crate) rtol: f64,
    pub(crate) atol: f64,
    /// The states that have an absolute tolerance of their own. A state's last entry counts.
    pub(crate) state_atols: Vec<(String, f64)>,
    pub(crate) dt: Option<f64>,
    /// The longest adaptive step.
    pub(crate) max_dt: Option<f64>,
    pub(crate) max_steps: u64,
    pub(crate) rescue: Option<Rescue>,
    /// Parameters and initial states that `Sweep::set` overrides. A name's last entry counts.
    pub(crate) values: Vec<(String, f64)>,
    /// The varied names of a grid, the slowest first.
    pub(crate) axes: Vec<(String, Axis)>,
    pub(crate) sample: Option<Sample>,
    /// The varied names of listed members, each with every member's value.
    pub(crate) listed: Vec<(String, Arc<[f64]>)>,
    /// The labels of listed members, each with every member's text.
    pub(crate) labels: Vec<(String, Arc<[String]>)>,
    /// How often each member is solved, if the sweep says so.
    pub(crate) replicates: Option<u64>,
    /// The seed of the random numbers that members draw as they run, if the sweep gives one.
    pub(crate) seed: Option<u64>,
    /// Whether each member's varied values are handed to it, as in a rescue, and not computed.
    pub(crate) is_given_values: bool,
    pub(crate) events: Vec<EventDefinition>,
    pub(crate) doses: Vec<DoseFile>,
    pub(crate) dose_records: Option<Arc<DoseRecords>>,
    pub(crate) data: Option<Arc<Data>>,
    /// Whether each member saves at the times of its own data, in place of summing a loss, as in a fit. `save_at`
    /// then gives only the number of rows.
    pub(crate) saves_at_data: bool,
    pub(crate) fit: Option<FitSettings>,
    /// Whether the events that have `record` are logged. No other result depends on it.
    pub(crate) keeps_log: bool,
    /// The states and arrays of states to write. None means all.
    pub(crate) output_states: Option<Vec<String>>,
    pub(crate) save_at: Option<Axis>,
    /// The key and the expression of each entry of `[output.values]`.
    pub(crate) output_values: Vec<(String, String)>,
    /// Each summary, with its name.
    pub(crate) summaries: Vec<(String, SummaryDefinition)>,
    pub(crate) gradients: Option<GradientSettings>,
    /// Whether statistics are asked for, as a file does with `[statistics]`.
    pub(crate) reports_statistics: bool,
    pub(crate) statistics_at_saved: bool,
    /// Whether statistics are taken apart for each grid point and listed member.
    pub(crate) statistics_by_point: bool,
    /// The share of the members that lies below each quantile that is asked for.
    pub(crate) quantiles: Vec<f64>,
    /// The state, value or summary that each histogram counts, its range, and its number of bins.
    pub(crate) histograms: Vec<(String, Range<f64>, u64)>,
}

impl Settings {
    pub(crate) fn has_loss(&self) -> bool {
        self.data.is_some() && !self.saves_at_data
    }

    /// The names of the summaries, of which any loss is the last.
    pub(crate) fn summary_names(&self) -> impl Iterator<Item = &str> {
        self.summaries.iter().map(|(name, _)| name.as_str()).chain(self.has_loss().then_some(LOSS))
    }

    /// The sample, if it is by Saltelli's scheme.
    pub(crate) fn saltelli(&self) -> Option<&Sample> {
        self.sample.as_ref().filter(|sample| sample.method == Sampling::Saltelli)
    }

    pub(crate) fn new(model: Model, time: [f64; 2], precision: Precision) -> Self {
        Self {
            source: None,
            named_files: Vec::new(),
            model,
            time,
            precision,
            method: Method::default(),
            calculus: Calculus::default(),
            rtol: 1e-6,
            atol: DEFAULT_ATOL,
            state_atols: Vec::new(),
            dt: None,
            max_dt: None,
            max_steps: 100_000,
            rescue: None,
            values: Vec::new(),
            axes: Vec::new(),
            sample: None,
            listed: Vec::new(),
            labels: Vec::new(),
            replicates: None,
            seed: None,
            is_given_values: false,
            events: Vec::new(),
            doses: Vec::new(),
            dose_records: None,
            data: None,
            saves_at_data: false,
            fit: None,
            keeps_log: true,
            output_states: None,
            save_at: None,
            output_values: Vec::new(),
            summaries: Vec::new(),
            gradients: None,
            reports_statistics: false,
            statistics_at_saved: false,
            statistics_by_point: false,
            quantiles: Vec::new(),
            histograms: Vec::new(),
        }
    }
}
