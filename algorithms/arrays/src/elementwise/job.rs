//! Running a compiled element-wise expression, whole or a chunk at a time.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use clotilla_codegen::ir::Program;
use clotilla_codegen::ir::host::{Assembly, Machine};
use clotilla_core::data::{ResultArray, host_bytes};
use clotilla_core::{Precision, PrecisionExt, Real, with_real};
use clotilla_device_actors::launch::{MAX_ITEMS, Request};
use clotilla_device_actors::memory::zeros;
use clotilla_device_actors::opencl::{self, Argument, Need, Session};
use clotilla_device_actors::{
    Capabilities, DeviceKind, Done, Host, Job, JobError, Operand, Profile, Shape, yield_now,
};
use futures::FutureExt;
use futures::future::{BoxFuture, LocalBoxFuture, try_join_all};
use rayon::prelude::*;

use super::host::compute;
use super::kernel::source;

/// The work-group size to aim for. Chunks are a multiple of it.
const GROUP_SIZE: usize = 256;
/// Fewer operations than this take less time than waking another thread.
const WORK_PER_THREAD: f64 = 200e3;

/// The job is not generic, so that its code is compiled here and not in every crate that submits the task.
pub(super) struct ElementwiseJob {
    pub(super) program: Arc<Program>,
    pub(super) precision: Precision,
    pub(super) key: u128,
    /// The cost of one element, in operations and loads.
    pub(super) work_per_element: f64,
    /// The number of elements.
    pub(super) len: usize,
    pub(super) scalars: Vec<f64>,
    pub(super) vectors: Vec<Operand>,
    /// Whether each element is a unit of the job. Otherwise the job is one unit, which runs where its data
    /// is.
    pub(super) divisible: bool,
    /// Whether the result stays on the device.
    pub(super) keep: bool,
}

impl ElementwiseJob {
    /// The elements that these units of the job cover.
    fn elements(&self, units: Range<u64>) -> Range<usize> {
        if self.divisible { units.start as usize..units.end as usize } else { 0..self.len }
    }

    fn elements_per_thread(&self) -> usize {
        ((WORK_PER_THREAD / self.work_per_element) as usize).max(1).next_multiple_of(GROUP_SIZE)
    }

    fn scalars<T: Real>(&self) -> Vec<T> {
        self.scalars.iter().map(|&value| T::nearest(value)).collect()
    }

    fn done<T: Real>(&self, result: ResultArray<T>, elements: &Range<usize>) -> Done {
        Done::part(result, self.work_per_element * elements.len().max(1) as f64)
    }

    async fn opencl_program(&self, session: &Session) -> Result<opencl::Program, JobError> {
        let (program, vectors) = (self.program.clone(), self.vectors.len());
        session.program(self.key, move |device| source(&program, vectors, device)).await
    }

    async fn run_on_host<T: Real>(
        self: Arc<Self>,
        elements: Range<usize>,
        host: Host,
        machine: fn(&Assembly, &[T], usize) -> Machine<T>,
    ) -> Result<Done, JobError> {
        let vectors = try_join_all(self.vectors.iter().map(|vector| host.read(vector))).await?;
        let vectors: Vec<&[T]> = vectors.iter().map(|bytes| &bytes.as_slice()[elements.clone()]).collect();
        let (assembly, scalars, per_thread) =
            (Assembly::new(&self.program), self.scalars(), self.elements_per_thread());
        let between_yields = ((host.slice_work() / self.work_per_element) as usize)
            .max(per_thread)
            .saturating_mul(host.threads());
        let mut result = zeros(elements.len())?;
        for (first, result) in (0..).step_by(between_yields).zip(result.chunks_mut(between_yields)) {
            if first > 0 {
                yield_now().await;
            }
            result.par_chunks_mut(per_thread).enumerate().for_each(|(index, result)| {
                let machine = machine(&assembly, &scalars, result.len());
                compute(machine, &assembly, &vectors, first + index * per_thread, result);
            });
        }
        Ok(self.done(ResultArray::on_host(result, self.keep, &host), &elements))
    }

