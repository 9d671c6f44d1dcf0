//! The description of a device that has been found, and can be started.

use crate::{Capabilities, host, opencl};

/// All that is needed to start a device, or to start it again after a fault.
#[derive(Clone, Debug)]
pub struct Backend {
    /// The device's identity and limits.
    pub capabilities: Capabilities,
    /// The most bytes of device memory that the scheduler may use.
    pub memory_limit: u64,
    /// The driver's handle of the device. `None` for the host.
    pub(crate) opencl: Option<opencl::DeviceId>,
    /// Tells whether another driver offers the same GPU.
    pub(crate) hardware: opencl::HardwareId,
    /// The application's queue, if the device runs in the application's OpenCL context.
    pub(crate) adopted: Option<opencl::Queue>,
    #[cfg(feature = "testing")]
    pub(crate) faults: Option<crate::testing::Faults>,
}

impl Backend {
    pub(crate) fn new(capabilities: Capabilities, opencl: Option<opencl::DeviceId>) -> Self {
        Self {
            memory_limit: capabilities.memory.unwrap_or(u64::MAX),
            capabilities,
            opencl,
            hardware: opencl::HardwareId::default(),
            adopted: None,
            #[cfg(feature = "testing")]
            faults: None,
        }
    }

    /// The host device, with every core that this process may use.
    pub fn host() -> Self {
        Self::new(host::capabilities(), None)
    }

    /// Whether the device runs in the context of a queue that the application supplied.
    pub fn is_adopted(&self) -> bool {
        self.adopted.is_some()
    }
}

#[cfg(feature = "testing")]
impl Backend {
    /// Makes an OpenCL device report that it has no f64, and fail to build kernels that name `double`, as
    /// Apple's and Intel's Xe GPUs do. The host is left as it is.
    pub fn disable_f64(&mut self) {
        self.capabilities.supports_f64 &= self.opencl.is_none();
    }
}

#[cfg(feature = "testing")]
impl crate::testing::Faults {
    /// Makes these faults apply to the device that `backend` starts.
    pub fn attach(&self, backend: &mut Backend) {
        backend.faults = Some(self.clone());
    }
}
