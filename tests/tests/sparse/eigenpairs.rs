//! Eigenpairs and singular values, against those that are known in closed form.

use std::f64::consts::PI;

use clotilla::InputErrorKind::{Invalid, Limit, Shape};
use clotilla::sparse::{Precondition, SparseEigen, SparseSvd};
use clotilla::{Matrix, Precision, Preconditioner, Scheduler, StopReason};
use clotilla_tests::{Drivers, device_ids, grids, start};
use futures::executor::block_on;

use crate::{Float, Triplets, assert_refused, csr, diffusion_matrix, product, run, to_f64};

/// The Laplacian on a grid, and its eigenvalues in ascending order.
fn laplacian(sides: [usize; 3]) -> (Triplets, Vec<f64>) {
    let of_line = |side: usize| {
        (1..=side).map(move |k| {
            if side > 1 { 4.0 * (k as f64 * PI / (2 * side + 2) as f64).sin().powi(2) } else { 0.0 }
        })
    };
    let sums = of_line(sides[0])
        .flat_map(|x| of_line(sides[1]).flat_map(move |y| of_line(sides[2]).map(move |z| x + y + z)));
    let mut values = Vec::from_iter(sums);
    values.sort_by(f64::total_cmp);
    (grids::diffusion(sides, |_, _| 1.0).triplets().collect(), values)
}

fn columns<T: Float>(matrix: &Matrix<T>) -> Vec<Vec<f64>> {
    matrix.values().chunks(matrix.rows()).map(to_f64).collect()
}

fn assert_orthonormal(vectors: &[Vec<f64>], tolerance: f64) {
    for (i, j) in (0..vectors.len()).flat_map(|i| (0..=i).map(move |j| (i, j))) {
        let dot: f64 = vectors[i].iter().zip(&vectors[j]).map(|(a, b)| a * b).sum();
        assert!((dot - f64::from(i == j)).abs() <= tolerance, "vectors {i} and {j}: {dot}");
    }
}

/// `‖A·x − value·y‖₂`.
fn residual(triplets: &Triplets, x: &[f64], value: f64, y: &[f64]) -> f64 {
    product(y.len(), triplets, x).iter().zip(y).map(|(ax, y)| ax - value * y).fold(0.0, f64::hypot)
}

/// Checks the pairs that `task` finds for the matrix of `triplets`, and returns its iterations.
fn assert_pairs<T: Float>(
    scheduler: &Scheduler,
    device: &str,
    task: SparseEigen<T>,
    triplets: &Triplets,
    expected: &[f64],
) -> u64 {
    let (pairs, size) =
        (run(scheduler, device, task), triplets.iter().fold(0.0, |size, entry| entry.2.abs().max(size)));
    let (rtol, rounding) = if T::PRECISION == Precision::F32 { (1e-5, 2e-5) } else { (1e-8, 1e-13) };
    let (values, vectors) = (to_f64(pairs.values()), columns(pairs.vectors()));
    assert!(
        pairs.converged() && values.len() == expected.len(),
        "on {device}: {} {values:?} {:?}",
        pairs.stop_reason(),
        pairs.residuals()
    );
    assert_orthonormal(&vectors, rounding);
    for (index, vector) in vectors.iter().enumerate() {
        assert!(
            (values[index] - expected[index]).abs() <= rounding * size,
            "on {device}: {values:?}, not {expected:?}"
        );
        let residual = residual(triplets, vector, values[index], vector);
        assert!(
            residual <= rtol * values[index].abs() + rounding * size
                && (residual - pairs.residuals()[index]).abs() <= rounding * size
        );
    }
    pairs.iterations()
}

fn assert_both_ends<T: Float>(scheduler: &Scheduler, device: &str, sides: [usize; 3], count: usize) {
    let (triplets, mut values) = laplacian(sides);
    let a = csr::<T>(values.len(), values.len(), &triplets);
    assert_pairs(scheduler, device, SparseEigen::smallest(&a, count), &triplets, &values[..count]);
    values.reverse();
    assert_pairs(scheduler, device, SparseEigen::largest(&a, count), &triplets, &values[..count]);
}

/// The singular values of the differences along a line are the roots of its Laplacian's eigenvalues.
fn assert_singular_values(scheduler: &Scheduler, device: &str, len: usize) {
    let tall: Triplets = (0..len).flat_map(|at| [(at, at, 1.0), (at + 1, at, -1.0)]).collect();
    let wide: Triplets = tall.iter().map(|&(row, column, value)| (column, row, value)).collect();
    for (a, transposed, rows, columns_of_a) in [(&tall, &wide, len + 1, len), (&wide, &tall, len, len + 1)] {
        let found = run(scheduler, device, SparseSvd::largest(csr::<f64>(rows, columns_of_a, a), 2));
        let (u, v) = (columns(found.u()), columns(found.v()));
        assert!(found.converged());
        assert_orthonormal(&u, 1e-12);
        assert_orthonormal(&v, 1e-12);
        for (index, (&value, square)) in
            found.values().iter().zip(laplacian([len, 1, 1]).1.into_iter().rev()).enumerate()
        {
            assert!(
                (value - square.sqrt()).abs() < 1e-12 && residual(a, &v[index], value, &u[index]) < 1e-12
            );
            assert!(residual(transposed, &u[index], value, &v[index]) <= 1.01e-8 * value);
        }
    }
}

