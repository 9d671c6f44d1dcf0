//! The command's speed and memory as it writes Lorenz rows in each form:
//! `cargo build --release && cargo run --release -p clotilla-benches --example output [MEMBERS [OUT…]]`.
//!
//! It runs `MEMBERS` and ten times as many, in the temporary folder. `OUT` is as for `--out`.

use std::fs;
use std::process::{Command, Stdio};
use std::time::Duration;

use clotilla_benches::{RUNS, median, memory};
use tempfile::TempDir;

const LORENZ: &str = include_str!("../../examples/lorenz.toml");

/// The seconds that the command reports, which include syncing the output, and its peak memory.
fn run(members: u64, out: &str) -> (f64, f64) {
    let (folder, (start, _)) = (TempDir::new().unwrap(), LORENZ.rsplit_once("count = ").unwrap());
    fs::write(folder.path().join("lorenz.toml"), format!("{start}count = {members} }}")).unwrap();
    let mut command = Command::new(std::env::current_exe().unwrap().with_file_name("../clotilla"));
    command.args(["sweep", "lorenz.toml", "--json", "--out", out]).current_dir(&folder);
    let (mut child, mut peak) = (command.stdout(Stdio::piped()).spawn().expect("clotilla is built"), 0.0);
    while child.try_wait().unwrap().is_none() {
        peak = memory(child.id()).map_or(peak, |memory| memory.peak);
        std::thread::sleep(Duration::from_millis(2));
    }
    let summary: serde_json::Value =
        serde_json::from_slice(&child.wait_with_output().unwrap().stdout).unwrap();
    assert_eq!(summary["status"]["ok"], members);
    (summary["seconds"].as_f64().unwrap(), peak)
}

fn main() {
    let few =
        std::env::args().nth(1).map_or(4_000_000, |members| members.parse().expect("a number of members"));
    let mut outs: Vec<_> = std::env::args().skip(2).collect();
    if outs.is_empty() {
        outs = ["rows.parquet", "directory", "rows.csv"].map(String::from).into();
    }
    // So that no run that counts has a compiler's memory in its peak.
    run(few, &outs[0]);
    for out in &outs {
        let [(short, small), (long, large)] = [few, 10 * few].map(|members| {
            let (seconds, peaks): (Vec<_>, Vec<_>) = (0..RUNS).map(|_| run(members, out)).unzip();
            (median(seconds), median(peaks))
        });
        println!(
            "{out}: {few} members in {short:.2} s and {small:.0} MiB; ten times as many in {long:.2} s ({:.1}×) and \
             {large:.0} MiB, at {:.1} million rows a second",
            long / short,
            1e-5 * few as f64 / long,
        );
    }
    println!(
        "targets: at most 11× the time, the same memory, and 5 million Parquet rows a second on 16 cores"
    );
}
