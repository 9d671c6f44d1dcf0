//! `clotilla devices`: the usable devices, and why any other is not.

use bytesize::ByteSize;
use clotilla::{DeviceInfo, DeviceKind};
use serde_json::json;

use crate::console::{print_message, print_result};
use crate::failure::Result;
use crate::format::{align_columns, cells};
use crate::options::GlobalOptions;

const DRIVER_ADVICE: &str = "\
No OpenCL device is in use, so the host does all the work. To add one, install its driver:
  NVIDIA  the graphics driver, and the package ocl-icd-libopencl1
  AMD     rocm-opencl-icd, or mesa-opencl-icd
  Intel   intel-opencl-icd
  a CPU   pocl-opencl-icd
These are the names of Debian's and Ubuntu's packages.";

pub async fn run(options: &GlobalOptions) -> Result<()> {
    let scheduler = options.start_scheduler().await?;
    let mut notes: Vec<_> =
        scheduler.problems().iter().map(|problem| format!("Not usable: {problem}")).collect();
    let filtered = options.config.is_some() || !options.devices.is_empty() || !options.excluded.is_empty();
    if scheduler.devices().iter().all(|device| device.kind() == DeviceKind::Host) && !filtered {
        notes.push(DRIVER_ADVICE.into());
    }
    if options.json {
        // The list holds only what can be used, so that a script can pick any of it.
        notes.iter().for_each(print_message);
        return print_result(json!(scheduler.devices()));
    }
    let header = cells(["id", "name", "driver", "f64", "units", "memory", "largest buffer", "largest group"]);
    let rows: Vec<_> = [header].into_iter().chain(scheduler.devices().iter().map(row)).collect();
    print_result(align_columns(&rows, 4))?;
    if notes.is_empty() { Ok(()) } else { print_result(format_args!("\n{}", notes.join("\n"))) }
}

fn row(device: &DeviceInfo) -> Vec<String> {
    let size = |bytes: Option<u64>| bytes.map_or("-".into(), |bytes| ByteSize(bytes).to_string());
    let mut row = cells([
        device.id(),
        device.name(),
        device.driver(),
        if device.supports_f64() { "yes" } else { "no" },
    ]);
    row.extend([device.compute_units().to_string(), size(device.memory()), size(device.max_allocation())]);
    row.push(device.max_group_size().map_or("-".into(), |size| size.to_string()));
    row
}
