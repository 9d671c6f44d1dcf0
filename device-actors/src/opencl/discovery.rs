//! Listing the machine's OpenCL devices, and the reasons why any cannot be used.

use std::collections::HashMap;
use std::time::Duration;

use futures::channel::oneshot;
use opencl3::device::{CL_DEVICE_TYPE_ALL, Device};
use opencl3::error_codes::{CL_PLATFORM_NOT_FOUND_KHR, ClError, DLOPEN_RUNTIME_LOAD_FAILED};
use opencl3::platform::{Platform, get_platforms};
use parking_lot::Mutex;

use super::describe::{describe, unusable_reason};
use super::{DeviceId, Queue, exit, installed, status};
use crate::{Backend, DeviceKind, DeviceProblem, ThreadRegistry};

const THREAD_NAME: &str = "clotilla-discovery";
const TIMEOUT: Duration = Duration::from_secs(60);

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
    match actix::clock::timeout(TIMEOUT, receiver).await {
        Ok(discovery) => discovery.unwrap_or_else(|_| Discovery::failed("listing the devices panicked")),
        Err(_) => {
            threads.abandon(THREAD_NAME);
            Discovery::failed(format!("a driver did not answer within {TIMEOUT:?}"))
        }
    }
}

fn list() -> Discovery {
    // Threads that list PoCL's devices for the first time together mostly see none.
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _lock = ONE_AT_A_TIME.lock();
    let Some(_permit) = exit::try_enter() else { return Discovery::default() };
    #[cfg(unix)]
    let _signals = super::signals::HandlerGuard::new();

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
    exit::register_exit_handler();
    discovery
}

/// Adds a driver's devices to `discovery`. `counts` numbers the devices of each kind, for their ids.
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
                match unusable_reason(&device) {
                    Some(cause) => discovery.problems.push(DeviceProblem::of_device(&capabilities, cause)),
                    None => discovery.backends.push(Backend::new(capabilities, Some(DeviceId(id)))),
                }
            }
        }
    }
}

impl Queue {
    /// Adds this queue's device to `backends`. If discovery found the same device, that entry adopts the
    /// queue and keeps its id. Adding a queue twice changes nothing.
    pub fn join(self, backends: &mut Vec<Backend>) {
        let is_same = |other: &Self| other.0.queue.raw() == self.0.queue.raw();
        if backends.iter().any(|backend| backend.adopted.as_ref().is_some_and(is_same)) {
            return;
        }
        let (device, mut capabilities) = (self.0.device, self.0.capabilities.clone());
        let is_found = |other: &&mut Backend| other.opencl == Some(device) && other.adopted.is_none();
        if let Some(found) = backends.iter_mut().find(is_found) {
            found.adopted = Some(self);
            return;
        }
        let mut ids = (0..).map(|number| format!("{}:{number}", capabilities.kind));
        let is_free = |id: &String| backends.iter().all(|other| other.capabilities.id != *id);
        capabilities.id = ids.find(is_free).unwrap_or_default();
        backends.push(Backend { adopted: Some(self), ..Backend::new(capabilities, Some(device)) });
    }
}
