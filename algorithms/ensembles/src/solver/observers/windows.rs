//! The windows of time that summaries cover.
//!
//! A window's ends are switches in time, so no interval of a scan has one inside it. The solution at the
//! time of a jump is the one after the jump, as it is for a save. So a window leaves out the value before a
//! jump at its start, and takes in the values on both sides of a jump at its end.

use std::collections::HashMap;

use clotilla_codegen::Function::{Add, Less};
use clotilla_codegen::expr::{Graph, Id, Input, Node, Routine};
use clotilla_codegen::ir::{Array, Builder, Flags, Op, Value};

use super::summaries::Summary;
use crate::solver::groups::TIME;
use crate::solver::shell::Memory;
use crate::solver::steppers::Step;
use crate::solver::system::System;

/// A time within this many roundings of a window's end counts as that end. Two spellings of the same time,
/// such as `0.3` and `3 * 0.1`, can differ by some.
pub(crate) const WINDOW_ROUNDINGS: f64 = 8.0;

/// The expressions of the windows' ends.
pub(crate) struct WindowEnds {
    /// The number of each summary that has a window, with that window's start and end.
    windows: Vec<(usize, [Id; 2])>,
    /// What those are computed from, each after its operands.
    nodes: Vec<(Id, Node)>,
    /// From the parameters, gives each window's start and end.
    routine: Routine,
    /// An expression that switches at every end.
    pub(super) switches: Id,
}

impl WindowEnds {
    /// Gives nothing if there are no `windows`.
    pub(super) fn new(graph: &mut Graph, windows: Vec<(usize, [Id; 2])>) -> Option<Self> {
        let (ends, t) = (
            Vec::from_iter(windows.iter().flat_map(|&(_, ends)| ends)),
            graph.input(Input::Variable(TIME, 0)),
        );
        let passed: Vec<_> = ends.iter().map(|&end| graph.apply(Less, &[end, t])).collect();
        let switches = passed.into_iter().reduce(|sum, term| graph.apply(Add, &[sum, term]))?;
        let nodes = graph.needed(&ends).into_iter().map(|id| (id, graph.node(id))).collect();
        Some(Self { windows, nodes, routine: Routine::new(graph, &ends), switches })
    }

    /// The start and the end of the window at this place.
    pub(crate) fn nodes_of(&self, window: usize) -> [Id; 2] {
        self.windows[window].1
    }

    /// The number of each summary that has a window, with the ends that follow from the inputs that are
    /// `known`. An end that is looked up in a table is not known.
    pub(crate) fn evaluate(
        &self,
        known: impl Fn(usize) -> Option<f64>,
    ) -> impl Iterator<Item = (usize, [Option<f64>; 2])> {
        let mut values = HashMap::<Id, f64>::new();
        for &(id, node) in &self.nodes {
            let value = match node {
                Node::Constant(bits) => Some(f64::from_bits(bits)),
                Node::Input(Input::Parameter(input)) => known(input),
                Node::Apply(function, operands) if operands.iter().all(|id| values.contains_key(id)) => {
                    Some(function.evaluate(operands.map(|id| values[&id])))
                }
                _ => None,
            };
            values.extend(value.map(|value| (id, value)));
        }
        self.windows.iter().map(move |(summary, ends)| (*summary, ends.map(|end| values.get(&end).copied())))
    }

    /// Emits one member's starts and ends, each multiplied by the direction. Both ends of a window that is
    /// reversed or outside the span are NaN, so that it holds no time.
    pub(super) fn of_member<'b>(&self, system: &System<'b>) -> [Array<'b>; 2] {
        let (b, memory, ends) = (system.b, system.memory, system.evaluate(&self.routine, &[]));
        let [first, last] = [memory.start(), memory.end()].map(|time| time * memory.direction());
        let slack = first.apply(Op::MaxAbs, &[last]) * (WINDOW_ROUNDINGS * b.float.epsilon());
        [0, 1].map(|place| {
            b.map(self.windows.len(), |window| {
                let both = [0, 1].map(|end| ends.get(window * 2 + end) * memory.direction());
                let is_valid =
                    both[0].ge(first - slack) & both[0].le(both[1] + slack) & both[1].le(last + slack);
                is_valid.select(both[place].max(first).min(last), f64::NAN)
            })
        })
    }
}

