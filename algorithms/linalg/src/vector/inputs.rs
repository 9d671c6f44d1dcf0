//! Tasks on vectors alone. Each is bound by memory, and reads its operands once.

mod partial;
mod reduce;
mod update;

use clotilla_core::PrecisionExt;
use std::ops::Range;

use clotilla_device_actors::opencl::{Program, Session, Source};
use clotilla_device_actors::{Capabilities, DeviceKind, JobError, Operand, Profile, Shape};
use clotilla_input::InputError;
pub use reduce::{Dot, Max, Min, Norm, Sum};
pub use update::{Axpy, Scale};

use super::dense_host::with_real;
use super::{part_of, source_in};
use clotilla_core::Precision;
use clotilla_core::data::host_bytes;
use clotilla_core::task::{key_of, misshapen};

/// Values that a thread of the host takes at a time. Fewer take less time than waking it.
const VALUES_PER_THREAD: usize = 1 << 16;

fn source(device: &Capabilities, precision: Precision) -> Source {
    source_in(precision, device, include_str!("vector.cl"))
}

/// One vector, or two of equal length, and what their jobs have in common.
struct Inputs {
    name: &'static str,
    precision: Precision,
    x: Operand,
    y: Option<Operand>,
    /// Whether its units are values, so that vectors larger than a device go through in parts.
    is_divisible: bool,
}

impl Inputs {
    fn new(
        name: &'static str,
        precision: Precision,
        x: &Operand,
        y: Option<&Operand>,
        keep: bool,
    ) -> Result<Self, InputError> {
        let is_divisible =
            !keep && x.size() > 0 && [x].into_iter().chain(y).all(|operand| operand.as_host().is_some());
        let inputs = Self { name, precision, x: x.clone(), y: y.cloned(), is_divisible };
        if let Some(y) = y.filter(|y| y.size() != x.size()) {
            let (x, y) = (inputs.len(), y.size() / inputs.value_bytes());
            return Err(misshapen(format!("{name} needs vectors of equal length, not of {x} and {y}")));
        }
        Ok(inputs)
    }

    fn value_bytes(&self) -> usize {
        with_real!(self.precision, T => size_of::<T>())
    }

    fn len(&self) -> usize {
        self.x.size() / self.value_bytes()
    }

    fn operands(&self) -> Vec<&Operand> {
        [&self.x].into_iter().chain(&self.y).collect()
    }

    fn values(&self, units: Range<u64>) -> Range<usize> {
        if self.is_divisible { units.start as usize..units.end as usize } else { 0..self.len() }
    }

    /// These values of `x` and `y`, unless the job is whole.
    async fn parts<T>(
        &self,
        values: &Range<usize>,
        session: &Session,
    ) -> Result<[Option<Operand>; 2], JobError> {
        let mut parts = [None, None];
        for (part, operand) in parts.iter_mut().zip(self.operands()).filter(|_| self.is_divisible) {
            *part = Some(part_of::<T>(operand, values.clone(), session).await?);
        }
        Ok(parts)
    }

    fn work(&self, values: usize) -> f64 {
        (values * self.operands().len()).max(1) as f64
    }

    async fn program(&self, session: &Session) -> Result<Program, JobError> {
        let precision = self.precision;
        session.program(key_of(("vector", precision)), move |device| source(device, precision)).await
    }

    fn listing(&self, device: &Capabilities) -> Option<String> {
        (device.kind != DeviceKind::Host).then(|| source(device, self.precision).text)
    }

    /// `result` is the bytes that go to the host.
    fn profile(&self, result: usize) -> Profile {
        Profile {
            name: self.name,
            size: self.len() as u64,
            key: key_of((self.name, self.precision)),
            merge_key: None,
            units: if self.is_divisible { self.len() as u64 } else { 1 },
            work_per_unit: self.work(if self.is_divisible { 1 } else { self.len() }),
            input_bytes: host_bytes(self.operands()) + result as u64,
            output_bytes_per_unit: 0,
        }
    }

    fn shape(&self, device: &Capabilities, result: usize) -> Result<Shape, String> {
        let on_host = device.kind == DeviceKind::Host;
        // A device that has the memory takes it all: bringing values costs more than using them.
        let min_saturating_units = if self.is_divisible { self.len() as u64 } else { 1 };
        Ok(Shape {
            min_saturating_units,
            min_efficient_units: min_saturating_units,
            efficiency: self.precision.efficiency(device)? * if on_host { 0.2 } else { 0.03 },
            memory_per_unit: if self.is_divisible && !on_host {
                (self.operands().len() * self.value_bytes()) as u64
            } else {
                0
            },
            traffic: result as f64,
            needs_build: !on_host,
            ..Shape::default()
        })
    }
}
