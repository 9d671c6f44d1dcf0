//! A member's place in a list of times, at which something is read off its steps.
//!
//! A time is visited only once a step has passed it. One at the very end of a step is thus left to
//! the next step, or to the member's end, and sees what any event there has done.

use clotilla_codegen::ir::{Builder, Op, Type, Value};

use crate::layout::{ConstantWord, Slot};
use crate::solver::DataPlan;
use crate::solver::shell::{Memory, Shell};
use crate::solver::steppers::Step;

/// A listed time within this many roundings of an event's time counts as that time.
pub(super) const ROUNDINGS: f64 = 8.0;

/// Goes through rows of constant reals, each of which starts with a time. One that is never reached is the last.
pub(super) struct Cursor<'b> {
    b: &'b Builder,
    memory: Memory<'b>,
    /// The word that has the offset of the rows.
    table: Slot<ConstantWord>,
    /// The reals in a row.
    width: usize,
    /// The number of the member's first row, unless that is 0 for all.
    first: Option<Value<'b>>,
    /// How many rows the member has passed.
    pub(super) passed: Value<'b>,
    /// The most rows that any member has, without the last.
    pub(super) count: Value<'b>,
}

impl<'b> Cursor<'b> {
    /// At the first of the sweep's saved times.
    pub(super) fn over_saved_times(&Shell { b, memory, ref checkpoint, .. }: &Shell<'b>) -> Self {
        let (passed, count) = (checkpoint.variable(b.int(0)), memory.word(memory.layout.save_count));
        Self { b, memory, table: memory.layout.saved_times, width: 1, first: None, passed, count }
    }

    /// At the first of the member's rows of data.
    pub(super) fn over_data(&Shell { b, memory, ref checkpoint, .. }: &Shell<'b>, plan: &DataPlan) -> Self {
        let layout = memory.layout;
        let first = || memory.varied(b.index(layout.counts.varied - 1)).convert(Op::ToInt, Type::Int);
        Self {
            b,
            memory,
            table: layout.data_table.at(0),
            width: plan.row_width(),
            first: plan.has_ids.then(first),
            passed: checkpoint.variable(b.int(0)),
            count: memory.word(layout.data_table.at(1)),
        }
    }

    /// The offset of the current row in the table.
    fn row(&self) -> Value<'b> {
        let row = self.first.map_or(self.passed, |first| first + self.passed);
        if self.width == 1 { row } else { row * self.width }
    }

    pub(super) fn time(&self) -> Value<'b> {
        self.memory.list_entry(self.table, self.row())
    }

    /// The real at an index among those that follow the current time.
    pub(super) fn cell(&self, index: Value<'b>) -> Value<'b> {
        self.memory.list_entry(self.table, self.row() + (index + 1).broadcast())
    }

    /// How far the current time is beyond `t`, along the integration.
    fn lead(&self, t: Value<'b>) -> Value<'b> {
        (self.time() - t) * self.memory.direction()
    }

    /// Whether the current time comes before `t`.
    pub(super) fn is_due(&self, t: Value<'b>) -> Value<'b> {
        self.lead(t).lt(0.0)
    }

    /// Whether a member that has ended at `t` got as far as the current time.
    pub(super) fn was_reached(&self, t: Value<'b>) -> Value<'b> {
        self.lead(t).le(t.abs() * (ROUNDINGS * self.b.float.epsilon()))
    }

    /// Runs `visit` for each row, and moves past it, while `condition` holds.
    pub(super) fn visit_while(&self, condition: impl Fn() -> Value<'b>, visit: impl Fn()) {
        self.b.repeat(self.count, condition, || {
            visit();
            self.passed.set(self.passed + 1);
        });
    }

    /// Gives `visit` each time before `limit`, as a fraction of `step`.
    pub(super) fn visit_before(&self, step: &Step<'b>, limit: Value<'b>, visit: impl Fn(Value<'b>)) {
        self.visit_while(|| self.is_due(limit), || visit(((self.time() - step.t) / step.h).max(0.0)));
    }
}
