//! Preconditioners that are built once, and multigrid.

use clotilla::InputErrorKind::{Foreign, Invalid, NotPositiveDefinite, Shape};
use clotilla::Preconditioner::{Amg, Ic0, Ilu0, Jacobi};
use clotilla::sparse::Precondition;
use clotilla::{Config, CsrMatrix, IterativeSolve, Precision, Preconditioner, Scheduler};
use clotilla_tests::{Drivers, Rig, device_ids, grids, start};
use futures::executor::block_on;

use crate::{
    Float, METHODS, Triplets, assert_refused, csr, diffusion_matrix, relative_residual, run, solve, to_f64,
};

fn right_side(rows: usize) -> Vec<f64> {
    (0..rows).map(|row| (row * row % 17) as f64 - 6.0).collect()
}

/// Solves with each kind on each device, and checks that the devices take about as many iterations.
fn assert_every_kind_solves<T: Float>(
    scheduler: &Scheduler,
    methods: &[&str],
    kinds: &[Preconditioner],
    rows: usize,
) {
    let (b, rtol) = (right_side(rows), if T::PRECISION == Precision::F32 { 1.1e-5 } else { 1e-8 });
    for (&method, &kind) in methods.iter().flat_map(|method| kinds.iter().map(move |kind| (method, kind))) {
        let triplets =
            diffusion_matrix(rows, 19, if method == "cg" || kind == Ic0 { 0.0 } else { 0.25 }, |_| 0.125);
        let task = solve::<T>(method, &triplets, &b);
        let on_host = run(scheduler, "host", task.clone().preconditioner(kind)).iterations();
        for device in device_ids(scheduler) {
            let built = run(scheduler, &device, Precondition::new(csr::<T>(rows, rows, &triplets), kind));
            let solution = run(scheduler, &device, task.clone().preconditioned_by(&built));
            let case = format!("{method} with {kind:?} in {} on {device}", T::PRECISION);
            assert!(relative_residual(&triplets, &to_f64(solution.x()), &b) <= rtol, "{case}");
            assert!(solution.iterations().abs_diff(on_host) <= 1 + on_host / 5, "{case}: {solution:?}");
            assert!(solution.preconditioner() == kind && (kind != Amg || on_host <= 10), "{case}: {on_host}");
        }
    }
}

#[test]
fn every_kind_solves_by_every_method_on_every_device() {
    Drivers::Real.run(|| {
        let (scheduler, kinds) = (start(&[]), [Preconditioner::None, Jacobi, Ilu0, Ic0, Amg]);
        assert_every_kind_solves::<f64>(&scheduler, &METHODS, &kinds, 3001);
        assert_every_kind_solves::<f32>(&scheduler, &["cg"], &kinds, 1003);

        // Rows that differ greatly in size, and levels too wide for one work-group.
        let rows = 20_001;
        let triplets = diffusion_matrix(rows, 1, 0.0, |row| if row % 3 == 0 { 1e12 } else { 0.0 });
        let triplets: Triplets =
            triplets.into_iter().filter(|&(row, column, _)| row / 4 == column / 4).collect();
        let x = right_side(rows);
        let b = crate::product(rows, &triplets, &x);
        for (device, kind) in
            device_ids(&scheduler).iter().flat_map(|id| [Jacobi, Ilu0, Ic0, Amg].map(|kind| (id, kind)))
        {
            let built = run(&scheduler, "host", Precondition::new(csr::<f64>(rows, rows, &triplets), kind));
            let task = solve::<f64>("gmres", &triplets, &b).stop_on_scaled_residual();
            for task in [task.clone().preconditioned_by(&built), task.preconditioner(kind)] {
                let solution = run(&scheduler, device, task);
                assert!(
                    solution.x().iter().zip(&x).all(|(found, x)| (found - x).abs() < 1e-5),
                    "{kind:?} on {device}"
                );
                assert!(
                    solution.iterations() <= if matches!(kind, Ilu0 | Ic0) { 1 } else { 20 },
                    "{kind:?} on {device}"
                );
            }
        }
    });
}

#[test]
fn the_preconditioners_are_clean_under_oclgrind() {
    Drivers::Oclgrind(16).run(|| {
        let scheduler = start(&[]);
        assert_every_kind_solves::<f64>(&scheduler, &["cg"], &[Ic0], 41);
        // One iteration reaches every kernel: of multigrid on two levels, and of levels wider than one work-group.
        let pairs = (0..1100).flat_map(|row| [(row, row, 4.0), (row, row ^ 1, -1.0)]).collect();
        for (kind, rows, triplets) in
            [(Amg, 259, diffusion_matrix(259, 16, 0.0, |_| 0.0)), (Ilu0, 1100, pairs)]
        {
            let task =
                solve::<f64>("cg", &triplets, &right_side(rows)).preconditioner(kind).max_iterations(1);
            let [device, host] = ["gpu", "host"].map(|device| run(&scheduler, device, task.clone()).into_x());
            assert!(device.iter().zip(host).all(|(device, host)| (device - host).abs() < 1e-11), "{kind:?}");
        }
    });
}

/// The iterations of CG with multigrid on the host, for a right side that has a solution.
fn multigrid_iterations(scheduler: &Scheduler, matrix: &CsrMatrix<f64>) -> u64 {
    let b = crate::product(matrix.rows(), &Vec::from_iter(matrix.triplets()), &right_side(matrix.rows()));
    let solution =
        run(scheduler, "host", IterativeSolve::cg(matrix, &b).preconditioner(Amg).max_iterations(60));
    assert!(solution.converged() && grids::relative_residual(matrix, solution.x(), &b) <= 1e-8);
    solution.iterations()
}

