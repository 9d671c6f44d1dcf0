//! Emitting a graph as statements.

use std::collections::{BTreeMap, HashMap};

use super::order::{leaves_last, schedule};
use super::{Graph, Group, Id, Input, Node};
use crate::Function::{self, *};
use crate::ir::{Builder, Op, Value};
use crate::special;

/// Where a routine finds its inputs.
pub struct Bindings<'a, 'b> {
    /// Gives the value of an input.
    pub input: &'a dyn Fn(Input) -> Value<'b>,
    /// The constant word that describes the first table. Each table has two words.
    pub first_table: usize,
    /// What [`Routine::hoist`] has computed already.
    pub hoisted: &'a HashMap<Id, Value<'b>>,
}

/// Some outputs of a graph, ready to be emitted any number of times.
#[derive(Debug)]
pub struct Routine {
    pub(super) outputs: Vec<Id>,
    /// The nodes to compute, in the order of emission.
    pub(super) order: Vec<(Id, Node)>,
    /// The products that are fused into the one sum that uses them, with their factors.
    fused: HashMap<Id, [Id; 2]>,
    /// For each of the graph's nodes, whether it depends only on parameters.
    invariant: Vec<bool>,
}

impl Routine {
    /// Prepares `outputs`, adding to `graph` the cheaper forms that it finds.
    pub fn new(graph: &mut Graph, outputs: &[Id]) -> Self {
        let outputs = graph.share_exponentials(outputs);
        let outputs = graph.reduce_strength(&outputs);
        let (needed, invariant) = (graph.needed(&outputs), graph.invariants());
        let uses = graph.uses(&outputs);

        let fusable = |&id: &Id| match graph.node(id) {
            Node::Apply(Mul, [a, b, _]) if uses[id.0] == 1 && !invariant[id.0] => Some((id, [a, b])),
            _ => None,
        };
        let fuse = |&id: &Id| match graph.node(id) {
            Node::Apply(Add | Sub, [a, b, _]) => [b, a].iter().find_map(fusable),
            _ => None,
        };
        let fused = needed.iter().filter_map(fuse).collect();
        let order = leaves_last(graph, &schedule(graph, &needed, &outputs, &invariant));
        Self { outputs, order, fused, invariant }
    }

    /// The groups of variables that it reads, each with one more than the last place that it reads.
    pub fn groups(&self) -> Vec<(Group, usize)> {
        let mut lengths = BTreeMap::new();
        for (_, node) in &self.order {
            if let Node::Input(Input::Variable(Group(group), index)) = *node {
                let len = lengths.entry(group).or_default();
                *len = (index + 1).max(*len);
            }
        }
        lengths.into_iter().map(|(group, len)| (Group(group), len)).collect()
    }

    /// The places of the variables of `group` that it reads.
    pub fn places(&self, group: Group) -> Vec<usize> {
        let place = |(_, node): &(Id, Node)| match *node {
            Node::Input(Input::Variable(found, place)) if found == group => Some(place),
            _ => None,
        };
        self.order.iter().filter_map(place).collect()
    }

    /// How many outputs it has.
    pub fn outputs(&self) -> usize {
        self.outputs.len()
    }

    /// About how many multiplications it costs.
    pub fn operations(&self) -> usize {
        self.order.iter().filter(|(id, _)| !self.fused.contains_key(id)).map(|&(_, node)| cost(node)).sum()
    }

