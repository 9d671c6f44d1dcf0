//! What time stepping needs: new values, several right sides, and products and transposes of matrices.

use std::collections::BTreeMap;

use clotilla::InputErrorKind::{Invalid, Limit, NotFinite, Shape};
use clotilla::Layout::{ColumnMajor, RowMajor};
use clotilla::sparse::{IterativeSolveMany, Spgemm, Spmm, Transpose, UpdateValues};
use clotilla::{Config, IterativeSolve, Layout, Matrix, Preconditioner, Scale, Scheduler, Spmv};
use clotilla_tests::{Drivers, Rig, device_ids, start};
use futures::executor::block_on;

use crate::{
    Float, Triplets, assert_refused, csr, diffusion_matrix, product, relative_residual, run, scattered,
};

fn tabulate<T: Float>(
    rows: usize,
    columns: usize,
    layout: Layout,
    value: impl Fn(usize, usize) -> f64,
) -> Matrix<T> {
    let place = |at| if layout == RowMajor { (at / columns, at % columns) } else { (at % rows, at / rows) };
    let values = (0..rows * columns).map(place).map(|(row, column)| T::of(value(row, column)));
    Matrix::new(rows, columns, layout, Vec::from_iter(values)).unwrap()
}

fn integer(row: usize, column: usize) -> f64 {
    ((3 * row + 5 * column) % 11) as f64 - 4.0
}

fn column<T: Float>(matrix: &Matrix<T>, column: usize) -> Vec<f64> {
    (0..matrix.rows()).map(|row| matrix.get(row, column).unwrap().into()).collect()
}

fn assert_dense_products<T: Float>(scheduler: &Scheduler, shapes: &[[usize; 4]]) {
    for &[rows, inner, width, entries] in shapes {
        let triplets = scattered(rows, inner, entries);
        let expected = Vec::from_iter(
            (0..width)
                .map(|at| product(rows, &triplets, &Vec::from_iter((0..inner).map(|row| integer(row, at))))),
        );
        for (device, layout) in
            device_ids(scheduler).iter().flat_map(|id| [(id, RowMajor), (id, ColumnMajor)])
        {
            let task = Spmm::new(csr::<T>(rows, inner, &triplets), tabulate(inner, width, layout, integer));
            let plain = run(scheduler, device, task.clone());
            assert!(
                plain.layout() == layout
                    && plain == tabulate(rows, width, layout, |row, at| expected[at][row]),
                "on {device}"
            );
            let other = if layout == RowMajor { ColumnMajor } else { RowMajor };
            let sum = task.alpha(T::of(2.0)).plus(T::of(-1.0), tabulate(rows, width, other, integer)).keep();
            let sum = block_on(scheduler.submit(sum).device(device).chunking(1, 1.0)).unwrap();
            let expected = tabulate(rows, width, other, |row, at| 2.0 * expected[at][row] - integer(row, at));
            assert!(
                block_on(scheduler.download(&sum)).unwrap() == expected,
                "{rows} × {inner} × {width} on {device}"
            );
        }
    }
}

fn assert_new_values<T: Float>(scheduler: &Scheduler, device: &str, rows: usize) {
    let a = csr::<T>(rows, rows, &diffusion_matrix(rows, 5, 0.0, |_| 1.0));
    let (resident, mut values) = (block_on(scheduler.upload(&a)).unwrap(), a.values().to_vec());
    let diagonal = a.triplets().position(|(row, column, _)| (row, column) == (rows - 2, rows - 2)).unwrap();
    values[diagonal] = T::of(0.0);
    let updated = run(scheduler, device, UpdateValues::new(&resident, &values));
    assert_eq!(block_on(scheduler.download(&updated)).unwrap().values(), values);
    let jacobi = IterativeSolve::cg(updated, vec![T::of(1.0); rows]).preconditioner(Preconditioner::Jacobi);
    assert_refused(scheduler.submit(jacobi), Invalid, &format!("0e0 in row {}", rows - 2));
    values[diagonal] = T::of(f64::NAN);
    let cause = format!("at ({0}, {0}), is NaN", rows - 2);
    assert_refused(scheduler.submit(UpdateValues::new(&resident, values)).device(device), NotFinite, &cause);
}

