//! Running an iterative solve on an OpenCL device, for each right side in turn.

use clotilla_core::Real;
use clotilla_core::data::ResultArray;
use clotilla_device_actors::JobError;
use clotilla_device_actors::opencl::{Argument, Session};

use super::vectors::DeviceVectors;
use crate::sparse::error::RunError;
use crate::sparse::iterative::cycles::{self, Cycle, CycleEnd, Workspace};
use crate::sparse::iterative::problem::{Problem, column_positions};
use crate::sparse::iterative::settings::Method;
use crate::sparse::iterative::solution::Solved;
use crate::sparse::residual::Norms;

pub(in crate::sparse::iterative) async fn run<T: Real>(
    problem: &Problem,
    session: &Session,
) -> Result<Solved<T>, RunError> {
    let Problem { settings, sides, keep, .. } = *problem;
    let preconditioning = problem.preconditioning::<T>(session).await?;
    let mut vectors = DeviceVectors::<T>::new(problem, preconditioning.as_ref(), session).await?;
    let (is_single, mut columns) = (sides.columns == 1, Vec::new());
    for index in 0..sides.columns {
        vectors.begin_column(index)?;
        columns.push(
            cycles::solve(&mut vectors, settings, problem.guess.is_some(), (!is_single).then_some(index))
                .await?,
        );
        if !is_single {
            let target = (&vectors.solutions, column_positions(sides, index));
            // SAFETY: `solutions` has the dimensions of the right sides.
            unsafe { vectors.matrix.copy_strided(sides.rows, (&vectors.x, [0, 1]), target)? };
        }
    }
    let x = if is_single { vectors.x.clone() } else { vectors.solutions.clone() };
    drop(vectors);
    Ok(Solved { x: ResultArray::on_device(x, keep, session).await?, columns })
}

impl<T: Real> Workspace for DeviceVectors<'_, T> {
    async fn norms_of_b(&mut self) -> Result<Norms, JobError> {
        // SAFETY: the task checked that `b` has a value for each row.
        unsafe { self.norms(&self.b).await }
    }

    async fn load_guess(&mut self) -> Result<(), JobError> {
        let Some(&(_, dimensions)) = self.problem.guess.as_ref() else { return Ok(()) };
        let source = (&self.guesses, column_positions(dimensions, self.column));
        // SAFETY: the task checked that the guess has the shape of the right sides.
        unsafe { self.matrix.copy_strided(dimensions.rows, source, (&self.candidate, [0, 1])) }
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
        unsafe {
            // The residual is computed afresh after a cycle, so its buffer is free.
            let d = if self.settings.method == Method::Cg {
                &self.d
            } else {
                self.apply_steps(&self.d, &self.r)?
            };
            self.launch("add_correction", &[], &[&self.x, d, &self.candidate], &scalars)?;
        }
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
