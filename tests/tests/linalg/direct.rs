//! LU, Cholesky and triangular factorisations, and solves with their factors.

use clotilla::{Cholesky, Error, Factors, InputErrorKind, Layout, Lu, Matrix, Scheduler, Triangular};
use clotilla_tests::{Drivers, start};
use futures::executor::block_on;
use proptest::prelude::*;

use crate::support::*;

#[derive(Clone, Copy, Debug)]
enum Method {
    Lu,
    Cholesky,
    Triangular { lower: bool, unit: bool },
}

const METHODS: [Method; 6] = [
    Method::Lu,
    Method::Cholesky,
    Method::Triangular { lower: true, unit: false },
    Method::Triangular { lower: true, unit: true },
    Method::Triangular { lower: false, unit: false },
    Method::Triangular { lower: false, unit: true },
];

#[derive(Clone, Copy, Debug)]
struct Case {
    method: Method,
    order: usize,
    right_sides: usize,
    /// The layouts of the matrix and of the right sides.
    layouts: [Layout; 2],
    transposed: bool,
    resident: bool,
}

impl Case {
    /// An entry of a well-conditioned matrix, and whether the method may read it.
    fn entry(&self, row: usize, column: usize) -> (f64, bool) {
        let small = |row, column| hashed_integer(0, row, column) / (16.0 * (self.order as f64).sqrt());
        match self.method {
            // The large entries are off the diagonal, and every third diagonal entry is 0, so LU must pivot.
            Method::Lu if column == (row * 1009 + 3) % self.order => (-2.0, true),
            Method::Lu => {
                (if row == column && row.is_multiple_of(3) { 0.0 } else { small(row, column) }, true)
            }
            Method::Cholesky if row == column => (2.0, true),
            Method::Cholesky => (small(row.max(column), row.min(column)), row > column),
            Method::Triangular { unit, .. } if row == column => (if unit { 1.0 } else { -1.5 }, !unit),
            Method::Triangular { lower, .. } if lower == (row > column) => (small(row, column), true),
            Method::Triangular { .. } => (0.0, false),
        }
    }

    async fn factors<T: Number>(&self, scheduler: &Scheduler) -> Factors<T> {
        let given =
            matrix(self.order, self.order, self.layouts[0], |row, column| match self.entry(row, column) {
                (entry, true) => entry,
                (_, false) => f64::NAN,
            });
        let given = matrix_operand(scheduler, &given, self.resident).await;
        let factors = match self.method {
            Method::Lu => scheduler.submit(Lu::new(given)).await,
            Method::Cholesky => scheduler.submit(Cholesky::new(given)).await,
            Method::Triangular { lower, unit } => {
                let task = if lower { Triangular::lower(given) } else { Triangular::upper(given) };
                scheduler.submit(if unit { task.unit_diagonal() } else { task }).await
            }
        };
        let factors = factors.unwrap_or_else(|error| panic!("{error}: {self:?}"));
        if self.transposed { factors.transposed() } else { factors }
    }

    /// Makes right sides from known solutions, and checks that solving gives those solutions.
    async fn check<T: Number>(&self, scheduler: &Scheduler, device: &str) {
        let (&Self { order, right_sides, .. }, factors) = (self, self.factors::<T>(scheduler).await);
        let a = matrix::<f64>(
            order,
            order,
            if self.transposed { Layout::ColumnMajor } else { Layout::RowMajor },
            |row, column| self.entry(row, column).0,
        );
        let x = vector(order * right_sides, |at| hashed_integer(1, at / right_sides, at % right_sides));
        let b = product(a.values(), &x, [order, right_sides, order]);
        let b = matrix::<T>(order, right_sides, self.layouts[1], |row, column| b[row * right_sides + column]);
        let task = factors.solve_many(matrix_operand(scheduler, &b, self.resident).await);
        let found = if self.resident {
            scheduler.download(&scheduler.submit(task.keep()).device(device).await.unwrap()).await
        } else {
            scheduler.submit(task).device(device).await
        };
        let found = found.unwrap();
        assert_eq!((found.rows(), found.columns(), found.layout()), (order, right_sides, self.layouts[1]));
        let is_near = |(found, x): (&f64, &f64)| (found - x).abs() < 200.0 * T::EPSILON;
        assert!(
            row_major_values(&found).iter().zip(&x).all(is_near),
            "{self:?} in {} on {device}",
            T::PRECISION
        );
        if right_sides > 0 {
            let first = vector::<T>(order, |row| b.get(row, 0).unwrap().into());
            let found = to_f64(&scheduler.submit(factors.solve(first)).device(device).await.unwrap());
            assert!(
                found.len() == order && found.iter().zip(x.iter().step_by(right_sides)).all(is_near),
                "{self:?} on {device}"
            );
        }
    }
}

