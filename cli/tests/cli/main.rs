//! The command, run as users run it.
#![cfg(unix)]

mod bad_input;
mod devices;
mod long_runs;
mod members;
mod plot;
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

/// A folder to run the command in.
struct Desk {
    folder: TempDir,
    drivers: Drivers,
}

/// A command that is under way, and is killed if the test fails.
struct Running {
    child: Child,
    logs: TempDir,
    _drivers: TempDir,
}

#[derive(Debug)]
struct Outcome {
    status: std::process::ExitStatus,
    stdout: String,
    stderr: String,
}

impl Desk {
    /// With `sweep.toml`, and no drivers.
    fn new(sweep: &str) -> Self {
        let desk = Self { folder: TempDir::new().unwrap(), drivers: Drivers::None };
        desk.write("sweep.toml", sweep);
        desk
    }

    fn on(self, drivers: Drivers) -> Self {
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
    fn start(&self, line: &str) -> Running {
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
        Running { child: command.spawn().unwrap(), logs, _drivers: drivers }
    }

    #[track_caller]
    fn succeed(&self, line: &str) -> Outcome {
        let outcome = self.start(line).wait();
        assert!(outcome.status.success(), "{line}\n{outcome:?}");
        outcome
    }

    #[track_caller]
    fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.succeed(&format!("{line} --json")).stdout).unwrap()
    }

    /// Checks the exit status, that standard error has each of `causes`, and that no result is printed.
    #[track_caller]
    fn fail(&self, line: &str, status: i32, causes: &[&str]) {
        let outcome = self.start(line).wait();
        let explained = causes.iter().all(|cause| outcome.stderr.contains(cause));
        assert!(outcome.status.code() == Some(status) && explained, "{line}\nwanted {causes:?}\n{outcome:?}");
        assert_eq!(outcome.stdout, "");
    }

    /// The rows of a CSV file, the header first.
    fn rows(&self, name: &str) -> Vec<Vec<String>> {
        self.read(name).lines().map(|line| line.split(',').map(String::from).collect()).collect()
    }
}

impl Running {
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

    fn wait(mut self) -> Outcome {
        until("the command ends", || self.has_ended());
        let read = |name| fs::read_to_string(self.logs.path().join(name)).unwrap();
        Outcome { status: self.child.wait().unwrap(), stdout: read("stdout"), stderr: read("stderr") }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// The members that a run says it solved itself.
fn solved(summary: &Value) -> u64 {
    summary["devices"].as_array().unwrap().iter().map(|device| device["members"].as_u64().unwrap()).sum()
}
