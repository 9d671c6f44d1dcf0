//! Descriptions of devices: their kinds, their limits, and why one cannot be used.

use std::fmt;

use serde::Serialize;

/// The kind of hardware that a device is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum DeviceKind {
    /// Rust code on the machine's own cores. It needs no driver.
    Host,
    /// An OpenCL driver for the CPU.
    Cpu,
    /// An OpenCL GPU.
    Gpu,
    /// Any other OpenCL device.
    Accelerator,
}

impl DeviceKind {
    /// Whether a device of this kind runs on the machine's own cores and memory.
    pub fn is_cpu(self) -> bool {
        matches!(self, Self::Host | Self::Cpu)
    }
}

impl fmt::Display for DeviceKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Host => "host",
            Self::Cpu => "cpu",
            Self::Gpu => "gpu",
            Self::Accelerator => "accelerator",
        })
    }
}

/// A device and its limits.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct DeviceInfo(Capabilities);

/// A device's identity and limits, as jobs see them. Users see the same through [`DeviceInfo`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[expect(missing_docs, reason = "the public fields are documented at their `DeviceInfo` methods")]
pub struct Capabilities {
    pub id: String,
    pub name: String,
    pub kind: DeviceKind,
    pub vendor: String,
    pub driver: String,
    #[serde(rename = "f64")]
    pub supports_f64: bool,
    /// Whether a build option can make it round quotients of `f32` correctly.
    #[serde(skip)]
    pub rounds_f32_division: bool,
    pub compute_units: u32,
    pub memory: Option<u64>,
    pub max_allocation: Option<u64>,
    pub max_group_size: Option<usize>,
    /// The most work-items of a work-group in each dimension.
    #[serde(skip)]
    pub max_group_sizes: [usize; 3],
    /// The bytes of local memory that a work-group may have.
    #[serde(skip)]
    pub local_memory: usize,
    /// The clock frequency that the driver reports, or 0 for the host.
    #[serde(skip)]
    pub clock_mhz: u32,
    /// Bytes in one vector register, if the device is a CPU. It is 0 if the driver wants scalar code, which it
    /// vectorises across the work-items of a group, as Rusticl on llvmpipe does.
    #[serde(skip)]
    pub vector_bytes: usize,
    /// The most iterations of all of a work-item's loops together, if the driver has such a limit. A launch
    /// that passes it fails.
    #[serde(skip)]
    pub max_loop_iterations: Option<u32>,
    /// Whether the device's OpenCL compiler accepts inline PTX, NVIDIA's assembly language.
    #[serde(skip)]
    pub ptx: bool,
}

impl Capabilities {
    /// An estimate of the device's f32 operations a second. It errs high, so that the scheduler tries every
    /// device once before it has measurements.
    pub fn rate(&self) -> f64 {
        let per_cycle = match self.kind {
            DeviceKind::Host => self.vector_bytes as f64 / 16.0,
            DeviceKind::Cpu => self.vector_bytes.max(size_of::<f32>()) as f64 / 3.0,
            DeviceKind::Gpu | DeviceKind::Accelerator => 100.0,
        };
        // Drivers report a CPU's clock unreliably, so a CPU driver and the host both count as 3 GHz.
        let clock = if self.kind.is_cpu() { 3000 } else { self.clock_mhz.max(500) };
        f64::from(self.compute_units) * f64::from(clock) * 1e6 * per_cycle
    }

    /// The public view of these capabilities.
    pub fn info(&self) -> DeviceInfo {
        DeviceInfo(self.clone())
    }
}

impl DeviceInfo {
    /// The device's id: `host`, or the kind and a number from 0, such as `gpu:1`.
    pub fn id(&self) -> &str {
        &self.0.id
    }

    /// The device's name, as its driver gives it.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The device's kind.
    pub fn kind(&self) -> DeviceKind {
        self.0.kind
    }

    /// The device's vendor, as its driver gives it.
    pub fn vendor(&self) -> &str {
        &self.0.vendor
    }

    /// The name and version of the device's driver.
    pub fn driver(&self) -> &str {
        &self.0.driver
    }

    /// Whether the device can compute in `f64`.
    pub fn supports_f64(&self) -> bool {
        self.0.supports_f64
    }

    /// The number of the device's cores or multiprocessors.
    pub fn compute_units(&self) -> u32 {
        self.0.compute_units
    }

    /// The device's memory in bytes. `None` for the host, which has no such limit.
    pub fn memory(&self) -> Option<u64> {
        self.0.memory
    }

    /// The size in bytes of the device's largest single buffer. `None` for the host.
    pub fn max_allocation(&self) -> Option<u64> {
        self.0.max_allocation
    }

    /// The most work-items in a work-group. A kernel's own limit may be lower. `None` for the host.
    pub fn max_group_size(&self) -> Option<usize> {
        self.0.max_group_size
    }
}

/// A driver or device that cannot be used, or a word in the configuration that names no device, and why.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct DeviceProblem {
    subject: String,
    cause: String,
    #[serde(skip)]
    device: Option<DeviceInfo>,
    #[serde(skip)]
    is_in_configuration: bool,
}

/// A problem with the configuration's `key`. This is a free function so that it stays out of the public API.
pub fn configuration_problem(key: &str, cause: String) -> DeviceProblem {
    DeviceProblem { is_in_configuration: true, ..DeviceProblem::new(key, cause) }
}

impl DeviceProblem {
    pub(crate) fn new(subject: impl Into<String>, cause: impl Into<String>) -> Self {
        Self { subject: subject.into(), cause: cause.into(), device: None, is_in_configuration: false }
    }

    pub(crate) fn of_device(device: &Capabilities, cause: impl Into<String>) -> Self {
        let subject = format!("{} ({})", device.id, device.name);
        Self { device: Some(device.info()), ..Self::new(subject, cause) }
    }

    /// The name of the driver or device that cannot be used.
    pub fn subject(&self) -> &str {
        &self.subject
    }

    /// Why the driver or device cannot be used.
    pub fn cause(&self) -> &str {
        &self.cause
    }

    /// Whether the problem is a word in the configuration. Its [`subject`](Self::subject) is then the key.
    pub fn is_in_configuration(&self) -> bool {
        self.is_in_configuration
    }

    /// The device, if its driver got as far as describing one.
    pub fn device(&self) -> Option<&DeviceInfo> {
        self.device.as_ref()
    }
}

impl fmt::Display for DeviceProblem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.subject, self.cause)
    }
}
