//! The cost of a state and accepted step, against the size of the model.

use std::fs::OpenOptions;
use std::io::Write;
use std::path::Path;

use clotilla::{Scheduler, Sweep};
use clotilla_benches::{RUNS, median, seconds};
use futures::executor::block_on;

/// Once the runs of one size have taken this many seconds, no more are started.
const SECONDS_PER_SIZE: f64 = 2.0;

/// A model whose size is the first constant in its file. `peers/workloads.py` has the same numbers.
struct Family {
    name: &'static str,
    text: &'static str,
    states_per_unit: u64,
    sizes: &'static [u64],
    /// How many states all members have together, on a GPU.
    total_states: u64,
}

const FAMILIES: [Family; 2] = [
    Family {
        name: "ring",
        text: include_str!("../../../tests/workloads/ring.toml"),
        states_per_unit: 2,
        sizes: &[4, 8, 20, 40, 42, 64, 128, 256, 1024],
        total_states: 1 << 25,
    },
    Family {
        name: "cascade",
        text: include_str!("../../../tests/workloads/cascade.toml"),
        states_per_unit: 3,
        sizes: &[21, 39, 42, 60, 120, 600],
        total_states: 1 << 23,
    },
];

impl Family {
    fn sweep(&self, states: u64, members: u64) -> Sweep<f64> {
        let (head, rest) = self.text.split_once("[constants]\n").expect("the file has constants");
        let (constant, rest) = rest.split_once('=').expect("a constant");
        let (_, rest) = rest.split_once('\n').expect("more lines");
        let (rest, _) = rest.rsplit_once("count = ").expect("the file ends with its count");
        let units = states / self.states_per_unit;
        Sweep::from_toml(&format!("{head}[constants]\n{constant}= {units}\n{rest}count = {members} }}"))
            .expect("the workload is valid")
    }
}

/// Adds a row to `csv` for each of `chosen`, which are models or sizes such as `ring@128`, or for every size.
pub fn run(scheduler: &Scheduler, chosen: &[String], members: Option<u64>, csv: &Path) {
    let [device] = scheduler.devices() else { panic!("choose one device with --device") };
    let mut file = OpenOptions::new().create(true).append(true).open(csv).expect("the CSV file opens");
    if file.metadata().expect("the CSV file has a length").len() == 0 {
        writeln!(file, "solver,model,states,members,steps,milliseconds,picoseconds")
            .expect("a written header");
    }
    let every_model = FAMILIES.map(|family| family.name.to_owned());
    for word in if chosen.is_empty() { &every_model } else { chosen } {
        let (name, size) = word.split_once('@').map_or((&word[..], None), |(name, size)| (name, Some(size)));
        let family = FAMILIES.iter().find(|family| family.name == name).expect("ring or cascade");
        for states in size.map_or(family.sizes.to_vec(), |size| vec![size.parse().expect("a size")]) {
            let share = if device.kind().is_cpu() { 32 } else { 1 };
            let members = members.unwrap_or(family.total_states / share / states);
            let (time, steps, first) = measure(scheduler, &family.sweep(states, members));
            let (milliseconds, cost) = (time * 1e3, time * 1e12 / ((states * members) as f64 * steps));
            println!(
                "{name}@{states}: {members} members in {milliseconds:.2} ms (first {:.0}), {steps:.1} steps, \
                 {cost:.1} ps a state and step",
                first * 1e3
            );
            let solver = format!("clotilla on {}", device.id());
            writeln!(file, "{solver},{name},{states},{members},{steps:.1},{milliseconds:.2},{cost:.2}")
                .expect("a written row");
        }
    }
}

/// The seconds of a warm run, a member's mean accepted steps, and the seconds of the first run.
fn measure(scheduler: &Scheduler, sweep: &Sweep<f64>) -> (f64, f64, f64) {
    let solve = || block_on(scheduler.submit(sweep.clone())).expect("the sweep runs");
    let mut ensemble = None;
    let first = seconds(|| ensemble = Some(solve()));
    let steps = ensemble.map_or(0.0, |ensemble| {
        assert!(ensemble.iter().all(|member| !member.status().is_failure()), "some members failed");
        ensemble.iter().map(|member| member.steps()).sum::<u64>() as f64 / ensemble.len() as f64
    });
    let mut times = Vec::new();
    while times.len() < RUNS && times.iter().sum::<f64>() < SECONDS_PER_SIZE {
        times.push(seconds(|| drop(solve())));
    }
    (median(times), steps, first)
}
