//! The arrays of a truncated SVD, in host memory or on an OpenCL device, and products of their columns.

use std::ops::Range;

use clotilla_core::data::{Dimensions, Layout};
use clotilla_core::{Precision, Real};
use clotilla_device_actors::memory::{Bytes, zeros};
use clotilla_device_actors::opencl::{Buffer, Need, Session};
use clotilla_device_actors::{Host, JobError, Operand, yield_now};
use faer::Accum;

use crate::dense_host::{self, FaerReal, parallelism_for, yield_ranges};
use crate::gemm::{GemmCall, GemmKernels, MatrixView};

/// A matrix whose values are consecutive in one of a workspace's arrays. Array 0 is the task's matrix.
#[derive(Clone, Copy)]
pub(super) struct Block {
    pub(super) array: usize,
    pub(super) first: usize,
    pub(super) dimensions: Dimensions,
}

impl Block {
    /// A column-major matrix at the start of `array`.
    pub(super) fn new(array: usize, rows: usize, columns: usize) -> Self {
        Self { array, first: 0, dimensions: Dimensions { rows, columns, layout: Layout::ColumnMajor } }
    }

    /// These columns of a column-major block.
    pub(super) fn columns(self, columns: Range<usize>) -> Self {
        let Self { array, first, dimensions: Dimensions { rows, .. } } = self;
        Self { first: first + columns.start * rows, ..Self::new(array, rows, columns.len()) }
    }

    pub(super) fn transposed(self) -> Self {
        Self { dimensions: self.dimensions.transposed(), ..self }
    }

    fn positions(self) -> Range<usize> {
        self.first..self.first + self.dimensions.rows * self.dimensions.columns
    }
}

/// Arrays of `T`. Every block that is given to it must lie within its array.
pub(super) trait Workspace<T> {
    /// The host's threads that it may use beside it.
    fn threads(&self) -> usize;

    /// Sets `c = alpha·a·b + beta·c`, where `beta` is 0 or 1. `b` and `c` are column-major, and `c` is in an
    /// array of its own.
    async fn multiply(&mut self, c: Block, alpha: f64, a: Block, b: Block, beta: f64)
    -> Result<(), JobError>;

    async fn read(&self, block: Block) -> Result<Bytes, JobError>;

    /// Writes `values` to the start of `array`.
    async fn write(&mut self, array: usize, values: &[T]) -> Result<(), JobError>;
}

pub(super) struct OnHost<'a, T> {
    host: &'a Host,
    matrix: Bytes,
    /// The first is empty, and stands for `matrix`.
    arrays: Vec<Vec<T>>,
}

impl<'a, T: FaerReal> OnHost<'a, T> {
    /// A workspace with arrays of these `lengths` after the matrix.
    pub(super) async fn new(matrix: &Operand, lengths: &[usize], host: &'a Host) -> Result<Self, JobError> {
        let arrays = [0].iter().chain(lengths).map(|&len| zeros(len)).collect::<Result<_, _>>()?;
        Ok(Self { host, matrix: host.read(matrix).await?, arrays })
    }

    pub(super) fn take(&mut self, array: usize) -> Vec<T> {
        std::mem::take(&mut self.arrays[array])
    }

    fn values(&self, block: Block) -> &[T] {
        &(if block.array == 0 { self.matrix.as_slice() } else { &self.arrays[block.array][..] })
            [block.positions()]
    }
}

impl<T: FaerReal> Workspace<T> for OnHost<'_, T> {
    fn threads(&self) -> usize {
        self.host.threads()
    }

    async fn multiply(
        &mut self,
        c: Block,
        alpha: f64,
        a: Block,
        b: Block,
        beta: f64,
    ) -> Result<(), JobError> {
        let (mut target, how) = (self.take(c.array), if beta == 0.0 { Accum::Replace } else { Accum::Add });
        let work_per_row = (b.positions().len() as f64).max(1.0);
        for rows in yield_ranges(c.dimensions.rows, work_per_row, 256, self.host) {
            let parallelism = parallelism_for(work_per_row * rows.len() as f64, self.host);
            let [a, b] = [a, b].map(|block| dense_host::view(self.values(block), block.dimensions));
            let c = dense_host::view_mut(&mut target[c.positions()], c.dimensions).get_mut(rows.clone(), ..);
            dense_host::multiply(c, how, a.get(rows, ..), b, T::nearest(alpha), parallelism);
            yield_now().await;
        }
        self.arrays[c.array] = target;
        Ok(())
    }

    async fn read(&self, block: Block) -> Result<Bytes, JobError> {
        Ok(if block.array == 0 { self.matrix.clone() } else { self.values(block).to_vec().into() })
    }

    async fn write(&mut self, array: usize, values: &[T]) -> Result<(), JobError> {
        self.arrays[array][..values.len()].copy_from_slice(values);
        Ok(())
    }
}

