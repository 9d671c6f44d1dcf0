//! Writing out the calls of functions that cannot stay functions: those with no arguments, and those that
//! read the time or a rate, which later steps must see.

use std::collections::HashMap;

use super::dependence::order;
use crate::sbml::fault::{At, Result};
use crate::sbml::limits::Budget;
use crate::sbml::math::{Math, TIME, Term};
use crate::sbml::network::{Network, Role};

pub(super) fn inline_functions(network: &mut Network, budget: &mut Budget) -> Result<()> {
    let order = order(network, "a function calls itself", |symbol| match &symbol.role {
        Role::Function(_, body) => body.symbols(),
        _ => Vec::new(),
    })?;
    let mut inlined = HashMap::new();
    for number in order {
        let symbol = &network.symbols[number];
        let Role::Function(arguments, body) = &symbol.role else { continue };
        let (arguments, body) = (arguments.clone(), expand(network, &inlined, body, symbol.at, budget)?);
        if arguments.is_empty() || body.any(&mut |term| term == TIME || term == Term::RateOf) {
            inlined.insert(number, body);
        } else {
            network.symbols[number].role = Role::Function(arguments, body);
        }
    }
    network.change_formulas(|network, math, at| expand(network, &inlined, math, at, budget))?;
    inlined.into_keys().for_each(|function| network.symbols[function].role = Role::Implied);
    Ok(())
}

/// `math`, with the body in place of each call of a function among `inlined`. Checks all of its calls.
fn expand(
    network: &Network,
    inlined: &HashMap<usize, Math>,
    math: &Math,
    at: At,
    budget: &mut Budget,
) -> Result<Math> {
    let expanded = math.rewrite(&mut |call| {
        let Term::Call(function) = call.term() else { return Ok(None) };
        let (name, given) = (&network.symbols[function].name, call.operands());
        let Role::Function(arguments, _) = &network.symbols[function].role else {
            return Err(at.invalid(format!("the function `{name}` is called, but has no <math>")));
        };
        if arguments.len() != given.len() {
            let (wanted, given) = (arguments.len(), given.len());
            return Err(
                at.invalid(format!("the function `{name}` has {wanted} arguments, but is given {given}"))
            );
        }
        let Some(body) = inlined.get(&function) else { return Ok(None) };
        let body = body.rewrite(&mut |math| {
            Ok(if let Term::Argument(place) = math.term() { Some(given[place].clone()) } else { None })
        })?;
        budget.admit(body, at).map(Some)
    })?;
    if expanded.is(math) { Ok(expanded) } else { budget.admit(expanded, at) }
}
