//! Telling a file from a run directory by the path that `--out` gives.

use std::path::Path;

use clotilla_files::{Format, RunDirectory};

use crate::failure::{Failure, Result};

/// What kind of output `--out` names.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Destination {
    File,
    RunDirectory,
}

impl Destination {
    pub fn of(path: &Path) -> Result<Self> {
        let ends_in_a_slash = path.to_string_lossy().ends_with(std::path::is_separator);
        let refuse = |cause| Err(Failure::unwritable(path, cause));
        match Format::from_path(path) {
            None if path == Path::new("-") || (path.exists() && !path.is_dir()) => {
                refuse("results go to a .csv file, a .parquet file or a run directory")
            }
            _ if ends_in_a_slash || path.extension().is_none() || RunDirectory::exists_at(path) => {
                Ok(Self::RunDirectory)
            }
            Some(_) => Ok(Self::File),
            None => refuse("its name must end in .csv or .parquet, or in / for a run directory"),
        }
    }
}