/// Fills the patterns of a transpose and a product with the values of other operands, and refuses other patterns.
fn assert_refilled<T: Float>(scheduler: &Scheduler, device: &str, rows: usize) {
    let (inner, triplets) = (rows + 2, scattered(rows, rows + 2, 3 * rows));
    let shifted = Vec::from_iter(triplets.iter().map(|&(row, column, value)| (row, column, value + 1.0)));
    let ([old, new], b) = (
        [&triplets, &shifted].map(|it| csr::<T>(rows, inner, it)),
        csr(inner, 9, &scattered(inner, 9, rows)),
    );
    let update =
        |task| block_on(scheduler.submit(task).device(device).chunking(1, 20.0 * rows as f64)).unwrap();
    let updated = |task| block_on(scheduler.download(&update(task))).unwrap();
    let [transposed, expected] = [&old, &new].map(|a| run(scheduler, "host", Transpose::new(a)));
    assert!(updated(UpdateValues::from_transpose(&transposed, &new)).triplets().eq(expected.triplets()));
    let [product, expected] = [&old, &new].map(|a| run(scheduler, "host", Spgemm::new(a, &b)));
    assert!(updated(UpdateValues::from_product(&product, &new, &b)).triplets().eq(expected.triplets()));

    let [upper, diagonal] =
        [(1, 2), (2, 2)].map(|(row, column)| csr::<T>(3, 3, &[(0, 0, 1.0), (row, column, 1.0)]));
    for task in [
        UpdateValues::from_transpose(&upper, &upper),
        UpdateValues::from_product(&diagonal, &upper, &diagonal),
    ] {
        assert_refused(scheduler.submit(task).device(device), Shape, "another pattern: row 1");
    }
}

fn assert_several_sides(scheduler: &Scheduler, device: &str, rows: usize, kind: Preconditioner) {
    let triplets = diffusion_matrix(rows, 5, 0.0, |_| 1.0);
    let a = csr::<f64>(rows, rows, &triplets);
    for (layout, other) in [(RowMajor, ColumnMajor), (ColumnMajor, RowMajor)] {
        let b = tabulate::<f64>(rows, 3, layout, |row, at| if at == 1 { 0.0 } else { integer(row, at) });
        let task = IterativeSolveMany::cg(&a, &b).preconditioner(kind);
        let solutions = run(scheduler, device, task.clone());
        let x = solutions.x();
        assert!(solutions.converged() && x.layout() == layout && solutions.columns()[1].iterations() == 0);
        assert!((0..3).all(|at| relative_residual(&triplets, &column(x, at), &column(&b, at)) <= 1e-8));

        // Only the last column starts from its solution.
        let guess = tabulate(rows, 3, other, |row, at| if at == 2 { x.get(row, at).unwrap() } else { 1.0 });
        let measured = run(scheduler, device, task.initial_guess(guess).max_iterations(0).keep());
        assert_eq!(Vec::from_iter(measured.columns().iter().map(|it| it.converged())), [false, true, true]);
        assert!(
            !measured.converged()
                && column(&block_on(scheduler.download(measured.x())).unwrap(), 2) == column(x, 2)
        );
    }
}

#[test]
fn dense_products_new_values_and_several_sides_are_right_on_every_device() {
    Drivers::Real.run(|| {
        let scheduler = start(&[]);
        let shapes =
            [[1, 1, 1, 1], [5, 3, 0, 4], [0, 4, 3, 0], [4, 0, 3, 0], [601, 97, 37, 3000], [2, 9001, 9, 9000]];
        assert_dense_products::<f64>(&scheduler, &shapes);
        for device in device_ids(&scheduler) {
            assert_new_values::<f64>(&scheduler, &device, 3001);
            assert_refilled::<f64>(&scheduler, &device, 3001);
            assert_several_sides(&scheduler, &device, 401, Preconditioner::Jacobi);
            assert_several_sides(&scheduler, &device, 401, Preconditioner::Amg);
        }
    });
}

#[test]
fn they_are_clean_under_oclgrind() {
    Drivers::Oclgrind(16).run(|| {
        let scheduler = start(&[]);
        assert_dense_products::<f32>(&scheduler, &[[19, 7, 9, 50], [2, 31, 3, 40]]);
        assert_new_values::<f32>(&scheduler, "gpu", 37);
        assert_refilled::<f32>(&scheduler, "gpu", 19);
        assert_several_sides(&scheduler, "gpu", 3, Preconditioner::Jacobi);
    });
}

#[test]
fn new_values_move_no_pattern() {
    Drivers::Real.run(|| {
        let (rig, triplets) = (Rig::new(Config::default()), scattered(300, 200, 2000));
        let (scheduler, device, a) =
            (&rig.scheduler, &device_ids(&rig.scheduler)[0], csr::<f64>(300, 200, &triplets));
        let resident = block_on(scheduler.upload(&a).device(device)).unwrap();
        let x = block_on(scheduler.upload(vec![1.0; 200]).device(device)).unwrap();
        let times = |factor: f64| {
            Vec::from_iter(triplets.iter().map(|&(row, column, value)| (row, column, factor * value)))
        };
        let doubled = run(scheduler, device, Scale::new(2.0, a.values()).keep());
        for (task, factor, uploaded) in [
            (UpdateValues::new(&resident, doubled), 2.0, 0),
            (
                UpdateValues::from_matrix(&resident, csr(300, 200, &times(3.0))),
                3.0,
                8 * a.values().len() as u64,
            ),
        ] {
            let (before, updated) =
                (rig.device(device).uploaded_bytes, block_on(scheduler.submit(task)).unwrap());
            assert_eq!(
                run(scheduler, device, Spmv::new(updated, &x)),
                product(300, &times(factor), &[1.0; 200])
            );
            assert_eq!(rig.device(device).uploaded_bytes - before, uploaded);
        }
    });
}

