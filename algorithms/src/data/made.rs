//! Results that are lists of values: they go to the host, or are kept where they were made.

use clotilla_device_actors::memory::Bytes;
use clotilla_device_actors::opencl::{Buffer, Session};
use clotilla_device_actors::{Data, Host, JobError};

use super::{Element, Resident, Vector};
use crate::task::Sealed;

/// A task whose result stays on the device, as a [`Resident`]. A task's `keep` method makes one.
#[derive(Clone, Debug)]
#[must_use = "a task does nothing until it is submitted"]
pub struct Keep<T>(pub(crate) T);

impl<T> Sealed for Keep<T> {}

/// What one run made.
pub enum Made<T> {
    /// By the host device.
    Values(Vec<T>),
    /// Still in the memory that it was downloaded to, so that the caller does any copying, and not
    /// the device's one worker.
    Downloaded(Bytes),
    /// Resident.
    Kept(Data),
}

impl<T: Element> Made<T> {
    pub(crate) fn on_host(values: Vec<T>, keep: bool, host: &Host) -> Self {
        if keep { Self::Kept(host.keep(values.into())) } else { Self::Values(values) }
    }

    pub(crate) async fn on_device(buffer: Buffer, keep: bool, session: &Session) -> Result<Self, JobError> {
        if keep {
            return Ok(Self::Kept(session.keep(buffer).await));
        }
        Ok(Self::Downloaded(session.download(&buffer, 0..buffer.bytes()).await?.into()))
    }

    /// The same download or resident data, as values of another type.
    pub(crate) fn cast<U>(self) -> Option<Made<U>> {
        match self {
            Self::Values(_) => None,
            Self::Downloaded(bytes) => Some(Made::Downloaded(bytes)),
            Self::Kept(data) => Some(Made::Kept(data)),
        }
    }

    fn values(&self) -> Option<&[T]> {
        match self {
            Self::Values(values) => Some(values),
            Self::Downloaded(bytes) => Some(bytes.as_slice()),
            Self::Kept(_) => None,
        }
    }

    pub(crate) fn concatenate(mut parts: Vec<Self>) -> Option<Vec<T>> {
        if let [Self::Values(values)] = &mut parts[..] {
            return Some(std::mem::take(values));
        }
        Some(parts.iter().map(Self::values).collect::<Option<Vec<_>>>()?.concat())
    }

    pub(crate) fn kept(mut parts: Vec<Self>) -> Option<Data> {
        if let Self::Kept(data) = parts.pop()? { Some(data) } else { None }
    }

    pub(crate) fn kept_vector(parts: Vec<Self>) -> Option<Resident<Vector<T>>> {
        Some(Resident::new((), Self::kept(parts)?))
    }
}
