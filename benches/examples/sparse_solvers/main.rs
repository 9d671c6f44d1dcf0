//! Preconditioners, products of matrices, partitioned matrices and eigenpairs, in f64 with resident operands.
//!
//! ```text
//! sparse_solvers preconditioners [SIDE]    CG with each kind on a Poisson cube; the default side is 200
//! sparse_solvers levels [SIDE]...          multigrid's iterations on cubes of several kinds
//! sparse_solvers products [SIDE]           new values, sparse times dense, transposes, sparse times sparse
//! sparse_solvers partitioned [SIDE]        products and CG on the first OpenCL device, and on the first two
//! sparse_solvers eigen [SIDE]              eigenpairs of a Poisson cube
//! sparse_solvers spectra FILE.mtx...       a line of JSON for each search, for `peers/sparse_solvers.py`
//! ```

mod eigen;
mod multigrid;
mod products;

use clotilla::{Scheduler, Task};
use clotilla_benches::{RUNS, median, seconds};
use futures::executor::block_on;

/// The median milliseconds of `task` once it is warm, the device that ran it, and its output.
fn measure<T: Task + Clone>(scheduler: &Scheduler, task: T) -> (f64, String, T::Output) {
    block_on(scheduler.prepare(&task)).expect("it builds");
    let run = || 1e3 * seconds(|| drop(block_on(scheduler.submit(task.clone())).expect("it runs")));
    let time = median((0..=RUNS).map(|_| run()).skip(1));
    let (output, report) = block_on(scheduler.submit(task).with_report()).expect("it runs");
    (time, report.shares()[0].device().name().into(), output)
}

fn main() {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let (mode, rest) = arguments.split_first().expect("the first argument names a benchmark");
    let sides = |defaults: &[usize]| match rest {
        [] => defaults.to_vec(),
        _ => rest.iter().map(|side| side.parse().expect("a side is a number")).collect(),
    };
    let scheduler = &block_on(Scheduler::builder().start()).expect("the scheduler starts");
    match mode.as_str() {
        "preconditioners" => multigrid::preconditioners(scheduler, sides(&[200])[0]),
        "levels" => {
            sides(&[32, 64, 100, 200]).into_iter().for_each(|side| multigrid::levels(scheduler, side))
        }
        "products" => products::whole(scheduler, sides(&[100])[0]),
        "partitioned" => products::partitioned(scheduler, sides(&[128])[0]),
        "eigen" => eigen::cube(scheduler, sides(&[100])[0]),
        "spectra" => rest.iter().for_each(|path| eigen::spectra(scheduler, path)),
        _ => panic!("there is no benchmark named {mode}"),
    }
}
