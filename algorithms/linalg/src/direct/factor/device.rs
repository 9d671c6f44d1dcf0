//! A factorisation's run on an OpenCL device.
//!
//! Only the pivots' sizes come back, unless one of them is small or bad. The factors are then examined in host
//! memory, by the rules that the host device uses.

use std::pin::pin;
use std::time::Duration;

use clotilla_device_actors::memory::Bytes;
use clotilla_device_actors::opencl::{Buffer, Session};
use clotilla_device_actors::{JobError, Operand};
use clotilla_input::InputError;
use futures::executor::block_on;
use futures::future::{Either, select};
use futures_timer::Delay;

use super::panels::{Buffers, PanelKernels};
use super::problem::{FactorProblem, MAX_REFACTORISATIONS};
use super::square::copy_by_columns;
use super::{cholesky, lu};
use crate::background::in_background;
use crate::dense_host::{FaerReal, parallel_copy};
use crate::direct::factorisation::Factorisation;

/// How often the device gets a command while the host examines its factors, so that it is not taken to be
/// stuck.
const HEARTBEAT: Duration = Duration::from_millis(250);

/// The inner error is a fault of the matrix, and the outer one a fault of the device.
pub(super) async fn run<T: FaerReal>(
    problem: FactorProblem,
    matrix: &Operand,
    session: &Session,
) -> Result<Result<Factorisation, InputError>, JobError> {
    let kernels = PanelKernels::new(problem, session).await?;
    let buffers = kernels.reserve(matrix).await?;
    kernels.load(&buffers)?;
    kernels.factorise(&buffers).await?;
    let run = Run { problem, session, kernels, buffers };
    let sizes = run.download(&run.buffers.sizes).await?;
    let sizes = Vec::from_iter(sizes.as_slice::<[T; 2]>().iter().map(|pair| pair.map(Into::into)));
    let smallest_pivot = if problem.is_lu() {
        lu::smallest_pivot(&sizes, problem.precision)
    } else {
        cholesky::smallest_pivot(&sizes)
    };
    match smallest_pivot {
        Ok(pivot) if problem.is_doubtful(pivot) => run.improve::<T>().await,
        Ok(_) => Ok(Ok(run.keep().await)),
        // A NaN or an infinity in the matrix always reaches a pivot, so it is looked for only now.
        Err(error) => {
            let values = run.download(&run.buffers.matrix).await?;
            Ok(run.on_host(move || problem.check_finite(values.as_slice::<T>())).await?.and(Err(error)))
        }
    }
}

struct Run<'a> {
    problem: FactorProblem,
    session: &'a Session,
    kernels: PanelKernels<'a>,
    buffers: Buffers,
}

impl Run<'_> {
    async fn download(&self, buffer: &Buffer) -> Result<Bytes, JobError> {
        Ok(self.session.download(buffer, 0..buffer.bytes()).await?.into())
    }

    /// Runs `work` on a thread of its own, so that the device's thread goes on serving other tasks.
    async fn on_host<R: Send + 'static>(
        &self,
        work: impl FnOnce() -> R + Send + 'static,
    ) -> Result<R, JobError> {
        let mut outcome = pin!(in_background(1, work));
        loop {
            match select(&mut outcome, Delay::new(HEARTBEAT)).await {
                Either::Left((outcome, _)) => return outcome,
                Either::Right(_) => self.session.zero(&self.buffers.sizes, 0..self.buffers.sizes.bytes())?,
            }
        }
    }

    /// The factors that are in the device's buffers.
    async fn keep(self) -> Factorisation {
        let square = self.session.keep(self.buffers.square).await;
        self.problem.factorisation(square, self.session.keep(self.buffers.pivots).await)
    }

    /// Examines doubtful factors, and factorises again if the rows' scales misled LU's pivoting.
    async fn improve<T: FaerReal>(self) -> Result<Result<Factorisation, InputError>, JobError> {
        let (problem, Buffers { matrix, square, pivots, .. }) = (self.problem, &self.buffers);
        let (values, mut retries) = (self.download(matrix).await?, MAX_REFACTORISATIONS);
        let mut factors = [self.download(square).await?, self.download(pivots).await?];
        loop {
            let (of, [square, pivots]) = (values.clone(), factors.clone());
            let examine = move || {
                block_on(problem.examine::<T>(
                    of.as_slice(),
                    square.as_slice(),
                    pivots.as_slice(),
                    retries > 0,
                ))
            };
            let verdict = self.on_host(examine).await?;
            let better = match verdict.row_scales {
                Some(scales) => self.factorise_scaled::<T>(values.clone(), scales).await?,
                None if retries == MAX_REFACTORISATIONS && verdict.outcome.is_ok() => {
                    return Ok(Ok(self.keep().await));
                }
                None => None,
            };
            match better {
                Some(Ok(better)) => (factors, retries) = (better, retries - 1),
                Some(Err(error)) => return Ok(Err(error)),
                None => {
                    return Ok(verdict.outcome.map(|()| {
                        let [square, pivots] = factors.map(|bytes| self.session.keep_host(bytes));
                        problem.factorisation(square, pivots)
                    }));
                }
            }
        }
    }

    /// The LU factors and pivots of the matrix of `values`, with the pivots chosen as if its rows were divided
    /// by `scales`. `None` if the scaled values leave the range of `T`.
    async fn factorise_scaled<T: FaerReal>(
        &self,
        values: Bytes,
        scales: Vec<f64>,
    ) -> Result<Option<Result<[Bytes; 2], InputError>>, JobError> {
        let (FactorProblem { precision, dimensions, .. }, Buffers { square, pivots, .. }) =
            (self.problem, &self.buffers);
        let divide = move || {
            let mut scaled = copy_by_columns(values.as_slice::<T>(), dimensions, None)?;
            lu::divide_rows(&mut scaled, &scales);
            Ok((scaled, scales))
        };
        let (scaled, scales) = self.on_host(divide).await??;
        self.session.write(square, &[bytemuck::cast_slice(&scaled)]).await?;
        drop(scaled);
        self.session
            .write(pivots, &[bytemuck::cast_slice(&Vec::from_iter(0..dimensions.rows as u32))])
            .await?;
        self.kernels.factorise(&self.buffers).await?;
        let (square, pivots) = (self.download(square).await?, self.download(pivots).await?);
        let restore = move || {
            let mut square = parallel_copy(square.as_slice::<T>())?;
            Ok(lu::restore_rows(&mut square, pivots.as_slice(), &scales).then(|| {
                lu::smallest_pivot(&lu::pivot_sizes(&square, dimensions.rows), precision)?;
                Ok([square.into(), pivots])
            }))
        };
        self.on_host(restore).await?
    }
}
