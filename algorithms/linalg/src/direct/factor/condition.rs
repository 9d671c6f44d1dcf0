//! Telling a matrix that is singular but for rounding from one that is only badly scaled.
//!
//! A condition number depends on how the rows and columns are scaled, and being singular does not. So two
//! scalings are tried. Equilibration divides each row and then each column by its largest entry: it is cheap,
//! and undoes the scaling of most matrices. Balancing uses the factors to approach the best scaling, which F.
//! L. Bauer showed to be the dominant eigenvector of `|A⁻¹|·|A|`. It also undoes the scaling of sparse
//! matrices, such as a Laplacian that is scaled on both sides.

use faer::{MatMut, MatRef, Par};

use crate::dense_host::FaerReal;
use crate::direct::factorisation::Substitutions;

/// The limit on Hager's iterations. The estimate seldom improves after the second.
const MAX_HAGER_ITERATIONS: usize = 4;
/// The steps of the power method that find the balancing scales.
const BALANCING_STEPS: usize = 3;
/// The right sides that stand in for one product with `|A⁻¹|`. With one, a value could cancel by chance.
const RIGHT_SIDES_PER_STEP: usize = 3;

/// A square matrix `A` together with its LU or Cholesky factors, in host memory.
pub(super) struct Factorised<'a, T> {
    pub(super) matrix: MatRef<'a, T>,
    /// Whether `matrix` is symmetric, and only its lower triangle may be read.
    pub(super) is_symmetric: bool,
    pub(super) factors: MatRef<'a, T>,
    /// The row permutation of LU. Empty for Cholesky.
    pub(super) pivots: &'a [u32],
    pub(super) substitutions: &'a Substitutions,
}

/// The result of scaling each row and then each column to a largest entry of 1.
pub(super) struct Equilibration {
    /// A lower bound on the 1-norm condition number of the scaled matrix.
    pub(super) condition: f64,
    /// The ratio of the largest to the smallest of the rows' largest entries.
    pub(super) row_spread: f64,
}

/// The result of scaling the rows and columns so that the condition number is near its least.
pub(super) struct Balancing {
    /// An estimate of the scaled condition number, with the factors' magnitudes `|L|·|U|` in the place of
    /// `|A|`. Those bound the factors' rounding errors, so a singular matrix gets about `1 / ε` or more.
    pub(super) condition: f64,
    /// The largest factor by which a scaled row of `|L|·|U|` exceeds that of `|A|`. It is large if the rows'
    /// scales misled the choice of pivots.
    pub(super) growth: f64,
    /// The number by which to divide each row.
    pub(super) row_scales: Vec<f64>,
}

fn max_of(values: impl IntoIterator<Item = f64>) -> f64 {
    values.into_iter().fold(0.0, f64::max)
}

fn multiply_each(x: &mut [f64], by: &[f64]) {
    x.iter_mut().zip(by).for_each(|(x, by)| *x *= by);
}

