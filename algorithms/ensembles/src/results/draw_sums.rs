//! The running sums from which one pair of Sobol indices is estimated. `run/indices.cl` keeps the same ones.
//!
//! A draw gives a quantity's values at a point A, at a point B, and at A with one name taken from B. The
//! estimators are those that A. Saltelli and others recommend in Computer Physics Communications 181 (2010).

/// The terms of one draw, with a and b its values at A and B less a centre, and d the change from A to the third
/// point: 1, (a + b) / 2, (a² + b²) / 2, d, b·d and d² / 2.
const TERMS: usize = 6;
const ONE: usize = 0;
const MEAN: usize = 1;
const SQUARE: usize = 2;
const CHANGE: usize = 3;
const FIRST: usize = 4;
const TOTAL: usize = 5;
/// The standard normal score below which 97.5% lie.
const SCORE_95: f64 = 1.959_963_984_540_054;

#[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(crate) struct DrawSums {
    /// A value near the mean, so that a large mean costs no digits.
    centre: f64,
    /// The sum over the draws of each product of two terms, as a lower triangle by rows.
    products: [f64; TERMS * (TERMS + 1) / 2],
}

fn place(first: usize, second: usize) -> usize {
    let (row, column) = (first.max(second), first.min(second));
    row * (row + 1) / 2 + column
}

impl DrawSums {
    pub(super) fn count(&self) -> f64 {
        self.products[place(ONE, ONE)]
    }

    /// Adds a draw's finite values.
    #[inline]
    pub(super) fn add(&mut self, at_a: f64, at_b: f64, at_mixed: f64) {
        if self.count() == 0.0 {
            self.centre = at_a;
        }
        let (a, b, d) = (at_a - self.centre, at_b - self.centre, at_mixed - at_a);
        let terms = [1.0, (a + b) / 2.0, (a * a + b * b) / 2.0, d, b * d, d * d / 2.0];
        for row in 0..TERMS {
            (0..=row).for_each(|column| self.products[place(row, column)] += terms[row] * terms[column]);
        }
    }

    fn mean(&self) -> f64 {
        self.centre + self.products[place(ONE, MEAN)] / self.count()
    }

    /// The same sums about another centre.
    fn about(mut self, centre: f64) -> Self {
        let shift = centre - self.centre;
        // Each of these adds a multiple of one term to another.
        let changes = [(SQUARE, -2.0 * shift, MEAN), (SQUARE, shift * shift, ONE), (MEAN, -shift, ONE)];
        for (term, factor, other) in changes.into_iter().chain([(FIRST, -shift, CHANGE)]) {
            let (products, mixed) = (&mut self.products, place(term, other));
            products[place(term, term)] +=
                factor * (2.0 * products[mixed] + factor * products[place(other, other)]);
            for with in (0..TERMS).filter(|&with| with != term) {
                products[place(term, with)] += factor * products[place(other, with)];
            }
        }
        Self { centre, ..self }
    }

    pub(super) fn merged(self, other: Self) -> Self {
        if self.count() == 0.0 || other.count() == 0.0 {
            return if self.count() == 0.0 { other } else { self };
        }
        let centre =
            self.mean() + (other.mean() - self.mean()) * other.count() / (self.count() + other.count());
        let [ours, theirs] = [self, other].map(|sums| sums.about(centre).products);
        Self { centre, products: std::array::from_fn(|place| ours[place] + theirs[place]) }
    }

    /// The first-order index and the total one, each with half the width of its 95% interval. They are not finite
    /// where the quantity does not vary.
    pub(super) fn estimates(&self) -> [[f64; 2]; 2] {
        let (count, products) = (self.count(), self.about(self.mean()).products);
        let sum = |first, second| products[place(first, second)];
        [FIRST, TOTAL].map(|term| {
            let index = sum(ONE, term) / sum(ONE, SQUARE);
            // The delta method, for a ratio of two means.
            let squares = sum(term, term) - index * (2.0 * sum(term, SQUARE) - index * sum(SQUARE, SQUARE));
            [index, SCORE_95 * (squares.abs() * count / (count - 1.0)).sqrt() / sum(ONE, SQUARE)]
        })
    }
}
