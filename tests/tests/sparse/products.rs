//! Products of a sparse matrix and a vector.

use clotilla::{Config, Error, MemoryLimit, Scheduler, Spmv};
use clotilla_tests::{Drivers, Rig, device_ids, runner, start};
use futures::executor::block_on;
use futures::future::try_join_all;
use proptest::prelude::*;

use crate::{Float, Triplets, csr, from_f64, product, to_f64};

/// The number of columns and the entries of a matrix with rows of these lengths. The entries are small
/// integers, which sum exactly in any order.
fn matrix_with_row_lengths(lengths: &[usize]) -> (usize, Triplets) {
    let columns = lengths.iter().max().map_or(0, |longest| longest + 3);
    let entry =
        |row: usize, at: usize| (row, (row * 5 + at) % columns, ((row * 7 + at * 3) % 11) as f64 - 5.0);
    (
        columns,
        lengths.iter().enumerate().flat_map(|(row, &len)| (0..len).map(move |at| entry(row, at))).collect(),
    )
}

/// Submits the plain and the scaled product to every device at once.
fn check<T: Float>(scheduler: &Scheduler, lengths: &[usize]) {
    let (rows, (columns, triplets)) = (lengths.len(), matrix_with_row_lengths(lengths));
    let ramp = |len| (0..len).map(|at| (at % 5) as f64 - 2.0).collect::<Vec<_>>();
    let plain = product(rows, &triplets, &ramp(columns));
    let scaled = plain.iter().zip(ramp(rows)).map(|(product, y)| 2.0 * product - 3.0 * y).collect();
    let task = Spmv::new(csr::<T>(rows, columns, &triplets), from_f64::<T>(&ramp(columns)));
    let cases = [
        (task.clone().plus(T::of(0.0), vec![T::of(f64::NAN); rows]), plain),
        (task.alpha(T::of(2.0)).plus(T::of(-3.0), from_f64::<T>(&ramp(rows))), scaled),
    ];
    let devices = device_ids(scheduler);
    let runs = || devices.iter().flat_map(|device| cases.iter().map(move |case| (device, case)));
    let submitted = runs().map(|(device, (task, _))| scheduler.submit(task.clone()).device(device));
    for (y, (device, (_, expected))) in block_on(try_join_all(submitted)).unwrap().iter().zip(runs()) {
        assert_eq!(to_f64(y), *expected, "{rows} rows on {device}");
    }
}

#[test]
fn rows_of_any_lengths_are_right_on_every_device() {
    Drivers::Real.run(|| {
        let scheduler = start(&[]);
        let short = (prop::sample::select(vec![1, 2, 127, 255, 256, 257, 1009]), 0..18usize);
        let long =
            (1..4usize, prop::sample::select(vec![127, 129, 1024, 2047, 2048, 2049, 4096, 4097, 10_007]));
        let result = runner(32).run(&prop::collection::vec(prop_oneof![short, long], 0..6), |runs| {
            let lengths: Vec<_> = runs.into_iter().flat_map(|(count, len)| vec![len; count]).collect();
            check::<f32>(&scheduler, &lengths);
            check::<f64>(&scheduler, &lengths);
            Ok(())
        });
        result.unwrap();
        // More row blocks than a large GPU has work-groups, and a row with more segments than a group has
        // items.
        check::<f64>(&scheduler, &[vec![1; 200_000], vec![600_000, 0, 3]].concat());
        check::<f64>(&scheduler, &[]);
    });
}

#[test]
fn the_identity_gives_x_either_side_of_a_block() {
    Drivers::Real.run(|| {
        let scheduler = start(&[]);
        for (rows, device) in [255, 256, 257]
            .into_iter()
            .flat_map(|rows| device_ids(&scheduler).into_iter().map(move |device| (rows, device)))
        {
            let identity = csr::<f32>(rows, rows, &(0..rows).map(|row| (row, row, 1.0)).collect::<Vec<_>>());
            let x: Vec<_> = (0..rows).map(|row| 1.0 / (1 + row) as f32).collect();
            assert_eq!(block_on(scheduler.submit(Spmv::new(identity, &x[..])).device(device)).unwrap(), x);
        }
    });
}

