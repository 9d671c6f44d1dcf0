//! Freezing the switches whose arguments are linear in the time, between the switches within them.
//!
//! Each such argument is written as `slope · t + offset`, so the time at which it meets a threshold is
//! one division. A branch is chosen by comparing times with that root, and never by evaluating the
//! argument, whose rounding could put it on either side.

use std::collections::HashMap;

use clotilla_codegen::Float;
use clotilla_codegen::Function::{self, *};
use clotilla_codegen::expr::{Graph, Group, Id, Input, Node, Routine, Symbol, Symbols};
use clotilla_codegen::ir::TablePart;

use super::held::{TableSegment, can_switch, hold, number_held};
use crate::solver::groups::{DISCRETE, ORIGIN, TIME};

/// The places in the group [`ORIGIN`].
#[derive(Clone, Copy)]
pub(super) enum Origin {
    /// The time from which the branches must hold.
    Time,
    /// 1 if time runs forwards, and otherwise −1.
    Direction,
    /// A switch that is no further than this from `Time` counts as passed.
    Resolution,
}

/// The switches in time of some expressions.
pub(crate) struct TimedSwitches {
    /// From the group [`ORIGIN`], gives each held value, and last the time of the next switch multiplied
    /// by the direction.
    pub(crate) routine: Routine,
}

impl TimedSwitches {
    /// Freezes `outputs`, with their held values in `group`. Gives nothing if they have no such switch.
    pub(crate) fn freeze(
        graph: &mut Graph,
        outputs: &mut Vec<Id>,
        group: Group,
        float: Float,
    ) -> Option<Self> {
        Self::freeze_with_steps(graph, outputs, group, float, &[])
    }

    /// As [`freeze`](Self::freeze). A table that `has_steps` is held as a value, and not as a line with no slope.
    pub(crate) fn freeze_with_steps(
        graph: &mut Graph,
        outputs: &mut Vec<Id>,
        group: Group,
        float: Float,
        has_steps: &[bool],
    ) -> Option<Self> {
        let needed = graph.needed(outputs);
        if !needed.iter().any(|&id| can_switch(graph.node(id))) {
            return None;
        }
        // Discrete values change only at events, after which the schedule looks ahead again.
        let varies = graph
            .depends_on(|node| matches!(node, Node::Input(Input::Variable(group, _)) if group != DISCRETE));
        let symbols = &Symbols::new(graph);
        let [time, direction, resolution] = [Origin::Time, Origin::Direction, Origin::Resolution]
            .map(|place| symbols.input(Input::Variable(ORIGIN, place as usize)));
        let passed = time * direction + resolution;
        let mut freezer = Freezer {
            symbols,
            group,
            float,
            has_steps: has_steps.to_vec(),
            time,
            direction,
            resolution,
            passed,
            next: None,
            forms: HashMap::new(),
        };
        for id in needed {
            let form = if varies[id.index()] { freezer.form(id) } else { Form::Invariant(symbols.of(id)) };
            freezer.forms.insert(id, form);
        }
        let next = freezer.next?.id;
        *outputs = outputs.iter().map(|output| freezer.frozen(freezer.forms[output]).id).collect();
        let held = number_held(graph, outputs, group, 0);
        Some(Self { routine: Routine::new(graph, &[held, vec![next]].concat()) })
    }
}

/// How a node depends on the time, from one switch to the next.
#[derive(Clone, Copy)]
enum Form<'s, 'g> {
    /// It depends only on parameters and discrete values.
    Invariant(Symbol<'s, 'g>),
    /// It has this value until the next switch.
    Stepwise(Symbol<'s, 'g>),
    Linear {
        line: Line<'s, 'g>,
        frozen: Symbol<'s, 'g>,
    },
    /// It depends on states, or on the time in some other way.
    Other {
        frozen: Symbol<'s, 'g>,
    },
}

/// `slope · t + offset`, with coefficients that hold until the next switch.
#[derive(Clone, Copy)]
struct Line<'s, 'g> {
    /// None if it is zero by structure.
    slope: Option<Symbol<'s, 'g>>,
    offset: Symbol<'s, 'g>,
    /// Its value at the origin, computed as the user wrote it, so that no digits are lost to `offset`.
    start: Symbol<'s, 'g>,
    /// How many corners and tables it has been summed from.
    corners: usize,
}

impl<'s, 'g> Line<'s, 'g> {
    fn map(self, function: impl Fn(Symbol<'s, 'g>) -> Symbol<'s, 'g>) -> Self {
        Self {
            slope: self.slope.map(&function),
            offset: function(self.offset),
            start: function(self.start),
            ..self
        }
    }

    fn plus(self, other: Self) -> Self {
        let slope = self.slope.zip(other.slope).map(|(a, b)| a + b).or(self.slope).or(other.slope);
        Self {
            slope,
            offset: self.offset + other.offset,
            start: self.start + other.start,
            corners: self.corners.saturating_add(other.corners),
        }
    }

