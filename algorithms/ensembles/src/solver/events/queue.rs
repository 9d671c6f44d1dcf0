//! The firings that are pending in a member, where events have delays or priorities, may be cancelled, or keep
//! values from the time of their cause. These are the rules of SBML Level 3 Version 2, section 4.12.
//!
//! The entries have no order, since priorities change with every firing. So each choice is a pass over them.
//! Times are multiplied by the direction of integration, so that they always rise.

use clotilla_codegen::expr::Operands;
use clotilla_codegen::ir::{Array, Op, Type, Value};
use clotilla_codegen::random::{EVENT_ORDER_STREAM, philox};

use super::lists::each_item;
use super::queue_plan::QueuePlan;
use crate::Status;
use crate::solver::next_time::NextTime;
use crate::solver::shell::Shell;
use crate::solver::system::System;

/// About how many operations a pass takes for each entry.
const ENTRY_OPERATIONS: usize = 16;

/// A member's pending firings.
pub(super) struct Queue<'a, 'b> {
    shell: &'a Shell<'b>,
    system: &'a System<'b>,
    pub(super) plan: &'b QueuePlan,
    /// How many entries there are.
    len: Value<'b>,
    /// For each entry, its acting event, when it is due, and the values that it has captured.
    events: Array<'b>,
    times: Array<'b>,
    captured: Array<'b>,
    /// The first time at which an entry is due, once none is due any more.
    pub(super) next: NextTime<'b>,
    /// How many random numbers the member has drawn to order its events.
    draws: Value<'b>,
}

impl<'a, 'b> Queue<'a, 'b> {
    /// Its arrays have each member's own subscripts, so loops must not be unrolled here.
    pub(super) fn new(shell: &'a Shell<'b>, system: &'a System<'b>, plan: &'b QueuePlan) -> Self {
        let Shell { b, checkpoint, .. } = shell;
        Self {
            shell,
            system,
            plan,
            len: checkpoint.variable(b.int(0)),
            events: checkpoint.array(Type::Int, plan.capacity),
            times: checkpoint.array(Type::Real, plan.capacity),
            captured: checkpoint.array(Type::Real, plan.capacity * plan.width()),
            next: NextTime::new(shell),
            draws: checkpoint.variable(b.int(0)),
        }
    }

    pub(super) fn start(&self) {
        let b = self.shell.b;
        self.events.fill(|_| b.int(0));
        [&self.times, &self.captured].into_iter().for_each(|array| array.fill(|_| b.real(0.0)));
    }

    /// Adds a firing of the acting `event`, whose cause is at the time `t`. One that would be due after the end
    /// of the span takes no room.
    pub(super) fn add(&self, operands: &Operands<'b>, event: Value<'b>, t: Value<'b>) {
        let (Self { shell, system, plan, len, .. }, &Shell { b, memory, .. }) = (self, self.shell);
        let delay = plan.delays.only(system, operands, event);
        shell.end_if(delay.is_nan(), Status::NotFinite);
        shell.end_if(delay.lt(-memory.resolution(t)), Status::NegativeDelay);
        let time = t.mul_add(memory.direction(), delay.max(0.0));
        let is_wanted = time.le(self.next.end_of(memory.end()));
        shell.end_if(is_wanted & len.eq(plan.capacity), Status::MaxPending);
        b.when(is_wanted & shell.is_running(), || {
            let start = *len * plan.width();
            plan.captures
                .each(system, operands, event, |place, value| self.captured.set(start + place, value));
            self.events.set(*len, event);
            self.times.set(*len, time);
            len.set(*len + 1);
        });
    }

    /// Removes the entries whose acting event `is_void`.
    pub(super) fn cancel(&self, is_void: impl Fn(Value<'b>) -> Value<'b>) {
        let b = self.shell.b;
        let entry = b.variable(b.int(0));
        b.repeat(
            self.plan.capacity,
            || entry.lt(self.len),
            || {
                let is_void = is_void(self.events.get(entry)).snapshot();
                b.when(is_void, || self.remove(entry));
                entry.set(is_void.select(entry, entry + 1));
                self.shell.charge(ENTRY_OPERATIONS);
            },
        );
    }

    /// Removes an entry, by moving the last one to its place.
    fn remove(&self, entry: Value<'b>) {
        self.len.set(self.len - 1);
        [&self.events, &self.times].into_iter().for_each(|array| array.set(entry, array.get(self.len)));
        let [to, from] = [entry, self.len].map(|entry| entry * self.plan.width());
        each_item(self.shell.b, self.plan.width(), |place| {
            self.captured.set(to + place.broadcast(), self.captured.get(from + place.broadcast()));
        });
    }

    /// The entry that fires next at the time `t`, or −1 if none is due. Of those with the highest priority, each
    /// is equally likely. Of those with none, it is that of the first event.
    pub(super) fn choose(&self, operands: &Operands<'b>, t: Value<'b>) -> Value<'b> {
        let (Self { shell, system, plan, next, .. }, b) = (self, self.shell.b);
        let [entry, chosen, first_event, ties] = [0, -1, i32::MAX, 0].map(|it| b.variable(b.int(it)));
        let (highest, now) = (b.variable(b.real(f64::NEG_INFINITY)), next.end_of(t));
        next.directed.set(f64::INFINITY);
        b.repeat(
            plan.capacity,
            || entry.lt(self.len),
            || {
                let (event, time) = (self.events.get(entry), self.times.get(entry));
                next.directed.set(time.le(now).select(next.directed, time.min(next.directed)));
                b.when(time.le(now), || {
                    let wins = b.variable(highest.eq(f64::NEG_INFINITY) & event.lt(first_event));
                    if plan.has_priorities {
                        let priority = plan.priorities.only(system, operands, event);
                        shell.end_if(priority.is_nan(), Status::NotFinite);
                        b.when(priority.eq(highest) & priority.gt(f64::NEG_INFINITY), || {
                            ties.set(ties + 1);
                            wins.set(self.one_in(ties));
                        });
                        b.when(priority.gt(highest), || {
                            highest.set(priority);
                            ties.set(1);
                            wins.set(true);
                        });
                    }
                    chosen.set(wins.select(entry, chosen));
                    first_event.set(wins.select(event, first_event));
                });
                entry.set(entry + 1);
                shell.charge(ENTRY_OPERATIONS);
            },
        );
        chosen
    }

    /// Draws a mask that holds once in `count` times.
    fn one_in(&self, count: Value<'b>) -> Value<'b> {
        let (&Shell { b, memory, .. }, unsigned) =
            (self.shell, |int: Value<'b>| int.convert(Op::Reinterpret, Type::Unsigned));
        let ([low, high], draw) = (memory.member(), unsigned(self.draws));
        self.draws.set((draw + 1).convert(Op::Reinterpret, Type::Int));
        let [word, ..] = philox([low, high, draw, b.unsigned(EVENT_ORDER_STREAM)], memory.seed());
        word.apply(Op::MulHigh, &[unsigned(count)]).convert(Op::Reinterpret, Type::Int).eq(0)
    }

    /// Removes an entry, copies its values to `captured`, and gives its acting event.
    pub(super) fn take(&self, entry: Value<'b>, captured: &Array<'b>) -> Value<'b> {
        let (event, start) = (self.events.get(entry), entry * self.plan.width());
        captured.fill(|place| self.captured.get(start + place.broadcast()));
        self.remove(entry);
        event
    }
}
