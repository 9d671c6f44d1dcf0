//! Inputs that other definitions read, and that may themselves be expressions: parameters that are computed
//! from others, and `NAME_initial`, the initial value of a state or a discrete value.

use std::collections::HashMap;

use clotilla_codegen::Function::Add;
use clotilla_codegen::expr::{Id, Input, Scope, Shape, Used, Values};
use clotilla_input::InputError;

use crate::declaration::Declaration;
use crate::formula::NumberOrText;
use crate::{Equations, Name};

const SUFFIX: &str = "_initial";

/// A name that is built as a named expression is, and stands for one of the model's inputs.
pub(crate) struct Computed<'a> {
    pub(crate) input: usize,
    pub(crate) declaration: Declaration<'a>,
}

/// Adds to the model's scope each `NAME_initial` that these sections use, and gives those and the computed
/// parameters. The sections' own names must have been declared.
pub(crate) fn declare<'a>(
    model: &mut Equations,
    [parameters, states, discrete, lets]: [&[Declaration<'a>]; 4],
) -> Vec<Computed<'a>> {
    let (mut inputs, mut count) = (Vec::new(), 0);
    for declaration in parameters.iter().chain(states).chain(discrete) {
        inputs.push((count, declaration));
        count += declaration.sources.len();
    }
    let (parameters, variables) = inputs.split_at(parameters.len());
    let singles = variables.iter().filter(|(_, variable)| variable.shape.rank() == 0);
    let singles: HashMap<_, _> =
        singles.map(|&(input, variable)| (variable.name, (input, variable))).collect();

    let pieces = inputs.iter().map(|input| input.1).chain(lets).flat_map(|declaration| &declaration.pieces);
    let mentions =
        pieces.filter(|it| matches!(it.formula, NumberOrText::Text(text) if text.contains(SUFFIX)));
    let (mut computed, mut number) = (Vec::new(), lets.iter().map(|it| it.sources.len()).sum());
    // A malformed expression is reported when it is resolved.
    for used in mentions.flat_map(|piece| piece.names().unwrap_or_default()) {
        if let Used::Value(name) = used
            && model.scope.find(name).is_none()
            && let Some(&(input, variable)) = name.strip_suffix(SUFFIX).and_then(|stem| singles.get(stem))
        {
            model.scope.add(name, Shape::default(), Values::Nodes(Vec::new()));
            model.kinds.push(Name::Let(number));
            number += 1;
            computed.push(Computed { input, declaration: Declaration { name, ..variable.clone() } });
        }
    }
    let parameters = parameters.iter().filter(|(_, parameter)| is_computed(&model.scope, parameter));
    computed.extend(parameters.map(|&(input, it)| Computed { input, declaration: it.clone() }));
    computed
}

/// Whether `parameter` is a single value that names something other than a constant.
fn is_computed(scope: &Scope, parameter: &Declaration<'_>) -> bool {
    let (0, [piece]) = (parameter.shape.rank(), &parameter.pieces[..]) else { return false };
    let varies = |used: &Used<'_>| {
        let Used::Value(name) = used else { return false };
        scope.find(name).is_some_and(|array| matches!(scope.arrays()[array].values, Values::Nodes(_)))
    };
    piece.formula.literal().is_none() && piece.names().is_ok_and(|names| names.iter().any(varies))
}

/// The node that stands for `input`, whose definition has been built as `expression`.
pub(crate) fn node(model: &mut Equations, input: usize, declaration: &Declaration<'_>, expression: Id) -> Id {
    let given = model.graph.input(Input::Parameter(input));
    if declaration.pieces.iter().all(|piece| piece.formula.number().is_some()) {
        return given;
    }
    model.computed.push(input);
    model.graph.apply(Add, &[expression, given])
}

/// Refuses any of these, which have been built, that changes with time.
pub(crate) fn check<'d>(
    model: &Equations,
    mut computed: impl ExactSizeIterator<Item = &'d Declaration<'d>>,
) -> Result<(), InputError> {
    let invariant = if computed.len() == 0 { Vec::new() } else { model.graph.invariants() };
    let varies = |declaration: &&Declaration<'_>| {
        let values = model.scope.find(declaration.name).map(|array| &model.scope.arrays()[array].values);
        matches!(values, Some(Values::Nodes(nodes)) if !invariant[nodes[0].index()])
    };
    computed.find(varies).map_or(Ok(()), |declaration| {
        Err(declaration.key_of(0).invalid(
            "this value is not a constant: it may use parameters and initial values such as `x_initial`, but \
             not states, discrete values or `t`",
        ))
    })
}
