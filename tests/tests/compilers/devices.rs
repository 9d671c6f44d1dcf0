//! Imaginary devices, one for each form that the library's kernels take.

use clotilla::DeviceKind;
use clotilla::testing::Backend;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Device {
    /// A GPU of any vendor but NVIDIA.
    Gpu,
    /// A GPU such as Intel's Xe or Apple's.
    GpuWithoutF64,
    /// A GPU whose compiler takes inline PTX.
    NvidiaGpu,
    /// A CPU with 256-bit vectors, under an OpenCL driver.
    Cpu,
    /// A CPU whose driver vectorises across work-items itself, as Rusticl on llvmpipe does.
    ScalarCpu,
}

impl Device {
    pub const COUNT: usize = Self::ScalarCpu as usize + 1;

    /// A backend with this device's capabilities. It can be asked for code, but is never started.
    pub fn backend(self) -> Backend {
        let mut backend = Backend::host();
        let device = &mut backend.capabilities;
        device.kind =
            if matches!(self, Self::Cpu | Self::ScalarCpu) { DeviceKind::Cpu } else { DeviceKind::Gpu };
        (device.supports_f64, device.ptx) = (self != Self::GpuWithoutF64, self == Self::NvidiaGpu);
        (device.compute_units, device.vector_bytes) = (24, if self == Self::ScalarCpu { 0 } else { 32 });
        let group_size = if self == Self::NvidiaGpu { 1024 } else { 256 };
        (device.max_group_size, device.max_group_sizes) = (Some(group_size), [group_size; 3]);
        device.local_memory = 32 << 10;
        backend
    }
}
