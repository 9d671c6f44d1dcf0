//! Drawing a picture as PNG or SVG, with a font that is built in.

use std::error::Error;

use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::colors::colormaps::ViridisRGB;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::bins::{AxisBins, Cell, Density, HEIGHT, WIDTH};
use super::scale::Scale;
use crate::format::significant;

const FONT: &str = "sans-serif";
/// The top left corner of the axes.
const CORNER: (i32, i32) = (110, 50);
const SIZE: (u32, u32) = (WIDTH as u32 + 270, HEIGHT as u32 + 120);
const FAILURE_COLOUR: RGBColor = RGBColor(228, 26, 28);
const GRID_COLOUR: RGBColor = RGBColor(232, 232, 232);

/// Okabe and Ito's colours, which readers with colour blindness can tell apart, less their red.
pub const LINE_COLOURS: [RGBColor; 7] = [
    RGBColor(0, 114, 178),
    RGBColor(230, 159, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(86, 180, 233),
    RGBColor(0, 0, 0),
    RGBColor(200, 190, 40),
];

pub struct Axis {
    pub name: String,
    pub scale: Scale,
}

/// What is drawn inside the axes.
pub enum Marks {
    /// For each line, its label and a cell for each column of pixels.
    Lines(Vec<(String, Vec<Cell>)>),
    /// Points and lines, coloured by their position on this axis, or else by how many cross each pixel.
    Density(Density, Option<Axis>),
    /// A heat map, whose cells are by rows from the bottom.
    Heat { x_bins: AxisBins, y_bins: AxisBins, cells: Vec<Cell>, colour: Axis },
}

pub struct Picture {
    pub x: Axis,
    pub y: Axis,
    pub marks: Marks,
    /// Positions along the bottom at which members failed.
    pub failure_marks: Vec<f64>,
    pub title: String,
    /// What the colour of failure stands for, if it is used.
    pub failure_label: Option<String>,
}

type DrawResult<T = ()> = Result<T, Box<dyn Error>>;

impl Picture {
    pub fn svg(&self) -> DrawResult<Vec<u8>> {
        let mut text = String::new();
        self.draw(SVGBackend::with_string(&mut text, self.size()))?;
        Ok(text.into())
    }

    pub fn png(&self) -> DrawResult<Vec<u8>> {
        let (width, height) = self.size();
        let (mut pixels, mut file) = (vec![0; 3 * (width * height) as usize], Vec::new());
        self.draw(BitMapBackend::with_buffer(&mut pixels, (width, height)))?;
        let mut encoder = png::Encoder::new(&mut file, width, height);
        encoder.set_color(png::ColorType::Rgb);
        encoder.write_header()?.write_image_data(&pixels)?;
        Ok(file)
    }

    /// The image's size in pixels, which is wider where a legend needs it.
    fn size(&self) -> (u32, u32) {
        let Marks::Lines(lines) = &self.marks else { return SIZE };
        let longest = lines.iter().map(|(label, _)| label.chars().count().min(120)).max().unwrap_or(0);
        (SIZE.0.max(pixel(1.0, 0.0).0 as u32 + 40 + 10 * longest as u32), SIZE.1)
    }

    fn draw(&self, backend: impl DrawingBackend<ErrorType: 'static>) -> DrawResult {
        plotters::style::register_font(FONT, FontStyle::Normal, dejavu::sans::regular())
            .map_err(|_| "bad font")?;
        let canvas = Canvas(backend.into_drawing_area());
        canvas.0.fill(&WHITE)?;
        canvas.axes(&self.x, &self.y)?;
        match &self.marks {
            Marks::Lines(lines) => canvas.lines(lines)?,
            Marks::Density(density, colour) => {
                canvas.density(density, colour.is_some())?;
                colour.iter().try_for_each(|colour| canvas.colour_bar(colour))?;
            }
            Marks::Heat { x_bins, y_bins, cells, colour } => {
                canvas.heat(x_bins, y_bins, cells)?;
                canvas.colour_bar(colour)?;
            }
        }
        canvas.0.draw(&Rectangle::new([pixel(0.0, 1.0), pixel(1.0, 0.0)], BLACK))?;
        for &position in &self.failure_marks {
            canvas.0.draw(&Cross::new(shifted(pixel(position, 0.0), 0, -8), 4, FAILURE_COLOUR))?;
        }
        canvas.text(&self.title, shifted(pixel(0.0, 1.0), 0, -20), HPos::Left, BLACK)?;
        if let Some(failure_label) = &self.failure_label {
            canvas.text(failure_label, shifted(pixel(1.0, 1.0), 0, -20), HPos::Right, FAILURE_COLOUR)?;
        }
        Ok(canvas.0.present()?)
    }
}

/// The pixel of a position inside the axes.
fn pixel(x: f64, y: f64) -> (i32, i32) {
    (CORNER.0 + (x * WIDTH as f64).round() as i32, CORNER.1 + ((1.0 - y) * HEIGHT as f64).round() as i32)
}

fn shifted((x, y): (i32, i32), right: i32, down: i32) -> (i32, i32) {
    (x + right, y + down)
}

/// `text` with escapes, such as `\u{1}`, for the characters that XML forbids and no font shows.
fn printable(text: &str) -> String {
    let is_unprintable = |c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}');
    text.chars().map(|c| if is_unprintable(c) { c.escape_default().to_string() } else { c.into() }).collect()
}

