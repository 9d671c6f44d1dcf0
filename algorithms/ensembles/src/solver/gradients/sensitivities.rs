//! Differentiating expressions by the names, through the sensitivities of the variables that they read.

use std::collections::HashMap;

use clotilla_codegen::Function::Div;
use clotilla_codegen::expr::{Graph, Id, Input, Node, Symbols};

use crate::solver::groups::{DISCRETE, TIME};

/// A parameter or an initial value that gradients are taken by.
pub(super) struct Name {
    /// Its number among the model's inputs.
    pub(super) input: usize,
    /// The factor by which its sensitivities are larger than the derivatives that they stand for.
    pub(super) scale: Id,
    /// The sensitivity of each variable that it can change.
    pub(super) variables: HashMap<Input, Input>,
    /// If it can move the time of a jump, the discrete value that is its [shift](super::jumps).
    pub(super) shift: Option<usize>,
}

/// Whether an expression is differentiated at a fixed time, or at one that moves with a jump.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Time {
    Fixed,
    Shifted,
}

pub(super) struct Sensitivities {
    pub(super) names: Vec<Name>,
}

/// A power of 16 that is about the size of `value`, and at least 1.
///
/// The derivative by a large parameter is small, and would be lost below the absolute tolerance. Scaled by
/// this, it has about the size of its state. Dividing by a power of two rounds nothing.
pub(super) fn scale_of(graph: &mut Graph, value: Id) -> Id {
    let symbols = Symbols::new(graph);
    let size = symbols.of(value).abs();
    let raised = [32, 16, 8, 4].into_iter().fold(symbols.constant(1.0), |scale, bits| {
        let larger = scale * (1u64 << bits) as f64;
        larger.le(size).select(larger, scale)
    });
    raised.id
}

/// For each node, whether it may be infinite in a member that has not failed.
pub(super) fn may_be_infinite(graph: &Graph) -> Vec<bool> {
    let is_discrete = graph.depends_on(|node| matches!(node, Node::Input(Input::Variable(DISCRETE, _))));
    graph.may_be_undefined().into_iter().zip(is_discrete).map(|(first, second)| first || second).collect()
}

impl Sensitivities {
    /// For each name, the scaled derivative of each of `nodes`. It stops early if the graph grows too large.
    pub(super) fn scaled(&self, graph: &mut Graph, nodes: &[Id], time: Time) -> Vec<Vec<Id>> {
        let (needed, may_be_infinite, zero) =
            (graph.needed(nodes), may_be_infinite(graph), graph.constant(0.0));
        let by = |name: &Name| {
            if graph.check_size().is_err() {
                return vec![zero; nodes.len()];
            }
            let seed = |graph: &mut Graph, input| match input {
                Input::Parameter(input) => (input == name.input).then_some(name.scale),
                Input::Variable(TIME, _) => {
                    let shift = name.shift.filter(|_| time == Time::Shifted);
                    shift.map(|shift| graph.input(Input::Variable(DISCRETE, shift)))
                }
                _ => name.variables.get(&input).map(|&sensitivity| graph.input(sensitivity)),
            };
            let derivatives = graph.derive_saturating(&needed, nodes, &may_be_infinite, seed);
            derivatives.into_iter().map(|derivative| derivative.unwrap_or(zero)).collect()
        };
        self.names.iter().map(by).collect()
    }

    /// The derivative of each of `nodes` by each name, with those of one node together. Where an event has
    /// stopped a member, the time moves with that event.
    pub(super) fn of(&self, graph: &mut Graph, nodes: &[Id]) -> Vec<Id> {
        let scaled = self.scaled(graph, nodes, Time::Shifted);
        let of_node = |node: usize| Vec::from_iter(scaled.iter().map(|derivatives| derivatives[node]));
        (0..nodes.len()).flat_map(|node| self.unscaled(graph, &of_node(node))).collect()
    }

    /// The derivatives by each name that these `scaled` ones stand for.
    pub(super) fn unscaled(&self, graph: &mut Graph, scaled: &[Id]) -> Vec<Id> {
        let unscale = |(&derivative, name): (&Id, &Name)| match graph.value(derivative) {
            Some(0.0) => derivative,
            _ => graph.apply(Div, &[derivative, name.scale]),
        };
        scaled.iter().zip(&self.names).map(unscale).collect()
    }

    /// The places of the names that can move the time of a jump.
    pub(super) fn shifting(&self) -> Vec<usize> {
        (0..self.names.len()).filter(|&name| self.names[name].shift.is_some()).collect()
    }
}
