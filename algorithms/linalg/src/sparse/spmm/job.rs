//! The job of a product of a sparse matrix and a dense one.

use std::ops::Range;
use std::sync::Arc;

use clotilla_core::data::csr::CsrArrays;
use clotilla_core::data::{Dimensions, Layout, ResultArray, host_bytes};
use clotilla_core::task::key_of;
use clotilla_core::{Precision, PrecisionExt, Real, with_real};
use clotilla_device_actors::memory::zeros;
use clotilla_device_actors::opencl::{Need, Program, Session};
use clotilla_device_actors::{
    Capabilities, DeviceKind, Done, Host, Job, JobError, Operand, Profile, Shape, yield_now,
};
use futures::FutureExt;
use futures::future::{BoxFuture, LocalBoxFuture};
use rayon::prelude::*;

use super::device::{KERNELS, Placed, SOURCE, multiply};
use crate::dense_host::parallel_copy;
use crate::sparse::cost;
use crate::sparse::device::{DeviceCsr, source};
use crate::sparse::host::{HostCsr, VALUES_PER_THREAD, update};
use crate::sparse::yielder::Yielder;

/// The columns of one launch are a multiple of this, so that it reads whole cache lines of a row-major matrix.
const COLUMNS_MULTIPLE: usize = 16;
const MAX_COLUMNS_IN_LAUNCH: usize = 1 << 20;

pub(super) struct SpmmJob {
    pub(super) precision: Precision,
    pub(super) matrix: CsrArrays,
    pub(super) b: (Operand, Dimensions),
    /// The matrix that `beta` multiplies, which has the dimensions of the result.
    pub(super) c: Option<Operand>,
    pub(super) result: Dimensions,
    /// `alpha` and `beta`.
    pub(super) scalars: [f64; 2],
    pub(super) keep: bool,
}

impl SpmmJob {
    fn len(&self) -> usize {
        self.result.rows * self.result.columns
    }

    /// The number of columns that have any values.
    fn width(&self) -> usize {
        self.result.columns.min(self.len())
    }

    fn work(&self) -> f64 {
        self.matrix.metadata.product_work() * self.width().max(1) as f64
    }

    async fn program(&self, session: &Session) -> Result<Program, JobError> {
        let precision = self.precision;
        session.program(self.profile().key, move |device| source(precision, device, &[SOURCE])).await
    }

    async fn run_on_host<T: Real>(self: Arc<Self>, host: Host) -> Result<Done, JobError> {
        let (matrix, b) = (HostCsr::<T>::new(&self.matrix, &host).await?, host.read(&self.b.0).await?);
        let mut c = match &self.c {
            Some(c) => parallel_copy(host.read(c).await?.as_slice())?,
            None => zeros(self.len())?,
        };
        match self.result.layout {
            _ if c.is_empty() => {}
            Layout::RowMajor => self.by_rows(&matrix, b.as_slice(), &mut c, &host).await,
            Layout::ColumnMajor => self.by_columns(&matrix, b.as_slice(), &mut c, &host).await?,
        }
        Ok(Done::part(ResultArray::on_host(c, self.keep, &host), self.work()))
    }

    /// Makes each row of `c` a sum of rows of `b`.
    async fn by_rows<T: Real>(&self, matrix: &HostCsr<T>, b: &[T], c: &mut [T], host: &Host) {
        let ([alpha, beta], [row_stride, column_stride]) = (self.scalars.map(T::nearest), self.b.1.strides());
        let (width, row_work) = (self.width(), self.work() / self.result.rows as f64);
        let chunk = ((VALUES_PER_THREAD as f64 / row_work) as usize).max(1);
        let batch = chunk * 16 * host.threads();
        let multiply_rows = |first: usize, c: &mut [T]| {
            let mut sums = vec![T::default(); width];
            for (row, c) in (first..).zip(c.chunks_mut(width)) {
                for (middle, value) in matrix.row(row) {
                    let (b, add) =
                        (&b[middle * row_stride..], |(sum, &b): (&mut T, &T)| *sum = *sum + value * b);
                    if column_stride == 1 {
                        sums.iter_mut().zip(b).for_each(add);
                    } else {
                        sums.iter_mut().zip(b.iter().step_by(column_stride)).for_each(add);
                    }
                }
                c.iter_mut().zip(&mut sums).for_each(|(c, sum)| *c = alpha * std::mem::take(sum) + beta * *c);
            }
        };
        for (index, c) in c.chunks_mut(batch * width).enumerate() {
            c.par_chunks_mut(chunk * width)
                .enumerate()
                .for_each(|(at, c)| multiply_rows(index * batch + at * chunk, c));
            yield_now().await;
        }
    }