    fn minus(self, other: Self) -> Self {
        self.plus(other.map(|x| -x))
    }
}

impl<'s, 'g> Form<'s, 'g> {
    fn line(self) -> Option<Line<'s, 'g>> {
        match self {
            Self::Invariant(offset) | Self::Stepwise(offset) => {
                Some(Line { slope: None, offset, start: offset, corners: 0 })
            }
            Self::Linear { line, .. } => Some(line),
            Self::Other { .. } => None,
        }
    }

    /// Its value, if it has only one until the next switch.
    fn constant(self) -> Option<Symbol<'s, 'g>> {
        self.line().filter(|line| line.slope.is_none()).map(|line| line.offset)
    }
}

struct Freezer<'s, 'g> {
    symbols: &'s Symbols<'g>,
    group: Group,
    float: Float,
    has_steps: Vec<bool>,
    time: Symbol<'s, 'g>,
    direction: Symbol<'s, 'g>,
    resolution: Symbol<'s, 'g>,
    /// Switches up to this time have been passed. Like `next`, it is multiplied by the direction.
    passed: Symbol<'s, 'g>,
    /// The earliest switch so far that has not been passed. None until there is a switch.
    next: Option<Symbol<'s, 'g>>,
    forms: HashMap<Id, Form<'s, 'g>>,
}

impl<'s, 'g> Freezer<'s, 'g> {
    fn hold(&self, value: Symbol<'s, 'g>) -> Symbol<'s, 'g> {
        hold(self.symbols, self.group, value)
    }

    fn frozen(&self, form: Form<'s, 'g>) -> Symbol<'s, 'g> {
        match form {
            Form::Stepwise(value) => self.hold(value),
            Form::Invariant(frozen) | Form::Linear { frozen, .. } | Form::Other { frozen } => frozen,
        }
    }

    /// The form of a node that is not invariant, from those of its operands.
    fn form(&mut self, id: Id) -> Form<'s, 'g> {
        let (symbols, node) = (self.symbols, self.symbols.of(id).node());
        let operands: Vec<_> = node.operands().iter().map(|operand| self.forms[operand]).collect();
        if !operands.is_empty() && operands.iter().all(|form| form.constant().is_some()) {
            return Form::Stepwise(
                symbols.rebuild(id, |operand| self.forms[&operand].constant().unwrap_or(self.time)),
            );
        }
        let frozen = symbols.rebuild(id, |operand| self.frozen(self.forms[&operand]));
        let lines: Option<Vec<_>> = operands.iter().map(|form| form.line()).collect();
        let linear = |line| Form::Linear { line, frozen };
        match (node, lines.as_deref()) {
            (Node::Input(Input::Variable(TIME, _)), _) => linear(Line {
                slope: Some(symbols.constant(1.0)),
                offset: symbols.constant(0.0),
                start: self.time,
                corners: 0,
            }),
            (Node::Apply(Neg, _), Some(&[a])) => linear(a.map(|x| -x)),
            (Node::Apply(Add, _), Some(&[a, b])) => self.sum(a.plus(b), frozen),
            (Node::Apply(Sub, _), Some(&[a, b])) => self.sum(a.minus(b), frozen),
            (Node::Apply(function @ (Mul | Div), _), Some(&[a, b])) if b.slope.is_none() => {
                linear(a.map(|x| x.with(function, b.offset)))
            }
            (Node::Apply(Mul, _), Some(&[a, b])) if a.slope.is_none() => linear(b.map(|x| x * a.offset)),
            (Node::Apply(If, _), _) if let Some(condition) = operands[0].line() => {
                let holds = self.sign(condition).with(NotEqual, 0.0);
                self.choice(operands[0].constant().unwrap_or(holds), operands[1], operands[2])
            }
            (Node::Apply(function, _), Some(lines)) if can_switch(node) => {
                self.switch(function, lines, &operands)
            }
            (Node::Table { table, part: TablePart::Slope, .. }, Some(&[argument])) => {
                let segment = TableSegment::at(table, self.just_ahead(argument));
                self.leaves(argument, segment.ends);
                Form::Stepwise(segment.slope)
            }
            (Node::Table { table, .. }, Some(&[argument])) => self.table(table, argument, operands[0]),
            _ => Form::Other { frozen },
        }
    }

    /// The form of a sum that is `line`. A sum of many pieces is held as one, so that a step does not pay
    /// for each. Otherwise it stays `as_written`.
    fn sum(&self, line: Line<'s, 'g>, as_written: Symbol<'s, 'g>) -> Form<'s, 'g> {
        let frozen = match line.slope {
            Some(slope) if line.corners > 1 => {
                let elapsed = self.symbols.input(Input::Variable(TIME, 0)) - self.hold(self.time);
                self.hold(line.start) + self.hold(slope) * elapsed
            }
            _ => as_written,
        };
        Form::Linear { line, frozen }
    }

