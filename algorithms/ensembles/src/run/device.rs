//! Solving on an OpenCL device.

use clotilla_core::PrecisionExt;
use std::sync::Arc;

use clotilla_device_actors::launch::Request;
use clotilla_device_actors::opencl::{Argument, Buffer, Program, Session};
use clotilla_device_actors::{Capabilities, JobError, Shape};

use super::source::{Spread, source};
use super::{Batch, Harvest, reduce};
use crate::Status;
use crate::check::{Problem, Reals};
use crate::results::{Geometry, RUNNING, Solved, failures};
use crate::solver::Solver;

/// A count for each status and for the unfinished, and then the turns.
const TALLY_BYTES: usize = (RUNNING as usize + 2) * size_of::<u32>();
/// PoCL compiles a kernel again for a launch with more work-items than this.
const MOST_CPU_ITEMS: u64 = 65_000;

pub(super) fn shape(problem: &Problem, device: &Capabilities) -> Shape {
    let (solver, real) = (&problem.solver, problem.precision().bytes());
    let Spread { lanes, group, fill } = Spread::new(solver, device);
    let [scratch_reals, scratch_ints] = solver.scratch;
    let working = (scratch_reals + solver.program.memory + problem.members.listed.len()) * real
        + (scratch_ints + 2) * size_of::<u32>();
    Shape {
        granularity: (lanes * group) as u64,
        min_saturating_units: fill as u64,
        min_efficient_units: fill as u64 * if lanes == 1 { 1 } else { 4 },
        max_units: if lanes == 1 { 1 << 24 } else { MOST_CPU_ITEMS * lanes as u64 },
        memory_per_unit: Geometry::member_bytes(problem) + working as u64,
        needs_build: true,
        ..Shape::default()
    }
}

async fn program(solver: &Arc<Solver>, session: &Session) -> Result<Program, JobError> {
    let shared = solver.clone();
    session.program(solver.key, move |device| source(&shared, device)).await
}

/// Builds the kernels. A driver may put off most of that until the first launch, so this makes one.
pub(super) async fn build(batch: &Batch, session: &Session) -> Result<(), JobError> {
    let (none, program) = (batch.part(0..0), program(&batch.problem.solver, session).await?);
    Launcher::new(&none, session, program).await?.launch(0, 0, false).await?;
    if batch.reduces && session.device().supports_f64 {
        reduce::program(batch.problem.precision(), session).await?;
    }
    Ok(())
}

pub(super) async fn solve(batch: &Batch, session: &Session) -> Result<Harvest, JobError> {
    let problem = &batch.problem;
    let mut launcher = Launcher::new(batch, session, program(&problem.solver, session).await?).await?;
    let (mut counts, mut turns) = ([0; Status::ALL.len()], 0);
    let (mut members, mut budget) = (batch.count(), None);
    while members > 0 {
        let next = batch.pace.budget(budget, members.max(launcher.spread.fill), session.launch_work());
        let [ended @ .., unfinished, taken] = launcher.launch(members, next, budget.is_some()).await?;
        counts.iter_mut().zip(ended).for_each(|(count, more)| *count += u64::from(more));
        (members, turns, budget) = ((unfinished as usize).min(members), turns + u64::from(taken), Some(next));
    }
    let early: u64 = counts.iter().sum();
    counts[Status::Ok as usize] = (batch.count() as u64).saturating_sub(early);
    batch.pace.learn(turns, batch.count());

    let (geometry, result) = launcher.finish();
    if batch.reduces && session.device().supports_f64 {
        let statistics = reduce::statistics(batch, session, &result, geometry, &counts).await?;
        let mut failed = Vec::new();
        if problem.rescue.is_some() && early > counts[Status::Stopped as usize] {
            let outcomes = session.download(&result, 0..geometry.count * size_of::<u32>()).await?;
            failed.extend(failures(batch.members.start, outcomes.as_slice()));
        }
        return Ok(Harvest { statistics, failed, turns, rows: Vec::new() });
    }
    let block =
        session.download(&result, 0..if early == 0 { geometry.end_times_at } else { geometry.size }).await?;
    Ok(batch.harvest(Solved { problem: problem.clone(), first: batch.members.start, geometry, block }, turns))
}

