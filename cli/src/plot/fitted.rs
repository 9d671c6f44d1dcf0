//! The data of a fit beside its curves, in a panel for each scale.

use clotilla::fit::{Fitted, Series};

use super::colours::{DISTINCT_COLOURS, viridis};
use super::file::PlotFile;
use super::picture::{Axis, Legend, Marks, Picture, Tally, Trace};
use super::scale::ColumnSummary;
use crate::console::print_message;
use crate::failure::Result;
use crate::format::significant;

/// Columns of one experiment share a panel while their magnitudes are within this factor.
const SHARED_SCALE: f64 = 50.0;
const MAX_PANELS: usize = 16;
/// A key has room for this many experiments.
const MAX_KEY_ENTRIES: usize = 18;
/// Time gets a logarithmic axis if half of the measurements come before this share of the last one's time.
const EARLY: f64 = 0.02;
const MARGIN: f64 = 0.04;

pub fn draw_fit(fitted: &Fitted, file: PlotFile) -> Result<()> {
    let all = fitted.series();
    let has_ids = all.iter().any(|series| series.id() != all[0].id());
    let mut panels = if has_ids { by_column(all) } else { by_scale(all) };
    if panels.len() > MAX_PANELS {
        print_message(format_args!("note: the plot has the first {MAX_PANELS} of {} panels", panels.len()));
        panels.truncate(MAX_PANELS);
    }
    let pictures = Vec::from_iter(panels.iter().map(|series| picture(series, has_ids)));
    file.draw(
        &pictures,
        &format!("The best fit, with a loss of {}", significant(fitted.loss().unwrap_or(f64::NAN), 6)),
    )
}

/// A panel for each column, with all of its experiments.
fn by_column(all: &[Series]) -> Vec<Vec<&Series>> {
    let mut panels = Vec::<Vec<&Series>>::new();
    for series in all {
        match panels.iter_mut().find(|panel| panel[0].name() == series.name()) {
            Some(panel) => panel.push(series),
            None => panels.push(vec![series]),
        }
    }
    panels
}

/// Panels of columns that one axis shows well.
fn by_scale(all: &[Series]) -> Vec<Vec<&Series>> {
    let magnitude = |series: &Series| series.measured().iter().fold(0.0, |most, value| value.abs().max(most));
    let mut panels = Vec::<Vec<&Series>>::new();
    for series in all {
        let is_alike = |other: &&Series| {
            let [own, other] = [series, other].map(magnitude);
            own.max(other) <= SHARED_SCALE * own.min(other)
        };
        match panels
            .iter_mut()
            .find(|panel| panel.len() < DISTINCT_COLOURS.len() && panel.iter().all(is_alike))
        {
            Some(panel) => panel.push(series),
            None => panels.push(vec![series]),
        }
    }
    panels
}

/// Each measurement's time, and its value with one sigma less and more.
fn measurements(series: &Series) -> impl Iterator<Item = (f64, [f64; 3])> {
    let sigmas = series.sigmas().iter().chain(std::iter::repeat(&0.0));
    let points = series.times().iter().zip(series.measured()).zip(sigmas);
    points.map(|((&time, &value), sigma)| (time, [value - sigma, value, value + sigma]))
}

fn picture(panel: &[&Series], has_ids: bool) -> Picture {
    let mut times = Vec::from_iter(panel.iter().flat_map(|series| series.times()).copied());
    times.sort_by(f64::total_cmp);
    let is_log = times[0] > 0.0 && times[times.len() / 2] < EARLY * times[times.len() - 1];
    let is_shown = |time: f64| !is_log || time >= times[0];
    let curve = |series: &Series| {
        let points = series.curve_times().iter().copied().zip(series.curve().iter().copied());
        Vec::from_iter(points.filter(|&(time, value)| is_shown(time) && value.is_finite()))
    };
    let [mut along, mut up] = <[ColumnSummary; 2]>::default();
    for series in panel {
        let measured = measurements(series).flat_map(|(time, values)| values.map(|value| (time, value)));
        for (time, value) in measured.chain(curve(series)) {
            along.add(time);
            up.add(value);
        }
    }
    let (x, y) =
        (along.scale(is_log).widened(MARGIN / 2.0, MARGIN / 2.0), up.scale(false).widened(MARGIN, MARGIN));
    let colour = |place: usize| match panel.len() {
        count if count <= DISTINCT_COLOURS.len() => DISTINCT_COLOURS[place],
        count => viridis(place as f64 / count as f64),
    };
    let trace = |(place, series): (usize, &&Series)| Trace {
        colour: colour(place),
        curve: curve(series).into_iter().map(|(time, value)| (x.position(time), y.position(value))).collect(),
        points: measurements(series)
            .map(|(time, values)| (x.position(time), values.map(|it| y.position(it))))
            .collect(),
    };
    let label = |series: &Series| series.id().filter(|_| has_ids).unwrap_or(series.name()).to_owned();
    let entries = panel.iter().enumerate().map(|(place, series)| (label(series), colour(place)));
    let is_one_column = has_ids || panel.len() == 1;
    Picture {
        x: Axis { caption: "t".into(), scale: x, is_count: false },
        y: Axis {
            caption: if is_one_column { panel[0].name().into() } else { String::new() },
            scale: y,
            is_count: false,
        },
        marks: Marks::Traces(panel.iter().enumerate().map(trace).collect()),
        legend: match panel.len() {
            1 if !has_ids => Legend::None,
            ..=MAX_KEY_ENTRIES => {
                Legend::Key { heading: has_ids.then(|| "ID".into()), entries: entries.collect() }
            }
            _ => Legend::None,
        },
        failure_marks: Vec::new(),
        tally: Tally::default(),
    }
}
