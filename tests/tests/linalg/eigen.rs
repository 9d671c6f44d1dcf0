//! All eigenvalues and all singular values of dense matrices.

use std::f64::consts::TAU;

use clotilla::eigen::{Eigenvalues, SingularValues, Svd, SymmetricEigen, SymmetricEigenvalues};
use clotilla::{Gemm, InputErrorKind, Layout, Matrix, Scheduler};
use clotilla_tests::start;
use futures::executor::block_on;

use crate::hard::*;
use crate::support::*;

/// Runs `check` with each size, spectrum and scale in turn, but only once with a large size.
fn for_hard_cases<T: Number, Size: Copy>(sizes: &[Size], large: Size, check: impl Fn(Size, Spectrum, f64)) {
    for (index, &size) in sizes.iter().enumerate() {
        for (offset, spectrum) in Spectrum::all::<T>().into_iter().enumerate() {
            check(size, spectrum, scales::<T>()[(index + offset) % 3]);
        }
    }
    if size_of::<T>() == 8 {
        check(large, Spectrum::Clustered(T::EPSILON), 1.0);
    }
}

fn symmetric<T: Number>(scheduler: &Scheduler) {
    for_hard_cases::<T, _>(&[0, 1, 2, 3, 17, 41], 131, |order, spectrum, scale| {
        let (case, mut expected) = ((order, spectrum, scale), spectrum.values(order));
        expected.iter_mut().step_by(3).for_each(|value| *value = -*value);
        expected.sort_by(f64::total_cmp);
        let a = Plain::diagonal(order, order, &expected).rotated();
        let given = a.lower_only().typed::<T>(LAYOUTS[order % 2], scale);
        let (values, vectors) = block_on(scheduler.submit(SymmetricEigen::new(&given))).unwrap();
        for values in [&values, &block_on(scheduler.submit(SymmetricEigenvalues::new(&given))).unwrap()] {
            row_of(values, scale).minus(&row_of(&expected, 1.0)).assert_small::<T>(order, 1.0, case);
        }
        let (vectors, values) =
            (Plain::of(&vectors, 1.0), Plain::diagonal(order, order, &row_of(&values, scale).values));
        vectors.assert_orthonormal::<T>(case);
        a.times(&vectors).minus(&vectors.times(&values)).assert_small::<T>(order, a.norm(), case);
    });
}

fn singular<T: Number>(scheduler: &Scheduler) {
    let shapes = [[0, 2], [2, 0], [1, 1], [1, 4], [4, 1], [2, 2], [19, 19], [67, 21], [21, 33]];
    for_hard_cases::<T, _>(&shapes, [133, 131], |[m, n], spectrum, scale| {
        let (case, expected) = ((m, n, spectrum, scale), spectrum.values(m.min(n)));
        let a = Plain::with_singular_values(m, n, &expected);
        let given = a.typed::<T>(LAYOUTS[n % 2], scale);
        let (u, values, v) = block_on(scheduler.submit(Svd::new(&given))).unwrap();
        for values in [&values, &block_on(scheduler.submit(SingularValues::new(&given))).unwrap()] {
            row_of(values, scale).minus(&row_of(&expected, 1.0)).assert_small::<T>(m.max(n), 1.0, case);
            assert!(values.is_sorted_by(|a, b| a >= b) && values.iter().all(|&value| value.into() >= 0.0));
        }
        let (u, v) = (Plain::of(&u, 1.0), Plain::of(&v, 1.0));
        [&u, &v].iter().for_each(|vectors| vectors.assert_orthonormal::<T>(case));
        let values = Plain::diagonal(u.columns, u.columns, &row_of(&values, scale).values);
        u.times(&values).times(&v.transposed()).minus(&a).assert_small::<T>(m.max(n), a.norm(), case);
    });
}

/// Asserts that the eigenvalues of `a` are `expected`, which are as well conditioned as a normal matrix's.
fn assert_eigenvalues<T: Number>(
    scheduler: &Scheduler,
    a: &Plain,
    scale: f64,
    mut expected: Vec<(f64, f64)>,
) {
    let (real, imaginary) =
        block_on(scheduler.submit(Eigenvalues::new(a.typed::<T>(LAYOUTS[a.rows % 2], scale)))).unwrap();
    assert!(real.is_sorted() && real.len() == a.rows);
    for (re, im) in row_of(&real, scale).values.into_iter().zip(row_of(&imaginary, scale).values) {
        let distance = |&(x, y): &(f64, f64)| (re - x).hypot(im - y);
        expected.sort_by(|a, b| distance(b).total_cmp(&distance(a)));
        let error = distance(&expected.pop().unwrap());
        assert!(
            error <= THRESHOLD * a.rows as f64 * T::EPSILON,
            "{error} at {re} + {im}i, order {}, scale {scale}",
            a.rows
        );
    }
}

