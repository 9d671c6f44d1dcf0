//! Where the columns of results are in a block of bytes.

use clotilla_core::{Precision, PrecisionExt, Real};

use super::{IntColumn, Layout, RealColumn, Slot};

/// The results of `count` members: first the columns of ints, and then those of reals.
#[derive(Clone, Copy, Debug)]
pub(crate) struct BlockLayout {
    pub(crate) count: usize,
    /// The entries from the start of one column to the start of the next.
    pub(crate) stride: usize,
    /// The offset in bytes of the columns of reals.
    pub(crate) reals_at: usize,
    /// The offset in bytes of the last column, which has the times that members reached.
    pub(crate) end_times_at: usize,
    /// The size of the block in bytes.
    pub(crate) size: usize,
    real_bytes: usize,
}

impl BlockLayout {
    /// For `count` members of a sweep with this many saved times.
    pub(crate) fn new(layout: &Layout, precision: Precision, saves: usize, count: usize) -> Self {
        // Long columns start on a cache line. Padding short ones could multiply a large result.
        let stride = if count > 1024 { count.next_multiple_of(32) } else { count };
        let reals_at = (layout.int_columns.len() * stride * size_of::<u32>()).next_multiple_of(128);
        let real_bytes = precision.bytes();
        let end_times_at = reals_at + layout.end_time(saves).offset() * stride * real_bytes;
        Self { count, stride, reals_at, end_times_at, size: end_times_at + stride * real_bytes, real_bytes }
    }

    /// Where a column starts, when the block is read as ints.
    pub(crate) fn int_start(&self, column: Slot<IntColumn>) -> usize {
        column.offset() * self.stride
    }

    /// Where a column starts, when the block is read as reals.
    pub(crate) fn real_start(&self, column: Slot<RealColumn>) -> usize {
        self.reals_at / self.real_bytes + column.offset() * self.stride
    }

    /// The columns of ints and the columns of reals in a block.
    pub(crate) fn split<'a, T: Real>(&self, block: &'a mut [u8]) -> (&'a mut [u32], &'a mut [T]) {
        let (ints, reals) = block.split_at_mut(self.reals_at);
        (bytemuck::cast_slice_mut(ints), bytemuck::cast_slice_mut(reals))
    }
}
