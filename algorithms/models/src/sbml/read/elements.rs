//! The elements of SBML's core, from every instance of a hierarchy, as one network.

use std::collections::{HashMap, HashSet};

use clotilla_codegen::Function;
use clotilla_input::InputErrorKind;

use super::events::{add_constraint, add_event};
use super::hierarchy::{Hierarchy, is_local};
use super::mathml::{content, expression, formula, identifier};
use super::scope::{Local, Meaning, Scope, Symbols};
use super::units::{remark, size_unit, unit};
use super::xml::Element;
use crate::sbml::fault::Result;
use crate::sbml::limits::Budget;
use crate::sbml::math::{Math, Term};
use crate::sbml::network::{Kind, Names, Network, Participant, Reaction, Role, Symbol};
use crate::sbml::print::HELPERS;

/// The lists of a model whose items are symbols.
const LISTS: [(&str, Kind); 5] = [
    ("listOfFunctionDefinitions", Kind::Function),
    ("listOfCompartments", Kind::Compartment),
    ("listOfSpecies", Kind::Species),
    ("listOfParameters", Kind::Parameter),
    ("listOfReactions", Kind::Reaction),
];
const SIDES: [(&str, bool); 2] = [("listOfReactants", false), ("listOfProducts", true)];
const LOCAL_LISTS: [&str; 2] = ["listOfParameters", "listOfLocalParameters"];

pub(super) fn network(hierarchy: &Hierarchy<'_>, budget: &mut Budget) -> Result<Network> {
    let (models, outermost) = (hierarchy.models(), hierarchy.instances[0].model);
    let declared = Vec::from_iter(models.iter().flat_map(|&model| declared_in(hierarchy, model)));
    let numbers =
        declared.iter().enumerate().map(|(number, (element, kind))| (element.key(), (number, *kind)));
    let (symbols, mut names) = (&Symbols { hierarchy, numbers: numbers.collect() }, Names::default());
    let network = Network {
        title: outermost
            .attribute("name")
            .or(outermost.attribute("id"))
            .unwrap_or("a model with no name")
            .into(),
        time_unit: unit(hierarchy, outermost, "timeUnits", "time"),
        at: outermost.at(),
        symbols: name_symbols(hierarchy, &declared, &mut names)?,
        reactions: Vec::new(),
        events: Vec::new(),
        algebraic_rules: Vec::new(),
        names,
    };
    let mut reader = Reader { symbols, network, budget, declared: &declared, assigned: HashSet::new() };
    let items = |list| models.iter().flat_map(move |&model| hierarchy.items(model, list));
    declared.iter().enumerate().try_for_each(|(symbol, &(element, _))| reader.symbol(symbol, element))?;
    items("listOfRules").try_for_each(|rule| reader.rule(rule))?;
    items("listOfInitialAssignments").try_for_each(|assignment| reader.initial_assignment(assignment))?;
    items("listOfReactions").try_for_each(|reaction| reader.participants(reaction))?;
    let Reader { mut network, budget, .. } = reader;
    items("listOfEvents").try_for_each(|event| add_event(&mut network, symbols, event, budget))?;
    items("listOfConstraints")
        .try_for_each(|constraint| add_constraint(&mut network, symbols, constraint, budget))?;

    let has_rate = |reaction: Element<'_>| reaction.child("kineticLaw").is_some();
    let objectives = outermost.all_children().find(|child| child.name() == "listOfObjectives");
    match objectives.filter(|_| !items("listOfReactions").any(has_rate)) {
        Some(it) => Err(it
            .at()
            .invalid("the model is for flux balance analysis (the package `fbc`), and has no kinetics")),
        None => Ok(network),
    }
}

/// The elements of `model` that are symbols.
fn declared_in<'a>(hierarchy: &Hierarchy<'a>, model: Element<'a>) -> Vec<(Element<'a>, Kind)> {
    let mut declared = Vec::new();
    for (list, kind) in LISTS {
        declared.extend(hierarchy.items(model, list).into_iter().map(|element| (element, kind)));
    }
    for reaction in hierarchy.items(model, "listOfReactions") {
        let references = SIDES.iter().flat_map(|(side, _)| hierarchy.items(reaction, side));
        declared
            .extend(references.filter(|it| it.attribute("id").is_some()).map(|it| (it, Kind::Stoichiometry)));
        let law = hierarchy.child(reaction, "kineticLaw");
        let locals =
            law.iter().flat_map(|&law| LOCAL_LISTS.iter().flat_map(move |list| hierarchy.items(law, list)));
        declared.extend(locals.map(|local| (local, Kind::Parameter)));
    }
    declared
}

