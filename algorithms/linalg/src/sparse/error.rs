//! The two ways in which a run of a sparse task fails.

use std::any::Any;

use clotilla_device_actors::{Done, JobError};
use clotilla_input::InputError;

pub(super) enum RunError {
    /// The device failed, or ran out of memory.
    Job(JobError),
    /// An operand's values are at fault.
    Input(InputError),
}

impl From<JobError> for RunError {
    fn from(error: JobError) -> Self {
        Self::Job(error)
    }
}

impl From<InputError> for RunError {
    fn from(error: InputError) -> Self {
        Self::Input(error)
    }
}

/// The scheduler's view of a run, whose `result` took this much `work`. A fault in an operand's values is the
/// run's result, since it is not a fault of the device.
pub(super) fn done<P: Any + Send>(
    result: Result<P, RunError>,
    work: impl FnOnce(&P) -> f64,
) -> Result<Done, JobError> {
    match result {
        Ok(part) => {
            let work = work(&part);
            Ok(Done::part(part, work))
        }
        Err(RunError::Job(error)) => Err(error),
        Err(RunError::Input(error)) => Ok(Done::part(error, 1.0)),
    }
}
