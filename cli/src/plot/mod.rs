//! `clotilla plot`. One pass over the results finds the axes, and a second bins the rows.

mod bins;
mod draw;
mod points;
mod scale;

use std::convert::Infallible;
use std::io::Write;
use std::path::PathBuf;

use bins::{AxisBins, Cell, Density, HEIGHT, WIDTH, bin_index};
use clotilla_files::{AtomicFile, ResultsReader};
use draw::{Axis, LINE_COLOURS, Marks, Picture};
use points::{Point, Points};
use scale::ColumnSummary;
use serde_json::json;

use crate::console::{print_message, print_result};
use crate::failure::{Failure, Result};
use crate::format::{pluralize, significant};
use crate::options::GlobalOptions;
use crate::paths::Paths;

/// Up to this many points are drawn larger than a pixel.
const FEW_POINTS: u64 = 20_000;

#[derive(clap::Args)]
pub struct Arguments {
    /// A .csv or .parquet file of results, or a run directory
    results: PathBuf,

    /// The column along the bottom: a swept name, or t for trajectories
    #[arg(long, value_name = "NAME", value_parser = column)]
    x: String,

    /// The column up the side, for a heat map
    #[arg(long, value_name = "NAME", value_parser = column)]
    y: Option<String>,

    /// The column to show, as height or as colour
    #[arg(long, value_name = "NAME", value_parser = column)]
    value: String,

    /// Give this column a logarithmic axis (repeatable) [default: those that were swept geometrically]
    #[arg(long, value_name = "NAME", value_parser = column)]
    log: Vec<String>,

    /// Give this column a linear axis (repeatable)
    #[arg(long, value_name = "NAME", value_parser = column)]
    linear: Vec<String>,

    /// A .png or .svg file
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
}

impl Arguments {
    pub fn paths(&self) -> Paths<'_> {
        Paths::default().input(&self.results).output(&self.out)
    }
}

/// A column's name as results spell it, so `u[3, 4]` as `u[3,4]`.
fn column(name: &str) -> std::result::Result<String, Infallible> {
    Ok(name
        .split_once('[')
        .map_or(name.into(), |(array, rest)| format!("{}[{}", array.trim(), rest.replace(' ', ""))))
}

struct Plot<'a> {
    arguments: &'a Arguments,
    points: Points,
}

/// What the first pass over the results found.
#[derive(Default)]
struct Overview {
    x: ColumnSummary,
    y: ColumnSummary,
    value: ColumnSummary,
    /// Of the first varied name that is on no axis.
    other: ColumnSummary,
    members: u64,
    failed: u64,
    /// Each combination of the varied values that are on no axis, up to one more than there are colours.
    series: Vec<Vec<f64>>,
}

pub fn run(arguments: &Arguments, options: &GlobalOptions) -> Result<()> {
    let out = &arguments.out;
    let encode = match out.extension().map(|extension| extension.to_ascii_lowercase()) {
        Some(extension) if extension == "png" => Picture::png,
        Some(extension) if extension == "svg" => Picture::svg,
        _ => return Err(Failure::unwritable(out, "its name must end in .png or .svg")),
    };
    let (plot, mut file) = (Plot::new(arguments)?, AtomicFile::create(out)?);
    let overview = plot.overview()?;
    if overview.members == 0 {
        return Err(Failure::Input(format!("{} has no rows to plot", arguments.results.display())));
    }
    let picture = match &arguments.y {
        Some(y) => plot.heat_map(&overview, y)?,
        None => plot.curves(&overview)?,
    };
    let bytes = encode(&picture).map_err(|error| Failure::write_failed(out, error))?;
    file.write_all(&bytes).map_err(|error| Failure::write_failed(out, error))?;
    file.commit()?;
    if options.json {
        return print_result(json!({"members": overview.members, "failed": overview.failed}));
    }
    print_result(format_args!("Plotted {} in {}", pluralize(overview.members, "member"), out.display()))
}

impl<'a> Plot<'a> {
    fn new(arguments: &'a Arguments) -> Result<Self> {
        let Arguments { x, y, value, log, linear, .. } = arguments;
        let results = ResultsReader::open(&arguments.results)?;
        if let Some(status) = results.run_status().filter(|status| !status.is_complete()) {
            print_message(format_args!("warning: {} is incomplete: {status}", arguments.results.display()));
        }
        log.iter().chain(linear).try_for_each(|name| results.column_index(name).map(drop))?;
        Ok(Self { arguments, points: Points::new(results, x, y.as_deref(), value)? })
    }

    fn overview(&self) -> Result<Overview> {
        let (mut overview, mut of_failed) = (Overview::default(), ColumnSummary::default());
        self.points.for_each(|point| {
            overview.x.add(point.x);
            overview.y.add(point.y);
            point.other_varied.first().into_iter().for_each(|&other| overview.other.add(other));
            overview.members += u64::from(point.is_first);
            overview.failed += u64::from(point.is_first && point.failed);
            // What a failed member reached is often huge, and would flatten all the rest.
            if point.failed { &mut of_failed } else { &mut overview.value }.add(point.value);
            if overview.series.len() <= LINE_COLOURS.len() && overview.series_of(&point).is_none() {
                overview.series.push(point.other_varied.into());
            }
        })?;
        if overview.value.count == 0 {
            overview.value = of_failed;
        }
        Ok(overview)
    }

    fn is_swept(&self, name: &str) -> bool {
        name == "t"
            || name == "member"
            || self.points.results.varied_columns().iter().any(|varied| varied == name)
    }

