//! Sweeps and reductions as tasks.

use std::ops::Range;
use std::sync::Arc;

use clotilla_core::task::Sealed;
use clotilla_core::{Collect, Plan, Real, SlowPlan, StreamTask, Task};
use clotilla_device_actors::Part;
use clotilla_input::InputError;

use crate::run::{PartResult, SweepJob, SweepPart};
use crate::{Chunk, Ensemble, Reduction, Schema, Statistics, Sweep};

/// The most quantities whose empty statistics are set up on the thread that submits a reduction.
const QUICK_STATISTICS: usize = 4096;

fn job<T: Real>(sweep: &Sweep<T>, reduces: bool) -> Result<SweepJob, InputError> {
    let (problem, members) = sweep.checked()?;
    let problem = if reduces { problem.for_statistics()? } else { problem };
    Ok(SweepJob(SweepPart::new(problem, members, reduces)))
}

impl<T> Sealed for Sweep<T> {}

impl<T: Real> Task for Sweep<T> {
    type Output = Ensemble<T>;

    fn plan(&self) -> Result<Plan<Ensemble<T>>, InputError> {
        let job = job(self, false)?;
        let schema = Schema(job.0.problem.clone());
        Ok(Plan::joining(job, |parts: Vec<PartResult>| {
            Some(Ensemble::new(
                schema,
                parts.into_iter().flat_map(|part| part.blocks).map(Chunk::new).collect(),
            ))
        }))
    }

    fn slow_plan(&self) -> Option<SlowPlan<Ensemble<T>>> {
        (!self.is_checked()).then(|| SlowPlan::new(self.clone(), self.listed_bytes()))
    }
}

impl<T: Real> StreamTask for Sweep<T> {
    type Chunk = Chunk<T>;

    fn chunks(part: Part) -> Vec<Chunk<T>> {
        part.downcast::<PartResult>().into_iter().flat_map(|part| part.blocks).map(Chunk::new).collect()
    }
}

impl<T> Sealed for Reduction<T> {}

impl<T: Real> Task for Reduction<T> {
    type Output = Statistics;

    fn plan(&self) -> Result<Plan<Statistics>, InputError> {
        let job = job(&self.0, true)?;
        Ok(Plan { collect: Box::new(Merging(Some(Statistics::empty(&job.0.problem)))), job: Arc::new(job) })
    }

    fn slow_plan(&self) -> Option<SlowPlan<Statistics>> {
        let is_large =
            || self.0.checked().is_ok_and(|(problem, _)| problem.statistics.len() > QUICK_STATISTICS);
        (!self.0.is_checked() || is_large()).then(|| SlowPlan::new(self.clone(), self.0.listed_bytes()))
    }
}

impl<T: Real> StreamTask for Reduction<T> {
    type Chunk = Statistics;

    fn chunks(part: Part) -> Vec<Statistics> {
        part.downcast::<PartResult>().into_iter().map(|part| part.statistics).collect()
    }
}

/// Merges the parts' statistics as they come, so that memory does not grow with their number. It holds
/// nothing once it has been given a part of another type.
struct Merging(Option<Statistics>);

impl Collect<Statistics> for Merging {
    fn push(&mut self, _: Range<u64>, part: Part) {
        match (part.downcast::<PartResult>(), &mut self.0) {
            (Ok(part), Some(statistics)) => statistics.absorb(&part.statistics),
            _ => self.0 = None,
        }
    }

    fn finish(self: Box<Self>) -> Option<Statistics> {
        self.0
    }
}
