//! A first guess at a device's speed on sparse tasks, which are bound by memory bandwidth.

use clotilla_core::{Precision, PrecisionExt};
use clotilla_device_actors::{Capabilities, DeviceKind, Shape};

use super::host::VALUES_PER_THREAD;

/// The values that one of the host's threads touches in a second, in f32.
const HOST_VALUES_PER_SECOND: f64 = 1.4e9;

/// How `device` would run a task that touches `work` values in this many kernel `launches`.
pub(super) fn shape(
    device: &Capabilities,
    precision: Precision,
    work: f64,
    launches: f64,
) -> Result<Shape, String> {
    let cores = f64::from(device.compute_units);
    let (values_per_second, launch_seconds) = match device.kind {
        DeviceKind::Host => {
            (HOST_VALUES_PER_SECOND * (work / VALUES_PER_THREAD as f64).clamp(1.0, cores), 0.0)
        }
        DeviceKind::Cpu => (1.2e9 * cores, 20e-6),
        _ => (0.025 * device.rate(), 6e-6),
    };
    let seconds = work / (values_per_second * precision.efficiency(device)?) + launches * launch_seconds;
    let needs_build = device.kind != DeviceKind::Host;
    Ok(Shape { efficiency: work / (seconds * device.rate()), needs_build, ..Shape::default() })
}

/// The fallback rank of `device` for a task that should run on the host device whenever that is allowed, even if
/// its operands are elsewhere.
pub(super) fn host_first(device: &Capabilities) -> u8 {
    if device.kind == DeviceKind::Host { 0 } else { 2 }
}

/// The `shape` of a task that touches `work` values, of which the host device takes `serial` on one thread.
pub(super) fn with_serial(shape: Shape, device: &Capabilities, work: f64, serial: f64) -> Shape {
    if device.kind != DeviceKind::Host || serial == 0.0 {
        return shape;
    }
    Shape {
        efficiency: shape.efficiency.min(HOST_VALUES_PER_SECOND * work / (serial * device.rate())),
        ..shape
    }
}
