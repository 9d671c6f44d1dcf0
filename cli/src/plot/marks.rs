//! Drawing what is inside the axes.

use plotters::prelude::*;

use super::bins::{Cell, Density, HEIGHT, WIDTH};
use super::canvas::{Canvas, DrawResult, pixel, shifted};
use super::colours::{FAILURE_COLOUR, viridis};
use super::picture::{Legend, Marks, Picture, Section, Trace};

/// The opacity of a band, where there are few.
pub const BAND_OPACITY: f64 = 0.22;

impl<B: DrawingBackend<ErrorType: 'static>> Canvas<B> {
    pub fn marks(&self, picture: &Picture) -> DrawResult {
        match &picture.marks {
            Marks::Lines(lines) => lines.iter().try_for_each(|(colour, cells)| self.line(cells, *colour)),
            Marks::Density(density) => self.density(density, matches!(picture.legend, Legend::Bar(_))),
            Marks::Heat { x_bins, y_bins, cells } => {
                let colour = |cell: &Cell| {
                    if cell.failed {
                        Some(FAILURE_COLOUR)
                    } else {
                        (cell.count > 0).then(|| viridis(cell.mean()))
                    }
                };
                self.fill_grid(&x_bins.edges, &y_bins.edges, &Vec::from_iter(cells.iter().map(colour)))
            }
            Marks::Points(colours) => self.fill_pixels(colours),
            Marks::Bands { bands, .. } => self.bands(bands),
            Marks::Traces(traces) => traces.iter().try_for_each(|trace| self.trace(trace)),
        }
    }

    fn trace(&self, Trace { colour, curve, points }: &Trace) -> DrawResult {
        let mut curve = Vec::from_iter(curve.iter().map(|&(x, y)| pixel(x, y)));
        curve.dedup();
        self.curve(&curve, *colour)?;
        for &(x, [low, value, high]) in points {
            self.stroke([pixel(x, low), pixel(x, high)], *colour)?;
            self.0.draw(&Circle::new(pixel(x, value), 4, colour.filled()))?;
        }
        Ok(())
    }

    fn line(&self, cells: &[Cell], colour: RGBColor) -> DrawResult {
        let used = cells.iter().enumerate().filter(|(_, cell)| cell.count > 0 || cell.failed);
        let used: Vec<_> = used.map(|(column, cell)| ((column as f64 + 0.5) / WIDTH as f64, cell)).collect();
        // The line breaks where members only failed.
        for segment in used.split(|(_, cell)| cell.count == 0) {
            for &(x, cell) in segment.iter().filter(|(x, cell)| pixel(*x, cell.low) != pixel(*x, cell.high)) {
                self.stroke([pixel(x, cell.low), pixel(x, cell.high)], colour.mix(0.35))?;
            }
            let points: Vec<_> = segment.iter().map(|&(x, cell)| pixel(x, cell.mean())).collect();
            for &point in points.iter().filter(|_| used.len() <= 60 || points.len() == 1) {
                self.0.draw(&Circle::new(point, 3, colour.filled()))?;
            }
            self.curve(&points, colour)?;
        }
        Ok(())
    }

    /// Draws every band, and then every median, so that no band covers one.
    fn bands(&self, bands: &[(RGBColor, Vec<Section>)]) -> DrawResult {
        let edge = |sections: &[Section], edge: usize| {
            let mut points = Vec::from_iter(sections.iter().map(|at| pixel(at.x, at.heights[edge])));
            points.dedup();
            points
        };
        let opacity = BAND_OPACITY.min(1.5 / bands.len() as f64);
        for (colour, sections) in bands {
            let (lower, upper) = (edge(sections, 0), edge(sections, 2));
            if let [_] = sections[..] {
                self.fill(shifted(upper[0], -12, 0), shifted(lower[0], 12, 0), colour.mix(opacity))?;
            } else {
                let outline = Vec::from_iter(lower.into_iter().chain(upper.into_iter().rev()));
                self.0.draw(&Polygon::new(outline, colour.mix(opacity).filled()))?;
            }
        }
        bands.iter().try_for_each(|(colour, sections)| match edge(sections, 1)[..] {
            [only] => self.curve(&[shifted(only, -12, 0), shifted(only, 12, 0)], *colour),
            ref median => self.curve(median, *colour),
        })
    }

    fn density(&self, Density(cells): &Density, has_colour_bar: bool) -> DrawResult {
        let most = cells.iter().map(|cell| cell.count).fold(8, u64::max) as f64;
        let by_count = |cell: &Cell| 0.6 - ((cell.count as f64).log(most) * 24.0).round() / 40.0;
        let shade = |cell: &Cell| {
            (cell.count > 0).then(|| viridis(if has_colour_bar { cell.mean() } else { by_count(cell) }))
        };
        self.fill_pixels(&Vec::from_iter(cells.iter().map(shade)))
    }

    fn fill_pixels(&self, colours: &[Option<RGBColor>]) -> DrawResult {
        let evenly = |size: usize| (0..=size).map(|edge| edge as f64 / size as f64).collect::<Vec<_>>();
        self.fill_grid(&evenly(WIDTH), &evenly(HEIGHT), colours)
    }

    /// Fills the cells between these edges.
    fn fill_grid(&self, x_edges: &[f64], y_edges: &[f64], colours: &[Option<RGBColor>]) -> DrawResult {
        for (row, colours) in colours.chunks(x_edges.len() - 1).enumerate() {
            let mut column = 0;
            for run in colours.chunk_by(|a, b| a == b) {
                if let Some(colour) = run[0] {
                    self.fill(
                        pixel(x_edges[column], y_edges[row + 1]),
                        pixel(x_edges[column + run.len()], y_edges[row]),
                        colour,
                    )?;
                }
                column += run.len();
            }
        }
        Ok(())
    }
}
