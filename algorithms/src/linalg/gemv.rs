//! A matrix times a vector.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use bytemuck::{cast_slice, cast_slice_mut};
use clotilla_device_actors::launch::Request;
use clotilla_device_actors::opencl::{Argument, Program, Session, Source};
use clotilla_device_actors::{Capabilities, DeviceKind, Done, Host, Job, JobError, Profile, Shape};
use clotilla_policies::input::{InputError, InputErrorKind, Key};
use faer::{Accum, ColMut, ColRef, MatRef, Par};
use futures::FutureExt;
use futures::future::{BoxFuture, LocalBoxFuture};

use super::{Layout, Matrix, Vector};
use crate::task::{Sealed, key_of};
use crate::{Plan, Precision, Real, Task};

const GROUP: usize = 256;
/// Fewer values than this take less time than waking another thread.
const VALUES_PER_THREAD: usize = 1 << 17;

/// The product of a matrix and a vector, `A·x`.
#[derive(Clone, Debug)]
#[must_use = "a task does nothing until it is submitted"]
pub struct Gemv<T> {
    matrix: Matrix<T>,
    x: Vector<T>,
}

impl<T: Real> Gemv<T> {
    /// The shapes are checked when it is submitted.
    pub fn new(matrix: impl Into<Matrix<T>>, x: impl Into<Vector<T>>) -> Self {
        Self { matrix: matrix.into(), x: x.into() }
    }
}

impl<T: Real> Sealed for Gemv<T> {}

impl<T: Real> Task for Gemv<T> {
    type Output = Vec<T>;

    fn plan(&self) -> Result<Plan<Vec<T>>, InputError> {
        let (rows, columns) = (self.matrix.rows(), self.matrix.columns());
        if columns != self.x.len() {
            let message = format!("a {rows} × {columns} matrix cannot multiply a vector of {}", self.x.len());
            return Err(Key::default().error(InputErrorKind::Shape, message));
        }
        let job = GemvJob { task: self.clone(), key: key_of(("gemv", T::PRECISION)) };
        Ok(Plan::joining(
            job,
            |mut parts: Vec<Vec<T>>| if parts.len() == 1 { parts.pop() } else { Some(parts.concat()) },
        ))
    }
}

/// Its units are rows, so a matrix larger than a device's memory goes through in panels.
struct GemvJob<T> {
    task: Gemv<T>,
    key: u128,
}

impl<T: Real> GemvJob<T> {
    fn source() -> String {
        format!("{}{}", T::PRECISION.preamble(), include_str!("gemv.cl"))
    }

    async fn program(&self, session: &Session) -> Result<Program, JobError> {
        session.program(self.key, |_| Source { text: Self::source(), ..Source::default() }).await
    }

    fn work(&self, rows: usize) -> f64 {
        rows as f64 * self.task.x.len().max(1) as f64
    }

    /// These rows as a matrix of their own, in the same layout.
    fn panel(&self, rows: Range<usize>) -> Cow<'_, [T]> {
        let matrix = &self.task.matrix;
        match matrix.layout() {
            _ if rows.len() == matrix.rows() => matrix.values().into(),
            Layout::RowMajor => {
                matrix.values()[rows.start * matrix.columns()..rows.end * matrix.columns()].into()
            }
            Layout::ColumnMajor => matrix
                .values()
                .chunks(matrix.rows())
                .flat_map(|column| &column[rows.clone()])
                .copied()
                .collect(),
        }
    }
}

impl<T: Real> Job for GemvJob<T> {
    fn profile(&self) -> Profile {
        let Gemv { matrix, x } = &self.task;
        Profile {
            name: "gemv",
            size: matrix.values().len() as u64,
            key: self.key,
            merge_key: None,
            units: matrix.rows() as u64,
            work_per_unit: self.work(1),
            input_bytes: (size_of_val(matrix.values()) + size_of_val(&**x)) as u64,
            output_bytes_per_unit: size_of::<T>() as u64,
        }
    }

    fn shape(&self, device: &Capabilities) -> Result<Shape, String> {
        let row_bytes = (self.task.x.len() as u64 + 1) * size_of::<T>() as u64;
        let on_host = device.kind == DeviceKind::Host;
        let rows_per_thread = (VALUES_PER_THREAD / self.task.x.len().max(1)).max(1) as u64;
        let wave = rows_per_thread * u64::from(device.compute_units);
        Ok(Shape {
            fill: if on_host { wave.min(u64::from(device.compute_units)) } else { 1 },
            wave,
            // It is bound by memory, not by arithmetic.
            efficiency: T::PRECISION.efficiency(device)? * if on_host { 0.25 } else { 0.04 },
            memory_per_unit: if on_host { 0 } else { row_bytes },
            traffic: if on_host { 0.0 } else { row_bytes as f64 * (self.task.matrix.rows() + 1) as f64 },
            needs_build: !on_host,
            ..Shape::default()
        })
    }