pub(super) struct OnDevice<'a> {
    session: &'a Session,
    /// For a column-major `a`, and for a row-major one.
    kernels: [GemmKernels<'a>; 2],
    pub(super) buffers: Vec<Buffer>,
}

/// The layouts of the transposed products that stand for column-major ones.
pub(super) const GEMM_LAYOUTS: [[Layout; 2]; 2] =
    [[Layout::RowMajor; 2], [Layout::RowMajor, Layout::ColumnMajor]];

impl<'a> OnDevice<'a> {
    pub(super) async fn kernels(
        precision: Precision,
        session: &'a Session,
    ) -> Result<[GemmKernels<'a>; 2], JobError> {
        let [first, second] = GEMM_LAYOUTS;
        Ok([
            GemmKernels::new(session, precision, first).await?,
            GemmKernels::new(session, precision, second).await?,
        ])
    }

    /// A workspace with arrays of these `lengths` after the matrix.
    pub(super) async fn new<T: Real>(
        matrix: &Operand,
        lengths: &[usize],
        session: &'a Session,
    ) -> Result<Self, JobError> {
        let (kernels, fresh) = (
            Self::kernels(T::PRECISION, session).await?,
            lengths.iter().map(|len| Need::Fresh(len * size_of::<T>())),
        );
        let buffers =
            session.reserve_all(&Vec::from_iter([Need::Read(matrix)].into_iter().chain(fresh))).await?;
        Ok(Self { session, kernels, buffers })
    }
}

impl<T: Real> Workspace<T> for OnDevice<'_> {
    fn threads(&self) -> usize {
        1
    }

    async fn multiply(
        &mut self,
        c: Block,
        alpha: f64,
        a: Block,
        b: Block,
        beta: f64,
    ) -> Result<(), JobError> {
        let (Dimensions { rows, columns, .. }, inner) = (c.dimensions, a.dimensions.columns);
        let [by_columns, of_c] = [(inner, columns), (rows, columns)]
            .map(|(rows, columns)| Block::new(0, rows, columns).dimensions);
        assert!(a.dimensions.rows == rows && b.dimensions == by_columns && c.dimensions == of_c);
        assert!(![0, a.array, b.array].contains(&c.array));
        let transposed = |block: Block| {
            assert!(block.positions().end * size_of::<T>() <= self.buffers[block.array].bytes());
            MatrixView::new(&self.buffers[block.array], block.dimensions.transposed())
                .starting_at(block.first)
        };
        // Products are row-major, and a column-major `A·B` is a row-major `Bᵀ·Aᵀ`.
        let call = GemmCall {
            a: transposed(b),
            b: transposed(a),
            c: transposed(c),
            count: 1,
            sizes: [columns, rows, inner],
            alpha,
            beta,
            first_diagonal: None,
        };
        // SAFETY: the shapes, the bounds and that `c` overlaps nothing were asserted above.
        unsafe { self.kernels[usize::from(a.dimensions.layout == Layout::RowMajor)].multiply(call).await }
    }

    async fn read(&self, block: Block) -> Result<Bytes, JobError> {
        let Range { start, end } = block.positions();
        Ok(self
            .session
            .download(&self.buffers[block.array], start * size_of::<T>()..end * size_of::<T>())
            .await?
            .into())
    }

    async fn write(&mut self, array: usize, values: &[T]) -> Result<(), JobError> {
        self.session.write(&self.buffers[array], &[bytemuck::cast_slice(values)]).await
    }
}
