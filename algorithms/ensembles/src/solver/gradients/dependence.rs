//! Which variables a name can change. The sensitivities of all others are zero, and are not computed.

use std::collections::{HashMap, HashSet};

use clotilla_codegen::expr::{Graph, Id, Input, Node};

/// How a change spreads through a sweep's expressions.
pub(super) struct Dependence {
    /// For each node, those that are computed from it, and the variables that it is a value or a rate of.
    users: Vec<Vec<Id>>,
    variables: HashMap<Id, Input>,
    /// The expressions whose roots are the times of jumps.
    roots: HashSet<Id>,
}

/// What one name can change.
pub(super) struct Reach {
    pub(super) variables: HashSet<Input>,
    pub(super) moves_jumps: bool,
}

impl Dependence {
    /// `sources` has each variable with an expression that determines it: its initial value, its rate, or a
    /// value that an event gives it.
    pub(super) fn new(graph: &mut Graph, sources: &[(Input, Id)], roots: &[Id]) -> Self {
        let targets = Vec::from_iter(sources.iter().map(|&(variable, _)| graph.input(variable)));
        let mut users = vec![Vec::new(); graph.node_count()];
        let expressions = sources.iter().map(|&(_, expression)| expression).chain(roots.iter().copied());
        for id in graph.needed(&Vec::from_iter(expressions)) {
            graph.node(id).operands().iter().for_each(|operand| users[operand.index()].push(id));
        }
        sources.iter().zip(&targets).for_each(|(&(_, source), &target)| users[source.index()].push(target));
        let variables = targets.into_iter().zip(sources.iter().map(|&(variable, _)| variable)).collect();
        Self { users, variables, roots: roots.iter().copied().collect() }
    }

    /// What a change of these `inputs` can change, themselves included.
    pub(super) fn reach(&self, graph: &mut Graph, inputs: &[Input]) -> Reach {
        let mut pending = Vec::from_iter(inputs.iter().map(|&input| graph.intern(Node::Input(input))));
        let mut reached = HashSet::<Id>::from_iter(pending.iter().copied());
        while let Some(id) = pending.pop() {
            let users = self.users.get(id.index()).into_iter().flatten();
            pending.extend(users.filter(|&&user| reached.insert(user)));
        }
        Reach {
            variables: reached.iter().filter_map(|id| self.variables.get(id).copied()).collect(),
            moves_jumps: !reached.is_disjoint(&self.roots),
        }
    }
}
