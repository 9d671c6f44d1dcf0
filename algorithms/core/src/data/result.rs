//! Results that are lists of values: they go to the host, or are kept where they were made.

use clotilla_device_actors::memory::Bytes;
use clotilla_device_actors::opencl::{Buffer, Session};
use clotilla_device_actors::{Data, Host, JobError};
use clotilla_input::InputError;

use super::{Element, Resident, Vector};
use crate::task::{Plan, Sealed, Task};

/// A task whose result stays on the device, as a [`Resident`]. A task's `keep` method makes one.
#[derive(Clone, Debug)]
#[must_use = "a task does nothing until it is submitted"]
pub struct Keep<T>(#[doc(hidden)] pub T);

/// A task whose result can stay on the device.
///
/// The orphan rule keeps other crates from implementing [`Task`] for a [`Keep`], so they implement this.
pub trait Keepable: Sealed + Send + 'static {
    /// The output when it stays on the device.
    type Kept: Send + 'static;

    /// As [`Task::plan`], but the job leaves its result on the device.
    fn plan_kept(&self) -> Result<Plan<Self::Kept>, InputError>;
}

impl<T> Sealed for Keep<T> {}

impl<T: Keepable> Task for Keep<T> {
    type Output = T::Kept;

    fn plan(&self) -> Result<Plan<T::Kept>, InputError> {
        self.0.plan_kept()
    }
}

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
    #[doc(hidden)]
    pub fn on_host(values: Vec<T>, keep: bool, host: &Host) -> Self {
        if keep { Self::Kept(host.keep(values.into())) } else { Self::Values(values) }
    }

    #[doc(hidden)]
    pub async fn on_device(buffer: Buffer, keep: bool, session: &Session) -> Result<Self, JobError> {
        if keep {
            return Ok(Self::Kept(session.keep(buffer).await));
        }
        Ok(Self::Downloaded(session.download(&buffer, 0..buffer.bytes()).await?.into()))
    }

    /// The same download or resident data, as values of another type.
    #[doc(hidden)]
    pub fn cast<U>(self) -> Option<Made<U>> {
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

    #[doc(hidden)]
    pub fn concatenate(mut parts: Vec<Self>) -> Option<Vec<T>> {
        if let [Self::Values(values)] = &mut parts[..] {
            return Some(std::mem::take(values));
        }
        Some(parts.iter().map(Self::values).collect::<Option<Vec<_>>>()?.concat())
    }

    #[doc(hidden)]
    pub fn kept(mut parts: Vec<Self>) -> Option<Data> {
        if let Self::Kept(data) = parts.pop()? { Some(data) } else { None }
    }

    #[doc(hidden)]
    pub fn kept_vector(parts: Vec<Self>) -> Option<Resident<Vector<T>>> {
        Some(Resident::new((), Self::kept(parts)?))
    }
}
