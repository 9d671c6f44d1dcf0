//! The arguments that say which sweep to solve.

use std::path::PathBuf;

use clotilla::{AnySweep, Schema};
use clotilla_files::{DosesFile, MembersFile};

use crate::console::print_message;
use crate::failure::{Failure, Result};
use crate::paths::Paths;

#[derive(clap::Args)]
pub struct SweepSource {
    /// The sweep file, in TOML
    pub file: PathBuf,

    /// List the members in a CSV file, with a column for each parameter, initial state or label
    #[arg(long, value_name = "CSV")]
    pub members: Option<PathBuf>,

    /// Give each listed member its own doses, from a CSV file with NONMEM's columns ID, TIME, AMT and CMT
    #[arg(long, value_name = "CSV")]
    pub doses: Option<PathBuf>,
}

impl SweepSource {
    pub fn paths(&self) -> Paths<'_> {
        Paths::default().input(&self.file).input(&self.members).input(&self.doses)
    }

    /// Reads and checks the sweep, with what any members file and doses file give it.
    pub fn load(&self) -> Result<(AnySweep, Schema)> {
        if self
            .file
            .extension()
            .is_some_and(|it| it.eq_ignore_ascii_case("xml") || it.eq_ignore_ascii_case("sbml"))
        {
            let advice = "name it in one with the key `model`, or convert it with `clotilla import`";
            return Err(Failure::Input(format!("{} is not a sweep file; {advice}", self.file.display())));
        }
        let mut sweep = AnySweep::from_path(&self.file)?;
        if let Some(members) = self.members.as_ref().map(MembersFile::from_path).transpose()? {
            sweep = match sweep {
                AnySweep::F32(sweep) => AnySweep::F32(members.apply_to(sweep)?),
                AnySweep::F64(sweep) => AnySweep::F64(members.apply_to(sweep)?),
            };
        }
        if let Some(doses) = self.doses.as_ref().map(DosesFile::from_path).transpose()? {
            sweep = match sweep {
                AnySweep::F32(sweep) => AnySweep::F32(doses.apply_to(sweep)?),
                AnySweep::F64(sweep) => AnySweep::F64(doses.apply_to(sweep)?),
            };
        }
        let schema = match &sweep {
            AnySweep::F32(sweep) => sweep.schema()?,
            AnySweep::F64(sweep) => sweep.schema()?,
        };
        note_labels(&schema);
        Ok((sweep, schema))
    }
}

/// Names the labels, in case one of them was meant as a parameter.
fn note_labels(schema: &Schema) {
    let labels = schema.columns().iter().filter(|column| column.labels().is_some());
    let names = Vec::from_iter(labels.map(|column| format!("`{}`", column.name().escape_debug())));
    if !names.is_empty() {
        let names = names.join(", ");
        print_message(format_args!(
            "note: not in the model, and so carried to the results as labels: {names}"
        ));
    }
}
