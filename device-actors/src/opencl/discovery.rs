//! Listing the machine's OpenCL devices, and the reasons why any cannot be used.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use futures::channel::oneshot;
use opencl3::device::{CL_DEVICE_TYPE_ALL, Device};
use opencl3::error_codes::{CL_PLATFORM_NOT_FOUND_KHR, ClError, DLOPEN_RUNTIME_LOAD_FAILED};
use opencl3::platform::{Platform, get_platforms};

use super::describe::{describe, hardware, unusable_reason};
use super::{DeviceId, Queue, exit, installed, pocl, status};
use crate::{Backend, DeviceKind, DeviceProblem, ThreadRegistry};

const THREAD_NAME: &str = "clotilla-discovery";
const TIMEOUT: Duration = Duration::from_secs(60);
/// The platform name of Mesa's driver.
const RUSTICL: &str = "rusticl";

/// The devices that the OpenCL drivers offer.
#[derive(Debug, Default)]
pub struct Discovery {
    /// The devices that look usable, in the drivers' order.
    pub backends: Vec<Backend>,
    /// The drivers and devices that cannot be used.
    pub problems: Vec<DeviceProblem>,
}

impl Discovery {
    fn failed(cause: impl Into<String>) -> Self {
        Self { backends: Vec::new(), problems: vec![DeviceProblem::new("OpenCL", cause)] }
    }
}

/// Lists the drivers' devices, on a separate thread in case a driver never answers.
///
/// Must be awaited inside an actix `System`, whose timer bounds the wait.
pub async fn discover(threads: &ThreadRegistry) -> Discovery {
    let (sender, receiver) = oneshot::channel();
    if let Err(error) = threads.spawn(THREAD_NAME.into(), || drop(sender.send(list()))) {
        return Discovery::failed(format!("no thread could be started: {error}"));
    }
    threads.retire(THREAD_NAME);
    match actix::clock::timeout(TIMEOUT, receiver).await {
        Ok(discovery) => discovery.unwrap_or_else(|_| Discovery::failed("listing the devices panicked")),
        Err(_) => {
            threads.abandon(THREAD_NAME);
            Discovery::failed(format!("a driver did not answer within {TIMEOUT:?}"))
        }
    }
}

fn list() -> Discovery {
    // Asked before the lock is taken, which a child may have inherited from a thread that it does not have.
    let _permit = match exit::try_enter() {
        Ok(permit) => permit,
        Err(cause) => return Discovery::failed(cause),
    };
    // Threads that list PoCL's devices for the first time together mostly see none.
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _lock = ONE_AT_A_TIME.lock();
    #[cfg(unix)]
    let _signals = super::signals::HandlerGuard::while_loading();

    let mut discovery = match get_platforms() {
        Err(ClError(DLOPEN_RUNTIME_LOAD_FAILED)) => return Discovery::failed(installed::library_failure()),
        Err(ClError(CL_PLATFORM_NOT_FOUND_KHR)) => Discovery::failed("no working driver is installed"),
        Err(ClError(code)) => Discovery::failed(status::describe("clGetPlatformIDs", code)),
        Ok(platforms) if platforms.is_empty() => Discovery::failed("no working driver is installed"),
        Ok(platforms) => {
            let (mut offered, mut problems) = (Vec::new(), Vec::new());
            platforms.iter().for_each(|platform| add_platform(platform, &mut offered, &mut problems));
            choose_and_number(offered, problems)
        }
    };
    discovery.problems.extend(installed::unloadable());
    exit::register_exit_handler(exit::Occasion::Loading);
    discovery
}

/// A device as one driver offers it, before it has an id.
struct Offered {
    backend: Backend,
    unusable_reason: Option<String>,
}

impl Offered {
    /// Of the drivers that offer one GPU, the one with the lowest rank is used. The vendor's own is usually
    /// faster than those that serve many vendors.
    fn rank(&self) -> impl Ord + use<> {
        let device = &self.backend.capabilities;
        let is_generic = pocl::is_pocl(device) || device.driver.starts_with(RUSTICL);
        (
            self.unusable_reason.is_some(),
            device.driver.starts_with("Clover"),
            !device.supports_f64,
            is_generic,
        )
    }
}

