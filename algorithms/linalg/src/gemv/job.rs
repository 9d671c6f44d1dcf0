//! Running a matrix-vector product: whole, in panels of rows, or merged with others of the same matrix.

use std::any::Any;
use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use clotilla_core::data::{Dimensions, Layout, ResultArray, host_bytes};
use clotilla_core::task::key_of;
use clotilla_core::{Precision, PrecisionExt, Real, with_real};
use clotilla_device_actors::memory::{Bytes, zeros};
use clotilla_device_actors::opencl::{Buffer, Need, Program, Session, Source};
use clotilla_device_actors::{
    Capabilities, DeviceKind, Done, Host, Job, JobError, Operand, Product, Profile, Shape,
};
use faer::Accum;
use futures::FutureExt;
use futures::future::{BoxFuture, LocalBoxFuture};

use super::launch::GemvLaunch;
use crate::dense_host;
use crate::opencl::program_source;
use crate::slicing::row_panel;

/// The values of the matrix that one thread takes at a time. Fewer take less time than waking the thread.
const VALUES_PER_THREAD: usize = 1 << 17;
/// The largest host vector of a product that is run for the least latency.
const MAX_BRIEF_VECTOR_BYTES: usize = 64 << 10;

/// The operands of `alpha·A·x + beta·y`, whose shapes have been checked.
#[derive(Clone)]
pub(super) struct GemvOperands<T> {
    pub(super) matrix: Operand,
    pub(super) dimensions: Dimensions,
    pub(super) x: Operand,
    pub(super) alpha: T,
    /// `beta` and `y`. `None` if there is no `y`, or `beta` is 0.
    pub(super) addend: Option<(T, Operand)>,
}

pub(super) struct GemvJob<T> {
    operands: GemvOperands<T>,
    /// Whether the result stays on the device.
    keep: bool,
    /// Whether each row is a unit of the job, so that a matrix larger than a device runs in panels.
    /// Otherwise the job is one unit, which runs where its data is.
    by_rows: bool,
    /// The vector `x` of each product, if several were merged into this job. Otherwise empty.
    merged: Vec<Bytes>,
    /// Equal for jobs that can be merged: products `A·x` of one resident matrix with host vectors.
    merge_key: Option<u64>,
    key: u128,
}

impl<T: Real> GemvJob<T> {
    pub(super) fn new(operands: GemvOperands<T>, keep: bool) -> Self {
        let GemvOperands { matrix, dimensions, x, alpha, addend } = &operands;
        let can_merge = !keep && addend.is_none() && *alpha == T::nearest(1.0) && x.as_host().is_some();
        let merge_key = match matrix {
            // The key includes the dimensions, since one resident array may be read in several shapes.
            Operand::Resident(data) if can_merge => Some(key_of((data.id(), dimensions)) as u64),
            _ => None,
        };
        let key = key_of(("gemv", T::PRECISION));
        let mut job = Self { operands, keep, by_rows: false, merged: Vec::new(), merge_key, key };
        job.by_rows = !keep && job.operands().iter().all(|operand| operand.as_host().is_some());
        job
    }

    fn source(device: &Capabilities) -> Source {
        program_source(T::PRECISION, device, include_str!("gemv.cl"))
    }

    fn dimensions(&self) -> Dimensions {
        self.operands.dimensions
    }

    /// The rows that these units of the job cover.
    fn rows(&self, units: Range<u64>) -> Range<usize> {
        if self.by_rows { units.start as usize..units.end as usize } else { 0..self.dimensions().rows }
    }

    /// The number of products in the job.
    fn count(&self) -> usize {
        self.merged.len().max(1)
    }

    /// The multiplications for this many rows of every product.
    fn work(&self, rows: usize) -> f64 {
        (rows as f64 * self.dimensions().columns.max(1) as f64 * self.count() as f64).max(1.0)
    }

