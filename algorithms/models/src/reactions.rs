//! Reactions: their stoichiometry, their rates, and what they add to the derivatives of their species.

use std::collections::{BTreeMap, HashSet};

use clotilla_codegen::Function::{Add, Mul, Neg, Pow, Sub};
use clotilla_codegen::expr::{Allowed, Budget, Elements, Family, Input, Participant, Template, element_name};
use clotilla_input::{InputError, InputErrorKind, Key, suggestion, within};

use crate::equations::Reaction;
use crate::file::ReactionFile;
use crate::{Equations, Name, STATES, limits};

/// A reaction's reactants and its products: each state's number, ascending, with its coefficient.
type Sides = [Vec<(usize, f64)>; 2];

/// One entry of `[reactions]`, which is a reaction or a family of them, before its rates are built.
pub(crate) struct Reactions<'a> {
    name: &'a str,
    key: Key,
    elements: Elements,
    /// The sides of each element.
    sides: Vec<Sides>,
    /// The rate constant under mass action, and otherwise the whole rate.
    rate: Template<'a>,
    is_mass_action: bool,
}

/// Checks the entries of `[reactions]`. The model's names must have been declared.
pub(crate) fn declare<'a>(
    model: &mut Equations,
    entries: &'a [(String, ReactionFile)],
    budget: &mut Budget,
) -> Result<Vec<Reactions<'a>>, InputError> {
    let (mut declared, mut names) = (Vec::new(), HashSet::new());
    for (name, entry) in entries {
        let reactions = Reactions::new(model, name, entry, budget)?;
        let key = reactions.key.name();
        within(&key, names.len() + reactions.sides.len(), limits::ELEMENTS, "reactions")?;
        for name in reactions.elements.iter().map(|indices| element_name(reactions.name, indices)) {
            if let Some(name) = names.replace(name) {
                return Err(key.error(InputErrorKind::Duplicate, format!("`{name}` is a reaction already")));
            }
        }
        declared.push(reactions);
    }
    Ok(declared)
}

impl<'a> Reactions<'a> {
    fn new(
        model: &mut Equations,
        name: &'a str,
        entry: &'a ReactionFile,
        budget: &mut Budget,
    ) -> Result<Self, InputError> {
        let key = Key::of(&["reactions", name]);
        let (word, formula) = match (&entry.k, &entry.rate) {
            (Some(k), None) => ("k", k),
            (None, Some(rate)) => ("rate", rate),
            (k, _) => {
                let kind = if k.is_some() { InputErrorKind::Invalid } else { InputErrorKind::Missing };
                return Err(
                    key.error(kind, "give exactly one of `k`, for mass action, and `rate`, the whole rate")
                );
            }
        };
        for (part, text) in [("equation", entry.equation.clone()), (word, formula.to_text())] {
            model.texts.push((key.at(part).to_string(), text));
        }
        let (family, scope) = (Family::new(name, key.name())?, &model.scope);
        let (names, elements) = (family.indices(), family.elements(scope, budget)?);
        let rate = formula.resolve(&key.at(word), scope, &names, Allowed::Anything, budget)?;
        let [reactants, products] = Participant::sides(&entry.equation, key.at("equation"))?.map(|side| {
            side.into_iter().map(|it| Species::new(model, it, &names, budget)).collect::<Result<Vec<_>, _>>()
        });
        let (reactants, products, mut sides) = (reactants?, products?, Vec::new());
        for indices in elements.iter() {
            rate.measure(scope, indices, budget)?;
            rate.references(scope, indices, |_, _| {})?;
            budget.charge_elements(reactants.len() + products.len(), &key)?;
            sides.push([side(model, &reactants, indices, budget)?, side(model, &products, indices, budget)?]);
        }
        Ok(Self { name: family.name, key, elements, sides, rate, is_mass_action: entry.k.is_some() })
    }

    /// The numbers of the states that take part.
    pub(crate) fn species(&self) -> impl Iterator<Item = usize> {
        self.sides.iter().flatten().flatten().map(|&(state, _)| state)
    }

