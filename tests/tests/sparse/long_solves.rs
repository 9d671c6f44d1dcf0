//! Solves that run long: cancellation, priorities, polling and device faults.

use clotilla::sparse::{Precondition, SparseEigen};
use clotilla::testing::Fault;
use clotilla::{Config, CsrMatrix, IterativeSolve, Preconditioner, Priority, Spmv, Task};
use clotilla_tests::{Drivers, Rig, begin, device_ids, grids, until};
use futures::FutureExt;
use futures::executor::block_on;

use crate::{METHODS, Triplets, csr, diffusion_matrix, relative_residual, solve};

/// A solve of the one-dimensional Laplacian with a tolerance of 0. It needs at least `rows / 2` iterations,
/// so with many rows it outlasts the test.
fn slow_solve(method: &str, rows: usize) -> IterativeSolve<f64> {
    let links = (1..rows).flat_map(|row| [(row - 1, row, -1.0), (row, row - 1, -1.0)]);
    let triplets: Triplets = links.chain((0..rows).map(|row| (row, row, 2.0))).collect();
    solve(method, &triplets, &vec![1.0; rows]).max_iterations(u64::MAX).rtol(0.0).restart(1000)
}

#[test]
fn a_long_solve_search_or_factorisation_lets_an_urgent_task_through_and_can_be_cancelled() {
    Drivers::Real.run(|| {
        let rig = Rig::new(Config::default());
        METHODS.into_iter().for_each(|method| assert_yields(&rig, slow_solve(method, 100_000)));
        let line = grids::diffusion([100_000, 1, 1], |_, _| 1.0);
        assert_yields(&rig, SparseEigen::smallest(line, 1).max_iterations(u64::MAX));
        // Eliminating a full matrix takes the cube of its rows.
        let values = Vec::from_iter((0..2000 * 2000).map(|at| if at % 2001 == 0 { 1e4 } else { 1.0 }));
        let (offsets, indices) = ((0..=2000).map(|row| 2000 * row), (0..2000).flat_map(|_| 0..2000));
        let full = CsrMatrix::<f32>::from_arrays(
            2000,
            2000,
            Vec::from_iter(offsets),
            Vec::from_iter(indices),
            values,
        );
        assert_yields(&rig, Precondition::new(full.unwrap(), Preconditioner::Ilu0));
    });
}

/// Starts more of `task` than a device runs at once, and checks that an urgent task ends before any of them.
fn assert_yields<T: Task + Clone>(rig: &Rig, task: T) {
    for device in device_ids(&rig.scheduler) {
        let mut tasks: Vec<_> =
            (0..5).map(|_| begin(rig.scheduler.submit(task.clone()).device(&device))).collect();
        until("a task runs", || rig.device(&device).running_chunks > 0);
        let urgent = rig.scheduler.submit(Spmv::new(csr::<f64>(1, 1, &[(0, 0, 2.0)]), [3.0]));
        assert_eq!(block_on(urgent.priority(Priority::High).device(&device)).unwrap(), [6.0]);
        assert!(tasks.iter_mut().all(|task| task.now_or_never().is_none()));
        drop(tasks);
        rig.until_empty();
    }
}

#[test]
fn iterations_stay_on_the_device_and_the_host_only_polls() {
    Drivers::Real.run(|| {
        let rig = Rig::new(Config::default());
        let device = &device_ids(&rig.scheduler)[0];
        let downloaded = |iterations| {
            let (before, task) =
                (rig.device(device).downloaded_bytes, slow_solve("cg", 2000).max_iterations(iterations));
            let solution =
                block_on(rig.scheduler.submit(task.keep()).device(device).chunking(1, 1e9)).unwrap();
            assert_eq!(solution.iterations(), iterations);
            rig.device(device).downloaded_bytes - before
        };
        // The host downloads eight bytes for every 32 iterations.
        assert_eq!(downloaded(24 + 320) - downloaded(24), 80);
    });
}

#[test]
fn a_solve_whose_device_fails_is_done_again() {
    Drivers::Real.run(|| {
        let (rig, triplets) = (Rig::new(Config::default()), diffusion_matrix(400, 20, 0.0, |_| 0.0));
        let device = &device_ids(&rig.scheduler)[0];
        rig.faults(device).inject([Fault::Error]);
        let solution =
            block_on(rig.scheduler.submit(solve::<f64>("cg", &triplets, &[1.0; 400])).device(device));
        assert!(relative_residual(&triplets, solution.unwrap().x(), &[1.0; 400]) <= 1e-8);
        assert_eq!(rig.device(device).faults, 1);
    });
}
