//! Rewriting a network until the sweep language can say all of it.

mod algebraic;
mod amounts;
mod dependence;
mod derivative;
mod inline;
mod rates;
mod start;

use super::fault::{At, Result};
use super::limits::Budget;
use super::math::Math;
use super::network::{Kind, Network, Role};

/// Lowers `network`, and gives the names whose values it needs and does not have.
pub(super) fn lower(network: &mut Network, budget: &mut Budget) -> Result<Vec<(String, At)>> {
    inline::inline_functions(network, budget)?;
    algebraic::match_rules(network, budget)?;
    assign_roles(network);
    let unset = fill_initial_values(network);
    let concentrations = amounts::hold_amounts(network, budget)?;
    rates::define_rates(network, budget)?;
    start::evaluate_at_start(network, concentrations, budget)?;
    Ok(unset)
}

/// Tells apart the symbols that no rule and no reaction changes.
fn assign_roles(network: &mut Network) {
    let is_alone = network.events.len() == 1;
    for event in &mut network.events {
        // Only a delay or another event can come between a trigger and its firing.
        event.has_values_from_trigger &= (!is_alone || event.delay.is_some())
            && event.sets.iter().any(|(_, value)| value.value().is_none());
        for &(symbol, _) in &event.sets {
            if let role @ Role::Fixed = &mut network.symbols[symbol].role {
                *role = Role::Discrete;
            }
        }
    }
    for symbol in network.symbols.iter_mut().filter(|symbol| symbol.kind == Kind::Stoichiometry) {
        let value = symbol.initial.as_ref().and_then(Math::value);
        if matches!(symbol.role, Role::Fixed) && value.is_some_and(|it| (0.0..f64::INFINITY).contains(&it)) {
            symbol.role = Role::Constant;
        }
    }
}

/// Gives a value to each symbol that has none, and gives the names of those whose value matters.
fn fill_initial_values(network: &mut Network) -> Vec<(String, At)> {
    let mut is_used = vec![false; network.symbols.len()];
    network.formulas().flat_map(|(math, _)| math.symbols()).for_each(|symbol| is_used[symbol] = true);
    let mut unset = Vec::new();
    for (symbol, is_used) in network.symbols.iter_mut().zip(is_used).filter(|it| it.0.initial.is_none()) {
        let (value, remark) = match symbol.role {
            Role::Rule(_) | Role::Function(..) | Role::Implied => continue,
            Role::Algebraic(_) => (1.0, "a first guess"),
            _ if symbol.kind == Kind::Compartment => (1.0, "the model gives no size"),
            _ => (f64::NAN, "the model gives no value"),
        };
        if value.is_nan()
            && (is_used || !matches!(symbol.role, Role::Fixed))
            && !matches!(symbol.role, Role::Discrete)
        {
            unset.push((symbol.name.clone(), symbol.at));
        }
        symbol.initial = Some(Math::number(value));
        symbol.remark.extend([if symbol.remark.is_empty() { "" } else { "; " }, remark]);
    }
    unset
}
