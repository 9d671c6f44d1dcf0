//! Sparse matrices whose rows lie on several devices.

use clotilla::sparse::{Precondition, UpdateValues};
use clotilla::testing::Fault;
use clotilla::{Config, Error, InputErrorKind, IterativeSolve, Preconditioner, Priority, Scale, Spmv};
use clotilla_tests::{Drivers, Rig, begin, grids, start, until};
use futures::executor::block_on;

use crate::{assert_refused, csr, diffusion_matrix, product, relative_residual, run, scattered};

const WEIGHTS: [(&str, f64); 3] = [("cpu:0", 2.0), ("host", 1.0), ("cpu:1", 1.0)];

fn integers(len: usize) -> Vec<f64> {
    (0..len).map(|at| (at * at % 13) as f64 - 5.0).collect()
}

fn products_equal_the_whole(rig: &Rig) {
    let scheduler = &rig.scheduler;
    for [rows, columns, entries] in
        [[1001, 1001, 6000], [7, 9001, 30_000], [500, 2, 300], [2, 2, 4], [1, 5, 3], [0, 3, 0]]
    {
        let (triplets, x, y) = (scattered(rows, columns, entries), integers(columns), integers(rows));
        let a = block_on(scheduler.partition_by(csr::<f64>(rows, columns, &triplets), WEIGHTS)).unwrap();
        let expected = product(rows, &triplets, &x);
        assert_eq!(block_on(scheduler.submit(Spmv::new(&a, &x))).unwrap(), expected);

        let x_there = scheduler
            .defer(Scale::new(1.0, block_on(scheduler.partition_by(&x, WEIGHTS)).unwrap()).keep())
            .unwrap();
        let sum = scheduler.defer(Spmv::new(&a, x_there).alpha(2.0).plus(-1.0, &y).keep()).unwrap();
        assert_eq!(sum.parts(), a.parts());
        assert!(
            block_on(scheduler.download(&sum))
                .unwrap()
                .iter()
                .copied()
                .eq((0..rows).map(|row| 2.0 * expected[row] - y[row]))
        );

        let whole = block_on(scheduler.download(&a)).unwrap();
        let negated = Vec::from_iter(whole.values().iter().map(|value| -value));
        let negated = block_on(scheduler.submit(UpdateValues::new(&a, negated))).unwrap();
        assert_eq!(negated.parts(), a.parts());
        assert_eq!(block_on(scheduler.submit(Spmv::new(negated, &x).alpha(-1.0))).unwrap(), expected);
    }
}

fn only_the_faces_move(rig: &Rig) {
    let (scheduler, halves) = (&rig.scheduler, [("cpu:0", 1.0), ("cpu:1", 1.0)]);
    // Each half has several pages of columns, so that some blocks are known to need no ghosts.
    let matrix = grids::diffusion([10, 10, 800], |_, _| 1.0);
    let a = block_on(scheduler.partition_by(&matrix, halves)).unwrap();
    let x = block_on(scheduler.partition_by(integers(80_000), halves)).unwrap();
    let y = block_on(scheduler.submit(Spmv::new(&a, x).keep())).unwrap();
    let traffic = || halves.map(|(id, _)| [rig.device(id).uploaded_bytes, rig.device(id).downloaded_bytes]);
    let before = traffic();
    drop(block_on(scheduler.submit(Spmv::new(&a, &y).keep())).unwrap());
    assert_eq!(traffic(), before.map(|device| device.map(|bytes| bytes + 8 * 100)));
    let expected = product(80_000, &Vec::from_iter(matrix.triplets()), &integers(80_000));
    assert_eq!(block_on(scheduler.download(&y)).unwrap(), expected);
}

