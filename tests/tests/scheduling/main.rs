//! What a service relies on: bounded queues, priorities, timeouts, recovery from faults and a clean
//! shutdown.

mod admission;
mod cancellation;
mod config_serde;
mod configuration;
mod discovery;
mod drivers;
mod executors;
mod faults;
mod interleavings;
mod metrics;
mod ordering;
mod planning;
mod process;
mod programs;
mod reconfiguration;
mod rusticl;
mod service;
mod shutdown;
mod spans;
mod spinning;
mod stragglers;
mod sweeps;
mod tenants;
mod tower;

use clotilla::{Config, DeviceProblem, Gemv, Matrix, Scheduler};
use clotilla_tests::{Drivers, Rig};

/// The ids of the devices that [`on_rig`] provides.
const DEVICES: [&str; 3] = ["cpu:0", "cpu:1", "host"];

/// Runs `test` with fault injection on two PoCL devices and the host, as far as `config` allows them.
fn on_rig(config: Config, test: impl FnOnce(&Rig)) {
    Drivers::TwoPocl.run(|| test(&Rig::new(config)));
}

/// A matrix-vector product that can be split into `rows` chunks, of one operation each.
fn product(rows: usize) -> Gemv<f64> {
    Gemv::new(
        Matrix::from_row_major(rows, 1, (0..rows).map(|row| row as f64).collect::<Vec<_>>()).unwrap(),
        [3.0],
    )
}

/// The right result of [`product`].
fn answer(rows: usize) -> Vec<f64> {
    (0..rows).map(|row| 3.0 * row as f64).collect()
}

/// The folders in `/proc` of the threads that schedulers have started.
fn threads() -> Vec<std::path::PathBuf> {
    let all = std::fs::read_dir("/proc/self/task").unwrap().map(|entry| entry.unwrap().path());
    let name = |thread: &std::path::Path| std::fs::read_to_string(thread.join("comm")).unwrap_or_default();
    all.filter(|thread| name(thread).starts_with("clotilla-")).collect()
}

/// The scheduler's problems, one on each line.
fn problems(scheduler: &Scheduler) -> String {
    scheduler.problems().iter().map(DeviceProblem::to_string).collect::<Vec<_>>().join("\n")
}

/// Compiles C into the shared library `library`, which needs the libraries that `links` name.
fn compile_library(source: &str, library: &std::path::Path, links: &[&str]) {
    let file = library.with_extension("c");
    std::fs::write(&file, source).unwrap();
    let mut command = std::process::Command::new("cc");
    command.args(["-shared", "-fPIC", "-Wl,--no-as-needed"]).arg(file).args(links).arg("-o").arg(library);
    assert!(command.status().unwrap().success());
}
