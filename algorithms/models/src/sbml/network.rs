//! An SBML model without its XML: flat, with its ids looked up and its defaults filled in.

use std::collections::HashSet;

use super::fault::{At, Result};
use super::math::Math;

/// The ids that mean something else in a sweep or in its results.
const RESERVED: [&str; 6] = ["t", "pi", "member", "status", "steps", "t_end"];

pub(super) struct Network {
    /// The model's name, for a comment.
    pub(super) title: String,
    /// The unit of time, for a comment.
    pub(super) time_unit: String,
    pub(super) at: At,
    pub(super) symbols: Vec<Symbol>,
    pub(super) reactions: Vec<Reaction>,
    pub(super) events: Vec<Event>,
    /// The algebraic rules that have no variable yet.
    pub(super) algebraic_rules: Vec<(Math, At)>,
    pub(super) names: Names,
}

/// The names that have been given out.
pub(super) struct Names(HashSet<String>);

impl Default for Names {
    fn default() -> Self {
        Self(RESERVED.map(String::from).into())
    }
}

impl Names {
    pub(super) fn is_taken(&self, name: &str) -> bool {
        self.0.contains(name)
    }

    /// Takes `name`, with as many `_` after it as make it new.
    pub(super) fn take(&mut self, mut name: String) -> String {
        while !self.0.insert(name.clone()) {
            // A number ends the search at once, however many have wanted this name.
            name += &if name.ends_with("___") { self.0.len().to_string() } else { "_".into() };
        }
        name
    }
}

/// Anything that a formula can name.
#[derive(Clone)]
pub(super) struct Symbol {
    pub(super) name: String,
    /// Its name in the SBML and its unit, for a comment.
    pub(super) remark: String,
    pub(super) at: At,
    pub(super) kind: Kind,
    pub(super) role: Role,
    /// Where the formula of its role was written.
    pub(super) role_at: At,
    pub(super) initial: Option<Math>,
    /// Whether the SBML declares it constant.
    pub(super) is_constant: bool,
    /// For a species that is a concentration, the symbol of its compartment.
    pub(super) compartment: Option<usize>,
    /// For a species, the factor from the extent of a reaction to its own amount.
    pub(super) conversion: Option<Math>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Function,
    Compartment,
    Species,
    Parameter,
    /// The id of a reactant or a product, which stands for its coefficient.
    Stoichiometry,
    Reaction,
    /// One that the translation adds.
    Auxiliary,
}

/// What determines a symbol's value.
#[derive(Clone)]
pub(super) enum Role {
    /// It keeps its initial value, as a parameter.
    Fixed,
    /// It keeps its initial value, as a constant, so that it can be a coefficient.
    Constant,
    /// Only events change it.
    Discrete,
    /// Reactions change it.
    Reacting,
    /// This is its derivative by time.
    Rate(Math),
    /// It keeps this at zero.
    Algebraic(Math),
    /// It is always this.
    Rule(Math),
    /// It is a function with arguments of these names, and this body.
    Function(Vec<String>, Math),
    /// It is not written: an initial value that the sweep language defines, or a function that nothing calls.
    Implied,
}

impl Symbol {
    pub(super) fn new(name: String, kind: Kind, at: At) -> Self {
        Self {
            name,
            remark: String::new(),
            at,
            kind,
            role: Role::Fixed,
            role_at: at,
            initial: None,
            is_constant: true,
            compartment: None,
            conversion: None,
        }
    }
}

pub(super) struct Reaction {
    /// The symbol that is its rate.
    pub(super) rate: usize,
    pub(super) participants: Vec<Participant>,
}

/// A reactant or a product.
#[derive(Clone)]
pub(super) struct Participant {
    pub(super) species: usize,
    pub(super) coefficient: Math,
    pub(super) is_product: bool,
}

pub(super) struct Event {
    pub(super) name: String,
    pub(super) remark: String,
    pub(super) at: At,
    pub(super) trigger: Math,
    pub(super) delay: Option<Math>,
    pub(super) priority: Option<Math>,
    pub(super) is_persistent: bool,
    pub(super) fires_at_start: bool,
    pub(super) has_values_from_trigger: bool,
    /// Each symbol that it assigns, with the value.
    pub(super) sets: Vec<(usize, Math)>,
}

