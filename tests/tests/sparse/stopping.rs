//! Solves that cannot converge, or cannot start.

use clotilla::{Error, InputErrorKind, IterativeSolve, Preconditioner, Scheduler, StopReason};
use clotilla_tests::{Drivers, device_ids, runner, start};
use futures::executor::block_on;
use proptest::prelude::*;

use crate::{Float, METHODS, Triplets, csr, diffusion_matrix, relative_residual, solve, to_f64};

/// Runs `task` on each device, where it must stop for `reason` with a finite `x`. Returns the iteration
/// counts.
fn assert_stops<T: Float>(scheduler: &Scheduler, task: IterativeSolve<T>, reason: StopReason) -> Vec<u64> {
    let on = |device: String| {
        let solution = block_on(scheduler.submit(task.clone()).device(&device)).unwrap();
        assert_eq!((solution.stop_reason(), solution.converged()), (reason, false), "on {device}");
        assert!(to_f64(solution.x()).iter().all(|x| x.is_finite()) && solution.relative_residual() > 0.0);
        solution.iterations()
    };
    device_ids(scheduler).into_iter().map(on).collect()
}

#[test]
fn the_iteration_limit_is_exact_and_every_device_has_got_as_far() {
    Drivers::Real.run(|| {
        let (scheduler, triplets, b) = (start(&[]), diffusion_matrix(6400, 80, 0.0, |_| 0.0), [1.0; 6400]);
        for (method, limit) in METHODS.iter().flat_map(|method| [0, 1, 9, 31].map(|limit| (method, limit))) {
            let task = solve::<f64>(method, &triplets, &b).max_iterations(limit);
            assert!(
                assert_stops(&scheduler, task.clone(), StopReason::IterationLimit)
                    .iter()
                    .all(|&done| done == limit)
            );
            let on = |device| block_on(scheduler.submit(task.clone()).device(device)).unwrap();
            let residuals: Vec<_> = device_ids(&scheduler)
                .into_iter()
                .map(|id| relative_residual(&triplets, on(id).x(), &b))
                .collect();
            // BiCGStab magnifies rounding errors, so after 31 iterations the devices' residuals differ.
            let alike = |residual: &f64| (residual / residuals[0] - 1.0).abs() < 1e-4;
            assert!(
                residuals.iter().all(alike) || (*method, limit) == ("bicgstab", 31),
                "{method}: {residuals:?}"
            );
        }
    });
}

#[test]
fn a_tolerance_beyond_the_precision_is_stagnation_and_never_success() {
    Drivers::Real.run(|| {
        let (scheduler, triplets) =
            (start(&[]), diffusion_matrix(100, 10, 0.0, |cell| (1 + cell % 3) as f64));
        for method in METHODS {
            let in_f32 = assert_stops(
                &scheduler,
                solve::<f32>(method, &triplets, &[1.0; 100]).rtol(1e-10),
                StopReason::Stagnation,
            );
            let in_f64 = assert_stops(
                &scheduler,
                solve::<f64>(method, &triplets, &[1.0; 100]).rtol(0.0),
                StopReason::Stagnation,
            );
            assert!(in_f32.iter().chain(&in_f64).all(|&iterations| iterations < 1000));
        }
    });
}

#[test]
fn a_method_that_cannot_work_says_why_it_stopped() {
    Drivers::Real.run(|| {
        let scheduler = start(&[]);
        let (skew, b) = ([(0, 1, 1.0), (1, 0, -1.0)], [1.0, 0.0]);
        assert_stops(&scheduler, solve::<f64>("cg", &skew, &b), StopReason::Breakdown);
        assert_stops(&scheduler, solve::<f64>("bicgstab", &skew, &b), StopReason::Breakdown);
        // With a cyclic shift of five rows, the residual of GMRES does not fall until its fifth iteration.
        let shift: Triplets = (0..5).map(|row| (row, (row + 1) % 5, 1.0)).collect();
        let task = solve::<f64>("gmres", &shift, &[1.0, 0.0, 0.0, 0.0, 0.0]);
        assert!(
            assert_stops(&scheduler, task.clone().restart(4), StopReason::Stagnation)
                .iter()
                .all(|&done| done == 4)
        );
        assert_eq!(block_on(scheduler.submit(task)).unwrap().into_x(), [0.0, 1.0, 0.0, 0.0, 0.0]);
        for method in METHODS {
            assert_stops(&scheduler, solve::<f64>(method, &[], &b), StopReason::Breakdown);
        }
    });
}

