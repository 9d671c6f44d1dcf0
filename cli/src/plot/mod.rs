//! `clotilla plot`. One pass over the results finds the axes, and a second bins the rows.

mod bins;
mod draw;
mod results;
mod scale;

use std::io::Write;
use std::path::PathBuf;

use bins::{Cell, Density, HEIGHT, Strips, WIDTH, bin};
use draw::{Axis, LINE_COLOURS, Marks, Picture};
use results::Results;
use scale::Survey;
use serde_json::json;

use crate::common::Common;
use crate::failure::{Failure, Result, print};
use crate::layout::{count, number};
use crate::whole::Whole;

/// Up to this many points are drawn larger than a pixel.
const FEW_POINTS: u64 = 20_000;

#[derive(clap::Args)]
pub struct Arguments {
    /// A .csv or .parquet file of results, or a run directory
    results: PathBuf,

    /// The column along the bottom: a swept name, or t for trajectories
    #[arg(long, value_name = "NAME")]
    x: String,

    /// The column up the side, for a heat map
    #[arg(long, value_name = "NAME")]
    y: Option<String>,

    /// The column to show, as height or as colour
    #[arg(long, value_name = "NAME")]
    value: String,

    /// Give this column a logarithmic axis (repeatable) [default: those that were swept geometrically]
    #[arg(long, value_name = "NAME")]
    log: Vec<String>,

    /// Give this column a linear axis (repeatable)
    #[arg(long, value_name = "NAME")]
    linear: Vec<String>,

    /// A .png or .svg file
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
}

/// One row, as the plot sees it.
struct Point<'a> {
    x: f64,
    y: f64,
    value: f64,
    failed: bool,
    /// Whether it is the first of its member.
    starts: bool,
    /// The varied values that are on no axis.
    others: &'a [f64],
}

struct Plot<'a> {
    arguments: &'a Arguments,
    results: Results,
    /// The columns of x, y, the value, the member, the status and then the others.
    wanted: Vec<usize>,
    /// Whether every saved time is shown, and not only each member's last.
    over_time: bool,
}

/// What the first pass found.
#[derive(Default)]
struct Overview {
    x: Survey,
    y: Survey,
    value: Survey,
    /// Of the first of the `others`.
    other: Survey,
    members: u64,
    failed: u64,
    /// The different `others`, up to one more than there are colours.
    series: Vec<Vec<f64>>,
}

pub fn run(arguments: &Arguments, common: &Common) -> Result<()> {
    let out = &arguments.out;
    let encode = match out.extension().map(|extension| extension.to_ascii_lowercase()) {
        Some(extension) if extension == "png" => Picture::png,
        Some(extension) if extension == "svg" => Picture::svg,
        _ => return Err(Failure::unwritable(out, "its name must end in .png or .svg")),
    };
    let (plot, mut file) = (Plot::new(arguments)?, Whole::output(out)?);
    let overview = plot.overview()?;
    if overview.members == 0 {
        return Err(Failure::Input(format!("{} has no rows to plot", arguments.results.display())));
    }
    let picture = match &arguments.y {
        Some(y) => plot.heat_map(&overview, y)?,
        None => plot.curves(&overview)?,
    };
    let bytes = encode(&picture).map_err(|error| Failure::writing(out, error))?;
    file.write_all(&bytes).and_then(|()| file.finish()).map_err(|error| Failure::writing(out, error))?;
    if common.json {
        return print(json!({"members": overview.members, "failed": overview.failed}));
    }
    print(format_args!("Plotted {} in {}", count(overview.members, "member"), out.display()))
}

impl<'a> Plot<'a> {
    fn new(arguments: &'a Arguments) -> Result<Self> {
        let Arguments { x, y, value, log, linear, .. } = arguments;
        let results = Results::open(&arguments.results)?;
        log.iter().chain(linear).try_for_each(|name| results.column(name).map(drop))?;
        let names = [x, y.as_ref().unwrap_or(x), value, "member", "status"];
        let mut wanted = names.iter().map(|name| results.column(name)).collect::<Result<Vec<_>>>()?;
        let others =
            results.varied().filter(|column| y.is_none() && *column != wanted[0]).collect::<Vec<_>>();
        wanted.extend(others);
        Ok(Self { arguments, results, wanted, over_time: names[..2].contains(&"t") })
    }