    /// Makes each column of `c` a product with a vector.
    async fn by_columns<T: Real>(
        &self,
        matrix: &HostCsr<T>,
        b: &[T],
        c: &mut [T],
        host: &Host,
    ) -> Result<(), JobError> {
        let ([alpha, beta], [row_stride, column_stride]) = (self.scalars.map(T::nearest), self.b.1.strides());
        let (mut x, mut yielder) = (zeros(matrix.columns)?, Yielder::new(host));
        for (column, c) in c.chunks_mut(self.result.rows).enumerate() {
            update(&mut x, |rows, x| {
                rows.zip(x).for_each(|(row, x)| *x = b[row * row_stride + column * column_stride])
            });
            matrix.multiply(alpha, &x, beta, c, |_, _| [0.0; 2]);
            yielder.record_work(self.matrix.metadata.product_work()).await;
        }
        Ok(())
    }

    async fn run_on_device<T: Real>(self: Arc<Self>, session: Session) -> Result<Done, JobError> {
        let needs = [
            Need::Read(&self.b.0),
            self.c.as_ref().map_or(Need::Fresh(self.len() * size_of::<T>()), Need::Update),
        ];
        let program = self.program(&session).await?;
        let (matrix, buffers) = DeviceCsr::new(&session, program, KERNELS, &self.matrix, &needs).await?;
        let step = (session.launch_work() / self.matrix.metadata.product_work()) as usize;
        let step = step.clamp(1, MAX_COLUMNS_IN_LAUNCH).next_multiple_of(COLUMNS_MULTIPLE);
        for column in (0..self.width()).step_by(step) {
            if column > 0 {
                session.finish().await;
            }
            let placed = [(&buffers[0], self.b.1.strides()), (&buffers[1], self.result.strides())];
            let placed =
                placed.map(|(buffer, strides)| Placed { buffer, first: column * strides[1], strides });
            // SAFETY: the task checked the shapes, and these columns are among those of both matrices.
            unsafe { multiply::<T>(&matrix, placed, step.min(self.width() - column), self.scalars, false)? };
        }
        let result = ResultArray::<T>::on_device(buffers[1].clone(), self.keep, &session).await?;
        Ok(Done::part(result, self.work()))
    }
}

impl Job for SpmmJob {
    fn profile(&self) -> Profile {
        Profile {
            name: "spmm",
            size: self.matrix.metadata.entries as u64,
            key: key_of(("spmm", self.precision)),
            merge_key: None,
            units: 1,
            work_per_unit: self.work(),
            input_bytes: host_bytes(self.operands()),
            output_bytes_per_unit: if self.keep { 0 } else { (self.len() * self.precision.bytes()) as u64 },
        }
    }

    fn shape(&self, device: &Capabilities) -> Result<Shape, String> {
        let shape = cost::shape(device, self.precision, self.work(), 0.0)?;
        Ok(Shape { traffic: self.profile().output_bytes_per_unit as f64, ..shape })
    }

    fn operands(&self) -> Vec<&Operand> {
        self.matrix.arrays.iter().chain([&self.b.0]).chain(&self.c).collect()
    }

    fn listing(&self, device: &Capabilities) -> Option<String> {
        (device.kind != DeviceKind::Host).then(|| source(self.precision, device, &[SOURCE]).text)
    }

    fn build(self: Arc<Self>, session: Session) -> LocalBoxFuture<'static, Result<(), JobError>> {
        async move { self.program(&session).await.map(drop) }.boxed_local()
    }

    fn on_host(self: Arc<Self>, _: Range<u64>, host: Host) -> BoxFuture<'static, Result<Done, JobError>> {
        with_real!(self.precision, T => self.run_on_host::<T>(host).boxed())
    }

    fn on_opencl(
        self: Arc<Self>,
        _: Range<u64>,
        session: Session,
    ) -> LocalBoxFuture<'static, Result<Done, JobError>> {
        with_real!(self.precision, T => self.run_on_device::<T>(session).boxed_local())
    }
}