    fn is_log(&self, name: &String, summary: &ColumnSummary) -> bool {
        let geometric = self.is_swept(name) && summary.is_geometric();
        self.arguments.log.contains(name) || (geometric && !self.arguments.linear.contains(name))
    }

    fn axis(&self, name: &String, summary: &ColumnSummary, margin: f64) -> Axis {
        Axis { name: name.clone(), scale: summary.scale(self.is_log(name, summary)).widened(margin, margin) }
    }

    fn curves(&self, overview: &Overview) -> Result<Picture> {
        let (x, y) = (
            self.axis(&self.arguments.x, &overview.x, 0.02),
            self.axis(&self.arguments.value, &overview.value, 0.04),
        );
        let mut marks = if overview.series.len() <= LINE_COLOURS.len() && self.is_swept(&x.name) {
            let label = |others: &Vec<f64>| {
                let named = self.points.other_varied.iter().zip(others);
                let parts = named.map(|(name, &value)| format!("{name}={}", significant(value, 4)));
                parts.collect::<Vec<_>>().join(" ")
            };
            Marks::Lines(
                overview.series.iter().map(|others| (label(others), vec![Cell::default(); WIDTH])).collect(),
            )
        } else {
            let only_other = self.points.other_varied.first().filter(|_| self.points.other_varied.len() == 1);
            let colour = only_other.map(|name| self.axis(name, &overview.other, 0.0));
            Marks::Density(Density::new(), colour)
        };
        // A cross along the bottom marks each failed member. `cross` is the current member's.
        let (mut crosses, mut cross, mut previous) = (vec![false; WIDTH / 4], None, None);
        self.points.for_each(|point| {
            let position = (x.scale.position(point.x), y.scale.position(point.value));
            // A failed member's trajectory is drawn as far as it stays inside the axes.
            let is_valid = !point.failed || (self.points.over_time && (0.0..=1.0).contains(&position.1));
            let shown = is_valid && position.0.is_finite() && position.1.is_finite();
            if point.is_first {
                previous = None;
                cross.take().into_iter().for_each(|at: usize| crosses[at] = true);
            }
            // On a trajectory, the cross is at the last time that the member reached.
            if point.failed && position.0.is_finite() && (point.is_first || !point.value.is_nan()) {
                cross = Some(bin_index(position.0, crosses.len()));
            }
            match (&mut marks, previous) {
                (Marks::Lines(lines), _) if position.0.is_finite() => {
                    let cell =
                        &mut lines[overview.series_of(&point).unwrap_or(0)].1[bin_index(position.0, WIDTH)];
                    if shown { cell.add(position.1) } else { cell.failed = true }
                }
                (Marks::Density(density, colour_axis), previous) if shown => {
                    let colour = colour_axis.as_ref().map(|axis| axis.scale.position(point.other_varied[0]));
                    let colour = colour.filter(|colour| colour.is_finite()).unwrap_or(0.0);
                    match previous {
                        Some(previous) => density.line(previous, position, colour),
                        None => density.dot(position, (overview.value.count <= FEW_POINTS).into(), colour),
                    }
                }
                _ => {}
            }
            previous = shown.then_some(position);
        })?;
        cross.into_iter().for_each(|at| crosses[at] = true);
        let positions =
            (0..crosses.len()).filter(|&at| crosses[at]).map(|at| (at as f64 + 0.5) / crosses.len() as f64);
        Ok(Picture { failure_marks: positions.collect(), ..overview.picture(x, y, marks, "×") })
    }

    fn heat_map(&self, overview: &Overview, y: &String) -> Result<Picture> {
        let x = &self.arguments.x;
        // Scattered members need several to a cell, or the map would be full of holes.
        let most = |other: &ColumnSummary| match other.distinct() {
            Some(values) => overview.x.count / values.len().max(1) as u64,
            None => (overview.x.count / 6).isqrt(),
        };
        let x_bins = AxisBins::new(&overview.x, self.is_log(x, &overview.x), WIDTH, most(&overview.y));
        let y_bins = AxisBins::new(&overview.y, self.is_log(y, &overview.y), HEIGHT, most(&overview.x));
        let colour = self.axis(&self.arguments.value, &overview.value, 0.0);
        let mut cells = vec![Cell::default(); x_bins.len() * y_bins.len()];
        self.points.for_each(|point| {
            let Some((column, row)) = x_bins.bin(point.x).zip(y_bins.bin(point.y)) else { return };
            let (cell, position) =
                (&mut cells[row * x_bins.len() + column], colour.scale.position(point.value));
            cell.failed |= point.failed;
            if position.is_finite() {
                cell.add(position);
            }
        })?;
        let [x, y] =
            [(x, &x_bins), (y, &y_bins)].map(|(name, bins)| Axis { name: name.clone(), scale: bins.scale });
        Ok(overview.picture(x, y, Marks::Heat { x_bins, y_bins, cells, colour }, "■"))
    }
}

impl Overview {
    fn series_of(&self, point: &Point<'_>) -> Option<usize> {
        let same =
            |others: &Vec<f64>| others.iter().zip(point.other_varied).all(|(a, b)| a.total_cmp(b).is_eq());
        self.series.iter().position(same)
    }

    /// `symbol` is the mark of a failed member.
    fn picture(&self, x: Axis, y: Axis, marks: Marks, symbol: &str) -> Picture {
        let failure_label =
            (self.failed > 0).then(|| format!("{symbol} {} failed", indicatif::HumanCount(self.failed)));
        Picture {
            x,
            y,
            marks,
            failure_marks: Vec::new(),
            title: pluralize(self.members, "member"),
            failure_label,
        }
    }
}
