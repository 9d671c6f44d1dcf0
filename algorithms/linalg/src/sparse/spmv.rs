//! The product of a sparse matrix and a vector.

use std::ops::Range;
use std::sync::Arc;

use clotilla_core::data::csr::{CsrArrays, CsrMetadata, CsrOperand, CsrOperandExt};
use clotilla_core::data::{
    self, DeferKept, Keep, Keepable, Promises, Resident, ResultArray, ScalarOperand, Vector, VectorOperand,
    VectorOperandExt, host_bytes,
};
use clotilla_core::task::{Sealed, key_of, misshapen};
use clotilla_core::{Plan, Precision, Real, Task, with_real};
use clotilla_device_actors::memory::zeros;
use clotilla_device_actors::opencl::{Argument, Need, Program, Session};
use clotilla_device_actors::{Capabilities, DeviceKind, Done, Host, Job, JobError, Operand, Profile, Shape};
use clotilla_input::InputError;
use futures::FutureExt;
use futures::future::{BoxFuture, LocalBoxFuture};

use super::device::{DeviceCsr, source};
use super::host::HostCsr;
use super::{cost, partitioned};
use crate::vector::scaled_product;

/// The product of a sparse matrix and a vector: `A·x`, or `alpha·A·x + beta·y`.
///
/// Work is shared out by entries, so it stays fast when the rows' lengths are very uneven.
///
/// ```
/// # use clotilla::{CsrMatrix, Scheduler, Spmv};
/// # futures::executor::block_on(async {
/// # let scheduler = Scheduler::builder().start().await?;
/// let a = CsrMatrix::from_triplets(2, 3, [(0, 2, 5.0), (1, 0, -1.0)])?;
/// assert_eq!(scheduler.submit(Spmv::new(&a, [1.0, 2.0, 3.0])).await?, [15.0, -1.0]);
/// # Ok::<(), clotilla::Error>(()) }).unwrap();
/// ```
#[derive(Clone, Debug)]
#[must_use = "a task does nothing until it is submitted"]
pub struct Spmv<T> {
    matrix: CsrOperand<T>,
    x: VectorOperand<T>,
    alpha: ScalarOperand<T>,
    /// `beta` and `y`.
    addend: Option<(ScalarOperand<T>, VectorOperand<T>)>,
}

impl<T: Real> Spmv<T> {
    /// The task that computes `A·x`. The shapes are checked when it is submitted.
    pub fn new(matrix: impl Into<CsrOperand<T>>, x: impl Into<VectorOperand<T>>) -> Self {
        Self {
            matrix: matrix.into(),
            x: x.into(),
            alpha: ScalarOperand::Value(T::nearest(1.0)),
            addend: None,
        }
    }

    /// Scales the product.
    pub fn alpha(self, alpha: T) -> Self {
        Self { alpha: ScalarOperand::Value(alpha), ..self }
    }

    /// Like [`alpha`](Self::alpha), with a resident number.
    pub fn alpha_from(self, alpha: &Resident<T>) -> Self {
        Self { alpha: alpha.into(), ..self }
    }

    /// Adds `beta·y`. With a `beta` of 0 the values of `y` are not read, so they may be NaN.
    pub fn plus(self, beta: T, y: impl Into<VectorOperand<T>>) -> Self {
        Self { addend: Some((ScalarOperand::Value(beta), y.into())), ..self }
    }

    /// Like [`plus`](Self::plus), with a resident `beta`.
    pub fn plus_from(self, beta: &Resident<T>, y: impl Into<VectorOperand<T>>) -> Self {
        Self { addend: Some((beta.into(), y.into())), ..self }
    }

    /// Leaves the result on the device: the task's output becomes a `Resident<Vector<T>>`.
    pub fn keep(self) -> Keep<Self> {
        data::keep(self)
    }

    fn job(&self, keep: bool) -> Result<Arc<dyn Job>, InputError> {
        let (CsrMetadata { rows, columns, .. }, len) = (self.matrix.untyped().metadata, self.x.length());
        if columns != len {
            return Err(misshapen(format!("a {rows} × {columns} matrix cannot multiply a vector of {len}")));
        } else if let Some(len) = self.addend.as_ref().map(|(_, y)| y.length()).filter(|&len| len != rows) {
            return Err(misshapen(format!("a vector of {len} cannot be added to a product of {rows}")));
        }
        let addend = self.addend.as_ref().map(|(beta, y)| (beta, y.untyped()));
        // A resident factor is applied to the whole of a product, on one device.
        let is_plain = self.alpha.value().is_some() && addend.is_none_or(|(beta, _)| beta.value().is_some());
        Ok(scaled_product(&self.alpha, addend, rows, keep, |alpha, addend, keep| {
            let job = SpmvJob {
                precision: T::PRECISION,
                key: key_of(("spmv", T::PRECISION)),
                matrix: self.matrix.untyped().clone(),
                x: self.x.untyped().clone(),
                scalars: [alpha.into(), addend.as_ref().map_or(0.0, |&(beta, _)| beta.into())],
                y: addend.map(|(_, y)| y),
                result_bytes: (!keep).then_some(rows as u64 * size_of::<T>() as u64),
            };
            match self.matrix.parts().filter(|_| is_plain && partitioned::can_divide(job.operands())) {
                Some(parts) => partitioned::product(
                    T::PRECISION,
                    parts,
                    job.profile(),
                    (&job.x, job.y.as_ref()),
                    job.scalars,
                    keep,
                ),
                None => Arc::new(job),
            }
        }))
    }
}

