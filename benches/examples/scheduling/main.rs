//! The scheduler's own speed: `cargo run --release -p clotilla-benches --example scheduling [PART…]`.

mod overhead;
mod simulated;
mod sweeps;

use std::process::Command;

use clotilla_tests::Drivers;

const CHILD: &str = "CLOTILLA_BENCH_CHILD";

/// A name, what it runs, and its drivers if it cannot use the machine's own.
type Part = (&'static str, fn(), Option<Drivers>);

const PARTS: &[Part] = &[
    ("simulated", simulated::policies, None),
    ("round-trip", overhead::round_trip, None),
    ("throughput", overhead::throughput, None),
    ("idle", overhead::idle, None),
    ("two-devices", sweeps::two_devices, Some(Drivers::TwoPocl)),
    ("two-actors", sweeps::two_actors, None),
    ("slow-device", sweeps::slow_device, None),
    ("urgent", sweeps::urgent, None),
    ("five-members", sweeps::five_members, None),
    ("streamed-memory", sweeps::streamed_memory, None),
];

fn main() {
    let chosen: Vec<String> = std::env::args().skip(1).collect();
    let names: Vec<_> = PARTS.iter().map(|(name, ..)| *name).collect();
    assert!(chosen.iter().all(|name| names.contains(&name.as_str())), "the parts are {names:?}");
    for (name, run, drivers) in
        PARTS.iter().filter(|(name, ..)| chosen.is_empty() || chosen.contains(&name.to_string()))
    {
        if std::env::var_os(CHILD).is_some() {
            return run();
        }
        // A process each, since drivers are chosen once, and peak memory never falls.
        let mut command = Command::new(std::env::current_exe().unwrap());
        let _drivers = drivers.map(|drivers| drivers.apply(&mut command));
        assert!(command.arg(name).env(CHILD, "1").status().unwrap().success(), "{name} failed");
    }
}
