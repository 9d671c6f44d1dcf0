//! The values that an event keeps from the time of its cause until it fires.

use std::collections::HashMap;

use clotilla_codegen::expr::{Graph, Id, Input, Node};

use crate::{CAPTURED, DISCRETE, Equations, STATES};

/// What one event keeps.
pub(crate) struct Captures {
    is_on: bool,
    pub(crate) values: Vec<Id>,
    places: HashMap<Id, usize>,
}

impl Captures {
    /// Unless it `is_on`, nothing is kept.
    pub(crate) fn new(is_on: bool) -> Self {
        Self { is_on, values: Vec::new(), places: HashMap::new() }
    }

    /// The node that has, as the event fires, the value that `id` had at its cause.
    pub(crate) fn add(&mut self, graph: &mut Graph, id: Id) -> Id {
        if !self.is_on || matches!(graph.node(id), Node::Constant(_) | Node::Input(Input::Parameter(_))) {
            return id;
        }
        let place = *self.places.entry(id).or_insert_with(|| {
            self.values.push(id);
            self.values.len() - 1
        });
        graph.input(Input::Variable(CAPTURED, place))
    }
}

/// Whether anything that one of `events` captures could change before it fires, if pending events fire at once
/// and in order. Each event has what it sets and what it captures.
pub(crate) fn can_be_overtaken<'a>(
    graph: &Graph,
    model: &Equations,
    events: impl Iterator<Item = (&'a [(usize, Id)], &'a [Id])> + Clone,
) -> bool {
    // For each variable, and then for each node, the first event that changes it.
    let mut by_variable = vec![usize::MAX; model.initial.len()];
    for (event, (sets, _)) in events.clone().enumerate() {
        sets.iter().for_each(|&(variable, _)| by_variable[variable] = by_variable[variable].min(event));
    }
    // The constraints are solved again after any event.
    let is_constrained = !model.algebraic.is_empty();
    let mut by_node = Vec::with_capacity(graph.node_count());
    for node in (0..graph.node_count()).map(|index| graph.node(graph.id(index))) {
        by_node.push(match node {
            Node::Input(Input::Variable(STATES, _)) if is_constrained => 0,
            Node::Input(Input::Variable(STATES, state)) => by_variable[state],
            Node::Input(Input::Variable(DISCRETE, value)) => by_variable[model.states.len() + value],
            _ => node.operands().iter().map(|operand| by_node[operand.index()]).min().unwrap_or(usize::MAX),
        });
    }
    events.enumerate().any(|(event, (_, captures))| captures.iter().any(|id| by_node[id.index()] < event))
}
