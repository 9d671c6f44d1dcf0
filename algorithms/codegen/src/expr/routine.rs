//! From the graph to statements.

use std::collections::HashMap;

use super::Function::{self, *};
use super::{Graph, Id, Input, Node};
use crate::ir::{Builder, Op, Value};

/// Where a routine finds its inputs.
pub struct Bindings<'a, 'b> {
    pub input: &'a dyn Fn(Input) -> Value<'b>,
    /// The word that describes the first table. Each table has two.
    pub first_table: usize,
    /// What [`Routine::hoist`] has computed already.
    pub hoisted: &'a HashMap<Id, Value<'b>>,
}

/// Some outputs of a graph, ready to be emitted any number of times.
#[derive(Debug)]
pub struct Routine {
    outputs: Vec<Id>,
    /// With their nodes, in the order of emission.
    order: Vec<(Id, Node)>,
    /// The products that are fused into the one sum that uses them, with their factors.
    fused: HashMap<Id, [Id; 2]>,
    invariant: Vec<bool>,
}

impl Routine {
    pub fn new(graph: &mut Graph, outputs: &[Id]) -> Self {
        let outputs = graph.cheapen(outputs);
        let (needed, invariant) = (graph.needed(&outputs), graph.invariants());
        let mut uses = vec![0; graph.len()];
        let used = needed.iter().flat_map(|id| graph.nodes[id.0].operands());
        used.chain(&outputs).for_each(|id| uses[id.0] += 1);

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

    pub fn outputs(&self) -> usize {
        self.outputs.len()
    }

    /// About how many multiplications it costs.
    pub fn operations(&self) -> usize {
        let cost = |(id, node): &(Id, Node)| match node {
            _ if self.fused.contains_key(id) => 0,
            Node::Constant(_) | Node::Input(_) => 0,
            Node::Apply(Div | Sqrt | Rsqrt, _) => 8,
            Node::Apply(Neg | Add | Sub | Mul | If | Abs | Min | Max | Sign | Floor | FiniteOrZero, _) => 1,
            Node::Apply(function, _) if function.is_comparison() => 1,
            Node::Apply(..) | Node::Table { .. } => 25,
        };
        self.order.iter().map(cost).sum()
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

    /// Emits it, and gives its outputs. They do not change when an input is assigned later.
    pub fn emit<'b>(&self, b: &'b Builder, bindings: &Bindings<'_, 'b>) -> Vec<Value<'b>> {
        let mut outputs = vec![b.real(0.0); self.outputs.len()];
        self.emit_each(b, bindings, |index, value| outputs[index] = value.fixed());
        outputs
    }

    /// Emits it, and hands over each output as soon as it is known, so that few are alive at once.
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
                Node::Table { table, slope, at } => {
                    real(at).apply(Op::Table { word: (bindings.first_table + 2 * table) as u32, slope }, &[])
                }
                Node::Apply(If, [condition, x, y]) => values[&condition].as_mask().select(real(x), real(y)),
                Node::Apply(sum @ (Add | Sub), [x, y, _]) if let Some([p, q]) = factors(y) => {
                    p.apply(if sum == Add { Op::MulAdd } else { Op::NegMulAdd }, &[q, real(x)])
                }
                Node::Apply(sum @ (Add | Sub), [x, y, _]) if let Some([p, q]) = factors(x) => {
                    p.apply(if sum == Add { Op::MulAdd } else { Op::MulSub }, &[q, real(y)])
                }
                Node::Apply(function, [x, y, _]) => apply(function, real(x), real(y)),
            };
            values.insert(id, value);
            emitted(id, node, value);
        }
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
        FiniteOrZero => a.is_finite().select(a, 0.0),
        Pow | Atan2 => a.apply(Op::Library(function), &[b]),
        _ => a.apply(Op::Library(function), &[]),
    }
}

/// An order that keeps few values alive. Nodes are pulled in depth first, as outputs need them, and
/// each one that is computed at once pushes out the nodes that were only waiting for it. The forces
/// between pairs of bodies are then summed pair by pair, not all held until the last is known.
fn schedule(graph: &Graph, needed: &[Id], outputs: &[Id], invariant: &[bool]) -> Vec<Id> {
    let is_given = |id: &Id| invariant[id.0] || graph.nodes[id.0].operands().is_empty();
    let mut order: Vec<Id> = needed.iter().copied().filter(is_given).collect();
    let (mut users, mut waiting) = (vec![Vec::new(); graph.len()], vec![0; graph.len()]);
    let mut done = vec![false; graph.len()];
    order.iter().for_each(|id| done[id.0] = true);
    for &id in needed {
        for operand in graph.nodes[id.0].operands().iter().filter(|operand| !done[operand.0]) {
            users[operand.0].push(id);
            waiting[id.0] += 1;
        }
    }
    let mut pulled: Vec<Id> = outputs.iter().rev().copied().collect();
    while let Some(id) = pulled.pop() {
        let mut pushed = if done[id.0] || waiting[id.0] > 0 { Vec::new() } else { vec![id] };
        if !done[id.0] {
            pulled.extend(graph.nodes[id.0].operands().iter().rev().filter(|operand| !done[operand.0]));
        }
        while let Some(id) = pushed.pop() {
            done[id.0] = true;
            order.push(id);
            for &user in users[id.0].iter().rev() {
                waiting[user.0] -= 1;
                pushed.extend((waiting[user.0] == 0).then_some(user));
            }
        }
    }
    order
}

/// `order` with each input read just before its first use.
fn leaves_last(graph: &Graph, order: &[Id]) -> Vec<(Id, Node)> {
    let operands = |id: &Id| graph.nodes[id.0].operands();
    let inner = order.iter().filter(|id| !operands(id).is_empty());
    let mut placed = vec![false; graph.len()];
    let with_operands = inner.flat_map(|id| operands(id).iter().chain([id])).chain(order);
    with_operands
        .filter(|id| !std::mem::replace(&mut placed[id.0], true))
        .map(|&id| (id, graph.node(id)))
        .collect()
}