impl<T: Real> Sealed for Spmv<T> {}

impl<T: Real> Task for Spmv<T> {
    type Output = Vec<T>;

    fn plan(&self) -> Result<Plan<Vec<T>>, InputError> {
        Ok(Plan::joining_shared(self.job(false)?, ResultArray::concatenate))
    }
}

impl<T: Real> Keepable for Spmv<T> {
    type Kept = Resident<Vector<T>>;

    fn plan_kept(&self) -> Result<Plan<Self::Kept>, InputError> {
        Ok(Plan::joining_shared(self.job(true)?, ResultArray::resident_vector))
    }
}

impl<T: Real> DeferKept for Spmv<T> {
    type Handle = Self::Kept;

    fn promise(&self, promises: &mut Promises) -> Result<Self::Kept, InputError> {
        Ok(promises.vector(self.matrix.untyped().metadata.rows))
    }
}

/// The job is not generic, so that its code is compiled here and not in every crate that submits the task.
struct SpmvJob {
    precision: Precision,
    key: u128,
    matrix: CsrArrays,
    x: Operand,
    y: Option<Operand>,
    /// `alpha` and `beta`.
    scalars: [f64; 2],
    /// The size of the result that goes to the host. `None` if it stays on the device.
    result_bytes: Option<u64>,
}

impl SpmvJob {
    async fn program(&self, session: &Session) -> Result<Program, JobError> {
        let precision = self.precision;
        session.program(self.key, move |device| source(precision, device, &[])).await
    }

    async fn run_on_host<T: Real>(self: Arc<Self>, host: Host) -> Result<Done, JobError> {
        let (matrix, x) = (HostCsr::<T>::new(&self.matrix, &host).await?, host.read(&self.x).await?);
        let mut y = zeros(self.matrix.metadata.rows)?;
        if let Some(addend) = &self.y {
            y.copy_from_slice(host.read(addend).await?.as_slice());
        }
        let [alpha, beta] = self.scalars.map(T::nearest);
        matrix.multiply(alpha, x.as_slice(), beta, &mut y, |_, _| [0.0; 2]);
        Ok(Done::part(
            ResultArray::on_host(y, self.result_bytes.is_none(), &host),
            self.matrix.metadata.product_work(),
        ))
    }

    async fn run_on_device<T: Real>(self: Arc<Self>, session: Session) -> Result<Done, JobError> {
        let fresh = Need::Fresh(self.matrix.metadata.rows * size_of::<T>());
        let needs = [Need::Read(&self.x), self.y.as_ref().map_or(fresh, Need::Update)];
        let program = self.program(&session).await?;
        let (matrix, vectors) = DeviceCsr::new(&session, program, ["spmv"], &self.matrix, &needs).await?;
        let (x, y, scalars) = (&vectors[0], &vectors[1], self.scalars.map(T::nearest));
        // SAFETY: `x` has a value for each column and `y` for each row, as the task checked, and the
        // matrix's indices were checked when it was made.
        unsafe {
            matrix.sum_long_rows(x)?;
            let (vectors, scalars) = ([x, y].map(Argument::Buffer), scalars.each_ref().map(Argument::value));
            matrix.launch("spmv", &[&matrix.arguments(), &vectors, &scalars])?;
        }
        let result = ResultArray::<T>::on_device(y.clone(), self.result_bytes.is_none(), &session).await?;
        Ok(Done::part(result, self.matrix.metadata.product_work()))
    }
}

impl Job for SpmvJob {
    fn profile(&self) -> Profile {
        Profile {
            name: "spmv",
            size: self.matrix.metadata.entries as u64,
            key: self.key,
            merge_key: None,
            units: 1,
            work_per_unit: self.matrix.metadata.product_work(),
            input_bytes: host_bytes(self.operands()),
            output_bytes_per_unit: self.result_bytes.unwrap_or(0),
        }
    }

    fn shape(&self, device: &Capabilities) -> Result<Shape, String> {
        let shape = cost::shape(device, self.precision, self.matrix.metadata.product_work(), 0.0)?;
        Ok(Shape { traffic: self.result_bytes.unwrap_or(0) as f64, ..shape })
    }

    fn operands(&self) -> Vec<&Operand> {
        self.matrix.arrays.iter().chain([&self.x]).chain(&self.y).collect()
    }

    fn listing(&self, device: &Capabilities) -> Option<String> {
        (device.kind != DeviceKind::Host).then(|| source(self.precision, device, &[]).text)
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
