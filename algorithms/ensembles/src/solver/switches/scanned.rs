//! Freezing the switches that cannot be foreseen: those whose arguments depend on states, or on the time
//! in a way that is not linear.

use std::collections::{HashMap, HashSet};

use clotilla_codegen::Function::*;
use clotilla_codegen::expr::{Graph, Id, Input, Node, Symbol, Symbols};
use clotilla_codegen::ir::TablePart;

use super::held::{TableSegment, can_switch, hold, number_held};
use crate::solver::groups::{SCANNED_HELD, STATES, TIME};

const INFINITY: f64 = f64::INFINITY;

/// An operation that keeps its branch for as long as its argument stays within a range.
pub(crate) struct Switch {
    /// The operation, as it was before freezing.
    pub(crate) node: Id,
    /// Its argument, frozen.
    pub(crate) argument: Id,
}

/// The scanned switches of some expressions.
#[derive(Default)]
pub(crate) struct ScannedSwitches {
    pub(crate) switches: Vec<Switch>,
    /// The expression of each variable in the group [`SCANNED_HELD`]. The first are the lower and the upper
    /// end of each switch's range, in turn.
    pub(crate) held: Vec<Id>,
}

impl ScannedSwitches {
    /// Freezes `outputs`. `is_constant` tells whether a state stays the same within a step.
    pub(crate) fn freeze(
        graph: &mut Graph,
        outputs: &mut Vec<Id>,
        is_constant: impl Fn(usize) -> bool,
    ) -> Self {
        let needed = graph.needed(outputs);
        if !needed.iter().any(|&id| can_switch(graph.node(id))) {
            return Self::default();
        }
        let symbols = &Symbols::new(graph);
        let mut freezer =
            Freezer { symbols, forms: HashMap::new(), switches: Vec::new(), ranges: Vec::new() };
        for id in needed {
            let form = match symbols.of(id).node() {
                Node::Input(Input::Variable(TIME, _)) => Form::Varying(symbols.of(id)),
                Node::Input(Input::Variable(STATES, state)) if !is_constant(state) => {
                    Form::Varying(symbols.of(id))
                }
                node => freezer.form(id, node),
            };
            freezer.forms.insert(id, form);
        }
        let mut frozen: Vec<_> = outputs.iter().map(|&output| freezer.frozen(output).id).collect();
        let Freezer { mut switches, ranges, .. } = freezer;
        frozen.extend(switches.iter().map(|switch| switch.argument));
        let held = number_held(graph, &mut frozen, SCANNED_HELD, ranges.len());
        switches
            .iter_mut()
            .zip(frozen.split_off(outputs.len()))
            .for_each(|(switch, id)| switch.argument = id);
        *outputs = frozen;
        Self { switches, held: [ranges, held].concat() }
    }

    /// For each switch, whether `outputs` depend on it. They must be as they were before freezing.
    pub(crate) fn used_by(&self, graph: &Graph, outputs: &[Id]) -> Vec<bool> {
        let needed: HashSet<_> = graph.needed(outputs).into_iter().collect();
        self.switches.iter().map(|switch| needed.contains(&switch.node)).collect()
    }
}

/// How a node changes within a step.
#[derive(Clone, Copy)]
enum Form<'s, 'g> {
    /// It does not.
    Constant,
    /// It changes only at a switch.
    Stepwise,
    /// It changes all along. This is its frozen expression.
    Varying(Symbol<'s, 'g>),
}

struct Freezer<'s, 'g> {
    symbols: &'s Symbols<'g>,
    forms: HashMap<Id, Form<'s, 'g>>,
    switches: Vec<Switch>,
    /// The lower and the upper end of each switch's range, in turn.
    ranges: Vec<Id>,
}

impl<'s, 'g> Freezer<'s, 'g> {
    fn hold(&self, value: Symbol<'s, 'g>) -> Symbol<'s, 'g> {
        hold(self.symbols, SCANNED_HELD, value)
    }

