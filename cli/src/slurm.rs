//! `clotilla slurm`: a sweep as a job array, each job of which runs one shard.

use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::path::{self, Path, PathBuf};
use std::process::{Command, Stdio};

use serde_json::json;

use crate::common::Common;
use crate::failure::{Failure, Result, print, tell};
use crate::layout::count;
use crate::run_directory::{RunDirectory, Shard};
use crate::sweep::{Destination, Source, Study};

/// Where the jobs' logs go, inside the run directory.
const LOGS: &str = "_slurm";

/// Slurm hides the GPUs that it gave to other jobs only from a job that has some itself, and binds
/// a job to its cores only where it is set up to.
const KEEP_TO_THE_ALLOCATION: &str = r#"set -eu

# Use only the cores and GPUs that Slurm gave this job.
cores=${SLURM_CPUS_PER_TASK:-${SLURM_CPUS_ON_NODE:-1}}
export POCL_MAX_PTHREAD_COUNT="$cores" POCL_CPU_MAX_CU_COUNT="$cores"
set --
[ -n "${SLURM_JOB_GPUS:-}" ] || set -- --exclude gpu --exclude accelerator
"#;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    source: Source,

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

pub fn run(arguments: &Arguments, common: &Common) -> Result<()> {
    let Arguments { source, out, jobs, dry_run, .. } = arguments;
    if Destination::of(out)? != Destination::Directory {
        return Err(Failure::unwritable(out, "jobs need a run directory, whose name has no extension"));
    } else if common.trace.is_some() || common.threads.is_some() {
        return Err(Failure::Input(
            "--trace and --threads do not apply to slurm; give sbatch --cpus-per-task".into(),
        ));
    }
    // Mistakes show now, and not after hours in the queue.
    let (_, manifest) = (common.config()?, Study::load(source)?.manifest());
    let (parts, finished) = if *dry_run && !RunDirectory::exists_at(out) {
        (manifest.parts(), Default::default())
    } else {
        let directory = RunDirectory::begin(out, &manifest)?;
        (directory.manifest.parts(), directory.finished()?)
    };
    if *jobs > parts {
        tell(format_args!(
            "warning: the run has {}, so no more jobs than that are submitted",
            count(parts, "part")
        ));
    }
    let has_work = |&index: &u64| {
        Shard { index, count: *jobs }
            .blocks(parts)
            .into_iter()
            .flatten()
            .any(|part| !finished.contains(&part))
    };
    let shards: Vec<u64> = (0..*jobs).filter(has_work).collect();
    if shards.is_empty() {
        let done = format!("{} is complete, so there is nothing to submit", out.display());
        return if common.json { print(json!({"job": null, "shards": shards})) } else { print(done) };
    }

    let script = script(arguments, common, &shards)?;
    match (dry_run, common.json) {
        (true, true) => print(json!({"job": null, "shards": shards, "script": script})),
        (true, false) => print(script.trim_end()),
        (false, true) => print(json!({"job": submit(arguments, &script)?, "shards": shards})),
        (false, false) => print(format_args!(
            "Submitted job array {}, with {}. Its logs go to {}.\nIf any job is lost, run the same command again.",
            submit(arguments, &script)?,
            count(shards.len() as u64, "job"),
            out.join(LOGS).display(),
        )),
    }
}

fn script(arguments: &Arguments, common: &Common, shards: &[u64]) -> Result<String> {
    let program = std::env::current_exe()
        .map_err(|error| Failure::Running(format!("cannot find this program: {error}")))?;
    let mut words = vec![quoted_path(&program)?, "sweep".into(), quoted_path(&arguments.source.file)?];
    let files = [("members", arguments.source.members.as_ref()), ("config", common.config.as_ref())];
    for (flag, path) in files.into_iter().filter_map(|(flag, path)| Some((flag, path?))) {
        words.push(format!("--{flag} {}", quoted_path(path)?));
    }
    for (flag, devices) in [("device", &common.devices), ("exclude", &common.excluded)] {
        for word in devices {
            words.push(format!("--{flag}={}", quoted(word.as_ref())?));
        }
    }
    // The slash keeps it a directory whatever its name.
    let (command, out) = (words.join(" "), quoted_path(&arguments.out.join(""))?);
    let span = |run: &[u64]| {
        if let [first, .., last] = run { format!("{first}-{last}") } else { run[0].to_string() }
    };
    let array = shards.chunk_by(|a, b| a + 1 == *b).map(span).collect::<Vec<_>>().join(",");
    Ok(format!(
        "#!/bin/sh\n#SBATCH --job-name=clotilla\n#SBATCH --array={array}\n{KEEP_TO_THE_ALLOCATION}\n\
         exec {command} \\\n    --out {out} --shard \"$SLURM_ARRAY_TASK_ID/{}\" --threads \"$cores\" \"$@\"\n",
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

/// Returns the job's number.
fn submit(arguments: &Arguments, script: &str) -> Result<String> {
    let logs = absolute(&arguments.out.join(LOGS))?;
    std::fs::create_dir_all(&logs).map_err(|error| Failure::unwritable(&logs, error))?;
    let mut sbatch = Command::new("sbatch");
    // In a log's name `%` is a pattern, and a backslash, which has no escape, turns patterns off.
    match logs.to_string_lossy() {
        logs if logs.contains('\\') => {
            tell("warning: Slurm cannot log to a path with a backslash, and logs here instead")
        }
        logs => _ = sbatch.arg(format!("--output={}/%A_%a.log", logs.replace('%', "%%"))),
    }
    sbatch.arg("--parsable").args(&arguments.sbatch).stdin(Stdio::piped()).stdout(Stdio::piped());
    let output = sbatch.spawn().and_then(|mut child| {
        // If it has refused its arguments without reading, its status tells.
        let _ = child.stdin.take().map(|mut input| input.write_all(script.as_bytes()));
        child.wait_with_output()
    });
    let output = output.map_err(|error| Failure::Running(format!("cannot run sbatch: {error}")))?;
    if !output.status.success() {
        return Err(Failure::Running(format!("sbatch did not take the job ({})", output.status)));
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim().split(';').next().unwrap_or_default().into())
}
