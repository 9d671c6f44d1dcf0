//! BiCGStab (van der Vorst, 1992), preconditioned on the right.

use clotilla_device_actors::JobError;

use super::{Cycle, End, Vectors, fits, own};
use crate::sparse::host::{combine, dot, each};
use clotilla_core::Real;

/// From -1 to 1, with no pattern that a matrix is likely to share.
fn noise(index: usize, seed: u32) -> f64 {
    let bits = (index as u32).wrapping_add(seed.wrapping_mul(0x9e37_79b9)).wrapping_mul(0x85eb_ca6b);
    let bits = (bits ^ (bits >> 15)).wrapping_mul(0xc2b2_ae35);
    f64::from((bits ^ (bits >> 13)) as i32) / f64::from(1u32 << 31)
}

impl<T: Real> Vectors<T> {
    pub(super) async fn bicgstab(&mut self, cycle: &Cycle) -> Result<(u32, End), JobError> {
        let Self { system, pace, candidate: d, r, spare, .. } = self;
        let (all, [shadow, p, v, t, y]) = (0..system.rows, own(spare, system.rows)?);
        // Whether a vector's product with the shadow residual, of norm 1, is more than rounding.
        let is_usable = |product: f64, squared: f64| product.abs() > system.settings.epsilon * squared.sqrt();
        let to_unit_norm = (3.0 / system.rows as f64).sqrt();
        let [mut next_rho, mut squared] = each(all.clone(), [shadow, p, v], &|rows, [shadow, p, v]| {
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
            if !fits::<T>(beta) || !is_usable(rho, squared) {
                return Ok((iteration, End::Breakdown));
            }
            system.fill(p, |rows, p| {
                combine(-omega, &v[rows.clone()], 1.0, p);
                combine(1.0, &r[rows], beta, p);
            });

            let [along, of_v] = system.apply(system.preconditioned(p, y), v, shadow);
            alpha = rho / along;
            if !fits::<T>(alpha) || !is_usable(along, of_v) {
                return Ok((iteration, End::Breakdown));
            }
            system.fill(r, |rows, r| combine(-alpha, &v[rows], 1.0, r));

            let [along, of_t] = system.apply(system.preconditioned(r, y), t, r);
            // The half step may have been exact. If it was not, 0 makes the next direction break down.
            omega = if fits::<T>(along / of_t) { along / of_t } else { 0.0 };
            [next_rho, squared] = each(all.clone(), [d, r], &|rows, [d, r]| {
                combine(alpha, &p[rows.clone()], 1.0, d);
                combine(omega, r, 1.0, d);
                combine(-omega, &t[rows.clone()], 1.0, r);
                [dot(&shadow[rows], r), dot(r, r)]
            });
            if let Some(end) = system.verdict(squared, cycle) {
                return Ok((iteration + 1, end));
            }
            pace.after(system.work).await;
        }
        Ok((cycle.limit, End::Limit))
    }
}
