//! The command, run as users run it.
#![cfg(unix)]

mod bad_input;
mod devices;
mod doses;
mod events;
mod fit;
mod import;
mod indices;
mod labels;
mod long_runs;
mod members;
mod outputs;
mod plot;
mod plot_bands;
mod plot_points;
mod slurm;
mod solve;
mod starting;
mod statistics;
mod sweep;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use clotilla_tests::sweeps::{decay, slow_decay};
use clotilla_tests::{Drivers, until};
use serde_json::Value;
use tempfile::TempDir;

/// A temporary folder to run commands in, and the OpenCL drivers that they see.
struct TestDir {
    folder: TempDir,
    drivers: Drivers,
}

/// A command that is under way, and is killed if the test fails.
struct RunningCommand {
    child: Child,
    logs: TempDir,
    _drivers: TempDir,
}

#[derive(Debug)]
struct CommandOutput {
    status: std::process::ExitStatus,
    stdout: String,
    stderr: String,
}

impl TestDir {
    /// A new folder with `sweep` in `sweep.toml`. Commands see no OpenCL driver in it.
    fn new(sweep: &str) -> Self {
        let dir = Self { folder: TempDir::new().unwrap(), drivers: Drivers::None };
        dir.write("sweep.toml", sweep);
        dir
    }

    fn with_drivers(self, drivers: Drivers) -> Self {
        Self { drivers, ..self }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// The sorted names in a folder, hidden ones too.
    fn list(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).into_iter().flatten();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// Starts a line of shell, in which `clotilla` is the command. A lone command replaces the shell.
    fn start(&self, line: &str) -> RunningCommand {
        let programs = Path::new(env!("CARGO_BIN_EXE_clotilla")).parent().unwrap();
        let path = format!(
            "{}:{}:{}",
            self.path("bin").display(),
            programs.display(),
            std::env::var("PATH").unwrap()
        );
        let line = if line.starts_with("clotilla") && !line.contains(['|', '&']) {
            format!("exec {line}")
        } else {
            line.into()
        };
        let (mut command, logs) = (Command::new("sh"), TempDir::new().unwrap());
        let log = |name| fs::File::create(logs.path().join(name)).unwrap();
        command.args(["-c", &line]).current_dir(&self.folder).env("PATH", path);
        command.stdin(Stdio::null()).stdout(log("stdout")).stderr(log("stderr"));
        let drivers = self.drivers.apply(&mut command);
        RunningCommand { child: command.spawn().unwrap(), logs, _drivers: drivers }
    }

    /// Runs a line of shell, and checks that it succeeds.
    #[track_caller]
    fn succeed(&self, line: &str) -> CommandOutput {
        let output = self.start(line).wait();
        assert!(output.status.success(), "{line}\n{output:?}");
        output
    }

    /// Runs a command with `--json`, and gives what it prints.
    #[track_caller]
    fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.succeed(&format!("{line} --json")).stdout).unwrap()
    }

    /// Checks the exit status, that standard error has each of `causes`, and that no result is printed.
    #[track_caller]
    fn fail(&self, line: &str, status: i32, causes: &[&str]) {
        let output = self.start(line).wait();
        let explained = causes.iter().all(|cause| output.stderr.contains(cause));
        assert!(output.status.code() == Some(status) && explained, "{line}\nwanted {causes:?}\n{output:?}");
        assert_eq!(output.stdout, "");
    }

    /// The rows of a CSV file, the header first.
    fn rows(&self, name: &str) -> Vec<Vec<String>> {
        self.read(name).lines().map(|line| line.split(',').map(String::from).collect()).collect()
    }
}

impl RunningCommand {
    fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    fn signal(&self, name: &str) {
        assert!(
            Command::new("sh")
                .args(["-c", &format!("kill -{name} {}", self.child.id())])
                .status()
                .unwrap()
                .success()
        );
    }

    fn wait(mut self) -> CommandOutput {
        until("the command ends", || self.has_ended());
        let read = |name| fs::read_to_string(self.logs.path().join(name)).unwrap();
        CommandOutput { status: self.child.wait().unwrap(), stdout: read("stdout"), stderr: read("stderr") }
    }
}

impl Drop for RunningCommand {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// How many members a sweep's JSON summary says that this run solved, as opposed to resumed.
fn solved_members(summary: &Value) -> u64 {
    summary["devices"].as_array().unwrap().iter().map(|device| device["members"].as_u64().unwrap()).sum()
}
