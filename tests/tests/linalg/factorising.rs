//! LU and Cholesky on OpenCL devices: backward errors, refusals, and long factorisations.

use clotilla::{
    Cholesky, Config, Error, Factors, InputErrorKind, Layout, Lu, Matrix, Priority, Scheduler, Sum,
};
use clotilla_tests::{Drivers, Rig, begin, device_ids, start, until};
use futures::FutureExt;
use futures::executor::block_on;

use crate::hard::*;
use crate::support::*;

fn factorise<T: Number>(
    scheduler: &Scheduler,
    device: &str,
    a: &Matrix<T>,
    is_cholesky: bool,
) -> Result<Factors<T>, Error> {
    if is_cholesky {
        block_on(scheduler.submit(Cholesky::new(a)).device(device))
    } else {
        block_on(scheduler.submit(Lu::new(a)).device(device))
    }
}

/// Factorises `a` times `scale` on `device`, and checks the factors by a solve on the host.
fn check<T: Number>(scheduler: &Scheduler, device: &str, a: &Plain, is_cholesky: bool, scale: f64) {
    let (layout, case) = (LAYOUTS[a.rows % 2], (device, a.rows, is_cholesky, scale));
    let given = if is_cholesky { a.lower_only() } else { a.clone() }.typed::<T>(layout, scale);
    let factors =
        factorise(scheduler, device, &given, is_cholesky).unwrap_or_else(|error| panic!("{error}: {case:?}"));
    let b = a.times(&Plain::random(9, a.rows, 2)).scaled(1.0 / a.rows.max(1) as f64);
    let x =
        block_on(scheduler.submit(factors.solve_many(b.typed::<T>(layout, scale))).device("host")).unwrap();
    a.assert_solved_by::<T>(&Plain::of(&x, 1.0), &b, case);
}

fn positive_definite(order: usize, spectrum: Spectrum) -> Plain {
    Plain::diagonal(order, order, &spectrum.values(order)).rotated()
}

fn hard_matrices<T: Number>(scheduler: &Scheduler, device: &str) {
    for order in [0, 1, 2, 15, 32, 33, 67] {
        check::<T>(scheduler, device, &Plain::random(order, order, order), false, 1.0);
        for (spectrum, scale) in [Spectrum::Graded(1e3 * T::EPSILON), Spectrum::Even, Spectrum::Even]
            .into_iter()
            .zip(scales::<T>())
        {
            check::<T>(
                scheduler,
                device,
                &Plain::with_singular_values(order, order, &spectrum.values(order)),
                false,
                scale,
            );
            check::<T>(scheduler, device, &positive_definite(order, spectrum), true, scale);
        }
    }
    // Past one block of panels and one round of pivoting. In the second, whole groups of rows offer only zeros.
    let (order, random) = (if device.starts_with("gpu") { 1101 } else { 263 }, Plain::random(0, 1101, 8));
    let smooth = Plain::new(order, order, |row, column| {
        random.get(row, column % 8) * random.get(column, row % 8) + 0.1 * hashed_integer(0, row, column)
    });
    check::<T>(scheduler, device, &smooth, false, 1.0);
    let reversed =
        Plain::new(order, order, |row, column| [3.0, -1.0, 0.0][(row + column + 1).abs_diff(order).min(2)]);
    check::<T>(scheduler, device, &reversed, false, 1.0);
    let decaying = Plain::new(order, order, |row, column| 1.0 / (1 + row.abs_diff(column)) as f64);
    check::<T>(scheduler, device, &decaying, true, 1.0);
}

fn bad_matrices(scheduler: &Scheduler, device: &str) {
    let (good, order) = (positive_definite(40, Spectrum::Even), 40);
    let message = |a: Plain, is_cholesky, kind| {
        let outcome = factorise::<f64>(scheduler, device, &a.typed(Layout::RowMajor, 1.0), is_cholesky);
        expect_input_error(async { outcome }, kind).to_string()
    };
    let with = |place, value| {
        Plain::new(
            order,
            order,
            |row, column| if (row, column) == place { value } else { good.get(row, column) },
        )
    };
    for is_cholesky in [false, true] {
        for (place, value) in [
            ((37, 2), f64::NAN),
            ((39, 39), f64::INFINITY),
            ((0, 0), f64::INFINITY),
            ((20, 19), f64::NEG_INFINITY),
        ] {
            let expected =
                format!("the matrix is not finite: it has {value} in row {}, column {}", place.0, place.1);
            assert_eq!(message(with(place, value), is_cholesky, InputErrorKind::NotFinite), expected);
        }
    }
    let mut diagonal = Plain::identity(order);
    diagonal.values[38] = f64::NAN;
    message(diagonal, false, InputErrorKind::NotFinite);
    assert!(message(with((35, 35), -1.0), true, InputErrorKind::NotPositiveDefinite).contains("row 35"));
    let no_pivot =
        Plain::new(order, order, |row, column| if column == 33 { 0.0 } else { good.get(row, column) });
    assert!(message(no_pivot, false, InputErrorKind::Singular).contains("column 33 has no pivot"));
    let mut values = Spectrum::Even.values(order);
    values[order - 1] = 0.0;
    message(Plain::with_singular_values(order, order, &values), false, InputErrorKind::Singular);
    let overflowing = Plain::new(2, 2, |row, column| if row < column { -1e308 } else { 1e308 });
    assert!(message(overflowing, false, InputErrorKind::NotFinite).contains("overflow"));
}

