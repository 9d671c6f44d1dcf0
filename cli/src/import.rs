//! `clotilla import`: an SBML model as a sweep file.

use std::io::Write;
use std::path::PathBuf;

use clotilla::sbml::Import;
use clotilla_files::AtomicFile;
use serde_json::json;

use crate::console::print_result;
use crate::failure::{Failure, Result};
use crate::options::GlobalOptions;
use crate::paths::Paths;

#[derive(clap::Args)]
pub struct Arguments {
    /// The model, in SBML Level 2 or 3
    model: PathBuf,

    /// The sweep file to write. Without this, it is printed
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
}

impl Arguments {
    pub fn paths(&self) -> Paths<'_> {
        Paths::default().input(&self.model).output(&self.out)
    }
}

pub fn run(arguments: &Arguments, options: &GlobalOptions) -> Result<()> {
    let import = Import::from_path(&arguments.model)?;
    let text = import.as_toml();
    let Some(file) = &arguments.out else {
        return if options.json {
            print_result(json!({"sweep": text}))
        } else {
            print_result(text.trim_end())
        };
    };
    import.files().iter().fold(arguments.paths(), Paths::input).check()?;
    let mut output = AtomicFile::create(file)?;
    output.write_all(text.as_bytes()).map_err(|error| Failure::write_failed(file, error))?;
    output.commit()?;
    let name = file.to_string_lossy();
    if options.json {
        return print_result(json!({"file": name}));
    }
    let quoted = shlex::try_quote(&name).unwrap_or_default();
    print_result(format_args!(
        "Wrote {name}. Set its span of time, and solve it with: clotilla sweep {quoted}"
    ))
}