    /// The form of a comparison, `abs`, `sign`, `floor`, `min` or `max` of these `lines`.
    fn switch(
        &mut self,
        function: Function,
        lines: &[Line<'s, 'g>],
        operands: &[Form<'s, 'g>],
    ) -> Form<'s, 'g> {
        match function {
            Floor => {
                let floor = self.just_ahead(lines[0]).apply(Floor);
                self.leaves(lines[0], [floor, floor + 1.0]);
                Form::Stepwise(floor)
            }
            Sign => Form::Stepwise(self.sign(lines[0]).apply(Sign)),
            Abs => {
                let sign = self.sign(lines[0]).lt(0.0).select(-1.0, 1.0);
                Form::Linear {
                    line: Line { corners: lines[0].corners.max(1), ..lines[0].map(|x| x * sign) },
                    frozen: self.hold(sign) * self.frozen(operands[0]),
                }
            }
            Min | Max => {
                let sign = self.sign(lines[0].minus(lines[1]));
                let is_first = if function == Min { sign.lt(0.0) } else { sign.gt(0.0) };
                // Like `min` itself, this keeps a NaN in either operand.
                let is_nan = lines[0].offset.with(NotEqual, lines[0].offset);
                self.choice(is_nan.select(1.0, is_first), operands[0], operands[1])
            }
            _ => Form::Stepwise(self.sign(lines[0].minus(lines[1])).with(function, 0.0)),
        }
    }

    /// The form of `first` where a stepwise `condition` holds, and otherwise of `second`.
    fn choice(&self, condition: Symbol<'s, 'g>, first: Form<'s, 'g>, second: Form<'s, 'g>) -> Form<'s, 'g> {
        let frozen = self.hold(condition).select(self.frozen(first), self.frozen(second));
        let (Some(a), Some(b)) = (first.line(), second.line()) else { return Form::Other { frozen } };
        let (offset, zero) = (condition.select(a.offset, b.offset), self.symbols.constant(0.0));
        match a.slope.or(b.slope) {
            Some(_) => {
                let slope = Some(condition.select(a.slope.unwrap_or(zero), b.slope.unwrap_or(zero)));
                Form::Linear {
                    line: Line {
                        slope,
                        offset,
                        start: condition.select(a.start, b.start),
                        corners: a.corners.max(b.corners).max(1),
                    },
                    frozen,
                }
            }
            None => Form::Stepwise(offset),
        }
    }

    fn table(&mut self, table: usize, argument: Line<'s, 'g>, form: Form<'s, 'g>) -> Form<'s, 'g> {
        let segment = TableSegment::at(table, self.just_ahead(argument));
        self.leaves(argument, segment.ends);
        if self.has_steps.get(table) == Some(&true) {
            return Form::Stepwise(segment.base);
        }
        let line = Line {
            slope: argument.slope.map(|slope| slope * segment.slope),
            offset: segment.line(argument.offset, |value| value),
            start: segment.line(argument.start, |value| value),
            corners: argument.corners.max(1),
        };
        Form::Linear { line, frozen: segment.line(self.frozen(form), |value| self.hold(value)) }
    }

    /// Notes a switch at this time multiplied by the direction. NaN is no switch.
    fn switch_at(&mut self, time: Symbol<'s, 'g>) {
        self.next = Some(self.next.map_or(time, |next| next.min_number(time)));
    }

    /// A value with the sign that `line` has until the next switch. Notes the line's root as a switch.
    fn sign(&mut self, line: Line<'s, 'g>) -> Symbol<'s, 'g> {
        let Some(slope) = line.slope else { return line.offset };
        let root = -line.offset / slope;
        let (is_ahead, heading) = (self.passed.lt(root * self.direction), slope.apply(Sign) * self.direction);
        self.switch_at(is_ahead.select(root * self.direction, f64::INFINITY));
        root.is_finite().select(is_ahead.select(-heading, heading), slope * self.time + line.offset)
    }

    /// The value of `line` just after the origin, past any threshold that it meets there within rounding.
    fn just_ahead(&self, line: Line<'s, 'g>) -> Symbol<'s, 'g> {
        let Some(slope) = line.slope else { return line.offset };
        let rounding = line.offset.abs() * (2.0 * self.float.epsilon()) * slope.apply(Sign);
        slope * self.time + line.offset + (slope * self.resolution + rounding) * self.direction
    }

    /// Notes as a switch the time at which `line` leaves the range between these `ends`.
    fn leaves(&mut self, line: Line<'s, 'g>, ends: [Symbol<'s, 'g>; 2]) {
        let Some(slope) = line.slope else { return };
        let root = ((slope * self.direction).gt(0.0).select(ends[1], ends[0]) - line.offset) / slope;
        self.switch_at(
            root.is_finite().select((root * self.direction).max_number(self.passed), f64::INFINITY),
        );
    }
}
