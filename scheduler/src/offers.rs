//! Describing devices and jobs to the planner, which knows neither.

use clotilla_device_actors::{
    Backend, Capabilities, DeviceKind, Distance, Job, Operand, Owner, Profile, Shape,
};
use clotilla_input::{InputErrorKind, Key};
use clotilla_policies::{Device, Kind, Offer, Priority, Task};
use smallvec::SmallVec;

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
/// Asking another device for data takes as long as moving this many bytes.
const FETCH_BYTES: f64 = 500e3;

pub(crate) fn device(capabilities: &Capabilities) -> Device {
    let (kind, launch, bandwidth) = match capabilities.kind {
        DeviceKind::Host => (Kind::Host, 20e-6, 8e9),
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
    owner: Owner,
}

impl Fleet {
    pub(crate) fn new(backends: Vec<Backend>, owner: Owner) -> Self {
        Self {
            devices: backends.iter().map(|backend| device(&backend.capabilities)).collect(),
            backends,
            owner,
        }
    }

    /// # Errors
    /// If no device can run the job and is pinned, or an operand is not this scheduler's.
    pub(crate) fn task(&self, job: &dyn Job, placement: &Placement, streamed: bool) -> Result<Task, Error> {
        let (profile, operands) = (job.profile(), job.operands());
        let uses = operands.iter().map(|operand| self.count_use(operand)).collect::<Result<Vec<_>, _>>()?;
        let offer = |(backend, device): (&Backend, &Device)| {
            if !placement.pins.is_empty() && !placement.pins.iter().any(|word| device.answers_to(word)) {
                return Err(format!("the task is pinned to {:?}", placement.pins));
            }
            let shape = job.shape(&backend.capabilities)?;
            if shape.needs_adopted && !backend.is_adopted() {
                return Err("it is not on an adopted queue".into());
            }
            let mut offer = offer(&profile, &shape, backend);
            for (operand, &uses) in operands.iter().zip(&uses) {
                add_operand(&mut offer, operand, uses, backend)?;
            }
            offer.max_units =
                offer.max_units.min(placement.chunking.map_or(u64::MAX, |(most, _)| most.max(1)));
            Ok(offer)
        };
        let offers: SmallVec<[_; 3]> = self.backends.iter().zip(&self.devices).map(offer).collect();
        if offers.iter().all(Result::is_err) {
            let refusals = offers.into_iter().filter_map(Result::err).zip(&self.devices);
            let reasons: Vec<_> =
                refusals.map(|(why, d)| format!("not {} ({}): {why}", d.id, d.name)).collect();
            return Err(Error::NoDevice { reason: reasons.join("; ") });
        }
        let offers: SmallVec<_> = offers.into_iter().map(Result::ok).collect();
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

    /// How many tasks have asked for `operand` lately, this one included.
    fn count_use(&self, operand: &Operand) -> Result<u64, Error> {
        let is_reachable = || self.backends.iter().any(|backend| operand.distance(backend) == Distance::Here);
        let foreign = match operand {
            Operand::Resident(data) if data.owner() == self.owner => return Ok(data.count_use()),
            Operand::Resident(_) => "a resident operand belongs to another scheduler",
            Operand::Shared(_) if !is_reachable() => {
                "a shared buffer belongs to an OpenCL context that this scheduler has not adopted"
            }
            _ => return Ok(1),
        };
        Err(Key::default().error(InputErrorKind::Foreign, foreign).into())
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
            offered.filter_map(|(offer, _)| offer.map(|offer| offer.max_units)).fold(0, u64::saturating_add)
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
    let by_results = (shape.min_efficient_units)
        .max(units(chunk_bytes, profile.output_bytes_per_unit))
        .min(units(chunk_bytes * FILLING_FACTOR, profile.output_bytes_per_unit));
    let memory = (backend.memory_limit / CHUNKS_IN_MEMORY).min(device.max_allocation.unwrap_or(u64::MAX));
    let most = shape.max_units.min(by_results).min(units(memory, shape.memory_per_unit)).max(1);
    Offer {
        granularity: shape.granularity,
        min_saturating_units: shape.min_saturating_units,
        min_efficient_units: shape.min_efficient_units,
        max_units: if most > shape.granularity { most - most % shape.granularity } else { most },
        efficiency: shape.efficiency,
        traffic: if device.kind == DeviceKind::Host { 0.0 } else { shape.traffic },
        resident: 0,
        needs_build: shape.needs_build,
        fallback_rank: shape.fallback_rank,
    }
}

/// Adds what it takes to bring `operand` to a device. Resident data moves only once, so that cost is
/// shared among its `uses`: data that is wanted again and again ends up where it is quickest.
fn add_operand(offer: &mut Offer, operand: &Operand, uses: u64, backend: &Backend) -> Result<(), String> {
    let size = operand.size() as f64;
    match operand.distance(backend) {
        Distance::Here if operand.as_host().is_some() => {}
        Distance::Here => offer.resident += operand.size() as u64,
        Distance::OnHost => offer.traffic += size / uses as f64,
        Distance::OnAnotherDevice => {
            offer.traffic += FETCH_BYTES + 2.0 * size / uses as f64;
            // A chain that has begun on a device stays off the host, even if that takes a build.
            offer.fallback_rank +=
                u8::from(backend.capabilities.kind == DeviceKind::Host && offer.fallback_rank == 0);
        }
        Distance::Unreachable => return Err("a shared buffer is in another context".into()),
    }
    Ok(())
}