/// A symbol for each element, with a name of its own. Ids that can stay as they are get the first choice.
fn name_symbols(
    hierarchy: &Hierarchy<'_>,
    declared: &[(Element<'_>, Kind)],
    names: &mut Names,
) -> Result<Vec<Symbol>> {
    let (mut symbols, mut ranks) = (Vec::new(), Vec::new());
    for &(element, kind) in declared {
        let namesake = hierarchy.namesake(element);
        let (instance, id) = (&hierarchy.instances[namesake.instance], namesake.id()?);
        let reaction = is_local(namesake).then(|| namesake.parent().parent().parent().id()).transpose()?;
        let mut name =
            format!("{}{}{id}", instance.prefix, reaction.map(|it| format!("{it}_")).unwrap_or_default());
        let is_hiding = kind == Kind::Function && is_built_in(&name);
        name.extend(is_hiding.then_some('_'));
        ranks.push((reaction.is_some(), is_hiding || names.is_taken(&name), instance.depth, symbols.len()));
        symbols.push(Symbol::new(name, kind, element.at()));
    }
    ranks.sort_unstable();
    for (.., symbol) in ranks {
        symbols[symbol].name = names.take(std::mem::take(&mut symbols[symbol].name));
    }
    Ok(symbols)
}

/// Whether a model's function of this name would hide one that its formulas may need.
fn is_built_in(name: &str) -> bool {
    let named = Function::NAMED.iter().map(|it| it.0).chain(HELPERS.iter().map(|it| it.0));
    named.chain(["at_trigger"]).any(|it| it == name)
}

/// Whether a function has the annotation by which tools write `rateOf` before Level 3 Version 2.
fn is_marked_as_rate(function: Element<'_>) -> bool {
    let mut marks =
        function.all_children().filter(|it| it.name() == "annotation").flat_map(Element::all_children);
    marks.any(|it| {
        it.name() == "symbols" && it.attribute("definition").is_some_and(|it| it.ends_with("/Derivative"))
    })
}

struct Reader<'r, 'a> {
    symbols: &'r Symbols<'r, 'a>,
    network: Network,
    budget: &'r mut Budget,
    /// The element of each symbol.
    declared: &'r [(Element<'a>, Kind)],
    /// The symbols that have an initial assignment.
    assigned: HashSet<usize>,
}

