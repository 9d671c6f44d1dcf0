//! `rateOf`. The rate of `x` becomes the named expression `x_rate`.

use std::collections::HashMap;

use super::dependence::varying;
use super::derivative::derivative;
use crate::sbml::fault::{At, Result};
use crate::sbml::limits::Budget;
use crate::sbml::math::{Math, TIME, Term};
use crate::sbml::network::{Network, Role};

pub(super) fn define_rates(network: &mut Network, budget: &mut Budget) -> Result<()> {
    let mut rates =
        Rates { varies: varying(network)?, symbols: HashMap::new(), undefined: Vec::new(), budget };
    network.change_formulas(|network, math, at| rates.expand(network, math, at))?;
    let parts = network.parts_by_species();
    while let Some((symbol, at)) = rates.undefined.pop() {
        let rate = match network.symbols[symbol].role.clone() {
            Role::Rate(math) => Some(math),
            Role::Reacting => Some(network.flow(symbol, &parts[symbol])),
            Role::Rule(math) => rates.of(network, &math, at),
            _ => None,
        };
        let rate = rate.ok_or_else(|| {
            let name = &network.symbols[symbol].name;
            at.invalid(format!(
                "`rateOf` needs the rate of `{name}`, which an assignment or algebraic rule determines"
            ))
        })?;
        network.symbols[rates.symbols[&symbol]].role = Role::Rule(rates.budget.admit(rate, at)?);
    }
    Ok(())
}

struct Rates<'b> {
    /// Whether each of the symbols that are no rates changes with time.
    varies: Vec<bool>,
    /// The symbol of each symbol's rate.
    symbols: HashMap<usize, usize>,
    /// The symbols whose rates have no formula yet, each with the place that needs it.
    undefined: Vec<(usize, At)>,
    budget: &'b mut Budget,
}

impl Rates<'_> {
    fn expand(&mut self, network: &mut Network, math: &Math, at: At) -> Result<Math> {
        math.rewrite(&mut |math| {
            let (Term::RateOf, [operand]) = (math.term(), math.operands()) else { return Ok(None) };
            let rate = self.of(network, operand, at);
            self.budget
                .admit(rate.ok_or_else(|| at.invalid("the argument of `rateOf` must be an id"))?, at)
                .map(Some)
        })
    }

    fn of(&mut self, network: &mut Network, math: &Math, at: At) -> Option<Math> {
        if math.symbols().iter().any(|&symbol| symbol >= self.varies.len()) {
            return None;
        }
        derivative(math, &mut |term| match term {
            Term::Symbol(symbol)
                if self.varies[symbol] && !matches!(network.symbols[symbol].role, Role::Discrete) =>
            {
                Math::symbol(*self.symbols.entry(symbol).or_insert_with(|| {
                    self.undefined.push((symbol, at));
                    network.add_auxiliary(symbol, "rate", "the rate of change of")
                }))
            }
            _ => Math::number(f64::from(term == TIME)),
        })
    }
}
