//! Batches of small matrices: backward errors, statuses, and division among devices.

use clotilla::batches::MatrixStatus::{self, NotFinite, NotPositiveDefinite, Overflow, Singular};
use clotilla::batches::{CholeskyBatch, DeterminantBatch, InverseBatch, LuBatch, SolveBatch, Statuses};
use clotilla::{Batch, InputErrorKind, Layout, Matrix, Scheduler, Task};
use clotilla_tests::{Drivers, device_ids, start};
use futures::executor::block_on;

use crate::hard::*;
use crate::support::*;

#[derive(Clone, Copy)]
struct On<'a>(&'a Scheduler, &'a str);

impl On<'_> {
    fn run<T: Task>(self, task: T) -> T::Output {
        block_on(self.0.submit(task).device(self.1)).unwrap()
    }
}

/// A batch of `matrices`, each times its scale.
fn batch<T: Number>(matrices: &[Plain], scales: &[f64], layout: Layout) -> Batch<T> {
    let typed = matrices
        .iter()
        .zip(scales.iter().cycle())
        .map(|(a, &scale)| a.typed::<T>(layout, scale).values().to_vec());
    Batch::new(
        matrices.len(),
        matrices[0].rows,
        matrices[0].columns,
        layout,
        typed.collect::<Vec<_>>().concat(),
    )
    .unwrap()
}

/// Matrix number `index` of `values`.
fn nth<T: Number>(values: &[T], index: usize, [rows, columns]: [usize; 2], layout: Layout) -> Plain {
    let values = &values[index * rows * columns..][..rows * columns];
    Plain::of(&Matrix::new(rows, columns, layout, values).unwrap(), 1.0)
}

fn failures(statuses: &Statuses) -> Vec<(usize, MatrixStatus)> {
    statuses.failures().collect()
}

fn check_lu<T: Number>(on: On<'_>, order: usize, count: usize) {
    let (layout, scales, square) = (LAYOUTS[order % 2], scales::<T>(), [order; 2]);
    let spectrum = |index| if index % 3 == 0 { Spectrum::Graded(T::EPSILON.sqrt()) } else { Spectrum::Even };
    let shifted = |index: usize| {
        let a = Plain::with_singular_values(order, order, &spectrum(index).values(order));
        Plain::new(order, order, |row, column| a.get((row + index) % order, column))
    };
    let matrices = Vec::from_iter((0..count).map(shifted));
    let (factors, statuses) = on.run(LuBatch::new(batch::<T>(&matrices, &scales, layout)));
    assert_eq!(
        (factors.count(), factors.rows(), statuses.len(), failures(&statuses)),
        (count, order, count, vec![])
    );
    let (values, pivots) = (
        block_on(on.0.download(factors.values())).unwrap(),
        block_on(on.0.download(factors.pivots())).unwrap(),
    );
    for (index, a) in matrices.iter().enumerate() {
        let (both, scale) = (nth(&values, index, square, Layout::RowMajor), scales[index % 3]);
        let l = Plain::new(order, order, |row, column| {
            if row > column { both.get(row, column) } else { (row == column).into() }
        });
        let u = Plain::new(
            order,
            order,
            |row, column| if row > column { 0.0 } else { both.get(row, column) / scale },
        );
        let permuted =
            Plain::new(order, order, |row, column| a.get(pivots[index * order + row] as usize, column));
        l.times(&u).minus(&permuted).assert_small::<T>(order, a.norm(), (on.1, order, index));
        assert!(l.values.iter().all(|multiplier| multiplier.abs() < 1.001));
    }
    for columns in [1, 3] {
        let sides = Vec::from_iter(
            (0..count).map(|index| matrices[index].times(&Plain::random(index, order, columns))),
        );
        let (a, b) =
            (batch::<T>(&matrices, &scales, layout), batch::<T>(&sides, &scales, LAYOUTS[order / 2 % 2]));
        for (x, statuses) in [on.run(SolveBatch::new(a, b.clone())), on.run(factors.solve(b))] {
            assert_eq!((x.len(), failures(&statuses)), (count * order * columns, vec![]));
            for (index, (a, b)) in matrices.iter().zip(&sides).enumerate() {
                let x = nth(&x, index, [order, columns], LAYOUTS[order / 2 % 2]);
                a.assert_solved_by::<T>(&x, b, (on.1, order, columns, index));
            }
        }
    }
    let (inverses, statuses) = on.run(InverseBatch::new(batch::<T>(&matrices, &[1.0], layout)));
    statuses.check().unwrap();
    for (index, a) in matrices.iter().enumerate().take(3) {
        a.assert_solved_by::<T>(
            &nth(&inverses, index, square, layout),
            &Plain::identity(order),
            (on.1, order, index),
        );
    }
}

