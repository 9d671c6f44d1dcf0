//! The error of every operation in this crate.

use std::io;
use std::path::{Path, PathBuf};

use clotilla::InputError;
use clotilla_input::suggestion;

use crate::message::abbreviated;
#[cfg(feature = "parquet")]
use crate::run_directory::RunStatus;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a file was not read or written. The message includes the `cause`.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file could not be read, or is not of the kind that was expected.
    #[error("cannot read {}: {cause}", path.display())]
    #[non_exhaustive]
    Read {
        /// The file or run directory.
        path: PathBuf,
        /// What went wrong.
        cause: io::Error,
    },

    /// An output was refused before any work was done. No file was changed.
    #[error("cannot write {}: {cause}", path.display())]
    #[non_exhaustive]
    Create {
        /// The file or run directory.
        path: PathBuf,
        /// What went wrong.
        cause: io::Error,
    },

    /// Writing failed on the way, as on a full disk. An older file, and a run's finished parts, are kept.
    #[error("cannot write {}: {cause}", path.display())]
    #[non_exhaustive]
    Write {
        /// The file.
        path: PathBuf,
        /// What went wrong.
        cause: io::Error,
    },

    /// A text file has a mistake.
    #[error("{}: {message}", location(path.as_deref(), *line, *column))]
    #[non_exhaustive]
    Malformed {
        /// The file, unless the text came from memory.
        path: Option<PathBuf>,
        /// The line, from 1.
        line: usize,
        /// The column in characters, from 1, if it is known.
        column: Option<usize>,
        /// The cause, without the location.
        message: String,
    },

    /// Results lack a column that was asked for.
    #[error(
        "{} has no column `{name}` (valid: {}){}",
        path.display(),
        abbreviated(valid, ", "),
        suggestion(name, valid.iter().map(String::as_str))
    )]
    #[non_exhaustive]
    UnknownColumn {
        /// The file or run directory.
        path: PathBuf,
        /// The name that was asked for.
        name: String,
        /// The names of the columns that there are.
        valid: Vec<String>,
    },

    /// A folder has no manifest that can be read.
    #[cfg(feature = "parquet")]
    #[error("{} is not a run directory: cannot read _manifest.json: {cause}", path.display())]
    #[non_exhaustive]
    NotRunDirectory {
        /// The folder.
        path: PathBuf,
        /// What went wrong.
        cause: io::Error,
    },

    /// A run directory was begun for another sweep. Nothing in it was changed.
    #[cfg(feature = "parquet")]
    #[error("{} holds a different sweep:\n  {}", path.display(), abbreviated(differences, "\n  "))]
    #[non_exhaustive]
    DifferentSweep {
        /// The run directory.
        path: PathBuf,
        /// A sentence for each value that differs.
        differences: Vec<String>,
    },

    /// A run directory lacks some members.
    #[cfg(feature = "parquet")]
    #[error("{} is incomplete: {status}", path.display())]
    #[non_exhaustive]
    Incomplete {
        /// The run directory.
        path: PathBuf,
        /// Which members it lacks.
        status: RunStatus,
    },

    /// A chunk is not of the sweep whose results are being written.
    #[error("the results do not have the columns that were expected")]
    ColumnMismatch,

    /// The sweep is wrong, or solving it failed.
    #[error(transparent)]
    Sweep(#[from] clotilla::Error),
}

impl Error {
    pub(crate) fn read(path: &Path, cause: impl Into<io::Error>) -> Self {
        Self::Read { path: path.into(), cause: cause.into() }
    }

    pub(crate) fn create(path: &Path, cause: io::Error) -> Self {
        Self::Create { path: path.into(), cause }
    }

    pub(crate) fn write(path: &Path, cause: io::Error) -> Self {
        Self::Write { path: path.into(), cause }
    }

    pub(crate) fn on_line(path: Option<&Path>, line: usize, message: String) -> Self {
        Self::Malformed { path: path.map(Into::into), line, column: None, message }
    }
}

impl From<InputError> for Error {
    fn from(error: InputError) -> Self {
        Self::Sweep(error.into())
    }
}

/// The cause for a path that is not acceptable.
pub(crate) fn invalid_input(message: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, message.into())
}

/// The cause for a file whose contents are not acceptable.
pub(crate) fn invalid_data(message: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, message.into())
}

fn location(path: Option<&Path>, line: usize, column: Option<usize>) -> String {
    match (path.map(Path::display), column) {
        (Some(path), Some(column)) => format!("{path}:{line}:{column}"),
        (Some(path), None) => format!("{path}:{line}"),
        (None, Some(column)) => format!("line {line}, column {column}"),
        (None, None) => format!("line {line}"),
    }
}
