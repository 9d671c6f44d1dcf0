//! Running an iterative solve on the host device: its vectors, and its true residual.

use clotilla_core::Real;
use clotilla_core::data::ResultArray;
use clotilla_device_actors::memory::{Bytes, zeros};
use clotilla_device_actors::{Host, JobError};

use super::system::{CycleContext, System};
use super::yielder::Yielder;
use super::{bicgstab, cg, gmres, row_scaling};
use crate::sparse::host::HostCsr;
use crate::sparse::iterative::Solution;
use crate::sparse::iterative::cycles::{self, Cycle, CycleEnd, Norms, SolveError, Workspace};
use crate::sparse::iterative::problem::Problem;
use crate::sparse::iterative::settings::Method;

pub(in crate::sparse::iterative) async fn run<T: Real>(
    problem: &Problem,
    host: &Host,
) -> Result<Solution<ResultArray<T>>, SolveError> {
    let (settings, rows) = (problem.settings, problem.matrix.metadata.rows);
    let (matrix, b) = (HostCsr::<T>::new(&problem.matrix, host).await?, host.read(&problem.b).await?);
    let guess = match &problem.guess {
        Some(guess) => Some(host.read(guess).await?),
        None => None,
    };
    let mut yielder = Yielder::new(host);
    let system = System::new(problem, &matrix, &mut yielder).await?;
    let mut r = zeros(rows)?;
    r.copy_from_slice(b.as_slice());
    let mut workspace = HostWorkspace {
        matrix,
        system,
        yielder,
        b,
        guess,
        x: zeros(rows)?,
        candidate: zeros(rows)?,
        r,
        scratch: Vec::new(),
    };
    let convergence = cycles::solve(&mut workspace, settings, problem.guess.is_some()).await?;
    Ok(Solution { x: ResultArray::on_host(workspace.x, problem.keep, host), convergence })
}

struct HostWorkspace<T> {
    /// The user's matrix, with which the true residual is computed.
    matrix: HostCsr<T>,
    system: System<T>,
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

/// `b − row·x` as if in twice the precision of f64: Dot2 of Ogita, Rump and Oishi, "Accurate sum and dot
/// product" (2005).
#[inline]
fn compensated_residual<T: Real>(b: T, (columns, values): (&[u32], &[T]), x: &[T]) -> f64 {
    let (mut sum, mut errors) = (b.into(), 0.0);
    for (&column, &value) in columns.iter().zip(values) {
        let (a, factor) = (-value.into(), x[column as usize].into());
        let product = a * factor;
        let next = sum + product;
        let of_product = next - sum;
        errors += (sum - (next - of_product)) + (product - of_product) + f64::mul_add(a, factor, -product);
        sum = next;
    }
    sum + errors
}

impl<T: Real> Workspace for HostWorkspace<T> {
    async fn norms_of_b(&mut self) -> Result<Norms, JobError> {
        Ok(row_scaling::norms(self.b.as_slice(), &self.system.row_maxima))
    }

    async fn load_guess(&mut self) -> Result<(), JobError> {
        self.guess.iter().for_each(|guess| self.candidate.copy_from_slice(guess.as_slice()));
        Ok(())
    }

    async fn cycle(&mut self, cycle: &Cycle) -> Result<(u32, CycleEnd), JobError> {
        if self.system.settings.divides_rows() {
            let row_maxima = &self.system.row_maxima;
            self.system.update(&mut self.r, |rows, r| {
                r.iter_mut().zip(&row_maxima[rows]).for_each(|(r, &maximum)| *r = *r / maximum);
            });
        }
        self.system.divide(&mut self.r, cycle.norm);
        self.system.update(&mut self.candidate, |_, part| part.fill(T::default()));
        let method = self.system.settings.method;
        let Self { system, yielder, x, candidate, r, scratch, .. } = self;
        let context = CycleContext { system, yielder, r, d: candidate, scratch };
        let ended = match method {
            Method::Cg => cg::run_cycle(context, cycle).await?,
            Method::BiCgStab => bicgstab::run_cycle(context, cycle).await?,
            Method::Gmres => gmres::run_cycle(context, cycle).await?,
        };
        // BiCGStab and GMRES precondition on the right, so the preconditioner is still to be applied to their
        // correction.
        if method != Method::Cg && system.is_preconditioned() {
            system.preconditioned(candidate, r);
            std::mem::swap(candidate, r);
        }
        let norm = T::nearest(cycle.norm);
        system.update(candidate, |rows, part| {
            part.iter_mut().zip(&x[rows]).for_each(|(step, &x)| *step = x + *step * norm * system.scale);
        });
        Ok(ended)
    }

    async fn residual(&mut self) -> Result<Norms, JobError> {
        let (matrix, b, x) = (&self.matrix, self.b.as_slice::<T>(), &self.candidate);
        matrix.parallel_row_pass(0, &mut self.r, &|rows, r| {
            for ((row, entries), r) in rows.clone().zip(matrix.rows(rows)).zip(r) {
                // Adding `0·x` makes the residual NaN where `x` is not finite, even if its column is empty.
                *r = T::nearest(compensated_residual(b[row], entries, x) + 0.0 * x[row].into());
            }
            [0.0; 2]
        });
        self.yielder.record_work(self.system.iteration_work).await;
        Ok(row_scaling::norms(&self.r, &self.system.row_maxima))
    }

    fn accept(&mut self) {
        std::mem::swap(&mut self.x, &mut self.candidate);
    }
}