/// Rows in units so unlike that they mislead the pivoting, so that the device must factorise again.
fn badly_scaled_rows(scheduler: &Scheduler, device: &str) {
    let (order, scale) = (40, |seed, index| 10_f64.powf(4.0 * hashed_integer(seed, index, 0)));
    let (plain, x) = (Plain::random(1, order, order), Plain::new(order, 1, |row, _| 1.0 / scale(2, row)));
    let entry = |row: usize, column: usize| match row.abs_diff(column) {
        0 => 4.0,
        1 | 7 => plain.get(row, column),
        _ => 0.0,
    };
    let a = Plain::new(order, order, |row, column| scale(1, row) * entry(row, column) * scale(2, column));
    let factors = factorise::<f64>(scheduler, device, &a.typed(Layout::RowMajor, 1.0), false).unwrap();
    let found = block_on(scheduler.submit(factors.solve(a.times(&x).values)).device("host")).unwrap();
    assert!(
        found.iter().zip(&x.values).all(|(found, x)| (found / x - 1.0).abs() < 1e-10),
        "{found:?} on {device}"
    );
}

#[test]
fn every_device_factorises_hard_matrices_and_names_bad_ones() {
    Drivers::Real.run(|| {
        let scheduler = start(&[]);
        for device in device_ids(&scheduler) {
            hard_matrices::<f64>(&scheduler, &device);
            if device.starts_with("gpu") {
                hard_matrices::<f32>(&scheduler, &device);
            }
            bad_matrices(&scheduler, &device);
            badly_scaled_rows(&scheduler, &device);

            let graph = scheduler.defer_with().device(&device);
            let factors =
                graph.defer(Lu::new(Matrix::from_row_major(2, 2, [0.0, 2.0, 1.0, 0.0]).unwrap())).unwrap();
            assert_eq!(
                block_on(scheduler.submit(factors.solve([4.0, 3.0])).device("host")).unwrap(),
                [3.0, 2.0]
            );
        }
    });
}

#[test]
fn the_kernels_are_clean() {
    // Groups of 8 give panels of 4 columns, and several rounds of pivoting.
    for (group, order) in [(8, 19), (32, 17)] {
        Drivers::Oclgrind(group).run(|| {
            let scheduler = start(&[]);
            let device = device_ids(&scheduler).into_iter().find(|id| id != "host").unwrap();
            check::<f32>(&scheduler, &device, &Plain::random(0, order, order), false, 1.0);
            check::<f32>(&scheduler, &device, &positive_definite(order, Spectrum::Even), true, 1.0);
        });
    }
}

#[test]
fn a_long_factorisation_lets_an_urgent_task_through_and_can_be_cancelled() {
    Drivers::Real.run(|| {
        let (rig, order) = (Rig::new(Config::default()), 3000);
        let mut values = vec![0.0; order * order];
        values.iter_mut().step_by(order + 1).for_each(|value| *value = 1.0);
        let a = Matrix::from_column_major(order, order, values).unwrap();
        for device in device_ids(&rig.scheduler) {
            let urgent = || {
                block_on(rig.scheduler.submit(Sum::new([2.0, 3.0])).priority(Priority::High).device(&device))
            };
            let small = factorise::<f64>(
                &rig.scheduler,
                &device,
                &Plain::identity(1).typed(Layout::RowMajor, 1.0),
                false,
            );
            drop((small.unwrap(), urgent().unwrap()));
            let mut long =
                Vec::from_iter((0..8).map(|_| begin(rig.scheduler.submit(Lu::new(&a)).device(&device))));
            until("a factorisation runs", || rig.device(&device).running_chunks > 0);
            assert_eq!(urgent().unwrap(), 5.0);
            // A GPU takes only milliseconds for each.
            assert!(device.starts_with("gpu") || long.iter_mut().all(|task| task.now_or_never().is_none()));
            drop(long);
            rig.until_empty();
        }
    });
}
