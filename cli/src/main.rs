//! The `clotilla` command: files in, files out. It uses only the library's public API.
#![forbid(unsafe_code)]

mod common;
mod devices;
mod export;
mod failure;
mod layout;
mod new;
mod plot;
mod run_directory;
mod slurm;
mod solve;
mod sweep;
mod table;
mod trace;
mod whole;

use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use common::Common;
use failure::{Failure, Result};

/// Run parameter sweeps of ODE models on every compute device in a machine
#[derive(Parser)]
#[command(name = "clotilla", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,

    #[command(flatten)]
    common: Common,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the devices, their limits, and why any cannot be used
    Devices,
    /// Write a commented sweep file to start from
    New(new::Arguments),
    /// Solve every member of a sweep file, and print a summary
    Sweep(sweep::Arguments),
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

fn main() -> ExitCode {
    match run(Arguments::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => {
            failure::tell(format_args!("error: {failure}"));
            failure.exit_status().into()
        }
    }
}

fn run(Arguments { command, common }: Arguments) -> Result<()> {
    whole::remove_on_signal().map_err(|error| Failure::Running(format!("cannot handle signals: {error}")))?;
    common.start_threads()?;
    let tracer = trace::Tracer::install(common.trace.as_deref())?;
    let result = futures::executor::block_on(async {
        match command {
            Command::Devices => devices::run(&common).await,
            Command::Solve(arguments) => solve::run(&arguments, &common).await,
            Command::New(arguments) => new::run(&arguments, &common),
            Command::Sweep(arguments) => sweep::run(&arguments, &common).await,
            Command::Slurm(arguments) => slurm::run(&arguments, &common),
            Command::Export(arguments) => export::run(arguments, &common).await,
            Command::Plot(arguments) => plot::run(&arguments, &common),
            Command::Completions { shell } => completions(shell),
        }
    });
    // The timeline of a run that failed is worth keeping. Bad input leaves every file as it was.
    let traced = tracer.finish(!matches!(result, Err(Failure::Input(_))));
    result.and(traced)
}

fn completions(shell: clap_complete::Shell) -> Result<()> {
    // Not straight to standard output, where a failed write would be a panic.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "clotilla", &mut script);
    failure::print(String::from_utf8_lossy(&script).trim_end())
}
