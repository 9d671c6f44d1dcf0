//! `clotilla export`.

use std::path::PathBuf;
use std::sync::Arc;

use futures::stream;
use serde_json::json;

use crate::common::Common;
use crate::failure::{Failure, Result, print};
use crate::layout::count;
use crate::run_directory::{RunDirectory, Stage};
use crate::table::{Format, Output};
use crate::whole;

#[derive(clap::Args)]
pub struct Arguments {
    /// The run directory
    #[arg(value_name = "DIR")]
    directory: PathBuf,

    /// A .csv or .parquet file
    #[arg(long, value_name = "PATH")]
    out: PathBuf,
}

pub async fn run(Arguments { directory, out }: Arguments, common: &Common) -> Result<()> {
    let directory = Arc::new(RunDirectory::open(&directory)?);
    let format =
        Format::of(&out).ok_or_else(|| Failure::unwritable(&out, "its name must end in .csv or .parquet"))?;
    if whole::folder_of(&out).canonicalize().ok() == directory.path.canonicalize().ok() {
        return Err(Failure::unwritable(&out, "other programs would read it as a part of the run directory"));
    }
    let output = Output::create(&out, format)?;
    if let Some(missing) = directory.describe_missing(&directory.finished()?) {
        return Err(Failure::Input(format!("{missing}\nRun the sweep again to finish it.")));
    }
    let maker = |part| {
        let directory = directory.clone();
        Ok(move || {
            let changed = || {
                Failure::Running(format!("{} changed while it was read", directory.manifest.name_of(part)))
            };
            let stored = directory.load(part, Stage::Finished).ok_or_else(changed)?;
            let batch = stored.0.read_all(&directory.manifest.heading.columns);
            let batch = batch.map_err(|error| Failure::unreadable(&directory.path, error))?;
            let rows = batch.rows() as u64;
            Ok((batch, rows))
        })
    };
    let (manifest, mut rows) = (&directory.manifest, 0);
    let written = |more| {
        rows += more;
        Ok(())
    };
    output.write(&manifest.heading, stream::iter((0..manifest.parts()).map(maker)), written).await?;
    if common.json {
        return print(json!({"members": manifest.members, "rows": rows}));
    }
    print(format_args!(
        "Wrote {} of {} to {}",
        count(rows, "row"),
        count(manifest.members, "member"),
        out.display()
    ))
}
