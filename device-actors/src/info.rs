use std::fmt;

use serde::Serialize;

/// The sort of a device.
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
    /// Whether it runs on the machine's own cores and memory.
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

/// The inside of a [`DeviceInfo`], for jobs.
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
    pub compute_units: u32,
    pub memory: Option<u64>,
    pub max_allocation: Option<u64>,
    pub max_group_size: Option<usize>,
    #[serde(skip)]
    pub max_group_sizes: [usize; 3],
    #[serde(skip)]
    pub clock_mhz: u32,
    /// Bytes in one of its vector registers, if it is a CPU.
    #[serde(skip)]
    pub vector_bytes: usize,
    /// Whether its compiler takes inline PTX.
    #[serde(skip)]
    pub ptx: bool,
}

impl Capabilities {
    /// A guess at its f32 operations a second. It errs high, so that a device gets its first try.
    pub fn rate(&self) -> f64 {
        let per_cycle = match self.kind {
            DeviceKind::Host => self.vector_bytes as f64 / 16.0,
            DeviceKind::Cpu => self.vector_bytes as f64 / 3.0,
            DeviceKind::Gpu | DeviceKind::Accelerator => 100.0,
        };
        // Drivers report a CPU's clock unreliably, and it is the same for the host.
        let clock = if self.kind.is_cpu() { 3000 } else { self.clock_mhz.max(500) };
        f64::from(self.compute_units) * f64::from(clock) * 1e6 * per_cycle
    }

    /// What users see of it.
    pub fn info(&self) -> DeviceInfo {
        DeviceInfo(self.clone())
    }
}

impl DeviceInfo {
    /// `host`, or the kind and a number from 0, such as `gpu:1`.
    pub fn id(&self) -> &str {
        &self.0.id
    }

    /// The name that its driver gives it.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The sort of device.
    pub fn kind(&self) -> DeviceKind {
        self.0.kind
    }

    /// The maker that its driver names.
    pub fn vendor(&self) -> &str {
        &self.0.vendor
    }

    /// The name and version of its driver.
    pub fn driver(&self) -> &str {
        &self.0.driver
    }

    /// Whether it can compute in `f64`.
    pub fn supports_f64(&self) -> bool {
        self.0.supports_f64
    }

    /// Its cores or multiprocessors.
    pub fn compute_units(&self) -> u32 {
        self.0.compute_units
    }

    /// Its memory in bytes. The host has no such limit.
    pub fn memory(&self) -> Option<u64> {
        self.0.memory
    }

    /// Its largest single buffer in bytes. The host has no such limit.
    pub fn max_allocation(&self) -> Option<u64> {
        self.0.max_allocation
    }

    /// Its largest work-group. A kernel's own limit may be lower. The host has no such limit.
    pub fn max_group_size(&self) -> Option<usize> {
        self.0.max_group_size
    }
}

/// A driver or device that cannot be used, and why.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct DeviceProblem {
    subject: String,
    cause: String,
    #[serde(skip)]
    device: Option<DeviceInfo>,
}

impl DeviceProblem {
    pub(crate) fn new(subject: impl Into<String>, cause: impl Into<String>) -> Self {
        Self { subject: subject.into(), cause: cause.into(), device: None }
    }

    pub(crate) fn of_device(device: &Capabilities, cause: impl Into<String>) -> Self {
        let subject = format!("{} ({})", device.id, device.name);
        Self { device: Some(device.info()), ..Self::new(subject, cause) }
    }

    /// The driver or device.
    pub fn subject(&self) -> &str {
        &self.subject
    }

    /// What is wrong with it.
    pub fn cause(&self) -> &str {
        &self.cause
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
