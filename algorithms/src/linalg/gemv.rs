//! A matrix times a vector.

use std::any::Any;
use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use clotilla_device_actors::launch::{Group, Request};
use clotilla_device_actors::memory::Bytes;
use clotilla_device_actors::opencl::{Argument, Need, Program, Session, Source};
use clotilla_device_actors::{
    Capabilities, DeviceKind, Done, Host, Job, JobError, Operand, Product, Profile, Shape,
};
use clotilla_policies::input::InputError;
use futures::FutureExt;
use futures::future::{BoxFuture, LocalBoxFuture};

use super::{dense_host, group_size, panel, source};
use crate::data::{
    Dimensions, Keep, Layout, Made, MatrixOperand, Resident, Vector, VectorOperand, host_bytes,
};
use crate::task::{Sealed, key_of, misshapen};
use crate::{Plan, Real, Task};

/// Fewer values than this take less time than waking another thread.
const VALUES_PER_THREAD: usize = 1 << 17;

/// The product of a matrix and a vector: `A·x`, or `alpha·A·x + beta·y`.
///
/// Plain products of one resident matrix with host vectors are merged into one launch while they
/// wait for a device. For `Aᵀ·x`, give the matrix's `transposed()`.
#[derive(Clone, Debug)]
#[must_use = "a task does nothing until it is submitted"]
pub struct Gemv<T> {
    matrix: MatrixOperand<T>,
    x: VectorOperand<T>,
    alpha: T,
    addend: Option<(T, VectorOperand<T>)>,
}

impl<T: Real> Gemv<T> {
    /// The shapes are checked when it is submitted.
    pub fn new(matrix: impl Into<MatrixOperand<T>>, x: impl Into<VectorOperand<T>>) -> Self {
        Self { matrix: matrix.into(), x: x.into(), alpha: T::nearest(1.0), addend: None }
    }

    /// Scales the product.
    pub fn alpha(self, alpha: T) -> Self {
        Self { alpha, ..self }
    }

    /// Adds `beta·y`. With a `beta` of 0 the values of `y` are not read, so they may be NaN.
    pub fn plus(self, beta: T, y: impl Into<VectorOperand<T>>) -> Self {
        Self { addend: Some((beta, y.into())), ..self }
    }

    /// Leaves the result on the device.
    pub fn keep(self) -> Keep<Self> {
        Keep(self)
    }

    fn job(&self, keep: bool) -> Result<GemvJob<T>, InputError> {
        let (dimensions, len) = (self.matrix.dimensions, self.x.len());
        if dimensions.columns != len {
            return Err(misshapen(format!("a {dimensions} matrix cannot multiply a vector of {len}")));
        } else if let Some((_, y)) = self.addend.as_ref().filter(|(_, y)| y.len() != dimensions.rows) {
            let (rows, len) = (dimensions.rows, y.len());
            return Err(misshapen(format!("a vector of {len} cannot be added to a product of {rows}")));
        }
        let addend = self.addend.clone().filter(|(beta, _)| *beta != T::default());
        let task = Self { addend, matrix: self.matrix.clone(), x: self.x.clone(), alpha: self.alpha };
        let mut job =
            GemvJob { task, keep, by_rows: false, merged: Vec::new(), key: key_of(("gemv", T::PRECISION)) };
        job.by_rows = !keep && job.operands().iter().all(|operand| operand.as_host().is_some());
        Ok(job)
    }
}

impl<T: Real> Sealed for Gemv<T> {}

impl<T: Real> Task for Gemv<T> {
    type Output = Vec<T>;

    fn plan(&self) -> Result<Plan<Vec<T>>, InputError> {
        Ok(Plan::joining(self.job(false)?, Made::concatenate))
    }
}

impl<T: Real> Task for Keep<Gemv<T>> {
    type Output = Resident<Vector<T>>;

    fn plan(&self) -> Result<Plan<Self::Output>, InputError> {
        Ok(Plan::joining(self.0.job(true)?, Made::kept_vector))
    }
}

struct GemvJob<T> {
    task: Gemv<T>,
    keep: bool,
    /// Whether its units are rows, so that a matrix larger than a device goes through in panels.
    /// Otherwise it is one unit, which runs where its data is.
    by_rows: bool,
    /// The vectors of all the products, if several were merged.
    merged: Vec<Bytes>,
    key: u128,
}

impl<T: Real> GemvJob<T> {
    fn source(device: &Capabilities) -> Source {
        source::<T>(device, include_str!("gemv.cl"))
    }

    fn dimensions(&self) -> Dimensions {
        self.task.matrix.dimensions
    }

    fn rows(&self, units: Range<u64>) -> Range<usize> {
        if self.by_rows { units.start as usize..units.end as usize } else { 0..self.dimensions().rows }
    }

    fn count(&self) -> usize {
        self.merged.len().max(1)
    }

