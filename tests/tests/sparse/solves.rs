//! Solves that must converge.

use clotilla::{IterativeSolve, Precision, Preconditioner, Scheduler, Solution};
use clotilla_tests::{Drivers, device_ids, runner, start};
use futures::executor::block_on;
use futures::future::try_join_all;
use proptest::prelude::*;

use crate::{Float, METHODS, Triplets, diffusion_matrix, relative_residual, solve, to_f64};

fn right_side(rows: usize) -> Vec<f64> {
    (0..rows).map(|row| (row * row % 7) as f64 - 2.5).collect()
}

/// Runs `task` on every device at once, and checks each solution's claims against `triplets`.
fn assert_converges<T: Float>(
    scheduler: &Scheduler,
    task: IterativeSolve<T>,
    triplets: &Triplets,
    b: &[f64],
) -> Vec<Solution<Vec<T>>> {
    let (devices, rtol) = (device_ids(scheduler), if T::PRECISION == Precision::F32 { 1e-5 } else { 1e-8 });
    let solutions =
        block_on(try_join_all(devices.iter().map(|id| scheduler.submit(task.clone()).device(id)))).unwrap();
    for (solution, device) in solutions.iter().zip(devices) {
        let (residual, claimed) =
            (relative_residual(triplets, &to_f64(solution.x()), b), solution.relative_residual());
        let place = format!("{} rows in {} on {device}", b.len(), T::PRECISION);
        assert!(
            solution.converged() && residual <= rtol,
            "{place}: {} at {residual}",
            solution.stop_reason()
        );
        assert!((residual - claimed).abs() <= 1e-3 * residual + 1e-10, "{place}: {residual}, not {claimed}");
    }
    solutions
}

fn check<T: Float>(scheduler: &Scheduler, method: &str, rows: usize, jacobi: bool, restart: usize) {
    let advection = if method == "cg" { 0.0 } else { 0.5 };
    let (triplets, b) =
        (diffusion_matrix(rows, rows.isqrt(), advection, |cell| (1 + cell % 5) as f64), right_side(rows));
    let preconditioner = if jacobi { Preconditioner::Jacobi } else { Preconditioner::None };
    let task = solve::<T>(method, &triplets, &b).preconditioner(preconditioner).restart(restart);
    // The matrix's condition number is below 13, so only a faulty method would need more iterations.
    for solution in assert_converges(scheduler, task, &triplets, &b) {
        assert!(
            solution.iterations() <= if restart < 5 { 120 } else { 45 },
            "{method} took {}",
            solution.iterations()
        );
    }
}

#[test]
fn every_method_solves_any_size_on_every_device() {
    Drivers::Real.run(|| {
        let scheduler = start(&[]);
        let rows = prop::sample::select(vec![0, 1, 2, 3, 5, 255, 256, 257, 1009, 4099]);
        let restart = prop::sample::select(vec![1, 3, 4, 5, 30]);
        let result = runner(24).run(&(rows, any::<bool>(), restart), |(rows, jacobi, restart)| {
            for method in METHODS {
                check::<f32>(&scheduler, method, rows, jacobi, restart);
                check::<f64>(&scheduler, method, rows, jacobi, restart);
            }
            Ok(())
        });
        result.unwrap();
        // This size is divided among the host's threads, and has more row blocks than a large GPU has groups.
        METHODS.iter().for_each(|method| check::<f64>(&scheduler, method, 150_001, true, 6));
    });
}

#[test]
fn the_kernels_are_clean_under_any_group_limit() {
    for (group, rows, jacobi) in [(32, 259, true), (7, 7, false), (1, 5, true)] {
        Drivers::Oclgrind(group).run(|| {
            let scheduler = start(&[]);
            METHODS.iter().for_each(|method| check::<f32>(&scheduler, method, rows, jacobi, 6));
        });
    }
}

/// A matrix with a dense first row and column, and a diagonal.
fn arrowhead_matrix(rows: usize) -> Triplets {
    let spokes = (1..rows).flat_map(|row| [(0, row, -1.0), (row, 0, -1.0), (row, row, (2 + row % 3) as f64)]);
    spokes.chain([(0, 0, rows as f64)]).collect()
}

#[test]
fn a_row_as_long_as_the_matrix_is_no_obstacle() {
    Drivers::Real.run(|| {
        let (scheduler, triplets, b) = (start(&[]), arrowhead_matrix(70_001), right_side(70_001));
        for method in METHODS {
            assert_converges(&scheduler, solve::<f64>(method, &triplets, &b), &triplets, &b);
        }
        let task = solve::<f64>("gmres", &triplets, &b).preconditioner(Preconditioner::Ilu0);
        assert!(block_on(scheduler.submit(task)).unwrap().converged());
    });
}

