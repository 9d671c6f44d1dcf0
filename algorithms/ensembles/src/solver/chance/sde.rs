//! Fixed steps of equations with noise. Between the ends of a step, the path is taken to be straight.

use clotilla_codegen::ir::{Array, Op, Type, Value, Vectors};

use super::streams::{SECOND_DRAW, STEPS_IN_BLOCK, Streams};
use super::wiener::{Increment, Pieces};
use super::{Diffusion, sriw1};
use crate::solver::control::Fixed;
use crate::solver::groups::{STEP, WIENER};
use crate::solver::right_side::{Point, RightSide};
use crate::solver::shell::Shell;
use crate::solver::steppers::{Attempt, Dense, Step, Stepper};

/// Coasting has the code of a block's steps, and their draws in registers. A step with more operations than this
/// would gain too little for that.
const MAX_COASTING_OPERATIONS: usize = 1_000;

pub(crate) struct Sde<'a, 'b> {
    shell: &'a Shell<'b>,
    diffusion: &'b Diffusion,
    right_side: &'a RightSide<'a, 'b>,
    /// Under `sriw1`, the factors of the noise and the place of each state's process.
    diagonal: Option<(RightSide<'a, 'b>, &'b [usize])>,
    grid: Fixed<'a, 'b>,
    pieces: Pieces<'a, 'b>,
    streams: Streams<'b>,
    /// Whether events ask which way the path goes on after a jump.
    needs_slopes: bool,
    /// False once coasting has led to a state that is not finite. Attempts then find the step that does.
    may_coast: Option<Value<'b>>,
}

impl<'a, 'b> Sde<'a, 'b> {
    /// A step takes about this many `operations`.
    pub(crate) fn new(
        shell: &'a Shell<'b>,
        (diffusion, operations): (&'b Diffusion, usize),
        right_side: &'a RightSide<'a, 'b>,
        grid: Fixed<'a, 'b>,
        needs_slopes: bool,
    ) -> Self {
        let b = shell.b;
        let can_coast = matches!(b.form.vectors, Vectors::Unrolled) && operations <= MAX_COASTING_OPERATIONS;
        Self {
            shell,
            diffusion,
            right_side,
            diagonal: diffusion
                .diagonal
                .as_ref()
                .map(|it| (right_side.with_rates(&it.factors), &it.processes[..])),
            grid,
            pieces: Pieces::new(shell, grid),
            streams: Streams::new(shell),
            needs_slopes,
            may_coast: can_coast.then(|| b.variable(b.mask(true))),
        }
    }

    /// What is added to a process's stream for each of the draws that a step needs.
    fn draws(&self) -> &'static [i32] {
        if self.diagonal.is_some() { &[0, SECOND_DRAW] } else { &[0] }
    }

    /// The states after `step`. `increments` has those of all processes, for each of the [draws](Self::draws).
    fn take(&self, step: &Step<'b>, increments: &[Array<'b>]) -> Array<'b> {
        let b = self.shell.b;
        let Some((noise, processes)) = &self.diagonal else {
            let more = [(STEP, &b.list(&[step.h])), (WIENER, &increments[0])];
            return self.right_side.rates_with((step.t, &step.y), &more);
        };
        let of_state = |state| {
            let of_draw = |all: &Array<'b>| match all.is_empty() {
                true => b.real(0.0),
                false => all.get(b.column(processes, 0, state)),
            };
            [&increments[0], &increments[1]].map(of_draw)
        };
        sriw1::step([self.right_side, noise], step, of_state)
    }

    /// The states after `step`, over which the processes have this `increment`.
    fn draw_and_take(&self, step: &Step<'b>, increment: &Increment<'b>) -> Array<'b> {
        let (b, streams) = (self.shell.b, &self.diffusion.streams);
        let increments = self.draws().iter().map(|&draw| {
            let offset = increment.offset + draw;
            b.with_unrolling(matches!(b.form.vectors, Vectors::Unrolled), || {
                b.map(streams.len(), |process| {
                    let stream = b.column(streams, 0, process).broadcast() + offset;
                    self.streams.normal(increment.position, stream) * increment.deviation
                })
            })
        });
        self.take(&Step { h: increment.h, y: step.y.clone(), ..*step }, &Vec::from_iter(increments))
    }

    /// Takes the steps of the `block` with this number. Each has the standard `deviation`.
    fn take_block(&self, block: Value<'b>, y: &Array<'b>, deviation: Value<'b>) {
        let &Shell { b, memory, .. } = self.shell;
        let of_draw = |&draw: &i32| {
            let normals = |&stream: &usize| self.streams.normals(block, b.int(stream as i32 + draw));
            Vec::from_iter(self.diffusion.streams.iter().map(normals))
        };
        let (normals, first) = (Vec::from_iter(self.draws().iter().map(of_draw)), block * STEPS_IN_BLOCK);
        y.copy_from(&(0..STEPS_IN_BLOCK).fold(y.clone(), |y, step| {
            let increments = normals
                .iter()
                .map(|all| b.map(all.len(), |at| all[at.constant().unwrap_or(0)][step] * deviation));
            let [t, end] = [step, step + 1].map(|point| self.grid.time(first + point));
            self.take(&Step { t, end, h: memory.real(memory.layout.dt), y }, &Vec::from_iter(increments))
        }));
    }
}

