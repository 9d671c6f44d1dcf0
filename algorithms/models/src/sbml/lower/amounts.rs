//! Species that are concentrations in compartments that vary. What a change of size keeps is the amount.

use std::collections::HashMap;

use super::dependence::{order_of_values, varying};
use crate::sbml::fault::Result;
use crate::sbml::limits::Budget;
use crate::sbml::math::{Math, Term};
use crate::sbml::network::{Event, Kind, Network, Role, Symbol};

/// Makes the amount of each such species the variable, unless a rule is about its concentration. Gives, for
/// those that start from a concentration, the parameter that holds it.
pub(super) fn hold_amounts(network: &mut Network, budget: &mut Budget) -> Result<HashMap<usize, usize>> {
    let varies = varying(network)?;
    let in_varying =
        |(species, symbol): (usize, &Symbol)| Some((species, symbol.compartment.filter(|&it| varies[it])?));
    let diluted = Vec::from_iter(network.symbols.iter().enumerate().filter_map(in_varying));
    let with_rates =
        diluted.iter().filter(|(species, _)| matches!(network.symbols[*species].role, Role::Rate(_)));
    let with_rates = Vec::from_iter(with_rates.copied());
    rescale_at_events(network, &with_rates, budget)?;

    let (mut amounts, mut concentrations) = (HashMap::new(), HashMap::new());
    for (species, compartment) in diluted {
        let Symbol { role, initial, remark, .. } = network.symbols[species].clone();
        let (Role::Fixed | Role::Discrete | Role::Reacting, Some(initial)) = (&role, initial) else {
            continue;
        };
        let initial = match initial.operands() {
            [amount, size]
                if initial.term() == Term::Infix("/") && size.term() == Term::Symbol(compartment) =>
            {
                amount.clone()
            }
            _ => {
                let parameter = network.add_auxiliary(species, "initial", "the initial concentration of");
                network.symbols[parameter].initial = Some(initial);
                concentrations.insert(species, parameter);
                Math::symbol(parameter).times(Math::symbol(compartment))
            }
        };
        let amount = network.add_auxiliary(species, "amount", "the amount of");
        let rule = Role::Rule(Math::symbol(amount).over(Math::symbol(compartment)));
        let Symbol { name, at, conversion, .. } = network.symbols[species].clone();
        network.symbols[species] = Symbol { role: rule, remark, ..Symbol::new(name, Kind::Species, at) };
        let symbol = &mut network.symbols[amount];
        (symbol.role, symbol.initial, symbol.conversion) = (role, Some(initial), conversion);
        amounts.insert(species, (amount, compartment));
    }

    for participant in network.reactions.iter_mut().flat_map(|reaction| &mut reaction.participants) {
        participant.species = amounts.get(&participant.species).map_or(participant.species, |it| it.0);
    }
    for event in network.events.iter_mut().filter(|it| it.sets.iter().any(|set| amounts.contains_key(&set.0)))
    {
        mark_trigger_values(event);
        for (target, value) in &mut event.sets {
            if let Some(&(amount, compartment)) = amounts.get(target) {
                (*target, *value) = (amount, value.clone().times(Math::symbol(compartment)));
            }
        }
    }
    Ok(concentrations)
}

/// Makes each event that resizes the compartment of one of these `species` keep its amount.
fn rescale_at_events(network: &mut Network, species: &[(usize, usize)], budget: &mut Budget) -> Result<()> {
    if species.is_empty() {
        return Ok(());
    }
    let (mut rules, mut is_needed) = (Vec::new(), vec![false; network.symbols.len()]);
    species.iter().for_each(|&(_, compartment)| is_needed[compartment] = true);
    for symbol in order_of_values(network)?.into_iter().rev() {
        if let (Role::Rule(math), true) = (&network.symbols[symbol].role, is_needed[symbol]) {
            math.symbols().into_iter().for_each(|used| is_needed[used] = true);
            rules.push((symbol, math.clone()));
        }
    }
    for event in network.events.iter_mut().filter(|event| event.sets.iter().any(|set| is_needed[set.0])) {
        mark_trigger_values(event);
        // The value that each symbol has after the event, if that is another.
        let mut after: HashMap<usize, Math> = event.sets.iter().cloned().collect();
        for (symbol, rule) in rules.iter().rev() {
            let value = rule.rewrite(&mut |math| {
                Ok(if let Term::Symbol(symbol) = math.term() { after.get(&symbol).cloned() } else { None })
            })?;
            let value = budget.admit(value, event.at)?;
            after.extend((!value.is(rule)).then_some((*symbol, value)));
        }
        budget.charge(species.len(), event.at)?;
        let mut rescaled = HashMap::new();
        for &(species, compartment) in species {
            let Some(size) = after.get(&compartment) else { continue };
            let value = after.get(&species).cloned().unwrap_or_else(|| Math::symbol(species));
            rescaled.insert(
                species,
                budget.admit(value.times(Math::symbol(compartment)).over(size.clone()), event.at)?,
            );
        }
        event.sets.retain(|(symbol, _)| !rescaled.contains_key(symbol));
        event.sets.extend(rescaled);
        event.sets.sort_by_key(|&(symbol, _)| symbol);
    }
    Ok(())
}

/// Marks the values that an event takes from the time of its trigger, since sizes are those at its firing.
fn mark_trigger_values(event: &mut Event) {
    if std::mem::take(&mut event.has_values_from_trigger) {
        for (_, value) in event.sets.iter_mut().filter(|(_, value)| value.value().is_none()) {
            *value = Math::built_in("at_trigger", [value.clone()]);
        }
    }
}
