//! Times the ensemble workloads, from `submit` until the whole result is in host memory.

mod sizes;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use clap::Parser;
use clotilla::{Real, Scheduler, Status, Sweep};
use clotilla_benches::{RUNS, median, memory, seconds};
use clotilla_tests::start;
use clotilla_tests::workloads::Workload;
use futures::executor::block_on;

#[derive(Parser)]
struct Arguments {
    /// By default, all of them
    workloads: Vec<String>,
    /// Use only these devices
    #[arg(long)]
    device: Vec<String>,
    /// 1 more than a multiple of 16
    #[arg(long)]
    members: Option<u64>,
    /// Solve in f32
    #[arg(long)]
    single: bool,
    /// Download only statistics
    #[arg(long)]
    reduce: bool,
    /// Solve to this relative tolerance, with an absolute one a thousand times smaller (repeatable)
    #[arg(long)]
    rtol: Vec<f64>,
    /// Use this method
    #[arg(long)]
    method: Option<clotilla::Method>,
    /// Time this build of peers/odeint_lorenz.cpp too
    #[arg(long)]
    odeint: Option<PathBuf>,
    /// Measure the cost against size on one device, and add it to this file. Workloads are then `ring`,
    /// `cascade`, or one size such as `ring@128`
    #[arg(long, value_name = "CSV")]
    sizes: Option<PathBuf>,
}

/// How long a solver took over a workload, and its error there.
#[derive(Clone, Copy)]
struct Measurement {
    seconds: f64,
    error: f64,
}

fn main() {
    let (began, arguments) = (Instant::now(), Arguments::parse());
    let scheduler = start(&arguments.device.iter().map(String::as_str).collect::<Vec<_>>());
    let names: Vec<_> =
        scheduler.devices().iter().map(|device| format!("{} ({})", device.id(), device.name())).collect();
    println!("{}; started in {:.2} s", names.join(", "), began.elapsed().as_secs_f64());
    if let Some(csv) = &arguments.sizes {
        return sizes::run(&scheduler, &arguments.workloads, arguments.members, csv);
    }
    let chosen = arguments.workloads.iter().map(|name| Workload::named(name).expect("a workload's name"));
    for workload in if arguments.workloads.is_empty() { Workload::ALL.into() } else { Vec::from_iter(chosen) }
    {
        (if arguments.single { run::<f32> } else { run::<f64> })(&scheduler, workload, &arguments);
    }
}

fn run<T: Real>(scheduler: &Scheduler, workload: Workload, arguments: &Arguments) {
    let sweep = arguments.method.into_iter().fold(workload.sweep::<T>(arguments.members), Sweep::method);
    if arguments.reduce {
        return reduce(scheduler, workload, sweep);
    }
    for &rtol in &arguments.rtol {
        print!("rtol {rtol:.0e}: ");
        collect(scheduler, workload, sweep.clone().rtol(rtol).atol(rtol / 1e3));
    }
    if arguments.rtol.is_empty() {
        let ours = collect(scheduler, workload, sweep.clone());
        if let Some(peer) = arguments.odeint.as_ref().filter(|_| workload.name == "lorenz") {
            let members = sweep.schema().expect("a valid sweep").member_count();
            compare_with_odeint(peer, workload, members, ours);
        }
    }
}

/// Times the sweep with every member's result downloaded.
fn collect<T: Real>(scheduler: &Scheduler, workload: Workload, sweep: Sweep<T>) -> Measurement {
    let solve = || block_on(scheduler.submit(sweep.clone()).with_report()).expect("the sweep runs");
    let first = seconds(|| drop(solve()));
    block_on(scheduler.prepare(&sweep)).expect("the kernels build");
    let (ensemble, report) = solve();
    let (error, members) = (workload.error(&ensemble), ensemble.len());
    let steps = ensemble.iter().map(|member| member.steps()).sum::<u64>() as f64 / members as f64;
    drop(ensemble);
    let times: Vec<_> = (0..2 * RUNS + 1).map(|_| seconds(|| drop(solve()))).collect();
    let (time, least) = (median(times.clone()), times.into_iter().fold(f64::INFINITY, f64::min));
    let shares: Vec<_> =
        report.shares().iter().map(|share| format!("{} {}", share.device().id(), share.units())).collect();
    println!(
        "{}: {members} members in {:.2} ms (least {:.2}, first {:.0}), error {error:.1e}, {steps:.1} steps; {}",
        workload.name,
        time * 1e3,
        least * 1e3,
        first * 1e3,
        shares.join(", "),
    );
    Measurement { seconds: time, error }
}

/// Times the sweep with only its statistics downloaded.
fn reduce<T: Real>(scheduler: &Scheduler, workload: Workload, sweep: Sweep<T>) {
    let (reduction, before) = (sweep.reduce(), memory("self").expect("Linux").now);
    block_on(scheduler.prepare(&reduction)).expect("the kernels build");
    let solve = || block_on(scheduler.submit(reduction.clone())).expect("the sweep runs");
    let (statistics, time) = (solve(), median((0..RUNS).map(|_| seconds(|| drop(solve())))));
    let first = &statistics.at_end()[0];
    println!(
        "{}: {} members ({} ok) reduced in {:.1} ms, in {:.0} MiB more than at the start; the mean of {} is {:.6}",
        workload.name,
        statistics.member_count(),
        statistics.count(Status::Ok),
        time * 1e3,
        memory("self").expect("Linux").peak - before,
        first.name(),
        first.mean().unwrap_or(f64::NAN),
    );
}

/// Times Boost.odeint at the loosest tolerance, in steps of 5%, whose error is no larger than ours.
fn compare_with_odeint(peer: &Path, workload: Workload, members: u64, ours: Measurement) {
    let run = |members: u64, rtol: f64| {
        let output = Command::new(peer).args([members.to_string(), rtol.to_string()]).output();
        let output = String::from_utf8(output.expect("the peer starts").stdout).expect("text");
        let numbers = |line: &str| line.split(' ').map(|word| word.parse().expect("a number")).collect();
        let lines: Vec<Vec<f64>> = output.lines().map(numbers).collect();
        Measurement { seconds: lines[0][0], error: workload.error_of_states(&lines[1..]) }
    };
    let mut tolerances = (0..400).map(|step| 1e-4 * 0.95_f64.powi(step));
    let rtol =
        tolerances.find(|&rtol| run(17, rtol).error <= ours.error).expect("a tolerance that is enough");
    let runs: Vec<_> = (0..RUNS).map(|_| run(members, rtol)).collect();
    let seconds = median(runs.iter().map(|run| run.seconds));
    println!(
        "  Boost.odeint at rtol {rtol:.1e}: error {:.1e}, {:.1} ms, which is {:.1} times as long",
        runs[0].error,
        seconds * 1e3,
        seconds / ours.seconds
    );
}
