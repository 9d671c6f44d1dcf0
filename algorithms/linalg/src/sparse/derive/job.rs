//! The job of a transpose, a product of sparse matrices, or the building of a preconditioner.

use std::ops::Range;
use std::sync::Arc;

use clotilla_core::data::csr::{CsrArrays, CsrMatrix, resident_csr};
use clotilla_core::data::{Storable, Vector, host_bytes};
use clotilla_core::task::key_of;
use clotilla_core::{Precision, PrecisionExt, Real, with_real};
use clotilla_device_actors::opencl::Session;
use clotilla_device_actors::{Capabilities, DeviceKind, Done, Host, Job, JobError, Operand, Profile, Shape};
use futures::FutureExt;
use futures::future::{BoxFuture, LocalBoxFuture};

use crate::sparse::error::{RunError, done};
use crate::sparse::host::HostCsr;
use crate::sparse::precondition::{self, Preconditioner};
use crate::sparse::site::Site;
use crate::sparse::{construct, cost};

/// The values that the host touches in a second of such work, on each core.
const VALUES_PER_SECOND: f64 = 5e8;

#[expect(clippy::large_enum_variant, reason = "a job has one, behind its `Arc`")]
pub(super) enum Operation {
    /// Its part is a `CsrMatrix`, or with `keep` a resident one.
    Transpose { keep: bool },
    /// Its part is as for a transpose.
    Multiply { right: CsrArrays, keep: bool },
    /// Its part is an `Inverse`, whose arrays are resident.
    Precondition(Preconditioner),
}

pub(super) struct DeriveJob {
    pub(super) precision: Precision,
    pub(super) matrix: CsrArrays,
    pub(super) operation: Operation,
}

impl DeriveJob {
    fn work(&self) -> f64 {
        let own = &self.matrix.metadata;
        match &self.operation {
            Operation::Transpose { .. } => 5.0 * own.product_work(),
            Operation::Multiply { right, .. } => {
                own.product_work() + 5.0 * own.product_terms(&right.metadata)
            }
            &Operation::Precondition(kind) => precondition::build_work(kind, own),
        }
    }

    async fn run<T: Real>(&self, site: &impl Site) -> Result<Done, JobError> {
        let (result, keep) = match &self.operation {
            &Operation::Precondition(kind) => {
                let inverse = precondition::build::<T>(kind, &self.matrix, false, site).await;
                return done(inverse.map(|inverse| inverse.into_resident(site)), |_| self.work());
            }
            Operation::Transpose { keep } => {
                let matrix = HostCsr::<T>::new(&self.matrix, site).await?;
                (site.compute(async move { checked(construct::transpose(&matrix).await?) }).await?, keep)
            }
            Operation::Multiply { right, keep } => {
                let (left, right) =
                    (HostCsr::<T>::new(&self.matrix, site).await?, HostCsr::new(right, site).await?);
                (site.compute(async move { checked(construct::multiply(&left, &right).await?) }).await?, keep)
            }
        };
        if !keep {
            return done(result, |_| self.work());
        }
        let resident = |matrix: CsrMatrix<T>| {
            let ((metadata, _), arrays) = matrix.to_parts();
            resident_csr::<T>(
                metadata,
                std::array::from_fn(|array| site.keep_bytes(arrays[array].clone())),
                None,
            )
        };
        done(result.map(resident), |_| self.work())
    }
}

/// `matrix` as users have it, unless one of its values has overflowed.
fn checked<T: Real>(matrix: HostCsr<T>) -> Result<CsrMatrix<T>, RunError> {
    let (rows, columns) = (matrix.row_count(), matrix.columns);
    let [values, indices, offsets] = matrix.into_arrays();
    let [indices, offsets] =
        [indices, offsets].map(|array| Vector::from_parts((), vec![array]).unwrap_or_default());
    let values = Vector::from_parts((), vec![values]).unwrap_or_default();
    Ok(CsrMatrix::from_arrays(rows, columns, offsets, indices, values)?)
}

impl Job for DeriveJob {
    fn profile(&self) -> Profile {
        let (name, keep) = match self.operation {
            Operation::Transpose { keep } => ("transpose", keep),
            Operation::Multiply { keep, .. } => ("spgemm", keep),
            Operation::Precondition(_) => ("precondition", true),
        };
        Profile {
            name,
            size: self.matrix.metadata.entries as u64,
            key: key_of((name, self.precision)),
            merge_key: None,
            units: 1,
            work_per_unit: self.work(),
            input_bytes: host_bytes(self.operands()),
            output_bytes_per_unit: if keep {
                0
            } else {
                self.matrix.arrays.iter().map(|array| array.size() as u64).sum()
            },
        }
    }

    fn shape(&self, device: &Capabilities) -> Result<Shape, String> {
        self.precision.efficiency(device)?;
        let cores = if device.kind.is_cpu() { device.compute_units } else { 1 };
        let efficiency = VALUES_PER_SECOND * f64::from(cores) / device.rate();
        Ok(Shape { efficiency, fallback_rank: cost::host_first(device), ..Shape::default() })
    }

    fn operands(&self) -> Vec<&Operand> {
        let right =
            if let Operation::Multiply { right, .. } = &self.operation { &right.arrays[..] } else { &[] };
        self.matrix.arrays.iter().chain(right).collect()
    }

    /// A preconditioner's kernels, which run once a solve applies it.
    fn listing(&self, device: &Capabilities) -> Option<String> {
        let has_kernels =
            matches!(self.operation, Operation::Precondition(_)) && device.kind != DeviceKind::Host;
        has_kernels.then(|| precondition::source(self.precision, device).text)
    }

    fn on_host(self: Arc<Self>, _: Range<u64>, host: Host) -> BoxFuture<'static, Result<Done, JobError>> {
        async move { with_real!(self.precision, T => self.run::<T>(&host).await) }.boxed()
    }

    fn on_opencl(
        self: Arc<Self>,
        _: Range<u64>,
        session: Session,
    ) -> LocalBoxFuture<'static, Result<Done, JobError>> {
        async move { with_real!(self.precision, T => self.run::<T>(&session).await) }.boxed_local()
    }
}