fn case(method: Method, order: usize, right_sides: usize, layout: Layout) -> Case {
    Case { method, order, right_sides, layouts: [layout; 2], transposed: false, resident: false }
}

fn square<const N: usize>(rows: [[f64; N]; N]) -> Matrix<f64> {
    Matrix::from_row_major(N, N, rows.as_flattened()).unwrap()
}

#[test]
fn any_system_is_solved_on_every_device() {
    Drivers::Real.run(|| {
        let scheduler = start(&[]);
        let order = prop::sample::select(vec![0, 1, 2, 3, 17, 63, 64, 65, 127, 128, 129, 199]);
        let (method, right_sides) = (
            prop::sample::select([&METHODS[..], &[Method::Lu; 2]].concat()),
            prop::sample::select(vec![0, 1, 2, 7, 33]),
        );
        let cases = (method, order, right_sides, [layout(), layout()], any::<[bool; 2]>()).prop_map(
            |(method, order, right_sides, layouts, [transposed, resident])| Case {
                method,
                order,
                right_sides,
                layouts,
                transposed,
                resident,
            },
        );
        let check = async |case: &Case, device: &str| {
            futures::join!(case.check::<f32>(&scheduler, device), case.check::<f64>(&scheduler, device));
        };
        check_random_cases(&scheduler, 8, cases, check);
        // Orders just below and above one panel of 512 columns, and of several panels.
        let large =
            [(Method::Lu, 513), (Method::Cholesky, 511), (Method::Lu, 1031), (Method::Cholesky, 1031)];
        let large = large.map(|(method, order)| case(method, order, 1, Layout::RowMajor));
        on_every_device(&scheduler, &large, async |case, device| case.check::<f64>(&scheduler, device).await);
    });
}

#[test]
fn the_kernels_are_clean_under_any_group_limit() {
    for (group, order) in [(1024, 67), (7, 19), (1, 5)] {
        Drivers::Oclgrind(group).run(|| {
            let (scheduler, lu) = (start(&[]), case(Method::Lu, order, 2, Layout::RowMajor));
            let cases = [lu, Case { transposed: true, ..lu }, case(METHODS[5], 3, 17, Layout::ColumnMajor)];
            on_every_device(&scheduler, &cases, async |case, device| {
                case.check::<f32>(&scheduler, device).await
            });
        });
    }
}

#[test]
fn a_zero_on_the_diagonal_is_pivoted_away() {
    let scheduler = start(&["host"]);
    let factors = block_on(scheduler.submit(Lu::new(square([[0.0, 1.0], [1.0, 0.0]])))).unwrap();
    assert_eq!(block_on(scheduler.submit(factors.solve([2.0, 3.0]))).unwrap(), [3.0, 2.0]);
}

#[test]
fn a_singular_matrix_is_refused_even_when_rounding_hides_it() {
    let scheduler = start(&["host"]);
    let message =
        |matrix| expect_input_error(scheduler.submit(Lu::new(matrix)), InputErrorKind::Singular).to_string();
    assert_eq!(message(square([[1.0, 2.0], [2.0, 4.0]])), "the matrix is singular: column 1 has no pivot");
    message(square([[0.0]]));
    message(square([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0], [7.0, 8.0, 9.0]]));
    message(square([[0.1, 0.2, 0.3], [0.4, 0.5, 0.6], [0.7, 0.8, 0.9]]));
    for (order, seed) in [5, 20, 60, 150].into_iter().flat_map(|order| (0..8).map(move |seed| (order, seed)))
    {
        let entry = |row, column| hashed_integer(seed, row, column);
        let dependent =
            |row, column| if row == seed % order { entry(order, column) } else { entry(row, column) };
        let dependent = |row, column| {
            if row == (seed + 1) % order {
                3.0 * entry(order, column) - dependent((seed + 2) % order, column)
            } else {
                dependent(row, column)
            }
        };
        message(matrix(order, order, Layout::RowMajor, dependent));
        expect_input_error(
            scheduler.submit(Lu::new(matrix::<f32>(order, order, Layout::RowMajor, dependent))),
            InputErrorKind::Singular,
        );
    }

    // The Laplacian of a ring has no boundary condition, so constant vectors are in its null space.
    for order in [3, 7, 50] {
        let ring = matrix::<f64>(order, order, Layout::RowMajor, |row, column| {
            match (row + order - column) % order {
                0 => 0.6,
                gap => -0.3 * f64::from(gap == 1 || gap == order - 1),
            }
        });
        let Err(Error::Input(error)) = block_on(scheduler.submit(Cholesky::new(ring))) else {
            panic!("{order} was accepted")
        };
        assert!(matches!(error.kind(), InputErrorKind::Singular | InputErrorKind::NotPositiveDefinite));
    }
    let error = expect_input_error(
        scheduler.submit(Triangular::upper(square([[1.0, 2.0], [3.0, 0.0]]))),
        InputErrorKind::Singular,
    );
    assert_eq!(error.to_string(), "the matrix is singular: the diagonal is 0 in row 1");
}

