//! Taking triggers apart into relations and the logic that joins them.
//!
//! A *relation* says that a smooth expression is above zero, or not below it. Negations are moved into the
//! relations, so the logic has only `and` and `or`, and a trigger can become true within a step only where
//! one of its relations does. A trigger that has no such form, or is large, is *general*: its switches are
//! frozen and scanned as those of the equations are.

use std::collections::{HashMap, HashSet};

use clotilla_codegen::Function::*;
use clotilla_codegen::expr::{Graph, Id, Input, Node};
use clotilla_models::{Between, Direction, Equations};

use crate::define::Method;
use crate::solver::groups::{SIDES, STATES, TIME};
use crate::solver::switches::can_switch;

/// A trigger with more nodes than this, as a tree, is general.
const MAX_NODES: usize = 200;

/// How a relation's truth follows from its expression.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Kind {
    /// Whether it holds at zero.
    pub(super) is_closed: bool,
    /// Whether it is the negation of a comparison, and so holds where its expression is NaN.
    pub(super) is_negated: bool,
    pub(super) role: Role,
}

/// What a relation stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Role {
    /// A comparison in a trigger.
    Comparison,
    /// One half of an equality, which still holds at the instant at which it is left.
    Half,
    /// One direction of a `when`. If the event has both, it `is_paired` with the other.
    Crossing { is_paired: bool, sets: bool },
}

/// The relations of the triggers that have been taken apart.
pub(super) struct Conditions<'g> {
    graph: &'g mut Graph,
    /// For each node, whether it depends on the time or the states.
    varies: Vec<bool>,
    /// For each node, whether it changes all along a step, and not only by jumps.
    drifts: Vec<bool>,
    /// For each node, whether it may have a jump or a corner within a step.
    switches: Vec<bool>,
    /// For each node, how many nodes it has as a tree.
    sizes: Vec<usize>,
    /// Each relation's kind and expression. The logic reads it in the group [`SIDES`], at its place here.
    pub(super) relations: Vec<(Kind, Id)>,
    places: HashMap<(Kind, Id), usize>,
}

/// A trigger, before its relations are numbered.
enum Logic {
    /// What is the same all along a step.
    Constant(Id),
    Relation(Kind, Id),
    /// The second if the first holds, and otherwise the third.
    Choice(Box<[Self; 3]>),
}

impl<'g> Conditions<'g> {
    pub(super) fn new(graph: &'g mut Graph, model: &Equations, method: Method) -> Self {
        let varies = graph.depends_on(|node| matches!(node, Node::Input(Input::Variable(TIME | STATES, _))));
        let (mut drifts, mut switches, mut sizes) = (Vec::new(), Vec::new(), Vec::<usize>::new());
        for node in (0..graph.node_count()).map(|index| graph.node(graph.id(index))) {
            let any = |of: &[bool], operands: &[Id]| operands.iter().any(|operand| of[operand.index()]);
            let operands = node.operands();
            drifts.push(match node {
                Node::Input(Input::Variable(STATES, state)) => {
                    method != Method::Ssa
                        && (graph.value(model.rates[state]) != Some(0.0) || model.is_noisy(state))
                }
                Node::Input(input) => input == Input::Variable(TIME, 0),
                Node::Apply(If, _) => any(&drifts, &operands[1..]),
                Node::Apply(function, _) if function.is_comparison() || matches!(function, Floor | Sign) => {
                    false
                }
                Node::Table { table, .. } if model.tables[table].between == Between::Step => false,
                _ => any(&drifts, operands),
            });
            let arguments = if let Node::Apply(If, _) = node { &operands[..1] } else { operands };
            switches.push(any(&switches, operands) || can_switch(node) && any(&varies, arguments));
            sizes.push(operands.iter().fold(1, |size, operand| size.saturating_add(sizes[operand.index()])));
        }
        Self { graph, varies, drifts, switches, sizes, relations: Vec::new(), places: HashMap::new() }
    }