    /// Gives each of the merged tasks its own part of `results`.
    fn split_results(&self, results: &Bytes, rows: usize) -> Done {
        let size = rows * size_of::<T>();
        let part = |index| ResultArray::<T>::Downloaded(results.slice(index * size..(index + 1) * size));
        let products = (0..self.count()).map(|index| Product::Part(Box::new(part(index)))).collect();
        Done { products, work: self.work(rows) }
    }

    async fn run_on_host(&self, rows: Range<usize>, host: &Host) -> Result<Done, JobError> {
        let GemvOperands { matrix, x, alpha, addend, .. } = &self.operands;
        let (a, mut x) = (host.read(matrix).await?, host.read(x).await?);
        if !self.merged.is_empty() {
            x = self.merged.iter().map(Bytes::as_slice::<T>).collect::<Vec<_>>().concat().into();
        }
        let mut y = match addend {
            Some((beta, y)) => {
                host.read(y).await?.as_slice::<T>()[rows.clone()].iter().map(|&y| *beta * y).collect()
            }
            None => zeros(rows.len() * self.count())?,
        };
        let product = HostProduct {
            dimensions: self.dimensions(),
            rows: rows.clone(),
            count: self.count(),
            alpha: (*alpha).into(),
        };
        product.add_to(T::PRECISION, bytemuck::cast_slice_mut(&mut y), &a, &x, host);
        if !self.merged.is_empty() {
            return Ok(self.split_results(&y.into(), rows.len()));
        }
        Ok(Done::part(ResultArray::on_host(y, self.keep, host), self.work(rows.len())))
    }

    /// Runs one product of a resident matrix and the host vector `x`, whose kernel writes straight to the
    /// mapped buffer `y`.
    async fn run_into_host_memory(
        &self,
        x: &Bytes,
        y: &Buffer,
        program: &Program,
        session: &Session,
    ) -> Result<Done, JobError> {
        let GemvOperands { matrix, dimensions, alpha, .. } = &self.operands;
        // Every work-group reads all of `x`, so that is far quicker in the device's own memory.
        let [a, x_buffer] = session.reserve([Need::Read(matrix), Need::Fresh(x.size())]).await?;
        session.write_unpinned(&x_buffer, x)?;
        let launch = GemvLaunch {
            precision: T::PRECISION,
            dimensions: *dimensions,
            count: 1,
            alpha: (*alpha).into(),
            beta: 0.0,
        };
        // SAFETY: `a` has these dimensions, and the other buffers hold a vector each that fits it.
        unsafe { launch.enqueue([&a, &x_buffer, y], program, session).await? };
        let y = ResultArray::<T>::Downloaded(session.read_mapped_result(y).await?.into());
        Ok(Done::part(y, self.work(dimensions.rows)))
    }

    async fn run_on_device(&self, rows: Range<usize>, session: &Session) -> Result<Done, JobError> {
        let program = session.program(self.key, Self::source).await?;
        let GemvOperands { matrix, x, alpha, addend, .. } = &self.operands;
        if let (Operand::Resident(_), Operand::Host(x), None) = (matrix, x, addend)
            && !self.keep
            && self.count() == 1
            && x.size() <= MAX_BRIEF_VECTOR_BYTES
            && let Some(y) =
                session.mapped_result(rows.len().saturating_mul(size_of::<T>()), self.work(rows.len()))
        {
            return self.run_into_host_memory(x, &y, &program, session).await;
        }
        let dimensions = Dimensions { rows: rows.len(), ..self.dimensions() };
        let as_column = Dimensions { columns: 1, ..self.dimensions() };
        let a = row_panel::<T>(matrix, self.dimensions(), &rows);
        let addend_rows: Option<Cow<'_, Operand>> =
            addend.as_ref().map(|(_, addend_rows)| row_panel::<T>(addend_rows, as_column, &rows));
        let [a, x_buffer, y] = session
            .reserve([
                Need::Read(&a),
                if self.merged.is_empty() { Need::Read(x) } else { Need::Fresh(x.size() * self.count()) },
                addend_rows.as_deref().map_or(
                    Need::Fresh(rows.len().saturating_mul(size_of::<T>() * self.count())),
                    Need::Update,
                ),
            ])
            .await?;
        session.write(&x_buffer, &self.merged.iter().map(Bytes::as_slice).collect::<Vec<_>>()).await?;

        let beta = addend.as_ref().map_or(0.0, |(beta, _)| (*beta).into());
        let launch = GemvLaunch {
            precision: T::PRECISION,
            dimensions,
            count: self.count(),
            alpha: (*alpha).into(),
            beta,
        };
        // SAFETY: `a` has these dimensions, and the other buffers hold `count` vectors that fit it.
        unsafe { launch.enqueue([&a, &x_buffer, &y], &program, session).await? };
        if !self.merged.is_empty() {
            return Ok(self.split_results(&session.download(&y, 0..y.bytes()).await?.into(), rows.len()));
        }
        Ok(Done::part(ResultArray::<T>::on_device(y, self.keep, session).await?, self.work(rows.len())))
    }
}