    fn work(&self, rows: usize) -> f64 {
        (rows as f64 * self.task.x.len().max(1) as f64 * self.count() as f64).max(1.0)
    }

    /// Shares out the results of merged products.
    fn scatter(&self, results: &Bytes, rows: usize) -> Done {
        let size = rows * size_of::<T>();
        let part = |index| Made::<T>::Downloaded(results.slice(index * size..(index + 1) * size));
        let products = (0..self.count()).map(|index| Product::Part(Box::new(part(index)))).collect();
        Done { products, work: self.work(rows) }
    }

    async fn run_on_host(&self, rows: Range<usize>, host: &Host) -> Result<Done, JobError> {
        let Gemv { matrix, x, alpha, addend } = &self.task;
        let (a, mut x) = (host.read(&matrix.values.0).await?, host.read(&x.0).await?);
        if !self.merged.is_empty() {
            x = self.merged.iter().map(Bytes::as_slice::<T>).collect::<Vec<_>>().concat().into();
        }
        let mut y = match addend {
            Some((beta, y)) => {
                host.read(&y.0).await?.as_slice::<T>()[rows.clone()].iter().map(|&y| *beta * y).collect()
            }
            None => dense_host::zeros(rows.len() * self.count())?,
        };
        let columns = self.dimensions().columns;
        let threads = (self.work(rows.len()) as usize / VALUES_PER_THREAD).min(host.threads());
        let product = dense_host::Product {
            a: self.dimensions(),
            b: Dimensions { rows: columns, columns: self.count(), layout: Layout::ColumnMajor },
            rows: rows.clone(),
            layout: Layout::ColumnMajor,
            threads,
        };
        product.add_to(&mut y, *alpha, a.as_slice(), x.as_slice());
        if !self.merged.is_empty() {
            return Ok(self.scatter(&y.into(), rows.len()));
        }
        Ok(Done::part(Made::on_host(y, self.keep, host), self.work(rows.len())))
    }

    async fn run_on_device(&self, rows: Range<usize>, session: &Session) -> Result<Done, JobError> {
        let program = session.program(self.key, Self::source).await?;
        let Gemv { matrix, x, alpha, addend } = &self.task;
        let dimensions = Dimensions { rows: rows.len(), ..self.dimensions() };
        let as_column = Dimensions { columns: 1, ..self.dimensions() };
        let a = panel::<T>(&matrix.values.0, self.dimensions(), &rows);
        let z: Option<Cow<'_, Operand>> = addend.as_ref().map(|(_, z)| panel::<T>(&z.0, as_column, &rows));
        let [a, x_buffer, y] = session
            .reserve([
                Need::Read(&a),
                if self.merged.is_empty() {
                    Need::Read(&x.0)
                } else {
                    Need::Fresh(x.0.size() * self.count())
                },
                z.as_deref().map_or(
                    Need::Fresh(rows.len().saturating_mul(size_of::<T>() * self.count())),
                    Need::Update,
                ),
            ])
            .await?;
        session.write(&x_buffer, &self.merged.iter().map(Bytes::as_slice).collect::<Vec<_>>()).await?;

        let (kernel, request, lanes) = self.plan_launch(dimensions, &program, session)?;
        let ([row_stride, column_stride], count) = (dimensions.strides(), self.count() as u32);
        let sizes = [dimensions.rows, dimensions.columns, row_stride, column_stride].map(|size| size as u64);
        let beta = addend.as_ref().map_or(T::default(), |(beta, _)| *beta);
        let arguments = [
            &[&a, &x_buffer, &y].map(Argument::Buffer)[..],
            &sizes.each_ref().map(Argument::value),
            &[&count, &lanes].map(Argument::value),
            &[alpha, &beta].map(Argument::value),
        ];
        // SAFETY: the kernels touch `rows × columns` values of `a`, and `count` times `columns` of
        // `x` and `rows` of `y`, which are the buffers' sizes. No group is larger than their local
        // array, and `lanes` is a power of two that divides it.
        unsafe { session.launch(&program, kernel, &request, &arguments.concat())? };
        if !self.merged.is_empty() {
            return Ok(self.scatter(&session.download(&y, 0..y.bytes()).await?.into(), rows.len()));
        }
        Ok(Done::part(Made::<T>::on_device(y, self.keep, session).await?, self.work(rows.len())))
    }