impl<T: FaerReal> Factorised<'_, T> {
    fn order(&self) -> usize {
        self.matrix.nrows()
    }

    /// The magnitude of each entry in this column of `A`.
    fn column_magnitudes(&self, column: usize) -> impl Iterator<Item = f64> {
        let position =
            move |row| if self.is_symmetric && row < column { (column, row) } else { (row, column) };
        (0..self.order()).map(move |row| self.matrix[position(row)].into().abs())
    }

    /// `|A|·x`.
    fn matrix_magnitudes_times(&self, x: &[f64]) -> Vec<f64> {
        let mut y = vec![0.0; x.len()];
        for (column, x) in x.iter().enumerate() {
            y.iter_mut().zip(self.column_magnitudes(column)).for_each(|(y, entry)| *y += entry * x);
        }
        y
    }

    /// `|L|·|U|·x`, with the rows in the order of `A`.
    fn factor_magnitudes_times(&self, x: &[f64]) -> Vec<f64> {
        let triangles = self.substitutions.triangles.iter().rev();
        let permuted = triangles.fold(x.to_vec(), |x, triangle| triangle.magnitudes_times(self.factors, &x));
        let mut y = permuted.clone();
        self.pivots.iter().zip(permuted).for_each(|(&row, value)| y[row as usize] = value);
        y
    }

    /// Replaces the right side `x` by the solution with `A`, or with `Aᵀ`.
    fn solve(&self, x: &mut [f64], transposed: bool) {
        // The right side is scaled down, so that a well-conditioned matrix of huge entries overflows nothing.
        let scale = max_of(x.iter().map(|x| x.abs())).max(1.0).sqrt();
        let mut rounded: Vec<T> = x.iter().map(|x| T::nearest(x / scale)).collect();
        let substitutions = if transposed { &self.substitutions.transposed() } else { self.substitutions };
        let column = MatMut::from_column_major_slice_mut(&mut rounded, x.len(), 1);
        substitutions.solve(self.factors, self.pivots, column, Par::Seq);
        x.iter_mut().zip(rounded).for_each(|(x, solved)| *x = solved.into() * scale);
    }

    /// A lower bound on the 1-norm of `diag(left)·A⁻¹·diag(right)`, or of the same with `Aᵀ`, after W. Hager,
    /// "Condition estimates", SIAM J. Sci. Stat. Comput. 5 (1984). It is infinite if a solution overflows.
    fn inverse_norm(&self, left: &[f64], transposed: bool, right: &[f64]) -> f64 {
        let one_norm = |x: &[f64]| x.iter().map(|x| x.abs()).sum::<f64>();
        let apply = |x: &mut [f64], first, transposed, last| {
            multiply_each(x, first);
            self.solve(x, transposed);
            multiply_each(x, last);
        };
        // The first vector is irregular, since a constant vector is often in the range of a singular matrix.
        let mut x: Vec<f64> = (0..self.order())
            .map(|index| (0.7 + index as f64 * 0.618_033_988_749_895).fract() - 0.4)
            .collect();
        let mut estimate = 0.0;
        for _ in 0..MAX_HAGER_ITERATIONS {
            let before = one_norm(&x);
            apply(&mut x, right, transposed, left);
            let growth = one_norm(&x) / before;
            if !growth.is_finite() {
                return f64::INFINITY;
            } else if growth <= estimate {
                break;
            }
            estimate = growth;
            x.iter_mut().for_each(|x| *x = x.signum());
            apply(&mut x, left, !transposed, right);
            let steepest = (0..x.len()).max_by(|&a, &b| x[a].abs().total_cmp(&x[b].abs()));
            x.iter_mut().enumerate().for_each(|(index, x)| *x = f64::from(Some(index) == steepest));
        }
        estimate
    }

    pub(super) fn equilibrate(&self) -> Equilibration {
        let mut row_scales = vec![0.0_f64; self.order()];
        for column in 0..self.order() {
            let entries = row_scales.iter_mut().zip(self.column_magnitudes(column));
            entries.for_each(|(scale, entry)| *scale = scale.max(entry));
        }
        let (mut column_scales, mut norm) = (Vec::with_capacity(self.order()), 0.0_f64);
        for column in 0..self.order() {
            let scaled = self.column_magnitudes(column).zip(&row_scales).map(|(entry, scale)| entry / scale);
            let (largest, sum) =
                scaled.fold((0.0_f64, 0.0), |(largest, sum), value| (largest.max(value), sum + value));
            column_scales.push(largest);
            norm = norm.max(sum / largest);
        }
        Equilibration {
            condition: norm * self.inverse_norm(&column_scales, false, &row_scales),
            row_spread: max_of(row_scales.iter().copied())
                * max_of(row_scales.iter().map(|scale| scale.recip())),
        }
    }

    pub(super) fn balance(&self) -> Balancing {
        // The power method for `|A⁻¹|·|A|`. Its vector is the natural size of each unknown.
        let mut sizes: Vec<f64> =
            (0..self.order()).map(|column| max_of(self.column_magnitudes(column)).recip()).collect();
        let mut row_scales = self.matrix_magnitudes_times(&sizes);
        let mut random = 1_u64;
        for _ in 0..BALANCING_STEPS {
            // `|A⁻¹|` is not at hand. But given a right side with random signs, `A⁻¹` gives each value about
            // the size that `|A⁻¹|` would.
            for _ in 0..RIGHT_SIDES_PER_STEP {
                let mut x: Vec<f64> =
                    row_scales.iter().map(|scale| scale * next_uniform(&mut random)).collect();
                self.solve(&mut x, false);
                sizes.iter_mut().zip(x).for_each(|(size, x)| *size = size.max(x.abs()));
            }
            row_scales = self.matrix_magnitudes_times(&sizes);
            let largest = max_of(row_scales.iter().copied());
            sizes.iter_mut().chain(&mut row_scales).for_each(|value| *value /= largest);
        }
        let of_factors = self.factor_magnitudes_times(&sizes);
        let inverse_sizes: Vec<f64> = sizes.iter().map(|size| size.recip()).collect();
        Balancing {
            // The ∞-norm of the scaled inverse is the 1-norm of its transpose.
            condition: self.inverse_norm(&of_factors, true, &inverse_sizes),
            growth: max_of(of_factors.iter().zip(&row_scales).map(|(factors, matrix)| factors / matrix)),
            row_scales,
        }
    }
}

/// The next number from -1 to 1 of a linear congruential generator, with Knuth's constants.
fn next_uniform(state: &mut u64) -> f64 {
    *state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
    *state as i64 as f64 / i64::MAX as f64
}
