//! All that a plot shows, ready to be drawn. A position on an axis runs from 0 to 1.

use plotters::style::RGBColor;

use super::bins::{AxisBins, Cell, Density};
use super::scale::Scale;

pub struct Picture {
    pub x: Axis,
    pub y: Axis,
    pub marks: Marks,
    pub legend: Legend,
    /// Positions along the bottom at which members failed.
    pub failure_marks: Vec<f64>,
    pub tally: Tally,
}

pub struct Axis {
    pub caption: String,
    pub scale: Scale,
    /// Whether only whole numbers have a meaning on it.
    pub is_count: bool,
}

/// What is drawn inside the axes.
pub enum Marks {
    /// For each line, its colour and a cell for each column of pixels.
    Lines(Vec<(RGBColor, Vec<Cell>)>),
    /// Points and lines, coloured by their position on the colour bar, or else by how many cross each pixel.
    Density(Density),
    /// A heat map, whose cells are by rows from the bottom.
    Heat { x_bins: AxisBins, y_bins: AxisBins, cells: Vec<Cell> },
    /// The colour of each pixel that has points, by rows from the bottom.
    Points(Vec<Option<RGBColor>>),
    /// Each band's colour, and its sections from left to right. `levels` are its edges' quantiles.
    Bands { bands: Vec<(RGBColor, Vec<Section>)>, levels: [f64; 2] },
    /// Measurements beside their fitted curves.
    Traces(Vec<Trace>),
}

pub struct Trace {
    pub colour: RGBColor,
    pub curve: Vec<(f64, f64)>,
    /// Each measurement's place along the bottom, and the heights of its error bar's bottom, itself and the top.
    pub points: Vec<(f64, [f64; 3])>,
}

/// A band at one place along the bottom.
#[derive(Clone, Copy, Debug)]
pub struct Section {
    pub x: f64,
    /// Its lower edge, its median and its upper edge.
    pub heights: [f64; 3],
}

/// What tells the meaning of the colours.
pub enum Legend {
    None,
    Key { heading: Option<String>, entries: Vec<(String, RGBColor)> },
    Bar(Axis),
}

/// How many members a picture is of.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub members: u64,
    pub failed: u64,
}
