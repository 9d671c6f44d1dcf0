//! Systems whose rows differ greatly in size, and the scaled residual.

use clotilla::{Precision, Preconditioner, Scheduler};
use clotilla_tests::{Drivers, device_ids, start};
use futures::executor::block_on;

use crate::{Float, METHODS, Triplets, diffusion_matrix, product, relative_residual, solve, to_f64};

/// A system and its exact solution.
struct System {
    triplets: Triplets,
    b: Vec<f64>,
    x: Vec<f64>,
}

impl System {
    fn with_solution(triplets: Triplets, x: Vec<f64>) -> Self {
        Self { b: product(x.len(), &triplets, &x), triplets, x }
    }

    /// Diffusion on a grid `width` cells wide, whose first and last lines are held by adding `penalty` to the
    /// diagonal, as finite-element codes impose Dirichlet conditions.
    fn with_penalty(cells: usize, width: usize, penalty: f64) -> Self {
        let is_held = |cell| cell < width || cell >= cells - width;
        let triplets = diffusion_matrix(cells, width, 0.0, |cell| if is_held(cell) { penalty } else { 0.5 });
        Self::with_solution(triplets, (0..cells).map(|cell| (1 + cell % 3) as f64).collect())
    }

    /// `‖D⁻¹·(b − A·x)‖ / ‖D⁻¹·b‖` by plain loops.
    fn scaled_residual(&self, x: &[f64]) -> f64 {
        let mut maxima = vec![0.0_f64; x.len()];
        self.triplets.iter().for_each(|&(row, _, value)| maxima[row] = maxima[row].max(value.abs()));
        let divided = self.triplets.iter().map(|&(row, column, value)| (row, column, value / maxima[row]));
        let b: Vec<_> = self.b.iter().zip(&maxima).map(|(b, maximum)| b / maximum).collect();
        relative_residual(&divided.collect::<Triplets>(), x, &b)
    }

    fn error(&self, x: &[f64]) -> f64 {
        x.iter().zip(&self.x).fold(0.0, |worst, (found, exact)| (found - exact).abs().max(worst))
    }

    /// Solves it by the scaled rule on each device, and checks the answer.
    fn assert_solved<T: Float>(&self, scheduler: &Scheduler, method: &str, preconditioner: Preconditioner) {
        let task = solve::<T>(method, &self.triplets, &self.b).preconditioner(preconditioner);
        let (rtol, rounding) = if T::PRECISION == Precision::F32 { (1e-5, 2e-7) } else { (1e-8, 1e-15) };
        for device in device_ids(scheduler) {
            let solution =
                block_on(scheduler.submit(task.clone().stop_on_scaled_residual()).device(&device)).unwrap();
            let x = to_f64(solution.x());
            let (residual, error) = (self.scaled_residual(&x), self.error(&x));
            let case = format!("{method} with {preconditioner:?} in {} on {device}", T::PRECISION);
            assert!(solution.converged() && solution.scaled_residual() <= rtol, "{case}: {solution:?}");
            assert!((solution.scaled_residual() - residual).abs() <= 1e-3 * residual + rounding, "{case}");
            assert!(error < 300.0 * rtol && solution.iterations() < 200, "{case}: {error}, {solution:?}");
        }
    }
}

#[test]
fn a_penalty_meets_the_plain_rule_far_from_the_solution_and_the_scaled_residual_shows_it() {
    Drivers::Real.run(|| {
        let (scheduler, system) = (start(&[]), System::with_penalty(400, 20, 1e12));
        for (method, device) in
            METHODS.iter().flat_map(|&m| device_ids(&scheduler).into_iter().map(move |id| (m, id)))
        {
            let task = solve::<f64>(method, &system.triplets, &system.b);
            let solution = block_on(scheduler.submit(task).device(&device)).unwrap();
            assert!(
                solution.converged() && relative_residual(&system.triplets, solution.x(), &system.b) <= 1e-8
            );
            let residual = system.scaled_residual(solution.x());
            assert!(system.error(solution.x()) > 0.1 && residual > 0.01, "{method} on {device}");
            assert!((solution.scaled_residual() / residual - 1.0).abs() < 1e-9, "{method} on {device}");
        }
    });
}

#[test]
fn the_scaled_rule_solves_a_system_with_a_penalty() {
    Drivers::Real.run(|| {
        let scheduler = start(&[]);
        for (method, penalty) in
            METHODS.iter().flat_map(|&m| [1.0, 1e6, 1e12, 1e30].map(|penalty| (m, penalty)))
        {
            let system = System::with_penalty(401, 20, penalty);
            for preconditioner in [Preconditioner::Jacobi, Preconditioner::Ilu0] {
                system.assert_solved::<f64>(&scheduler, method, preconditioner);
                system.assert_solved::<f32>(&scheduler, method, preconditioner);
            }
        }
    });
}

#[test]
fn the_scaled_rule_solves_a_system_whose_equations_are_in_any_units() {
    Drivers::Real.run(|| {
        // The first row is longer than a row block, and the rows are divided among the host's threads.
        let (scheduler, rows) = (start(&[]), 70_001);
        let mut triplets = diffusion_matrix(rows, 100, 0.25, |_| 4.0);
        triplets.extend((200..5000).map(|column| (0, column, 1e-3)));
        triplets.iter_mut().for_each(|(row, _, value)| *value *= 10_f64.powi((*row * 7 % 25) as i32 - 12));
        let system =
            System::with_solution(triplets, (0..rows).map(|row| f64::from(row % 1000 == 7)).collect());
        for method in ["bicgstab", "gmres"] {
            system.assert_solved::<f64>(&scheduler, method, Preconditioner::None);
        }
    });
}

#[test]
fn an_empty_row_is_not_scaled() {
    Drivers::Real.run(|| {
        let scheduler = start(&[]);
        let task = solve::<f64>("gmres", &[(0, 0, 4.0)], &[12.0, 4.0]).initial_guess([3.0, 0.0]);
        for device in device_ids(&scheduler) {
            let solution =
                block_on(scheduler.submit(task.clone().stop_on_scaled_residual()).device(device)).unwrap();
            assert!(
                !solution.converged() && (solution.scaled_residual() - 0.8).abs() < 1e-15,
                "{solution:?}"
            );
        }
    });
}

#[test]
fn the_kernels_of_the_scaled_rule_are_clean_under_any_group_limit() {
    for (group, cells) in [(32, 13), (1, 7)] {
        Drivers::Oclgrind(group).run(|| {
            let (scheduler, system) = (start(&[]), System::with_penalty(cells, 2, 1e12));
            for method in ["cg", "bicgstab"] {
                system.assert_solved::<f32>(&scheduler, method, Preconditioner::Jacobi);
            }
        });
    }
}
