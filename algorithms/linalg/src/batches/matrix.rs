//! Factorising one small matrix and solving with it, in plain loops. They are inlined, so that a caller with a
//! constant order gets them unrolled.

use clotilla_core::Precision;
use clotilla_core::data::Layout;

use super::MatrixStatus;
use crate::dense_host::{FaerReal, fold_in_lanes};

/// A dot product of at least this many terms is worth vectorising.
const LONG_DOT: usize = 32;
/// A pivot below this many times the estimate of its error makes a matrix singular. The pivots of singular
/// matrices stay below 2.5 times it, and those of matrices with a condition number of `0.1 / ε` above 30 times.
pub(super) const NOISE_MARGIN: u32 = 4;

/// A pivot's whole error is estimated only if it is within 2 to this power of the errors made in the pivot
/// itself. The rest of the error is inherited from earlier steps, and is very seldom larger by so much.
pub(super) fn suspect_bits(precision: Precision) -> u32 {
    if precision == Precision::F32 { 10 } else { 20 }
}

#[inline(always)]
pub(super) fn is_finite<T: FaerReal>(values: &[T]) -> bool {
    values.iter().fold(true, |all, &value| all & (value.magnitude() < T::nearest(f64::INFINITY)))
}

#[inline(always)]
fn dot<T: FaerReal>(x: &[T], y: &[T]) -> T {
    if x.len() >= LONG_DOT {
        return fold_in_lanes(x, y, T::default(), |x, y| x * y, |sum, term| sum + term);
    }
    x.iter().zip(y).fold(T::default(), |sum, (&x, &y)| sum + x * y)
}

/// Copies a matrix in `layout` into the row-major `square`, with zeros above the diagonal if `lower_only`.
/// Returns whether the copy is finite.
#[inline(always)]
pub(super) fn load<T: FaerReal>(
    given: &[T],
    layout: Layout,
    lower_only: bool,
    square: &mut [T],
    order: usize,
) -> bool {
    if layout == Layout::RowMajor {
        square.copy_from_slice(given);
    } else {
        (0..order)
            .for_each(|row| (0..order).for_each(|at| square[row * order + at] = given[at * order + row]));
    }
    if lower_only {
        (0..order).for_each(|row| square[row * order..][row + 1..order].fill(T::default()));
    }
    is_finite(square)
}

/// A bound on the rounding errors made in a pivot, as a fraction of the magnitudes that were subtracted from
/// it.
#[inline(always)]
fn relative_noise<T: FaerReal>(order: usize) -> T {
    T::nearest(order as f64 * T::EPSILON)
}

/// Replaces the row-major `square` by L and U, and writes the row of the matrix that each row comes from.
#[inline(always)]
pub(super) fn lu<T: FaerReal>(square: &mut [T], pivots: &mut [u32], order: usize) -> MatrixStatus {
    pivots.iter_mut().zip(0..).for_each(|(pivot, row)| *pivot = row);
    // The most suspect pivot so far, and its noise as a fraction of it.
    let (mut suspect, mut suspicion) = (None, T::nearest(1.0 / f64::from(1 << suspect_bits(T::PRECISION))));
    for step in 0..order {
        let (mut chosen, mut largest) = (step, square[step * order + step].magnitude());
        for row in step + 1..order {
            let size = square[row * order + step].magnitude();
            (chosen, largest) = if size > largest { (row, size) } else { (chosen, largest) };
        }
        (0..order).for_each(|column| square.swap(step * order + column, chosen * order + column));
        pivots.swap(step, chosen);
        let noise = (0..step).fold(T::default(), |sum, at| {
            sum + (relative_noise::<T>(order) * square[step * order + at] * square[at * order + step])
                .magnitude()
        });
        if !is_finite(&[largest, noise]) {
            return MatrixStatus::Overflow;
        } else if largest == T::default() {
            return MatrixStatus::Singular;
        } else if noise > suspicion * largest {
            (suspect, suspicion) = (Some(step), noise / largest);
        }
        let (above, below) = square.split_at_mut((step + 1) * order);
        let top = &above[step * order..];
        for row in below.chunks_exact_mut(order) {
            let multiplier = row[step] / top[step];
            row[step] = multiplier;
            row[step + 1..].iter_mut().zip(&top[step + 1..]).for_each(|(to, &top)| *to -= multiplier * top);
        }
    }
    if suspect.is_some_and(|row| is_noise(square, order, row)) {
        MatrixStatus::Singular
    } else {
        MatrixStatus::Ok
    }
}