#[test]
fn a_system_with_no_solution_never_converges() {
    Drivers::Real.run(|| {
        let scheduler = start(&[]);
        let row = || prop::collection::vec(-3..4i8, 3);
        let result = runner(24).run(&(row(), row(), 0..3usize), |(first, second, method)| {
            // The third row is the sum of the others, and its right side is not.
            let entries = |column: usize| [first[column], second[column], first[column] + second[column]];
            let triplets: Triplets =
                (0..9).map(|at| (at / 3, at % 3, entries(at % 3)[at / 3].into())).collect();
            let task = solve::<f64>(METHODS[method], &triplets, &[1.0; 3]).max_iterations(200);
            for device in device_ids(&scheduler) {
                let solution = block_on(scheduler.submit(task.clone()).device(device)).unwrap();
                // The least-squares residual is a third.
                prop_assert!(!solution.converged() && solution.relative_residual() > 0.333, "{solution:?}");
                prop_assert!(solution.x().iter().all(|x| x.is_finite()));
            }
            Ok(())
        });
        result.unwrap();
    });
}

#[test]
fn the_residual_is_true_where_plain_arithmetic_would_round_it_to_zero() {
    Drivers::Real.run(|| {
        let scheduler = start(&[]);
        // 3 times the nearest value to a third rounds to 1.
        let task =
            solve::<f64>("cg", &[(0, 0, 3.0)], &[1.0]).initial_guess([1.0 / 3.0]).rtol(0.0).max_iterations(0);
        for device in device_ids(&scheduler) {
            let solution = block_on(scheduler.submit(task.clone()).device(device)).unwrap();
            assert_eq!((solution.converged(), solution.relative_residual()), (false, 2f64.powi(-54)));
        }
    });
}

#[test]
fn jacobi_is_the_default_only_where_the_diagonal_allows() {
    let scheduler = start(&["host"]);
    let used = |triplets: &[_]| {
        block_on(scheduler.submit(solve::<f64>("gmres", triplets, &[1.0; 2]))).unwrap().preconditioner()
    };
    assert_eq!(used(&[(0, 0, 1.0), (1, 1, -2.0)]), Preconditioner::Jacobi);
    assert_eq!(used(&[(0, 0, 1.0), (1, 1, 0.0), (0, 1, 1.0), (1, 0, 1.0)]), Preconditioner::None);
}

#[test]
fn bad_input_is_refused_with_the_cause() {
    use InputErrorKind::{Invalid, Limit, NotFinite, Shape, Singular};
    Drivers::Real.run(|| {
        let scheduler = start(&[]);
        let (swap, ones) = (csr::<f64>(2, 2, &[(0, 0, 1.0), (0, 1, 1.0), (1, 0, 1.0)]), [1.0; 2]);
        let (task, resident_infinity) =
            (IterativeSolve::gmres(&swap, ones), block_on(scheduler.upload([1.0, f64::INFINITY])).unwrap());
        let full = csr(2, 2, &[(0, 0, 1.0), (0, 1, 1.0), (1, 0, 1.0), (1, 1, 1.0)]);
        let refused = |task: &IterativeSolve<f64>, device: &str, kind, cause| match block_on(
            scheduler.submit(task.clone()).device(device),
        ) {
            Err(Error::Input(error)) if error.kind() == kind && error.to_string().contains(cause) => {}
            other => panic!("{cause} on {device}: {other:?}"),
        };
        for (task, kind, cause) in [
            (IterativeSolve::cg(csr(2, 3, &[]), ones), Shape, "a 2 × 3 matrix is not square"),
            (IterativeSolve::cg(&swap, [1.0]), Shape, "the right side has 1 values, and the matrix 2 rows"),
            (task.clone().initial_guess([0.0; 3]), Shape, "the initial guess has 3 values"),
            (IterativeSolve::cg(&swap, [1.0, f64::NAN]), NotFinite, "value 1 of the right side is NaN"),
            (IterativeSolve::cg(&swap, &resident_infinity), NotFinite, "the right side is not finite"),
            (task.clone().initial_guess(&resident_infinity), NotFinite, "the initial guess is not finite"),
            (task.clone().rtol(f64::NAN), Invalid, "rtol: it must be finite"),
            (task.clone().atol(-1.0), Invalid, "atol: it must be finite and not negative"),
            (task.clone().restart(0), Limit, "from 1 to 1000, not 0"),
            (task.clone().preconditioner(Preconditioner::Jacobi), Invalid, "diagonal, which is 0e0 in row 1"),
            (task.preconditioner(Preconditioner::Ilu0), Invalid, "diagonal"),
        ] {
            device_ids(&scheduler).iter().for_each(|device| refused(&task, device, kind, cause));
        }
        refused(
            &IterativeSolve::cg(full, ones).preconditioner(Preconditioner::Ilu0),
            "host",
            Singular,
            "pivot of 0 in row 1",
        );
    });
}
