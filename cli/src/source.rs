//! The arguments that say which sweep to solve.

use std::path::PathBuf;

use clotilla::{AnySweep, Schema};
use clotilla_files::MembersFile;

use crate::failure::Result;
use crate::paths::Paths;

#[derive(clap::Args)]
pub struct SweepSource {
    /// The sweep file, in TOML
    pub file: PathBuf,

    /// List the members in a CSV file, with a column for each parameter or initial state
    #[arg(long, value_name = "CSV")]
    pub members: Option<PathBuf>,
}

impl SweepSource {
    pub fn paths(&self) -> Paths<'_> {
        Paths::default().input(&self.file).input(&self.members)
    }

    /// Reads and checks the sweep, with the members file's members if there is one.
    pub fn load(&self) -> Result<(AnySweep, Schema)> {
        let mut sweep = AnySweep::from_path(&self.file)?;
        if let Some(members) = self.members.as_ref().map(MembersFile::from_path).transpose()? {
            sweep = match sweep {
                AnySweep::F32(sweep) => AnySweep::F32(members.apply_to(sweep)?),
                AnySweep::F64(sweep) => AnySweep::F64(members.apply_to(sweep)?),
            };
        }
        let schema = match &sweep {
            AnySweep::F32(sweep) => sweep.schema()?,
            AnySweep::F64(sweep) => sweep.schema()?,
        };
        Ok((sweep, schema))
    }
}