    /// The logic of `trigger` as a node that reads its relations, unless it is general.
    ///
    /// # Errors
    /// With the cause, if it would not fire where its author must have meant it to.
    pub(super) fn split(&mut self, trigger: Id) -> Result<Option<Id>, &'static str> {
        if self.drifts[trigger.index()] && !matches!(self.graph.node(trigger), Node::Apply(If, _)) {
            return Err(
                "this is a number that changes all along, and so is nearly always true; compare it, as in \
                        `x > 0`, or make it a `when`",
            );
        }
        let logic = (self.sizes[trigger.index()] <= MAX_NODES).then(|| self.logic(trigger, true)).flatten();
        Ok(logic.map(|logic| self.build(&logic)))
    }

    /// For each node, whether it asks if something that drifts with the states is equal to something else. A
    /// general trigger would miss the instant at which it is.
    pub(super) fn equalities(&self) -> Vec<bool> {
        let drifts = |id: &Id| self.drifts.get(id.index()) == Some(&true);
        let ids = (0..self.drifts.len()).map(|index| self.graph.id(index));
        let drifting = HashSet::<_>::from_iter(ids.filter(drifts).map(|id| self.graph.node(id)));
        let has_state = self.graph.depends_on(|node| {
            matches!(node, Node::Input(Input::Variable(STATES, _))) && drifting.contains(&node)
        });
        self.graph.depends_on(|node| {
            let any = |holds: &dyn Fn(&Id) -> bool| node.operands().iter().any(holds);
            matches!(node, Node::Apply(Equal, _)) && any(&drifts) && any(&|id| has_state[id.index()])
        })
    }

    /// Whether `when` is small, changes all along and has no jump or corner, so that it can be a relation.
    pub(super) fn is_smooth(&self, when: Id) -> bool {
        self.drifts[when.index()] && !self.switches[when.index()] && self.sizes[when.index()] <= MAX_NODES
    }

    /// The places of the relations that become true where `when` crosses zero in `direction`. One direction
    /// gives the same place twice.
    pub(super) fn crossing(&mut self, when: Id, direction: Direction, sets: bool) -> [usize; 2] {
        let role = Role::Crossing { is_paired: direction == Direction::Both, sets };
        let (kind, negated) =
            (Kind { is_closed: true, is_negated: false, role }, self.graph.apply(Neg, &[when]));
        let expressions = match direction {
            Direction::Up => [when; 2],
            Direction::Down => [negated; 2],
            Direction::Both => [when, negated],
        };
        expressions.map(|expression| self.place(kind, expression))
    }

    /// The place of a relation, which is added if it is new.
    fn place(&mut self, kind: Kind, expression: Id) -> usize {
        *self.places.entry((kind, expression)).or_insert_with_key(|&relation| {
            self.relations.push(relation);
            self.relations.len() - 1
        })
    }

    fn constant(&mut self, holds: bool) -> Logic {
        Logic::Constant(self.graph.constant(f64::from(u8::from(holds))))
    }

    /// `first && second` if `needs_both`, and otherwise `first || second`.
    fn join(&mut self, needs_both: bool, first: Logic, second: Logic) -> Logic {
        let decided = self.constant(!needs_both);
        Logic::Choice(Box::new(if needs_both { [first, second, decided] } else { [first, decided, second] }))
    }

    /// The logic that holds where the truth of the node `id` is `wanted`.
    fn logic(&mut self, id: Id, wanted: bool) -> Option<Logic> {
        let zero = self.graph.constant(0.0);
        if !self.varies[id.index()] {
            return Some(Logic::Constant(
                self.graph.apply(if wanted { NotEqual } else { Equal }, &[id, zero]),
            ));
        }
        match self.graph.node(id) {
            Node::Apply(If, [condition, first, second]) if !self.varies[condition.index()] => {
                let branches =
                    [Logic::Constant(condition), self.logic(first, wanted)?, self.logic(second, wanted)?];
                Some(Logic::Choice(Box::new(branches)))
            }
            Node::Apply(If, [condition, first, second]) => {
                // Where one branch is a number, the condition is needed in only one sense.
                let (is_first, number, other) = match [first, second].map(|branch| self.graph.value(branch)) {
                    [Some(number), _] => (true, number, second),
                    [_, Some(number)] => (false, number, first),
                    _ => return None,
                };
                let needs_both = (number != 0.0) != wanted;
                let parts = (self.logic(condition, is_first != needs_both)?, self.logic(other, wanted)?);
                Some(self.join(needs_both, parts.0, parts.1))
            }
            Node::Apply(function @ (Less | LessOrEqual), [low, high, _]) => {
                self.inequality([low, high], function == LessOrEqual, wanted)
            }
            Node::Apply(function @ (Equal | NotEqual), [a, b, _]) => match (function == NotEqual) == wanted {
                differs if b == zero && self.switches[a.index()] => self.logic(a, differs),
                differs => self.equality([a, b], !differs),
            },
            _ => self.equality([id, zero], false),
        }
    }

    /// The logic that holds where the truth of `low < high`, or of `low ≤ high` if it `is_closed`, is
    /// `wanted`.
    fn inequality(&mut self, ends: [Id; 2], is_closed: bool, wanted: bool) -> Option<Logic> {
        let Some(side) = ends.iter().position(|end| self.switches.get(end.index()) == Some(&true)) else {
            let [low, high] = if wanted { ends } else { [ends[1], ends[0]] };
            let kind = Kind { is_closed: is_closed == wanted, is_negated: !wanted, role: Role::Comparison };
            return Some(Logic::Relation(kind, self.graph.apply(Sub, &[high, low])));
        };
        // A comparison with the greater or the lesser of two values is one with each of them.
        let (is_greater, operands) = match self.graph.node(ends[side]) {
            Node::Apply(function @ (Max | Min), [a, b, _]) => (function == Max, [a, b]),
            Node::Apply(Abs, [a, ..]) if !self.switches[a.index()] => {
                (true, [a, self.graph.apply(Neg, &[a])])
            }
            _ => return None,
        };
        // Splitting both ends would multiply the relations.
        if self.switches.get(ends[1 - side].index()) == Some(&true) {
            return None;
        }
        let mut part = |operand| {
            self.inequality(
                if side == 0 { [operand, ends[1]] } else { [ends[0], operand] },
                is_closed,
                wanted,
            )
        };
        let (first, second) = (part(operands[0])?, part(operands[1])?);
        Some(self.join((is_greater == (side == 0)) == wanted, first, second))
    }

    /// The logic that holds where the truth of `a = b` is `wanted`.
    fn equality(&mut self, [a, b]: [Id; 2], wanted: bool) -> Option<Logic> {
        if [a, b].iter().any(|id| self.switches.get(id.index()) == Some(&true)) {
            return None;
        }
        let kind = Kind {
            is_closed: wanted,
            is_negated: !wanted,
            role: if wanted { Role::Half } else { Role::Comparison },
        };
        let [first, second] =
            [[a, b], [b, a]].map(|ends| Logic::Relation(kind, self.graph.apply(Sub, &ends)));
        Some(self.join(wanted, first, second))
    }

    fn build(&mut self, logic: &Logic) -> Id {
        match logic {
            Logic::Constant(id) => *id,
            Logic::Relation(kind, expression) => {
                let place = self.place(*kind, *expression);
                let operands = [self.graph.constant(0.0), self.graph.input(Input::Variable(SIDES, place))];
                self.graph.apply(Less, &operands)
            }
            Logic::Choice(parts) => {
                let operands = parts.each_ref().map(|part| self.build(part));
                self.graph.apply(If, &operands)
            }
        }
    }
}
