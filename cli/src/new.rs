//! `clotilla new`.

use std::io::Write;
use std::path::PathBuf;

use serde_json::json;

use crate::common::Common;
use crate::failure::{Failure, Result, print};
use crate::whole::Whole;

const TEMPLATE: &str = include_str!("new.toml");

#[derive(clap::Args)]
pub struct Arguments {
    /// The file to write, such as model.toml, which must not exist yet
    file: PathBuf,
}

pub fn run(Arguments { file }: &Arguments, common: &Common) -> Result<()> {
    if file.symlink_metadata().is_ok() {
        return Err(Failure::unwritable(file, "it exists already"));
    }
    let mut whole = Whole::output(file)?;
    let written = whole.write_all(TEMPLATE.as_bytes()).and_then(|()| whole.finish_new());
    written.map_err(|error| Failure::writing(file, error))?;
    let name = file.to_string_lossy();
    if common.json {
        return print(json!({"file": name}));
    }
    let word = shlex::try_quote(&name).unwrap_or_default();
    print(format_args!("Wrote {name}. Solve it with: clotilla sweep {word}"))
}
