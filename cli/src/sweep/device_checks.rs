//! What a user should know about the devices before a sweep is solved on them.

use clotilla::{DeviceInfo, DeviceKind, Precision, Scheduler};

use crate::failure::{Failure, Result};

/// A note for each device that will be idle because it lacks the sweep's precision.
pub fn idle_device_notes(devices: &[DeviceInfo], precision: Precision) -> Vec<String> {
    let note = |device: &DeviceInfo| {
        format!(
            "note: {} ({}) is idle, because it has no f64. To use it, set precision = \"f32\" in [solve]",
            device.id(),
            device.name()
        )
    };
    devices.iter().filter(|device| precision == Precision::F64 && !device.supports_f64()).map(note).collect()
}

/// A warning if the sweep has a rescue in f64 that none of the devices can run.
pub fn rescue_warning(devices: &[DeviceInfo], rescue: Option<Precision>) -> Option<&'static str> {
    (rescue == Some(Precision::F64) && !devices.iter().any(DeviceInfo::supports_f64)).then_some(
        "warning: no device in use has f64, so members that fail are not rescued. Allow the host, which has f64",
    )
}

/// For `--require-gpu`: fails, with any known cause, unless a GPU or an accelerator is in use.
pub fn require_gpu(scheduler: &Scheduler) -> Result<()> {
    if scheduler
        .devices()
        .iter()
        .any(|device| matches!(device.kind(), DeviceKind::Gpu | DeviceKind::Accelerator))
    {
        return Ok(());
    }
    let causes: String = scheduler.problems().iter().map(|problem| format!("\n  {problem}")).collect();
    Err(Failure::Runtime(format!(
        "this job was given a GPU, and finds none that it can use{causes}\n\
         Run `clotilla devices` in such a job. The node needs the GPU's OpenCL driver, and no configuration \
         may exclude it."
    )))
}

#[cfg(test)]
mod tests {
    use clotilla::Config;
    use clotilla_tests::{Drivers, Rig};

    use super::*;

    #[test]
    fn a_device_without_f64_is_mentioned_only_where_f64_is_needed() {
        Drivers::Real.run(|| {
            let rig = Rig::with_backends(Config::default(), |backends| backends[0].disable_f64());
            let devices = rig.scheduler.devices();
            let [note] = &idle_device_notes(devices, Precision::F64)[..] else { panic!("not one note") };
            assert!(note.contains(devices[0].id()) && note.contains("no f64") && note.contains("\"f32\""));
            assert_eq!(idle_device_notes(devices, Precision::F32), [""; 0]);

            assert!(rescue_warning(&devices[..1], Some(Precision::F64)).is_some());
            assert_eq!(rescue_warning(&devices[..1], Some(Precision::F32)), None);
            assert_eq!(rescue_warning(devices, Some(Precision::F64)), None);
        });
    }
}
