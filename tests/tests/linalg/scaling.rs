//! Direct solves with matrices whose rows and columns differ greatly in scale.

use clotilla::{Cholesky, Error, Factors, InputErrorKind, Layout, Lu, Matrix, Scheduler, Triangular};
use clotilla_tests::start;
use futures::executor::block_on;

use crate::support::*;

/// A matrix, as the function from a row and a column to its entry there.
type Entry<'a> = &'a dyn Fn(usize, usize) -> f64;

/// The matrix `diag(rows)·B·diag(columns)`, whose scales should not matter to a solve.
struct Scaled<'a> {
    entry: Entry<'a>,
    rows: Vec<f64>,
    columns: Vec<f64>,
}

/// Scales from `10⁻ᵉ` to `10ᵉ`: rising for `pattern` 0, falling for 1, and otherwise scattered.
fn scales(order: usize, exponent: f64, pattern: usize) -> Vec<f64> {
    let rising = |index: usize| 2.0 * index as f64 / (order - 1) as f64 - 1.0;
    let fraction = |index| match pattern {
        0 => rising(index),
        1 => -rising(index),
        _ => (hashed_integer(pattern, 0, index) + hashed_integer(pattern, 1, index) / 11.0) / 5.5,
    };
    (0..order).map(|index| 10_f64.powf(exponent * fraction(index))).collect()
}

/// The patterns of the rows' and the columns' scales. The first four keep a matrix symmetric.
const PATTERNS: [[usize; 2]; 8] = [[0, 0], [1, 1], [2, 2], [3, 3], [0, 1], [1, 0], [4, 5], [6, 0]];

impl<'a> Scaled<'a> {
    fn new(entry: Entry<'a>, order: usize, exponent: f64, patterns: [usize; 2]) -> Self {
        let [rows, columns] = patterns.map(|pattern| scales(order, exponent, pattern));
        Self { entry, rows, columns }
    }

    fn matrix<T: Number>(&self) -> Matrix<T> {
        let scaled =
            |row: usize, column: usize| self.rows[row] * (self.entry)(row, column) * self.columns[column];
        matrix(self.rows.len(), self.rows.len(), Layout::RowMajor, scaled)
    }

    /// Solves for a known solution. Every unknown must be right relative to its own scale.
    #[track_caller]
    fn assert_solved<T: Number>(&self, scheduler: &Scheduler, factors: Result<Factors<T>, Error>) {
        let (order, unscaled) = (self.rows.len(), |index: usize| (1 + index % 3) as f64);
        let case =
            format!("{order} rows in {}, from {:e} and {:e}", T::PRECISION, self.rows[0], self.columns[0]);
        let sum = |row| (0..order).map(|column| (self.entry)(row, column) * unscaled(column)).sum::<f64>();
        let b = vector::<T>(order, |row| self.rows[row] * sum(row));
        let factors = factors.unwrap_or_else(|error| panic!("{case}: {error}"));
        let x = to_f64(&block_on(scheduler.submit(factors.solve(b))).unwrap());
        for (index, (x, scale)) in x.iter().zip(&self.columns).enumerate() {
            let error = (x * scale - unscaled(index)).abs();
            assert!(error < 2e4 * T::EPSILON, "{case}: unknown {index} is {error:e} out");
        }
    }
}

/// The Laplacian of a chain.
fn chain(row: usize, column: usize) -> f64 {
    if row == column { 2.0 } else { -f64::from(row.abs_diff(column) == 1) }
}

/// The five-point Laplacian of a square grid with this many cells a side.
fn grid(side: usize) -> impl Fn(usize, usize) -> f64 {
    move |row, column| {
        let ([y, x], [other_y, other_x]) = ([row / side, row % side], [column / side, column % side]);
        chain(x, other_x) * f64::from(y == other_y) + chain(y, other_y) * f64::from(x == other_x)
    }
}