/// A batch's buffers.
struct Launcher<'a> {
    batch: &'a Batch,
    session: &'a Session,
    program: Program,
    spread: Spread,
    geometry: Geometry,
    /// In ints.
    scratch_reals_at: usize,
    inputs: Buffer,
    result: Buffer,
    scratch: Buffer,
    memory: Buffer,
    tally: Buffer,
    /// The slots that the next launch goes on with, and room for those that it leaves unfinished.
    lists: [Buffer; 2],
}

impl<'a> Launcher<'a> {
    async fn new(batch: &'a Batch, session: &'a Session, program: Program) -> Result<Self, JobError> {
        let (problem, solver) = (&*batch.problem, &*batch.problem.solver);
        let (geometry, spread, real) = (
            Geometry::new(problem, batch.count()),
            Spread::new(solver, session.device()),
            problem.precision().bytes(),
        );
        let own = batch.members.start as usize..batch.members.end as usize;
        let listed = Reals::new(
            problem.precision(),
            batch.listed.iter().flat_map(|values| &values[own.clone()]).copied(),
        );
        let parts = [bytemuck::cast_slice(&problem.words), problem.data.bytes(), listed.bytes()];
        let (stride, int) = (geometry.stride, size_of::<u32>());
        let scratch_reals_at = (solver.scratch[1] * stride).next_multiple_of(32);
        let buffer = |bytes: usize| session.buffer(bytes.max(int));
        let launcher = Self {
            inputs: buffer(parts.iter().map(|part| part.len()).sum())?,
            result: buffer(geometry.size)?,
            scratch: buffer(scratch_reals_at * int + solver.scratch[0] * stride * real)?,
            memory: buffer(solver.program.memory * stride.next_multiple_of(spread.lanes) * real)?,
            tally: buffer(TALLY_BYTES)?,
            lists: [buffer(stride * int)?, buffer(stride * int)?],
            batch,
            session,
            program,
            spread,
            geometry,
            scratch_reals_at,
        };
        session.write(&launcher.inputs, &parts).await?;
        Ok(launcher)
    }

    /// Gives this many `members` a `budget` of turns each, and returns the tally.
    async fn launch(
        &mut self,
        members: usize,
        budget: u32,
        resumed: bool,
    ) -> Result<[u32; RUNNING as usize + 2], JobError> {
        let (problem, Geometry { count, stride, reals_at, .. }) = (&*self.batch.problem, self.geometry);
        let (real, data) = (problem.precision().bytes(), problem.data.bytes());
        let buffers = [
            &self.inputs,
            &self.result,
            &self.scratch,
            &self.memory,
            &self.tally,
            &self.lists[0],
            &self.lists[1],
        ];
        let longs =
            [self.batch.members.start, (reals_at / size_of::<u32>()) as u64, self.scratch_reals_at as u64];
        let ints =
            [problem.words.len(), data.len() / real, count, stride, members, budget as usize, resumed.into()]
                .map(|int| int as u32);
        let arguments: Vec<_> = (buffers.into_iter().map(Argument::Buffer))
            .chain(longs.iter().map(Argument::value))
            .chain(ints.iter().map(Argument::value))
            .chain(data.chunks(real).take(problem.solver.program.uniforms).map(Argument::Value))
            .collect();
        let request = Request::guarded(members.div_ceil(self.spread.lanes).max(1), self.spread.group);
        self.session.zero(&self.tally, 0..TALLY_BYTES)?;
        // SAFETY: the kernel ignores work-items beyond `members`, which is at most `count`. Every slot
        // is below `count`, as a place or as the last launch listed it. `new` made room for `stride`
        // slots in each column that the solver's layout has, and the inputs are this problem's own.
        unsafe { self.session.launch(&self.program, "solve", &request, &arguments) }?;
        self.lists.swap(0, 1);
        Ok(bytemuck::pod_read_unaligned(self.session.download(&self.tally, 0..TALLY_BYTES).await?.as_slice()))
    }

    /// Frees all but the results.
    fn finish(self) -> (Geometry, Buffer) {
        (self.geometry, self.result)
    }
}