    fn listing(&self, device: &Capabilities) -> Option<String> {
        (device.kind != DeviceKind::Host).then(Self::source)
    }

    fn build(self: Arc<Self>, session: Session) -> LocalBoxFuture<'static, Result<(), JobError>> {
        async move { self.program(&session).await.map(drop) }.boxed_local()
    }

    fn on_host(self: Arc<Self>, range: Range<u64>, host: Host) -> BoxFuture<'static, Result<Done, JobError>> {
        let (matrix, x) = (&self.task.matrix, &*self.task.x);
        let mut y = vec![T::default(); (range.end - range.start) as usize];
        let threads = (y.len() * x.len() / VALUES_PER_THREAD).min(host.threads());
        let panel =
            Panel { rows: matrix.rows(), layout: matrix.layout(), first: range.start as usize, threads };
        match T::PRECISION {
            Precision::F32 => {
                panel.times_f32(cast_slice(matrix.values()), cast_slice(x), cast_slice_mut(&mut y))
            }
            Precision::F64 => {
                panel.times_f64(cast_slice(matrix.values()), cast_slice(x), cast_slice_mut(&mut y))
            }
        }
        let work = self.work(y.len());
        futures::future::ok(Done::part(y, work)).boxed()
    }

    fn on_opencl(
        self: Arc<Self>,
        range: Range<u64>,
        session: Session,
    ) -> LocalBoxFuture<'static, Result<Done, JobError>> {
        async move {
            let program = self.program(&session).await?;
            let (rows, columns) = (range.end - range.start, self.task.x.len() as u64);
            let a = session.upload(&self.panel(range.start as usize..range.end as usize)).await?;
            let (x, y) =
                (session.upload(&self.task.x).await?, session.buffer(rows as usize * size_of::<T>())?);
            let strides = match self.task.matrix.layout() {
                Layout::RowMajor => [columns, 1],
                Layout::ColumnMajor => [1, rows],
            };
            let (kernel, request) = match session.device().kind.is_cpu() {
                false if strides[1] == 1 && columns >= 64 => {
                    ("gemv_by_group", Request::guarded(rows.min(1 << 16) as usize * GROUP, GROUP))
                }
                _ => ("gemv_by_item", Request::guarded(rows as usize, 64)),
            };
            let buffers = [&a, &x, &y].map(Argument::Buffer);
            let sizes = [&rows, &columns, &strides[0], &strides[1]].map(Argument::value);
            // SAFETY: both kernels touch `rows × columns` values of `a`, `columns` of `x` and `rows`
            // of `y`, which are the buffers' sizes, and no group is larger than their local array.
            unsafe { session.launch(&program, kernel, &request, &[&buffers[..], &sizes].concat())? };
            let y = session.download(&y, 0..y.bytes()).await?.as_slice::<T>().to_vec();
            Ok(Done::part(y, self.work(rows as usize)))
        }
        .boxed_local()
    }
}

/// The rows of a matrix from `first`, as many as the result has.
struct Panel {
    rows: usize,
    layout: Layout,
    first: usize,
    threads: usize,
}

impl Panel {
    // These two keep faer's code in this crate, instead of in every crate that submits a product.
    #[inline(never)]
    fn times_f32(&self, a: &[f32], x: &[f32], y: &mut [f32]) {
        self.times(a, x, y, 1.0);
    }

    #[inline(never)]
    fn times_f64(&self, a: &[f64], x: &[f64], y: &mut [f64]) {
        self.times(a, x, y, 1.0);
    }

    fn times<T: faer::traits::ComplexField>(&self, a: &[T], x: &[T], y: &mut [T], one: T) {
        let a = match self.layout {
            Layout::RowMajor => MatRef::from_row_major_slice(a, self.rows, x.len()),
            Layout::ColumnMajor => MatRef::from_column_major_slice(a, self.rows, x.len()),
        };
        let (a, parallel) = (
            a.subrows(self.first, y.len()),
            if self.threads > 1 { Par::rayon(self.threads) } else { Par::Seq },
        );
        faer::linalg::matmul::matmul(
            ColMut::from_slice_mut(y),
            Accum::Replace,
            a,
            ColRef::from_slice(x),
            one,
            parallel,
        );
    }
}
