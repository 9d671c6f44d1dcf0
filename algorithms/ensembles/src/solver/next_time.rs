//! A time that a member knows beforehand, and at which one of its steps must end.

use clotilla_codegen::ir::Value;

use super::shell::{Memory, Shell};

/// The next time at which something is due. Times within rounding of it count as that time.
#[derive(Clone, Copy)]
pub(crate) struct NextTime<'b> {
    memory: Memory<'b>,
    /// A variable with the time multiplied by the direction of integration. It may be infinite.
    pub(crate) directed: Value<'b>,
}

impl<'b> NextTime<'b> {
    /// A new member has nothing due.
    pub(crate) fn new(shell: &Shell<'b>) -> Self {
        Self { memory: shell.memory, directed: shell.checkpoint.variable(shell.b.real(f64::INFINITY)) }
    }

    /// The last time that counts as the member's time `t`, multiplied by the direction.
    pub(crate) fn end_of(self, t: Value<'b>) -> Value<'b> {
        t.mul_add(self.memory.direction(), self.memory.resolution(t))
    }

    /// Where a step must end at the latest, if it must not pass `stop` either.
    pub(crate) fn stop(self, stop: Value<'b>) -> Value<'b> {
        let direction = self.memory.direction();
        self.directed
            .lt(stop.mul_add(direction, -self.memory.resolution(stop)))
            .select(self.directed * direction, stop)
    }

    /// Whether a member that is at `t` has reached it.
    pub(crate) fn is_due(self, t: Value<'b>) -> Value<'b> {
        self.directed.le(self.end_of(t))
    }

    /// `limit`, or if something is due there, a time before all that count as `limit`. Later times must be
    /// saved only once that has been done.
    pub(crate) fn save_limit(self, limit: Value<'b>) -> Value<'b> {
        let earlier = (self.memory.resolution(limit) * -2.0).mul_add(self.memory.direction(), limit);
        self.is_due(limit).select(earlier, limit)
    }
}
