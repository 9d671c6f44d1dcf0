//! Preconditioned conjugate gradients (Hestenes and Stiefel, 1952).

use clotilla_device_actors::JobError;

use super::{Cycle, End, Inverse, Vectors, fits, own};
use crate::sparse::host::{combine, dot, each};
use clotilla_core::Real;

impl<T: Real> Vectors<T> {
    pub(super) async fn cg(&mut self, cycle: &Cycle) -> Result<(u32, End), JobError> {
        let Self { system, pace, candidate: d, r, spare, .. } = self;
        let (all, [p, q]) = (0..system.rows, own(spare, system.rows)?);
        system.fill(p, |_, p| p.fill(T::default()));
        let (mut rho, mut squared) =
            (1.0, each::<T, 0>(all.clone(), [], &|rows, []| [dot(&r[rows.clone()], &r[rows]), 0.0])[0]);
        for iteration in 0..cycle.limit {
            let z = system.preconditioned(r, q);
            let next_rho = match system.inverse {
                Inverse::Identity => squared,
                _ => each::<T, 0>(all.clone(), [], &|rows, []| [dot(&r[rows.clone()], &z[rows]), 0.0])[0],
            };
            let beta = next_rho / std::mem::replace(&mut rho, next_rho);
            if !fits::<T>(beta) || beta == 0.0 {
                return Ok((iteration, End::Breakdown));
            }
            system.fill(p, |rows, p| combine(1.0, &z[rows], beta, p));

            let alpha = rho / system.apply(p, q, p)[0];
            if !fits::<T>(alpha) {
                return Ok((iteration, End::Breakdown));
            }
            [squared, _] = each(all.clone(), [d, r], &|rows, [d, r]| {
                combine(alpha, &p[rows.clone()], 1.0, d);
                combine(-alpha, &q[rows], 1.0, r);
                [dot(r, r), 0.0]
            });
            if let Some(end) = system.verdict(squared, cycle) {
                return Ok((iteration + 1, end));
            }
            pace.after(system.work).await;
        }
        Ok((cycle.limit, End::Limit))
    }
}
