//! The description of the machine's own cores as a device.

use crate::{Capabilities, DeviceKind};

pub(crate) fn capabilities() -> Capabilities {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    Capabilities {
        id: "host".into(),
        name: "host".into(),
        kind: DeviceKind::Host,
        vendor: String::new(),
        driver: concat!("clotilla ", env!("CARGO_PKG_VERSION")).into(),
        supports_f64: true,
        rounds_f32_division: true,
        compute_units: cores as u32,
        memory: None,
        max_allocation: None,
        max_group_size: None,
        max_group_sizes: [1; 3],
        local_memory: 0,
        clock_mhz: 0,
        vector_bytes: vector_bytes(),
        max_loop_iterations: None,
        ptx: false,
    }
}

/// The width of the widest vector register that this CPU supports.
fn vector_bytes() -> usize {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        return if is_x86_feature_detected!("avx512f") { 64 } else { 32 };
    }
    16
}
