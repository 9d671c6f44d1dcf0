//! The largest singular values of dense matrices, on every device.

use clotilla::eigen::TruncatedSvd;
use clotilla::{InputErrorKind, Layout, Matrix, Scheduler};
use clotilla_tests::{Drivers, device_ids, start};
use futures::executor::block_on;

use crate::hard::*;
use crate::support::*;

/// Checks that the largest singular values of `a` are `expected`, with orthonormal vectors.
fn check<T: Number>(scheduler: &Scheduler, device: &str, a: &Plain, expected: &[f64], scale: f64) {
    let (count, case) = (expected.len(), (device, a.rows, a.columns, expected, scale));
    let task = TruncatedSvd::new(a.typed::<T>(LAYOUTS[a.rows % 2], scale), count);
    let (u, values, v, convergence) =
        block_on(scheduler.submit(task).device(device)).unwrap_or_else(|error| panic!("{error}: {case:?}"));
    assert!(convergence.converged() && convergence.residuals().len() == count, "{convergence:?}: {case:?}");
    let (u, values, v) = (Plain::of(&u, 1.0), row_of(&values, scale), Plain::of(&v, 1.0));
    [&u, &v].iter().for_each(|vectors| vectors.assert_orthonormal::<T>(case));
    let tolerance = 2.0 * T::EPSILON.powf(2.0 / 3.0) * expected.first().unwrap_or(&0.0);
    let s = Plain::diagonal(count, count, &values.values);
    let errors = [
        values.minus(&row_of(expected, 1.0)),
        a.times(&v).minus(&u.times(&s)),
        a.transposed().times(&u).minus(&v.times(&s)),
    ];
    assert!(
        errors.iter().flat_map(|error| &error.values).all(|error| error.abs() <= tolerance),
        "{values:?}: {case:?}"
    );
}

fn hard_matrices<T: Number>(scheduler: &Scheduler, device: &str) {
    let spectra = [Spectrum::Graded(T::EPSILON), Spectrum::Even, Spectrum::Clustered(T::EPSILON)];
    for (([m, n], spectrum), scale) in
        [[150, 131], [135, 140], [131, 131]].into_iter().zip(spectra).zip(scales::<T>())
    {
        let values = spectrum.values(m.min(n));
        check::<T>(scheduler, device, &Plain::with_singular_values(m, n, &values), &values[..5], scale);
    }
    for ([m, n], count) in [([0, 3], 0), ([4, 3], 0), ([1, 1], 1), ([2, 9], 2), ([21, 17], 17)] {
        let values = Spectrum::Deficient.values(m.min(n));
        check::<T>(scheduler, device, &Plain::with_singular_values(m, n, &values), &values[..count], 1.0);
    }
    // Products with these give blocks that have exactly lost their rank.
    check::<T>(scheduler, device, &Plain::new(9, 4, |_, _| 1.0), &[6.0, 0.0, 0.0], 1.0);
    check::<T>(scheduler, device, &Plain::new(9, 4, |_, _| 0.0), &[0.0, 0.0], 1.0);
    check::<T>(
        scheduler,
        device,
        &Plain::new(140, 130, |row, column| f64::from(row == 7 && column < 4)),
        &[2.0, 0.0],
        1.0,
    );
}

#[test]
fn every_device_finds_the_largest_singular_values() {
    Drivers::Real.run(|| {
        let scheduler = start(&[]);
        for device in device_ids(&scheduler) {
            hard_matrices::<f64>(&scheduler, &device);
            if device != "cpu:0" {
                hard_matrices::<f32>(&scheduler, &device);
            }
            let with_nan = Matrix::from_row_major(2, 3, [1.0, 1.0, 1.0, 1.0, 1.0, f64::NAN]).unwrap();
            let task = scheduler.submit(TruncatedSvd::new(with_nan, 1)).device(&device);
            assert!(
                expect_input_error(task, InputErrorKind::NotFinite).to_string().contains("row 1, column 2")
            );

            let task = TruncatedSvd::new(Matrix::from_row_major(1, 2, [3.0_f64, 4.0]).unwrap(), 1).keep();
            let (u, values, v, convergence) = scheduler.defer_with().device(&device).defer(task).unwrap();
            assert_eq!([u.rows(), u.columns(), v.rows(), v.columns()], [1, 1, 2, 1]);
            assert!((block_on(scheduler.download(&values)).unwrap()[0] - 5.0).abs() < 1e-14);
            assert!(block_on(scheduler.wait(&convergence)).unwrap().converged());
        }
    });
}

#[test]
fn the_products_are_clean() {
    Drivers::Oclgrind(4).run(|| {
        let scheduler = start(&[]);
        let device = device_ids(&scheduler).into_iter().find(|id| id != "host").unwrap();
        check::<f32>(
            &scheduler,
            &device,
            &Plain::with_singular_values(3, 5, &[2.0, 1.0, 0.0]),
            &[2.0, 1.0],
            1.0,
        );
    });
}

#[test]
fn one_that_does_not_converge_says_so_and_bad_settings_are_named() {
    let scheduler = start(&["host"]);
    let a = Plain::diagonal(140, 140, &Spectrum::Even.values(140)).typed::<f64>(Layout::RowMajor, 1.0);
    let task = TruncatedSvd::new(&a, 2);
    let (_, values, _, convergence) = block_on(scheduler.submit(task.clone().max_iterations(1))).unwrap();
    assert!(!convergence.converged() && convergence.iterations() == 1 && convergence.residuals()[0] > 1e-9);
    assert!((0.99..1.0).contains(&values[0]));
    let error = expect_input_error(scheduler.submit(TruncatedSvd::new(&a, 141)), InputErrorKind::Shape);
    assert_eq!(error.to_string(), "a 140 × 140 matrix has 140 singular values, and 141 were asked for");
    expect_input_error(scheduler.submit(task.clone().rtol(f64::NAN)), InputErrorKind::Invalid);
    expect_input_error(scheduler.submit(task.max_iterations(0)), InputErrorKind::Invalid);
}