/// The windows of some of a member's summaries.
pub(super) struct Windows<'b> {
    b: &'b Builder,
    memory: Memory<'b>,
    /// The starts and the ends of all of the member's windows, multiplied by the direction.
    ends: [Array<'b>; 2],
    has_window: Flags<'b>,
    /// Each summary's place among the windows. One that has none has the first.
    places: Vec<usize>,
}

/// One summary's window. Its times are multiplied by the direction, so they rise along the integration.
pub(super) struct Window<'b> {
    /// False for a summary of the whole span, whose other fields mean nothing.
    pub(super) exists: Value<'b>,
    pub(super) start: Value<'b>,
    pub(super) end: Value<'b>,
}

/// Part of a step, in times that are multiplied by the direction.
pub(super) struct Stretch<'b> {
    pub(super) start: Value<'b>,
    pub(super) end: Value<'b>,
    /// Times that are closer than this count as one.
    pub(super) slack: Value<'b>,
}

impl<'b> Windows<'b> {
    /// Gives nothing if none of `summaries` has a window.
    pub(super) fn new(
        system: &System<'b>,
        ends: Option<&[Array<'b>; 2]>,
        summaries: &[Summary],
    ) -> Option<Self> {
        let windows = || summaries.iter().map(|summary| summary.window);
        Some(Self {
            ends: ends.filter(|_| windows().any(|window| window.is_some()))?.clone(),
            b: system.b,
            memory: system.memory,
            has_window: system.b.flags(windows().map(|window| window.is_some())),
            places: windows().map(Option::unwrap_or_default).collect(),
        })
    }

    /// The window of the summary at an index.
    pub(super) fn get(&self, summary: Value<'b>) -> Window<'b> {
        let place = self.b.column(&self.places, 0, summary);
        let [start, end] = self.ends.each_ref().map(|ends| ends.get(place));
        Window { exists: self.has_window.get(summary), start, end }
    }

    /// The part of `step` between two fractions of it.
    pub(super) fn stretch(&self, step: &Step<'b>, thetas: [Value<'b>; 2]) -> Stretch<'b> {
        let [start, end] = thetas.map(|theta| step.time(theta) * self.memory.direction());
        Stretch { start, end, slack: self.slack(step.t.apply(Op::MaxAbs, &[step.end])) }
    }

    /// The time `t` alone.
    pub(super) fn instant(&self, t: Value<'b>) -> Stretch<'b> {
        let time = t * self.memory.direction();
        Stretch { start: time, end: time, slack: self.slack(t.abs()) }
    }

    /// `t`, or the end of a summary's window that cannot be told from it.
    pub(super) fn nearest_time(&self, summary: Value<'b>, t: Value<'b>) -> Value<'b> {
        let (Window { exists, start, end }, Stretch { start: time, slack, .. }) =
            (self.get(summary), self.instant(t));
        let nearest = time.le(start + slack).select(start, time.ge(end - slack).select(end, time));
        exists.select(nearest * self.memory.direction(), t)
    }

    fn slack(&self, magnitude: Value<'b>) -> Value<'b> {
        magnitude * (WINDOW_ROUNDINGS * self.b.float.epsilon())
    }
}

impl<'b> Window<'b> {
    /// Whether the summary takes in the point at the start of `stretch`, and the point at its end.
    ///
    /// A stretch that ends within rounding of the window's start may come before a jump there, so it is
    /// left out.
    pub(super) fn takes_ends(&self, stretch: &Stretch<'b>) -> [Value<'b>; 2] {
        let (has_begun, last) = (stretch.end.gt(self.start + stretch.slack), self.end + stretch.slack);
        [stretch.start, stretch.end].map(|time| !self.exists | (has_begun & time.le(last)))
    }

    /// Whether the summary covers `stretch`.
    pub(super) fn covers(&self, stretch: &Stretch<'b>) -> Value<'b> {
        let middle = (stretch.end - stretch.start).mul_add(0.5, stretch.start);
        !self.exists | (middle.ge(self.start) & middle.le(self.end))
    }

    /// Whether a member that ended at `instant` has reached the window, and whether it ended inside it.
    pub(super) fn reach(&self, instant: &Stretch<'b>) -> [Value<'b>; 2] {
        let has_reached = instant.end.ge(self.start - instant.slack);
        [has_reached, has_reached & instant.end.le(self.end + instant.slack)]
            .map(|holds| !self.exists | holds)
    }
}