    async fn run_on_device<T: Real>(
        self: Arc<Self>,
        elements: Range<usize>,
        session: Session,
    ) -> Result<Done, JobError> {
        let program = self.opencl_program(&session).await?;
        let bytes = elements.start * size_of::<T>()..elements.end * size_of::<T>();
        let part = |vector| match Operand::as_host(vector) {
            Some(values) => Cow::Owned(Operand::Host(values.slice(bytes.clone()))),
            None => Cow::Borrowed(vector),
        };
        let vectors: Vec<_> = self.vectors.iter().map(part).collect();
        let needs =
            [Need::Fresh(bytes.len())].into_iter().chain(vectors.iter().map(|vector| Need::Read(vector)));
        let (buffers, scalars) =
            (session.reserve_all(&needs.collect::<Vec<_>>()).await?, self.scalars::<T>());

        let saturating_items = session.device().compute_units.max(1) as usize * 8 * GROUP_SIZE;
        let per_launch = ((session.launch_work() / self.work_per_element) as usize)
            .max(saturating_items)
            .min(MAX_ITEMS / 2);
        for first in (0..elements.len()).step_by(per_launch) {
            if first > 0 {
                session.finish().await;
            }
            let count = per_launch.min(elements.len() - first);
            let range = [first as u64, (first + count) as u64];
            let arguments = range.iter().map(Argument::value).chain(buffers.iter().map(Argument::Buffer));
            let arguments: Vec<_> =
                arguments.chain(scalars[..self.program.uniforms].iter().map(Argument::value)).collect();
            // SAFETY: the kernel touches only the elements in `range`, which every buffer has.
            unsafe {
                session.launch(&program, "elementwise", &Request::guarded(count, GROUP_SIZE), &arguments)?
            };
        }
        Ok(self.done(ResultArray::<T>::on_device(buffers[0].clone(), self.keep, &session).await?, &elements))
    }
}

impl Job for ElementwiseJob {
    fn profile(&self) -> Profile {
        let (units, per_unit) = if self.divisible { (self.len, 1) } else { (1, self.len) };
        Profile {
            name: "elementwise",
            size: self.len as u64,
            key: self.key,
            merge_key: None,
            units: units as u64,
            work_per_unit: self.work_per_element * per_unit.max(1) as f64,
            input_bytes: host_bytes(&self.vectors),
            output_bytes_per_unit: if self.keep { 0 } else { (per_unit * self.precision.bytes()) as u64 },
        }
    }

    fn shape(&self, device: &Capabilities) -> Result<Shape, String> {
        let on_host = device.kind == DeviceKind::Host;
        let whole = Shape {
            // A short expression is bound by memory bandwidth.
            efficiency: self.precision.efficiency(device)? * if on_host { 0.25 } else { 0.06 },
            traffic: if self.keep { 0.0 } else { (self.len * self.precision.bytes()) as f64 },
            needs_build: !on_host,
            ..Shape::default()
        };
        if !self.divisible {
            return Ok(whole);
        }
        Ok(Shape {
            granularity: GROUP_SIZE as u64,
            min_efficient_units: self.elements_per_thread() as u64 * u64::from(device.compute_units),
            memory_per_unit: if on_host {
                0
            } else {
                ((self.vectors.len() + 1) * self.precision.bytes()) as u64
            },
            ..whole
        })
    }

    fn operands(&self) -> Vec<&Operand> {
        self.vectors.iter().collect()
    }

    fn listing(&self, device: &Capabilities) -> Option<String> {
        Some(match device.kind {
            DeviceKind::Host => Assembly::new(&self.program).to_string(),
            _ => source(&self.program, self.vectors.len(), device).text,
        })
    }

    fn build(self: Arc<Self>, session: Session) -> LocalBoxFuture<'static, Result<(), JobError>> {
        async move { self.opencl_program(&session).await.map(drop) }.boxed_local()
    }

    fn on_host(self: Arc<Self>, range: Range<u64>, host: Host) -> BoxFuture<'static, Result<Done, JobError>> {
        let elements = self.elements(range);
        with_real!(self.precision, T => self.run_on_host(elements, host, Machine::<T>::new).boxed())
    }

    fn on_opencl(
        self: Arc<Self>,
        range: Range<u64>,
        session: Session,
    ) -> LocalBoxFuture<'static, Result<Done, JobError>> {
        let elements = self.elements(range);
        with_real!(self.precision, T => self.run_on_device::<T>(elements, session).boxed_local())
    }
}
