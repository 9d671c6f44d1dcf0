//! The graph. Equal nodes are one node, and a node's operands always come before it.

use std::collections::HashMap;

use super::Function::{self, *};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Id(pub(super) usize);

/// A value that comes from outside.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Input {
    /// It stays the same for as long as a member runs.
    Parameter(usize),
    Time,
    State(usize),
    /// How fast the time changes, along some direction.
    TimeRate,
    /// How fast a state changes, along that direction.
    StateRate(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    /// As the bits of an `f64`.
    Constant(u64),
    Input(Input),
    /// Operands beyond the function's arity repeat the first.
    Apply(Function, [Id; 3]),
    /// A table's value or, if `slope`, its derivative.
    Table {
        table: usize,
        slope: bool,
        at: Id,
    },
}

impl Node {
    pub(super) fn operands(&self) -> &[Id] {
        match self {
            Self::Constant(_) | Self::Input(_) => &[],
            Self::Apply(function, operands) => &operands[..function.arity()],
            Self::Table { at, .. } => std::slice::from_ref(at),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Graph {
    pub(super) nodes: Vec<Node>,
    pub(super) ids: HashMap<Node, Id>,
}

impl std::hash::Hash for Graph {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.nodes.hash(state);
    }
}

impl Id {
    pub fn index(self) -> usize {
        self.0
    }
}

impl Graph {
    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    pub fn node(&self, id: Id) -> Node {
        self.nodes[id.0]
    }

    pub fn intern(&mut self, node: Node) -> Id {
        *self.ids.entry(node).or_insert_with(|| {
            self.nodes.push(node);
            Id(self.nodes.len() - 1)
        })
    }

    pub fn constant(&mut self, value: f64) -> Id {
        self.intern(Node::Constant(value.to_bits()))
    }

    pub fn input(&mut self, input: Input) -> Id {
        self.intern(Node::Input(input))
    }

    pub(super) fn value(&self, id: Id) -> Option<f64> {
        if let Node::Constant(bits) = self.node(id) { Some(f64::from_bits(bits)) } else { None }
    }

    /// `function` of `operands`, simplified only in ways that keep every result, NaN included.
    pub fn apply(&mut self, function: Function, operands: &[Id]) -> Id {
        let ids: [Id; 3] = std::array::from_fn(|index| *operands.get(index).unwrap_or(&operands[0]));
        let ([a, b, c], values) = (ids, ids.map(|id| self.value(id)));
        let negated = |id| if let Node::Apply(Neg, [inner, ..]) = self.node(id) { Some(inner) } else { None };
        match (function, values, negated(a), negated(b)) {
            (_, [Some(a), Some(b), Some(c)], ..) => self.constant(function.evaluate([a, b, c])),
            (If, [Some(condition), ..], ..) => [c, b][usize::from(condition != 0.0)],
            (Add | Sub, [_, Some(0.0), _], ..) | (Mul | Div | Pow, [_, Some(1.0), _], ..) => a,
            (Add, [Some(0.0), ..], ..) | (Mul, [Some(1.0), ..], ..) => b,
            (Mul, [Some(-1.0), ..], ..) => self.apply(Neg, &[b]),
            (Mul | Div, [_, Some(-1.0), _], ..) => self.apply(Neg, &[a]),
            (Pow, [_, Some(0.0), _], ..) => self.constant(1.0),
            // Signs move outwards, where they cancel or turn a sum into a difference.
            (Neg, _, Some(inner), _) => inner,
            (Add, _, _, Some(inner)) => self.apply(Sub, &[a, inner]),
            (Add, _, Some(inner), _) => self.apply(Sub, &[b, inner]),
            (Sub, _, _, Some(inner)) => self.apply(Add, &[a, inner]),
            (Mul | Div, _, Some(inner), _) => self.apply_negated(function, inner, b),
            (Mul | Div, _, _, Some(inner)) => self.apply_negated(function, a, inner),
            (Add | Mul, ..) if b < a => self.intern(Node::Apply(function, [b, a, b])),
            _ => self.intern(Node::Apply(function, ids)),
        }
    }

    fn apply_negated(&mut self, function: Function, a: Id, b: Id) -> Id {
        let positive = self.apply(function, &[a, b]);
        self.apply(Neg, &[positive])
    }

    /// The nodes that `outputs` need, in order.
    pub fn needed(&self, outputs: &[Id]) -> Vec<Id> {
        let mut needed = vec![false; self.len()];
        outputs.iter().for_each(|output| needed[output.0] = true);
        for index in (0..self.len()).rev() {
            if needed[index] {
                self.nodes[index].operands().iter().for_each(|operand| needed[operand.0] = true);
            }
        }
        (0..self.len()).filter(|&index| needed[index]).map(Id).collect()
    }

    /// The inputs that `outputs` depend on.
    pub fn inputs(&self, outputs: &[Id]) -> Vec<Input> {
        let input = |id| if let Node::Input(input) = self.node(id) { Some(input) } else { None };
        self.needed(outputs).into_iter().filter_map(input).collect()
    }

    /// For each node, whether it depends on nothing but parameters.
    pub fn invariants(&self) -> Vec<bool> {
        let mut invariant = Vec::with_capacity(self.len());
        for node in &self.nodes {
            invariant.push(match node {
                Node::Input(input) => matches!(input, Input::Parameter(_)),
                _ => node.operands().iter().all(|operand| invariant[operand.0]),
            });
        }
        invariant
    }
}
