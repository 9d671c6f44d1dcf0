//! What a job reads, and where that is.

use crate::memory::Bytes;
use crate::opencl::SharedMemory;
use crate::{Backend, Data};

/// Bytes that a job reads.
#[derive(Clone, Debug)]
pub enum Operand {
    /// They go up to the device for each run.
    Host(Bytes),
    /// They are copied to a device on their first use there.
    Resident(Data),
    /// They are the application's, and never move.
    Shared(SharedMemory),
}

/// How far an operand is from a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Distance {
    /// The device can read it as it is.
    Here,
    /// It must come from the host's memory.
    OnHost,
    /// Another device must first give it to the host.
    OnAnotherDevice,
    /// It is in an OpenCL context that is not the device's.
    Unreachable,
}

impl Operand {
    /// Its size in bytes.
    pub fn size(&self) -> usize {
        match self {
            Self::Host(bytes) => bytes.size(),
            Self::Resident(data) => data.size(),
            Self::Shared(memory) => memory.size(),
        }
    }

    /// Its bytes, if it is plain host data.
    pub fn as_host(&self) -> Option<&Bytes> {
        if let Self::Host(bytes) = self { Some(bytes) } else { None }
    }

    /// How far it is from `backend` now.
    pub fn distance(&self, backend: &Backend) -> Distance {
        match self {
            Self::Shared(memory) if backend.adopted.as_ref().is_some_and(|queue| queue.reaches(memory)) => {
                Distance::Here
            }
            Self::Shared(_) => Distance::Unreachable,
            Self::Resident(data) if data.is_on(&backend.capabilities.id) => Distance::Here,
            Self::Resident(data) if data.host().is_none() => Distance::OnAnotherDevice,
            _ if backend.opencl.is_none() => Distance::Here,
            _ => Distance::OnHost,
        }
    }
}
