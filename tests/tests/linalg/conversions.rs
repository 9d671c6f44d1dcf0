//! Conversions from and to the vectors and matrices of ndarray, nalgebra and faer.

use clotilla::{Dot, Gemm, Gemv, Layout, Matrix, Vector};
use clotilla_tests::start;
use faer::{Col, Mat, MatRef};
use futures::executor::block_on;
use nalgebra::{DMatrix, DVector, Matrix2x3, Vector3};
use ndarray::{Array1, Array2, ArrayView2, ShapeBuilder, s};

use crate::support::*;

const SHAPES: [(usize, usize); 6] = [(0, 0), (0, 3), (3, 0), (1, 4), (4, 1), (5, 7)];

fn entry(row: usize, column: usize) -> f64 {
    (100 * row + column) as f64
}

#[track_caller]
fn assert_entries(
    found: impl Into<Matrix<f64>>,
    (rows, columns): (usize, usize),
    entry: impl Fn(usize, usize) -> f64,
) {
    let found = found.into();
    assert_eq!((found.rows(), found.columns()), (rows, columns));
    assert_eq!(row_major_values(&found), matrix::<f64>(rows, columns, Layout::RowMajor, entry).values());
}

#[test]
fn matrices_of_any_shape_and_layout_convert_both_ways() {
    for (shape @ (rows, columns), layout) in
        SHAPES.into_iter().flat_map(|shape| LAYOUTS.map(|layout| (shape, layout)))
    {
        let ours = matrix::<f64>(rows, columns, layout, entry);
        let array = Array2::from_shape_fn(shape.set_f(layout == Layout::ColumnMajor), |(row, column)| {
            entry(row, column)
        });
        assert_eq!((Array2::from(&ours), ArrayView2::from(&ours)), (array.clone(), array.view()));
        assert_entries(&array, shape, entry);
        assert_entries(array, shape, entry);

        let dynamic = DMatrix::from_fn(rows, columns, entry);
        assert_eq!(DMatrix::from(&ours), dynamic);
        assert_entries(&dynamic, shape, entry);
        assert_entries(dynamic, shape, entry);

        let padded = Mat::from_fn(rows, columns, entry);
        assert!(Mat::from(&ours) == padded && MatRef::from(&ours) == padded.as_ref());
        assert_entries(padded.transpose(), (columns, rows), |row, column| entry(column, row));
        assert_entries(padded, shape, entry);
    }
}

#[test]
fn matrices_are_equal_by_shape_and_entries_in_any_layout() {
    let [rows, columns] = LAYOUTS.map(|layout| matrix::<f64>(2, 3, layout, entry));
    assert_eq!(rows, columns);
    assert_ne!(rows, Matrix::from_column_major(2, 3, rows.values()).unwrap());
    assert_ne!(rows, Matrix::from_row_major(3, 2, rows.values()).unwrap());
    let empty = Matrix::<f32>::from_row_major(1 << 30, 0, Vector::default()).unwrap();
    assert!(empty == empty.clone() && empty != empty.transposed());
}

#[test]
fn slices_keep_only_their_own_values() {
    let array = Array2::from_shape_fn((5, 7), |(row, column)| entry(row, column));
    assert_entries(array.slice(s![1..;2, ..;-1]), (2, 7), |row, column| entry(1 + 2 * row, 6 - column));
    assert_entries(array.slice(s![..;-1, ..]), (5, 7), |row, column| entry(4 - row, column));
    assert_entries(array.clone().slice_move(s![1..3, ..]), (2, 7), |row, column| entry(1 + row, column));
    assert_entries(array.clone().slice_move(s![.., 2..4]), (5, 2), |row, column| entry(row, 2 + column));
    assert_entries(array.clone().slice_move(s![2..2, ..]), (0, 7), entry);
    assert_eq!(Vector::from(array.column(1)), [1.0, 101.0, 201.0, 301.0, 401.0]);
    assert_eq!(Vector::from(array.slice_move(s![1, 1..3;-1])), [102.0, 101.0]);

    assert_entries(&DMatrix::from_fn(5, 7, entry).view((1, 2), (3, 2)), (3, 2), |row, column| {
        entry(1 + row, 2 + column)
    });
    assert_entries(Mat::from_fn(5, 7, entry).get(1..4, 2..4).reverse_rows(), (3, 2), |row, column| {
        entry(3 - row, 2 + column)
    });
}

#[test]
fn owned_contiguous_values_are_not_copied() {
    for by_columns in [false, true] {
        let array = Array2::<f32>::zeros((3, 4).set_f(by_columns));
        assert_eq!(array.as_ptr(), Matrix::from(array).values().as_ptr());
    }
    let (dynamic, column) = (DMatrix::<f32>::zeros(3, 4), DVector::<f32>::zeros(3));
    assert_eq!(dynamic.as_ptr(), Matrix::from(dynamic).values().as_ptr());
    assert_eq!(column.as_ptr(), Vector::from(column).as_ptr());
}

#[test]
fn tasks_and_uploads_take_them_as_they_are() {
    let scheduler = start(&["host"]);
    let (a, b) =
        (Array2::from_shape_fn((2, 3), |(row, column)| entry(row, column)), Mat::from_fn(3, 2, entry));
    let found = DMatrix::from(block_on(scheduler.submit(Gemm::new(&a, &b))).unwrap());
    assert_eq!(found, DMatrix::from_fn(2, 3, entry) * DMatrix::from_fn(3, 2, entry));
    let task = Gemv::new(&Matrix2x3::from_fn(entry), &Vector3::new(1.0, 0.0, 1.0));
    assert_eq!(block_on(scheduler.submit(task)).unwrap(), [2.0, 202.0]);

    let x = block_on(scheduler.upload(Array1::from(vec![1.0, 2.0]))).unwrap();
    assert_eq!(block_on(scheduler.submit(Dot::new(&x, Col::from_fn(2, |_| 3.0)))), Ok(9.0));
    let x = block_on(scheduler.download(&x)).unwrap();
    assert_eq!((Array1::from(&x)[1], DVector::from(&x)[1], Col::from(x)[1]), (2.0, 2.0, 2.0));
}
