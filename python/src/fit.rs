//! Fitting a sweep's parameters to its data.

use std::sync::Arc;
use std::time::Instant;

use clotilla::fit::{Fit, Fitted, Series};
use clotilla_files::in_memory;
use pyo3::prelude::*;

use crate::array::Array;
use crate::error::{Error, Raise, to_json};
use crate::pending::{Pending, Progress};
use crate::scheduler::Scheduler;
use crate::sweep::{Sweep, with_sweep};
use crate::table::Table;

/// What a fit has found.
#[derive(IntoPyObject)]
struct Outcome {
    /// What the command prints with `--json`.
    summary_json: String,
    starts: Table,
    series: Vec<SeriesArrays>,
    warnings: Vec<String>,
}

#[derive(IntoPyObject)]
struct SeriesArrays {
    id: Option<String>,
    name: String,
    t: Array,
    measured: Array,
    sigma: Array,
    fitted: Array,
    curve_t: Array,
    curve: Array,
}

impl From<&Series> for SeriesArrays {
    fn from(series: &Series) -> Self {
        let [t, measured, sigma, fitted, curve_t, curve] = [
            Series::times,
            Series::measured,
            Series::sigmas,
            Series::fitted,
            Series::curve_times,
            Series::curve,
        ]
        .map(|values| values(series).to_vec().into());
        Self {
            id: series.id().map(Into::into),
            name: series.name().into(),
            t,
            measured,
            sigma,
            fitted,
            curve_t,
            curve,
        }
    }
}

fn outcome(fitted: &Fitted, seconds: f64) -> PyResult<Outcome> {
    if let Some(failure) = fitted.failure() {
        return Err(Error::new_err(failure));
    }
    Ok(Outcome {
        summary_json: to_json(&clotilla_cli::fit_json(fitted, seconds))?,
        starts: Table(in_memory::starts(fitted)),
        series: fitted.series().iter().map(Into::into).collect(),
        warnings: fitted.warnings().into(),
    })
}

#[pyfunction]
pub fn fit(scheduler: &Scheduler, sweep: &Sweep, curve_points: usize) -> Pending {
    let progress = Arc::<Progress>::default();
    let counter = progress.clone();
    let count = move |now: clotilla::fit::Progress| counter.set(now.finished(), now.starts());
    let pending = with_sweep!(&sweep.any, sweep => {
        let fitting = scheduler.inner.fit(Fit::new(sweep.clone()).curve_points(curve_points));
        let fitting = scheduler.devices.iter().fold(fitting, |fitting, word| fitting.device(word));
        let fitting = fitting.priority(scheduler.priority).on_progress(count);
        Pending::new(async {
            let start = Instant::now();
            outcome(&fitting.await.map_err(Raise::raise)?, start.elapsed().as_secs_f64())
        })
    });
    pending.with_progress(progress)
}
