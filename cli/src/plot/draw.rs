//! Drawing whole pictures, as PNG or SVG.

use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::canvas::{Canvas, DrawResult, pixel, shifted, ticks};
use super::colours::{FAILURE_COLOUR, GRID_COLOUR};
use super::legend::legend_width;
use super::picture::{Axis, Marks, Picture};
use crate::format::significant;

pub fn svg(pictures: &[Picture], title: &str) -> DrawResult<Vec<u8>> {
    let mut text = String::new();
    Canvas::new(SVGBackend::with_string(&mut text, size(pictures)))?.panels(pictures, title)?;
    Ok(text.into())
}

pub fn png(pictures: &[Picture], title: &str) -> DrawResult<Vec<u8>> {
    let (width, height) = size(pictures);
    let (mut pixels, mut file) = (vec![0; 3 * (width * height) as usize], Vec::new());
    Canvas::new(BitMapBackend::with_buffer(&mut pixels, (width, height)))?.panels(pictures, title)?;
    let mut encoder = png::Encoder::new(&mut file, width, height);
    encoder.set_color(png::ColorType::Rgb);
    encoder.write_header()?.write_image_data(&pixels)?;
    Ok(file)
}

/// The rows and the columns of panels.
fn grid(pictures: &[Picture]) -> (usize, usize) {
    let columns = ((pictures.len() as f64).sqrt().ceil() as usize).max(1);
    (pictures.len().div_ceil(columns).max(1), columns)
}

/// The image's size in pixels.
fn size(pictures: &[Picture]) -> (u32, u32) {
    let ((right, bottom), (rows, columns)) = (pixel(1.0, 0.0), grid(pictures));
    let legend = pictures.iter().map(|picture| legend_width(&picture.legend)).max().unwrap_or(0);
    ((right as u32 + legend) * columns as u32, (bottom as u32 + 70) * rows as u32)
}

impl<B: DrawingBackend<ErrorType: 'static>> Canvas<B> {
    /// Draws each picture in a panel. The first has the title.
    fn panels(&self, pictures: &[Picture], title: &str) -> DrawResult {
        for (place, (area, picture)) in
            self.0.split_evenly(grid(pictures)).into_iter().zip(pictures).enumerate()
        {
            Self(area).picture(picture, if place == 0 { title } else { "" })?;
        }
        Ok(self.0.present()?)
    }

    fn picture(&self, picture: &Picture, title: &str) -> DrawResult {
        self.axes(&picture.x, &picture.y)?;
        self.marks(picture)?;
        self.legend(picture)?;
        self.0.draw(&Rectangle::new([pixel(0.0, 1.0), pixel(1.0, 0.0)], BLACK))?;
        for &position in &picture.failure_marks {
            self.0.draw(&Cross::new(shifted(pixel(position, 0.0), 0, -8), 4, FAILURE_COLOUR))?;
        }
        let title = match picture.marks {
            Marks::Bands { levels, .. } => {
                let [low, high] = levels.map(|level| significant(100.0 * level, 6));
                format!("{title}: median and {low} to {high}%")
            }
            _ => title.into(),
        };
        self.text(&title, shifted(pixel(0.0, 1.0), 0, -20), HPos::Left, BLACK)?;
        if picture.tally.failed > 0 {
            let symbol = match picture.marks {
                Marks::Heat { .. } => "■ ",
                _ if picture.failure_marks.is_empty() => "",
                _ => "× ",
            };
            let text = format!("{symbol}{} failed", indicatif::HumanCount(picture.tally.failed));
            self.text(&text, shifted(pixel(1.0, 1.0), 0, -20), HPos::Right, FAILURE_COLOUR)?;
        }
        Ok(())
    }

    fn axes(&self, x: &Axis, y: &Axis) -> DrawResult {
        for (position, text) in ticks(x) {
            self.stroke([pixel(position, 1.0), pixel(position, 0.0)], GRID_COLOUR)?;
            self.stroke([pixel(position, 0.0), shifted(pixel(position, 0.0), 0, 5)], BLACK)?;
            self.text(&text, shifted(pixel(position, 0.0), 0, 18), HPos::Center, BLACK)?;
        }
        for (position, text) in ticks(y) {
            self.stroke([pixel(0.0, position), pixel(1.0, position)], GRID_COLOUR)?;
            self.stroke([pixel(0.0, position), shifted(pixel(0.0, position), -5, 0)], BLACK)?;
            self.text(&text, shifted(pixel(0.0, position), -9, 0), HPos::Right, BLACK)?;
        }
        self.text(&x.caption, shifted(pixel(0.5, 0.0), 0, 48), HPos::Center, BLACK)?;
        let widest = ticks(y).map(|(_, text)| text.len()).max().unwrap_or(0) as i32;
        self.vertical_text(&y.caption, shifted(pixel(0.0, 0.5), -(34 + 10 * widest).min(92), 0))
    }
}
