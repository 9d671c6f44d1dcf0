//! `clotilla export`: a run directory as one file.

use std::path::PathBuf;

use clotilla_files::{ResultsWriter, RunDirectory};
use serde_json::json;

use crate::console::print_result;
use crate::failure::Result;
use crate::format::pluralize;
use crate::options::GlobalOptions;
use crate::paths::Paths;

#[derive(clap::Args)]
pub struct Arguments {
    /// The run directory
    #[arg(value_name = "DIR")]
    directory: PathBuf,

    /// A .csv or .parquet file
    #[arg(long, value_name = "PATH")]
    out: PathBuf,
}

impl Arguments {
    pub fn paths(&self) -> Paths<'_> {
        Paths::default().input(&self.directory).output(&self.out)
    }
}

pub async fn run(Arguments { directory, out }: &Arguments, options: &GlobalOptions) -> Result<()> {
    let directory = RunDirectory::open(directory).await?;
    let rows = directory.export(ResultsWriter::create(out).await?).await?;
    let members = directory.member_count();
    if options.json {
        return print_result(json!({"members": members, "rows": rows}));
    }
    print_result(format_args!(
        "Wrote {} of {} to {}",
        pluralize(rows, "row"),
        pluralize(members, "member"),
        out.display()
    ))
}
