//! A factorised matrix as jobs hold it, and solving with it on the host.

use clotilla_core::data::Dimensions;
use clotilla_device_actors::Operand;
use faer::{MatMut, MatRef, Par};

use super::triangle::Triangle;
use crate::dense_host::FaerReal;

/// The factors of a square matrix, of either precision.
#[derive(Clone, Debug)]
pub(super) struct Factorisation {
    pub(super) dimensions: Dimensions,
    /// The triangular factors, stored together in one square matrix.
    pub(super) values: Operand,
    /// The row permutation of LU, as `u32`: row `i` of the factors comes from row `pivots[i]` of the matrix.
    pub(super) pivots: Option<Operand>,
    pub(super) substitutions: Substitutions,
}

/// The triangular solves that turn a right side into the solution.
#[derive(Clone, Debug)]
pub(super) struct Substitutions {
    /// The triangles to solve with, in order.
    pub(super) triangles: Vec<Triangle>,
    /// Whether the row permutation is undone on the solution, as for `Aᵀ`, instead of being applied to the
    /// right side first.
    pub(super) pivots_last: bool,
}

impl Substitutions {
    /// The solves for the transposed matrix.
    pub(super) fn transposed(&self) -> Self {
        let triangles = self.triangles.iter().rev().map(|triangle| triangle.transposed()).collect();
        Self { triangles, pivots_last: !self.pivots_last }
    }

    /// Replaces each column of `x`, a right side, by its solution. With empty `pivots`, no row is moved.
    pub(super) fn solve<T: FaerReal>(
        &self,
        square: MatRef<'_, T>,
        pivots: &[u32],
        mut x: MatMut<'_, T>,
        parallelism: Par,
    ) {
        if !self.pivots_last {
            permute_rows(x.as_mut(), pivots, false);
        }
        self.triangles.iter().for_each(|triangle| triangle.solve(square, x.as_mut(), parallelism));
        if self.pivots_last {
            permute_rows(x, pivots, true);
        }
    }
}

/// Moves row `pivots[row]` of `x` to `row`, or with `inverse` the other way.
fn permute_rows<T: FaerReal>(mut x: MatMut<'_, T>, pivots: &[u32], inverse: bool) {
    if x.row_stride() == 1 {
        let mut original = Vec::with_capacity(pivots.len());
        for mut column in x.col_iter_mut() {
            original.clear();
            original.extend(column.as_ref().iter().take(pivots.len()).copied());
            for (row, &pivot) in pivots.iter().enumerate() {
                let (to, from) = if inverse { (pivot as usize, row) } else { (row, pivot as usize) };
                column[to] = original[from];
            }
        }
        return;
    }
    // Each row of `x` is contiguous, so follow each cycle of the permutation by swapping whole rows.
    let mut placed = vec![false; pivots.len()];
    for first in 0..pivots.len() {
        let mut row = first;
        while !std::mem::replace(&mut placed[row], true) && pivots[row] as usize != first {
            let next = pivots[row] as usize;
            faer::perm::swap_rows_idx(x.as_mut(), if inverse { first } else { row }, next);
            row = next;
        }
    }
}
