//! `clotilla sweep`.

mod builds;
mod members;
mod parts;
mod piece;
mod study;
mod summary;
mod tally;
mod to_file;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use study::Study;
use tally::Tally;

use crate::common::Common;
use crate::failure::{Failure, Result};
use crate::run_directory::{RunDirectory, Shard};
use crate::table::{Format, Output};

/// The files that say what to solve.
#[derive(clap::Args)]
pub struct Source {
    /// The sweep file, in TOML
    pub file: PathBuf,

    /// List the members in a CSV file, with a column for each parameter or initial state
    #[arg(long, value_name = "CSV")]
    pub members: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    source: Source,

    /// A .csv file, a .parquet file, or a run directory (no extension), which the same command resumes
    #[arg(long, value_name = "PATH")]
    out: Option<PathBuf>,

    /// Solve only share I of N, with I from 0, into a run directory
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Destination {
    File(Format),
    Directory,
}

impl Destination {
    pub fn of(path: &Path) -> Result<Self> {
        let ends_in_a_slash = path.to_string_lossy().ends_with(std::path::is_separator);
        match Format::of(path) {
            None if path == Path::new("-") || (path.exists() && !path.is_dir()) => Err(Failure::unwritable(
                path,
                "results go to a .csv file, a .parquet file or a run directory",
            )),
            _ if ends_in_a_slash || path.extension().is_none() || RunDirectory::exists_at(path) => {
                Ok(Self::Directory)
            }
            Some(format) => Ok(Self::File(format)),
            None => Err(Failure::unwritable(
                path,
                "its name must end in .csv or .parquet, or in / for a run directory",
            )),
        }
    }
}

pub async fn run(Arguments { source, out, shard }: &Arguments, common: &Common) -> Result<()> {
    let destination = out.as_deref().map(|path| Destination::of(path).map(|of| (path, of))).transpose()?;
    if shard.is_some() && !matches!(destination, Some((_, Destination::Directory))) {
        return Err(Failure::Input(
            "--shard needs --out with a run directory, whose name has no extension".into(),
        ));
    }
    let inputs = [Some(&source.file), source.members.as_ref(), common.config.as_ref()];
    refuse_to_replace(&inputs, &[out.as_ref(), common.trace.as_ref()])?;
    let study = Study::load(source)?;
    let (tally, builds) = match destination {
        None => {
            let (scheduler, builds) = study.start_for_statistics(common).await?;
            let (mut tally, mut feed) =
                (Tally::start(study.schema.member_count()), study.statistics(&scheduler));
            while let Some(statistics) = feed.next().await? {
                tally.add(&statistics)?;
            }
            tally.credit(&feed.report());
            (tally, builds)
        }
        Some((path, Destination::File(format))) => {
            let output = Output::create(path, format)?;
            let (scheduler, builds) = study.start_for_rows(common).await?;
            (to_file::solve(&scheduler, &study, output).await?, builds)
        }
        Some((path, Destination::Directory)) => {
            // First, so that a mistake in the choice of devices makes no directory.
            let (scheduler, builds) = study.start_for_rows(common).await?;
            let directory = Arc::new(RunDirectory::begin(path, &study.manifest())?);
            (parts::solve(&scheduler, &study, &directory, shard.unwrap_or(Shard::WHOLE)).await?, builds)
        }
    };
    summary::show(&tally.finish(), &study.schema, common.json)?;
    builds.finish().await
}

fn refuse_to_replace(inputs: &[Option<&PathBuf>], outputs: &[Option<&PathBuf>]) -> Result<()> {
    let inputs: Vec<_> = inputs.iter().flatten().filter_map(|input| input.canonicalize().ok()).collect();
    match outputs
        .iter()
        .flatten()
        .find(|output| output.canonicalize().is_ok_and(|path| inputs.contains(&path)))
    {
        Some(output) => Err(Failure::unwritable(output, "that would replace an input")),
        None => Ok(()),
    }
}