/// Some rows of `count` products on the host. It is not generic, so that faer's code is compiled here and not
/// in every crate that submits the task.
struct HostProduct {
    dimensions: Dimensions,
    rows: Range<usize>,
    count: usize,
    alpha: f64,
}

impl HostProduct {
    /// Adds these rows of `alpha·A·x` to `y`, for each of the vectors in `x`.
    fn add_to(&self, precision: Precision, y: &mut [u8], a: &Bytes, x: &Bytes, host: &Host) {
        let vectors = |rows| Dimensions { rows, columns: self.count, layout: Layout::ColumnMajor };
        let values = self.rows.len() as f64 * self.dimensions.columns as f64;
        let parallelism = dense_host::parallelism_for(values * (self.count as f64).max(8.0), host);
        with_real!(precision, T => {
            let y = dense_host::view_mut(bytemuck::cast_slice_mut::<u8, T>(y), vectors(self.rows.len()));
            let a = dense_host::view(a.as_slice(), self.dimensions).subrows(self.rows.start, self.rows.len());
            let x = dense_host::view(x.as_slice(), vectors(self.dimensions.columns));
            dense_host::multiply(y, Accum::Add, a, x, self.alpha as T, parallelism);
        });
    }
}

impl<T: Real> Job for GemvJob<T> {
    fn profile(&self) -> Profile {
        let (matrix, rows) = (&self.operands.matrix, self.dimensions().rows);
        let rows_per_unit = if self.by_rows { 1 } else { rows };
        Profile {
            name: "gemv",
            size: (matrix.size() / size_of::<T>()) as u64,
            key: self.key,
            merge_key: self.merge_key,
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
            // The product is bound by memory bandwidth, not by arithmetic.
            efficiency: T::PRECISION.efficiency(device)? * if on_host { 0.25 } else { 0.04 },
            traffic: if self.keep { 0.0 } else { self.dimensions().rows as f64 * size_of::<T>() as f64 },
            needs_build: !on_host,
            ..Shape::default()
        };
        if !self.by_rows {
            return Ok(whole);
        }
        let rows_per_thread = (VALUES_PER_THREAD / self.dimensions().columns.max(1)).max(1) as u64;
        // The host takes all rows at once: it has no memory limit, and reads a whole matrix faster than
        // panels.
        let min_saturating_units = if on_host { self.dimensions().rows.max(1) as u64 } else { 1 };
        Ok(Shape {
            min_saturating_units,
            min_efficient_units: min_saturating_units.max(rows_per_thread * u64::from(device.compute_units)),
            memory_per_unit: if on_host {
                0
            } else {
                (self.dimensions().columns as u64 + 1) * size_of::<T>() as u64
            },
            ..whole
        })
    }

    fn operands(&self) -> Vec<&Operand> {
        let GemvOperands { matrix, x, addend, .. } = &self.operands;
        [matrix, x].into_iter().chain(addend.iter().map(|(_, y)| y)).collect()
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
        let vectors = [Some(&*self)].into_iter().chain(others).map(|job| job?.operands.x.as_host().cloned());
        Some(Arc::new(Self {
            operands: self.operands.clone(),
            merged: vectors.collect::<Option<_>>()?,
            ..*self
        }))
    }
}
