//! Running a compiled expression, whole or a chunk at a time.

use clotilla_core::PrecisionExt;
use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use clotilla_device_actors::launch::{MAX_ITEMS, Request};
use clotilla_device_actors::opencl::{self, Argument, Need, Session, Source};
use clotilla_device_actors::{
    Capabilities, DeviceKind, Done, Host, Job, JobError, Operand, Profile, Shape, yield_now,
};
use futures::FutureExt;
use futures::future::{BoxFuture, LocalBoxFuture, try_join_all};
use rayon::prelude::*;

use super::lanes;
use clotilla_codegen::ir::host::{Assembly, Machine};
use clotilla_codegen::ir::{self, Program};
use clotilla_core::data::{ResultArray, host_bytes};
use clotilla_core::{Precision, Real};
use clotilla_device_actors::memory::zeros;

const GROUP: usize = 256;
/// Fewer operations than this take less time than waking another thread.
const WORK_PER_THREAD: f64 = 200e3;

/// Not generic, so that its code is compiled here and not in every crate that submits one.
pub(super) struct ElementwiseJob {
    pub(super) program: Arc<Program>,
    pub(super) precision: Precision,
    pub(super) key: u128,
    /// Of an element.
    pub(super) work: f64,
    pub(super) len: usize,
    pub(super) value_bytes: usize,
    pub(super) scalars: Vec<f64>,
    pub(super) vectors: Vec<Operand>,
    /// Whether its units are elements. Otherwise it is one unit, which runs where its data is.
    pub(super) divisible: bool,
    pub(super) keep: bool,
}

fn source(program: &Program, vectors: usize) -> Source {
    let list = |count, each: fn(usize) -> String| (0..count).map(each).collect::<String>();
    let text = format!(
        "{prelude}
typedef struct {{
    __global const real *vectors[{vectors}];
    __global real *result;
    ulong element;
}} Item;
#define load_vectors(item, column) (item)->vectors[column][(item)->element]
#define store_result(item, column, value, mask) (item)->result[(item)->element] = (value)
{run}
__kernel void elementwise(ulong first, ulong end, __global real *restrict result{pointers}{scalars}) {{
    const Item item = {{{{{columns}}}, result, first + get_global_id(0)}};
    if (item.element < end) run(&item{uniforms});
}}
",
        prelude = ir::opencl::prelude(program.float, 1),
        run = ir::opencl::functions(program, 1),
        pointers = list(vectors, |at| format!(", __global const real *restrict v{at}")),
        scalars = list(program.uniforms, |at| format!(", real u{at}")),
        columns = list(vectors, |at| format!("v{at}, ")),
        uniforms = list(program.uniforms, |at| format!(", u{at}")),
    );
    Source { text, ..Source::default() }
}

impl ElementwiseJob {
    fn elements(&self, units: Range<u64>) -> Range<usize> {
        if self.divisible { units.start as usize..units.end as usize } else { 0..self.len }
    }

    fn elements_per_thread(&self) -> usize {
        ((WORK_PER_THREAD / self.work) as usize).max(1).next_multiple_of(GROUP)
    }

    fn scalars<T: Real>(&self) -> Vec<T> {
        self.scalars.iter().map(|&value| T::nearest(value)).collect()
    }

    fn done<T: Real>(&self, made: ResultArray<T>, elements: &Range<usize>) -> Done {
        Done::part(made, self.work * elements.len().max(1) as f64)
    }

    async fn built(&self, session: &Session) -> Result<opencl::Program, JobError> {
        let (program, vectors) = (self.program.clone(), self.vectors.len());
        session.program(self.key, move |_| source(&program, vectors)).await
    }