    /// Emits what is computed from parameters alone, so that later emissions can share it.
    pub fn hoist<'b>(&self, b: &'b Builder, bindings: &Bindings<'_, 'b>) -> HashMap<Id, Value<'b>> {
        let mut hoisted = HashMap::new();
        self.emit_where(
            b,
            bindings,
            |id| self.invariant[id.0],
            |id, node, value| {
                hoisted.extend((!node.operands().is_empty()).then_some((id, value)));
            },
        );
        hoisted
    }

    /// Emits the routine, and hands over each output as soon as it is known, so that few are live at once.
    pub fn emit_each<'b>(
        &self,
        b: &'b Builder,
        bindings: &Bindings<'_, 'b>,
        mut take: impl FnMut(usize, Value<'b>),
    ) {
        let mut places = HashMap::<Id, Vec<usize>>::new();
        self.outputs.iter().enumerate().for_each(|(index, &id)| places.entry(id).or_default().push(index));
        self.emit_where(
            b,
            bindings,
            |id| !self.fused.contains_key(&id),
            |id, _, value| {
                places.get(&id).into_iter().flatten().for_each(|&index| take(index, value.as_real()));
            },
        );
    }

    /// Emits the nodes that are `wanted`, and gives each one's value to `emitted`.
    fn emit_where<'b>(
        &self,
        b: &'b Builder,
        bindings: &Bindings<'_, 'b>,
        wanted: impl Fn(Id) -> bool,
        mut emitted: impl FnMut(Id, Node, Value<'b>),
    ) {
        let mut values = HashMap::<Id, Value<'b>>::with_capacity(self.order.len());
        for &(id, node) in self.order.iter().filter(|&&(id, _)| wanted(id)) {
            let real = |id: Id| values[&id].as_real();
            let factors = |id| self.fused.get(&id).map(|factors| factors.map(real));
            let value = match node {
                _ if let Some(&value) = bindings.hoisted.get(&id) => value,
                Node::Constant(bits) => b.real(f64::from_bits(bits)),
                Node::Input(input) => (bindings.input)(input),
                Node::Table { table, part, at } => {
                    real(at).apply(Op::Table { word: (bindings.first_table + 2 * table) as u32, part }, &[])
                }
                Node::Apply(If, [condition, x, y]) => values[&condition].as_mask().select(real(x), real(y)),
                Node::Apply(sum @ (Add | Sub), [x, y, _]) if let Some([p, q]) = factors(y) => {
                    p.apply(if sum == Add { Op::MulAdd } else { Op::NegMulAdd }, &[q, real(x)])
                }
                Node::Apply(sum @ (Add | Sub), [x, y, _]) if let Some([p, q]) = factors(x) => {
                    p.apply(if sum == Add { Op::MulAdd } else { Op::MulSub }, &[q, real(y)])
                }
                Node::Apply(function, _) if function.is_elementary() => {
                    let operands: Vec<_> = node.operands().iter().map(|&id| real(id)).collect();
                    operands[0].apply(Op::Elementary(function), &operands[1..])
                }
                Node::Apply(function, [x, y, _]) => apply(function, real(x), real(y)),
            };
            values.insert(id, value);
            emitted(id, node, value);
        }
    }
}

/// About how many multiplications a node costs.
pub(super) fn cost(node: Node) -> usize {
    match node {
        Node::Constant(_) | Node::Input(_) => 0,
        Node::Apply(Div | Sqrt | Rsqrt, _) => 8,
        Node::Apply(Neg | Add | Sub | Mul | If | Abs | Min | Max | Sign | Floor | FiniteOrZero, _) => 1,
        Node::Apply(MinNumber | MaxNumber, _) => 1,
        Node::Apply(function, _) if function.is_comparison() => 1,
        Node::Apply(..) | Node::Table { .. } => 25,
    }
}

fn apply<'b>(function: Function, a: Value<'b>, b: Value<'b>) -> Value<'b> {
    match function {
        Neg => -a,
        Add => a + b,
        Sub => a - b,
        Mul => a * b,
        Div => a / b,
        Less => a.lt(b),
        LessOrEqual => a.le(b),
        Equal => a.eq(b),
        NotEqual => a.ne(b),
        Sqrt => a.apply(Op::Sqrt, &[]),
        Rsqrt => a.apply(Op::Rsqrt, &[]),
        Floor => a.apply(Op::Floor, &[]),
        Abs => a.abs(),
        Sign => a.sign(),
        Min => a.min_or_nan(b),
        Max => a.max_or_nan(b),
        MinNumber => a.min_number(b),
        MaxNumber => a.max_number(b),
        FiniteOrZero => a.is_finite().select(a, 0.0),
        Exprel => special::exprel(a),
        ExprelSlope => special::exprel_slope(a),
        Digamma => special::digamma(a),
        Atan2 | Hypot => a.apply(Op::Library(function), &[b]),
        _ => a.apply(Op::Library(function), &[]),
    }
}

impl special::Real for Value<'_> {
    fn number(self, value: f64) -> Self {
        self.builder.real(value)
    }

    fn if_below(self, limit: f64, below: Self, otherwise: Self) -> Self {
        self.lt(limit).select(below, otherwise)
    }

    fn abs(self) -> Self {
        Value::abs(self)
    }

    fn floor(self) -> Self {
        self.apply(Op::Floor, &[])
    }

    fn exp(self) -> Self {
        self.apply(Op::Elementary(Exp), &[])
    }

    fn exp_m1(self) -> Self {
        self.apply(Op::Library(Expm1), &[])
    }

    fn ln(self) -> Self {
        self.apply(Op::Elementary(Log), &[])
    }

    fn tan(self) -> Self {
        self.apply(Op::Library(Tan), &[])
    }
}
