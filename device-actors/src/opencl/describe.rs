//! Asking a driver for one device's capabilities, and whether the device can be used.

use opencl3::device::{CL_DEVICE_TYPE_CPU, CL_DEVICE_TYPE_GPU, CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT, Device};
use opencl3::error_codes::ClError;
use opencl3::platform::Platform;

use super::{DeviceId, HardwareId, status};
use crate::{Capabilities, DeviceKind};

/// The iterations that llvmpipe allows a work-item: `LP_MAX_TGSI_LOOP_ITERATIONS` in Mesa's source.
const LLVMPIPE_ITERATIONS: u32 = 65_535;

/// The capabilities of a device that the application has chosen, or why it cannot be used.
pub(super) fn describe_usable(id: DeviceId) -> Result<Capabilities, String> {
    let device = Device::new(id.0);
    let platform = device.platform().and_then(|platform| Platform::new(platform).name());
    let capabilities = platform.and_then(|platform| describe(&device, &platform));
    let capabilities = capabilities.map_err(|ClError(code)| status::describe("clGetDeviceInfo", code))?;
    match unusable_reason(&device) {
        Some(cause) => Err(format!("{} cannot be used: {cause}", capabilities.name)),
        None => Ok(capabilities),
    }
}

/// The capabilities of a device of the named platform. The id is left empty, for the caller to assign.
pub(super) fn describe(device: &Device, platform: &str) -> Result<Capabilities, ClError> {
    let kind = match device.dev_type()? {
        bits if bits & CL_DEVICE_TYPE_GPU != 0 => DeviceKind::Gpu,
        bits if bits & CL_DEVICE_TYPE_CPU != 0 => DeviceKind::Cpu,
        _ => DeviceKind::Accelerator,
    };
    let (name, sizes) = (device.name()?, device.max_work_item_sizes()?);
    Ok(Capabilities {
        id: String::new(),
        name: name.trim().into(),
        kind,
        vendor: device.vendor()?.trim().into(),
        driver: format!("{platform} {}", device.driver_version()?),
        supports_f64: device.double_fp_config().is_ok_and(|config| config != 0),
        rounds_f32_division: device.single_fp_config()? & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT != 0,
        compute_units: device.max_compute_units()?.max(1),
        memory: Some(device.global_mem_size()?),
        max_allocation: Some(device.max_mem_alloc_size()?),
        max_group_size: Some(device.max_work_group_size()?),
        max_group_sizes: std::array::from_fn(|dimension| sizes.get(dimension).copied().unwrap_or(1)),
        local_memory: device.local_mem_size()? as usize,
        clock_mhz: device.max_clock_frequency()?,
        vector_bytes: match device.native_vector_width_float()? as usize {
            0 | 1 => 0,
            floats => (floats * size_of::<f32>()).clamp(16, 64),
        },
        max_loop_iterations: name.starts_with("llvmpipe").then_some(LLVMPIPE_ITERATIONS),
        ptx: platform == "NVIDIA CUDA",
    })
}

/// The hardware behind a GPU or an accelerator. A CPU's drivers are not compared: the scheduler already
/// knows that they share the host's cores.
pub(super) fn hardware(id: DeviceId, capabilities: &Capabilities) -> HardwareId {
    if capabilities.kind.is_cpu() { HardwareId::default() } else { HardwareId::of(&Device::new(id.0)) }
}

/// Why the device cannot be used, or `None` if it can.
pub(super) fn unusable_reason(device: &Device) -> Option<String> {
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
