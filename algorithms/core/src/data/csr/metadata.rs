//! What tasks know about a sparse matrix without reading its arrays.

use clotilla_input::InputError;

use crate::task::misshapen;

/// The sizes of a sparse matrix, and the statistics of its values that solvers need.
#[derive(Clone, Copy, Debug)]
pub struct CsrMetadata {
    /// The number of rows.
    pub rows: usize,
    /// The number of columns.
    pub columns: usize,
    /// The number of stored entries.
    pub entries: usize,
    /// The number of [row blocks](super::row_blocks), each of which is one work-group's share of a product.
    pub blocks: usize,
    /// The number of segments into which the rows that are too long for a block are cut.
    pub segments: usize,
    /// The largest magnitude of an entry.
    pub max_magnitude: f64,
    /// The smallest magnitude on the diagonal, and its row.
    pub min_diagonal: (f64, usize),
}

impl CsrMetadata {
    /// The number of rows.
    ///
    /// # Errors
    /// If the matrix is not square.
    pub fn square_rows(&self) -> Result<usize, InputError> {
        let Self { rows, columns, .. } = *self;
        if rows == columns {
            Ok(rows)
        } else {
            Err(misshapen(format!("a {rows} × {columns} matrix is not square")))
        }
    }

    /// Checks that the matrix can multiply `right`.
    ///
    /// # Errors
    /// If their shapes do not fit.
    pub fn check_product(&self, right: &Self) -> Result<(), InputError> {
        if self.columns == right.rows {
            return Ok(());
        }
        let [left, right] = [self, right].map(|it| format!("{} × {}", it.rows, it.columns));
        Err(misshapen(format!("a {left} matrix cannot multiply a {right} one")))
    }

    /// An estimate of the number of terms in the product with `right`.
    pub fn product_terms(&self, right: &Self) -> f64 {
        self.entries as f64 * right.entries as f64 / right.rows.max(1) as f64
    }

    /// The number of values that a product with a vector touches, which is the measure of its cost.
    #[inline]
    pub fn product_work(&self) -> f64 {
        (self.entries as f64 + 2.0 * self.rows as f64).max(1.0)
    }
}