    /// The kernel, its launch, and how many work-items share a row.
    fn plan_launch(
        &self,
        Dimensions { rows, columns, layout }: Dimensions,
        program: &Program,
        session: &Session,
    ) -> Result<(&'static str, Request, u32), JobError> {
        if session.device().kind.is_cpu() {
            return Ok(("gemv", Request::guarded(rows * self.count(), 64), 1));
        }
        // As `gemv.cl` has them.
        let (kernel, rows_per_team, vectors) = match (layout, self.count()) {
            (Layout::RowMajor, 1) => ("gemv_rows", 2, 1),
            (Layout::ColumnMajor, 1) => ("gemv_columns", 1, 1),
            (Layout::RowMajor, _) => ("gemv_rows_merged", 4, 8),
            (Layout::ColumnMajor, _) => ("gemv_columns_merged", 2, 8),
        };
        let (group, passes) = (group_size(session, program, kernel)?, self.count().div_ceil(vectors));
        // Enough lanes to fill the device, but no more than have a few columns each.
        let filling = session.device().compute_units as usize * 1024 * rows_per_team / (rows * passes).max(1);
        let wanted = match layout {
            Layout::RowMajor => filling.max(if vectors == 1 { 128 } else { 32 }).min(columns / 8),
            // At least eight teams, so that they load whole sectors of memory.
            Layout::ColumnMajor => filling.min(columns / 8).min(group / rows.clamp(1, 8)),
        };
        let lanes = 1 << wanted.clamp(1, group).ilog2();
        let groups = rows.div_ceil(group / lanes * rows_per_team).min(1 << 20);
        let (items, group) = ([groups * group, passes, 1], Group::Exactly([group, 1, 1]));
        Ok((kernel, Request { items, dimensions: 2, group, guards_tail: false }, lanes as u32))
    }
}

impl<T: Real> Job for GemvJob<T> {
    fn profile(&self) -> Profile {
        let (Gemv { matrix, x, alpha, addend }, rows) = (&self.task, self.dimensions().rows);
        let is_plain = !self.keep && addend.is_none() && *alpha == T::nearest(1.0) && x.0.as_host().is_some();
        let rows_per_unit = if self.by_rows { 1 } else { rows };
        Profile {
            name: "gemv",
            size: matrix.values.len() as u64,
            key: self.key,
            merge_key: match &matrix.values.0 {
                // One array may be read in several shapes.
                Operand::Resident(data) if is_plain => Some(key_of((data.id(), matrix.dimensions)) as u64),
                _ => None,
            },
            units: if self.by_rows { rows as u64 } else { 1 },
            work_per_unit: self.work(rows_per_unit),
            input_bytes: host_bytes(self.operands()),
            output_bytes_per_unit: if self.keep {
                0
            } else {
                rows_per_unit.saturating_mul(size_of::<T>()) as u64
            },
        }
    }

    fn shape(&self, device: &Capabilities) -> Result<Shape, String> {
        let on_host = device.kind == DeviceKind::Host;
        let whole = Shape {
            // It is bound by memory, not by arithmetic.
            efficiency: T::PRECISION.efficiency(device)? * if on_host { 0.25 } else { 0.04 },
            traffic: if self.keep { 0.0 } else { self.dimensions().rows as f64 * size_of::<T>() as f64 },
            needs_build: !on_host,
            ..Shape::default()
        };
        if !self.by_rows {
            return Ok(whole);
        }
        let rows_per_thread = (VALUES_PER_THREAD / self.task.x.len().max(1)).max(1) as u64;
        Ok(Shape {
            fill: if on_host { u64::from(device.compute_units) } else { 1 },
            wave: rows_per_thread * u64::from(device.compute_units),
            memory_per_unit: if on_host { 0 } else { (self.task.x.len() as u64 + 1) * size_of::<T>() as u64 },
            ..whole
        })
    }

    fn operands(&self) -> Vec<&Operand> {
        let Gemv { matrix, x, addend, .. } = &self.task;
        [&matrix.values.0, &x.0].into_iter().chain(addend.iter().map(|(_, y)| &y.0)).collect()
    }

    fn listing(&self, device: &Capabilities) -> Option<String> {
        (device.kind != DeviceKind::Host).then(|| Self::source(device).text)
    }

    fn build(self: Arc<Self>, session: Session) -> LocalBoxFuture<'static, Result<(), JobError>> {
        async move { session.program(self.key, Self::source).await.map(drop) }.boxed_local()
    }

    fn on_host(self: Arc<Self>, range: Range<u64>, host: Host) -> BoxFuture<'static, Result<Done, JobError>> {
        async move { self.run_on_host(self.rows(range), &host).await }.boxed()
    }

    fn on_opencl(
        self: Arc<Self>,
        range: Range<u64>,
        session: Session,
    ) -> LocalBoxFuture<'static, Result<Done, JobError>> {
        async move { self.run_on_device(self.rows(range), &session).await }.boxed_local()
    }

    fn merge(self: Arc<Self>, others: Vec<Arc<dyn Job>>) -> Option<Arc<dyn Job>> {
        let others = others.iter().map(|other| (&**other as &dyn Any).downcast_ref::<Self>());
        let vectors = [Some(&*self)].into_iter().chain(others).map(|job| job?.task.x.0.as_host().cloned());
        Some(Arc::new(Self { task: self.task.clone(), merged: vectors.collect::<Option<_>>()?, ..*self }))
    }
}
