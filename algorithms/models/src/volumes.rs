//! `[volumes]`: the states that are concentrations, while reactions' rates are amounts per time.

use std::collections::BTreeMap;

use clotilla_codegen::Function::{Add, Div};
use clotilla_codegen::expr::{Allowed, Budget, Id};
use clotilla_input::{InputError, InputErrorKind, Key};

use crate::Equations;
use crate::formula::NumberOrText;

/// Runs `add_reactions`, and divides what it adds to the derivative of each state in `entries` by that
/// state's volume.
pub(crate) fn divide(
    model: &mut Equations,
    entries: &[(String, NumberOrText)],
    budget: &mut Budget,
    add_reactions: impl FnOnce(&mut Equations) -> Result<(), InputError>,
) -> Result<(), InputError> {
    let mut volumes = BTreeMap::new();
    for (name, formula) in entries {
        let key = Key::of(&["volumes", name]);
        let template = formula.resolve(&key, &model.scope, &[], Allowed::Anything, budget)?;
        template.measure(&model.scope, &[], budget)?;
        let volume = template.build(&mut model.graph, &model.scope, &[])?;
        model.texts.push((key.to_string(), formula.to_text()));
        for state in model.states_named(name, &key.name(), budget)? {
            if volumes.insert(state, volume).is_some() {
                let message = format!("`{}` has two volumes", model.states[state]);
                return Err(key.name().error(InputErrorKind::Duplicate, message));
            }
        }
    }
    let take_rate = |&state: &usize| std::mem::replace(&mut model.rates[state], model.graph.constant(0.0));
    let equations: Vec<Id> = volumes.keys().map(take_rate).collect();
    add_reactions(model)?;
    for ((&state, &volume), equation) in volumes.iter().zip(equations) {
        let Equations { graph, rates, .. } = model;
        let flow = rates[state];
        let change = if graph.value(flow) == Some(0.0) { flow } else { graph.apply(Div, &[flow, volume]) };
        rates[state] = graph.apply(Add, &[equation, change]);
    }
    model.volumes = volumes.into_iter().collect();
    Ok(())
}
