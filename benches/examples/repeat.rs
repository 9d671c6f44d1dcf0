//! Prints the median seconds that a sweep file takes, from `submit` to its whole result. It is the Rust side
//! of `python/overhead.py`.

use std::path::PathBuf;

use clap::Parser;
use clotilla::Sweep;
use clotilla_benches::{median, seconds};
use futures::executor::block_on;

#[derive(Parser)]
struct Arguments {
    file: PathBuf,
    /// How many runs to time, after as many again
    runs: usize,
    /// Use only these devices
    devices: Vec<String>,
}

fn main() -> Result<(), clotilla::Error> {
    let Arguments { file, runs, devices } = Arguments::parse();
    let scheduler = clotilla_tests::start(&Vec::from_iter(devices.iter().map(String::as_str)));
    let sweep = Sweep::<f64>::from_path(file)?;
    block_on(scheduler.prepare(&sweep))?;
    let run = |_| seconds(|| drop(block_on(scheduler.submit(sweep.clone())).expect("the sweep is solved")));
    println!("{}", median(Vec::from_iter((0..2 * runs).map(run)).split_off(runs)));
    Ok(())
}
