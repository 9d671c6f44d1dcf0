//! Drawing a picture as PNG or SVG, with a font that is built in.

use std::error::Error;

use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::colors::colormaps::ViridisRGB;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::bins::{Cell, Density, HEIGHT, Strips, WIDTH};
use super::scale::Scale;
use crate::layout::number;

const FONT: &str = "sans-serif";
/// The top left corner of the axes.
const CORNER: (i32, i32) = (110, 50);
const SIZE: (u32, u32) = (WIDTH as u32 + 270, HEIGHT as u32 + 120);
const FAILED: RGBColor = RGBColor(228, 26, 28);
const GRID: RGBColor = RGBColor(232, 232, 232);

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

pub enum Marks {
    /// For each line, its label and a cell for each column of pixels.
    Lines(Vec<(String, Vec<Cell>)>),
    /// Coloured by this axis, or else by how many there are.
    Density(Density, Option<Axis>),
    /// The cells are by rows from the bottom.
    Heat { across: Strips, up: Strips, cells: Vec<Cell>, colour: Axis },
}

pub struct Picture {
    pub x: Axis,
    pub y: Axis,
    pub marks: Marks,
    /// Places along the bottom at which members failed.
    pub crosses: Vec<f64>,
    pub title: String,
    /// What the colour of failure stands for, if it is used.
    pub failures: Option<String>,
}

type Drawn<T = ()> = Result<T, Box<dyn Error>>;

impl Picture {
    pub fn svg(&self) -> Drawn<Vec<u8>> {
        let mut text = String::new();
        self.draw(SVGBackend::with_string(&mut text, self.size()))?;
        Ok(text.into())
    }

    pub fn png(&self) -> Drawn<Vec<u8>> {
        let (width, height) = self.size();
        let (mut pixels, mut file) = (vec![0; 3 * (width * height) as usize], Vec::new());
        self.draw(BitMapBackend::with_buffer(&mut pixels, (width, height)))?;
        let mut encoder = png::Encoder::new(&mut file, width, height);
        encoder.set_color(png::ColorType::Rgb);
        encoder.write_header()?.write_image_data(&pixels)?;
        Ok(file)
    }

    /// Wider where a key needs it.
    fn size(&self) -> (u32, u32) {
        let Marks::Lines(lines) = &self.marks else { return SIZE };
        let longest = lines.iter().map(|(label, _)| label.chars().count().min(120)).max().unwrap_or(0);
        (SIZE.0.max(at(1.0, 0.0).0 as u32 + 40 + 10 * longest as u32), SIZE.1)
    }

    fn draw(&self, backend: impl DrawingBackend<ErrorType: 'static>) -> Drawn {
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
            Marks::Heat { across, up, cells, colour } => {
                canvas.heat(across, up, cells)?;
                canvas.colour_bar(colour)?;
            }
        }
        canvas.0.draw(&Rectangle::new([at(0.0, 1.0), at(1.0, 0.0)], BLACK))?;
        for &place in &self.crosses {
            canvas.0.draw(&Cross::new(shifted(at(place, 0.0), 0, -8), 4, FAILED))?;
        }
        canvas.text(&self.title, shifted(at(0.0, 1.0), 0, -20), HPos::Left, BLACK)?;
        if let Some(failures) = &self.failures {
            canvas.text(failures, shifted(at(1.0, 1.0), 0, -20), HPos::Right, FAILED)?;
        }
        Ok(canvas.0.present()?)
    }
}

/// The pixel of a place inside the axes.
fn at(x: f64, y: f64) -> (i32, i32) {
    (CORNER.0 + (x * WIDTH as f64).round() as i32, CORNER.1 + ((1.0 - y) * HEIGHT as f64).round() as i32)
}

fn shifted((x, y): (i32, i32), right: i32, down: i32) -> (i32, i32) {
    (x + right, y + down)
}

fn viridis(place: f64) -> RGBColor {
    // In steps, so that neighbours often match and are drawn as one.
    ViridisRGB::get_color((place.clamp(0.0, 1.0) * 255.0).round() / 255.0)
}

struct Canvas<B: DrawingBackend>(DrawingArea<B, Shift>);

