//! A sweep's summary for people.

use clotilla::statistics::{Point, SobolIndex};
use clotilla::{Column, DeviceInfo, Extreme, Quantity, Schema, Statistics};
use indicatif::HumanCount;

use super::facts::{end_states, status_counts};
use crate::format::{align_columns, cells, pluralize, significant};
use crate::sweep::progress::Outcome;

/// The characters in a histogram's longest bar.
const BAR_WIDTH: usize = 40;
/// The most states and values that are listed when no statistics were asked for.
const MAX_STATES: usize = 100;
/// The most rows of statistics by point, and of Sobol indices.
const MAX_POINT_ROWS: usize = 200;

pub fn summary(Outcome { statistics, shares, seconds }: &Outcome, schema: &Schema) -> String {
    let solved: u64 = shares.iter().map(|(_, members)| members).sum();
    let mut headline = format!("Solved {} in {} s", pluralize(solved, "member"), significant(*seconds, 3));
    if solved < statistics.member_count() {
        headline +=
            &format!("; the directory held {} already", HumanCount(statistics.member_count() - solved));
    }
    if statistics.rescued() > 0 {
        headline += &format!("; {} rescued", HumanCount(statistics.rescued()));
    }
    let share = |(device, members): &(DeviceInfo, u64)| {
        let percent = format!("{:.1}%", 100.0 * *members as f64 / solved as f64);
        cells([device.id(), device.name(), &integer(*members), &percent])
    };
    let statuses =
        status_counts(statistics).map(|(status, members)| cells([status.as_str(), &integer(members)]));
    let mut sections = vec![
        headline,
        section(["device", "name", "members", "share"], shares.iter().map(share), 2),
        section(["status", "members"], statuses, 1),
    ];
    if schema.reports_statistics() {
        sections.extend(statistics_sections(statistics, schema));
    } else {
        let states = end_states(statistics, schema)
            .take(MAX_STATES)
            .map(|(name, extent)| [&[name.clone()][..], &extent.map(real)].concat());
        let kind = if schema.values().is_empty() { "state" } else { "name" };
        sections.push(section([kind, "min", "mean", "max"], states, 1));
        if let more @ 1.. = (schema.states().len() + schema.values().len()).saturating_sub(MAX_STATES) {
            let more = pluralize(more as u64, &format!("more {kind}"));
            sections.push(format!("… and {more}. --json gives all, and `states` in [output] chooses some."));
        }
    }
    sections.retain(|section| !section.is_empty());
    sections.join("\n\n")
}

/// The tables and histograms that `[statistics]` asks for.
fn statistics_sections(statistics: &Statistics, schema: &Schema) -> Vec<String> {
    let quantiles = Vec::from_iter(schema.quantiles().iter().map(|level| format!("q{level}")));
    let header = ["count", "mean", "variance", "min", "(member)", "max", "(member)"];
    let header = header.into_iter().chain(quantiles.iter().map(String::as_str));
    let extreme = |extreme: Option<Extreme>| {
        [
            real(extreme.map(|at| at.value())),
            extreme.map(|at| format!("({})", at.member())).unwrap_or_default(),
        ]
    };
    let row = |of: &Quantity| {
        let moments = [of.name().into(), integer(of.count()), real(of.mean()), real(of.variance())];
        let found = of.quantiles().unwrap_or_default();
        let quantiles = Vec::from_iter((0..quantiles.len()).map(|place| real(found.get(place).copied())));
        [&moments[..], &extreme(of.min()), &extreme(of.max()), &quantiles].concat()
    };
    let mut sections = if schema.point_count().is_some() {
        let of_point = |point: Point<'_>| {
            let cells = point_cells(point, schema);
            Vec::from_iter(point.at_end().iter().map(|quantity| [cells.clone(), row(quantity)].concat()))
        };
        let names = Vec::from_iter(schema.point_columns().map(Column::name).chain(["at the end"]));
        let rows = statistics.points().flat_map(of_point).take(MAX_POINT_ROWS);
        let is_cut = statistics.points().count() * statistics.at_end().len() > MAX_POINT_ROWS;
        let has_more = is_cut || statistics.at_saved().len() > 0;
        vec![
            section(names.iter().copied().chain(header), rows, names.len()),
            if has_more {
                "… --statistics PATH and --json give every point and time.".into()
            } else {
                String::new()
            },
        ]
    } else {
        let saved = statistics.at_saved().flat_map(|(t, states)| {
            states.iter().map(move |state| [vec![significant(t, 9)], row(state)].concat())
        });
        vec![
            section(["t", "name"].into_iter().chain(header.clone()), saved, 2),
            section(["at the end"].into_iter().chain(header), statistics.at_end().iter().map(row), 1),
        ]
    };
    sections.extend(statistics.at_end().iter().filter_map(histogram));
    sections.push(indices(statistics, schema));
    sections
}

