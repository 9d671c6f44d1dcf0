//! One launch of a member: it starts or resumes, advances within its budget, and leaves either its
//! results or a checkpoint. Where a launch ends changes no bit of the results.

use clotilla_codegen::ir::{Builder, Program, Value};

use super::{Checkpoint, Memory};
use crate::Status;
use crate::layout::{Argument, Buffer, Layout, Outcome, RUNNING};

/// The most attempts that one launch may allow a member.
pub(crate) const MAX_BUDGET: u32 = 1 << 22;

/// Work is counted in attempts at a step, with this many bits of fraction.
const WORK_FRACTION_BITS: u32 = 4;

/// A member that has put work off waits for at most this many attempts of its neighbours. All the lanes of a vector
/// pay for what one of them does, so those with such work do it together.
const MAX_WAIT: usize = 8;

/// A way of advancing a member. Each method emits code, once.
pub(crate) trait Simulation<'b> {
    /// Prepares a member that is new.
    fn start(&self);

    /// Attempts one step.
    fn attempt(&self);

    /// A variable that an attempt sets if the member must [`catch_up`](Self::catch_up) before its next one. None if
    /// the simulation never puts work off.
    fn waiting(&self) -> Option<Value<'b>> {
        None
    }

    /// Does what an attempt has put off, and clears [`waiting`](Self::waiting).
    fn catch_up(&self) {}

    /// Stores the results of a member that has ended, all but its outcome.
    fn store_results(&self);
}

/// What every member has, however it advances.
pub(crate) struct Shell<'b> {
    pub(crate) b: &'b Builder,
    pub(crate) memory: Memory<'b>,
    pub(crate) checkpoint: Checkpoint<'b>,
    status: Value<'b>,
    /// The accepted steps so far.
    steps: Value<'b>,
    /// How many more attempts the member may make before it ends as `max_steps`.
    attempts_left: Value<'b>,
    meter: Option<Meter<'b>>,
}

/// Counts the work of a launch in which attempts differ in cost, or do not all count towards `max_steps`.
struct Meter<'b> {
    /// The operations in a usual attempt.
    attempt_operations: usize,
    /// The work so far, in fixed point.
    work: Value<'b>,
}

impl<'b> Shell<'b> {
    /// A simulation that will [`charge`](Self::charge) or [`refund`](Self::refund_if) must give the
    /// operations in its usual attempt.
    pub(crate) fn new(b: &'b Builder, layout: &'b Layout, attempt_operations: Option<usize>) -> Self {
        let (memory, checkpoint) = (Memory::new(b, layout), Checkpoint::new(b));
        Self {
            b,
            memory,
            status: b.variable(b.int(RUNNING)),
            steps: checkpoint.variable(b.int(0)),
            attempts_left: checkpoint.variable(memory.word(layout.max_attempts).broadcast()),
            meter: attempt_operations
                .map(|attempt_operations| Meter { attempt_operations, work: b.variable(b.int(0)) }),
            checkpoint,
        }
    }

    pub(crate) fn is_running(&self) -> Value<'b> {
        self.status.eq(RUNNING)
    }

    /// Whether a member that has ended is neither ok nor stopped.
    pub(crate) fn has_failed(&self) -> Value<'b> {
        self.status.gt(Status::Stopped as i32)
    }

    /// Ends the member with `status` if `condition` holds, unless it has ended already.
    pub(crate) fn end_if(&self, condition: Value<'b>, status: Status) {
        self.status.set((condition & self.is_running()).select(self.b.int(status as i32), self.status));
    }

    /// Counts an accepted step.
    pub(crate) fn count_step(&self) {
        self.steps.set(self.steps + 1);
    }

    /// How many more steps the member may take in this launch, beside the attempt that is under way.
    pub(crate) fn spare_attempts(&self) -> Value<'b> {
        let budget = self.b.argument(Argument::Budget as usize).broadcast();
        let unused = self.meter.as_ref().map_or(budget, |meter| budget - (meter.work >> WORK_FRACTION_BITS));
        self.attempts_left.min(unused) - 1
    }

    /// Counts this many accepted steps that an attempt has taken beside its own.
    pub(crate) fn count_attempts(&self, count: Value<'b>) {
        self.steps.set(self.steps + count);
        self.attempts_left.set(self.attempts_left - count);
        self.meter.iter().for_each(|meter| meter.work.set(meter.work + count * (1 << WORK_FRACTION_BITS)));
    }

    /// Counts work beyond that of a usual attempt against the launch's budget.
    pub(crate) fn charge(&self, operations: usize) {
        if let Some(Meter { attempt_operations, work }) = self.meter {
            work.set(work + (operations << WORK_FRACTION_BITS).div_ceil(attempt_operations));
        }
    }

    /// Keeps this attempt from counting towards `max_steps`, if `condition` holds.
    pub(crate) fn refund_if(&self, condition: Value<'b>) {
        // However many are refunded, the count of steps must not overflow.
        let has_room = (self.steps + self.attempts_left).lt(Outcome::MAX_STEPS as i32);
        self.attempts_left.set((condition & has_room).select(self.attempts_left + 1, self.attempts_left));
    }

    /// Writes the launch around `simulation`, and gives the finished program.
    pub(crate) fn run(&self, simulation: &impl Simulation<'b>) -> Program {
        let (b, layout) = (self.b, self.memory.layout);
        let is_new = b.argument(Argument::Resumed as usize).broadcast().eq(0);
        b.when(is_new, || simulation.start());
        b.when(!is_new, || self.checkpoint.load());

        let (attempts_before, budget) =
            (self.attempts_left.snapshot(), b.argument(Argument::Budget as usize));
        let work = || self.meter.as_ref().map(|meter| meter.work >> WORK_FRACTION_BITS);
        let has_budget = || work().map_or(b.mask(true), |work| work.lt(budget.broadcast()));
        let may_attempt = || self.is_running() & self.attempts_left.gt(0) & has_budget();
        let attempt = || {
            simulation.attempt();
            self.attempts_left.set(self.attempts_left - 1);
            self.meter.iter().for_each(|meter| self.charge(meter.attempt_operations));
        };
        b.repeat(budget, may_attempt, || match simulation.waiting() {
            None => attempt(),
            Some(is_waiting) => {
                b.repeat(MAX_WAIT, || may_attempt() & !is_waiting, attempt);
                b.when(is_waiting, || simulation.catch_up());
            }
        });
        self.end_if(self.attempts_left.eq(0), Status::MaxSteps);

        b.when(self.is_running(), || self.checkpoint.store());
        b.when(!self.is_running(), || {
            self.memory.store(layout.outcome, self.steps * Outcome::STEP as i32 + self.status);
            simulation.store_results();
        });
        b.store(Buffer::Status as usize, 0, self.status);
        b.store(Buffer::Work as usize, 0, work().unwrap_or_else(|| attempts_before - self.attempts_left));

        b.finish(Buffer::interface(layout.fixed_reals.len(), |buffer| match buffer {
            Buffer::Varied => layout.counts.varied,
            Buffer::RealResults => layout.real_columns(0).len(),
            Buffer::IntResults => layout.int_columns.len(),
            Buffer::RealCheckpoint | Buffer::IntCheckpoint => self.checkpoint.columns(buffer),
            Buffer::Status | Buffer::Work | Buffer::Records => 1,
            Buffer::Log => 0,
            Buffer::Member => 2,
        }))
    }
}