#[test]
fn transposes_and_products_of_sparse_matrices_are_exact() {
    Drivers::Real.run(|| {
        let scheduler = start(&[]);
        for [rows, inner, columns, entries] in
            [[0, 3, 2, 0], [3, 0, 2, 0], [1, 1, 1, 1], [700, 301, 1_000_003, 6000]]
        {
            let a = csr::<f32>(rows, inner, &scattered(rows, inner, entries));
            let b = csr::<f32>(inner, columns, &scattered(inner, columns, entries));
            let mut rows_of_b = vec![Vec::new(); inner];
            b.triplets().for_each(|(row, column, value)| rows_of_b[row].push((column, value)));
            let mut sums = BTreeMap::new();
            for (row, middle, factor) in a.triplets() {
                rows_of_b[middle]
                    .iter()
                    .for_each(|&(column, value)| *sums.entry((row, column)).or_insert(0.0) += factor * value);
            }
            let mirrored =
                BTreeMap::from_iter(a.triplets().map(|(row, column, value)| ((column, row), value)));
            let flat = |map: BTreeMap<(usize, usize), f32>| {
                Vec::from_iter(map.into_iter().map(|((row, column), value)| (row, column, value)))
            };
            let (sums, mirrored) = (flat(sums), flat(mirrored));
            for device in device_ids(&scheduler) {
                let transposed = run(&scheduler, &device, Transpose::new(&a));
                assert!(
                    (transposed.rows(), transposed.columns()) == (inner, rows)
                        && transposed.triplets().eq(mirrored.clone())
                );
                let back = run(&scheduler, &device, Transpose::new(transposed).keep());
                assert!(
                    run(&scheduler, &device, Spgemm::new(back, &b)).triplets().eq(sums.clone()),
                    "on {device}"
                );
            }
        }
    });
}

#[test]
fn operands_that_do_not_fit_are_refused() {
    let (scheduler, a) = (start(&["host"]), csr::<f64>(2, 2, &[(0, 0, 1.0), (1, 1, 1e200)]));
    let ones = |rows, columns| tabulate::<f64>(rows, columns, RowMajor, |_, _| 1.0);
    let update = |source: &[_]| scheduler.submit(UpdateValues::from_matrix(&a, csr(2, 2, source)));
    assert_refused(update(&[(0, 0, 1.0), (1, 0, 1.0)]), Shape, "another pattern: row 1 has other columns");
    assert_refused(update(&[(1, 1, 1.0)]), Shape, "another pattern: row 0");
    assert_refused(
        scheduler.submit(UpdateValues::from_matrix(&a, csr(2, 3, &[]))),
        Shape,
        "is 2 × 3, not 2 × 2",
    );
    assert_refused(scheduler.submit(UpdateValues::new(&a, [1.0])), Shape, "1 new values for a pattern of 2");
    assert_refused(scheduler.submit(Spmm::new(&a, ones(3, 1))), Shape, "cannot multiply a 3 × 1 one");
    assert_refused(
        scheduler.submit(Spmm::new(&a, ones(2, 1)).plus(1.0, ones(2, 2))),
        Shape,
        "cannot be added",
    );
    assert_refused(scheduler.submit(Spgemm::new(&a, csr(3, 1, &[]))), Shape, "cannot multiply a 3 × 1 one");
    assert_refused(scheduler.submit(Spgemm::new(&a, &a)), NotFinite, "(1, 1) is inf");
    let tall: Triplets = (0..50_000).map(|row| (row, 0, 1.0)).collect();
    let wide: Triplets = (0..50_000).map(|column| (0, column, 1.0)).collect();
    let outer = Spgemm::<f32>::new(csr(50_000, 1, &tall), csr(1, 50_000, &wide));
    assert_refused(scheduler.submit(outer), Limit, "more entries than a sparse matrix's limit");
    let many = |b| IterativeSolveMany::gmres(&a, b);
    assert_refused(scheduler.submit(many(ones(3, 2))), Shape, "the right sides are 3 × 2");
    assert_refused(scheduler.submit(many(ones(2, 2)).initial_guess(ones(2, 1))), Shape, "guess is 2 × 1");
    let with_nan = tabulate(2, 2, RowMajor, |_, column| [1.0, f64::NAN][column]);
    assert_refused(scheduler.submit(many(with_nan)), NotFinite, "column 1 of the right side");
    assert!(run(&scheduler, "host", many(ones(2, 0))).columns().is_empty());
}