/// Whether the pivot of row `last` of the LU `factors` is within its own rounding error.
///
/// Let `x` and `y` be the null vectors, ending in 1, that the leading rows of `U` and columns of `L` would
/// have if the pivot were 0. An error `E` in the matrix moves the pivot by `yᵀ·E·x`, and step `j` of the
/// elimination makes errors of about `ε` times column `j` of `L` times row `j` of `U`. This adds them as
/// independent ones. Scaling rows or columns does not change the answer.
fn is_noise<T: FaerReal>(factors: &[T], order: usize, last: usize) -> bool {
    let entry = |row: usize, column: usize| -> f64 { factors[row * order + column].into() };
    // The sum of some terms, and a bound on their norm that squares none of them.
    let sum_and_size = |terms: &mut dyn Iterator<Item = f64>| {
        let add = |[sum, total, largest]: [f64; 3], term: f64| {
            [sum + term, total + term.abs(), largest.max(term.abs())]
        };
        let [sum, total, largest] = terms.fold([0.0; 3], add);
        (sum, total.sqrt() * largest.sqrt())
    };
    let (mut x, mut y, mut squares) = (vec![1.0; last + 1], vec![1.0; last + 1], 1.0);
    for step in (0..last).rev() {
        let (of_row, row_size) = sum_and_size(&mut (step + 1..=last).map(|at| entry(step, at) * x[at]));
        let (of_column, column_size) = sum_and_size(&mut (step + 1..=last).map(|at| entry(at, step) * y[at]));
        (x[step], y[step]) = (-of_row / entry(step, step), -of_column);
        squares += (row_size / entry(last, last) * column_size).powi(2);
    }
    squares.is_nan() || f64::from(NOISE_MARGIN) * T::EPSILON * squares.sqrt() >= 1.0
}

/// Replaces the lower triangle of the row-major `square` by L.
#[inline(always)]
pub(super) fn cholesky<T: FaerReal>(square: &mut [T], order: usize) -> MatrixStatus {
    for step in 0..order {
        let (above, row) = square.split_at_mut(step * order);
        for (column, earlier) in above.chunks_exact(order).enumerate() {
            row[column] = (row[column] - dot(&row[..column], &earlier[..column])) / earlier[column];
        }
        let subtracted = dot(&row[..step], &row[..step]);
        let pivot = row[step] - subtracted;
        if pivot > relative_noise::<T>(order) * subtracted {
            row[step] = T::nearest(pivot.into().sqrt());
        } else {
            return MatrixStatus::NotPositiveDefinite;
        }
    }
    MatrixStatus::Ok
}

/// The row-major factors of one matrix.
pub(super) struct Factors<'a, T> {
    pub(super) order: usize,
    pub(super) square: &'a [T],
    /// `None` for Cholesky.
    pub(super) pivots: Option<&'a [u32]>,
}

impl<T: FaerReal> Factors<'_, T> {
    /// Replaces `x`, a right side whose rows are already permuted, by its solution.
    #[inline(always)]
    pub(super) fn solve(&self, x: &mut [T]) {
        let row = |step: usize| &self.square[step * self.order..][..self.order];
        for step in 0..self.order {
            let known = dot(&row(step)[..step], &x[..step]);
            x[step] -= known;
            if self.pivots.is_none() {
                x[step] /= row(step)[step];
            }
        }
        for step in (0..self.order).rev() {
            if self.pivots.is_some() {
                x[step] = (x[step] - dot(&row(step)[step + 1..], &x[step + 1..])) / row(step)[step];
            } else {
                let solved = x[step] / row(step)[step];
                x[step] = solved;
                x[..step].iter_mut().zip(row(step)).for_each(|(x, &entry)| *x -= entry * solved);
            }
        }
    }

    /// The product of the pivots. Its exponent is kept apart, so that only the product itself can overflow.
    pub(super) fn determinant(&self) -> T {
        let (mut fraction, mut exponent) = (1.0, 0);
        for step in 0..self.order {
            let (of_pivot, power) = libm::frexp(self.square[step * self.order + step].into());
            let (product, carry) = libm::frexp(fraction * of_pivot);
            (fraction, exponent) = (product, exponent + power + carry);
        }
        let Some(pivots) = self.pivots else {
            return T::nearest(libm::ldexp(fraction * fraction, 2 * exponent));
        };
        let inversions =
            (0..self.order).map(|row| pivots[..row].iter().filter(|&&it| it > pivots[row]).count());
        T::nearest(libm::ldexp(
            if inversions.sum::<usize>() % 2 == 0 { fraction } else { -fraction },
            exponent,
        ))
    }
}
