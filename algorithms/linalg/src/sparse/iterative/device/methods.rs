//! One cycle of each iterative method, as a sequence of launches on an OpenCL device.
//!
//! A cycle starts from the residual `r`, and leaves its correction to `x` in `d`. It returns its number of
//! iterations, and why they ended.

use clotilla_core::Real;
use clotilla_device_actors::JobError;
use clotilla_device_actors::opencl::{Argument, Buffer};

use super::vectors::DeviceVectors;
use crate::sparse::iterative::cycles::{Cycle, CycleEnd};

impl<T: Real> DeviceVectors<'_, T> {
    pub(super) async fn cg(&self, cycle: &Cycle) -> Result<(u32, CycleEnd), JobError> {
        let (r, d, p, q, norm) =
            (&self.r, &self.d, &self.scratch[0], &self.scratch[1], T::nearest(cycle.norm));
        let (row_maxima, plain_per_scaled) = (&self.row_maxima, T::nearest(cycle.plain_per_scaled));
        // SAFETY: the arguments match the kernels in `cg.cl`, and every vector is padded to whole packs.
        unsafe {
            self.launch(
                "begin_cycle",
                &[],
                &[r, p, d, row_maxima],
                &[&plain_per_scaled, &norm].map(Argument::value),
            )?;
            let update_direction = || {
                let z = self.apply_steps(r, q)?;
                if self.problem.has_steps() {
                    self.launch("dot_preconditioned", &[], &[r, z], &[])?;
                }
                self.launch("update_direction", &[], &[z, p, d], &[])
            };
            update_direction()?;
            let iterate = |_| {
                self.multiply_and_dot(p, q, p)?;
                self.launch(
                    "update_residual",
                    &[],
                    &[r, q, row_maxima],
                    &[Argument::value(&plain_per_scaled)],
                )?;
                update_direction()
            };
            self.iterate_until_end(cycle.limit, iterate).await
        }
    }

    pub(super) async fn bicgstab(&self, cycle: &Cycle) -> Result<(u32, CycleEnd), JobError> {
        let (r, d, [shadow, p, v, t, y]) =
            (&self.r, &self.d, std::array::from_fn(|index| &self.scratch[index]));
        let norm = T::nearest(cycle.norm);
        // SAFETY: the arguments match the kernels in `bicgstab.cl`, and every vector is padded to whole
        // packs.
        unsafe {
            self.launch(
                "begin_cycle",
                &[],
                &[r, shadow, p, v, d],
                &[Argument::value(&norm), Argument::value(&cycle.seed)],
            )?;
            self.launch("update_direction", &[], &[r, v, p, y], &[])?;
            let preconditioned =
                |plain| if self.problem.fuses_jacobi() { Ok(y) } else { self.apply_steps(plain, y) };
            let iterate = |_| {
                self.multiply_and_dot(preconditioned(p)?, v, shadow)?;
                self.launch("half_step", &[], &[r, v, y], &[])?;
                self.multiply_and_dot(preconditioned(r)?, t, r)?;
                self.launch("update_residual", &[], &[r, t, p, shadow, d], &[])?;
                self.launch("update_direction", &[], &[r, v, p, y], &[])
            };
            self.iterate_until_end(cycle.limit, iterate).await
        }
    }

    pub(super) async fn gmres(&self, cycle: &Cycle) -> Result<(u32, CycleEnd), JobError> {
        let (w, [z, basis, least_squares, projections]) =
            (&self.r, std::array::from_fn(|index| &self.scratch[index]));
        let (norm, restart) = (T::nearest(cycle.norm), self.settings.restart as u32);
        let basis = &[Argument::Buffer(basis), Argument::Buffer(least_squares), Argument::value(&restart)];
        // SAFETY: the arguments match the kernels in `gmres.cl`, every vector is padded to whole packs, and
        // the other buffers have room for `restart` iterations, which no cycle exceeds.
        unsafe {
            self.launch("begin_cycle", basis, &[w, z], &[Argument::value(&norm)])?;
            let launch = |kernel, vectors: &[&Buffer], counts: &[u32]| {
                self.launch(kernel, basis, vectors, &counts.iter().map(Argument::value).collect::<Vec<_>>())
            };
            let iterate = |j| {
                // `d` is free until the cycle ends.
                self.multiply_and_dot(self.apply_steps(z, &self.d)?, w, z)?;
                for is_second_pass in [0, 1] {
                    launch("orthogonalise", &[w, projections], &[is_second_pass * (j + 1), j + 1])?;
                    launch("sum_projections", &[projections], &[j, is_second_pass])?;
                }
                launch("orthogonalise", &[w, projections], &[j + 1, 0])?;
                launch("extend_basis", &[w, z], &[j])
            };
            let (iterations, end) = self.iterate_until_end(cycle.limit.min(restart), iterate).await?;
            launch("back_substitute", &[], &[iterations])?;
            launch("combine_basis", &[&self.d], &[iterations])?;
            Ok((iterations, end))
        }
    }
}