#[test]
fn multigrid_takes_few_iterations_whatever_the_size_and_the_coefficients() {
    let scheduler = start(&["host"]);
    let [small, large] = [13, 33].map(|side| multigrid_iterations(&scheduler, &grids::poisson(side)));
    assert!(large <= 14 && large <= small + 3, "{small}, {large}");

    let plane = grids::diffusion([70, 61, 1], |_, _| 1.0);
    let (rows, links) = (plane.rows(), plane.triplets().filter(|&(row, column, _)| row != column));
    let insulated = links.flat_map(|(row, column, value)| [(row, column, value), (row, row, -value)]);
    let hub = (1..rows).flat_map(|row| [(0, row, -1.0), (row, 0, -1.0), (0, 0, 1.0), (row, row, 1.0)]);
    for (name, matrix) in [
        ("anisotropic", grids::anisotropic(20)),
        ("jumps", grids::checkerboard(25)),
        (
            "scattered",
            grids::diffusion([16; 3], |[x, y, z], _| 10f64.powi(((x * x + 3 * y * z + z) % 7) as i32)),
        ),
        ("line", grids::diffusion([5000, 1, 1], |_, _| 1.0)),
        ("singular", csr(rows, rows, &Vec::from_iter(insulated))),
        ("a hub", csr(rows, rows, &Vec::from_iter(plane.triplets().chain(hub)))),
        (
            "negative",
            csr(
                rows,
                rows,
                &Vec::from_iter(plane.triplets().map(|(row, column, value)| (row, column, -1e100 * value))),
            ),
        ),
        ("dominant", csr(rows, rows, &diffusion_matrix(rows, 70, 0.0, |_| 100.0))),
        ("one row", csr(1, 1, &[(0, 0, 3.0)])),
    ] {
        let iterations = multigrid_iterations(&scheduler, &matrix);
        assert!(iterations <= 18, "{name}: {iterations}");
    }
}

#[test]
fn incomplete_cholesky_recovers_from_a_negative_pivot() {
    // Kershaw's matrix is positive definite, and its last pivot is negative.
    let links = [(0, 1, -2.0), (1, 2, -2.0), (2, 3, -2.0), (0, 3, 2.0)];
    let links =
        links.into_iter().flat_map(|(row, column, value)| [(row, column, value), (column, row, value)]);
    let (triplets, b) = (Vec::from_iter(links.chain((0..4).map(|row| (row, row, 3.0)))), right_side(4));
    let solution = run(&start(&["host"]), "host", solve::<f64>("cg", &triplets, &b).preconditioner(Ic0));
    assert!(solution.iterations() <= 4 && relative_residual(&triplets, solution.x(), &b) <= 1e-8);
}

#[test]
fn a_preconditioner_moves_once_and_serves_similar_matrices() {
    Drivers::Real.run(|| {
        let (rig, b) = (Rig::new(Config::default()), right_side(2000));
        let (scheduler, device) = (&rig.scheduler, &device_ids(&rig.scheduler)[0]);
        let [first, later] = [0.0, 0.01].map(|decay| diffusion_matrix(2000, 40, 0.0, |_| decay));
        let pending = scheduler.defer(Precondition::new(csr::<f64>(2000, 2000, &first), Amg)).unwrap();
        let built = block_on(scheduler.wait(&pending)).unwrap();
        let a = block_on(scheduler.upload(csr::<f64>(2000, 2000, &later))).unwrap();
        let task = IterativeSolve::cg(a, block_on(scheduler.upload(&b)).unwrap()).preconditioned_by(&built);
        let uploaded = [(); 2].map(|()| {
            let solution = run(scheduler, device, task.clone());
            assert!(solution.iterations() < 20 && relative_residual(&later, solution.x(), &b) <= 1e-8);
            rig.device(device).uploaded_bytes
        });
        assert_eq!(uploaded[0], uploaded[1]);
    });
}

#[test]
fn a_preconditioner_that_does_not_fit_is_refused() {
    let (scheduler, other) = (start(&["host"]), start(&["host"]));
    let matrix = |[a, b, c, d]: [f64; 4]| csr::<f64>(2, 2, &[(0, 0, a), (0, 1, b), (1, 0, c), (1, 1, d)]);
    for (matrix, preconditioner, kind, cause) in [
        (csr(2, 3, &[]), Amg, Shape, "a 2 × 3 matrix is not square"),
        (matrix([1.0, 1.0, 1.0, 0.0]), Amg, Invalid, "diagonal, which is 0e0 in row 1"),
        (matrix([4.0, 1.0, 2.0, 4.0]), Ic0, Invalid, "1.000000e0 at (0, 1) but 2.000000e0 at (1, 0)"),
        (matrix([4.0, 1.0, 1.0, -4.0]), Ic0, NotPositiveDefinite, "row 1"),
        (matrix([1.0, 2.0, 2.0, 1.0]), Ic0, NotPositiveDefinite, "row 0"),
    ] {
        assert_refused(scheduler.submit(Precondition::new(matrix, preconditioner)), kind, cause);
    }
    let built = run(&scheduler, "host", Precondition::new(matrix([2.0, 1.0, 1.0, 2.0]), Ic0));
    let small = IterativeSolve::cg(csr(1, 1, &[(0, 0, 1.0)]), [1.0]).preconditioned_by(&built);
    assert_refused(scheduler.submit(small), Shape, "the preconditioner is for 2 rows, and the matrix has 1");
    let fitting = IterativeSolve::cg(matrix([2.0, 1.0, 1.0, 2.0]), [1.0; 2]).preconditioned_by(&built);
    assert_refused(other.submit(fitting), Foreign, "another scheduler");
    for kind in [Jacobi, Ilu0, Ic0, Amg] {
        assert!(run(&scheduler, "host", solve::<f64>("cg", &[], &[]).preconditioner(kind)).converged());
    }
}
