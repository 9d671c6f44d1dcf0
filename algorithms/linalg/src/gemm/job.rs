//! Matrix products as the scheduler sees them: their cost, and their division into chunks.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use clotilla_core::data::host_bytes;
use clotilla_core::task::key_of;
use clotilla_core::{PrecisionExt, with_real};
use clotilla_device_actors::opencl::Session;
use clotilla_device_actors::{Capabilities, DeviceKind, Done, Host, Job, JobError, Operand, Profile, Shape};
use futures::FutureExt;
use futures::future::{BoxFuture, LocalBoxFuture};

use super::block::OutputBlock;
use super::device::DeviceRun;
use super::problem::{Division, GemmProblem};
use super::{GemmKernels, host};
use crate::dense_host;

/// The largest result of one chunk. Larger chunks gain no speed, and nothing overlaps the last one's
/// download.
const MAX_CHUNK_BYTES: usize = 32 << 20;
/// A GPU takes a product in one chunk if its result is at most this large, and its arithmetic takes at most
/// [`MAX_UNDIVIDED_SECONDS`]. Assembling panels in fresh memory would take longer than sharing them could
/// save.
const MAX_UNDIVIDED_BYTES: usize = 256 << 20;
const MAX_UNDIVIDED_SECONDS: f64 = 20e-3;
/// The number of outputs that keep one compute unit of a GPU busy.
const SATURATING_OUTPUTS: usize = 2 * 128 * 128;

pub(super) struct GemmJob {
    problem: GemmProblem,
    /// The task's name in a policy's rules.
    name: &'static str,
    /// Whether the result stays on the device.
    keep: bool,
    division: Division,
    /// Resident copies of `A` and `B`, which the job's chunks share so that each is uploaded only once.
    resident_copies: [OnceLock<Operand>; 2],
}

impl GemmJob {
    /// The job of `problem`, whose whole result must be known to fit in memory.
    pub(super) fn shared(problem: GemmProblem, name: &'static str, keep: bool) -> Arc<dyn Job> {
        let division = problem.division(keep);
        Arc::new(Self { problem, name, keep, division, resident_copies: Default::default() })
    }

    fn unit_count(&self) -> usize {
        match self.division {
            Division::Whole => 1,
            Division::ByRows => self.problem.whole().rows.len(),
            Division::ByProducts => self.problem.count,
        }
    }

    /// The outputs that these units of the job cover.
    fn block(&self, units: Range<u64>) -> OutputBlock {
        let units = units.start as usize..units.end as usize;
        match self.division {
            Division::Whole => self.problem.whole(),
            Division::ByRows => OutputBlock { rows: units, ..self.problem.whole() },
            Division::ByProducts => OutputBlock { products: units, ..self.problem.whole() },
        }
    }

    fn done(&self, result: impl Send + 'static, block: &OutputBlock) -> Done {
        Done::part(result, (block.outputs() * self.problem.work_per_output()).max(1.0))
    }
}

impl Job for GemmJob {
    fn profile(&self) -> Profile {
        let (whole, units) = (self.problem.whole(), self.unit_count());
        let result = self.problem.output_range(&whole).len();
        let values = self
            .operands()
            .iter()
            .map(|operand| operand.size() / self.problem.precision.bytes())
            .fold(result, usize::max);
        Profile {
            name: self.name,
            size: values as u64,
            key: key_of((self.name, self.problem.precision, self.problem.layouts())),
            merge_key: None,
            units: units as u64,
            work_per_unit: (whole.outputs() * self.problem.work_per_output() / units as f64).max(1.0),
            // The result counts as input, since it is allocated whole and its size must not limit the chunks.
            input_bytes: host_bytes(self.operands())
                + if self.keep { 0 } else { (result * self.problem.precision.bytes()) as u64 },
            output_bytes_per_unit: 0,
        }
    }