fn check_cholesky<T: Number>(on: On<'_>, order: usize, count: usize) {
    let (eigenvalues, square) = (Spectrum::Even.values(order), [order; 2]);
    let a = Plain::diagonal(order, order, &eigenvalues).rotated();
    let given = batch::<T>(&vec![a.lower_only(); count], &[1.0, 0.5], LAYOUTS[order % 2]);
    let (factors, statuses) = on.run(CholeskyBatch::new(given));
    statuses.check().unwrap();
    let (values, b) = (block_on(on.0.download(factors.values())).unwrap(), Plain::random(0, order, 2));
    let (x, _) = on.run(factors.solve(Batch::repeat(b.typed::<T>(Layout::RowMajor, 1.0))));
    let (determinants, _) = on.run(factors.determinants());
    for (index, scale) in (0..count).zip([1.0, 0.5].into_iter().cycle()) {
        let (a, l, case) =
            (a.scaled(scale), nth(&values, index, square, Layout::RowMajor), (on.1, order, index));
        l.times(&l.transposed()).minus(&a).assert_small::<T>(order, a.norm(), case);
        a.assert_solved_by::<T>(&nth(&x, index, [order, 2], Layout::RowMajor), &b, case);
        let expected: f64 = eigenvalues.iter().map(|value| value * scale).product();
        assert!(
            (determinants[index].into() / expected - 1.0).abs() <= THRESHOLD * order as f64 * T::EPSILON,
            "{case:?}"
        );
    }
}

/// Bad matrices of every kind between good ones, which are twice the identity with two rows exchanged.
fn check_statuses<T: Number>(on: On<'_>, order: usize) {
    let good = Plain::new(order, order, |row, column| {
        2.0 * f64::from(column == if row < 2 { 1 - row } else { row })
    });
    let with = |corner: [[f64; 3]; 3]| {
        Plain::new(order, order, |row, column| {
            if row.max(column) < 3 { corner[row][column] } else { (row == column).into() }
        })
    };
    let huge = 48.0 * scales::<T>()[1];
    let matrices = [
        good.clone(),
        with([[0.1, 0.2, 0.3], [0.4, 0.5, 0.6], [0.7, 0.8, 0.9]]),
        with([[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, f64::NAN, 1.0]]),
        good.scaled(0.0),
        with([[huge, -huge, 0.0], [huge, huge, 0.0], [0.0, 0.0, 1.0]]),
        good.clone(),
    ];
    let (a, expected) = (
        batch::<T>(&matrices, &[1.0], Layout::RowMajor),
        [(1, Singular), (2, NotFinite), (3, Singular), (4, Overflow)],
    );
    let mut sides = vec![Plain::new(order, 1, |_, _| 6.0); 6];
    sides[0].values[1] = f64::INFINITY;
    let (b, factors) = (batch::<T>(&sides, &[1.0], Layout::RowMajor), on.run(LuBatch::new(a.clone())).0);
    for (x, statuses) in [on.run(SolveBatch::new(a.clone(), b.clone())), on.run(factors.solve(b))] {
        assert_eq!(failures(&statuses), [&[(0, NotFinite)], &expected[..]].concat(), "{order} on {}", on.1);
        assert!(
            to_f64(&x[..5 * order]).iter().all(|x| x.is_nan()) && to_f64(&x[5 * order..]) == vec![3.0; order]
        );
    }
    let (determinants, statuses) = on.run(DeterminantBatch::new(a.clone()));
    let negative = -2_f64.powi(order as i32);
    assert_eq!(
        format!("{:?}", to_f64(&determinants)),
        format!("{:?}", [negative, 0.0, f64::NAN, 0.0, f64::NAN, negative])
    );
    assert_eq!(failures(&statuses), expected);
    let error = statuses.check().unwrap_err();
    assert_eq!(
        (error.kind(), &*error.to_string()),
        (InputErrorKind::Singular, "matrix 1 of the batch is singular (4 of 6 failed)")
    );
    let (_, statuses) = on.run(CholeskyBatch::new(a));
    let indefinite = NotPositiveDefinite;
    assert!(
        statuses.iter().eq([indefinite, indefinite, NotFinite, indefinite, indefinite, indefinite]),
        "{statuses:?}"
    );
}

