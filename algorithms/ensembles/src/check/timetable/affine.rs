//! Parting an expression of parameters into numbers and a formula.
//!
//! What all members share is computed here, and a number that only scales or shifts the rest stays a number. So
//! `100 * F` and `250 * F` have the same code, and so do `lag`, `lag + 12` and `lag + 24`.

use std::borrow::Cow;
use std::collections::HashMap;

use clotilla_codegen::Function::{Add, Div, Mul, Neg, Sub};
use clotilla_codegen::expr::{Allowed, Budget, Graph, Id, Input, Node, Parsed};
use clotilla_input::{InputError, Key};
use clotilla_models::{Equations, NumberOrText};

use crate::check::inputs::Inputs;

/// `offset + factor · formula`.
#[derive(Clone, Copy)]
pub(super) struct Affine {
    pub(super) offset: f64,
    pub(super) factor: f64,
    /// None if all members have the value `offset`.
    pub(super) formula: Option<Id>,
}

impl Affine {
    pub(super) fn number(offset: f64) -> Self {
        Self { offset, factor: 0.0, formula: None }
    }

    fn of(formula: Id) -> Self {
        Self { offset: 0.0, factor: 1.0, formula: Some(formula) }
    }

    /// Its value, if all members have the same.
    pub(super) fn constant(self) -> Option<f64> {
        self.formula.is_none().then_some(self.offset)
    }

    /// Its value if the formula is 1, which stands in for a member's where only speed depends on it.
    pub(super) fn nominal(self) -> f64 {
        self.offset + self.factor
    }

    pub(super) fn map(self, linear: impl Fn(f64) -> f64) -> Self {
        Self { offset: linear(self.offset), factor: linear(self.factor), ..self }
    }
}

/// The names and the values of the indices that an expression may use.
pub(super) type Indices<'a> = (&'a [&'a str], &'a [i64]);

pub(super) struct Splitter<'a> {
    model: &'a Equations,
    /// The value of each of the model's inputs, unless it is varied or gradients are taken by it.
    values: Vec<Option<f64>>,
    /// The model's graph, which is copied when an expression is first added.
    graph: Cow<'a, Graph>,
    known: HashMap<Id, Affine>,
    budget: Budget,
}

impl<'a> Splitter<'a> {
    pub(super) fn new(model: &'a Equations, inputs: &Inputs) -> Self {
        let mut values = inputs.values.clone();
        inputs.varied.iter().chain(&inputs.differentiated).for_each(|&input| values[input] = None);
        Self {
            model,
            values,
            graph: Cow::Borrowed(&model.graph),
            known: HashMap::new(),
            budget: Budget::default(),
        }
    }

    /// Parts `value`. `key` is called only for an expression, so that a long list of numbers builds no keys.
    pub(super) fn split(
        &mut self,
        value: &NumberOrText,
        (names, indices): Indices<'_>,
        key: impl FnOnce() -> Key,
    ) -> Result<Affine, InputError> {
        let (text, key) = match value {
            &NumberOrText::Number(number) => return Ok(Affine::number(number)),
            NumberOrText::Text(text) => (text, key()),
        };
        let scope = &self.model.scope;
        let template =
            Parsed::new(text, key.clone())?.resolve(scope, names, Allowed::Anything, &mut self.budget)?;
        template.measure(scope, indices, &mut self.budget)?;
        let root = template.build(self.graph.to_mut(), scope, indices)?;
        // Named expressions can form a chain of any length, so this keeps its own stack.
        let mut pending = vec![root];
        while let Some(&id) = pending.last() {
            let node = self.graph.node(id);
            match node.operands().iter().find(|operand| !self.known.contains_key(operand)) {
                Some(&operand) => pending.push(operand),
                None if matches!(node, Node::Input(Input::Variable(..))) => {
                    return Err(key.invalid(
                        "this may depend on parameters, but not on states, discrete values or `t`; \
                         an event's `set` may use those",
                    ));
                }
                None => {
                    let affine = self.combine(id, node);
                    self.known.insert(id, affine);
                    pending.pop();
                }
            }
        }
        Ok(self.known[&root])
    }

    /// Parts a node whose operands have been parted.
    fn combine(&mut self, id: Id, node: Node) -> Affine {
        let (function, operands) = match node {
            Node::Constant(bits) => return Affine::number(f64::from_bits(bits)),
            Node::Input(Input::Parameter(input)) => {
                return self.values[input].map_or(Affine::of(id), Affine::number);
            }
            Node::Apply(function, operands) => (function, operands.map(|operand| self.known[&operand])),
            _ => return Affine::of(id),
        };
        let [a, b, _] = operands;
        let b = if function == Sub { b.map(|it| -it) } else { b };
        let parted = match (function, operands.map(Affine::constant), a.formula.zip(b.formula)) {
            (_, [Some(a), Some(b), Some(c)], _) => return Affine::number(function.evaluate([a, b, c])),
            (Neg, ..) => a.map(|it| -it),
            (Add | Sub, [_, Some(_), _], _) => Affine { offset: a.offset + b.offset, ..a },
            (Add | Sub, [Some(_), ..], _) => Affine { offset: a.offset + b.offset, ..b },
            (Mul, [Some(number), ..], _) => b.map(|it| it * number),
            (Mul, [_, Some(number), _], _) => a.map(|it| it * number),
            (Div, [_, Some(number), _], _) => a.map(|it| it / number),
            (Div, [Some(number), ..], _) if let (Some(divisor), 0.0) = (b.formula, b.offset) => {
                let one = self.graph.to_mut().constant(1.0);
                Affine::of(self.graph.to_mut().apply(Div, &[one, divisor])).map(|it| it * number / b.factor)
            }
            (Mul | Div, _, Some((first, second))) if a.offset == 0.0 && b.offset == 0.0 => Affine {
                factor: function.evaluate([a.factor, b.factor, 0.0]),
                ..Affine::of(self.graph.to_mut().apply(function, &[first, second]))
            },
            (Add | Sub, _, Some((first, second))) if a.factor.abs() == b.factor.abs() => {
                let function = if a.factor == b.factor { Add } else { Sub };
                let formula = Some(self.graph.to_mut().apply(function, &[first, second]));
                Affine { offset: a.offset + b.offset, factor: a.factor, formula }
            }
            _ => Affine::of(id),
        };
        // An infinity times zero would hide what the expression as written gives.
        if parted.offset.is_finite() && parted.factor.is_finite() { parted } else { Affine::of(id) }
    }

    /// The nodes of a graph that has only `formulas`, and their ids in that.
    pub(super) fn extract(&self, formulas: &[Id]) -> (Vec<Node>, Vec<Id>) {
        let (mut graph, mut ids) = (Graph::default(), HashMap::new());
        for id in self.graph.needed(formulas) {
            let node = match self.graph.node(id) {
                Node::Apply(function, operands) => {
                    Node::Apply(function, operands.map(|operand| ids[&operand]))
                }
                Node::Table { table, part, at } => Node::Table { table, part, at: ids[&at] },
                leaf => leaf,
            };
            ids.insert(id, graph.intern(node));
        }
        let nodes = (0..graph.node_count()).map(|index| graph.node(graph.id(index))).collect();
        (nodes, formulas.iter().map(|formula| ids[formula]).collect())
    }
}