    fn shape(&self, device: &Capabilities) -> Result<Shape, String> {
        let (efficiency, units) = (self.problem.precision.efficiency(device)?, self.unit_count());
        if device.kind == DeviceKind::Host {
            // The host takes the whole job or none of it: copying panels into the result would take a good
            // part of its time.
            let (min_saturating_units, efficiency) = (units as u64, efficiency * dense_host::EFFICIENCY);
            return Ok(Shape {
                min_saturating_units,
                min_efficient_units: min_saturating_units,
                efficiency,
                ..Shape::default()
            });
        }
        let (outputs, bytes) =
            (self.problem.output_range(&self.problem.whole()).len(), self.problem.precision.bytes());
        let whole = Shape {
            efficiency: efficiency * if device.kind.is_cpu() { 0.15 } else { 0.9 },
            traffic: if self.keep { 0.0 } else { (outputs * bytes) as f64 },
            needs_build: true,
            ..Shape::default()
        };
        let (outputs_per_unit, GemmProblem { a, b, .. }) = (outputs / units, &self.problem);
        let (granularity, inputs_per_unit) = match self.division {
            Division::Whole => return Ok(whole),
            Division::ByRows => (if device.kind.is_cpu() { 8 } else { 128 }, self.problem.inner()),
            Division::ByProducts => (
                1,
                [a, b]
                    .iter()
                    .filter(|multiplicand| !multiplicand.is_repeated)
                    .map(|multiplicand| multiplicand.matrix_len())
                    .sum(),
            ),
        };
        let saturating_outputs =
            device.compute_units as usize * if device.kind.is_cpu() { 1024 } else { SATURATING_OUTPUTS };
        let min_saturating_units = (saturating_outputs / outputs_per_unit / granularity).max(1) * granularity;
        let seconds = outputs as f64 * self.problem.work_per_output() / (device.rate() * whole.efficiency);
        let is_quick = !device.kind.is_cpu()
            && outputs * bytes <= MAX_UNDIVIDED_BYTES
            && seconds <= MAX_UNDIVIDED_SECONDS;
        let min_efficient_units = if is_quick && self.division == Division::ByRows {
            units.next_multiple_of(granularity).max(min_saturating_units)
        } else {
            min_saturating_units
        };
        Ok(Shape {
            granularity: granularity as u64,
            min_saturating_units: min_saturating_units.min(units) as u64,
            min_efficient_units: min_efficient_units as u64,
            max_units: (MAX_CHUNK_BYTES / bytes / outputs_per_unit).max(min_efficient_units) as u64,
            memory_per_unit: ((inputs_per_unit + outputs_per_unit) * bytes) as u64,
            ..whole
        })
    }

    fn operands(&self) -> Vec<&Operand> {
        self.problem.operands()
    }

    fn listing(&self, device: &Capabilities) -> Option<String> {
        (device.kind != DeviceKind::Host)
            .then(|| GemmKernels::source(device, self.problem.precision, self.problem.layouts()).text)
    }

    fn build(self: Arc<Self>, session: Session) -> LocalBoxFuture<'static, Result<(), JobError>> {
        let (precision, layouts) = (self.problem.precision, self.problem.layouts());
        async move { GemmKernels::new(&session, precision, layouts).await.map(drop) }.boxed_local()
    }

    fn on_host(self: Arc<Self>, range: Range<u64>, host: Host) -> BoxFuture<'static, Result<Done, JobError>> {
        async move {
            let block = self.block(range);
            with_real!(self.problem.precision, T => {
                Ok(self.done(host::run::<T>(&self.problem, &block, self.keep, &host).await?, &block))
            })
        }
        .boxed()
    }

    fn on_opencl(
        self: Arc<Self>,
        range: Range<u64>,
        session: Session,
    ) -> LocalBoxFuture<'static, Result<Done, JobError>> {
        async move {
            let block = self.block(range);
            let Self { problem, division, resident_copies, keep, .. } = &*self;
            let device = DeviceRun { problem, division: *division, resident_copies };
            with_real!(problem.precision, T => {
                Ok(self.done(device.run::<T>(&block, *keep, &session).await?, &block))
            })
        }
        .boxed_local()
    }
}