#[test]
fn a_matrix_with_four_eigenvalues_takes_four_iterations_and_with_jacobi_one() {
    Drivers::Real.run(|| {
        let (scheduler, b) = (start(&[]), right_side(600));
        let triplets: Triplets = (0..600).map(|row| (row, row, (1 + row % 4) as f64)).collect();
        for method in METHODS {
            let task = solve::<f64>(method, &triplets, &b);
            for (task, expected) in [(task.clone().preconditioner(Preconditioner::None), 4), (task, 1)] {
                let solutions = assert_converges(&scheduler, task, &triplets, &b);
                assert!(solutions.iter().all(|solution| solution.iterations() == expected), "{method}");
            }
        }
    });
}

#[test]
fn ilu_is_exact_where_nothing_fills_in_and_helps_elsewhere() {
    Drivers::Real.run(|| {
        let (scheduler, b) = (start(&[]), right_side(900));
        for method in METHODS {
            let iterations = |triplets: &Triplets, preconditioner| {
                let task = solve::<f64>(method, triplets, &b).preconditioner(preconditioner);
                let solution = block_on(scheduler.submit(task)).unwrap();
                assert!(relative_residual(triplets, solution.x(), &b) <= 1e-8);
                solution.iterations()
            };
            let advection = if method == "cg" { 0.0 } else { 0.25 };
            let (band, plane) =
                (diffusion_matrix(900, 2, advection, |_| 0.5), diffusion_matrix(900, 30, advection, |_| 0.0));
            assert_eq!(iterations(&band, Preconditioner::Ilu0), 1, "{method}");
            assert!(
                2 * iterations(&plane, Preconditioner::Ilu0) < iterations(&plane, Preconditioner::Jacobi)
            );
        }
    });
}

#[test]
fn the_scale_of_the_problem_does_not_matter() {
    fn check<T: Float>(scheduler: &Scheduler, of_matrix: i32, of_b: i32) {
        let scaled = |(row, column, value): (_, _, f64)| (row, column, value * 2f64.powi(of_matrix));
        let triplets: Triplets = diffusion_matrix(50, 7, 0.0, |_| 1.0).into_iter().map(scaled).collect();
        let b: Vec<_> = right_side(50).iter().map(|b| b * 2f64.powi(of_b)).collect();
        for (method, preconditioner) in METHODS
            .iter()
            .flat_map(|method| [(method, Preconditioner::None), (method, Preconditioner::Jacobi)])
        {
            assert_converges(
                scheduler,
                solve::<T>(method, &triplets, &b).preconditioner(preconditioner),
                &triplets,
                &b,
            );
        }
    }
    Drivers::Real.run(|| {
        let scheduler = start(&[]);
        for (of_matrix, of_b) in [(1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, -1)] {
            check::<f64>(&scheduler, 700 * of_matrix, 700 * of_b);
            check::<f32>(&scheduler, 70 * of_matrix, 70 * of_b);
        }
    });
}

#[test]
fn bicgstab_restarts_where_the_textbook_form_breaks_down() {
    Drivers::Real.run(|| {
        let scheduler = start(&[]);
        // With `indefinite`, r·Ar is 0. With `lower`, the residual after one iteration is orthogonal to the
        // first residual.
        let indefinite = vec![(0, 1, 1.0), (1, 0, 1.0), (1, 1, 3.0)];
        let lower = vec![(0, 0, 1.0), (1, 0, 1.0), (1, 1, 2.0), (2, 1, 1.0), (2, 2, 3.0)];
        for (triplets, b) in [(indefinite, &[1.0, 0.0][..]), (lower, &[1.0, 0.0, 0.0])] {
            let task = solve::<f64>("bicgstab", &triplets, b).preconditioner(Preconditioner::None);
            assert_converges(&scheduler, task, &triplets, b);
        }
    });
}

#[test]
fn a_kept_solution_is_a_guess_that_needs_no_iteration() {
    Drivers::Real.run(|| {
        let (scheduler, triplets, b) =
            (start(&[]), diffusion_matrix(301, 17, 0.0, |_| 0.125), right_side(301));
        for device in device_ids(&scheduler) {
            let task = solve::<f64>("cg", &triplets, &b);
            let rough =
                block_on(scheduler.submit(task.clone().rtol(0.0).atol(1e-3).keep()).device(&device)).unwrap();
            let kept =
                block_on(scheduler.submit(task.clone().initial_guess(rough.x()).keep()).device(&device))
                    .unwrap();
            assert!(rough.converged() && (1e-6..1e-3).contains(&rough.relative_residual()));
            let x = block_on(scheduler.download(kept.x())).unwrap();
            for again in assert_converges(&scheduler, task.initial_guess(kept.x()), &triplets, &b) {
                assert!(again.iterations() == 0 && x == *again.x());
            }
            let zero = solve::<f64>("cg", &triplets, &[0.0; 301]).initial_guess(x);
            assert_eq!(block_on(scheduler.submit(zero).device(&device)).unwrap().into_x(), [0.0; 301]);
        }
    });
}
