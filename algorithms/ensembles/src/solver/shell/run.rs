//! One launch of a member: it starts or resumes, advances within its budget, and leaves either its
//! results or a checkpoint. Where a launch ends changes no bit of the results.

use clotilla_codegen::ir::{Builder, Program, Value};

use super::{Checkpoint, Memory};
use crate::Status;
use crate::layout::{Argument, Buffer, Layout, Outcome, RUNNING};

/// The most attempts that one launch may allow a member.
pub(crate) const MAX_BUDGET: u32 = 1 << 22;

/// A way of advancing a member. Each method emits code, once.
pub(crate) trait Simulation {
    /// Prepares a member that is new.
    fn start(&self);

    /// Attempts one step.
    fn attempt(&self);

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
}

impl<'b> Shell<'b> {
    pub(crate) fn new(b: &'b Builder, layout: &'b Layout) -> Self {
        let (memory, checkpoint) = (Memory::new(b, layout), Checkpoint::new(b));
        Self {
            b,
            memory,
            status: b.variable(b.int(RUNNING)),
            steps: checkpoint.variable(b.int(0)),
            attempts_left: checkpoint.variable(memory.word(layout.max_attempts).broadcast()),
            checkpoint,
        }
    }

    pub(crate) fn is_running(&self) -> Value<'b> {
        self.status.eq(RUNNING)
    }

    /// Ends the member with `status` if `condition` holds, unless it has ended already.
    pub(crate) fn end_if(&self, condition: Value<'b>, status: Status) {
        self.status.set((condition & self.is_running()).select(self.b.int(status as i32), self.status));
    }

    /// Counts an accepted step.
    pub(crate) fn count_step(&self) {
        self.steps.set(self.steps + 1);
    }

    /// Writes the launch around `simulation`, and gives the finished program.
    pub(crate) fn run(&self, simulation: &impl Simulation) -> Program {
        let (b, layout) = (self.b, self.memory.layout);
        let is_new = b.argument(Argument::Resumed as usize).broadcast().eq(0);
        b.when(is_new, || simulation.start());
        b.when(!is_new, || self.checkpoint.load());

        let attempts_before = self.attempts_left.snapshot();
        b.repeat(
            b.argument(Argument::Budget as usize),
            || self.is_running() & self.attempts_left.gt(0),
            || {
                simulation.attempt();
                self.attempts_left.set(self.attempts_left - 1);
            },
        );
        self.end_if(self.attempts_left.eq(0), Status::MaxSteps);

        b.when(self.is_running(), || self.checkpoint.store());
        b.when(!self.is_running(), || {
            self.memory.store(layout.outcome, self.steps * Outcome::STEP as i32 + self.status);
            simulation.store_results();
        });
        b.store(Buffer::Status as usize, 0, self.status);
        b.store(Buffer::Work as usize, 0, attempts_before - self.attempts_left);

        b.finish(Buffer::interface(layout.fixed_reals.len(), |buffer| match buffer {
            Buffer::Varied => layout.counts.varied,
            Buffer::RealResults => layout.real_columns(0).len(),
            Buffer::IntResults => layout.int_columns.len(),
            Buffer::RealCheckpoint | Buffer::IntCheckpoint => self.checkpoint.columns(buffer),
            Buffer::Status | Buffer::Work => 1,
        }))
    }
}
