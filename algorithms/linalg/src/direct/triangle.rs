//! Substitution on the host.

use std::ops::Range;

use faer::linalg::triangular_solve as substitute;
use faer::{MatMut, MatRef, Par};

use super::Steps;
use crate::dense_host::Dense;

/// One triangle of a stored square.
#[derive(Clone, Copy, Debug)]
pub(super) struct Triangle {
    /// Whether the square is read as its transpose.
    pub(super) transposed: bool,
    /// Whether it is the lower one of the square as that is read.
    pub(super) lower: bool,
    /// Whether its diagonal is taken as ones.
    pub(super) unit: bool,
}

impl Triangle {
    pub(super) const LOWER: Self = Self { transposed: false, lower: true, unit: false };
    pub(super) const UPPER: Self = Self { lower: false, ..Self::LOWER };
    pub(super) const UNIT_LOWER: Self = Self { unit: true, ..Self::LOWER };

    pub(super) fn transposed(self) -> Self {
        Self { transposed: !self.transposed, lower: !self.lower, ..self }
    }

    /// The rows that are read in this column of a square of `order` rows.
    pub(super) fn rows(self, column: usize, order: usize) -> Range<usize> {
        if self.lower { column + usize::from(self.unit)..order } else { 0..column + usize::from(!self.unit) }
    }

    /// Replaces `x` by this triangle's inverse times `x`.
    pub(super) fn solve<T: Dense>(self, square: MatRef<'_, T>, x: MatMut<'_, T>, parallelism: Par) {
        let square = if self.transposed { square.transpose() } else { square };
        match (self.lower, self.unit) {
            (true, false) => substitute::solve_lower_triangular_in_place(square, x, parallelism),
            (true, true) => substitute::solve_unit_lower_triangular_in_place(square, x, parallelism),
            (false, false) => substitute::solve_upper_triangular_in_place(square, x, parallelism),
            (false, true) => substitute::solve_unit_upper_triangular_in_place(square, x, parallelism),
        }
    }
}

impl Steps {
    /// Replaces each column of `x` by the solution for it. With no pivots, no row is moved.
    pub(super) fn solve<T: Dense>(
        &self,
        square: MatRef<'_, T>,
        pivots: &[u32],
        mut x: MatMut<'_, T>,
        parallelism: Par,
    ) {
        if !self.pivots_last {
            reorder(x.as_mut(), pivots, false);
        }
        self.triangles.iter().for_each(|triangle| triangle.solve(square, x.as_mut(), parallelism));
        if self.pivots_last {
            reorder(x, pivots, true);
        }
    }
}

/// Moves row `pivots[row]` to `row`, or with `back` the other way.
fn reorder<T: Dense>(mut x: MatMut<'_, T>, pivots: &[u32], back: bool) {
    if x.row_stride() == 1 {
        let mut before = Vec::with_capacity(pivots.len());
        for mut column in x.col_iter_mut() {
            before.clear();
            before.extend(column.as_ref().iter().take(pivots.len()).copied());
            for (row, &pivot) in pivots.iter().enumerate() {
                let (to, from) = if back { (pivot as usize, row) } else { (row, pivot as usize) };
                column[to] = before[from];
            }
        }
        return;
    }
    // Whole rows are contiguous, so each cycle of the permutation is followed by swapping them.
    let mut placed = vec![false; pivots.len()];
    for first in 0..pivots.len() {
        let mut row = first;
        while !std::mem::replace(&mut placed[row], true) && pivots[row] as usize != first {
            let next = pivots[row] as usize;
            faer::perm::swap_rows_idx(x.as_mut(), if back { first } else { row }, next);
            row = next;
        }
    }
}
