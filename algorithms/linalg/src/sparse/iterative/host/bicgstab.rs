//! BiCGStab (van der Vorst, 1992), preconditioned on the right.

use clotilla_core::Real;
use clotilla_device_actors::JobError;

use super::system::{CycleContext, scratch_vectors};
use crate::sparse::host::{axpby, dot, is_finite_in, noise, parallel_pass, update};
use crate::sparse::iterative::cycles::{Cycle, CycleEnd};

/// Runs one cycle. Returns the number of iterations, and why they ended.
pub(super) async fn run_cycle<T: Real>(
    context: CycleContext<'_, T>,
    cycle: &Cycle,
) -> Result<(u32, CycleEnd), JobError> {
    let CycleContext { system, preconditioner, yielder, d, r, scratch } = context;
    let (all, [shadow, p, v, t, y]) = (0..system.rows, scratch_vectors(scratch, system.rows)?);
    // Whether the dot product of the shadow residual, whose norm is 1, with a vector of this squared norm is
    // more than rounding error.
    let is_usable = |product: f64, squared: f64| product.abs() > system.settings.epsilon * squared.sqrt();
    let to_unit_norm = (3.0 / system.rows as f64).sqrt();
    let [mut next_rho, mut squared] = parallel_pass(all.clone(), [shadow, p, v], &|rows, [shadow, p, v]| {
        for (row, shadow) in rows.clone().zip(&mut *shadow) {
            *shadow =
                if cycle.seed == 0 { r[row] } else { T::nearest(to_unit_norm * noise(row, cycle.seed)) };
        }
        p.fill(T::default());
        v.fill(T::default());
        [dot(shadow, &r[rows.clone()]), dot(&r[rows.clone()], &r[rows])]
    });
    let (mut rho, mut alpha, mut omega) = (1.0, 1.0, 1.0);
    for iteration in 0..cycle.limit {
        let beta = next_rho / std::mem::replace(&mut rho, next_rho) * (alpha / omega);
        if !is_finite_in::<T>(beta) || !is_usable(rho, squared) {
            return Ok((iteration, CycleEnd::Breakdown));
        }
        update(p, |rows, p| {
            axpby(-omega, &v[rows.clone()], 1.0, p);
            axpby(1.0, &r[rows], beta, p);
        });

        let [v_dot_shadow, v_squared] =
            system.multiply_and_dot(preconditioner.apply(p, y, yielder).await, v, shadow);
        alpha = rho / v_dot_shadow;
        if !is_finite_in::<T>(alpha) || !is_usable(v_dot_shadow, v_squared) {
            return Ok((iteration, CycleEnd::Breakdown));
        }
        update(r, |rows, r| axpby(-alpha, &v[rows], 1.0, r));

        let [t_dot_r, t_squared] = system.multiply_and_dot(preconditioner.apply(r, y, yielder).await, t, r);
        // omega is 0/0 if the half step solved the system exactly. For any other cause, an omega of 0 makes
        // the next iteration report a breakdown.
        omega = if is_finite_in::<T>(t_dot_r / t_squared) { t_dot_r / t_squared } else { 0.0 };
        [next_rho, squared] = parallel_pass(all.clone(), [d, r], &|rows, [d, r]| {
            axpby(alpha, &p[rows.clone()], 1.0, d);
            axpby(omega, r, 1.0, d);
            axpby(-omega, &t[rows.clone()], 1.0, r);
            [dot(&shadow[rows], r), dot(r, r)]
        });
        if let Some(end) = cycle.check_residual(squared, system.settings.epsilon) {
            return Ok((iteration + 1, end));
        }
        yielder.record_work(system.iteration_work).await;
    }
    Ok((cycle.limit, CycleEnd::IterationLimit))
}