fn viridis(position: f64) -> RGBColor {
    // Colours come in 256 steps, so that neighbouring cells often match and are drawn as one.
    ViridisRGB::get_color((position.clamp(0.0, 1.0) * 255.0).round() / 255.0)
}

struct Canvas<B: DrawingBackend>(DrawingArea<B, Shift>);

impl<B: DrawingBackend<ErrorType: 'static>> Canvas<B> {
    fn text(&self, text: &str, pixel: (i32, i32), side: HPos, colour: RGBColor) -> DrawResult {
        Ok(self.0.draw_text(
            &printable(text),
            &(FONT, 17).into_font().color(&colour).pos(Pos::new(side, VPos::Center)),
            pixel,
        )?)
    }

    fn vertical_text(&self, text: &str, pixel: (i32, i32)) -> DrawResult {
        let style = (FONT, 17).into_font().transform(FontTransform::Rotate270).color(&BLACK);
        Ok(self.0.draw_text(&printable(text), &style.pos(Pos::new(HPos::Center, VPos::Center)), pixel)?)
    }

    fn stroke(&self, points: impl Into<Vec<(i32, i32)>>, style: impl Into<ShapeStyle>) -> DrawResult {
        Ok(self.0.draw(&PathElement::new(points, style))?)
    }

    fn fill(&self, from: (i32, i32), to: (i32, i32), colour: RGBColor) -> DrawResult {
        Ok(self.0.draw(&Rectangle::new([from, to], colour.filled()))?)
    }

    fn axes(&self, x: &Axis, y: &Axis) -> DrawResult {
        for (position, label) in ticks(x) {
            self.stroke([pixel(position, 1.0), pixel(position, 0.0)], GRID_COLOUR)?;
            self.stroke([pixel(position, 0.0), shifted(pixel(position, 0.0), 0, 5)], BLACK)?;
            self.text(&label, shifted(pixel(position, 0.0), 0, 18), HPos::Center, BLACK)?;
        }
        for (position, label) in ticks(y) {
            self.stroke([pixel(0.0, position), pixel(1.0, position)], GRID_COLOUR)?;
            self.stroke([pixel(0.0, position), shifted(pixel(0.0, position), -5, 0)], BLACK)?;
            self.text(&label, shifted(pixel(0.0, position), -9, 0), HPos::Right, BLACK)?;
        }
        self.text(&x.name, shifted(pixel(0.5, 0.0), 0, 48), HPos::Center, BLACK)?;
        self.vertical_text(&y.name, (18, pixel(0.0, 0.5).1))
    }

    fn lines(&self, lines: &[(String, Vec<Cell>)]) -> DrawResult {
        for (index, ((label, cells), colour)) in (0..).zip(lines.iter().zip(LINE_COLOURS)) {
            let used = cells.iter().enumerate().filter(|(_, cell)| cell.count > 0 || cell.failed);
            let used: Vec<_> =
                used.map(|(column, cell)| ((column as f64 + 0.5) / WIDTH as f64, cell)).collect();
            // The line breaks where members only failed.
            for segment in used.split(|(_, cell)| cell.count == 0) {
                for &(x, cell) in
                    segment.iter().filter(|(x, cell)| pixel(*x, cell.low) != pixel(*x, cell.high))
                {
                    self.stroke([pixel(x, cell.low), pixel(x, cell.high)], colour.mix(0.35))?;
                }
                let points: Vec<_> = segment.iter().map(|&(x, cell)| pixel(x, cell.mean())).collect();
                for &point in points.iter().filter(|_| used.len() <= 60 || points.len() == 1) {
                    self.0.draw(&Circle::new(point, 3, colour.filled()))?;
                }
                // Two thin strokes, since a wide stroke grows spikes at sharp turns.
                self.stroke(points.iter().map(|&point| shifted(point, 0, -1)).collect::<Vec<_>>(), colour)?;
                self.stroke(points, colour)?;
            }
            if lines.len() > 1 {
                let legend = shifted(pixel(1.0, 1.0), 10, 12 + 24 * index);
                self.fill(shifted(legend, 0, -1), shifted(legend, 16, 2), colour)?;
                self.text(label, shifted(legend, 22, 0), HPos::Left, BLACK)?;
            }
        }
        Ok(())
    }

    fn density(&self, Density(cells): &Density, has_colour_axis: bool) -> DrawResult {
        let most = cells.iter().map(|cell| cell.count).fold(8, u64::max) as f64;
        let by_count = |cell: &Cell| 0.6 - ((cell.count as f64).log(most) * 24.0).round() / 40.0;
        let shade = |cell: &Cell| {
            (cell.count > 0).then(|| viridis(if has_colour_axis { cell.mean() } else { by_count(cell) }))
        };
        let evenly = |size: usize| (0..=size).map(|edge| edge as f64 / size as f64).collect::<Vec<_>>();
        self.fill_grid(&evenly(WIDTH), &evenly(HEIGHT), &cells.iter().map(shade).collect::<Vec<_>>())
    }

    fn heat(&self, x_bins: &AxisBins, y_bins: &AxisBins, cells: &[Cell]) -> DrawResult {
        let colour = |cell: &Cell| {
            if cell.failed { Some(FAILURE_COLOUR) } else { (cell.count > 0).then(|| viridis(cell.mean())) }
        };
        self.fill_grid(&x_bins.edges, &y_bins.edges, &cells.iter().map(colour).collect::<Vec<_>>())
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

    fn colour_bar(&self, axis: &Axis) -> DrawResult {
        let [left, right] = [20, 40].map(|offset| move |position| shifted(pixel(1.0, position), offset, 0));
        for step in (0..256).map(f64::from) {
            self.fill(left((step + 1.0) / 256.0), right(step / 256.0), viridis(step / 255.0))?;
        }
        self.0.draw(&Rectangle::new([left(1.0), right(0.0)], BLACK))?;
        for (position, label) in ticks(axis) {
            self.stroke([right(position), shifted(right(position), 5, 0)], BLACK)?;
            self.text(&label, shifted(right(position), 9, 0), HPos::Left, BLACK)?;
        }
        self.vertical_text(&axis.name, (SIZE.0 as i32 - 18, pixel(0.0, 0.5).1))
    }
}

fn ticks(axis: &Axis) -> impl Iterator<Item = (f64, String)> {
    axis.scale.ticks().into_iter().map(|tick| (axis.scale.position(tick), significant(tick, 14)))
}