/// A point's values in the columns that tell the points apart.
fn point_cells(point: Point<'_>, schema: &Schema) -> Vec<String> {
    Vec::from_iter(schema.point_columns().map(|column| {
        let label = schema.point_label(column, point.number()).map(|label| label.escape_debug().to_string());
        label.unwrap_or_else(|| real(schema.point_value(column, point.number())))
    }))
}

/// The table of Sobol indices, if there are any.
fn indices(statistics: &Statistics, schema: &Schema) -> String {
    let row = |point: &[String], index: SobolIndex| {
        let share = |share: Option<f64>| share.map_or("-".into(), |share| format!("{share:.4}"));
        let interval =
            |ends: Option<[f64; 2]>| ends.map_or("-".into(), |[low, high]| format!("{low:.4} to {high:.4}"));
        let [first, total] = [index.first(), index.total()].map(share);
        let [of_first, of_total] = [index.first_interval(), index.total_interval()].map(interval);
        let own = cells([
            index.quantity(),
            index.name(),
            &first,
            &of_first,
            &total,
            &of_total,
            &integer(index.count()),
        ]);
        [point, &own].concat()
    };
    let of_point = |point: Point<'_>| {
        let cells = point_cells(point, schema);
        Vec::from_iter(point.indices().into_iter().map(|index| row(&cells, index)))
    };
    let mut rows = statistics
        .indices()
        .into_iter()
        .map(|index| row(&[], index))
        .chain(statistics.points().flat_map(of_point));
    let names = Vec::from_iter(schema.point_columns().map(Column::name).chain(["Sobol indices of", "by"]));
    let header = names.iter().copied().chain(["first", "95%", "total", "95%", "draws"]);
    let table = section(header, rows.by_ref().take(MAX_POINT_ROWS), names.len());
    if rows.next().is_some() { table + "\n… --json gives all." } else { table }
}

fn histogram(quantity: &Quantity) -> Option<String> {
    let histogram = quantity.histogram()?;
    let (range, counts) = (histogram.range(), histogram.counts());
    let edge = |index: usize| {
        let share = index as f64 / counts.len() as f64;
        significant(range.start * (1.0 - share) + range.end * share, 6)
    };
    let bins = counts
        .iter()
        .enumerate()
        .map(|(index, &members)| (format!("{} to {}", edge(index), edge(index + 1)), members));
    let outside = |side, index, members| (members > 0).then(|| (format!("{side} {}", edge(index)), members));
    let bins: Vec<_> = (outside("below", 0, histogram.below()).into_iter().chain(bins))
        .chain(outside("above", counts.len(), histogram.above()))
        .collect();
    let most = bins.iter().map(|&(_, members)| members).max()?.max(1);
    let row = |(label, members): &(String, u64)| {
        let bar = "#".repeat((*members as f64 / most as f64 * BAR_WIDTH as f64).ceil() as usize);
        cells([label, &integer(*members), &format!("{bar:BAR_WIDTH$}")])
    };
    Some(section([quantity.name(), "members"], bins.iter().map(row), 1))
}

/// A table, or nothing if it has no rows.
fn section<'a>(
    header: impl IntoIterator<Item = &'a str>,
    rows: impl Iterator<Item = Vec<String>>,
    left_aligned: usize,
) -> String {
    let rows: Vec<_> = [header.into_iter().map(String::from).collect()].into_iter().chain(rows).collect();
    if rows.len() > 1 { align_columns(&rows, left_aligned) } else { String::new() }
}

fn integer(count: u64) -> String {
    HumanCount(count).to_string()
}

fn real(value: Option<f64>) -> String {
    value.map_or("-".into(), |value| significant(value, 6))
}
