//! Which symbols are computed from which, and which of them change with time.

use clotilla_input::Key;

use crate::order::topological_order;
use crate::sbml::fault::Result;
use crate::sbml::math::{TIME, Term};
use crate::sbml::network::{Network, Role, Symbol};

/// The numbers of the symbols, each after those that `uses` gives for it. A cycle's error starts with `cause`.
pub(super) fn order(
    network: &Network,
    cause: &str,
    uses: impl Fn(&Symbol) -> Vec<usize>,
) -> Result<Vec<usize>> {
    let symbols = &network.symbols;
    let describe = |symbol: usize| (symbols[symbol].name.clone(), Key::of(&[&symbols[symbol].name]));
    topological_order(symbols.iter().map(uses).collect(), cause, describe).map_err(|error| {
        let name = error.key().unwrap_or_default();
        let at = symbols.iter().find(|symbol| symbol.name == name).map_or(network.at, |it| it.role_at);
        at.error(error.kind(), error.message())
    })
}

/// The numbers of the symbols, each after those that its value at one time is computed from.
pub(super) fn order_of_values(network: &Network) -> Result<Vec<usize>> {
    order(network, "the rules form a cycle", |symbol| match &symbol.role {
        Role::Rule(math) => math.symbols(),
        Role::Rate(_) | Role::Algebraic(_) => Vec::new(),
        // A concentration follows from an amount and a size.
        _ => symbol.compartment.into_iter().collect(),
    })
}

/// For each symbol, whether its value may change with time.
pub(super) fn varying(network: &Network) -> Result<Vec<bool>> {
    let mut varies = vec![false; network.symbols.len()];
    for number in order_of_values(network)? {
        let symbol = &network.symbols[number];
        varies[number] = match &symbol.role {
            Role::Rule(math) => math.any(&mut |term| match term {
                Term::Symbol(symbol) => varies[symbol],
                _ => term == TIME || term == Term::RateOf,
            }),
            Role::Fixed => symbol.compartment.is_some_and(|compartment| varies[compartment]),
            Role::Constant | Role::Function(..) | Role::Implied => false,
            Role::Discrete | Role::Reacting | Role::Rate(_) | Role::Algebraic(_) => true,
        };
    }
    Ok(varies)
}
