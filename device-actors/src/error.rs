use std::any::Any;

/// Why a job did not finish, sorted by what the scheduler can do about it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum JobError {
    /// Try fewer units, or another device.
    #[error("out of device memory")]
    OutOfMemory,
    /// Try another device. This is the compiler's log.
    #[error("the kernel did not build:\n{0}")]
    Build(String),
    /// The job asked for something impossible. Fail it; the device is sound.
    #[error("{0}")]
    Refused(String),
    /// The job's own code panicked. Fail it; the device is sound.
    #[error("panicked: {0}")]
    Panic(String),
    /// The only copy of an operand went with the device of this id. Fail the job.
    #[error("its data was lost with {0}")]
    Lost(String),
    /// Set the device aside, and give its work to others.
    #[error("{0}")]
    Device(String),
}

pub(crate) fn panic_message(payload: &(dyn Any + Send)) -> String {
    let text = payload.downcast_ref::<&str>().copied();
    text.or_else(|| payload.downcast_ref::<String>().map(String::as_str)).unwrap_or("no message").into()
}
