//! A matrix times a vector.

mod launch;

use clotilla_core::PrecisionExt;
use std::any::Any;
use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use clotilla_device_actors::memory::Bytes;
use clotilla_device_actors::opencl::{Need, Session, Source};
use clotilla_device_actors::{
    Capabilities, DeviceKind, Done, Host, Job, JobError, Operand, Product, Profile, Shape,
};
use clotilla_input::InputError;
use faer::Accum;
use futures::FutureExt;
use futures::future::{BoxFuture, LocalBoxFuture};
use launch::Launch;

use super::assemble::result_len;
use super::dense_host::{self, with_real};
use super::{panel, source_in};
use clotilla_core::data::{
    Dimensions, Keep, Keepable, Layout, Made, MatrixOperand, Resident, Vector, VectorOperand, host_bytes,
};
use clotilla_core::task::{Sealed, key_of, misshapen};
use clotilla_core::{Plan, Precision, Real, Task};

/// Fewer values than this take less time than waking another thread.
const VALUES_PER_THREAD: usize = 1 << 17;

/// The product of a matrix and a vector: `A·x`, or `alpha·A·x + beta·y`.
///
/// Plain products of one resident matrix with host vectors are merged into one launch while they
/// wait for a device. For `Aᵀ·x`, give the matrix's `transposed()`.
///
/// ```
/// # use clotilla::{Gemv, Matrix, Scheduler};
/// # futures::executor::block_on(async {
/// # let scheduler = Scheduler::builder().start().await?;
/// let a = scheduler.upload(Matrix::from_row_major(2, 2, [1.0, 2.0, 3.0, 4.0])?).await?;
/// let (x, b) = (vec![1.0, 1.0], vec![4.0, 7.0]);
/// let residual = scheduler.submit(Gemv::new(&a, &x).alpha(-1.0).plus(1.0, b)).await?;
/// assert_eq!(residual, [1.0, 0.0]);
/// # Ok::<(), clotilla::Error>(()) }).unwrap();
/// ```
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
        result_len::<T>(&[dimensions.rows])?;
        let addend = self.addend.clone().filter(|(beta, _)| *beta != T::default());
        let is_plain =
            !keep && addend.is_none() && self.alpha == T::nearest(1.0) && self.x.0.as_host().is_some();
        let merge_key = match &self.matrix.values.0 {
            // One array may be read in several shapes.
            Operand::Resident(data) if is_plain => Some(key_of((data.id(), dimensions)) as u64),
            _ => None,
        };
        let task = Self { addend, matrix: self.matrix.clone(), x: self.x.clone(), alpha: self.alpha };
        let mut job = GemvJob {
            task,
            keep,
            by_rows: false,
            merged: Vec::new(),
            merge_key,
            key: key_of(("gemv", T::PRECISION)),
        };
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

impl<T: Real> Keepable for Gemv<T> {
    type Kept = Resident<Vector<T>>;

    fn plan_kept(&self) -> Result<Plan<Self::Kept>, InputError> {
        Ok(Plan::joining(self.job(true)?, Made::kept_vector))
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
    merge_key: Option<u64>,
    key: u128,
}

impl<T: Real> GemvJob<T> {
    fn source(device: &Capabilities) -> Source {
        source_in(T::PRECISION, device, include_str!("gemv.cl"))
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
        let product = OnHost {
            dimensions: self.dimensions(),
            rows: rows.clone(),
            count: self.count(),
            alpha: (*alpha).into(),
        };
        product.add_to(T::PRECISION, bytemuck::cast_slice_mut(&mut y), &a, &x, host);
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

        let beta = addend.as_ref().map_or(0.0, |(beta, _)| (*beta).into());
        let launch =
            Launch { precision: T::PRECISION, dimensions, count: self.count(), alpha: (*alpha).into(), beta };
        // SAFETY: `a` has these dimensions, and the others `count` vectors that fit it.
        unsafe { launch.enqueue([&a, &x_buffer, &y], &program, session).await? };
        if !self.merged.is_empty() {
            return Ok(self.scatter(&session.download(&y, 0..y.bytes()).await?.into(), rows.len()));
        }
        Ok(Done::part(Made::<T>::on_device(y, self.keep, session).await?, self.work(rows.len())))
    }
}

/// Some rows of `count` products.
struct OnHost {
    dimensions: Dimensions,
    rows: Range<usize>,
    count: usize,
    alpha: f64,
}

impl OnHost {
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
        let (matrix, rows) = (&self.task.matrix, self.dimensions().rows);
        let rows_per_unit = if self.by_rows { 1 } else { rows };
        Profile {
            name: "gemv",
            size: matrix.values.len() as u64,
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
        // The host has no memory to run out of, and reads a whole matrix faster than its panels.
        let min_saturating_units = if on_host { self.dimensions().rows.max(1) as u64 } else { 1 };
        Ok(Shape {
            min_saturating_units,
            min_efficient_units: min_saturating_units.max(rows_per_thread * u64::from(device.compute_units)),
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