/// Adds a driver's devices to `offered`, or to `problems` why they cannot be listed.
fn add_platform(platform: &Platform, offered: &mut Vec<Offered>, problems: &mut Vec<DeviceProblem>) {
    let name = platform.name().unwrap_or_default();
    let devices = match platform.get_devices(CL_DEVICE_TYPE_ALL) {
        Ok(devices) if devices.is_empty() && name == RUSTICL => {
            Err("it found no device: it offers only those that RUSTICL_ENABLE names".into())
        }
        Ok(devices) if devices.is_empty() => Err("it found no device".into()),
        other => other.map_err(|ClError(code)| status::describe("clGetDeviceIDs", code)),
    };
    let devices = devices.unwrap_or_else(|cause| {
        problems.push(DeviceProblem::new(format!("driver {name}"), cause));
        Vec::new()
    });
    for id in devices.into_iter().map(DeviceId) {
        // A driver that two `.icd` files name may be listed twice.
        if offered.iter().any(|other| other.backend.opencl == Some(id)) {
            continue;
        }
        let device = Device::new(id.0);
        match describe(&device, &name) {
            Err(ClError(code)) => {
                let cause = status::describe("clGetDeviceInfo", code);
                problems.push(DeviceProblem::new(format!("a device of {name}"), cause));
            }
            Ok(capabilities) => offered.push(Offered {
                backend: Backend {
                    hardware: hardware(id, &capabilities),
                    ..Backend::new(capabilities, Some(id))
                },
                unusable_reason: unusable_reason(&device),
            }),
        }
    }
}

/// Keeps each GPU under its best driver only, and numbers the devices of each kind for their ids.
fn choose_and_number(offered: Vec<Offered>, mut problems: Vec<DeviceProblem>) -> Discovery {
    let (mut backends, mut counts) = (Vec::new(), HashMap::<DeviceKind, usize>::new());
    for (index, device) in offered.iter().enumerate() {
        let same_hardware = (0..)
            .zip(&offered)
            .filter(|(_, other)| other.backend.hardware.is_same_hardware(&device.backend.hardware));
        let mut backend = device.backend.clone();
        let capabilities = &mut backend.capabilities;
        if let Some((at, best)) = same_hardware.min_by_key(|(_, other)| other.rank())
            && (best.rank(), at) < (device.rank(), index)
        {
            let subject = format!("{} under {}", capabilities.name, capabilities.driver);
            let cause = format!("the same device is used through {}", best.backend.capabilities.driver);
            problems.push(DeviceProblem::new(subject, cause));
            continue;
        }
        let count = counts.entry(capabilities.kind).or_default();
        capabilities.id = format!("{}:{count}", capabilities.kind);
        *count += 1;
        match &device.unusable_reason {
            Some(cause) => problems.push(DeviceProblem::of_device(capabilities, cause)),
            None => backends.push(backend),
        }
    }
    Discovery { backends, problems }
}

impl Queue {
    /// Adds this queue's device to `backends`. If discovery found the same device, under any driver, the
    /// queue takes over that entry and its id. Adding a queue twice changes nothing.
    pub fn join(self, backends: &mut Vec<Backend>) {
        let is_same = |other: &Self| other.0.queue.raw() == self.0.queue.raw();
        if backends.iter().any(|backend| backend.adopted.as_ref().is_some_and(is_same)) {
            return;
        }
        let (device, hardware, mut capabilities) =
            (self.0.device, self.0.hardware, self.0.capabilities.clone());
        let adopted = |capabilities| Backend {
            adopted: Some(self),
            hardware,
            ..Backend::new(capabilities, Some(device))
        };
        let is_found = |other: &&mut Backend| {
            other.adopted.is_none()
                && (other.opencl == Some(device) || other.hardware.is_same_hardware(&hardware))
        };
        if let Some(found) = backends.iter_mut().find(is_found) {
            capabilities.id = found.capabilities.id.clone();
            *found = adopted(capabilities);
            return;
        }
        let mut ids = (0..).map(|number| format!("{}:{number}", capabilities.kind));
        let is_free = |id: &String| backends.iter().all(|other| other.capabilities.id != *id);
        capabilities.id = ids.find(is_free).unwrap_or_default();
        backends.push(adopted(capabilities));
    }
}
