//! Initial assignments, in which every id stands for its value at the start. That of `x` is `x_initial`.

use std::collections::HashMap;

use super::dependence::varying;
use super::derivative::derivative;
use crate::sbml::fault::{At, Result};
use crate::sbml::limits::Budget;
use crate::sbml::math::{Math, TIME, Term};
use crate::sbml::network::{Network, Role};

/// Rewrites each initial value in terms of parameters and other initial values. `known` has the symbols
/// that already stand for the initial values of others.
pub(super) fn evaluate_at_start(
    network: &mut Network,
    known: HashMap<usize, usize>,
    budget: &mut Budget,
) -> Result<()> {
    let mut start = Start { varies: varying(network)?, symbols: known, undefined: Vec::new() };
    let written = Vec::from_iter(network.symbols.iter().map(|symbol| symbol.initial.clone()));
    for (symbol, initial) in written.into_iter().enumerate() {
        if let (Some(math), false) = (initial, matches!(network.symbols[symbol].role, Role::Rule(_))) {
            network.symbols[symbol].initial = Some(start.of(network, &math, network.symbols[symbol].at)?);
        }
    }
    while let Some((symbol, at)) = start.undefined.pop() {
        let (own, of) = (start.symbols[&symbol], network.symbols[symbol].clone());
        network.symbols[own].role = match (of.role, of.initial) {
            (Role::Rule(math), _) => Role::Rule(start.of(network, &math, at)?),
            (Role::Algebraic(residual), _) => {
                let solution = solve(&residual, symbol)?.ok_or_else(|| {
                    let cause = "whose algebraic rule is not linear in it; that is not supported";
                    at.invalid(format!("the initial value here needs that of `{}`, {cause}", of.name))
                })?;
                Role::Rule(start.of(network, &budget.admit(solution, at)?, at)?)
            }
            // The model has its own `x_initial`, so the sweep language does not define that.
            (_, Some(initial)) if !network.symbols[own].name.ends_with("_initial") => Role::Rule(initial),
            _ => Role::Implied,
        };
    }
    Ok(())
}

struct Start {
    varies: Vec<bool>,
    /// The symbol of each symbol's initial value.
    symbols: HashMap<usize, usize>,
    /// The symbols whose initial values have no role yet, each with the place that needs it.
    undefined: Vec<(usize, At)>,
}

impl Start {
    fn of(&mut self, network: &mut Network, math: &Math, at: At) -> Result<Math> {
        math.rewrite(&mut |math| {
            Ok(match math.term() {
                Term::Symbol(symbol) if self.varies[symbol] => {
                    Some(Math::symbol(*self.symbols.entry(symbol).or_insert_with(|| {
                        self.undefined.push((symbol, at));
                        network.add_auxiliary(symbol, "initial", "the initial value of")
                    })))
                }
                term => (term == TIME).then(|| Math::number(0.0)),
            })
        })
    }
}

/// The value of `variable` at which `residual` is zero, if that is linear in it.
fn solve(residual: &Math, variable: usize) -> Result<Option<Math>> {
    let is_variable = |term| term == Term::Symbol(variable);
    let slope = derivative(residual, &mut |term| Math::number(f64::from(is_variable(term))));
    // The derivative shares terms, so its size is checked before it is walked.
    let is_constant = |slope: &Math| slope.size() <= 4 * residual.size() && !slope.any(&mut { is_variable });
    let Some(slope) = slope.filter(|slope| slope.value() != Some(0.0) && is_constant(slope)) else {
        return Ok(None);
    };
    let offset = residual.rewrite(&mut |math| Ok(is_variable(math.term()).then(|| Math::number(0.0))))?;
    Ok(Some(offset.prefix("-").over(slope)))
}
