//! `clotilla sweep`: solving a sweep file into a summary, a file or a run directory.

mod builds;
mod destination;
mod device_checks;
mod progress;
mod summary;

use std::path::{Path, PathBuf};

use builds::PendingBuilds;
use clotilla::{AnySweep, Real, Scheduler, Schema, Statistics, Sweep, Task};
use clotilla_files::{ResultsWriter, RunDirectory, Shard};
pub use destination::Destination;
use futures::TryStreamExt;
use futures::future::OptionFuture;
use progress::{Outcome, ProgressDisplay};
pub use summary::statistics_json;

use crate::console::print_message;
use crate::failure::{Failure, Result};
use crate::options::GlobalOptions;
use crate::paths::Paths;
use crate::source::SweepSource;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    source: SweepSource,

    /// A .csv file, a .parquet file, or a run directory (no extension), which the same command resumes
    #[arg(long, value_name = "PATH")]
    out: Option<PathBuf>,

    /// Write the statistics as a table, to a .csv or .parquet file
    #[arg(long, value_name = "PATH")]
    statistics: Option<PathBuf>,

    /// Write a row for each firing of the events that have `record`, to a .csv or .parquet file
    #[arg(long, value_name = "PATH")]
    events: Option<PathBuf>,

    /// Solve only share I of N, with I from 0, into a run directory
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,

    /// Fail if no GPU is found, and do not fall back on the CPU
    #[arg(long)]
    require_gpu: bool,

    /// If the sweep ends before a driver has built its kernel, stay until that is cached [default: 2 s]
    #[arg(long)]
    wait_for_builds: bool,
}

impl Arguments {
    pub fn paths(&self) -> Paths<'_> {
        self.source.paths().output(&self.out).output(&self.statistics).output(&self.events)
    }
}

pub async fn run(arguments: &Arguments, options: &GlobalOptions) -> Result<()> {
    let Arguments { source, out, shard, .. } = arguments;
    let destination =
        out.as_deref().map(|path| Destination::of(path).map(|kind| (path, kind))).transpose()?;
    if shard.is_some() && !matches!(destination, Some((_, Destination::RunDirectory))) {
        return Err(Failure::Input(
            "--shard needs --out with a run directory, whose name has no extension".into(),
        ));
    }
    if shard.is_some() && arguments.events.is_some() {
        return Err(Failure::Input(
            "a shard has only part of the log. The run directory keeps it, and \
             `clotilla export DIR --events PATH` writes it once all shards are done"
                .into(),
        ));
    }
    let (sweep, schema) = source.load()?;
    if let (Some(path), None) = (&arguments.events, schema.recorded()) {
        return Err(Failure::no_log(path));
    }
    schema.named_files().iter().fold(arguments.paths(), Paths::input).check()?;
    schema.warnings().iter().for_each(|warning| print_message(format_args!("warning: {warning}")));
    let table =
        OptionFuture::from(arguments.statistics.as_ref().map(ResultsWriter::create)).await.transpose()?;
    let (outcome, builds) = match sweep {
        AnySweep::F32(sweep) => solve(sweep, &schema, destination, arguments, options).await?,
        AnySweep::F64(sweep) => solve(sweep, &schema, destination, arguments, options).await?,
    };
    if let Some(table) = table {
        table.write_statistics(&schema, outcome.statistics.clone()).await?;
    }
    summary::print(&outcome, &schema, options.json)?;
    builds.finish(arguments.wait_for_builds).await
}

async fn solve<T: Real>(
    sweep: Sweep<T>,
    schema: &Schema,
    destination: Option<(&Path, Destination)>,
    arguments: &Arguments,
    options: &GlobalOptions,
) -> Result<(Outcome, PendingBuilds)> {
    let log = OptionFuture::from(arguments.events.as_ref().map(ResultsWriter::create)).await.transpose()?;
    match destination {
        None if log.is_none() => {
            let reduction = sweep.reduce();
            let (scheduler, builds) = start(&reduction, schema, arguments, options).await?;
            let progress = ProgressDisplay::start(schema.member_count());
            let (mut chunks, mut statistics) = (scheduler.stream(reduction), Statistics::default());
            while let Some(of_chunk) = chunks.try_next().await? {
                statistics.merge(&of_chunk)?;
                progress.advance(of_chunk.member_count());
            }
            Ok((progress.finish(statistics, &[chunks.report()]), builds))
        }
        None | Some((_, Destination::File)) => {
            let writer = OptionFuture::from(destination.map(|(path, _)| ResultsWriter::create(path)))
                .await
                .transpose()?;
            let sweep =
                if log.is_none() && schema.recorded().is_some() { sweep.event_log(false) } else { sweep };
            let (scheduler, builds) = start(&sweep, schema, arguments, options).await?;
            let (progress, mut chunks) =
                (ProgressDisplay::start(schema.member_count()), scheduler.stream(sweep));
            let counted = (&mut chunks).inspect_ok(|chunk| progress.advance(chunk.len() as u64));
            let statistics = match (writer, log) {
                (Some(writer), Some(log)) => writer.write_with_events(log, schema, counted).await?,
                (Some(writer), None) => writer.write(schema, counted).await?,
                (None, Some(log)) => log.write_events(schema, counted).await?,
                (None, None) => unreachable!("a sweep with no output is reduced"),
            };
            Ok((progress.finish(statistics, &[chunks.report()]), builds))
        }
        Some((path, Destination::RunDirectory)) => {
            // The scheduler comes first, so that a mistake in the choice of devices makes no directory.
            let (scheduler, builds) = start(&sweep, schema, arguments, options).await?;
            let directory = RunDirectory::open_or_create(path, schema).await?;
            let progress = ProgressDisplay::start(schema.member_count());
            let solving = directory
                .solve(&scheduler, sweep)
                .shard(arguments.shard.unwrap_or_default())
                .on_progress(|now| progress.show(now));
            let summary = solving.await.map_err(with_advice_to_resume)?;
            if let Some((events, log)) = directory.events().zip(log) {
                events.export(log).await?;
            }
            Ok((progress.finish(summary.statistics().clone(), summary.reports()), builds))
        }
    }
}

/// Starts a scheduler, and the builds of the kernels that `task` will use.
async fn start(
    task: &impl Task,
    schema: &Schema,
    arguments: &Arguments,
    options: &GlobalOptions,
) -> Result<(Scheduler, PendingBuilds)> {
    let scheduler = options.start_scheduler_for(task).await?;
    if arguments.require_gpu {
        device_checks::require_gpu(&scheduler)?;
    }
    device_checks::idle_device_notes(scheduler.devices(), schema.precision()).iter().for_each(print_message);
    device_checks::rescue_warning(scheduler.devices(), schema.rescue_precision())
        .iter()
        .for_each(print_message);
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
