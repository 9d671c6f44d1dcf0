//! Operands for the dense tests, and ways to run many cases at once.

use clotilla::{
    Config, Error, InputError, InputErrorKind, Layout, Matrix, MatrixOperand, MemoryLimit, Real, Scheduler,
    VectorOperand,
};
use clotilla_tests::{device_ids, runner};
use futures::executor::block_on;
use futures::future::join_all;
use proptest::prelude::*;

pub const LAYOUTS: [Layout; 2] = [Layout::RowMajor, Layout::ColumnMajor];

/// `f32` or `f64`, with the conversions that the tests need.
pub trait Number: Real + From<i8> {
    const EPSILON: f64;

    fn of(value: f64) -> Self;
}

impl Number for f32 {
    const EPSILON: f64 = Self::EPSILON as f64;

    fn of(value: f64) -> Self {
        value as Self
    }
}

impl Number for f64 {
    const EPSILON: f64 = Self::EPSILON;

    fn of(value: f64) -> Self {
        value
    }
}

/// A pseudo-random integer from -5 to 5, so that reading the wrong index changes the answer. Such integers
/// sum exactly in any order.
pub fn hashed_integer(seed: usize, row: usize, column: usize) -> f64 {
    let mixed =
        (seed as u64 ^ (row as u64) << 40 ^ (column as u64) << 16).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (((mixed ^ mixed >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 40) % 11) as f64 - 5.0
}

pub fn vector<T: Number>(len: usize, entry: impl Fn(usize) -> f64) -> Vec<T> {
    (0..len).map(|index| T::of(entry(index))).collect()
}

pub fn matrix<T: Number>(
    rows: usize,
    columns: usize,
    layout: Layout,
    entry: impl Fn(usize, usize) -> f64,
) -> Matrix<T> {
    let values = vector(rows * columns, |at| match layout {
        Layout::RowMajor => entry(at / columns, at % columns),
        Layout::ColumnMajor => entry(at % rows, at / rows),
    });
    Matrix::new(rows, columns, layout, values).unwrap()
}

pub fn to_f64<T: Number>(values: &[T]) -> Vec<f64> {
    values.iter().map(|&value| value.into()).collect()
}

pub fn row_major_values<T: Number>(matrix: &Matrix<T>) -> Vec<f64> {
    let row = |row| (0..matrix.columns()).map(move |column| matrix.get(row, column).unwrap().into());
    (0..matrix.rows()).flat_map(row).collect()
}

/// `A·B` by plain loops, all three row-major.
pub fn product(a: &[f64], b: &[f64], [m, n, k]: [usize; 3]) -> Vec<f64> {
    let mut c = vec![0.0; m * n];
    for row in 0..m {
        for inner in 0..k {
            let (factor, from, to) = (a[row * k + inner], &b[inner * n..][..n], &mut c[row * n..][..n]);
            let mut column = 0;
            while column < n {
                to[column] += factor * from[column];
                column += 1;
            }
        }
    }
    c
}

/// Asserts that two lists are equal. A failure names the first difference, instead of printing both lists.
#[track_caller]
pub fn assert_same(found: &[f64], expected: &[f64], case: impl std::fmt::Debug) {
    assert_eq!(found.len(), expected.len(), "{case:?}");
    let wrong = found.iter().zip(expected).enumerate().find(|(_, (found, expected))| found != expected);
    assert_eq!(wrong, None, "{case:?}");
}

pub async fn matrix_operand<T: Number>(
    scheduler: &Scheduler,
    matrix: &Matrix<T>,
    resident: bool,
) -> MatrixOperand<T> {
    if resident { scheduler.upload(matrix).await.unwrap().into() } else { matrix.into() }
}

pub async fn vector_operand<T: Number>(
    scheduler: &Scheduler,
    values: &[T],
    resident: bool,
) -> VectorOperand<T> {
    if resident { scheduler.upload(values).await.unwrap().into() } else { values.into() }
}

pub fn layout() -> impl Strategy<Value = Layout> {
    prop::sample::select(LAYOUTS.to_vec())
}

/// Checks each case on every device, all at once.
pub fn on_every_device<Case>(scheduler: &Scheduler, cases: &[Case], check: impl AsyncFn(&Case, &str)) {
    let devices = device_ids(scheduler);
    block_on(join_all(cases.iter().flat_map(|case| devices.iter().map(|device| check(case, device)))));
}

/// Checks `rounds` sets of eight cases that `strategy` draws, on every device.
pub fn check_random_cases<S: Strategy>(
    scheduler: &Scheduler,
    rounds: u32,
    strategy: S,
    check: impl AsyncFn(&S::Value, &str),
) {
    let result = runner(rounds).run(&prop::collection::vec(strategy, 8), |cases| {
        on_every_device(scheduler, &cases, &check);
        Ok(())
    });
    result.unwrap();
}

/// A scheduler whose OpenCL devices may each use this many bytes.
pub fn scheduler_with_memory(bytes: u64) -> Scheduler {
    let config = Config::default().device_memory(MemoryLimit::Bytes(bytes));
    block_on(Scheduler::builder().config(config).start()).unwrap()
}

/// Awaits `task`, which must fail with an input error of this kind.
#[track_caller]
pub fn expect_input_error<Output>(
    task: impl Future<Output = Result<Output, Error>>,
    kind: InputErrorKind,
) -> InputError {
    match block_on(task) {
        Err(Error::Input(error)) if error.kind() == kind => error,
        Err(error) => panic!("{error:?} is not {kind:?}"),
        Ok(_) => panic!("it was accepted"),
    }
}
