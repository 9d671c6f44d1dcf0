//! Times gradients: that of the Lorenz system which `peers/gradients.py` times too, and the cost of a step with
//! more and more names, beside that of a plain solve.

use std::path::Path;

use clap::Parser;
use clotilla::{Ensemble, Scheduler, Status, Sweep};
use clotilla_benches::{median, seconds};
use clotilla_tests::start;
use futures::executor::block_on;

#[derive(Parser)]
struct Arguments {
    #[arg(long, default_value = "gpu")]
    device: String,
    #[arg(long, default_value_t = 262_145)]
    members: u64,
    #[arg(long, default_value_t = 11)]
    runs: usize,
    /// `peer`, or WORKLOAD:P for the cost of a step by a workload's first P parameters and then initial states
    #[arg(default_values = ["peer", "lorenz:3", "robertson:3", "repressor:4", "pollution:4", "ring64:2"])]
    cases: Vec<String>,
}

/// A workload with this many members.
fn workload(name: &str, members: u64) -> Sweep<f64> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../tests/workloads/{name}.toml"));
    let schema = Sweep::<f64>::from_path(path).and_then(|sweep| sweep.schema()).expect("a workload");
    let [old, new] = [schema.member_count(), members].map(|count| format!("count = {count}"));
    Sweep::from_toml(&schema.source().expect("a file").replace(&old, &new)).expect("a workload")
}

/// The median time of `sweep` in seconds, and its result.
fn time(scheduler: &Scheduler, arguments: &Arguments, sweep: &Sweep<f64>) -> (f64, Ensemble<f64>) {
    let solve = || block_on(scheduler.submit(sweep.clone()).device(&arguments.device)).expect("a result");
    (0..2).for_each(|_| drop(solve()));
    let taken = median((0..arguments.runs).map(|_| seconds(|| drop(solve()))));
    let ensemble = solve();
    assert!(ensemble.iter().all(|member| member.status() == Status::Ok));
    (taken, ensemble)
}

fn steps(ensemble: &Ensemble<f64>) -> f64 {
    ensemble.iter().map(|member| member.steps()).sum::<u64>() as f64
}

/// The derivative of x² + y² + z² at the end, by the three parameters.
fn peer(scheduler: &Scheduler, arguments: &Arguments) {
    const BY: [&str; 3] = ["sigma", "rho", "beta"];
    let sweep = (workload("lorenz", arguments.members).output_states([""; 0]))
        .output_value("size", "x^2 + y^2 + z^2")
        .gradients(["size"], BY);
    let (taken, ensemble) = time(scheduler, arguments, &sweep);
    let last = |ensemble: &Ensemble<f64>| {
        let member = ensemble.iter().next_back().expect("a member");
        BY.map(|by| member.gradient("size", by).expect("a gradient"))
    };
    let precise = sweep.rtol(1e-13).atol(1e-15).range(arguments.members - 1..arguments.members);
    let right = last(&block_on(scheduler.submit(precise).device("host")).expect("a result"));
    println!(
        "lorenz: {:.3} ms, {:.1} steps; the last member's gradient is {:?}, and at rtol 1e-13 {right:?}",
        1e3 * taken,
        steps(&ensemble) / ensemble.len() as f64,
        last(&ensemble),
    );
}

/// Only one state and its gradient come back, so that the download does not count.
fn cost_of_step(scheduler: &Scheduler, arguments: &Arguments, name: &str, count: usize) {
    let plain = workload(name, arguments.members);
    let model = plain.model().clone();
    let (state, by) = (&model.states()[0], model.parameters().iter().chain(model.states()).take(count));
    let plain = plain.output_states([state]);
    let [(plain, plain_steps), (taken, steps)] = [plain.clone(), plain.gradients([state], by)].map(|sweep| {
        let (taken, ensemble) = time(scheduler, arguments, &sweep);
        (taken, steps(&ensemble))
    });
    println!(
        "{name} by {count}: {:.3} ms, and plain {:.3} ms; {:.2} times the steps, each at {:.2} times the cost",
        1e3 * taken,
        1e3 * plain,
        steps / plain_steps,
        taken / steps / (plain / plain_steps),
    );
}

fn main() {
    let (arguments, scheduler) = (Arguments::parse(), start(&[]));
    for case in &arguments.cases {
        match case.split_once(':') {
            Some((name, count)) => {
                cost_of_step(&scheduler, &arguments, name, count.parse().expect("a count"))
            }
            None => peer(&scheduler, &arguments),
        }
    }
}
