//! Checks every kind of dense task on more than 2³¹ values, which takes too much memory for a test.

use clotilla::{Gemm, Gemv, Matrix, Max, Norm, Scale, Sum};
use clotilla_tests::start;
use futures::executor::block_on;

const ROWS: usize = 65_540;
const COLUMNS: usize = 32_772;

pub fn check() {
    let scheduler = start(&[]);
    macro_rules! run {
        ($task:expr) => {
            block_on(scheduler.submit($task).device("gpu")).unwrap()
        };
    }
    // A vector of ones that ends in a 2, so that a result shows whether the last value was read.
    let marked = |len: usize| Vec::from_iter((1..=len).map(|place| if place == len { 2.0_f32 } else { 1.0 }));
    let column = |values: Vec<f32>| Matrix::from_row_major(values.len(), 1, values).unwrap();
    let outer = run!(Gemm::new(column(marked(ROWS)), column(marked(COLUMNS)).transposed()).keep());
    assert_eq!(run!(Max::new(outer.values())), Some((ROWS * COLUMNS - 1, 4.0)));
    assert_eq!(run!(Sum::new(outer.values())), ((ROWS + 1) * (COLUMNS + 1)) as f32);

    for (matrix, rows, columns) in [(outer.clone(), ROWS, COLUMNS), (outer.transposed(), COLUMNS, ROWS)] {
        let sums = Vec::from_iter(marked(rows).iter().map(|mark| mark * (columns + 1) as f32));
        assert!(run!(Gemv::new(&matrix, vec![1.0; columns])) == sums);
        assert!(run!(Gemm::new(&matrix, column(vec![1.0; columns]))).values() == sums);
    }
    let (values, ()) = (outer.values(), drop(outer));
    assert_eq!(run!(Norm::max(run!(Scale::new(-2.0, values).keep()))), 8.0);
    println!("{} values: right", ROWS * COLUMNS);
}
