//! Running an iterative solve on the host device, for each right side in turn.

use clotilla_core::Real;
use clotilla_core::data::{Dimensions, ResultArray};
use clotilla_device_actors::memory::{Bytes, zeros};
use clotilla_device_actors::{Host, JobError};

use super::preconditioner::HostPreconditioner;
use super::system::{CycleContext, System};
use super::{bicgstab, cg, gmres};
use crate::sparse::error::RunError;
use crate::sparse::host::{HostCsr, update};
use crate::sparse::iterative::cycles::{self, Cycle, CycleEnd, Workspace};
use crate::sparse::iterative::problem::{Problem, column_positions};
use crate::sparse::iterative::settings::Method;
use crate::sparse::iterative::solution::Solved;
use crate::sparse::residual::{Norms, norms, residual};
use crate::sparse::yielder::Yielder;

pub(in crate::sparse::iterative) async fn run<T: Real>(
    problem: &Problem,
    host: &Host,
) -> Result<Solved<T>, RunError> {
    let Problem { settings, sides, keep, .. } = *problem;
    let (matrix, b) = (HostCsr::<T>::new(&problem.matrix, host).await?, host.read(&problem.b).await?);
    let guess = match &problem.guess {
        Some((guess, dimensions)) => Some((host.read(guess).await?, *dimensions)),
        None => None,
    };
    let system = System::new(problem, &matrix)?;
    let mut workspace = HostWorkspace {
        preconditioner: HostPreconditioner::new(problem, &system.matrix, &system.row_maxima, host).await?,
        matrix,
        system,
        yielder: Yielder::new(host),
        b: b.clone(),
        guess: None,
        x: zeros(sides.rows)?,
        candidate: zeros(sides.rows)?,
        r: zeros(sides.rows)?,
        scratch: Vec::new(),
    };
    let is_single = sides.columns == 1;
    let (mut x, mut columns) = (zeros(if is_single { 0 } else { sides.rows * sides.columns })?, Vec::new());
    for index in 0..sides.columns {
        workspace.b = column::<T>(&b, sides, index);
        workspace.guess = guess.as_ref().map(|(guess, dimensions)| column::<T>(guess, *dimensions, index));
        workspace.r.copy_from_slice(workspace.b.as_slice());
        columns.push(
            cycles::solve(&mut workspace, settings, guess.is_some(), (!is_single).then_some(index)).await?,
        );
        if is_single {
            std::mem::swap(&mut x, &mut workspace.x);
        } else {
            let [first, stride] = column_positions(sides, index);
            let places = x.iter_mut().skip(first).step_by(stride);
            workspace.x.iter_mut().zip(places).for_each(|(from, to)| *to = std::mem::take(from));
            workspace.yielder.record_work(workspace.system.iteration_work).await;
        }
    }
    Ok(Solved { x: ResultArray::on_host(x, keep, host), columns })
}

/// One column of a matrix with these `values`, which is copied only if it is not contiguous.
fn column<T: Real>(values: &Bytes, dimensions: Dimensions, index: usize) -> Bytes {
    match column_positions(dimensions, index) {
        [first, 1] => values.slice(first * size_of::<T>()..(first + dimensions.rows) * size_of::<T>()),
        [first, stride] => {
            Vec::from_iter(values.as_slice::<T>().iter().copied().skip(first).step_by(stride)).into()
        }
    }
}

struct HostWorkspace<T> {
    /// The user's matrix, with which the true residual is computed.
    matrix: HostCsr<T>,
    system: System<T>,
    preconditioner: HostPreconditioner<T>,
    yielder: Yielder,
    b: Bytes,
    guess: Option<Bytes>,
    x: Vec<T>,
    /// The candidate for the next `x`. During a cycle it holds only the correction.
    candidate: Vec<T>,
    /// The residual.
    r: Vec<T>,
    /// The method's own vectors, kept from one cycle to the next.
    scratch: Vec<Vec<T>>,
}

impl<T: Real> Workspace for HostWorkspace<T> {
    async fn norms_of_b(&mut self) -> Result<Norms, JobError> {
        Ok(norms(self.b.as_slice(), &self.system.row_maxima))
    }

    async fn load_guess(&mut self) -> Result<(), JobError> {
        self.guess.iter().for_each(|guess| self.candidate.copy_from_slice(guess.as_slice()));
        Ok(())
    }

    async fn cycle(&mut self, cycle: &Cycle) -> Result<(u32, CycleEnd), JobError> {
        if self.system.settings.divides_rows() {
            let row_maxima = &self.system.row_maxima;
            update(&mut self.r, |rows, r| {
                r.iter_mut().zip(&row_maxima[rows]).for_each(|(r, &maximum)| *r = *r / maximum);
            });
        }
        self.system.divide(&mut self.r, cycle.norm);
        update(&mut self.candidate, |_, part| part.fill(T::default()));
        let method = self.system.settings.method;
        let Self { system, preconditioner, yielder, x, candidate, r, scratch, .. } = self;
        let context = CycleContext { system, preconditioner, yielder, r, d: candidate, scratch };
        let ended = match method {
            Method::Cg => cg::run_cycle(context, cycle).await?,
            Method::BiCgStab => bicgstab::run_cycle(context, cycle).await?,
            Method::Gmres => gmres::run_cycle(context, cycle).await?,
        };
        // BiCGStab and GMRES precondition on the right, so the preconditioner is still to be applied to their
        // correction.
        if method != Method::Cg && preconditioner.is_some() {
            preconditioner.apply(candidate, r, yielder).await;
            std::mem::swap(candidate, r);
        }
        let norm = T::nearest(cycle.norm);
        update(candidate, |rows, part| {
            part.iter_mut().zip(&x[rows]).for_each(|(step, &x)| *step = x + *step * norm * system.scale);
        });
        Ok(ended)
    }

    async fn residual(&mut self) -> Result<Norms, JobError> {
        residual(&self.matrix, &self.candidate, self.b.as_slice(), &mut self.r);
        self.yielder.record_work(self.system.iteration_work).await;
        Ok(norms(&self.r, &self.system.row_maxima))
    }

    fn accept(&mut self) {
        std::mem::swap(&mut self.x, &mut self.candidate);
    }
}
