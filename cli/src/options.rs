//! The flags that every command takes, and the scheduler that they describe.

use std::ffi::OsString;
use std::num::NonZeroU32;
use std::path::PathBuf;

use clotilla::{Config, Scheduler, Task};

use crate::console::{print_message, print_result};
use crate::failure::{Failure, Result};

#[derive(clap::Args)]
#[command(next_help_heading = "Common options")]
pub struct GlobalOptions {
    /// Read devices, policy and limits from this TOML file
    #[arg(long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,

    /// Use only these devices: host, cpu, gpu, an id such as gpu:1, or part of a name (repeatable)
    #[arg(long = "device", global = true, value_name = "WORD")]
    pub devices: Vec<String>,

    /// Leave these devices out (repeatable)
    #[arg(long = "exclude", global = true, value_name = "WORD")]
    pub excluded: Vec<String>,

    /// The most threads for the host device, and for encoding [default: every core]
    #[arg(long, global = true, value_name = "N")]
    pub threads: Option<NonZeroU32>,

    /// Print the result as one JSON value
    #[arg(long, global = true)]
    pub json: bool,

    /// Write a timeline that opens in Perfetto
    #[arg(long, global = true, value_name = "FILE.json")]
    pub trace: Option<PathBuf>,

    /// Print the code that each device would run (to standard error with --json)
    #[arg(long, global = true)]
    pub show_kernels: bool,

    /// The words by which a script can start this command, unless it is the running program.
    #[arg(skip)]
    pub launcher: Option<Vec<OsString>>,
}

impl GlobalOptions {
    /// The configuration file's settings, with those of the other flags on top.
    pub fn config(&self) -> Result<Config> {
        let mut config = self.config.as_ref().map(Config::from_path).transpose()?.unwrap_or_default();
        if !self.devices.is_empty() {
            config = config.devices(&self.devices);
        }
        config = self
            .threads
            .into_iter()
            .fold(config, |config, threads| config.host_threads(threads.get().into()));
        Ok(config.exclude(&self.excluded))
    }

    pub async fn start_scheduler(&self) -> Result<Scheduler> {
        Ok(Scheduler::builder().config(self.config()?).start().await?)
    }

    /// Starts a scheduler, and prints what the user should know before it runs `task`.
    pub async fn start_scheduler_for(&self, task: &impl Task) -> Result<Scheduler> {
        let scheduler = self.start_scheduler().await?;
        // Having no driver at all is ordinary. Losing a device that is there is not.
        let problems = scheduler.problems().iter();
        for problem in problems.filter(|problem| problem.device().is_some() || problem.is_in_configuration())
        {
            print_message(format_args!("warning: {problem}"));
        }
        if self.show_kernels {
            for (device, code) in scheduler.kernels(task)? {
                let listing = format!("// {} ({})\n{code}", device.id(), device.name());
                if self.json { print_message(listing) } else { print_result(listing)? }
            }
        }
        Ok(scheduler)
    }

    /// Sizes the thread pool that encodes results.
    pub fn start_encoder_pool(&self) -> Result<()> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let threads = self.threads.map_or(cores, |threads| cores.min(threads.get() as usize));
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads);
        pool.build_global().map_err(|error| Failure::Runtime(format!("cannot start threads: {error}")))
    }
}
