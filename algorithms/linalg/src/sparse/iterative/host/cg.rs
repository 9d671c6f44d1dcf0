//! Preconditioned conjugate gradients (Hestenes and Stiefel, 1952).

use clotilla_core::Real;
use clotilla_device_actors::JobError;

use super::system::{CycleContext, scratch_vectors};
use crate::sparse::host::{axpby, dot, is_finite_in, parallel_pass, sum_over, update};
use crate::sparse::iterative::cycles::{Cycle, CycleEnd};

/// Runs one cycle. Returns the number of iterations, and why they ended.
pub(super) async fn run_cycle<T: Real>(
    context: CycleContext<'_, T>,
    cycle: &Cycle,
) -> Result<(u32, CycleEnd), JobError> {
    let CycleContext { system, preconditioner, yielder, d, r, scratch } = context;
    let (all, [p, q]) = (0..system.rows, scratch_vectors(scratch, system.rows)?);
    update(p, |_, p| p.fill(T::default()));
    let (mut rho, mut squared) =
        (1.0, parallel_pass::<T, 0>(all.clone(), [], &|rows, []| [dot(&r[rows.clone()], &r[rows]), 0.0])[0]);
    let measures_scaled = system.settings.measures_scaled();
    for iteration in 0..cycle.limit {
        let z = preconditioner.apply(r, q, yielder).await;
        let next_rho = if preconditioner.is_some() {
            parallel_pass::<T, 0>(all.clone(), [], &|rows, []| [dot(&r[rows.clone()], &z[rows]), 0.0])[0]
        } else {
            squared
        };
        let beta = next_rho / std::mem::replace(&mut rho, next_rho);
        if !is_finite_in::<T>(beta) || beta == 0.0 {
            return Ok((iteration, CycleEnd::Breakdown));
        }
        update(p, |rows, p| axpby(1.0, &z[rows], beta, p));

        let alpha = rho / system.multiply_and_dot(p, q, p)[0];
        if !is_finite_in::<T>(alpha) {
            return Ok((iteration, CycleEnd::Breakdown));
        }
        let scaled_squared;
        [squared, scaled_squared] = parallel_pass(all.clone(), [d, r], &|rows, [d, r]| {
            axpby(alpha, &p[rows.clone()], 1.0, d);
            axpby(-alpha, &q[rows.clone()], 1.0, r);
            let scaled_square = |r: f64, maximum: f64| (r * cycle.plain_per_scaled / maximum).powi(2);
            [
                dot(r, r),
                if measures_scaled { sum_over(r, &system.row_maxima[rows], scaled_square) } else { 0.0 },
            ]
        });
        if let Some(end) = cycle
            .check_residual(if measures_scaled { scaled_squared } else { squared }, system.settings.epsilon)
        {
            return Ok((iteration + 1, end));
        }
        yielder.record_work(system.iteration_work).await;
    }
    Ok((cycle.limit, CycleEnd::IterationLimit))
}
