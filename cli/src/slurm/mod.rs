//! `clotilla slurm`: a sweep as a job array, each job of which runs one shard.

mod gpus;

use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::path::{self, Path, PathBuf};
use std::process::{Command, Stdio};

use clotilla_files::{RunDirectory, RunStatus, Shard};
use serde_json::json;

use crate::console::{print_message, print_result};
use crate::failure::{Failure, Result};
use crate::format::pluralize;
use crate::options::GlobalOptions;
use crate::paths::Paths;
use crate::source::SweepSource;
use crate::sweep::Destination;

/// Where the jobs' logs go, inside the run directory.
const LOGS: &str = "_slurm";

/// The start of a job's script, which keeps it to its allocation.
///
/// Slurm hides the GPUs that it gave to other jobs only from a job that has some itself, and binds
/// a job to its cores only where it is set up to.
const PREAMBLE: &str = r#"set -eu

# Use only the cores and GPUs that Slurm gave this job.
cores=${SLURM_CPUS_PER_TASK:-${SLURM_CPUS_ON_NODE:-1}}
export POCL_MAX_PTHREAD_COUNT="$cores" POCL_CPU_MAX_CU_COUNT="$cores"
set --
[ -n "${SLURM_JOB_GPUS:-}" ] || set -- --exclude gpu --exclude accelerator
# AMD's driver applies the second list to what the first has left, which loses every GPU but number 0.
[ "${ROCR_VISIBLE_DEVICES:-none}" != "${GPU_DEVICE_ORDINAL:-}" ] || unset GPU_DEVICE_ORDINAL
"#;

/// The line of the script that keeps a job from spending a GPU's allocation on the CPU.
const REQUIRE_GPU: &str = "[ -z \"${SLURM_JOB_GPUS:-}\" ] || set -- --require-gpu\n";

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    source: SweepSource,

    /// The run directory, which every node must be able to reach
    #[arg(long, value_name = "DIR")]
    out: PathBuf,

    /// How many jobs share the sweep
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..=1_000_000))]
    jobs: u64,

    /// Print the script, and neither submit it nor make the directory
    #[arg(long)]
    dry_run: bool,

    /// Passed on to sbatch, such as --time=1:00:00 --gres=gpu:1
    #[arg(last = true, value_name = "SBATCH-ARGS")]
    sbatch: Vec<OsString>,
}

impl Arguments {
    pub fn paths(&self) -> Paths<'_> {
        self.source.paths().output(&self.out)
    }
}

pub async fn run(arguments: &Arguments, options: &GlobalOptions) -> Result<()> {
    let Arguments { source, out, jobs, dry_run, .. } = arguments;
    if Destination::of(out)? != Destination::RunDirectory {
        return Err(Failure::unwritable(out, "jobs need a run directory, whose name has no extension"));
    } else if options.trace.is_some() || options.threads.is_some() {
        return Err(Failure::Input(
            "--trace and --threads do not apply to slurm; give sbatch --cpus-per-task".into(),
        ));
    }
    // Mistakes show now, and not after hours in the queue.
    let (_config, (_sweep, schema)) = (options.config()?, source.load()?);
    let status = if *dry_run && !RunDirectory::exists_at(out) {
        RunStatus::not_started(&schema)
    } else {
        RunDirectory::open_or_create(out, &schema).await?.status().await?
    };
    let parts = status.part_count();
    if *jobs > parts {
        print_message(format_args!(
            "warning: the run has {}, so no more jobs than that are submitted",
            pluralize(parts, "part")
        ));
    }
    let has_work =
        |&index: &u64| Shard::new(index, *jobs).is_some_and(|shard| !status.is_shard_complete(shard));
    let shards: Vec<u64> = (0..*jobs).filter(has_work).collect();
    if shards.is_empty() {
        let done = format!("{} is complete, so there is nothing to submit", out.display());
        return if options.json {
            print_result(json!({"job": null, "shards": shards}))
        } else {
            print_result(done)
        };
    }

    let script = script(arguments, options, &shards)?;
    match (dry_run, options.json) {
        (true, true) => print_result(json!({"job": null, "shards": shards, "script": script})),
        (true, false) => print_result(script.trim_end()),
        (false, true) => print_result(json!({"job": submit(arguments, &script)?, "shards": shards})),
        (false, false) => print_result(format_args!(
            "Submitted job array {}, with {}. Its logs go to {}.\n\
             If any job is lost, run the same command again.",
            submit(arguments, &script)?,
            pluralize(shards.len() as u64, "job"),
            out.join(LOGS).display(),
        )),
    }
}