#[test]
fn lu_solves_a_matrix_that_is_scaled_on_both_sides() {
    let scheduler = start(&["host"]);
    let dense = |row, column| hashed_integer(0, row, column) + 40.0 * f64::from(column == (row + 7) % 40);
    let matrices: [(Entry, usize); 3] = [(&chain, 30), (&grid(12), 144), (&dense, 40)];
    for ((entry, order), patterns) in
        matrices.iter().flat_map(|&case| PATTERNS.map(|patterns| (case, patterns)))
    {
        for exponent in [10.0, 50.0] {
            let scaled = Scaled::new(entry, order, exponent, patterns);
            scaled.assert_solved(&scheduler, block_on(scheduler.submit(Lu::new(scaled.matrix::<f64>()))));
        }
        let scaled = Scaled::new(entry, order, 8.0, patterns);
        scaled.assert_solved(&scheduler, block_on(scheduler.submit(Lu::new(scaled.matrix::<f32>()))));
    }
}

/// Plain partial pivoting takes every pivot of this matrix from the next line of the grid, and loses all
/// digits.
#[test]
fn lu_is_not_misled_by_the_scales_of_the_rows() {
    let (scheduler, grid) = (start(&["host"]), grid(30));
    let scaled = Scaled::new(&grid, 900, 10.0, [0, 0]);
    scaled.assert_solved(&scheduler, block_on(scheduler.submit(Lu::new(scaled.matrix::<f64>()))));
}

#[test]
fn cholesky_and_triangular_solve_a_matrix_that_is_scaled_on_both_sides() {
    let scheduler = start(&["host"]);
    for patterns in PATTERNS {
        let lower = |row, column| if row >= column { chain(row, column) } else { 0.0 };
        let scaled = Scaled::new(&lower, 30, 10.0, patterns);
        scaled
            .assert_solved(&scheduler, block_on(scheduler.submit(Triangular::lower(scaled.matrix::<f64>()))));
    }
    for &patterns in &PATTERNS[..4] {
        let scaled = Scaled::new(&chain, 30, 10.0, patterns);
        scaled.assert_solved(&scheduler, block_on(scheduler.submit(Cholesky::new(scaled.matrix::<f64>()))));
        // Only a weak spring holds this chain, so its last pivot is small, but far above rounding.
        let spring = |row: usize, column| {
            chain(row, column) - f64::from(row == column && row.is_multiple_of(29)) * (1.0 - 1e-9)
        };
        let task = Cholesky::new(Scaled::new(&spring, 30, 10.0, patterns).matrix::<f64>());
        assert_eq!(block_on(scheduler.submit(task)).map(|factors| factors.rows()), Ok(30));
    }
}

#[test]
fn a_singular_matrix_is_refused_however_it_is_scaled() {
    let scheduler = start(&["host"]);
    for (order, patterns) in
        [3, 8, 30, 60].into_iter().flat_map(|order| PATTERNS.map(|patterns| (order, patterns)))
    {
        // A chain with free ends has the constant vectors in its null space.
        let free = |row: usize, column| {
            chain(row, column) - f64::from(row == column && row.is_multiple_of(order - 1))
        };
        let entry = |row, column| hashed_integer(order, row, column);
        let dependent = |row, column| {
            if row == 0 { 3.0 * entry(1, column) - entry(2, column) } else { entry(row, column) }
        };
        for entry in [&free as Entry, &dependent] {
            let [wide, narrow] = [10.0, 4.0].map(|exponent| Scaled::new(entry, order, exponent, patterns));
            expect_input_error(scheduler.submit(Lu::new(wide.matrix::<f64>())), InputErrorKind::Singular);
            expect_input_error(scheduler.submit(Lu::new(narrow.matrix::<f32>())), InputErrorKind::Singular);
        }
        if patterns[0] == patterns[1] {
            let task = Cholesky::new(Scaled::new(&free, order, 10.0, patterns).matrix::<f64>());
            let Err(Error::Input(error)) = block_on(scheduler.submit(task)) else {
                panic!("{order} was accepted")
            };
            assert!(matches!(error.kind(), InputErrorKind::Singular | InputErrorKind::NotPositiveDefinite));
        }
    }
}
