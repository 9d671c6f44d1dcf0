use std::ops::Range;
use std::sync::Arc;

use clotilla_core::Precision;
use clotilla_models::{EventDefinition, Model};

use super::{Axis, Method, Rescue, Sample};

/// A sweep as it was written.
#[derive(Clone, Debug)]
pub(crate) struct Settings {
    /// The text of its file, if it came from one.
    pub(crate) source: Option<Arc<str>>,
    pub(crate) model: Model,
    pub(crate) time: [f64; 2],
    pub(crate) precision: Precision,
    pub(crate) method: Method,
    pub(crate) rtol: f64,
    pub(crate) atol: f64,
    pub(crate) state_atols: Vec<(String, f64)>,
    pub(crate) dt: Option<f64>,
    pub(crate) max_steps: u64,
    pub(crate) rescue: Option<Rescue>,
    pub(crate) values: Vec<(String, f64)>,
    pub(crate) axes: Vec<(String, Axis)>,
    pub(crate) sample: Option<Sample>,
    pub(crate) listed: Vec<(String, Arc<[f64]>)>,
    pub(crate) events: Vec<EventDefinition>,
    pub(crate) save_at: Option<Axis>,
    pub(crate) summaries: Vec<(String, String)>,
    pub(crate) reports_statistics: bool,
    pub(crate) statistics_at_saved: bool,
    pub(crate) histograms: Vec<(String, Range<f64>, u64)>,
}

impl Settings {
    pub(crate) fn new(model: Model, time: [f64; 2], precision: Precision) -> Self {
        Self {
            source: None,
            model,
            time,
            precision,
            method: Method::default(),
            rtol: 1e-6,
            atol: 1e-9,
            state_atols: Vec::new(),
            dt: None,
            max_steps: 100_000,
            rescue: None,
            values: Vec::new(),
            axes: Vec::new(),
            sample: None,
            listed: Vec::new(),
            events: Vec::new(),
            save_at: None,
            summaries: Vec::new(),
            reports_statistics: false,
            statistics_at_saved: false,
            histograms: Vec::new(),
        }
    }
}
