//! Rates that change all along with the time, by the thinning of P. Lewis and G. Shedler, "Simulation of
//! nonhomogeneous Poisson processes by thinning" (1979).
//!
//! Interval arithmetic bounds the total rate over a *window* of time. Firings are drawn at that constant rate, and
//! one that the true rates at its time do not account for changes nothing. That is exact, however loose the bound.

use clotilla_codegen::Function::{Abs, Add, If, Max, Min};
use clotilla_codegen::expr::{Graph, Id, Input, Node, Routine};
use clotilla_codegen::ir::Value;

use crate::solver::groups::{POINT_BOUNDS, STATES, TIME};
use crate::solver::right_side::Point;
use crate::solver::shell::Shell;
use crate::solver::switches::can_switch;
use crate::solver::system::{Arguments, Function, System};

/// A window is halved until its bounds allow for no more than this many firings that change nothing.
const MAX_SLACK: f64 = 2.0;
/// A window is at most this share of the span, so that a rate which turns negative is soon seen.
const MAX_SHARE: f64 = 1.0 / 64.0;
/// More halvings than it takes to reach the shortest window.
const MAX_HALVINGS: usize = 128;

/// For each node, whether it can jump as the time passes, which no bound follows. `reads_time` tells which nodes
/// depend on the time.
pub(super) fn jumps(graph: &Graph, reads_time: &[bool]) -> Vec<bool> {
    graph.depends_on(|node| match node {
        Node::Apply(Abs | Min | Max, _) => false,
        Node::Apply(If, [condition, ..]) => reads_time[condition.index()],
        _ => can_switch(node) && node.operands().iter().any(|operand| reads_time[operand.index()]),
    })
}

/// Gives the least and the greatest sum of `rates`, between the times in the groups [`POINT_BOUNDS`].
pub(super) fn bounds(graph: &mut Graph, rates: impl Iterator<Item = Id>) -> Routine {
    let zero = graph.constant(0.0);
    let total = rates.fold(zero, |sum, rate| graph.apply(Add, &[sum, rate]));
    let range =
        |input| (input == Input::Variable(TIME, 0)).then(|| POINT_BOUNDS.map(|it| Input::Variable(it, 0)));
    let bounds = graph.enclose(&[total], range).bounds[0];
    Routine::new(graph, &bounds)
}

/// The window that a member is in.
pub(super) struct Window<'a, 'b> {
    shell: &'a Shell<'b>,
    system: &'a System<'b>,
    bounds: Function<'b>,
    start: Value<'b>,
    pub(super) end: Value<'b>,
    /// The length that it would have if no stop cut it short.
    length: Value<'b>,
}

impl<'a, 'b> Window<'a, 'b> {
    pub(super) fn new(
        shell: &'a Shell<'b>,
        (system, held): (&'a System<'b>, Arguments<'_, 'b>),
        bounds: &'b Routine,
    ) -> Self {
        let &Shell { b, memory, ref checkpoint, .. } = shell;
        let [start, end, length] = [memory.start(), memory.start(), b.real(f64::INFINITY)]
            .map(|initial| checkpoint.variable(initial));
        Self {
            shell,
            system,
            bounds: b.with_unrolling(true, || system.function(bounds, held)),
            start,
            end,
            length,
        }
    }

    /// Makes the window suit a member at this point, which must not pass `stop`, and bounds the total rate in it.
    pub(super) fn bound(&self, (t, y): Point<'_, 'b>, stop: Value<'b>) -> Value<'b> {
        let &Shell { b, memory, .. } = self.shell;
        let shortest = memory.resolution(t.abs().max(stop.abs() * b.float.epsilon()));
        let open = |length: Value<'b>| {
            self.length.set(length.max(shortest));
            self.start.set(t);
            self.end.set((t + self.length).min(stop));
        };
        b.when(t.ge(self.end), || open((self.length * 2.0).min((memory.end() - memory.start()) * MAX_SHARE)));
        let greatest = b.variable(b.real(0.0));
        let is_loose = || {
            let [start, end] = [self.start, self.end].map(|time| b.list(&[time]));
            let arguments = [(STATES, y), (POINT_BOUNDS[0], &start), (POINT_BOUNDS[1], &end)];
            let bounds = b.with_unrolling(true, || self.system.call(&self.bounds, &arguments));
            greatest.set(bounds.get(1));
            let slack = (bounds.get(1) - bounds.get(0).max_number(0.0)) * (self.end - t);
            !slack.le(MAX_SLACK) & self.length.gt(shortest)
        };
        b.repeat(MAX_HALVINGS, is_loose, || open((self.end - t) * 0.5));
        greatest.max_or_nan(b.real(0.0))
    }
}
