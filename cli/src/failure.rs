//! Why a command did not do its job, with the exit status and the message for it.

use std::fmt::Display;
use std::path::Path;

use clotilla::{InputError, Location};

/// Characters of a long line that are shown on either side of a mistake.
const EXCERPT_RADIUS: usize = 60;

pub type Result<T, E = Failure> = std::result::Result<T, E>;

/// Why a command did not do its job.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// The user must change something. Nothing was solved or written.
    #[error("{0}")]
    Input(String),
    /// The work began and failed, as on a full disk or a lost device.
    #[error("{0}")]
    Runtime(String),
}

impl Failure {
    pub(crate) fn exit_status(&self) -> u8 {
        match self {
            Self::Input(_) => 2,
            Self::Runtime(_) => 1,
        }
    }

    pub(crate) fn unreadable(path: &Path, cause: impl Display) -> Self {
        Self::Input(format!("cannot read {}: {cause}", path.display()))
    }

    /// For an output that is found to be unwritable before any work is done.
    pub fn unwritable(path: &Path, cause: impl Display) -> Self {
        Self::Input(format!("cannot write {}: {cause}", path.display()))
    }

    /// For `--events` with a sweep that has no log.
    pub fn no_log(path: &Path) -> Self {
        Self::unwritable(path, "no event has `record`, so there is no log; `record = []` logs only the times")
    }

    /// For an output that fails after the work has begun.
    pub fn write_failed(path: &Path, cause: impl Display) -> Self {
        Self::Runtime(Self::unwritable(path, cause).to_string())
    }
}

impl From<InputError> for Failure {
    fn from(error: InputError) -> Self {
        Self::Input(format!("{error}{}", error.location().map(excerpt).unwrap_or_default()))
    }
}

impl From<clotilla::Error> for Failure {
    fn from(error: clotilla::Error) -> Self {
        match error {
            clotilla::Error::Input(error) => error.into(),
            clotilla::Error::NoDevice { .. } => Self::Input(error.to_string()),
            _ => Self::Runtime(error.to_string()),
        }
    }
}

impl From<clotilla_files::Error> for Failure {
    fn from(error: clotilla_files::Error) -> Self {
        use clotilla_files::Error;
        match error {
            Error::Sweep(error) => error.into(),
            Error::Write { .. } | Error::ColumnMismatch => Self::Runtime(error.to_string()),
            Error::Incomplete { .. } => Self::Input(format!("{error}\nRun the sweep again to finish it.")),
            _ => Self::Input(error.to_string()),
        }
    }
}

/// The line of the input, with a mark under the mistake.
fn excerpt(location: &Location) -> String {
    let skipped = (location.column() - 1).saturating_sub(EXCERPT_RADIUS);
    let shown = location.text().chars().skip(skipped).take(2 * EXCERPT_RADIUS);
    let text: String = shown.map(|c| if c.is_control() { ' ' } else { c }).collect();
    let (line, column) = (location.line().to_string(), location.column() - skipped);
    format!("\n {line} | {text}\n {:1$} | {2:>column$}", "", line.len(), '^')
}