    async fn run_on_host<T: Real>(
        self: Arc<Self>,
        elements: Range<usize>,
        host: Host,
        machine: fn(&Assembly, &[T], usize) -> Machine<T>,
    ) -> Result<Done, JobError> {
        let vectors = try_join_all(self.vectors.iter().map(|vector| host.read(vector))).await?;
        let vectors: Vec<&[T]> = vectors.iter().map(|bytes| &bytes.as_slice()[elements.clone()]).collect();
        let (assembly, scalars, piece) =
            (Assembly::new(&self.program), self.scalars(), self.elements_per_thread());
        let slice = ((host.slice_work() / self.work) as usize).max(piece).saturating_mul(host.threads());
        let mut result = zeros(elements.len())?;
        for (first, result) in (0..).step_by(slice).zip(result.chunks_mut(slice)) {
            if first > 0 {
                yield_now().await;
            }
            result.par_chunks_mut(piece).enumerate().for_each(|(index, result)| {
                let machine = machine(&assembly, &scalars, result.len());
                lanes::compute(machine, &assembly, &vectors, first + index * piece, result);
            });
        }
        Ok(self.done(ResultArray::on_host(result, self.keep, &host), &elements))
    }

    async fn run_on_device<T: Real>(
        self: Arc<Self>,
        elements: Range<usize>,
        session: Session,
    ) -> Result<Done, JobError> {
        let program = self.built(&session).await?;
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

        let filling = session.device().compute_units.max(1) as usize * 8 * GROUP;
        let slice = ((session.launch_work() / self.work) as usize).max(filling).min(MAX_ITEMS / 2);
        for first in (0..elements.len()).step_by(slice) {
            if first > 0 {
                session.finish().await;
            }
            let count = slice.min(elements.len() - first);
            let range = [first as u64, (first + count) as u64];
            let arguments = range.iter().map(Argument::value).chain(buffers.iter().map(Argument::Buffer));
            let arguments: Vec<_> =
                arguments.chain(scalars[..self.program.uniforms].iter().map(Argument::value)).collect();
            // SAFETY: the kernel touches only the elements in `range`, which every buffer has.
            unsafe { session.launch(&program, "elementwise", &Request::guarded(count, GROUP), &arguments)? };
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
            work_per_unit: self.work * per_unit.max(1) as f64,
            input_bytes: host_bytes(&self.vectors),
            output_bytes_per_unit: if self.keep { 0 } else { (per_unit * self.value_bytes) as u64 },
        }
    }

    fn shape(&self, device: &Capabilities) -> Result<Shape, String> {
        let on_host = device.kind == DeviceKind::Host;
        let whole = Shape {
            // A short expression is bound by memory.
            efficiency: self.precision.efficiency(device)? * if on_host { 0.25 } else { 0.06 },
            traffic: if self.keep { 0.0 } else { (self.len * self.value_bytes) as f64 },
            needs_build: !on_host,
            ..Shape::default()
        };
        if !self.divisible {
            return Ok(whole);
        }
        Ok(Shape {
            granularity: GROUP as u64,
            min_efficient_units: self.elements_per_thread() as u64 * u64::from(device.compute_units),
            memory_per_unit: if on_host { 0 } else { ((self.vectors.len() + 1) * self.value_bytes) as u64 },
            ..whole
        })
    }

    fn operands(&self) -> Vec<&Operand> {
        self.vectors.iter().collect()
    }

    fn listing(&self, device: &Capabilities) -> Option<String> {
        Some(match device.kind {
            DeviceKind::Host => Assembly::new(&self.program).to_string(),
            _ => source(&self.program, self.vectors.len()).text,
        })
    }

    fn build(self: Arc<Self>, session: Session) -> LocalBoxFuture<'static, Result<(), JobError>> {
        async move { self.built(&session).await.map(drop) }.boxed_local()
    }

    fn on_host(self: Arc<Self>, range: Range<u64>, host: Host) -> BoxFuture<'static, Result<Done, JobError>> {
        let elements = self.elements(range);
        match self.precision {
            Precision::F32 => self.run_on_host(elements, host, Machine::<f32>::new).boxed(),
            _ => self.run_on_host(elements, host, Machine::<f64>::new).boxed(),
        }
    }

    fn on_opencl(
        self: Arc<Self>,
        range: Range<u64>,
        session: Session,
    ) -> LocalBoxFuture<'static, Result<Done, JobError>> {
        let elements = self.elements(range);
        match self.precision {
            Precision::F32 => self.run_on_device::<f32>(elements, session).boxed_local(),
            _ => self.run_on_device::<f64>(elements, session).boxed_local(),
        }
    }
}
