//! Times the stochastic workloads, from `submit` until the whole result is in host memory. Their peers are
//! `peers/stochastic.cu` and `peers/rebop_vilar.rs`.

use clap::Parser;
use clotilla::{Status, Sweep};
use clotilla_benches::{RUNS, median, seconds};
use clotilla_tests::start;
use futures::executor::block_on;

/// Each workload's name, its file, how many members that has, and the state whose mean is shown.
const WORKLOADS: [(&str, &str, &str, &str); 3] = [
    ("double-well", include_str!("../../tests/workloads/double-well.toml"), "4194305", "x"),
    ("heston", include_str!("../../tests/workloads/heston.toml"), "4194305", "price"),
    ("vilar", include_str!("../../tests/workloads/vilar.toml"), "262145", "R"),
];

#[derive(Parser)]
struct Arguments {
    /// By default, all of them
    workloads: Vec<String>,
    /// Use only these devices
    #[arg(long)]
    device: Vec<String>,
    /// In place of each workload's own number
    #[arg(long)]
    members: Option<String>,
}

fn main() {
    let arguments = Arguments::parse();
    let scheduler = start(&Vec::from_iter(arguments.device.iter().map(String::as_str)));
    let is_chosen = |name| arguments.workloads.is_empty() || arguments.workloads.iter().any(|it| it == name);
    for (name, text, members, state) in WORKLOADS.into_iter().filter(|it| is_chosen(it.0)) {
        let text = text.replace(members, arguments.members.as_deref().unwrap_or(members));
        let sweep = Sweep::<f64>::from_toml(&text).expect("the workload is valid");
        block_on(scheduler.prepare(&sweep)).expect("the kernels build");
        let solve = || block_on(scheduler.submit(sweep.clone()).with_report()).expect("the sweep runs");
        drop(solve());
        let time = median((0..RUNS).map(|_| seconds(|| drop(solve()))));
        let (ensemble, report) = solve();
        assert!(ensemble.iter().all(|member| member.status() == Status::Ok));
        let count = ensemble.len() as f64;
        let mean = ensemble.iter().filter_map(|member| member.state(state)).sum::<f64>() / count;
        let steps = ensemble.iter().map(|member| member.steps()).sum::<u64>() as f64 / count;
        let shares = report.shares().iter().map(|it| format!("{} {}", it.device().name(), it.units()));
        println!(
            "{name}: {count} members in {:.2} ms; mean of {state} {mean:.4}, {steps:.1} steps; {}",
            time * 1e3,
            Vec::from_iter(shares).join(", ")
        );
    }
}
