//! Running an iterative solve on an OpenCL device.

use clotilla_core::Real;
use clotilla_core::data::ResultArray;
use clotilla_device_actors::JobError;
use clotilla_device_actors::opencl::{Argument, Session};

use super::vectors::DeviceVectors;
use crate::sparse::iterative::Solution;
use crate::sparse::iterative::cycles::{self, Cycle, CycleEnd, Norms, SolveError, Workspace};
use crate::sparse::iterative::problem::Problem;
use crate::sparse::iterative::settings::Method;

pub(in crate::sparse::iterative) async fn run<T: Real>(
    problem: &Problem,
    session: &Session,
) -> Result<Solution<ResultArray<T>>, SolveError> {
    let mut vectors = DeviceVectors::<T>::new(problem, session).await?;
    let convergence = cycles::solve(&mut vectors, problem.settings, problem.guess.is_some()).await?;
    let x = vectors.x.clone();
    drop(vectors);
    Ok(Solution { x: ResultArray::on_device(x, problem.keep, session).await?, convergence })
}

impl<T: Real> Workspace for DeviceVectors<'_, T> {
    async fn norms_of_b(&mut self) -> Result<Norms, JobError> {
        // SAFETY: the task checked that `b` has a value for each row.
        unsafe { self.norms(&self.b).await }
    }

    async fn load_guess(&mut self) -> Result<(), JobError> {
        self.matrix.session.copy(&self.guess, &self.candidate)
    }

    async fn cycle(&mut self, cycle: &Cycle) -> Result<(u32, CycleEnd), JobError> {
        self.target = cycle.target;
        if self.settings.divides_rows() {
            // SAFETY: both vectors are padded to whole packs.
            unsafe { self.launch("divide_rows", &[], &[&self.r, &self.row_maxima], &[])? };
        }
        let ended = match self.settings.method {
            Method::Cg => self.cg(cycle).await?,
            Method::BiCgStab => self.bicgstab(cycle).await?,
            Method::Gmres => self.gmres(cycle).await?,
        };
        let (norm, is_right_preconditioned) =
            (T::nearest(cycle.norm), u32::from(self.settings.method != Method::Cg));
        let scalars = [Argument::value(&norm), Argument::value(&is_right_preconditioned)];
        // SAFETY: each vector has a value for each row.
        unsafe { self.launch("add_correction", &[], &[&self.x, &self.d, &self.candidate], &scalars)? };
        Ok(ended)
    }

    async fn residual(&mut self) -> Result<Norms, JobError> {
        let vectors = [&self.candidate, &self.b, &self.r].map(Argument::Buffer);
        // SAFETY: each vector has a value for each row of the matrix, which is square.
        unsafe {
            self.matrix.launch("residual", &[&self.matrix.arguments(), &vectors])?;
            self.norms(&self.r).await
        }
    }

    fn accept(&mut self) {
        std::mem::swap(&mut self.x, &mut self.candidate);
    }
}