impl<'a> Reader<'_, 'a> {
    fn formula(&mut self, parent: Element<'a>) -> Result<Option<Math>> {
        formula(parent, &Scope { symbols: self.symbols, local: Local::None }, self.budget)
    }

    /// Reads what `element` says of its own symbol.
    fn symbol(&mut self, number: usize, element: Element<'a>) -> Result<()> {
        let (hierarchy, mut symbol) = (self.symbols.hierarchy, self.network.symbols[number].clone());
        let value = |attribute| element.number(attribute).map(|value| value.map(Math::number));
        symbol.is_constant = is_local(element) || element.flag("constant", symbol.kind != Kind::Species)?;
        let mut own_unit = String::new();
        match symbol.kind {
            Kind::Function => symbol.role = self.function(element)?,
            Kind::Compartment => (symbol.initial, own_unit) = (value("size")?, size_unit(hierarchy, element)),
            Kind::Parameter => {
                (symbol.initial, own_unit) = (value("value")?, unit(hierarchy, element, "units", ""))
            }
            Kind::Species => own_unit = self.species(&mut symbol, element)?,
            Kind::Stoichiometry => match self.stoichiometry(element)? {
                number if number.value().is_some() => symbol.initial = Some(number),
                math => symbol.role = Role::Rule(math),
            },
            Kind::Reaction => {
                symbol.role = Role::Rule(self.rate(element)?);
                symbol.role_at = element.child("kineticLaw").unwrap_or(element).at();
            }
            Kind::Auxiliary => {}
        }
        self.network.symbols[number] = Symbol { remark: remark(element, &own_unit), ..symbol };
        Ok(())
    }

    /// Fills in the `symbol` of a species, and gives its unit.
    fn species(&self, symbol: &mut Symbol, element: Element<'a>) -> Result<String> {
        let (symbols, hierarchy) = (self.symbols, self.symbols.hierarchy);
        let compartment = symbols.symbol(element, "compartment", Kind::Compartment)?;
        let (container, size) = (self.declared[compartment].0, Math::symbol(compartment));
        let is_amount = element.flag("hasOnlySubstanceUnits", false)?
            || container.number("spatialDimensions")? == Some(0.0);
        symbol.compartment = (!is_amount).then_some(compartment);
        symbol.initial = match (element.number("initialAmount")?, element.number("initialConcentration")?) {
            (Some(_), Some(_)) => {
                return Err(element
                    .at()
                    .invalid("a species cannot have both an initial amount and an initial concentration"));
            }
            (Some(amount), _) if !is_amount => Some(Math::number(amount).over(size)),
            (_, Some(concentration)) if is_amount => Some(Math::number(concentration).times(size)),
            (amount, concentration) => amount.or(concentration).map(Math::number),
        };
        let outer = hierarchy.submodels_to(element.instance).map(|submodel| submodel.instance);
        let models =
            [element.instance].into_iter().chain(outer).map(|instance| hierarchy.instances[instance].model);
        let holder =
            [element].into_iter().chain(models).find(|it| it.attribute("conversionFactor").is_some());
        symbol.conversion = symbols.factor(holder.unwrap_or(element), "conversionFactor")?;
        let (amount, size) =
            (unit(hierarchy, element, "substanceUnits", "substance"), size_unit(hierarchy, container));
        Ok(match (is_amount, amount.is_empty(), size.is_empty()) {
            (true, true, _) => "amount".into(),
            (true, false, _) => amount,
            (false, false, false) => format!("{amount} / {size}"),
            (false, ..) => "concentration".into(),
        })
    }

    fn function(&mut self, element: Element<'a>) -> Result<Role> {
        let Some(lambda) = content(element)? else { return Ok(Role::Implied) };
        let parts = Vec::from_iter(lambda.all_children());
        let Some((&body, variables)) = parts.split_last().filter(|_| lambda.name() == "lambda") else {
            return Err(lambda.at().invalid("a function's <math> must hold a <lambda> with a body"));
        };
        let (mut places, mut names, mut arguments) = (HashMap::new(), Names::default(), Vec::new());
        for &variable in variables {
            let name = variable.all_children().next().filter(|_| variable.name() == "bvar");
            let id = variable.check_id(identifier(name.ok_or_else(|| variable.unexpected())?))?;
            if places.insert(id, arguments.len()).is_some() {
                return Err(variable
                    .at()
                    .error(InputErrorKind::Duplicate, format!("the argument `{id}` is given twice")));
            }
            self.budget.charge(8 + id.len() / 16, variable.at())?;
            arguments.push(names.take(id.into()));
        }
        let scope = &Scope { symbols: self.symbols, local: Local::Arguments(&places) };
        let mut body = expression(body, scope, self.budget)?;
        if arguments.len() == 1 && body.value().is_some_and(f64::is_nan) && is_marked_as_rate(element) {
            body = Math::new(Term::RateOf, [Math::new(Term::Argument(0), [])]);
        }
        Ok(Role::Function(arguments, body))
    }

    /// The rate of a reaction, which is 0 if it has no kinetic law.
    fn rate(&mut self, reaction: Element<'a>) -> Result<Math> {
        if reaction.flag("fast", false)? {
            return Err(reaction
                .at()
                .invalid(format!("`{}` is a fast reaction, which is not supported", reaction.id()?)));
        }
        let (hierarchy, mut locals) = (self.symbols.hierarchy, HashMap::new());
        let Some(law) = hierarchy.child(reaction, "kineticLaw") else { return Ok(Math::number(0.0)) };
        // A local parameter that is deleted no longer hides the model's own id.
        let lists = LOCAL_LISTS.iter().filter_map(|list| hierarchy.child(law, list));
        for local in lists.flat_map(Element::children).filter(|&it| is_local(it)) {
            if (hierarchy.is_kept(local) || hierarchy.is_replaced(local))
                && locals.insert(local.id()?, local).is_some()
            {
                let message = format!("the local parameter `{}` is given twice", local.id()?);
                return Err(local.at().error(InputErrorKind::Duplicate, message));
            }
        }
        let rate =
            formula(law, &Scope { symbols: self.symbols, local: Local::Parameters(&locals) }, self.budget)?;
        Ok(rate.unwrap_or_else(|| Math::number(0.0)).times(self.symbols.rate_factor(reaction.instance)?))
    }

    /// The coefficient that a `<speciesReference>` itself gives.
    fn stoichiometry(&mut self, reference: Element<'a>) -> Result<Math> {
        let math =
            reference.child("stoichiometryMath").map(|parent| self.formula(parent)).transpose()?.flatten();
        Ok(math.unwrap_or(Math::number(reference.number("stoichiometry")?.unwrap_or(1.0))))
    }

    fn participants(&mut self, reaction: Element<'a>) -> Result<()> {
        let (symbols, mut participants) = (self.symbols, Vec::new());
        for (side, is_product) in SIDES {
            for reference in symbols.hierarchy.items(reaction, side) {
                let species = symbols.symbol(reference, "species", Kind::Species)?;
                let coefficient = match symbols.numbers.get(&reference.key()) {
                    Some(&(symbol, _)) => Math::symbol(symbol),
                    None => self.stoichiometry(reference)?,
                };
                let symbol = &mut self.network.symbols[species];
                if !symbol.is_constant && !self.declared[species].0.flag("boundaryCondition", false)? {
                    if !matches!(symbol.role, Role::Fixed | Role::Reacting) {
                        let cause = "has a rule, so reactions cannot change it; make it a boundary species";
                        return Err(reference.at().invalid(format!("`{}` {cause}", symbol.name)));
                    }
                    symbol.role = Role::Reacting;
                }
                participants.push(Participant { species, coefficient, is_product });
            }
        }
        for modifier in symbols.hierarchy.items(reaction, "listOfModifiers") {
            symbols.symbol(modifier, "species", Kind::Species)?;
        }
        self.network.reactions.push(Reaction { rate: symbols.numbers[&reaction.key()].0, participants });
        Ok(())
    }

    /// The symbol that a rule or an initial assignment is about, with the value in that symbol's units.
    fn assignment(&mut self, element: Element<'a>, attribute: &str) -> Result<Option<(usize, Math)>> {
        let id = element.required(attribute)?;
        let Meaning { symbol, kind, factor } = self.symbols.meaning(element, id)?;
        if matches!(kind, Kind::Function | Kind::Reaction) {
            return Err(element
                .at()
                .invalid(format!("`{id}` is a function or a reaction, and cannot be assigned")));
        }
        Ok(self.formula(element)?.map(|value| (symbol, value.times(factor))))
    }

    fn rule(&mut self, rule: Element<'a>) -> Result<()> {
        if rule.name() == "algebraicRule" {
            let residual = self.formula(rule)?;
            self.network.algebraic_rules.extend(residual.map(|math| (math, rule.at())));
            return Ok(());
        }
        let Some((symbol, math)) = self.assignment(rule, "variable")? else { return Ok(()) };
        let symbol = &mut self.network.symbols[symbol];
        if !matches!(symbol.role, Role::Fixed) {
            return Err(rule
                .at()
                .error(InputErrorKind::Duplicate, format!("`{}` has a rule already", symbol.name)));
        }
        symbol.role_at = rule.at();
        symbol.role = match rule.name() {
            "rateRule" => Role::Rate(math.over(self.symbols.time_factor(rule.instance)?)),
            _ => Role::Rule(math),
        };
        Ok(())
    }

    fn initial_assignment(&mut self, assignment: Element<'a>) -> Result<()> {
        let Some((number, math)) = self.assignment(assignment, "symbol")? else { return Ok(()) };
        let symbol = &mut self.network.symbols[number];
        if !self.assigned.insert(number) || matches!(symbol.role, Role::Rule(_)) {
            let message =
                format!("`{}` has an initial assignment or an assignment rule already", symbol.name);
            return Err(assignment.at().error(InputErrorKind::Duplicate, message));
        }
        (symbol.initial, symbol.at) = (Some(math), assignment.at());
        Ok(())
    }
}