impl<B: DrawingBackend<ErrorType: 'static>> Canvas<B> {
    fn text(&self, text: &str, at: (i32, i32), side: HPos, colour: RGBColor) -> Drawn {
        Ok(self.0.draw_text(
            text,
            &(FONT, 17).into_font().color(&colour).pos(Pos::new(side, VPos::Center)),
            at,
        )?)
    }

    fn upright_text(&self, text: &str, at: (i32, i32)) -> Drawn {
        let style = (FONT, 17).into_font().transform(FontTransform::Rotate270).color(&BLACK);
        Ok(self.0.draw_text(text, &style.pos(Pos::new(HPos::Center, VPos::Center)), at)?)
    }

    fn stroke(&self, points: impl Into<Vec<(i32, i32)>>, style: impl Into<ShapeStyle>) -> Drawn {
        Ok(self.0.draw(&PathElement::new(points, style))?)
    }

    fn fill(&self, from: (i32, i32), to: (i32, i32), colour: RGBColor) -> Drawn {
        Ok(self.0.draw(&Rectangle::new([from, to], colour.filled()))?)
    }

    fn axes(&self, x: &Axis, y: &Axis) -> Drawn {
        for (place, label) in ticks(x) {
            self.stroke([at(place, 1.0), at(place, 0.0)], GRID)?;
            self.stroke([at(place, 0.0), shifted(at(place, 0.0), 0, 5)], BLACK)?;
            self.text(&label, shifted(at(place, 0.0), 0, 18), HPos::Center, BLACK)?;
        }
        for (place, label) in ticks(y) {
            self.stroke([at(0.0, place), at(1.0, place)], GRID)?;
            self.stroke([at(0.0, place), shifted(at(0.0, place), -5, 0)], BLACK)?;
            self.text(&label, shifted(at(0.0, place), -9, 0), HPos::Right, BLACK)?;
        }
        self.text(&x.name, shifted(at(0.5, 0.0), 0, 48), HPos::Center, BLACK)?;
        self.upright_text(&y.name, (18, at(0.0, 0.5).1))
    }

    fn lines(&self, lines: &[(String, Vec<Cell>)]) -> Drawn {
        for (index, ((label, cells), colour)) in (0..).zip(lines.iter().zip(LINE_COLOURS)) {
            let used = cells.iter().enumerate().filter(|(_, cell)| cell.count > 0 || cell.failed);
            let used: Vec<_> =
                used.map(|(column, cell)| ((column as f64 + 0.5) / WIDTH as f64, cell)).collect();
            // The line breaks where members only failed.
            for stretch in used.split(|(_, cell)| cell.count == 0) {
                for &(x, cell) in stretch.iter().filter(|(x, cell)| at(*x, cell.low) != at(*x, cell.high)) {
                    self.stroke([at(x, cell.low), at(x, cell.high)], colour.mix(0.35))?;
                }
                let points: Vec<_> = stretch.iter().map(|&(x, cell)| at(x, cell.mean())).collect();
                for &point in points.iter().filter(|_| used.len() <= 60 || points.len() == 1) {
                    self.0.draw(&Circle::new(point, 3, colour.filled()))?;
                }
                // Twice, since a wide stroke grows spikes at sharp turns.
                self.stroke(points.iter().map(|&point| shifted(point, 0, -1)).collect::<Vec<_>>(), colour)?;
                self.stroke(points, colour)?;
            }
            if lines.len() > 1 {
                let key = shifted(at(1.0, 1.0), 10, 12 + 24 * index);
                self.fill(shifted(key, 0, -1), shifted(key, 16, 2), colour)?;
                self.text(label, shifted(key, 22, 0), HPos::Left, BLACK)?;
            }
        }
        Ok(())
    }

    fn density(&self, Density(cells): &Density, tinted: bool) -> Drawn {
        let most = cells.iter().map(|cell| cell.count).fold(8, u64::max) as f64;
        let by_count = |cell: &Cell| 0.6 - ((cell.count as f64).log(most) * 24.0).round() / 40.0;
        let shade = |cell: &Cell| {
            (cell.count > 0).then(|| viridis(if tinted { cell.mean() } else { by_count(cell) }))
        };
        let evenly = |size: usize| (0..=size).map(|edge| edge as f64 / size as f64).collect::<Vec<_>>();
        self.mosaic(&evenly(WIDTH), &evenly(HEIGHT), &cells.iter().map(shade).collect::<Vec<_>>())
    }

    fn heat(&self, across: &Strips, up: &Strips, cells: &[Cell]) -> Drawn {
        let colour = |cell: &Cell| {
            if cell.failed { Some(FAILED) } else { (cell.count > 0).then(|| viridis(cell.mean())) }
        };
        self.mosaic(&across.edges, &up.edges, &cells.iter().map(colour).collect::<Vec<_>>())
    }

    /// Fills the cells between these edges.
    fn mosaic(&self, across: &[f64], up: &[f64], colours: &[Option<RGBColor>]) -> Drawn {
        for (row, colours) in colours.chunks(across.len() - 1).enumerate() {
            let mut column = 0;
            for run in colours.chunk_by(|a, b| a == b) {
                if let Some(colour) = run[0] {
                    self.fill(
                        at(across[column], up[row + 1]),
                        at(across[column + run.len()], up[row]),
                        colour,
                    )?;
                }
                column += run.len();
            }
        }
        Ok(())
    }

    fn colour_bar(&self, axis: &Axis) -> Drawn {
        let [left, right] = [20, 40].map(|offset| move |place| shifted(at(1.0, place), offset, 0));
        for step in (0..256).map(f64::from) {
            self.fill(left((step + 1.0) / 256.0), right(step / 256.0), viridis(step / 255.0))?;
        }
        self.0.draw(&Rectangle::new([left(1.0), right(0.0)], BLACK))?;
        for (place, label) in ticks(axis) {
            self.stroke([right(place), shifted(right(place), 5, 0)], BLACK)?;
            self.text(&label, shifted(right(place), 9, 0), HPos::Left, BLACK)?;
        }
        self.upright_text(&axis.name, (SIZE.0 as i32 - 18, at(0.0, 0.5).1))
    }
}

fn ticks(axis: &Axis) -> impl Iterator<Item = (f64, String)> {
    axis.scale.ticks().into_iter().map(|tick| (axis.scale.place(tick), number(tick, 14)))
}
