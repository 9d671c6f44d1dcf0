//! QR factorisations and least squares.

use std::time::Duration;

use clotilla::qr::{LeastSquares, LeastSquaresMany, PivotedQr, Qr};
use clotilla::{Config, Error, InputErrorKind, Layout, Matrix, Scheduler};
use clotilla_tests::{Rig, start};
use futures::executor::block_on;

use crate::hard::*;
use crate::support::*;

fn check<T: Number>(scheduler: &Scheduler, [m, n]: [usize; 2], spectrum: Spectrum, scale: f64) {
    let (case, size, layout) = ((m, n, spectrum, scale), m.max(n), LAYOUTS[(m + n) % 2]);
    let values = spectrum.values(m.min(n));
    let a = Plain::with_singular_values(m, n, &values);
    let given = a.typed::<T>(layout, scale);
    let check_factors = |q: &Matrix<T>, r: &Matrix<T>, columns: &[usize]| {
        let (q, r) = (Plain::of(q, 1.0), Plain::of(r, scale));
        q.assert_orthonormal::<T>(case);
        q.times(&r).minus(&Plain::new(m, n, |row, column| a.get(row, columns[column]))).assert_small::<T>(
            size,
            a.norm(),
            case,
        );
        assert!(
            (0..r.rows).all(|row| r.get(row, row) >= 0.0 && (0..row).all(|column| r.get(row, column) == 0.0))
        );
        Vec::from_iter((0..r.rows).map(|row| r.get(row, row)))
    };
    let (q, r) = block_on(scheduler.submit(Qr::new(&given))).unwrap();
    check_factors(&q, &r, &Vec::from_iter(0..n));
    let (q, r, pivoting) = block_on(scheduler.submit(PivotedQr::new(&given))).unwrap();
    let diagonal = check_factors(&q, &r, pivoting.columns());
    assert!(diagonal.windows(2).all(|pair| pair[1] <= 1.001 * pair[0] + T::EPSILON), "{case:?}");
    if matches!(spectrum, Spectrum::Graded(_)) {
        return;
    }

    // The solution is `A⁺·b`, and `A⁺` has the transposed factors of `A` with the reciprocal values.
    let reciprocals = Vec::from_iter(values.iter().map(|&value| if value > 0.0 { 1.0 / value } else { 0.0 }));
    let (b, rank) = (Plain::random(0, m, 2), values.iter().filter(|&&value| value > 0.0).count());
    let expected = Plain::with_singular_values(m, n, &reciprocals).transposed().times(&b);
    let (x, report) =
        block_on(scheduler.submit(LeastSquaresMany::new(&given, b.typed::<T>(layout, scale)))).unwrap();
    assert_eq!((pivoting.rank(), report.rank(), x.layout()), (rank, rank, layout), "{case:?}");
    Plain::of(&x, 1.0).minus(&expected).assert_small::<T>(size, b.norm(), case);
    let residuals = b.minus(&a.times(&expected));
    let norms = Plain::new(1, 2, |_, side| (0..m).map(|row| residuals.get(row, side)).fold(0.0, f64::hypot));
    row_of(report.residual_norms(), scale).minus(&norms).assert_small::<T>(size, b.norm(), case);
}

fn check_all<T: Number>(scheduler: &Scheduler) {
    let shapes = [[0, 3], [3, 0], [1, 1], [1, 5], [5, 1], [2, 2], [33, 33], [71, 37], [37, 71], [67, 66]];
    for (index, shape) in shapes.into_iter().enumerate() {
        for (offset, spectrum) in Spectrum::all::<T>().into_iter().enumerate() {
            check::<T>(scheduler, shape, spectrum, scales::<T>()[(index + offset) % 3]);
        }
    }
}

#[test]
fn hard_matrices_are_factorised_and_their_rank_is_found() {
    let scheduler = start(&["host"]);
    check_all::<f32>(&scheduler);
    check_all::<f64>(&scheduler);
}

#[test]
fn the_rank_follows_the_tolerance_and_results_can_be_deferred() {
    let scheduler = start(&["host"]);
    let a =
        block_on(scheduler.upload(Plain::diagonal(3, 2, &[2.0, 1e-8]).typed::<f64>(Layout::RowMajor, 1.0)))
            .unwrap();
    for (tolerance, rank, expected) in [(0.0, 2, [2.0, 1e8]), (1e-6, 1, [2.0, 0.0])] {
        let task = LeastSquares::new(&a, [4.0, 1.0, 3.0]).rank_tolerance(tolerance);
        let (x, report) = scheduler.defer(task.keep()).unwrap();
        assert_eq!(block_on(scheduler.download(&x)).unwrap(), expected);
        assert_eq!(block_on(scheduler.wait(&report)).unwrap().rank(), rank);
    }
    let (q, r) = scheduler.defer(Qr::new(&a).keep()).unwrap();
    assert_eq!([q.rows(), q.columns(), r.rows(), r.columns()], [3, 2, 2, 2]);
    assert_eq!(row_major_values(&block_on(scheduler.download(&r)).unwrap()), [2.0, 0.0, 0.0, 1e-8]);
    let zeros = Matrix::from_row_major(2, 2, [0.0; 4]).unwrap();
    let (x, report) = block_on(scheduler.submit(LeastSquares::new(zeros, [3.0, 4.0]))).unwrap();
    assert!(x == [0.0; 2] && report.rank() == 0 && report.residual_norms() == [5.0]);
}

#[test]
fn bad_operands_are_named() {
    let scheduler = start(&["host"]);
    let column = |values: [f64; 2]| Matrix::from_column_major(2, 1, values).unwrap();
    let task = |a, b: &[f64]| LeastSquares::new(column(a), b);
    for (task, kind, cause) in [
        (task([1.0; 2], &[1.0]), InputErrorKind::Shape, "a 2 × 1 matrix cannot have a right side of 1 rows"),
        (
            task([1.0, f64::NAN], &[1.0; 2]),
            InputErrorKind::NotFinite,
            "the matrix is not finite: it has NaN in row 1, column 0",
        ),
        (
            task([1.0; 2], &[1.0, f64::INFINITY]),
            InputErrorKind::NotFinite,
            "the right side is not finite: it has inf in row 1",
        ),
        (task([1e-300; 2], &[1e300; 2]), InputErrorKind::NotFinite, "the result overflows f64"),
        (
            task([1.0; 2], &[1.0; 2]).rank_tolerance(f64::NAN),
            InputErrorKind::Invalid,
            "the rank tolerance is NaN",
        ),
    ] {
        let error = expect_input_error(scheduler.submit(task), kind).to_string();
        assert!(error.contains(cause), "{error}");
    }
    let endless = Matrix::<f32>::from_row_major(0, 1 << 40, []).unwrap();
    expect_input_error(scheduler.submit(PivotedQr::new(endless)), InputErrorKind::Limit);
}

#[test]
fn a_long_factorisation_is_cancelled() {
    let rig = Rig::new(Config::default().devices(["host"]));
    let column = Plain::random(0, 1, 4001).values;
    let a = Matrix::from_column_major(2000, 2000, column.repeat(1000).split_off(1000)).unwrap();
    let outcome = block_on(rig.scheduler.submit(PivotedQr::new(a)).timeout(Duration::from_millis(20)));
    assert!(matches!(outcome, Err(Error::Timeout { .. })));
    rig.until_empty();
}
