//! What tasks know about a sparse matrix without reading its arrays.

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
    /// The number of values that a product with a vector touches, which is the measure of its cost.
    #[inline]
    pub fn product_work(&self) -> f64 {
        (self.entries as f64 + 2.0 * self.rows as f64).max(1.0)
    }
}