impl<'b> Stepper<'b> for Sde<'_, 'b> {
    fn error_order(&self) -> f64 {
        1.0
    }

    /// The path has no derivative, so this gives its slope over what is left of the piece.
    fn restart(&self, (t, y): Point<'_, 'b>) -> Array<'b> {
        let (system, b) = (self.right_side.system, self.shell.b);
        if !self.needs_slopes {
            return system.vector(|_| b.real(0.0));
        }
        let rest = Step { t, end: self.pieces.end, h: self.pieces.end - t, y: y.clone() };
        let after = self.draw_and_take(&rest, &self.pieces.increment(b.mask(false), rest.h));
        system.vector(|state| rest.h.gt(0.0).select((after.get(state) - y.get(state)) / rest.h, 0.0))
    }

    fn attempt(&self, step: &Step<'b>) -> Attempt<'b> {
        let (b, y) = (self.shell.b, self.draw_and_take(step, &self.pieces.enter(step)));
        Attempt { y, error: b.list(&[]), is_reliable: b.mask(true), stages: Vec::new() }
    }

    fn dense(&self, step: &Step<'b>, attempt: &Attempt<'b>) -> Dense<'b> {
        Dense(vec![
            step.y.clone(),
            self.right_side.system.vector(|state| attempt.y.get(state) - step.y.get(state)),
        ])
    }

    fn coast(&self, (t, y): Point<'_, 'b>, horizon: Value<'b>) {
        let (&Shell { b, memory, .. }, Some(may_coast)) = (self.shell, self.may_coast) else { return };
        let (dt, shift, first) = (memory.real(memory.layout.dt), STEPS_IN_BLOCK.ilog2(), self.grid.step());
        let before_horizon = ((horizon - memory.start()) / dt).apply(Op::Floor, &[]).max(0.0);
        let last = before_horizon.convert(Op::ToInt, Type::Int).min(first + self.shell.spare_attempts());
        let (block, end) = (b.variable(first >> shift), last >> shift);
        b.when(
            may_coast & (block * STEPS_IN_BLOCK).eq(first) & block.lt(end) & self.pieces.is_at_point(t),
            || {
                let (moved, deviation) = (b.variables(Type::Real, y.len()), dt.apply(Op::Sqrt, &[]));
                moved.copy_from(y);
                b.repeat(
                    memory.word(memory.layout.fixed_steps),
                    || block.lt(end),
                    || {
                        self.take_block(block, &moved, deviation);
                        block.set(block + 1);
                    },
                );
                // A step only adds to a state, so one that is not finite stays so.
                may_coast.set(moved.is_finite());
                b.when(may_coast, || {
                    let reached = end * STEPS_IN_BLOCK;
                    y.copy_from(&moved);
                    t.set(self.grid.time(reached));
                    self.grid.move_to(reached);
                    self.shell.count_attempts(reached - first);
                });
            },
        );
    }
}
