//! Listing the OpenCL devices, and why any cannot be used.

use std::collections::HashMap;
use std::time::Duration;

use futures::channel::oneshot;
use opencl3::device::{CL_DEVICE_TYPE_ALL, CL_DEVICE_TYPE_CPU, CL_DEVICE_TYPE_GPU, Device};
use opencl3::error_codes::{CL_PLATFORM_NOT_FOUND_KHR, ClError, DLOPEN_RUNTIME_LOAD_FAILED};
use opencl3::platform::{Platform, get_platforms};
use opencl3::types::cl_device_id;
use parking_lot::Mutex;

use super::{exit, installed, status};
use crate::{Backend, Capabilities, DeviceKind, DeviceProblem, Threads};

const THREAD: &str = "clotilla-discovery";
const PATIENCE: Duration = Duration::from_secs(60);

/// A root device, which needs no reference counting, or one that an adopted queue keeps alive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct DeviceId(pub(super) cl_device_id);

// SAFETY: it is an opaque name that is valid on every thread for the life of the process.
unsafe impl Send for DeviceId {}
// SAFETY: as above.
unsafe impl Sync for DeviceId {}

/// What the drivers offer.
#[derive(Debug, Default)]
pub struct Discovery {
    /// The devices that look usable, in the drivers' order.
    pub backends: Vec<Backend>,
    /// The drivers and devices that are not.
    pub problems: Vec<DeviceProblem>,
}

impl Discovery {
    fn failed(cause: impl Into<String>) -> Self {
        Self { backends: Vec::new(), problems: vec![DeviceProblem::new("OpenCL", cause)] }
    }
}

/// Asks the drivers, on a thread of its own in case one never answers.
///
/// Must be awaited inside an actix `System`, whose timer bounds the wait.
pub async fn discover(threads: &Threads) -> Discovery {
    let (sender, receiver) = oneshot::channel();
    if let Err(error) = threads.spawn(THREAD.into(), || drop(sender.send(list()))) {
        return Discovery::failed(format!("no thread could be started: {error}"));
    }
    match actix::clock::timeout(PATIENCE, receiver).await {
        Ok(discovery) => discovery.unwrap_or_else(|_| Discovery::failed("listing the devices panicked")),
        Err(_) => {
            threads.abandon(THREAD);
            Discovery::failed(format!("a driver did not answer within {PATIENCE:?}"))
        }
    }
}

fn list() -> Discovery {
    // Threads that list PoCL's devices for the first time together mostly see none.
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _turn = ONE_AT_A_TIME.lock();
    let Some(_inside) = exit::try_enter() else { return Discovery::default() };
    #[cfg(unix)]
    let _signals = super::signals::Guard::new();

    let mut discovery = match get_platforms() {
        Err(ClError(DLOPEN_RUNTIME_LOAD_FAILED)) => {
            return Discovery::failed("no OpenCL library is installed");
        }
        Err(ClError(CL_PLATFORM_NOT_FOUND_KHR)) => Discovery::failed("no working driver is installed"),
        Err(ClError(code)) => Discovery::failed(status::describe("clGetPlatformIDs", code)),
        Ok(platforms) if platforms.is_empty() => Discovery::failed("no working driver is installed"),
        Ok(platforms) => {
            let (mut discovery, mut counts) = (Discovery::default(), HashMap::new());
            platforms.iter().for_each(|platform| add_platform(platform, &mut counts, &mut discovery));
            discovery
        }
    };
    discovery.problems.extend(installed::unloadable());
    exit::after_loading();
    discovery
}

fn add_platform(platform: &Platform, counts: &mut HashMap<DeviceKind, usize>, discovery: &mut Discovery) {
    let name = platform.name().unwrap_or_default();
    let devices = match platform.get_devices(CL_DEVICE_TYPE_ALL) {
        Ok(devices) if devices.is_empty() => Err("it found no device".into()),
        other => other.map_err(|ClError(code)| status::describe("clGetDeviceIDs", code)),
    };
    let devices = devices.unwrap_or_else(|cause| {
        discovery.problems.push(DeviceProblem::new(format!("driver {name}"), cause));
        Vec::new()
    });
    for id in devices {
        let device = Device::new(id);
        match describe(&device, &name) {
            Err(ClError(code)) => {
                let cause = status::describe("clGetDeviceInfo", code);
                discovery.problems.push(DeviceProblem::new(format!("a device of {name}"), cause));
            }
            Ok(mut capabilities) => {
                let count = counts.entry(capabilities.kind).or_default();
                capabilities.id = format!("{}:{count}", capabilities.kind);
                *count += 1;
                match obstacle(&device) {
                    Some(cause) => discovery.problems.push(DeviceProblem::of_device(&capabilities, cause)),
                    None => discovery.backends.push(Backend::new(capabilities, Some(DeviceId(id)))),
                }
            }
        }
    }
}

/// A device that the application has chosen, or why it cannot be used.
pub(super) fn describe_usable(id: DeviceId) -> Result<Capabilities, String> {
    let device = Device::new(id.0);
    let platform = device.platform().and_then(|platform| Platform::new(platform).name());
    let capabilities = platform.and_then(|platform| describe(&device, &platform));
    let capabilities = capabilities.map_err(|ClError(code)| status::describe("clGetDeviceInfo", code))?;
    match obstacle(&device) {
        Some(cause) => Err(format!("{} cannot be used: {cause}", capabilities.name)),
        None => Ok(capabilities),
    }
}

fn describe(device: &Device, platform: &str) -> Result<Capabilities, ClError> {
    let kind = match device.dev_type()? {
        bits if bits & CL_DEVICE_TYPE_GPU != 0 => DeviceKind::Gpu,
        bits if bits & CL_DEVICE_TYPE_CPU != 0 => DeviceKind::Cpu,
        _ => DeviceKind::Accelerator,
    };
    let sizes = device.max_work_item_sizes()?;
    Ok(Capabilities {
        id: String::new(),
        name: device.name()?.trim().into(),
        kind,
        vendor: device.vendor()?.trim().into(),
        driver: format!("{platform} {}", device.driver_version()?),
        supports_f64: device.double_fp_config().is_ok_and(|config| config != 0),
        compute_units: device.max_compute_units()?.max(1),
        memory: Some(device.global_mem_size()?),
        max_allocation: Some(device.max_mem_alloc_size()?),
        max_group_size: Some(device.max_work_group_size()?),
        max_group_sizes: std::array::from_fn(|dimension| sizes.get(dimension).copied().unwrap_or(1)),
        clock_mhz: device.max_clock_frequency()?,
        vector_bytes: (device.native_vector_width_float()? as usize * 4).clamp(16, 64),
        ptx: platform == "NVIDIA CUDA",
    })
}

fn obstacle(device: &Device) -> Option<String> {
    let version = device.version().unwrap_or_default();
    if !device.available().unwrap_or(false) {
        Some("its driver says that it is not available".into())
    } else if !device.compiler_available().unwrap_or(false) {
        Some("its driver has no compiler".into())
    } else if version.starts_with("OpenCL 1.0") || version.starts_with("OpenCL 1.1") {
        Some(format!("it has {version}, and 1.2 is needed"))
    } else if device.endian_little().ok() != Some(cfg!(target_endian = "little")) {
        Some("its byte order is not the host's".into())
    } else {
        None
    }
}