fn script(arguments: &Arguments, options: &GlobalOptions, shards: &[u64]) -> Result<String> {
    let mut words = match &options.launcher {
        Some(launcher) => launcher.iter().map(|word| quoted(word)).collect::<Result<_>>()?,
        None => vec![quoted_path(
            &std::env::current_exe()
                .map_err(|error| Failure::Runtime(format!("cannot find this program: {error}")))?,
        )?],
    };
    words.extend(["sweep".into(), quoted_path(&arguments.source.file)?]);
    let files = [
        ("members", arguments.source.members.as_ref()),
        ("doses", arguments.source.doses.as_ref()),
        ("config", options.config.as_ref()),
    ];
    for (flag, path) in files.into_iter().filter_map(|(flag, path)| Some((flag, path?))) {
        words.push(format!("--{flag} {}", quoted_path(path)?));
    }
    for (flag, devices) in [("device", &options.devices), ("exclude", &options.excluded)] {
        for word in devices {
            words.push(format!("--{flag}={}", quoted(word.as_ref())?));
        }
    }
    // A final slash makes `--out` a run directory whatever its name.
    let (command, out) = (words.join(" "), quoted_path(&arguments.out.join(""))?);
    let span = |run: &[u64]| {
        if let [first, .., last] = run { format!("{first}-{last}") } else { run[0].to_string() }
    };
    let array = shards.chunk_by(|a, b| a + 1 == *b).map(span).collect::<Vec<_>>().join(",");
    let cores = gpus::default_cores(&arguments.sbatch, |name| std::env::var_os(name));
    let cores = cores.map(|cores| format!("#SBATCH --cpus-per-task={cores}\n")).unwrap_or_default();
    let require_gpu = if gpus::are_left_out(options) { "" } else { REQUIRE_GPU };
    Ok(format!(
        "#!/bin/sh\n#SBATCH --job-name=clotilla\n#SBATCH --array={array}\n{cores}{PREAMBLE}{require_gpu}\n\
         exec {command} \\\n    --out {out} --shard \"$SLURM_ARRAY_TASK_ID/{}\" \
         --threads \"$cores\" \"$@\"\n",
        arguments.jobs,
    ))
}

fn quoted(word: &OsStr) -> Result<String> {
    let quoted = word.to_str().and_then(|word| shlex::try_quote(word).ok());
    quoted
        .map(Into::into)
        .ok_or_else(|| Failure::Input(format!("{word:?} is not text that a script can hold")))
}

fn absolute(path: &Path) -> Result<PathBuf> {
    path::absolute(path).map_err(|error| Failure::unreadable(path, error))
}

fn quoted_path(path: &Path) -> Result<String> {
    quoted(absolute(path)?.as_os_str())
}

/// Gives `script` to `sbatch`, and returns the job's number.
fn submit(arguments: &Arguments, script: &str) -> Result<String> {
    let logs = absolute(&arguments.out.join(LOGS))?;
    std::fs::create_dir_all(&logs).map_err(|error| Failure::unwritable(&logs, error))?;
    let mut sbatch = Command::new("sbatch");
    // In a log's name `%` is a pattern, and a backslash, which has no escape, turns patterns off.
    match logs.to_string_lossy() {
        logs if logs.contains('\\') => {
            print_message("warning: Slurm cannot log to a path with a backslash, and logs here instead")
        }
        logs => _ = sbatch.arg(format!("--output={}/%A_%a.log", logs.replace('%', "%%"))),
    }
    sbatch.arg("--parsable").args(&arguments.sbatch).stdin(Stdio::piped()).stdout(Stdio::piped());
    let output = sbatch.spawn().and_then(|mut child| {
        // The write fails if sbatch refuses its arguments first, and its exit status reports that.
        let _ = child.stdin.take().map(|mut input| input.write_all(script.as_bytes()));
        child.wait_with_output()
    });
    let output = output.map_err(|error| Failure::Runtime(format!("cannot run sbatch: {error}")))?;
    if !output.status.success() {
        return Err(Failure::Runtime(format!("sbatch did not take the job ({})", output.status)));
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim().split(';').next().unwrap_or_default().into())
}
