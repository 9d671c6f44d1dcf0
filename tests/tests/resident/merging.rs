//! Merging concurrent products of one resident matrix into one launch.

use clotilla::testing::Probe;
use clotilla::{Config, Gemv, Matrix};
use clotilla_tests::{Drivers, Rig, begin, device_ids, start};
use futures::executor::block_on;

use crate::{first_opencl_id, on_threads_at_once};

/// A matrix of small integers, which sum exactly in any order.
fn matrix(rows: usize, columns: usize) -> Matrix<f32> {
    let values: Vec<_> = (0..rows * columns).map(|index| (index * 7 % 11) as f32 - 5.0).collect();
    Matrix::from_row_major(rows, columns, values).unwrap()
}

fn vector(len: usize, client: usize) -> Vec<f32> {
    (0..len).map(|index| ((index + 1) * client % 97) as f32).collect()
}

fn product(matrix: &Matrix<f32>, x: &[f32]) -> Vec<f32> {
    let row = |row| x.iter().enumerate().map(|(column, x)| matrix.get(row, column).unwrap() * x).sum();
    (0..matrix.rows()).map(row).collect()
}

/// Queues products with a matrix and with its transpose behind a held device, and checks each answer.
fn check_merging(rows: usize, columns: usize, clients: usize) {
    let rig = Rig::new(Config::default());
    let (scheduler, host_matrix) = (&rig.scheduler, matrix(rows, columns));
    for device in device_ids(scheduler) {
        let resident = block_on(scheduler.upload(&host_matrix).device(&device)).unwrap();
        let forms =
            [(resident.clone(), host_matrix.clone()), (resident.transposed(), host_matrix.transposed())];
        let submit = |client: usize| {
            let (resident, matrix) = &forms[client % 2];
            let x = vector(matrix.columns(), client);
            (product(matrix, &x), begin(scheduler.submit(Gemv::new(resident, x)).device(&device)))
        };
        // A lone product must not wait for others to merge with. It also builds the kernels.
        let (expected, alone) = submit(1);
        assert_eq!(block_on(alone).unwrap(), expected);
        block_on(scheduler.submit(Probe::Empty).device(&device)).unwrap();

        let orders = rig.faults(&device).orders();
        rig.faults(&device).set_held(true);
        let mut waiting: Vec<_> = (0..clients).map(submit).collect();
        rig.snapshot();
        // Cancelling one product must not affect those that it would have been merged with.
        drop(waiting.remove(clients / 2));
        rig.faults(&device).set_held(false);
        for (expected, answer) in waiting {
            assert_eq!(block_on(answer).unwrap(), expected, "{rows} × {columns} on {device}");
        }
        let launches = rig.faults(&device).orders() - orders;
        assert!(launches <= 5, "{clients} products took {launches} launches on {device}");
    }
}

#[test]
fn waiting_products_share_a_launch_and_each_gets_its_own_answer() {
    Drivers::Real.run(|| {
        for (rows, columns, clients) in [(257, 257, 100), (1009, 3, 22), (64, 2048, 37), (0, 5, 9)] {
            check_merging(rows, columns, clients);
        }
    });
}

#[test]
fn the_merged_kernels_are_clean_under_any_group_limit() {
    for group in [1024, 7] {
        Drivers::Oclgrind(group).run(|| check_merging(37, 41, 25));
    }
}

#[test]
fn thirty_two_first_calls_race_and_the_matrix_goes_up_once() {
    Drivers::Real.run(|| {
        let rig = Rig::new(Config::default());
        let (scheduler, device, matrix) = (&rig.scheduler, first_opencl_id(&rig.scheduler), matrix(300, 200));
        // The matrix starts on the host, so the first calls also race to upload it.
        let resident = block_on(scheduler.upload(&matrix).device("host")).unwrap();
        on_threads_at_once(32, |thread| {
            for x in (0..4).map(|frame| vector(200, thread + frame)) {
                let y = block_on(scheduler.submit(Gemv::new(&resident, &x[..])).device(&device));
                assert_eq!(y.unwrap(), product(&matrix, &x));
            }
        });
        assert_eq!(rig.device(&device).uploaded_bytes, 4 * (300 * 200 + 32 * 4 * 200));
    });
}

#[test]
fn eight_schedulers_start_at_once_and_each_has_every_device() {
    Drivers::Real.run(|| {
        on_threads_at_once(8, |thread| {
            let (scheduler, matrix, x) = (start(&[]), matrix(30, 20), vector(20, thread));
            let resident = block_on(scheduler.upload(&matrix)).unwrap();
            let y =
                block_on(scheduler.submit(Gemv::new(resident, &x[..])).device(first_opencl_id(&scheduler)));
            assert_eq!(y.unwrap(), product(&matrix, &x));
        });
    });
}