    fn points(&self, mut each: impl FnMut(Point<'_>)) -> Result<()> {
        let mut give = |row: &[f64], starts| {
            each(Point {
                x: row[0],
                y: row[1],
                value: row[2],
                failed: row[4] == 1.0,
                starts,
                others: &row[5..],
            });
        };
        // A row is known to be its member's last only when the next is read.
        let (mut last, mut starts) = (Vec::new(), true);
        self.results.scan(&self.wanted, |row| {
            if !last.is_empty() && (self.over_time || last[3] != row[3]) {
                give(&last, std::mem::replace(&mut starts, last[3] != row[3]));
            }
            // A member that was stopped has no states at the later saved times.
            if self.over_time || last.get(3) != Some(&row[3]) || !row[2].is_nan() {
                row.clone_into(&mut last);
            }
        })?;
        if !last.is_empty() {
            give(&last, starts);
        }
        Ok(())
    }

    fn overview(&self) -> Result<Overview> {
        let (mut overview, mut of_failed) = (Overview::default(), Survey::default());
        self.points(|point| {
            overview.x.add(point.x);
            overview.y.add(point.y);
            point.others.first().into_iter().for_each(|&other| overview.other.add(other));
            overview.members += u64::from(point.starts);
            overview.failed += u64::from(point.starts && point.failed);
            // What a failed member reached is often huge, and would flatten all the rest.
            if point.failed { &mut of_failed } else { &mut overview.value }.add(point.value);
            if overview.series.len() <= LINE_COLOURS.len() && overview.series_of(&point).is_none() {
                overview.series.push(point.others.into());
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
            || self.results.find(name).is_some_and(|at| self.results.varied().contains(&at))
    }

    fn is_log(&self, name: &String, survey: &Survey) -> bool {
        let geometric = self.is_swept(name) && survey.is_geometric();
        self.arguments.log.contains(name) || (geometric && !self.arguments.linear.contains(name))
    }

    fn axis(&self, name: &String, survey: &Survey, margin: f64) -> Axis {
        Axis { name: name.clone(), scale: survey.scale(self.is_log(name, survey)).widened(margin, margin) }
    }

    fn curves(&self, overview: &Overview) -> Result<Picture> {
        let (x, y) = (
            self.axis(&self.arguments.x, &overview.x, 0.02),
            self.axis(&self.arguments.value, &overview.value, 0.04),
        );
        let mut marks = if overview.series.len() <= LINE_COLOURS.len() && self.is_swept(&x.name) {
            let label = |others: &Vec<f64>| {
                let named = self.wanted[5..].iter().zip(others);
                let parts = named
                    .map(|(&column, &value)| format!("{}={}", self.results.names[column], number(value, 4)));
                parts.collect::<Vec<_>>().join(" ")
            };
            Marks::Lines(
                overview.series.iter().map(|others| (label(others), vec![Cell::default(); WIDTH])).collect(),
            )
        } else {
            let only_other = self.wanted.get(5).filter(|_| self.wanted.len() == 6);
            let colour =
                only_other.map(|&column| self.axis(&self.results.names[column], &overview.other, 0.0));
            Marks::Density(Density::new(), colour)
        };
        let (mut crosses, mut cross, mut previous) = (vec![false; WIDTH / 4], None, None);
        self.points(|point| {
            let place = (x.scale.place(point.x), y.scale.place(point.value));
            // A trajectory is good as far as it goes.
            let is_good = !point.failed || (self.over_time && (0.0..=1.0).contains(&place.1));
            let shown = is_good && place.0.is_finite() && place.1.is_finite();
            if point.starts {
                previous = None;
                cross.take().into_iter().for_each(|at: usize| crosses[at] = true);
            }
            // On a trajectory, the cross is at the last time that the member reached.
            if point.failed && place.0.is_finite() && (point.starts || !point.value.is_nan()) {
                cross = Some(bin(place.0, crosses.len()));
            }
            match (&mut marks, previous) {
                (Marks::Lines(lines), _) if place.0.is_finite() => {
                    let cell = &mut lines[overview.series_of(&point).unwrap_or(0)].1[bin(place.0, WIDTH)];
                    if shown { cell.add(place.1) } else { cell.failed = true }
                }
                (Marks::Density(density, colour), previous) if shown => {
                    let tint = colour.as_ref().map(|colour| colour.scale.place(point.others[0]));
                    let tint = tint.filter(|tint| tint.is_finite()).unwrap_or(0.0);
                    match previous {
                        Some(previous) => density.line(previous, place, tint),
                        None => density.dot(place, (overview.value.count <= FEW_POINTS).into(), tint),
                    }
                }
                _ => {}
            }
            previous = shown.then_some(place);
        })?;
        cross.into_iter().for_each(|at| crosses[at] = true);
        let places =
            (0..crosses.len()).filter(|&at| crosses[at]).map(|at| (at as f64 + 0.5) / crosses.len() as f64);
        Ok(Picture { crosses: places.collect(), ..overview.picture(x, y, marks, "×") })
    }

    fn heat_map(&self, overview: &Overview, y: &String) -> Result<Picture> {
        let x = &self.arguments.x;
        // Scattered members need several to a cell, or the map would be full of holes.
        let most = |other: &Survey| match other.distinct() {
            Some(values) => overview.x.count / values.len().max(1) as u64,
            None => (overview.x.count / 6).isqrt(),
        };
        let across = Strips::new(&overview.x, self.is_log(x, &overview.x), WIDTH, most(&overview.y));
        let up = Strips::new(&overview.y, self.is_log(y, &overview.y), HEIGHT, most(&overview.x));
        let colour = self.axis(&self.arguments.value, &overview.value, 0.0);
        let mut cells = vec![Cell::default(); across.len() * up.len()];
        self.points(|point| {
            let Some((column, row)) = across.strip(point.x).zip(up.strip(point.y)) else { return };
            let (cell, place) = (&mut cells[row * across.len() + column], colour.scale.place(point.value));
            cell.failed |= point.failed;
            if place.is_finite() {
                cell.add(place);
            }
        })?;
        let [x, y] =
            [(x, &across), (y, &up)].map(|(name, strips)| Axis { name: name.clone(), scale: strips.scale });
        Ok(overview.picture(x, y, Marks::Heat { across, up, cells, colour }, "■"))
    }
}

impl Overview {
    fn series_of(&self, point: &Point<'_>) -> Option<usize> {
        let same = |others: &Vec<f64>| others.iter().zip(point.others).all(|(a, b)| a.total_cmp(b).is_eq());
        self.series.iter().position(same)
    }

    fn picture(&self, x: Axis, y: Axis, marks: Marks, symbol: &str) -> Picture {
        let failures =
            (self.failed > 0).then(|| format!("{symbol} {} failed", indicatif::HumanCount(self.failed)));
        Picture { x, y, marks, crosses: Vec::new(), title: count(self.members, "member"), failures }
    }
}
