//! Why a command did not do its job, and what is printed on the way.

use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;

use clotilla::{InputError, Location};

/// Characters of a long line that are shown on either side of a mistake.
const CONTEXT: usize = 60;

pub type Result<T, E = Failure> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// The user must change something. Nothing was solved or written.
    #[error("{0}")]
    Input(String),
    #[error("{0}")]
    Running(String),
}

impl Failure {
    pub fn exit_status(&self) -> u8 {
        match self {
            Self::Input(_) => 2,
            Self::Running(_) => 1,
        }
    }

    pub fn unreadable(path: &Path, cause: impl Display) -> Self {
        Self::Input(format!("cannot read {}: {cause}", path.display()))
    }

    /// For an output that is found to be unwritable before any work is done.
    pub fn unwritable(path: &Path, cause: impl Display) -> Self {
        Self::Input(format!("cannot write {}: {cause}", path.display()))
    }

    pub fn writing(path: &Path, cause: impl Display) -> Self {
        Self::Running(Self::unwritable(path, cause).to_string())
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
            _ => Self::Running(error.to_string()),
        }
    }
}

/// The line, with a mark under the mistake.
fn excerpt(location: &Location) -> String {
    let skipped = (location.column() - 1).saturating_sub(CONTEXT);
    let shown = location.text().chars().skip(skipped).take(2 * CONTEXT);
    let text: String = shown.map(|c| if c.is_control() { ' ' } else { c }).collect();
    let (line, column) = (location.line().to_string(), location.column() - skipped);
    format!("\n {line} | {text}\n {:1$} | {2:>column$}", "", line.len(), '^')
}

/// Prints a line of the result. A reader that has gone, such as `head`, is no failure.
pub fn print(text: impl Display) -> Result<()> {
    match writeln!(io::stdout(), "{text}") {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Failure::Running(format!("cannot write to standard output: {error}")))
        }
        _ => Ok(()),
    }
}

/// Prints a line that is not part of the result.
pub fn tell(text: impl Display) {
    let _ = writeln!(io::stderr(), "{text}");
}
