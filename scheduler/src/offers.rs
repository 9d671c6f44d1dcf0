//! Describing devices and jobs to the planner, which knows neither.

use clotilla_device_actors::{Backend, Capabilities, DeviceKind, Job, Profile, Shape};
use clotilla_policies::{Device, Kind, Offer, Priority, Task};

use crate::Error;

/// The most bytes of results in a GPU's chunk: large enough for full speed, and small enough that
/// the last download, which nothing overlaps, is short.
const GPU_CHUNK_BYTES: u64 = 32 << 20;
const CHUNK_BYTES_PER_CORE: u64 = 1 << 20;
/// How far a chunk may pass those sizes in order to fill its device.
const FILLING_FACTOR: u64 = 8;
/// A stream may be this many of each device's largest chunks ahead of its reader.
const CHUNKS_AHEAD: u64 = 5;
/// The most chunks that hold a device's memory at once.
const CHUNKS_IN_MEMORY: u64 = 4;

pub(crate) fn device(capabilities: &Capabilities) -> Device {
    let (kind, launch, bandwidth) = match capabilities.kind {
        DeviceKind::Host => (Kind::Host, 20e-6, f64::INFINITY),
        DeviceKind::Cpu => (Kind::Cpu, 100e-6, 4e9),
        DeviceKind::Gpu => (Kind::Gpu, 50e-6, 8e9),
        _ => (Kind::Accelerator, 50e-6, 8e9),
    };
    let Capabilities { id, name, .. } = capabilities.clone();
    Device { id, name, kind, rate: capabilities.rate(), launch, bandwidth }
}

/// What a caller can say about where and when a task runs.
#[derive(Clone, Debug, Default)]
pub(crate) struct Placement {
    pub(crate) priority: Priority,
    /// Device words; empty for any device.
    pub(crate) pins: Vec<String>,
    /// The most units in a chunk and operations in a launch. Only tests set them.
    pub(crate) chunking: Option<(u64, f64)>,
}

/// A scheduler's devices.
#[derive(Debug)]
pub(crate) struct Fleet {
    pub(crate) backends: Vec<Backend>,
    pub(crate) devices: Vec<Device>,
}

impl Fleet {
    pub(crate) fn new(backends: Vec<Backend>) -> Self {
        Self { devices: backends.iter().map(|backend| device(&backend.capabilities)).collect(), backends }
    }

    /// # Errors
    /// If no device can run the job and is pinned.
    pub(crate) fn task(&self, job: &dyn Job, placement: &Placement, streamed: bool) -> Result<Task, Error> {
        let profile = job.profile();
        let offer = |(backend, device): (&Backend, &Device)| {
            if !placement.pins.is_empty() && !placement.pins.iter().any(|word| device.answers_to(word)) {
                return Err(format!("the task is pinned to {:?}", placement.pins));
            }
            let mut offer = offer(&profile, &job.shape(&backend.capabilities)?, backend);
            offer.most = offer.most.min(placement.chunking.map_or(u64::MAX, |(most, _)| most.max(1)));
            Ok(offer)
        };
        let offers: Vec<_> = self.backends.iter().zip(&self.devices).map(offer).collect();
        if offers.iter().all(Result::is_err) {
            let refusals = offers.into_iter().filter_map(Result::err).zip(&self.devices);
            let reasons: Vec<_> =
                refusals.map(|(why, d)| format!("not {} ({}): {why}", d.id, d.name)).collect();
            return Err(Error::NoDevice { reason: reasons.join("; ") });
        }
        let offers: Vec<_> = offers.into_iter().map(Result::ok).collect();
        Ok(Task {
            name: profile.name,
            size: profile.size,
            key: profile.key,
            merge_key: profile.merge_key,
            units: profile.units,
            work_per_unit: profile.work_per_unit,
            priority: placement.priority,
            window: streamed.then(|| self.window(&offers)),
            offers,
        })
    }

    /// The bytes that a job is admitted with: its operands, and the results that can pile up.
    pub(crate) fn bytes(&self, job: &dyn Job, streamed: bool) -> u64 {
        let profile = job.profile();
        let window = streamed.then(|| self.task(job, &Placement::default(), true).ok()?.window).flatten();
        let units = profile.units.min(window.unwrap_or(u64::MAX));
        profile.input_bytes.saturating_add(units.saturating_mul(profile.output_bytes_per_unit))
    }

    fn window(&self, offers: &[Option<Offer>]) -> u64 {
        let chunks = |host: bool| {
            let offered =
                offers.iter().zip(&self.devices).filter(|(_, device)| (device.kind == Kind::Host) == host);
            offered.filter_map(|(offer, _)| offer.map(|offer| offer.most)).fold(0, u64::saturating_add)
        };
        // Beside an OpenCL device the host does little or nothing.
        chunks(true).max(chunks(false)).saturating_mul(CHUNKS_AHEAD)
    }
}

fn offer(profile: &Profile, shape: &Shape, backend: &Backend) -> Offer {
    let device = &backend.capabilities;
    let units = |bytes: u64, per_unit| bytes.checked_div(per_unit).unwrap_or(u64::MAX);
    let chunk_bytes = if device.kind.is_cpu() {
        CHUNK_BYTES_PER_CORE * u64::from(device.compute_units)
    } else {
        GPU_CHUNK_BYTES
    };
    let by_results = (shape.wave)
        .max(units(chunk_bytes, profile.output_bytes_per_unit))
        .min(units(chunk_bytes * FILLING_FACTOR, profile.output_bytes_per_unit));
    let memory = (backend.memory_limit / CHUNKS_IN_MEMORY).min(device.max_allocation.unwrap_or(u64::MAX));
    let most = shape.most.min(by_results).min(units(memory, shape.memory_per_unit)).max(1);
    Offer {
        grain: shape.grain,
        fill: shape.fill,
        wave: shape.wave,
        most: if most > shape.grain { most - most % shape.grain } else { most },
        efficiency: shape.efficiency,
        traffic: shape.traffic,
        resident: 0,
        needs_build: shape.needs_build,
    }
}