#[test]
fn the_kernels_are_clean_under_any_group_limit() {
    for group in [1024, 7, 1] {
        Drivers::Oclgrind(group).run(|| {
            let scheduler = start(&[]);
            for lengths in [&[][..], &[0, 0], &[vec![2; 259], vec![2049, 0, 2048, 300, 1, 5]].concat()] {
                check::<f32>(&scheduler, lengths);
            }
        });
    }
}

#[test]
fn columns_far_apart_are_right_whether_or_not_they_have_16_bit_indices() {
    for drivers in [Drivers::Real, Drivers::Oclgrind(32)] {
        drivers.run(|| {
            let (scheduler, columns) = (start(&[]), 7 << 14);
            let x: Vec<_> = (0..columns).map(|column| column as f64).collect();
            // How many pages of 2¹⁴ columns each block of 256 rows touches. With up to four, a block gets
            // 16-bit column indices.
            for pages in [[1, 4, 5, 3], [5, 6, 4, 5]] {
                let entry = |row: usize, page: usize| (row, ((6 - page) << 14) + row * 991 % (1 << 14), 1.0);
                let row = |row| (0..pages[row / 256]).map(move |page| entry(row, page));
                let triplets: Triplets = (0..1000).flat_map(row).collect();
                let task = Spmv::new(csr::<f64>(1000, columns, &triplets), &x[..]);
                for device in device_ids(&scheduler) {
                    let y = block_on(scheduler.submit(task.clone()).device(device)).unwrap();
                    assert_eq!(y, product(1000, &triplets, &x));
                }
            }
        });
    }
}

#[test]
fn a_chain_of_resident_products_moves_nothing_through_the_host() {
    Drivers::Real.run(|| {
        let rig = Rig::new(Config::default());
        let (scheduler, device) = (&rig.scheduler, &device_ids(&rig.scheduler)[0]);
        let shift =
            csr::<f64>(300, 300, &(0..300).map(|row| (row, (row + 1) % 300, 2.0)).collect::<Vec<_>>());
        let matrix = block_on(scheduler.upload(&shift).device(device)).unwrap();
        let mut x =
            block_on(scheduler.upload((0..300).map(f64::from).collect::<Vec<_>>()).device(device)).unwrap();
        let before = rig.device(device);
        for _ in 0..3 {
            x = block_on(scheduler.submit(Spmv::new(&matrix, x).keep()).device(device)).unwrap();
        }
        let after = rig.device(device);
        assert_eq!(
            (after.uploaded_bytes, after.downloaded_bytes),
            (before.uploaded_bytes, before.downloaded_bytes)
        );
        let expected: Vec<_> = (0..300).map(|row| 8.0 * f64::from((row + 3) % 300)).collect();
        assert_eq!(block_on(scheduler.download(&x)).unwrap(), expected);
        assert_eq!((matrix.rows(), matrix.columns()), (300, 300));
        assert!(block_on(scheduler.download(&matrix)).unwrap().triplets().eq(shift.triplets()));
    });
}

#[test]
fn a_matrix_larger_than_the_device_is_multiplied_on_the_host() {
    Drivers::Real.run(|| {
        let rig = Rig::new(Config::default().device_memory(MemoryLimit::Bytes(4096)));
        let (columns, triplets) = matrix_with_row_lengths(&[50; 100]);
        let task = Spmv::new(csr::<f64>(100, columns, &triplets), vec![1.0; columns]);
        let pinned = block_on(rig.scheduler.submit(task.clone()).device(&device_ids(&rig.scheduler)[0]));
        assert!(matches!(pinned, Err(Error::OutOfMemory { .. })), "{pinned:?}");
        assert_eq!(
            block_on(rig.scheduler.submit(task)).unwrap(),
            product(100, &triplets, &vec![1.0; columns])
        );
    });
}

#[test]
fn shapes_that_do_not_fit_are_named() {
    let (scheduler, matrix) = (start(&["host"]), csr::<f64>(3, 2, &[]));
    let refusal = |task| block_on(scheduler.submit(task)).map(|_: Vec<f64>| ()).unwrap_err().to_string();
    assert_eq!(refusal(Spmv::new(&matrix, [1.0; 3])), "a 3 × 2 matrix cannot multiply a vector of 3");
    assert_eq!(
        refusal(Spmv::new(&matrix, [1.0; 2]).plus(0.0, [1.0])),
        "a vector of 1 cannot be added to a product of 3"
    );
}
