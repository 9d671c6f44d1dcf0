//! The job that checks and measures a sparse matrix's new values, where they are.

use std::ops::Range;
use std::sync::Arc;

use clotilla_core::data::csr::{CsrArrays, CsrMatrix, CsrMetadata, CsrPart, resident_csr, row_ranges};
use clotilla_core::data::{Resident, host_bytes};
use clotilla_core::task::key_of;
use clotilla_core::{Precision, Real, with_real};
use clotilla_device_actors::opencl::{self, Argument, Need, Program, Session};
use clotilla_device_actors::{
    Capabilities, Data, DeviceKind, Done, Host, Job, JobError, Operand, Profile, Shape,
};
use clotilla_input::{InputErrorKind, Key};
use futures::FutureExt;
use futures::future::{BoxFuture, LocalBoxFuture};
use rayon::prelude::*;

use super::fill::{Fill, misfit};
use crate::sparse::cost;
use crate::sparse::device::{self, DeviceCsr};
use crate::sparse::error::{RunError, done};
use crate::sparse::host::{HostCsr, VALUES_PER_THREAD};
use crate::sparse::site::Site;

pub(super) struct UpdateJob {
    pub(super) precision: Precision,
    pub(super) matrix: CsrArrays,
    pub(super) parts: Option<Arc<[CsrPart]>>,
    pub(super) source: Source,
}

/// Where the new values come from. Their number and shape have been checked.
#[derive(Clone, Debug)]
pub(super) enum Source {
    Values(Operand),
    Matrix(CsrArrays),
    Fill(Fill),
}

/// The largest magnitude among some values, which is infinite unless all are finite, and the smallest on their
/// diagonal with its row.
type Extremes = (f64, (f64, usize));
const NO_EXTREMES: Extremes = (0.0, (f64::INFINITY, 0));

fn combine(a: Extremes, b: Extremes) -> Extremes {
    (a.0.max(b.0), if b.1 < a.1 { b.1 } else { a.1 })
}

fn kernels(precision: Precision, device: &Capabilities) -> opencl::Source {
    device::source(precision, device, &[include_str!("measure.cl"), include_str!("fill.cl")])
}

impl UpdateJob {
    async fn program(&self, session: &Session) -> Result<Program, JobError> {
        let precision = self.precision;
        session.program(key_of(("update_values", precision)), move |device| kernels(precision, device)).await
    }

    fn work(&self) -> f64 {
        let own = &self.matrix.metadata;
        own.product_work() + if let Source::Fill(fill) = &self.source { fill.work(own) } else { 0.0 }
    }

    /// The pattern with the new `values`.
    fn with_values(&self, values: Operand) -> CsrArrays {
        let mut matrix = self.matrix.clone();
        matrix.arrays[0] = values;
        matrix
    }

    /// Takes the values of `source`, whose statistics are known, if its pattern is the same.
    async fn take_values<T: Real>(
        &self,
        source: &CsrArrays,
        site: &impl Site,
    ) -> Result<Resident<CsrMatrix<T>>, RunError> {
        let mut arrays = Vec::new();
        for operand in self.matrix.arrays[1..3].iter().chain(&source.arrays[1..3]) {
            arrays.push(site.read(operand).await?);
        }
        let first_difference = async move {
            let [indices, offsets, other_indices, other_offsets] =
                std::array::from_fn(|at| arrays[at].as_slice::<u32>());
            if (indices, offsets) == (other_indices, other_offsets) {
                return None;
            }
            row_ranges(offsets)
                .zip(row_ranges(other_offsets))
                .position(|(own, other)| indices[own] != other_indices[other])
        };
        if let Some(row) = site.compute(first_difference).await? {
            return Err(misfit(row));
        }
        let CsrMetadata { max_magnitude, min_diagonal, .. } = source.metadata;
        self.finish(site.resident(&source.arrays[0]).await?, (max_magnitude, min_diagonal), site).await
    }

    async fn run_on_host<T: Real>(&self, host: &Host) -> Result<Resident<CsrMatrix<T>>, RunError> {
        let values = match &self.source {
            Source::Matrix(source) => return self.take_values(source, host).await,
            Source::Values(values) => host.resident(values).await?,
            Source::Fill(fill) => fill.on_host::<T>(&self.matrix, host).await?,
        };
        let matrix = HostCsr::<T>::new(&self.with_values(Operand::Resident(values.clone())), host).await?;
        let of_row = |row| {
            let magnitude =
                |value: T| if value.into().is_finite() { value.into().abs() } else { f64::INFINITY };
            let largest = matrix.row(row).fold(0.0, |largest, (_, value)| magnitude(value).max(largest));
            (largest, (magnitude(matrix.diagonal(row)), row))
        };
        let rows = (0..matrix.row_count()).into_par_iter().with_min_len(VALUES_PER_THREAD / 8);
        let extremes = rows.map(of_row).reduce(|| NO_EXTREMES, combine);
        self.finish(values, extremes, host).await
    }