    /// Builds the rates, and adds them to the derivatives of the model's states.
    pub(crate) fn build(self, model: &mut Equations) -> Result<(), InputError> {
        let Equations { graph, scope, rates, reactions, .. } = model;
        for (indices, [reactants, products]) in self.elements.iter().zip(self.sides) {
            let given = self.rate.build(graph, scope, indices)?;
            let rate_constant = self.is_mass_action.then_some(given);
            let rate =
                reactants.iter().filter(|_| self.is_mass_action).fold(given, |rate, &(state, order)| {
                    let operands = [graph.input(Input::Variable(STATES, state)), graph.constant(order)];
                    let power = graph.apply(Pow, &operands);
                    graph.apply(Mul, &[rate, power])
                });
            let mut changes = BTreeMap::from_iter(products.iter().copied());
            reactants.iter().for_each(|&(state, used)| *changes.entry(state).or_default() -= used);
            for (state, change) in changes.into_iter().filter(|&(_, change)| change != 0.0) {
                let size = graph.constant(change.abs());
                let term = graph.apply(Mul, &[size, rate]);
                rates[state] = match graph.value(rates[state]) {
                    Some(0.0) if change < 0.0 => graph.apply(Neg, &[term]),
                    _ => graph.apply(if change < 0.0 { Sub } else { Add }, &[rates[state], term]),
                };
            }
            graph.check_size().map_err(|cause| self.key.error(InputErrorKind::Limit, cause))?;
            reactions.push(Reaction {
                name: element_name(self.name, indices),
                reactants,
                products,
                rate,
                rate_constant,
            });
        }
        Ok(())
    }
}

/// A [`Participant`] whose names have been looked up.
struct Species<'a> {
    key: Key,
    /// The number of the first state in its array.
    first: usize,
    element: Template<'a>,
    coefficient: Template<'a>,
}

impl<'a> Species<'a> {
    fn new(
        model: &Equations,
        participant: Participant<'a>,
        indices: &[&'a str],
        budget: &mut Budget,
    ) -> Result<Self, InputError> {
        let Participant { name, key, species, coefficient } = participant;
        let first = match model.kind_of(name) {
            _ if indices.contains(&name) => {
                return Err(key.invalid(format!("`{name}` is an index, not a species")));
            }
            Some(Name::State(first)) => first,
            Some(_) => {
                return Err(key.invalid(format!(
                    "`{name}` is not a state, so it cannot be a species; use it in `k` or `rate`"
                )));
            }
            None => {
                let mut hint = suggestion(name, model.names_of(|kind| matches!(kind, Name::State(_))));
                if hint.is_empty() {
                    hint = "; each species needs an initial value under [states]".into();
                }
                return Err(key.error(InputErrorKind::Unknown, format!("unknown species `{name}`{hint}")));
            }
        };
        let element = species.resolve(&model.scope, indices, Allowed::Anything, budget)?;
        let coefficient = coefficient.resolve(&model.scope, indices, Allowed::Constants, budget)?;
        Ok(Self { key, first, element, coefficient })
    }
}

/// One side of a reaction at these `indices`. A species that is named twice has the sum of its coefficients.
fn side(
    model: &Equations,
    species: &[Species<'_>],
    indices: &[i64],
    budget: &mut Budget,
) -> Result<Vec<(usize, f64)>, InputError> {
    let (scope, mut side) = (&model.scope, BTreeMap::new());
    for Species { key, first, element, coefficient } in species {
        element.measure(scope, indices, budget)?;
        coefficient.measure(scope, indices, budget)?;
        let coefficient = coefficient.value(scope, indices)?;
        if !(0.0..f64::INFINITY).contains(&coefficient) {
            return Err(
                key.invalid(format!("its coefficient is {coefficient}, but must be finite and not negative"))
            );
        }
        element.references(scope, indices, |_, position| {
            *side.entry(first + position).or_default() += coefficient
        })?;
    }
    Ok(side.into_iter().collect())
}
