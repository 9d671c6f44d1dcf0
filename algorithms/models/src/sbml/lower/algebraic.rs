//! Finding the variable that each algebraic rule determines, by a matching, as SBML's specification does.

use std::collections::{HashMap, HashSet, VecDeque};

use crate::sbml::fault::{At, Result};
use crate::sbml::limits::Budget;
use crate::sbml::math::{Math, Term};
use crate::sbml::network::{Network, Role};

pub(super) fn match_rules(network: &mut Network, budget: &mut Budget) -> Result<()> {
    let rules = std::mem::take(&mut network.algebraic_rules);
    // For each free variable, the rules that it is in, and whether any has it other than through a rule.
    let mut uses = HashMap::<usize, (Vec<usize>, bool)>::new();
    for (number, (math, at)) in rules.iter().enumerate() {
        for (variable, is_direct) in free_variables(network, math, *at, budget)? {
            let (rules, is_named) = uses.entry(variable).or_default();
            rules.push(number);
            *is_named |= is_direct;
        }
    }
    // Where there is a choice, the variables that nothing else gives a value are matched first.
    let assigned: HashSet<_> = network.events.iter().flat_map(|event| &event.sets).map(|set| set.0).collect();
    let mut variables = Vec::from_iter(uses.keys().copied());
    variables
        .sort_by_key(|it| (assigned.contains(it), !uses[it].1, network.symbols[*it].initial.is_some(), *it));

    let (mut owners, mut matches) = (vec![None; rules.len()], HashMap::new());
    for first in variables {
        // A breadth-first search for a path that ends at a rule with no variable.
        let (mut reached_from, mut queue, mut end) = (HashMap::new(), VecDeque::from([first]), None);
        while let (Some(variable), None) = (queue.pop_front(), end) {
            budget.charge(uses[&variable].0.len(), network.at)?;
            for &rule in &uses[&variable].0 {
                if reached_from.contains_key(&rule) {
                    continue;
                }
                reached_from.insert(rule, variable);
                queue.extend(owners[rule]);
                end = end.or(owners[rule].is_none().then_some(rule));
            }
        }
        while let Some(rule) = end {
            owners[rule] = Some(reached_from[&rule]);
            end = matches.insert(reached_from[&rule], rule);
        }
    }
    for ((math, at), owner) in rules.into_iter().zip(owners) {
        let cause = "each one in it is constant, or is determined by reactions or by another rule";
        let owner =
            owner.ok_or_else(|| at.invalid(format!("the algebraic rule determines no variable: {cause}")))?;
        let symbol = &mut network.symbols[owner];
        (symbol.role, symbol.role_at) = (Role::Algebraic(math), at);
    }
    Ok(())
}

/// The variables that `math` could determine, each with whether it is there other than through a rule.
fn free_variables(network: &Network, math: &Math, at: At, budget: &mut Budget) -> Result<Vec<(usize, bool)>> {
    let mut pending = VecDeque::from_iter(values(math)?.into_iter().map(|symbol| (symbol, true)));
    let (mut seen, mut free) = (HashSet::new(), Vec::new());
    while let Some((number, is_direct)) = pending.pop_front() {
        let symbol = &network.symbols[number];
        match &symbol.role {
            _ if !seen.insert(number) => continue,
            Role::Rule(rule) => {
                budget.charge(rule.size(), at)?;
                pending.extend(values(rule)?.into_iter().map(|symbol| (symbol, false)));
            }
            Role::Fixed if !symbol.is_constant => free.push((number, is_direct)),
            _ => {}
        }
        pending.extend(symbol.compartment.map(|compartment| (compartment, false)));
    }
    Ok(free)
}

/// The symbols whose values `math` reads, and not only their rates.
fn values(math: &Math) -> Result<Vec<usize>> {
    Ok(math.rewrite(&mut |it| Ok((it.term() == Term::RateOf).then(|| Math::number(0.0))))?.symbols())
}