fn cg_takes_the_iterations_of_the_whole(rig: &Rig) {
    let (scheduler, b) = (&rig.scheduler, integers(901));
    let triplets = diffusion_matrix(901, 30, 0.0, |row| (row % 5) as f64);
    let whole = csr::<f64>(901, 901, &triplets);
    let a = block_on(scheduler.partition_by(&whole, WEIGHTS)).unwrap();
    let jacobi = run(scheduler, "host", Precondition::new(&a, Preconditioner::Jacobi));
    let settings: [&dyn Fn(IterativeSolve<f64>) -> IterativeSolve<f64>; 5] = [
        &|task| task,
        &|task| task.preconditioner(Preconditioner::None).initial_guess(vec![1.0; 901]),
        &|task| task.stop_on_scaled_residual().preconditioned_by(&jacobi),
        &|task| task.max_iterations(3),
        &|task| task.preconditioner(Preconditioner::Amg),
    ];
    for (index, setting) in settings.into_iter().enumerate() {
        let expected = run(scheduler, "host", setting(IterativeSolve::cg(&whole, &b)));
        let (x, solution) = scheduler.defer(setting(IterativeSolve::cg(&a, &b)).keep()).unwrap();
        let solution = block_on(scheduler.wait(&solution)).unwrap();
        assert_eq!(
            (solution.iterations(), solution.stop_reason()),
            (expected.iterations(), expected.stop_reason())
        );
        assert_eq!(x.parts().len(), if index == 4 { 0 } else { 3 });
        let residual = relative_residual(&triplets, &block_on(scheduler.download(&x)).unwrap(), &b);
        assert!((residual / solution.relative_residual() - 1.0).abs() < 1e-4);
        assert!((solution.scaled_residual() / expected.scaled_residual() - 1.0).abs() < 1e-3);
    }
    // All parts can run on one device.
    assert!(
        relative_residual(&triplets, run(scheduler, "cpu:1", IterativeSolve::cg(&a, &b)).x(), &b) <= 1e-8
    );
    let not_finite = block_on(scheduler.upload(vec![f64::NAN; 901])).unwrap();
    assert_refused(
        scheduler.submit(IterativeSolve::cg(&a, not_finite)),
        InputErrorKind::NotFinite,
        "right side",
    );
}

fn long_solves_share_devices_and_end_with_a_fault(rig: &Rig) {
    let scheduler = &rig.scheduler;
    let a = block_on(scheduler.partition(grids::diffusion([100_000, 1, 1], |_, _| 1.0), ["cpu"])).unwrap();
    let task = IterativeSolve::cg(&a, vec![1.0; 100_000]).rtol(0.0).max_iterations(u64::MAX);
    let begin_solves = |count| {
        let orders = rig.faults("cpu:1").orders();
        let solves = Vec::from_iter((0..count).map(|_| begin(scheduler.submit(task.clone()))));
        until("the solves run", || rig.faults("cpu:1").orders() > orders + 30);
        solves
    };
    let solves = begin_solves(6);
    let urgent = scheduler.submit(Scale::new(2.0, [3.0])).priority(Priority::High);
    assert_eq!(block_on(urgent.device("cpu:1")).unwrap(), [6.0]);
    drop(solves);
    until("the solves have ended", || rig.snapshot().devices.iter().all(|device| device.running_chunks == 0));

    let solve = begin_solves(1).remove(0);
    rig.faults("cpu:1").inject([Fault::Error]);
    assert!(matches!(block_on(solve), Err(Error::DataLost { .. } | Error::Task { .. })));
    drop((task, a));
    rig.until_empty();
}

#[test]
fn products_and_cg_run_on_each_part_where_it_lies() {
    Drivers::TwoPocl.run(|| {
        let rig = Rig::new(Config::default());
        products_equal_the_whole(&rig);
        only_the_faces_move(&rig);
        cg_takes_the_iterations_of_the_whole(&rig);
        long_solves_share_devices_and_end_with_a_fault(&rig);
    });
}

/// Partitions over the host and the first OpenCL device, which is a GPU if there is one.
fn assert_solved_on_unlike_devices(rows: usize) {
    let (scheduler, triplets, b) = (start(&[]), diffusion_matrix(rows, 4, 0.0, |_| 8.0), integers(rows));
    let weights = [(scheduler.devices()[0].id(), 2.0), ("host", 1.0)];
    let a = block_on(scheduler.partition_by(csr::<f32>(rows, rows, &triplets), weights)).unwrap();
    let single = crate::from_f64::<f32>(&b);
    let x = block_on(scheduler.submit(IterativeSolve::cg(&a, &single))).unwrap().into_x();
    assert!(relative_residual(&triplets, &crate::to_f64(&x), &b) <= 1.1e-5);
    assert_eq!(
        crate::to_f64(&block_on(scheduler.submit(Spmv::new(&a, single))).unwrap()),
        product(rows, &triplets, &b)
    );
}

#[test]
fn parts_may_lie_on_unlike_devices() {
    Drivers::Real.run(|| assert_solved_on_unlike_devices(4001));
    Drivers::Oclgrind(16).run(|| assert_solved_on_unlike_devices(31));
}
