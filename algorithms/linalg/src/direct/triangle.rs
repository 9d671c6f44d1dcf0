//! One triangle of a square matrix, and forward or back substitution with it on the host.

use std::ops::Range;

use faer::linalg::triangular_solve as substitute;
use faer::{MatMut, MatRef, Par};

use crate::dense_host::FaerReal;

/// A triangular factor, as one triangle of a stored square matrix.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Triangle {
    /// Whether the stored matrix is read as its transpose.
    pub(super) transposed: bool,
    /// Whether this is the lower triangle, after any transposition.
    pub(super) lower: bool,
    /// Whether the diagonal is taken as ones, without being read.
    pub(super) unit_diagonal: bool,
}

impl Triangle {
    pub(crate) const LOWER: Self = Self { transposed: false, lower: true, unit_diagonal: false };
    pub(crate) const UPPER: Self = Self { lower: false, ..Self::LOWER };
    pub(super) const UNIT_LOWER: Self = Self { unit_diagonal: true, ..Self::LOWER };

    pub(super) fn transposed(self) -> Self {
        Self { transposed: !self.transposed, lower: !self.lower, ..self }
    }

    /// The rows of `column` that belong to the triangle, in a matrix of `order` rows.
    pub(super) fn rows(self, column: usize, order: usize) -> Range<usize> {
        if self.lower {
            column + usize::from(self.unit_diagonal)..order
        } else {
            0..column + usize::from(!self.unit_diagonal)
        }
    }

    /// The magnitudes of this triangle's entries, times `x`.
    pub(super) fn magnitudes_times<T: FaerReal>(self, square: MatRef<'_, T>, x: &[f64]) -> Vec<f64> {
        let square = if self.transposed { square.transpose() } else { square };
        let mut y = if self.unit_diagonal { x.to_vec() } else { vec![0.0; x.len()] };
        for (column, value) in x.iter().enumerate() {
            self.rows(column, x.len()).for_each(|row| y[row] += square[(row, column)].into().abs() * value);
        }
        y
    }

    /// Replaces `x` by this triangle's inverse times `x`.
    pub(crate) fn solve<T: FaerReal>(self, square: MatRef<'_, T>, x: MatMut<'_, T>, parallelism: Par) {
        let square = if self.transposed { square.transpose() } else { square };
        match (self.lower, self.unit_diagonal) {
            (true, false) => substitute::solve_lower_triangular_in_place(square, x, parallelism),
            (true, true) => substitute::solve_unit_lower_triangular_in_place(square, x, parallelism),
            (false, false) => substitute::solve_upper_triangular_in_place(square, x, parallelism),
            (false, true) => substitute::solve_unit_upper_triangular_in_place(square, x, parallelism),
        }
    }
}
