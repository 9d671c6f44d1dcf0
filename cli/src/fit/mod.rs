//! `clotilla fit`: fitting a sweep file's parameters to its data.

mod summary;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use clotilla::fit::{Fit, Fitted, Progress};
use clotilla::{AnySweep, Real};
use clotilla_files::ResultsWriter;
use futures::future::OptionFuture;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
pub use summary::json as fit_json;

use crate::console::{print_message, print_result};
use crate::failure::{Failure, Result};
use crate::format::significant;
use crate::options::GlobalOptions;
use crate::paths::Paths;
use crate::plot::{self, PlotFile};
use crate::source::SweepSource;

/// About the points on each curve of a plot.
const CURVE_POINTS: usize = 1_500;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    source: SweepSource,

    /// Write a row for each start, to a .csv or .parquet file
    #[arg(long, value_name = "PATH")]
    out: Option<PathBuf>,

    /// Draw the data beside the fitted curves, in a .png or .svg file
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
}

impl Arguments {
    pub fn paths(&self) -> Paths<'_> {
        self.source.paths().output(&self.out).output(&self.plot)
    }
}

pub async fn run(arguments: &Arguments, options: &GlobalOptions) -> Result<()> {
    let (sweep, schema) = arguments.source.load()?;
    schema.named_files().iter().fold(arguments.paths(), Paths::input).check()?;
    schema.warnings().iter().for_each(|warning| print_message(format_args!("warning: {warning}")));
    let table = OptionFuture::from(arguments.out.as_ref().map(ResultsWriter::create)).await.transpose()?;
    let plot = arguments.plot.as_deref().map(PlotFile::create).transpose()?;
    let points = if plot.is_some() { CURVE_POINTS } else { 0 };
    let (fitted, seconds) = match sweep {
        AnySweep::F32(sweep) => search(Fit::new(sweep).curve_points(points), options).await?,
        AnySweep::F64(sweep) => search(Fit::new(sweep).curve_points(points), options).await?,
    };
    // The starts of a fit that has failed tell what to change.
    OptionFuture::from(table.map(|table| table.write_starts(&fitted))).await.transpose()?;
    if let Some(failure) = fitted.failure() {
        return Err(Failure::Runtime(failure));
    }
    plot.map(|file| plot::draw_fit(&fitted, file)).transpose()?;
    if options.json {
        print_result(summary::json(&fitted, seconds))?;
    } else {
        print_result(summary::text(&fitted, seconds))?;
    }
    fitted.warnings().iter().for_each(|warning| print_message(format_args!("warning: {warning}")));
    Ok(())
}

/// Runs `fit`, with a progress bar if standard error is a terminal. Gives its result, and the seconds that it took.
async fn search<T: Real>(fit: Fit<T>, options: &GlobalOptions) -> Result<(Fitted, f64)> {
    let scheduler = options.start_scheduler_for(&fit.first_round()?).await?;
    let style = ProgressStyle::with_template("{wide_bar} {human_pos}/{human_len} starts{msg}, {elapsed}");
    let bar = ProgressBar::no_length().with_finish(ProgressFinish::AndClear);
    bar.set_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
    bar.enable_steady_tick(Duration::from_millis(200));
    let (shown, start) = (bar.clone(), Instant::now());
    let show = move |progress: Progress| {
        shown.set_length(progress.starts());
        shown.set_position(progress.finished());
        if let Some(loss) = progress.loss() {
            shown.set_message(format!(", round {}, loss {}", progress.rounds(), significant(loss, 6)));
        }
    };
    let fitted = scheduler.fit(fit).on_progress(show).await;
    bar.finish_and_clear();
    Ok((fitted?, start.elapsed().as_secs_f64()))
}