    async fn run_on_device<T: Real>(&self, session: &Session) -> Result<Resident<CsrMatrix<T>>, RunError> {
        let values = match &self.source {
            Source::Matrix(source) => return self.take_values(source, session).await,
            Source::Values(values @ Operand::Shared(_)) => {
                let [copy] = session.reserve([Need::Update(values)]).await?;
                session.keep(copy).await
            }
            Source::Values(values) => session.resident(values).await?,
            Source::Fill(fill) => {
                fill.on_device::<T>(&self.matrix, self.program(session).await?, session).await?
            }
        };
        let (program, groups) = (self.program(session).await?, DeviceCsr::max_groups(session.device()));
        let needs = [2 * size_of::<T>(), size_of::<u32>()].map(|bytes| Need::Fresh(groups * bytes));
        let matrix = self.with_values(Operand::Resident(values.clone()));
        let (matrix, results) = DeviceCsr::new(session, program, ["measure_values"], &matrix, &needs).await?;
        let rows = matrix.metadata.rows as u32;
        let rest = [Argument::value(&rows), Argument::Buffer(&results[0]), Argument::Buffer(&results[1])];
        // SAFETY: the task checked that there is a value for each entry, and each group has room for its results.
        unsafe { matrix.launch("measure_values", &[&matrix.arguments(), &rest])? };
        let extremes = session.download(&results[0], 0..matrix.groups * 2 * size_of::<T>()).await?;
        let rows = session.download(&results[1], 0..matrix.groups * size_of::<u32>()).await?;
        drop((matrix, results));
        let groups = extremes.as_slice::<[T; 2]>().iter().zip(rows.as_slice::<u32>());
        let groups = groups.map(|(&[largest, least], &row)| (largest.into(), (least.into(), row as usize)));
        self.finish(values, groups.fold(NO_EXTREMES, combine), session).await
    }

    /// The new matrix, or the error that names its first value that is not finite.
    async fn finish<T: Real>(
        &self,
        values: Data,
        (max_magnitude, min_diagonal): Extremes,
        site: &impl Site,
    ) -> Result<Resident<CsrMatrix<T>>, RunError> {
        if !max_magnitude.is_finite() {
            let matrix = HostCsr::<T>::new(&self.with_values(Operand::Resident(values)), site).await?;
            let entry = matrix.values().iter().position(|&value| !value.into().is_finite()).unwrap_or(0);
            let row = matrix.offsets().partition_point(|&start| start as usize <= entry) - 1;
            let (column, value) = (matrix.indices()[entry], matrix.values()[entry]);
            let message = format!("new value {entry}, at ({row}, {column}), is {value}, which is not finite");
            return Err(Key::default().error(InputErrorKind::NotFinite, message).into());
        }
        let with_slice = |part: &CsrPart| {
            let (mut part, bytes) = (part.clone(), size_of::<T>());
            part.matrix.arrays[0] =
                Operand::Resident(values.slice(part.entries.start * bytes..part.entries.end * bytes));
            part
        };
        let parts = self.parts.as_ref().map(|parts| parts.iter().map(with_slice).collect());
        let [_, indices, offsets, blocks] = &self.matrix.arrays;
        let arrays = [
            values,
            site.resident(indices).await?,
            site.resident(offsets).await?,
            site.resident(blocks).await?,
        ];
        Ok(resident_csr(CsrMetadata { max_magnitude, min_diagonal, ..self.matrix.metadata }, arrays, parts))
    }
}

impl Job for UpdateJob {
    fn profile(&self) -> Profile {
        Profile {
            name: "update_values",
            size: self.matrix.metadata.entries as u64,
            key: key_of(("update_values", self.precision, std::mem::discriminant(&self.source))),
            merge_key: None,
            units: 1,
            work_per_unit: self.work(),
            input_bytes: host_bytes(self.operands()),
            output_bytes_per_unit: 0,
        }
    }

    fn shape(&self, device: &Capabilities) -> Result<Shape, String> {
        let shape = cost::shape(device, self.precision, self.work(), 3.0)?;
        let is_for_host = match &self.source {
            // Only the host compares patterns.
            Source::Matrix(_) => {
                return Ok(Shape { fallback_rank: cost::host_first(device), needs_build: false, ..shape });
            }
            Source::Values(_) => false,
            // A long row would keep one work-item busy while the rest are idle.
            Source::Fill(fill) => {
                fill.sources().iter().chain([&self.matrix]).any(|it| it.metadata.segments > 0)
            }
        };
        // Only the host has the whole pattern of a partitioned matrix.
        let fallback_rank = if is_for_host || self.parts.is_some() { cost::host_first(device) } else { 0 };
        Ok(Shape { fallback_rank, ..shape })
    }

    fn operands(&self) -> Vec<&Operand> {
        let sources: Vec<_> = match &self.source {
            Source::Values(values) => vec![values],
            Source::Matrix(source) => source.arrays.iter().collect(),
            Source::Fill(fill) => fill.sources().iter().flat_map(|source| &source.arrays[..3]).collect(),
        };
        self.matrix.arrays[1..].iter().chain(sources).collect()
    }

    fn listing(&self, device: &Capabilities) -> Option<String> {
        (device.kind != DeviceKind::Host).then(|| kernels(self.precision, device).text)
    }

    fn build(self: Arc<Self>, session: Session) -> LocalBoxFuture<'static, Result<(), JobError>> {
        async move { self.program(&session).await.map(drop) }.boxed_local()
    }

    fn on_host(self: Arc<Self>, _: Range<u64>, host: Host) -> BoxFuture<'static, Result<Done, JobError>> {
        async move { with_real!(self.precision, T => done(self.run_on_host::<T>(&host).await, |_| self.work())) }.boxed()
    }

    fn on_opencl(
        self: Arc<Self>,
        _: Range<u64>,
        session: Session,
    ) -> LocalBoxFuture<'static, Result<Done, JobError>> {
        async move {
            with_real!(self.precision, T => done(self.run_on_device::<T>(&session).await, |_| self.work()))
        }
        .boxed_local()
    }
}