#[test]
fn repeated_eigenvalues_at_both_ends_are_found_on_every_device() {
    Drivers::Real.run(|| {
        let scheduler = start(&[]);
        for device in device_ids(&scheduler) {
            // After the first, a cube's eigenvalues come in threes.
            assert_both_ends::<f64>(&scheduler, &device, [7; 3], 5);
            assert_both_ends::<f32>(&scheduler, &device, [9, 8, 3], 2);
            assert_both_ends::<f64>(&scheduler, &device, [7, 7, 1], 17);
            assert_singular_values(&scheduler, &device, 31);

            let (triplets, values) = laplacian([41, 37, 1]);
            let a = csr::<f64>(values.len(), values.len(), &triplets);
            let multigrid = run(&scheduler, "host", Precondition::new(&a, Preconditioner::Amg));
            let task = SparseEigen::smallest(&a, 3).preconditioned_by(&multigrid);
            assert!(assert_pairs(&scheduler, &device, task, &triplets, &values[..3]) <= 25);
        }
    });
}

#[test]
fn the_search_is_clean_under_oclgrind() {
    Drivers::Oclgrind(16).run(|| {
        let scheduler = start(&[]);
        let (triplets, values) = laplacian([7, 1, 1]);
        assert_pairs(
            &scheduler,
            "gpu",
            SparseEigen::smallest(csr::<f32>(7, 7, &triplets), 3),
            &triplets,
            &values[..3],
        );
        assert_singular_values(&scheduler, "gpu", 2);
    });
}

#[test]
fn tiny_singular_indefinite_and_extreme_matrices_are_solved() {
    let scheduler = start(&["host"]);
    (2..8).for_each(|len| {
        [1, len].into_iter().for_each(|count| assert_both_ends::<f64>(&scheduler, "host", [len, 1, 1], count))
    });
    let (grid, values) = laplacian([12, 11, 1]);
    for (factor, shift) in [(1e300, 0.0), (1e-300, 0.0), (1.0, values[0]), (1.0, 4.0)] {
        let moved = grid
            .iter()
            .map(|&(row, column, value)| (row, column, factor * (value - shift * f64::from(row == column))));
        let (triplets, expected) = (Vec::from_iter(moved), [0, 1, 2].map(|at| factor * (values[at] - shift)));
        assert_pairs(
            &scheduler,
            "host",
            SparseEigen::smallest(csr::<f64>(132, 132, &triplets), 3),
            &triplets,
            &expected,
        );
    }
    let diagonal = |entry: fn(usize) -> f64| Vec::from_iter((0..60).map(|row| (row, row, entry(row))));
    for (triplets, expected) in [
        (diagonal(|_| 0.0), [0.0; 2]),
        (diagonal(|row| row as f64), [0.0, 1.0]),
        (diagonal(|row| (row / 10) as f64), [0.0; 2]),
        (diagonal(|row| if row < 3 { 1.0 + 1e-9 * row as f64 } else { row as f64 }), [1.0, 1.0 + 1e-9]),
    ] {
        assert_pairs(
            &scheduler,
            "host",
            SparseEigen::smallest(csr::<f64>(60, 60, &triplets), 2),
            &triplets,
            &expected,
        );
    }
    // The small eigenvalues of a graded matrix are found to their own precision.
    let graded = csr::<f64>(60, 60, &diagonal(|row| 2f64.powi(row as i32)));
    let pairs = run(&scheduler, "host", SparseEigen::smallest(graded, 2));
    assert!(
        pairs.converged() && (pairs.values()[0] - 1.0).abs() + (pairs.values()[1] - 2.0).abs() < 1e-12,
        "{:?}",
        pairs.values()
    );

    let rank_one =
        run(&scheduler, "host", SparseSvd::largest(csr::<f64>(30, 20, &[(3, 4, 3.0), (5, 4, 4.0)]), 2));
    assert!(
        rank_one.converged() && (rank_one.values()[0] - 5.0).abs() + rank_one.values()[1] < 1e-7,
        "{:?}",
        rank_one.values()
    );
}

#[test]
fn a_search_that_does_not_converge_says_so_and_bad_input_is_refused() {
    let (scheduler, a) = (start(&["host"]), grids::poisson(6));
    let pending = scheduler.defer(SparseEigen::smallest(&a, 2).max_iterations(3).keep()).unwrap();
    let pairs = block_on(scheduler.wait(&pending)).unwrap();
    assert_eq!(
        (pairs.converged(), pairs.stop_reason(), pairs.iterations()),
        (false, StopReason::IterationLimit, 3)
    );
    assert!(pairs.residuals()[1] > 1e-4 && pairs.vectors().rows() == 216);

    let jacobi = run(&scheduler, "host", Precondition::new(grids::poisson(2), Preconditioner::Jacobi));
    for (task, kind, cause) in [
        (SparseEigen::smallest(csr(2, 3, &[]), 1), Shape, "not square"),
        (SparseEigen::smallest(csr(2, 2, &[]), 3), Shape, "does not have 3 values"),
        (SparseEigen::smallest(&a, 0), Limit, "from 1 to 128, not 0"),
        (SparseEigen::smallest(&a, 129), Limit, "not 129"),
        (SparseEigen::smallest(&a, 1).rtol(f64::NAN), Invalid, "rtol"),
        (SparseEigen::smallest(&a, 1).preconditioned_by(&jacobi), Shape, "is for 8 rows"),
        (SparseEigen::largest(&a, 1).preconditioned_by(&jacobi), Invalid, "smallest"),
        (
            SparseEigen::largest(csr(500, 500, &diffusion_matrix(500, 20, 1e-3, |_| 0.0)), 1),
            Invalid,
            "not symmetric",
        ),
    ] {
        assert_refused(scheduler.submit(task), kind, cause);
    }
}