fn general<T: Number>(scheduler: &Scheduler) {
    for_hard_cases::<T, _>(&[0, 1, 2, 3, 17, 40], 91, |order, spectrum, scale| {
        // Blocks of 2 × 2 that turn by 1 radian, and a last real eigenvalue if the order is odd.
        let (sizes, (sin, cos)) = (spectrum.values(order), 1_f64.sin_cos());
        let eigenvalue = |at: usize| {
            let size = sizes[at / 2 * 2];
            if at ^ 1 == order { (size, 0.0) } else { (size * cos, size * [sin, -sin][at % 2]) }
        };
        let blocks = Plain::new(order, order, |row, column| match row ^ column {
            0 => eigenvalue(row).0,
            1 => eigenvalue(row).1,
            _ => 0.0,
        });
        assert_eigenvalues::<T>(scheduler, &blocks.rotated(), scale, (0..order).map(eigenvalue).collect());
    });
    // A cyclic shift defeats the usual shifts of the QR algorithm. Unlike units need balancing.
    for order in [2, 3, 4, 8, 21, 80] {
        let roots = Vec::from_iter(
            (0..order).map(|at| (TAU * at as f64 / order as f64).sin_cos()).map(|(im, re)| (re, im)),
        );
        let shift = Plain::new(order, order, |row, column| f64::from(row == (column + 1) % order));
        assert_eigenvalues::<T>(scheduler, &shift, 1.0, roots.clone());
        let (dense, unit) = (shift.rotated(), |at| 1e3_f64.powf(hashed_integer(0, at, 0)));
        let in_units =
            Plain::new(order, order, |row, column| dense.get(row, column) * unit(row) / unit(column));
        if order > 4 {
            assert_eigenvalues::<T>(scheduler, &in_units, 1.0, roots);
        }
    }
}

#[test]
fn a_symmetric_matrix_has_orthonormal_eigenvectors() {
    let scheduler = start(&["host"]);
    symmetric::<f32>(&scheduler);
    symmetric::<f64>(&scheduler);
}

#[test]
fn any_matrix_has_an_svd() {
    let scheduler = start(&["host"]);
    singular::<f32>(&scheduler);
    singular::<f64>(&scheduler);
}

#[test]
fn any_square_matrix_has_eigenvalues() {
    let scheduler = start(&["host"]);
    general::<f32>(&scheduler);
    general::<f64>(&scheduler);
}

#[test]
fn a_decomposition_can_be_deferred() {
    let scheduler = start(&["host"]);
    let column = Matrix::from_row_major(2, 1, [3.0_f64, 4.0]).unwrap();
    let outer = scheduler.defer(Gemm::new(&column, column.transposed()).keep()).unwrap();
    let (values, vectors) = scheduler.defer(SymmetricEigen::new(&outer).keep()).unwrap();
    assert_eq!([values.len(), vectors.rows(), vectors.columns()], [2; 3]);
    assert!((block_on(scheduler.download(&values)).unwrap()[1] - 25.0).abs() < 1e-13);
    assert!((block_on(scheduler.download(&vectors)).unwrap().get(1, 1).unwrap().abs() - 0.8).abs() < 1e-15);
}

#[test]
fn bad_matrices_are_named() {
    let scheduler = start(&["host"]);
    let wide = Matrix::from_row_major(1, 2, [1.0, f32::NAN]).unwrap();
    let error = expect_input_error(scheduler.submit(SymmetricEigen::new(&wide)), InputErrorKind::Shape);
    assert_eq!(error.to_string(), "a 1 × 2 matrix is not square");
    expect_input_error(scheduler.submit(Eigenvalues::new(&wide)), InputErrorKind::Shape);
    let error = expect_input_error(scheduler.submit(Svd::new(&wide)), InputErrorKind::NotFinite);
    assert_eq!(error.to_string(), "the matrix is not finite: it has NaN in row 0, column 1");
    let huge = Matrix::new(2, 2, Layout::RowMajor, [f32::MAX; 4]).unwrap();
    let error = expect_input_error(scheduler.submit(Eigenvalues::new(huge)), InputErrorKind::NotFinite);
    assert_eq!(error.to_string(), "the result overflows f32");
}
