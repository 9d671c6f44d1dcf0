//! The `clotilla` command: files in, files out. It uses only the libraries' public API.
//!
//! It is a library so that the Python package can have the same command and messages. Its items are outside
//! the promise of compatibility.
#![forbid(unsafe_code)]

mod console;
mod devices;
mod exit;
mod export;
mod failure;
mod fit;
mod format;
mod import;
mod new;
mod options;
mod paths;
mod plot;
mod signals;
mod slurm;
mod solve;
mod source;
mod sweep;
mod trace;

use std::ffi::OsString;

use clap::{CommandFactory, Parser};
pub use failure::Failure;
use failure::Result;
pub use fit::fit_json;
use options::GlobalOptions;
use paths::Paths;
pub use sweep::statistics_json;

/// Run parameter sweeps of ODE models on every compute device in a machine
#[derive(Parser)]
#[command(name = "clotilla", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,

    #[command(flatten)]
    options: GlobalOptions,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the devices, their limits, and why any cannot be used
    Devices,
    /// Write a commented sweep file to start from
    New(new::Arguments),
    /// Write an SBML model as a sweep file
    Import(import::Arguments),
    /// Solve every member of a sweep file, and print a summary
    Sweep(sweep::Arguments),
    /// Fit a sweep file's parameters to its data, from many starts at once
    Fit(fit::Arguments),
    /// Submit a sweep to Slurm as a job array, or what is missing of it
    Slurm(slurm::Arguments),
    /// Check that a run directory is complete, and write it as one file
    Export(export::Arguments),
    /// Draw results as curves, trajectories or a heat map
    Plot(plot::Arguments),
    /// Solve a linear system from Matrix Market files
    Solve(solve::Arguments),
    /// Print a script that completes these commands in a shell
    Completions {
        /// The shell that is to load it
        shell: clap_complete::Shell,
    },
}

impl Command {
    fn paths(&self) -> Paths<'_> {
        match self {
            Self::Devices | Self::Completions { .. } => Paths::default(),
            Self::New(arguments) => arguments.paths(),
            Self::Import(arguments) => arguments.paths(),
            Self::Sweep(arguments) => arguments.paths(),
            Self::Fit(arguments) => arguments.paths(),
            Self::Slurm(arguments) => arguments.paths(),
            Self::Export(arguments) => arguments.paths(),
            Self::Plot(arguments) => arguments.paths(),
            Self::Solve(arguments) => arguments.paths(),
        }
    }
}

/// Runs the command with these `arguments`, and gives its exit status. The process must end straight afterwards.
///
/// `launcher` has the words by which a script can start the command, unless it is the running program.
pub fn main(arguments: impl IntoIterator<Item = OsString>, launcher: Option<Vec<OsString>>) -> u8 {
    let mut arguments = Arguments::parse_from(["clotilla".into()].into_iter().chain(arguments));
    arguments.options.launcher = launcher;
    let status = match run(arguments) {
        Ok(()) => 0,
        Err(failure) => {
            console::print_message(format_args!("error: {failure}"));
            failure.exit_status()
        }
    };
    exit::set_deadline(status);
    status
}

fn run(Arguments { command, options }: Arguments) -> Result<()> {
    signals::install_handler()
        .map_err(|error| Failure::Runtime(format!("cannot handle signals: {error}")))?;
    command.paths().input(&options.config).output(&options.trace).check()?;
    options.start_encoder_pool()?;
    let tracer = trace::Tracer::install(options.trace.as_deref())?;
    let result = futures::executor::block_on(async {
        match command {
            Command::Devices => devices::run(&options).await,
            Command::Solve(arguments) => solve::run(&arguments, &options).await,
            Command::New(arguments) => new::run(&arguments, &options),
            Command::Import(arguments) => import::run(&arguments, &options),
            Command::Sweep(arguments) => sweep::run(&arguments, &options).await,
            Command::Fit(arguments) => fit::run(&arguments, &options).await,
            Command::Slurm(arguments) => slurm::run(&arguments, &options).await,
            Command::Export(arguments) => export::run(&arguments, &options).await,
            Command::Plot(arguments) => plot::run(&arguments, &options),
            Command::Completions { shell } => completions(shell),
        }
    });
    // The timeline of a run that failed is worth keeping. Bad input leaves every file as it was.
    let traced = tracer.finish(!matches!(result, Err(Failure::Input(_))));
    result.and(traced)
}

fn completions(shell: clap_complete::Shell) -> Result<()> {
    // The script is buffered, because `generate` panics if a write fails.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "clotilla", &mut script);
    console::print_result(String::from_utf8_lossy(&script).trim_end())
}
