//! Places in the XML, and errors at them. Lines are counted only when an error is reported.

use clotilla_input::InputErrorKind;

pub(super) type Result<T, E = Fault> = std::result::Result<T, E>;

/// A byte of one of the XML files.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct At {
    pub(super) file: usize,
    pub(super) offset: usize,
}

#[derive(Debug)]
pub(super) struct Fault {
    pub(super) kind: InputErrorKind,
    pub(super) message: String,
    pub(super) at: At,
}

impl At {
    pub(super) fn error(self, kind: InputErrorKind, message: impl Into<String>) -> Fault {
        Fault { kind, message: message.into(), at: self }
    }

    pub(super) fn invalid(self, message: impl Into<String>) -> Fault {
        self.error(InputErrorKind::Invalid, message)
    }

    /// Refuses a `count` of `what` above `limit`.
    pub(super) fn within(self, count: usize, limit: usize, what: &str) -> Result<()> {
        if count <= limit {
            return Ok(());
        }
        Err(self.error(InputErrorKind::Limit, format!("there are more {what} than the limit of {limit}")))
    }
}
