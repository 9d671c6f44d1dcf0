//! `clotilla sweep`: solving a sweep file into a summary, a file or a run directory.

mod builds;
mod destination;
mod progress;
mod summary;

use std::path::{Path, PathBuf};

use builds::PendingBuilds;
use clotilla::{AnySweep, Real, Scheduler, Schema, Statistics, Sweep, Task};
use clotilla_files::{ResultsWriter, RunDirectory, Shard};
pub use destination::Destination;
use futures::TryStreamExt;
use progress::{Outcome, ProgressDisplay};

use crate::failure::{Failure, Result};
use crate::options::GlobalOptions;
use crate::source::SweepSource;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    source: SweepSource,

    /// A .csv file, a .parquet file, or a run directory (no extension), which the same command resumes
    #[arg(long, value_name = "PATH")]
    out: Option<PathBuf>,

    /// Solve only share I of N, with I from 0, into a run directory
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
}

pub async fn run(Arguments { source, out, shard }: &Arguments, options: &GlobalOptions) -> Result<()> {
    let destination =
        out.as_deref().map(|path| Destination::of(path).map(|kind| (path, kind))).transpose()?;
    if shard.is_some() && !matches!(destination, Some((_, Destination::RunDirectory))) {
        return Err(Failure::Input(
            "--shard needs --out with a run directory, whose name has no extension".into(),
        ));
    }
    let inputs = [Some(&source.file), source.members.as_ref(), options.config.as_ref()];
    refuse_to_replace(&inputs, &[out.as_ref(), options.trace.as_ref()])?;
    let ((sweep, schema), shard) = (source.load()?, shard.unwrap_or_default());
    let (outcome, builds) = match sweep {
        AnySweep::F32(sweep) => solve(sweep, &schema, destination, shard, options).await?,
        AnySweep::F64(sweep) => solve(sweep, &schema, destination, shard, options).await?,
    };
    summary::print(&outcome, &schema, options.json)?;
    builds.finish().await
}

async fn solve<T: Real>(
    sweep: Sweep<T>,
    schema: &Schema,
    destination: Option<(&Path, Destination)>,
    shard: Shard,
    options: &GlobalOptions,
) -> Result<(Outcome, PendingBuilds)> {
    match destination {
        None => {
            let reduction = sweep.reduce();
            let (scheduler, builds) = start(&reduction, options).await?;
            let progress = ProgressDisplay::start(schema.member_count());
            let (mut chunks, mut statistics) = (scheduler.stream(reduction), Statistics::default());
            while let Some(of_chunk) = chunks.try_next().await? {
                statistics.merge(&of_chunk)?;
                progress.advance(of_chunk.member_count());
            }
            Ok((progress.finish(statistics, &[chunks.report()]), builds))
        }
        Some((path, Destination::File)) => {
            let writer = ResultsWriter::create(path).await?;
            let (scheduler, builds) = start(&sweep, options).await?;
            let (progress, mut chunks) =
                (ProgressDisplay::start(schema.member_count()), scheduler.stream(sweep));
            let counted = (&mut chunks).inspect_ok(|chunk| progress.advance(chunk.len() as u64));
            let statistics = writer.write(schema, counted).await?;
            Ok((progress.finish(statistics, &[chunks.report()]), builds))
        }
        Some((path, Destination::RunDirectory)) => {
            // The scheduler comes first, so that a mistake in the choice of devices makes no directory.
            let (scheduler, builds) = start(&sweep, options).await?;
            let directory = RunDirectory::open_or_create(path, schema).await?;
            let progress = ProgressDisplay::start(schema.member_count());
            let solving =
                directory.solve(&scheduler, sweep).shard(shard).on_progress(|now| progress.show(now));
            let summary = solving.await.map_err(with_advice_to_resume)?;
            Ok((progress.finish(summary.statistics().clone(), summary.reports()), builds))
        }
    }
}

/// Starts a scheduler, and the builds of the kernels that `task` will use.
async fn start(task: &impl Task, options: &GlobalOptions) -> Result<(Scheduler, PendingBuilds)> {
    let scheduler = options.start_scheduler_for(task).await?;
    let builds = PendingBuilds::start(&scheduler, task).await?;
    Ok((scheduler, builds))
}

fn with_advice_to_resume(error: clotilla_files::Error) -> Failure {
    match error {
        clotilla_files::Error::Write { .. } => Failure::Runtime(format!(
            "{error}\nThe finished parts are kept, and the same command goes on from them."
        )),
        _ => error.into(),
    }
}

fn refuse_to_replace(inputs: &[Option<&PathBuf>], outputs: &[Option<&PathBuf>]) -> Result<()> {
    let inputs: Vec<_> = inputs.iter().flatten().filter_map(|input| input.canonicalize().ok()).collect();
    let is_input = |output: &&&PathBuf| output.canonicalize().is_ok_and(|path| inputs.contains(&path));
    match outputs.iter().flatten().find(is_input) {
        Some(output) => Err(Failure::unwritable(output, "that would replace an input")),
        None => Ok(()),
    }
}