    fn frozen(&self, id: Id) -> Symbol<'s, 'g> {
        match self.forms[&id] {
            Form::Constant => self.symbols.of(id),
            Form::Stepwise => self.hold(self.symbols.of(id)),
            Form::Varying(frozen) => frozen,
        }
    }

    fn varies(&self, id: &Id) -> bool {
        matches!(self.forms[id], Form::Varying(_))
    }

    /// The form of a node, from those of its operands.
    fn form(&mut self, id: Id, node: Node) -> Form<'s, 'g> {
        if !node.operands().iter().any(|operand| self.varies(operand)) {
            let is_stepwise =
                node.operands().iter().any(|operand| matches!(self.forms[operand], Form::Stepwise));
            return if is_stepwise { Form::Stepwise } else { Form::Constant };
        }
        let live = self.symbols.of(id);
        let operand = |place: usize| {
            let id = node.operands()[place.min(node.operands().len() - 1)];
            (self.symbols.of(id), self.frozen(id))
        };
        let [(a, frozen_a), (b, frozen_b), (_, frozen_c)] = [0, 1, 2].map(operand);
        let split =
            |is_below: Symbol<'s, 'g>| [is_below.select(-INFINITY, 0.0), is_below.select(0.0, INFINITY)];
        // Leaving a value is a switch. Meeting one for an instant changes nothing.
        let pinned =
            |is_equal: Symbol<'s, 'g>| [is_equal.select(0.0, -INFINITY), is_equal.select(0.0, INFINITY)];
        let choice = |is_first, [first, second]: [Symbol<'s, 'g>; 2]| {
            Form::Varying(self.hold(is_first).select(first, second))
        };
        let (form, argument, range) = match node {
            Node::Apply(Less | LessOrEqual, _) => (Form::Stepwise, frozen_a - frozen_b, split(live)),
            Node::Apply(Equal | NotEqual, _) => {
                (Form::Stepwise, frozen_a - frozen_b, pinned(a.with(Equal, b)))
            }
            Node::Apply(If, [condition, ..]) if self.varies(&condition) => {
                (choice(a.with(NotEqual, 0.0), [frozen_b, frozen_c]), frozen_a, pinned(a.with(Equal, 0.0)))
            }
            Node::Apply(Sign, _) => (
                Form::Stepwise,
                frozen_a,
                [a.lt(0.0).select(-INFINITY, 0.0), a.gt(0.0).select(INFINITY, 0.0)],
            ),
            Node::Apply(Floor, _) => (Form::Stepwise, frozen_a, [live, live + 1.0]),
            Node::Apply(Abs, _) => {
                (Form::Varying(self.hold(a.lt(0.0).select(-1.0, 1.0)) * frozen_a), frozen_a, split(a.lt(0.0)))
            }
            Node::Apply(function @ (Min | Max), _) => {
                let (is_beyond, difference) = if function == Min {
                    (a.lt(b), frozen_a - frozen_b)
                } else {
                    (b.lt(a), frozen_b - frozen_a)
                };
                // Like `min` itself, this keeps a NaN in either operand.
                let is_first = a.with(NotEqual, a).select(1.0, is_beyond);
                (choice(is_first, [frozen_a, frozen_b]), difference, split(is_first))
            }
            Node::Table { table, part: TablePart::Slope, .. } => {
                (Form::Stepwise, frozen_a, TableSegment::at(table, a).ends)
            }
            Node::Table { table, .. } => {
                let segment = TableSegment::at(table, a);
                (Form::Varying(segment.line(frozen_a, |value| self.hold(value))), frozen_a, segment.ends)
            }
            _ => return Form::Varying(self.symbols.rebuild(id, |operand| self.frozen(operand))),
        };
        self.switches.push(Switch { node: id, argument: argument.id });
        self.ranges.extend(range.map(|end| end.id));
        form
    }
}
