//! `clotilla new`: a commented sweep file to start from.

use std::io::Write;
use std::path::PathBuf;

use clotilla_files::AtomicFile;
use serde_json::json;

use crate::console::print_result;
use crate::failure::{Failure, Result};
use crate::options::GlobalOptions;
use crate::paths::Paths;

const TEMPLATE: &str = include_str!("new.toml");

#[derive(clap::Args)]
pub struct Arguments {
    /// The file to write, such as model.toml, which must not exist yet
    file: PathBuf,
}

impl Arguments {
    pub fn paths(&self) -> Paths<'_> {
        Paths::default().output(&self.file)
    }
}

pub fn run(Arguments { file }: &Arguments, options: &GlobalOptions) -> Result<()> {
    if file.symlink_metadata().is_ok() {
        return Err(Failure::unwritable(file, "it exists already"));
    }
    let mut output = AtomicFile::create(file)?;
    output.write_all(TEMPLATE.as_bytes()).map_err(|error| Failure::write_failed(file, error))?;
    output.commit_new()?;
    let name = file.to_string_lossy();
    if options.json {
        return print_result(json!({"file": name}));
    }
    let quoted = shlex::try_quote(&name).unwrap_or_default();
    print_result(format_args!("Wrote {name}. Solve it with: clotilla sweep {quoted}"))
}
