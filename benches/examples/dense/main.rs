//! Dense linear algebra: `cargo run --release -p clotilla-benches --example dense [PART…]`.
//!
//! The parts whose names start with `host` need no GPU. The other parts need one, and use the default
//! configuration.

mod gpu;
mod host;
mod huge;
mod solvers;

use std::sync::atomic::{AtomicUsize, Ordering};

use clotilla::{Layout, Matrix, Real, Scheduler, Task};
use clotilla_benches::{median, seconds};
use futures::executor::block_on;

const PARTS: &[(&str, fn())] = &[
    ("gemm", gpu::gemm),
    ("gemv", gpu::gemv),
    ("vectors", gpu::vectors),
    ("batches", gpu::batches),
    ("solves", gpu::solves),
    ("factorisations", solvers::factorisations),
    ("small-solves", solvers::small_solves),
    ("truncated-svd", solvers::truncated_svd),
    ("huge", huge::check),
    ("host", host::beside_faer),
    ("host-small-solves", solvers::small_solves_on_the_host),
    ("host-decompositions", solvers::decompositions_on_the_host),
];

trait Number: Real + From<f32> {}
impl<T: Real + From<f32>> Number for T {}

/// Pseudo-random values from -1 to 1, different at each call. Zeros would be multiplied faster than real
/// data.
fn random<T: Number>(len: usize) -> Vec<T> {
    static DRAWN: AtomicUsize = AtomicUsize::new(1);
    let first = DRAWN.fetch_add(len, Ordering::Relaxed);
    let mixed = |index: usize| ((first + index) as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let bits = |mixed: u64| (mixed ^ mixed >> 31).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 40;
    // The division fills the low bits of an f64 too.
    (0..len).map(|index| T::from(bits(mixed(index)) as f32 - 8_388_608.0) / T::from(8_388_609.0)).collect()
}

fn random_matrix<T: Number>(rows: usize, columns: usize, layout: Layout) -> Matrix<T> {
    Matrix::new(rows, columns, layout, random(rows * columns)).unwrap()
}

/// The seconds of a task from `submit` to its output, and where it ran.
struct Timing {
    /// The seconds of the first run, which waits for the kernels to be built.
    first: f64,
    median: f64,
    devices: String,
}

fn time<T: Task + Clone>(scheduler: &Scheduler, task: &T) -> (Timing, T::Output) {
    let run = || block_on(scheduler.submit(task.clone()).with_report()).unwrap();
    // The first run is pinned. Otherwise short tasks would run on the host until a build seemed worth its
    // time.
    let first = seconds(|| drop(block_on(scheduler.submit(task.clone()).device("gpu")).unwrap()));
    let median = median((0..17).map(|_| seconds(|| drop(run()))).skip(2));
    let (output, report) = run();
    let devices: Vec<_> = report.shares().iter().map(|share| share.device().id()).collect();
    (Timing { first, median, devices: devices.join(" + ") }, output)
}

impl Timing {
    /// Prints the timing, and the rate in `unit`. `amount` divided by a run's seconds is that rate.
    fn print(&self, label: &str, amount: f64, unit: &str) {
        let Self { first, median, devices } = self;
        println!(
            "{label}: {:.1} {unit}, {:.3} ms on {devices} (first {first:.2} s)",
            amount / median,
            median * 1e3
        );
    }
}

fn main() {
    let chosen: Vec<String> = std::env::args().skip(1).collect();
    let names: Vec<_> = PARTS.iter().map(|(name, _)| *name).collect();
    assert!(chosen.iter().all(|name| names.contains(&name.as_str())), "the parts are {names:?}");
    for (_, run) in PARTS.iter().filter(|(name, _)| chosen.is_empty() || chosen.contains(&name.to_string())) {
        run();
    }
}
