//! Running steps on all parts of a partitioned matrix, and passing values between them.

use std::marker::PhantomData;
use std::sync::Arc;

use clotilla_core::Real;
use clotilla_core::data::ResultArray;
use clotilla_core::data::csr::CsrPart;
use clotilla_core::data::partition::{Partition, Rounds, in_rounds, slice};
use clotilla_device_actors::{Job, JobError, Operand, Part, Profile};
use futures::future::BoxFuture;

use super::job::StepJob;
use super::step::{Made, PartStep, Step};

/// Whether each part can be given its share of `operands`, which a shared buffer does not allow.
pub(in crate::sparse) fn can_divide<'a>(operands: impl IntoIterator<Item = &'a Operand>) -> bool {
    !operands.into_iter().any(|operand| matches!(operand, Operand::Shared(_)))
}

/// A partitioned matrix, as the driver of a task's rounds sees it. A vector is an operand for each part.
pub(in crate::sparse) struct Parts<T> {
    parts: Arc<[CsrPart]>,
    rounds: Rounds,
    task: Profile,
    precision: PhantomData<T>,
}

/// What a step made on all parts.
pub(in crate::sparse) struct Outcome<T, const VECTORS: usize> {
    pub(in crate::sparse) vectors: [Vec<Operand>; VECTORS],
    /// Each part's sums.
    pub(in crate::sparse) sums: Vec<[f64; 2]>,
    /// The shared values of all parts, one part after another.
    pub(in crate::sparse) shared: Vec<T>,
}

impl<T: Real> Parts<T> {
    /// The job of the `task` that `drive` carries out. It reads the matrix, and `vectors` that are divided already.
    pub(in crate::sparse) fn job(
        parts: &Arc<[CsrPart]>,
        task: Profile,
        vectors: Vec<Operand>,
        drive: impl FnOnce(Self) -> BoxFuture<'static, Result<Part, JobError>>,
    ) -> Arc<dyn Job> {
        let new = |rounds| Self { parts: parts.clone(), rounds, task, precision: PhantomData };
        let sample = new(Rounds::default()).step_job(0, Step::Share, &[], &[], true);
        let operands = parts.iter().flat_map(|part| part.matrix.arrays.clone()).chain(vectors).collect();
        in_rounds(Partition::of_rows(parts), task, operands, sample, |rounds| drive(new(rounds)))
    }

    /// Each part's share of a vector with a value for each row.
    pub(in crate::sparse) fn divide(parts: &[CsrPart], vector: &Operand) -> Vec<Operand> {
        parts.iter().map(|part| slice(vector, &part.rows, size_of::<T>())).collect()
    }

    /// Zeros for the shared values of all parts.
    pub(in crate::sparse) fn shared_zeros(&self) -> Vec<T> {
        vec![T::default(); self.parts.iter().map(|part| part.shared.size() / size_of::<u32>()).sum()]
    }

    fn step_job(
        &self,
        index: usize,
        step: Step,
        inputs: &[&[Operand]],
        shared: &[T],
        keep: bool,
    ) -> Arc<dyn Job> {
        let part = self.parts[index].clone();
        let positions = if shared.is_empty() { &[] } else { part.ghosts.as_slice::<u32>() };
        let ghosts = Operand::Host(Vec::from_iter(positions.iter().map(|&at| shared[at as usize])).into());
        let inputs = inputs.iter().map(|vector| vector[index].clone()).collect();
        Arc::new(StepJob {
            step: PartStep { precision: T::PRECISION, step, part, inputs, ghosts, keep },
            task: self.task,
        })
    }

    async fn run_all(
        &self,
        step: Step,
        inputs: &[&[Operand]],
        shared: &[T],
        keep: bool,
    ) -> Result<Vec<Made<T>>, JobError> {
        let job = |index: usize| {
            (self.step_job(index, step, inputs, shared, keep), self.parts[index].device.clone())
        };
        let jobs = (0..self.parts.len()).map(job).collect();
        self.rounds.run(jobs).await
    }

    /// Runs `step` on every part. If it multiplies, `shared` must be the shared values of the vector that it
    /// multiplies.
    pub(in crate::sparse) async fn run<const VECTORS: usize>(
        &self,
        step: Step,
        inputs: &[&[Operand]],
        shared: &[T],
    ) -> Result<Outcome<T, VECTORS>, JobError> {
        let mut outcome =
            Outcome { vectors: [const { Vec::new() }; VECTORS], sums: Vec::new(), shared: Vec::new() };
        for Made { vectors, sums, shared } in self.run_all(step, inputs, shared, true).await? {
            for (all, vector) in outcome.vectors.iter_mut().zip(vectors) {
                if let ResultArray::Resident(data) = vector {
                    all.push(Operand::Resident(data));
                }
            }
            outcome.sums.push(sums);
            outcome.shared.extend_from_slice(shared.as_slice());
        }
        Ok(outcome)
    }

    /// As [`run`](Self::run), for a step whose one vector is the task's result.
    pub(in crate::sparse) async fn result(
        &self,
        step: Step,
        inputs: &[&[Operand]],
        shared: &[T],
        keep: bool,
    ) -> Result<ResultArray<T>, JobError> {
        let vectors =
            self.run_all(step, inputs, shared, keep).await?.into_iter().flat_map(|made| made.vectors);
        ResultArray::join(vectors.collect()).ok_or_else(|| JobError::Refused("a part gave no vector".into()))
    }
}
