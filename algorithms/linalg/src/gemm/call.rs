//! The description of matrix products whose operands are already in an OpenCL device's buffers.

use clotilla_core::data::{Dimensions, Layout};
use clotilla_device_actors::opencl::Buffer;

/// Where a matrix, or each matrix of a batch, lies in a buffer. All distances count values.
#[derive(Clone, Copy)]
pub(crate) struct MatrixView<'a> {
    pub(super) buffer: &'a Buffer,
    layout: Layout,
    /// The position of the first matrix's first value.
    pub(super) first: usize,
    /// The leading dimension: the distance between rows if the layout is row-major, or else between columns.
    pub(super) pitch: usize,
    /// The distance from one matrix to the next.
    pub(super) batch_stride: usize,
}

impl<'a> MatrixView<'a> {
    /// Matrices of these dimensions, one after another from the buffer's start.
    pub(crate) fn new(buffer: &'a Buffer, Dimensions { rows, columns, layout }: Dimensions) -> Self {
        let pitch = if layout == Layout::RowMajor { columns } else { rows };
        Self { buffer, layout, first: 0, pitch, batch_stride: rows * columns }
    }

    /// The view whose first matrix starts at this position.
    pub(crate) fn starting_at(self, first: usize) -> Self {
        Self { first, ..self }
    }

    /// The view in which every product of a batch reads the first matrix.
    pub(super) fn repeated(self) -> Self {
        Self { batch_stride: 0, ..self }
    }

    /// The view in which each product of a batch starts this many rows and columns after the one before, all
    /// within one matrix.
    pub(super) fn stepping_by(self, rows: usize, columns: usize) -> Self {
        Self { batch_stride: self.offset(0, rows, columns).first - self.first, ..self }
    }

    /// The view that starts at this matrix, row and column.
    pub(crate) fn offset(self, matrix: usize, row: usize, column: usize) -> Self {
        let (line, along) = if self.layout == Layout::RowMajor { (row, column) } else { (column, row) };
        Self { first: self.first + matrix * self.batch_stride + line * self.pitch + along, ..self }
    }
}

/// `count` products `C = alpha·A·B + beta·C`, where `C` is row-major.
#[derive(Clone, Copy)]
pub(crate) struct GemmCall<'a> {
    pub(crate) a: MatrixView<'a>,
    pub(crate) b: MatrixView<'a>,
    pub(crate) c: MatrixView<'a>,
    pub(crate) count: usize,
    /// The rows of A, the columns of B, and the inner dimension.
    pub(crate) sizes: [usize; 3],
    pub(crate) alpha: f64,
    pub(crate) beta: f64,
    /// With `Some(d)`, entries of `C` whose column less their row is below `d` may be left as they are.
    pub(crate) first_diagonal: Option<i32>,
}