#[test]
fn a_badly_scaled_or_ill_conditioned_matrix_is_not_called_singular() {
    let scheduler = start(&["host"]);
    let hilbert = matrix(9, 9, Layout::RowMajor, |row, column| 1.0 / (row + column + 1) as f64);
    let systems = [
        (hilbert.clone(), vec![1.0; 9], 1e-3),
        (square([[1e150, 2e150], [3e-150, 1e-150]]), vec![1.0; 2], 1e-14),
        (square([[1.0, 1e30], [0.0, 1.0]]), vec![1e30, 1.0], 1e-14),
        (square([[1e-300, 0.0], [0.0, 1.0]]), vec![1.0; 2], 1e-14),
    ];
    for (a, known, tolerance) in systems {
        let b = product(&row_major_values(&a), &known, [a.rows(), 1, a.rows()]);
        let x =
            block_on(scheduler.submit(block_on(scheduler.submit(Lu::new(&a))).unwrap().solve(b))).unwrap();
        assert!(x.iter().zip(known).all(|(x, known)| (x / known - 1.0).abs() < tolerance), "{x:?} for {a:?}");
    }
    assert_eq!(block_on(scheduler.submit(Cholesky::new(hilbert))).unwrap().rows(), 9);
}

#[test]
fn other_bad_matrices_are_named() {
    let scheduler = start(&["host"]);
    let with_nan = square([[1.0, f64::NAN], [0.0, 1.0]]);
    for (a, place) in [(with_nan.clone(), "row 0, column 1"), (with_nan.transposed(), "row 1, column 0")] {
        let error = expect_input_error(scheduler.submit(Lu::new(a)), InputErrorKind::NotFinite);
        assert_eq!(error.to_string(), format!("the matrix is not finite: it has NaN in {place}"));
    }
    expect_input_error(scheduler.submit(Triangular::upper(&with_nan)), InputErrorKind::NotFinite);
    expect_input_error(scheduler.submit(Cholesky::new(square([[f64::INFINITY]]))), InputErrorKind::NotFinite);
    let error = expect_input_error(
        scheduler.submit(Lu::new(square([[1e308, -1e308], [1e308, 1e308]]))),
        InputErrorKind::NotFinite,
    );
    assert_eq!(error.to_string(), "the matrix's factors overflow f64 in column 1");
    let indefinite = matrix::<f64>(600, 600, Layout::RowMajor, |row, column| {
        f64::from(row == column) * (549.5 - row as f64)
    });
    let error =
        expect_input_error(scheduler.submit(Cholesky::new(indefinite)), InputErrorKind::NotPositiveDefinite);
    assert_eq!(error.to_string(), "the matrix is not positive definite: the pivot of row 550 is not above 0");

    let error = expect_input_error(
        scheduler.submit(Lu::new(Matrix::from_row_major(1, 2, [1.0; 2]).unwrap())),
        InputErrorKind::Shape,
    );
    assert_eq!(error.to_string(), "a 1 × 2 matrix is not square");
    let factors = block_on(scheduler.submit(Lu::new(square([[1.0]])))).unwrap();
    let error = expect_input_error(scheduler.submit(factors.solve([1.0; 2])), InputErrorKind::Shape);
    assert_eq!(error.to_string(), "a 1 × 1 matrix cannot have a right side of 2 rows");
    expect_input_error(start(&["host"]).submit(factors.solve([1.0])), InputErrorKind::Foreign);
}

#[test]
fn a_triangle_says_that_it_needs_the_host() {
    Drivers::Real.run(|| {
        let error = block_on(start(&["cpu", "gpu"]).submit(Triangular::lower(square([[1.0]])))).unwrap_err();
        assert!(error.to_string().contains("on the host device alone"), "{error}");
    });
}
