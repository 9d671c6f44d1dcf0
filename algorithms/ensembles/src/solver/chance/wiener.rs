//! Which of its normal draws give a member's Wiener increments over a step.
//!
//! The stops that are known beforehand, such as doses, divide a step of the grid into *pieces*, and each piece
//! has draws of its own. An event that the path itself causes must not have new ones: the rest of the piece
//! would then not make up for the part that led to the event, and that would bias the path. So along a piece
//! the processes are straight lines.

use clotilla_codegen::ir::{Op, Value};

use super::streams::LATER_PIECES;
use crate::solver::control::Fixed;
use crate::solver::shell::Shell;
use crate::solver::steppers::Step;

/// The piece that a member is in.
pub(super) struct Pieces<'a, 'b> {
    shell: &'a Shell<'b>,
    grid: Fixed<'a, 'b>,
    /// Where it ends.
    pub(super) end: Value<'b>,
    length: Value<'b>,
    /// The number of the grid's step that it is in, or −1 before the first.
    step: Value<'b>,
    /// 0 if it is the first of its step, and otherwise [`LATER_PIECES`].
    offset: Value<'b>,
    /// The number of the last piece that was not the first of its step, or −1.
    later: Value<'b>,
}

/// Where the normal draws for some stretch of time are, and what they are multiplied by.
pub(super) struct Increment<'b> {
    pub(super) position: Value<'b>,
    /// What is added to each process's stream.
    pub(super) offset: Value<'b>,
    /// The stretch's length.
    pub(super) h: Value<'b>,
    pub(super) deviation: Value<'b>,
}

impl<'a, 'b> Pieces<'a, 'b> {
    pub(super) fn new(shell: &'a Shell<'b>, grid: Fixed<'a, 'b>) -> Self {
        let &Shell { b, memory, ref checkpoint, .. } = shell;
        let [end, length] = [memory.start(), b.real(1.0)].map(|initial| checkpoint.variable(initial));
        let [step, offset, later] = [-1, 0, -1].map(|initial| checkpoint.variable(b.int(initial)));
        Self { shell, grid, end, length, step, offset, later }
    }

    /// Whether a member at the time `t` is at a point of the grid, and has drawn nothing for the step from there.
    pub(super) fn is_at_point(&self, t: Value<'b>) -> Value<'b> {
        let step = self.grid.step();
        t.eq(self.grid.time(step)) & self.step.ne(step)
    }

    /// Enters the piece that `step` is in, and gives the step's increment.
    pub(super) fn enter(&self, step: &Step<'b>) -> Increment<'b> {
        let (&Shell { b, memory, .. }, number) = (self.shell, self.grid.step());
        let is_new = step.end.gt(self.end);
        b.when(is_new, || {
            // Whole steps all have the length `dt`, however their ends are rounded.
            let is_whole = self.is_at_point(step.t) & step.end.eq(self.grid.time(number + 1));
            let is_later = self.step.eq(number);
            self.length.set(is_whole.select(memory.real(memory.layout.dt), step.h));
            self.later.set(is_later.select(self.later + 1, self.later));
            self.offset.set(is_later.select(b.int(LATER_PIECES), 0));
            self.step.set(number);
            self.end.set(step.end);
        });
        self.increment(is_new, step.h)
    }

    /// The increment over the whole piece if that `is_wanted`, and otherwise over a part of the length `h`.
    pub(super) fn increment(&self, is_wanted: Value<'b>, h: Value<'b>) -> Increment<'b> {
        let root = self.length.apply(Op::Sqrt, &[]);
        Increment {
            position: self.offset.eq(0).select(self.step, self.later),
            offset: self.offset.snapshot(),
            h: is_wanted.select(self.length, h),
            deviation: is_wanted.select(root, h / root),
        }
    }
}
