//! Sparse products and solves in f64, with resident operands and results.
//!
//! `sparse [SIDE]` takes the side of the large Poisson cube, which is 200 by default. Every result is
//! checked against plain loops.

use clotilla::{CsrMatrix, Elementwise, IterativeSolve, Preconditioner, Scheduler, Spmv, Task};
use clotilla_benches::{median, seconds};
use futures::executor::block_on;

const REPEATS: usize = 15;
const ITERATIONS: u64 = 100;

/// A square matrix whose rows have these columns, with 6 on the diagonal and -1 elsewhere.
fn matrix<Columns: Iterator<Item = usize>>(rows: usize, row: impl Fn(usize) -> Columns) -> CsrMatrix<f64> {
    let entries = |at| row(at).map(move |column| (at, column, if column == at { 6.0 } else { -1.0 }));
    CsrMatrix::from_triplets(rows, rows, (0..rows).flat_map(entries)).expect("the columns are in range")
}

/// The seven-point Laplacian on a cube.
fn poisson(side: usize) -> CsrMatrix<f64> {
    matrix(side.pow(3), |row| {
        let before = [side * side, side, 1].into_iter().filter(move |step| row / step % side > 0);
        let after = [1, side, side * side].into_iter().filter(move |step| row / step % side < side - 1);
        before.map(move |step| row - step).chain([row]).chain(after.map(move |step| row + step))
    })
}

/// A band whose rows' lengths follow a power law, from 1 to a quarter of the matrix.
fn uneven(rows: usize) -> CsrMatrix<f64> {
    matrix(rows, |row| {
        let len = 1 + rows / 4 / (1 + row * 7919 % rows);
        let first = row.min(rows - len);
        first..first + len
    })
}

fn product(matrix: &CsrMatrix<f64>, x: &[f64]) -> Vec<f64> {
    let mut y = vec![0.0; matrix.rows()];
    matrix.triplets().for_each(|(row, column, value)| y[row] += value * x[column]);
    y
}

/// Times `task`. Returns its median milliseconds, a note on its device and build time, and its output.
fn measure<T: Task + Clone>(scheduler: &Scheduler, task: T, repeats: usize) -> (f64, String, T::Output) {
    let build = seconds(|| block_on(scheduler.prepare(&task)).expect("it builds"));
    let run = || 1e3 * seconds(|| drop(block_on(scheduler.submit(task.clone())).expect("it runs")));
    let first = run();
    let time = median((0..repeats + 2).map(|_| run()).skip(2));
    let (output, report) = block_on(scheduler.submit(task).with_report()).expect("it runs");
    let device = report.shares()[0].device().name();
    (time, format!("on {device}; build {build:.2} s, first run {first:.2} ms"), output)
}

fn spmv(scheduler: &Scheduler, name: &str, matrix: &CsrMatrix<f64>) {
    let (rows, entries) = (matrix.rows(), matrix.values().len());
    let x: Vec<_> = (0..rows).map(|row| (row % 17) as f64).collect();
    let task = Spmv::new(
        block_on(scheduler.upload(matrix)).expect("it fits"),
        block_on(scheduler.upload(&x[..])).expect("it fits"),
    );
    let (time, note, y) = measure(scheduler, task.keep(), 3 * REPEATS);
    assert!(block_on(scheduler.download(&y)).expect("it is there") == product(matrix, &x), "a wrong product");
    let rate = (12 * entries + 20 * rows) as f64 / time / 1e6;
    println!("{name}, {entries} entries: spmv {time:.3} ms, {rate:.0} GB/s ({note})");
}

fn solves(scheduler: &Scheduler, name: &str, matrix: &CsrMatrix<f64>) {
    let a = &block_on(scheduler.upload(matrix)).expect("it fits");
    let b = &block_on(scheduler.upload(vec![1.0; matrix.rows()])).expect("it fits");
    for (method, task) in [
        ("CG", IterativeSolve::cg(a, b).preconditioner(Preconditioner::None)),
        ("CG with Jacobi", IterativeSolve::cg(a, b)),
        ("BiCGStab", IterativeSolve::bicgstab(a, b).preconditioner(Preconditioner::None)),
        ("GMRES(30)", IterativeSolve::gmres(a, b).preconditioner(Preconditioner::None)),
    ] {
        let (time, note, solution) = measure(scheduler, task.rtol(0.0).max_iterations(ITERATIONS).keep(), 5);
        let y = product(matrix, &block_on(scheduler.download(solution.x())).expect("it is there"));
        let residual = (y.iter().map(|y| (1.0 - y).powi(2)).sum::<f64>() / y.len() as f64).sqrt();
        assert!(
            (residual - solution.relative_residual()).abs() < 1e-6 * residual + 1e-12,
            "a wrong residual"
        );
        let iterations = solution.iterations();
        println!(
            "{name}: {iterations} iterations of {method} {time:.2} ms, residual {residual:.1e} ({note})"
        );
    }
}

fn elementwise(scheduler: &Scheduler, len: usize) {
    let [x, y] = [0.5f64, 1.0].map(|value| block_on(scheduler.upload(vec![value; len])).expect("it fits"));
    let task = Elementwise::new("a * sin(x) + y").scalar("a", 2.0).vector("x", x).vector("y", y);
    let (time, note, result) = measure(scheduler, task.keep(), REPEATS);
    let (result, expected) =
        (block_on(scheduler.download(&result)).expect("it is there"), 2.0 * 0.5f64.sin() + 1.0);
    assert!(result.iter().all(|value| (value - expected).abs() < 1e-14), "a wrong value");
    println!(
        "a * sin(x) + y, {len} elements: {time:.3} ms, {:.0} GB/s ({note})",
        24.0 * len as f64 / time / 1e6
    );
}

fn main() {
    let side = std::env::args().nth(1).map_or(200, |side| side.parse().expect("the side is a number"));
    let scheduler = block_on(Scheduler::builder().start()).expect("the scheduler starts");
    for side in [side, 32] {
        let (name, matrix) = (format!("Poisson {side}³"), poisson(side));
        spmv(&scheduler, &name, &matrix);
        solves(&scheduler, &name, &matrix);
    }
    spmv(&scheduler, "uneven rows", &uneven(side.pow(3)));
    elementwise(&scheduler, 4 * side.pow(3));
}