/// Matrices that are singular but for rounding, between ones that are only ill-conditioned.
fn check_rounding<T: Number>(on: On<'_>, order: usize, count: usize) {
    let graded =
        Plain::with_singular_values(order, order, &Spectrum::Graded(10.0 * T::EPSILON).values(order));
    let singular =
        |seed| Plain::random(seed, order, order - 1).times(&Plain::random(seed + count, order - 1, order));
    let matrices =
        Vec::from_iter((0..count).map(|index| if index == 1 { graded.clone() } else { singular(index) }));
    let (a, b) = (
        batch::<T>(&matrices, &[1.0], Layout::RowMajor),
        Plain::random(0, order, 1).typed::<T>(Layout::RowMajor, 1.0),
    );
    for statuses in [on.run(LuBatch::new(a.clone())).1, on.run(SolveBatch::new(a, Batch::repeat(b))).1] {
        let expected = (0..count).map(|index| if index == 1 { MatrixStatus::Ok } else { Singular });
        assert!(statuses.iter().eq(expected), "{order} on {}: {statuses:?}", on.1);
    }
}

#[test]
fn every_device_factorises_solves_and_inverts() {
    Drivers::Real.run(|| {
        let scheduler = start(&[]);
        for device in device_ids(&scheduler) {
            let on = On(&scheduler, &device);
            // A GPU builds programs for each order up to 32.
            let orders = if device.starts_with("gpu") {
                &[0, 1, 6, 13, 32, 33, 130][..]
            } else {
                &[0, 1, 2, 6, 13, 33]
            };
            for &order in orders {
                let count = if order < 10 { 67 } else { 3 };
                check_lu::<f64>(on, order, count);
                check_cholesky::<f64>(on, order, count);
            }
            [6, 33].into_iter().for_each(|order| check_statuses::<f64>(on, order));
            check_rounding::<f64>(on, 6, 200);
            check_rounding::<f64>(on, 33, 3);
            if device != "cpu:0" {
                check_rounding::<f32>(on, 7, 200);
                check_lu::<f32>(on, 7, 67);
                check_cholesky::<f32>(on, 7, 67);
                check_statuses::<f32>(on, 7);
            }
        }
    });
}

#[test]
fn the_kernels_are_clean() {
    // A matrix is in registers only if a group has a work-item for each of its rows.
    for (group, order) in [(16, 5), (4, 5)] {
        Drivers::Oclgrind(group).run(|| {
            let scheduler = start(&[]);
            let device = device_ids(&scheduler).into_iter().find(|id| id != "host").unwrap();
            check_lu::<f32>(On(&scheduler, &device), order, 4);
            check_cholesky::<f32>(On(&scheduler, &device), order, 4);
            check_statuses::<f32>(On(&scheduler, &device), order);
            check_rounding::<f32>(On(&scheduler, &device), order, 4);
        });
    }
}

