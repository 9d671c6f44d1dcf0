//! Matrices with known singular values or eigenvalues, like those of LAPACK's tests, and its measures of error.

use clotilla::{Layout, Matrix};

use crate::support::*;

/// The most that LAPACK's tests allow a backward error to be, in units of the size times the rounding error.
pub const THRESHOLD: f64 = 30.0;

/// A row-major matrix in `f64`, for reference arithmetic.
#[derive(Clone, Debug)]
pub struct Plain {
    pub rows: usize,
    pub columns: usize,
    pub values: Vec<f64>,
}

/// How the singular values of a test matrix are spread. The largest is 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Spectrum {
    /// Evenly from 1 down to a half.
    Even,
    /// Geometrically from 1 down to this.
    Graded(f64),
    /// At 1 and at a half, each within a few times this.
    Clustered(f64),
    /// As `Even`, but all past the first half are 0.
    Deficient,
}

impl Spectrum {
    pub fn all<T: Number>() -> [Self; 5] {
        [
            Self::Even,
            Self::Graded(T::EPSILON),
            Self::Clustered(T::EPSILON),
            Self::Clustered(T::EPSILON.sqrt()),
            Self::Deficient,
        ]
    }

    /// `count` values, falling.
    pub fn values(self, count: usize) -> Vec<f64> {
        let value = |index: usize| {
            let (place, is_late) = (index as f64 / (count.max(2) - 1) as f64, index >= count.div_ceil(2));
            match self {
                Self::Deficient if is_late => 0.0,
                Self::Even | Self::Deficient => 1.0 - place / 2.0,
                Self::Graded(least) => least.powf(place),
                Self::Clustered(gap) => (if is_late { 0.5 } else { 1.0 }) - 4.0 * gap * place,
            }
        };
        (0..count).map(value).collect()
    }
}

/// Powers of two that leave a matrix as it is, and that take it near overflow and near underflow.
pub fn scales<T: Number>() -> [f64; 3] {
    (if size_of::<T>() == 4 { [0, 122, -100] } else { [0, 1018, -960] }).map(|power| 2_f64.powi(power))
}

impl Plain {
    pub fn new(rows: usize, columns: usize, entry: impl Fn(usize, usize) -> f64) -> Self {
        Self { rows, columns, values: vector(rows * columns, |at| entry(at / columns, at % columns)) }
    }

    /// Pseudo-random values from -1 to 1.
    pub fn random(seed: usize, rows: usize, columns: usize) -> Self {
        let digit = |place: usize, row, column| {
            hashed_integer(3 * seed + place, row, column) / 11_f64.powi(place as i32)
        };
        Self::new(rows, columns, |row, column| {
            (0..3).map(|place| digit(place, row, column)).sum::<f64>() / 5.5
        })
    }

    pub fn diagonal(rows: usize, columns: usize, values: &[f64]) -> Self {
        Self::new(rows, columns, |row, column| if row == column { values[row] } else { 0.0 })
    }

    pub fn identity(order: usize) -> Self {
        Self::diagonal(order, order, &vec![1.0; order])
    }

    /// A matrix with these singular values.
    pub fn with_singular_values(rows: usize, columns: usize, values: &[f64]) -> Self {
        Self::diagonal(columns, rows, values).reflected(1).transposed().reflected(2)
    }

    /// `Q·self·Qᵀ` for an orthogonal `Q`, which has the same eigenvalues.
    pub fn rotated(&self) -> Self {
        self.reflected(1).transposed().reflected(1).transposed()
    }

    /// Three random reflections times this.
    fn reflected(&self, seed: usize) -> Self {
        (0..3).fold(self.clone(), |a, round| {
            let v = Self::random(3 * seed + round, 1, self.rows);
            let weight = 2.0 / v.values.iter().map(|v| v * v).sum::<f64>().max(f64::MIN_POSITIVE);
            a.minus(&v.transposed().times(&v.times(&a).scaled(weight)))
        })
    }

    /// `matrix` divided by `scale`.
    pub fn of<T: Number>(matrix: &Matrix<T>, scale: f64) -> Self {
        Self::new(matrix.rows(), matrix.columns(), |row, column| {
            matrix.get(row, column).unwrap().into() / scale
        })
    }

    /// This times `scale`, rounded to `T`.
    pub fn typed<T: Number>(&self, layout: Layout, scale: f64) -> Matrix<T> {
        matrix(self.rows, self.columns, layout, |row, column| self.get(row, column) * scale)
    }

    /// The same with NaN above the diagonal, where nothing may be read.
    pub fn lower_only(&self) -> Self {
        Self::new(
            self.rows,
            self.columns,
            |row, column| if row < column { f64::NAN } else { self.get(row, column) },
        )
    }

    pub fn get(&self, row: usize, column: usize) -> f64 {
        self.values[row * self.columns + column]
    }

    pub fn transposed(&self) -> Self {
        Self::new(self.columns, self.rows, |row, column| self.get(column, row))
    }

    pub fn scaled(&self, by: f64) -> Self {
        Self { values: self.values.iter().map(|value| value * by).collect(), ..*self }
    }

    pub fn times(&self, other: &Self) -> Self {
        assert_eq!(self.columns, other.rows);
        let values = product(&self.values, &other.values, [self.rows, other.columns, self.columns]);
        Self { rows: self.rows, columns: other.columns, values }
    }

    pub fn minus(&self, other: &Self) -> Self {
        assert_eq!((self.rows, self.columns), (other.rows, other.columns));
        Self { values: self.values.iter().zip(&other.values).map(|(a, b)| a - b).collect(), ..*self }
    }

    /// The 1-norm. It is infinite if a value is NaN.
    pub fn norm(&self) -> f64 {
        let sums = (0..self.columns)
            .map(|column| (0..self.rows).map(|row| self.get(row, column).abs()).sum::<f64>());
        sums.fold(0.0, |largest, sum| if sum.is_nan() { f64::INFINITY } else { largest.max(sum) })
    }

    /// Asserts that this error is within LAPACK's threshold, for a problem of this size and norm.
    #[track_caller]
    pub fn assert_small<T: Number>(&self, size: usize, norm: f64, case: impl std::fmt::Debug) {
        let (error, unit) = (self.norm(), size as f64 * norm * T::EPSILON / 2.0);
        assert!(
            error.is_finite() && error <= THRESHOLD * unit,
            "{} units in {}: {case:?}",
            error / unit,
            T::PRECISION
        );
    }

    #[track_caller]
    pub fn assert_orthonormal<T: Number>(&self, case: impl std::fmt::Debug) {
        self.transposed()
            .times(self)
            .minus(&Self::identity(self.columns))
            .assert_small::<T>(self.rows, 1.0, case);
    }

    /// Asserts that `x` solves `self·x = b` with a small backward error.
    #[track_caller]
    pub fn assert_solved_by<T: Number>(&self, x: &Self, b: &Self, case: impl std::fmt::Debug) {
        self.times(x).minus(b).assert_small::<T>(1, self.norm() * x.norm(), case);
    }
}

/// `values` divided by `scale`, as a row.
pub fn row_of<T: Number>(values: &[T], scale: f64) -> Plain {
    Plain::new(1, values.len(), |_, index| values[index].into() / scale)
}
