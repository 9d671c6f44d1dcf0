//! A sparse matrix, and each part of a partitioned one, as jobs hold them.

use std::ops::Range;
use std::sync::Arc;

use clotilla_device_actors::Operand;
use clotilla_device_actors::memory::Bytes;

use super::CsrMetadata;

/// A sparse matrix as a job holds it: of either precision, in host memory or resident.
#[derive(Clone, Debug)]
pub struct CsrArrays {
    /// The matrix's sizes and statistics.
    pub metadata: CsrMetadata,
    /// The values, the column indices, the row offsets and the [row blocks](super::row_blocks).
    pub arrays: [Operand; 4],
}

/// One device's rows of a partitioned sparse matrix.
///
/// A vector that the matrix multiplies is partitioned too. The values that this part's rows need from other
/// parts of that vector are its *ghosts*, and those that other parts need from this one are its *shared* values.
#[derive(Clone, Debug)]
pub struct CsrPart {
    /// The id of the part's device.
    pub device: Arc<str>,
    /// The part's rows of the whole matrix.
    pub rows: Range<usize>,
    /// The part's own values of a vector that the matrix multiplies. In a square matrix, the same as `rows`.
    pub columns: Range<usize>,
    /// The part's entries of the whole matrix.
    pub entries: Range<usize>,
    /// The part's rows, whose columns count its own values and then its ghosts. The entries keep their order,
    /// so a row need not be sorted. The statistics of the values are not kept.
    pub matrix: CsrArrays,
    /// The `u32` positions of the shared values among the part's own, in ascending order.
    pub shared: Bytes,
    /// The same positions, as resident data.
    pub resident_shared: Operand,
    /// For each ghost, its `u32` position among the shared values of all parts, one part after another.
    pub ghosts: Bytes,
}