#[test]
fn a_determinant_overflows_only_if_its_value_does() {
    let diagonals = [[1e200, 1e200, 1e-300], [1e-200, 1e-200, -1e300], [1e200, 1e200, 1.0]];
    let a = batch::<f64>(&diagonals.map(|values| Plain::diagonal(3, 3, &values)), &[1.0], Layout::RowMajor);
    let (determinants, statuses) = On(&start(&["host"]), "host").run(DeterminantBatch::new(a));
    assert!((determinants[0] / 1e100 - 1.0).abs() < 1e-15 && (determinants[1] / -1e-100 - 1.0).abs() < 1e-15);
    assert_eq!(failures(&statuses), [(2, Overflow)]);
}

#[test]
fn a_batch_is_divided_to_fit_a_device_and_can_be_deferred() {
    Drivers::Real.run(|| {
        let (scheduler, count) = (scheduler_with_memory(1 << 20), 50_001);
        let a = Batch::new(
            count,
            2,
            2,
            Layout::RowMajor,
            vector::<f64>(4 * count, |at| [0.0, 1.0, (at / 4) as f64, 0.0][at % 4]),
        )
        .unwrap();
        let b = Batch::repeat(Matrix::from_row_major(2, 1, [2.0, 1.0]).unwrap());
        for device in device_ids(&scheduler) {
            let (x, statuses) = On(&scheduler, &device).run(SolveBatch::new(a.clone(), b.clone()));
            assert_eq!((statuses.len(), failures(&statuses)), (count, vec![(0, Singular)]));
            assert!((1..count).all(|index| x[2 * index..][..2] == [1.0 / index as f64, 2.0]), "{device}");

            let graph = scheduler.defer_with().device(&device);
            let few =
                Batch::new(2, 2, 2, Layout::RowMajor, [0.0, 2.0, 4.0, 0.0, 1.0, 1.0, 1.0, 1.0]).unwrap();
            let (factors, _) = graph.defer(LuBatch::new(few)).unwrap();
            let (x, statuses) = graph.defer(factors.solve(b.clone()).keep()).unwrap();
            assert_eq!(failures(&block_on(scheduler.wait(&statuses)).unwrap()), [(1, Singular)]);
            assert_eq!(block_on(scheduler.download(&x)).unwrap()[..2], [0.25, 1.0]);

            let none = Batch::<f64>::new(0, 2, 2, Layout::RowMajor, []).unwrap();
            let (inverses, statuses) = On(&scheduler, &device).run(InverseBatch::new(none));
            assert!(inverses.is_empty() && statuses.is_empty());
        }
    });
}

#[test]
fn batches_that_do_not_fit_are_named() {
    let scheduler = start(&["host"]);
    let ones = |count, rows, columns| {
        Batch::new(count, rows, columns, Layout::RowMajor, vec![1.0; count * rows * columns]).unwrap()
    };
    for (a, b, kind, cause) in [
        (ones(2, 2, 3), ones(2, 2, 1), InputErrorKind::Shape, "a 2 × 3 matrix is not square"),
        (ones(2, 2, 2), ones(2, 3, 1), InputErrorKind::Shape, "cannot have a right side of 3 rows"),
        (
            ones(2, 2, 2),
            ones(3, 2, 1),
            InputErrorKind::Shape,
            "2 matrices cannot have a batch of 3 right sides",
        ),
        (ones(0, 1025, 1025), ones(0, 1025, 1), InputErrorKind::Limit, "limit of 1024 rows"),
        (ones(0, 2, 2), ones(0, 2, 1 << 22), InputErrorKind::Limit, "limit of 4194304 values"),
        (ones(1 << 40, 0, 0), ones(1 << 40, 0, 0), InputErrorKind::Limit, "limit of 2147483647"),
    ] {
        let error = expect_input_error(scheduler.submit(SolveBatch::new(a, b)), kind).to_string();
        assert!(error.contains(cause), "{error}");
    }
}