impl Network {
    /// Adds a symbol for something about `symbol`, with a name such as `x_rate`.
    pub(super) fn add_auxiliary(&mut self, symbol: usize, suffix: &str, remark: &str) -> usize {
        let Symbol { name, role_at, .. } = &self.symbols[symbol];
        let remark = format!("{remark} {name}");
        let name = self.names.take(format!("{name}_{suffix}"));
        self.symbols.push(Symbol { remark, ..Symbol::new(name, Kind::Auxiliary, *role_at) });
        self.symbols.len() - 1
    }

    /// Every formula but the functions' bodies, with its place. Those of the symbols come last.
    pub(super) fn formulas(&mut self) -> impl Iterator<Item = (&mut Math, At)> {
        let events = self.events.iter_mut().flat_map(|event| {
            let (at, sets) = (event.at, event.sets.iter_mut().map(|(_, value)| value));
            let timing = [&mut event.trigger].into_iter().chain(&mut event.delay).chain(&mut event.priority);
            timing.chain(sets).map(move |math| (math, at))
        });
        let places = Vec::from_iter(self.reactions.iter().map(|reaction| self.symbols[reaction.rate].at));
        let coefficients = self.reactions.iter_mut().zip(places).flat_map(|(reaction, at)| {
            reaction.participants.iter_mut().map(move |participant| (&mut participant.coefficient, at))
        });
        let symbols = self.symbols.iter_mut().flat_map(|symbol| {
            let role = match &mut symbol.role {
                Role::Rate(math) | Role::Algebraic(math) | Role::Rule(math) => Some((math, symbol.role_at)),
                _ => None,
            };
            let at = symbol.at;
            symbol.initial.iter_mut().chain(&mut symbol.conversion).map(move |math| (math, at)).chain(role)
        });
        let rules = self.algebraic_rules.iter_mut().map(|(math, at)| (math, *at));
        events.chain(coefficients).chain(rules).chain(symbols)
    }

    /// Replaces each of the [`formulas`](Self::formulas) with what `change` gives, which may add symbols.
    pub(super) fn change_formulas(
        &mut self,
        mut change: impl FnMut(&mut Self, &Math, At) -> Result<Math>,
    ) -> Result<()> {
        let old = Vec::from_iter(self.formulas().map(|(math, at)| (math.clone(), at)));
        let new = old.iter().map(|(math, at)| change(self, math, *at)).collect::<Result<Vec<_>>>()?;
        self.formulas().zip(new).for_each(|((math, _), new)| *math = new);
        Ok(())
    }

    /// For each symbol, its parts in the reactions that change it, each with the symbol of the rate.
    pub(super) fn parts_by_species(&self) -> Vec<Vec<(usize, Participant)>> {
        let mut parts = vec![Vec::new(); self.symbols.len()];
        for Reaction { rate, participants } in &self.reactions {
            for participant in participants {
                if matches!(self.symbols[participant.species].role, Role::Reacting) {
                    parts[participant.species].push((*rate, participant.clone()));
                }
            }
        }
        parts
    }

    /// What these `parts` of a species in reactions add to its derivative.
    pub(super) fn flow(&self, species: usize, parts: &[(usize, Participant)]) -> Math {
        let side = |is_product: bool| {
            let own = parts.iter().filter(|(_, part)| part.is_product == is_product);
            Vec::from_iter(own.map(|(rate, part)| part.coefficient.clone().times(Math::symbol(*rate))))
        };
        let (made, mut terms) = (side(true), side(false));
        match terms.first_mut() {
            Some(first) if made.is_empty() => *first = first.clone().prefix("-"),
            _ => terms.insert(0, Math::join("+", made, 0.0)),
        }
        let Symbol { conversion, compartment, .. } = &self.symbols[species];
        let amount = conversion.iter().cloned().fold(Math::join("-", terms, 0.0), Math::times);
        compartment.iter().copied().map(Math::symbol).fold(amount, Math::over)
    }
}
