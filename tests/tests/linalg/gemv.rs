use clotilla::{Config, Error, Gemv, InputErrorKind, Matrix, MemoryLimit, Real, Scheduler};
use clotilla_tests::{Drivers, device_ids, runner, start};
use futures::executor::block_on;
use proptest::prelude::*;

/// Small integers, so that every order of summing gives the exact answer.
fn check<T: Real + From<i8>>(scheduler: &Scheduler, rows: usize, columns: usize, by_rows: bool) {
    let entry = |row: usize, column: usize| ((row * 7 + column * 3) % 11) as i8 - 5;
    let x = |column: usize| (column % 5) as i8 - 2;
    let matrix = if by_rows {
        let values: Vec<T> = (0..rows * columns).map(|i| entry(i / columns, i % columns).into()).collect();
        Matrix::from_row_major(rows, columns, values)
    } else {
        let values: Vec<T> = (0..rows * columns).map(|i| entry(i % rows, i / rows).into()).collect();
        Matrix::from_column_major(rows, columns, values)
    };
    let task = Gemv::new(matrix.unwrap(), (0..columns).map(|column| x(column).into()).collect::<Vec<T>>());
    let row = |row| (0..columns).map(|column| f64::from(entry(row, column) * x(column))).sum();
    for device in device_ids(scheduler) {
        let y = block_on(scheduler.submit(task.clone()).device(&device)).unwrap();
        let y: Vec<f64> = y.into_iter().map(Into::into).collect();
        assert_eq!(y, (0..rows).map(row).collect::<Vec<f64>>(), "{rows} × {columns} on {device}");
    }
}

#[test]
fn any_shape_and_layout_is_right_on_every_device() {
    Drivers::Real.run(|| {
        let scheduler = start(&[]);
        let size = || prop::sample::select(vec![0, 1, 2, 5, 63, 64, 65, 255, 256, 257, 1009]);
        let result = runner(48).run(&(size(), size(), any::<bool>()), |(rows, columns, by_rows)| {
            check::<f32>(&scheduler, rows, columns, by_rows);
            check::<f64>(&scheduler, rows, columns, by_rows);
            Ok(())
        });
        result.unwrap();
    });
}

#[test]
fn the_kernels_are_clean_under_any_group_limit() {
    for group in [1024, 7, 1] {
        Drivers::Oclgrind(group).run(|| {
            let scheduler = start(&[]);
            for (rows, columns, by_rows) in [(3, 2, true), (3, 0, true), (5, 67, true), (67, 5, false)] {
                check::<f32>(&scheduler, rows, columns, by_rows);
            }
        });
    }
}

#[test]
fn a_matrix_larger_than_the_device_goes_through_in_panels() {
    Drivers::Real.run(|| {
        let config = Config::default().device_memory(MemoryLimit::Bytes(64 << 10));
        let scheduler = block_on(Scheduler::builder().config(config).start()).unwrap();
        check::<f64>(&scheduler, 503, 101, true);
        check::<f64>(&scheduler, 503, 101, false);
    });
}

#[test]
fn shapes_that_do_not_fit_are_named() {
    let error = Matrix::from_row_major(usize::MAX, 2, vec![1.0; 6]).unwrap_err();
    assert_eq!(error.kind(), InputErrorKind::Shape);
    let task = Gemv::new(Matrix::from_row_major(3, 2, vec![1.0; 6]).unwrap(), [1.0; 3]);
    let Err(Error::Input(error)) = block_on(start(&["host"]).submit(task)) else { panic!("it was accepted") };
    assert_eq!(error.to_string(), "a 3 × 2 matrix cannot multiply a vector of 3");
}
