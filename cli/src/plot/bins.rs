//! Gathering any number of rows into a picture of fixed size. Places run from 0 to 1.

use super::scale::{Scale, Survey};

/// The pixels inside the axes.
pub const WIDTH: usize = 800;
pub const HEIGHT: usize = 560;

/// Which of `bins` equal bins holds `place`.
pub fn bin(place: f64, bins: usize) -> usize {
    ((place * bins as f64) as usize).min(bins - 1)
}

/// The points in one bin.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cell {
    pub count: u64,
    pub failed: bool,
    pub low: f64,
    pub high: f64,
    sum: f64,
}

impl Cell {
    pub fn add(&mut self, place: f64) {
        (self.low, self.high) =
            if self.count == 0 { (place, place) } else { (self.low.min(place), self.high.max(place)) };
        self.count += 1;
        self.sum += place;
    }

    pub fn mean(&self) -> f64 {
        self.sum / self.count as f64
    }
}

/// The points or lines that cross each pixel, by rows from the bottom. Each brings a place on the
/// colour bar, its tint.
pub struct Density(pub Vec<Cell>);

impl Density {
    pub fn new() -> Self {
        Self(vec![Cell::default(); WIDTH * HEIGHT])
    }

    /// A square that reaches `radius` pixels around the point.
    pub fn dot(&mut self, (x, y): (f64, f64), radius: usize, tint: f64) {
        let around =
            |place, size| bin(place, size).saturating_sub(radius)..=(bin(place, size) + radius).min(size - 1);
        for row in around(y, HEIGHT) {
            self.0[row * WIDTH..][around(x, WIDTH)].iter_mut().for_each(|cell| cell.add(tint));
        }
    }

    /// Without its first pixel, which the line before has.
    pub fn line(&mut self, from: (f64, f64), to: (f64, f64), tint: f64) {
        let (across, up) = (to.0 - from.0, to.1 - from.1);
        let steps =
            (across.abs() * WIDTH as f64).max(up.abs() * HEIGHT as f64).ceil().clamp(1.0, WIDTH as f64);
        let pixel =
            |share: f64| bin(from.1 + up * share, HEIGHT) * WIDTH + bin(from.0 + across * share, WIDTH);
        let mut last = pixel(0.0);
        for next in (1..=steps as u32).map(|step| pixel(f64::from(step) / steps)) {
            if std::mem::replace(&mut last, next) != next {
                self.0[next].add(tint);
            }
        }
    }
}

/// One axis of a heat map.
pub struct Strips {
    pub scale: Scale,
    /// Where each strip starts, and then where the last ends.
    pub edges: Vec<f64>,
}

impl Strips {
    /// A strip for each value if they are few enough for `pixels`, or else at most `most` equal ones.
    pub fn new(survey: &Survey, log: bool, pixels: usize, most: u64) -> Self {
        let scale = survey.scale(log);
        let places = |scale: Scale, values: &[f64]| -> Vec<f64> {
            values.iter().map(|&value| scale.place(value)).filter(|place| place.is_finite()).collect()
        };
        let Some(values) = survey.distinct().filter(|values| values.len() <= pixels / 2) else {
            let strips = most.clamp(1, pixels as u64 / 2);
            return Self { scale, edges: (0..=strips).map(|edge| edge as f64 / strips as f64).collect() };
        };
        // The outer strips reach as far outwards as inwards.
        let inner = places(scale, values);
        let gap = |pair: Option<&[f64; 2]>| pair.map_or(0.0, |[a, b]| (b - a) / 2.0);
        let scale = scale.widened(gap(inner.first_chunk()), gap(inner.last_chunk()));
        let middles: Vec<_> =
            places(scale, values).windows(2).map(|pair| pair[0].midpoint(pair[1])).collect();
        Self { scale, edges: [&[0.0], &middles[..], &[1.0]].concat() }
    }

    pub fn len(&self) -> usize {
        self.edges.len() - 1
    }

    pub fn strip(&self, value: f64) -> Option<usize> {
        let place = Some(self.scale.place(value)).filter(|place| place.is_finite())?;
        Some(self.edges[1..self.len()].partition_point(|&edge| edge <= place))
    }
}
