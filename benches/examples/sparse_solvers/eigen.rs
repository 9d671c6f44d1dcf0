//! Eigenpairs of a cube, whose eigenvalues are known, and of matrices in files.

use std::f64::consts::PI;

use clotilla::sparse::{Precondition, SparseEigen, SparseSvd};
use clotilla::{Preconditioner, Scheduler, StopReason};
use clotilla_files::MatrixMarket;
use clotilla_tests::grids;
use futures::executor::block_on;

use crate::measure;

const PAIRS: usize = 4;

pub fn cube(scheduler: &Scheduler, side: usize) {
    let a = block_on(scheduler.upload(grids::poisson(side))).expect("it fits");
    let multigrid =
        block_on(scheduler.submit(Precondition::new(&a, Preconditioner::Amg))).expect("it builds");
    let [first, second] = [1.0, 2.0].map(|k| 4.0 * (k * PI / (2 * side + 2) as f64).sin().powi(2));
    let last = 2.0 * first + second;
    for (name, task, expected) in [
        ("smallest, with multigrid", SparseEigen::smallest(&a, PAIRS).preconditioned_by(&multigrid), last),
        ("largest", SparseEigen::largest(&a, PAIRS), 12.0 - last),
    ] {
        let (time, device, pairs) = measure(scheduler, task.keep());
        assert!(
            pairs.converged() && (pairs.values()[PAIRS - 1] / expected - 1.0).abs() < 1e-10,
            "a wrong value"
        );
        println!(
            "Poisson {side}³, {PAIRS} {name}: {} iterations in {time:.1} ms on {device}",
            pairs.iterations()
        );
    }
}

/// Runs every search that suits the matrix in this file, on every device.
pub fn spectra(scheduler: &Scheduler, path: &str) {
    let a = MatrixMarket::from_path(path).expect("it is a matrix").into_csr().expect("it is finite");
    let is_symmetric =
        a.rows() == a.columns() && a.triplets().all(|(row, column, value)| a.get(column, row) == Some(value));
    for device in scheduler.devices().iter().map(|device| device.id()) {
        let print = |search: &str, values: &[f64], stop_reason: StopReason, iterations: u64| {
            println!(
                r#"{{"file": {path:?}, "device": "{device}", "search": "{search}", "stop_reason": "{stop_reason}", "iterations": {iterations}, "values": {values:?}}}"#
            );
        };
        let found =
            block_on(scheduler.submit(SparseSvd::largest(&a, PAIRS)).device(device)).expect("it runs");
        print("singular", found.values(), found.stop_reason(), found.iterations());
        if !is_symmetric {
            continue;
        }
        let mut tasks = vec![
            ("largest", SparseEigen::largest(&a, PAIRS)),
            ("smallest", SparseEigen::smallest(&a, PAIRS)),
        ];
        if let Ok(cholesky) = block_on(scheduler.submit(Precondition::new(&a, Preconditioner::Ic0))) {
            tasks.insert(
                1,
                ("smallest, with IC(0)", SparseEigen::smallest(&a, PAIRS).preconditioned_by(&cholesky)),
            );
        }
        for (search, task) in tasks {
            let found = block_on(scheduler.submit(task).device(device)).expect("it runs");
            print(search, found.values(), found.stop_reason(), found.iterations());
        }
    }
}
