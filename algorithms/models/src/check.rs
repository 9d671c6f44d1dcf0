//! From a model as it was written to its checked [`Equations`].
//!
//! Every range is measured and every index is checked before the first node is built, so a mistake in a
//! large model is reported at once.

use std::collections::{HashMap, HashSet};

use clotilla_codegen::expr::{Allowed, Budget, Graph, Id, Input, Scope, Shape, Template, Used, Values};
use clotilla_input::{InputError, InputErrorKind, Key, Tree, suggestion, within};

use crate::constraints::{self, Constraint};
use crate::declaration::{Declaration, Entries, Piece, Source, Value, array_name};
use crate::file::ModelFile;
use crate::order::topological_order;
use crate::table::check_tables;
use crate::{
    DISCRETE, Equations, Name, STATES, TIME, computed, functions, limits, narrowest_last, noise, reactions,
    volumes,
};

const CYCLE: &str = "the definitions form a cycle";

/// Checks `file`, and builds the graph of its expressions.
pub(crate) fn equations(file: &ModelFile) -> Result<Equations, InputError> {
    let tables = file.tables.iter().map(|(name, table)| table.table(name)).collect::<Result<_, _>>()?;
    let mut model = Equations { tables, ..Equations::default() };
    check_tables(&model.tables)?;
    model.scope.tables = model.tables.iter().map(|table| table.name.clone()).collect();
    let time = model.graph.input(Input::Variable(TIME, 0));
    model.scope.add_node("t", time);
    model.kinds.push(Name::Time);

    let functions = functions::declare(&mut model, &file.functions)?;

    let mut checker = Checker { model, budget: Budget::default() };
    checker.constants(file)?;
    let parameters = checker.declare("parameters", &file.parameters, limits::ELEMENTS, Name::Parameter)?;
    let states = checker.declare("states", &file.states, limits::STATES, Name::State)?;
    let discrete = checker.declare("discrete", &file.discrete, limits::DISCRETE, Name::Discrete)?;
    let mut lets = checker.declare("let", &file.lets, limits::ELEMENTS, Name::Let)?;
    if checker.model.kinds.len() == 1 {
        let cause = "the model is empty: it has no states, nor any other name";
        return Err(Key::of(&["states"]).error(InputErrorKind::Missing, cause));
    }
    // Computed inputs are ordered and built with the named expressions, after which they stand.
    let (own_lets, mut computed_inputs) = (lets.len(), Vec::new());
    for computed in computed::declare(&mut checker.model, [&parameters, &states, &discrete, &lets]) {
        computed_inputs.push(computed.input);
        lets.push(computed.declaration);
    }
    for name in functions {
        checker.model.scope.functions[name].check(&checker.model.scope, &mut checker.budget)?;
    }
    let reactions = reactions::declare(&mut checker.model, &file.reactions, &mut checker.budget)?;
    let noise = noise::declare(&mut checker.model, &file.noise, &mut checker.budget)?;
    // A state that only reactions or noise change needs no equation.
    let noisy = noise.iter().flat_map(|terms| terms.states());
    let species = reactions.iter().flat_map(|reactions| reactions.species()).chain(noisy).collect();
    let rates = checker.rates(file, &states, &species)?;
    let [lets, states, rates] = [lets, states, rates].map(|section| checker.resolve(section));
    let (lets, states, rates) = (lets?, states?, rates?);
    let discrete = checker.resolve(discrete)?;

    let Checker { mut model, mut budget } = checker;
    let (mut first_lets, mut count) = (HashMap::new(), 0);
    for array in &lets {
        first_lets.insert(model.scope.find(array.declaration.name), count);
        count += array.len();
    }
    for parameter in &parameters {
        if first_lets.contains_key(&model.scope.find(parameter.name)) {
            model.defaults.push(None);
        } else {
            model.defaults.extend(parameter.values(&model.scope, &mut budget)?.into_iter().map(Some));
        }
    }
    let order = order_of(&model.scope, &lets, |array| first_lets.get(&Some(array)).copied())?;
    for array in states.iter().chain(&rates).chain(&discrete) {
        (0..array.len()).try_for_each(|position| array.references(&model.scope, position, |_, _| {}))?;
    }

    model.parameters = add_inputs(&mut model, parameters.iter(), Input::Parameter);
    let declared = states.iter().map(|states| &states.declaration);
    model.states = add_inputs(&mut model, declared, |state| Input::Variable(STATES, state));
    let declared = discrete.iter().map(|discrete| &discrete.declaration);
    model.discrete = add_inputs(&mut model, declared, |discrete| Input::Variable(DISCRETE, discrete));
    for array in &lets {
        *nodes(&mut model.scope, array.declaration.name) = vec![time; array.len()];
        let pieces = &array.declaration.pieces;
        array.add_texts(&mut model, |piece| matches!(pieces[piece].section, "let" | "parameters"));
    }
    for (place, position) in order {
        let array = &lets[place];
        let mut id = array.build(&mut model.graph, &model.scope, position)?;
        if let Some(computed) = place.checked_sub(own_lets) {
            id = computed::node(&mut model, computed_inputs[computed], &array.declaration, id);
        }
        nodes(&mut model.scope, array.declaration.name)[position] = id;
    }
    computed::check(&model, lets[own_lets..].iter().map(|it| &it.declaration))?;
    states.iter().zip(&rates).try_for_each(|(states, rates)| add_states(&mut model, states, rates))?;
    model.with_equations =
        (0..model.rates.len()).filter(|&state| model.graph.value(model.rates[state]) != Some(0.0)).collect();
    let written_constraints = written_constraints(&model, &states, &rates);
    volumes::divide(&mut model, &file.volumes, &mut budget, |model| {
        reactions.into_iter().try_for_each(|reactions| reactions.build(model))
    })?;
    constraints::assign(&mut model, &written_constraints)?;
    noise::build(&mut model, &noise)?;
    discrete.iter().try_for_each(|discrete| add_initial_values(&mut model, discrete, |_, _| Ok(())))?;
    check_initial_values(&model, states.iter().chain(&discrete))?;
    apply_overrides(&mut model, file, &mut budget)?;
    Ok(model)
}

/// Refuses an equation whose name is no state's. This runs before the values are read: where a section's
/// heading was forgotten, its keys land in `[equations]`, and their names tell more than their types.
pub(crate) fn equation_names(tree: &Tree) -> Result<(), InputError> {
    let (Some(states), Some(equations)) = (tree.names("states"), tree.names("equations")) else {
        return Ok(());
    };
    let states: Vec<_> = states.into_iter().map(array_name).collect();
    let known: HashSet<_> = states.iter().collect();
    let Some(name) = equations.iter().find(|name| !known.contains(&array_name(name))) else { return Ok(()) };
    let key = Key::of(&["equations", name]);
    if tree.names("discrete").into_iter().flatten().any(|discrete| array_name(discrete) == array_name(name)) {
        let cause =
            "is a discrete value, which only events change; move it to [states] to give it an equation";
        return Err(key.name().invalid(format!("`{}` {cause}", array_name(name))));
    }
    Err(not_a_state(&key, array_name(name), states))
}

fn not_a_state<'a>(key: &Key, name: &str, states: impl IntoIterator<Item = &'a str>) -> InputError {
    key.name().error(InputErrorKind::Unknown, format!("`{name}` is not a state{}", suggestion(name, states)))
}

/// A model whose names are being declared.
struct Checker {
    model: Equations,
    budget: Budget,
}

impl Checker {
    /// Computes the constants, each after those that it uses.
    fn constants(&mut self, file: &ModelFile) -> Result<(), InputError> {
        let constants = Entries::of("constants", &file.constants)?;
        // A constant may use another through a function, so the functions are ordered with them.
        let functions = &self.model.scope.functions;
        let names = constants.iter().map(|constant| Used::Value(constant.name));
        let numbers: HashMap<_, _> =
            names.chain(functions.keys().map(|name| Used::Function(name))).zip(0..).collect();
        let used = constants.iter().map(Entries::names).chain(functions.values().map(functions::used_by));
        let known =
            |names: Vec<Used<'_>>| names.iter().filter_map(|name| numbers.get(name).copied()).collect();
        let order = topological_order(
            used.map(|names| names.map(known)).collect::<Result<_, _>>()?,
            CYCLE,
            |number| match number.checked_sub(constants.len()).and_then(|place| functions.iter().nth(place)) {
                Some((name, function)) => (name.clone(), function.key.clone()),
                None => (constants[number].name.into(), constants[number].key()),
            },
        )?;
        let mut count = 0;
        for number in order.into_iter().filter(|&number| number < constants.len()) {
            let constant = constants[number].declare(&self.model.scope, &mut self.budget)?;
            count += constant.sources.len();
            within(&constant.key, count, limits::ELEMENTS, "constants")?;
            let values = constant.values(&self.model.scope, &mut self.budget)?;
            self.add(&constant, Name::Constant, Values::Constants(values))?;
        }
        Ok(())
    }

    /// Adds the names in a section, with no nodes yet. `kind` takes the number of an element in the section.
    fn declare<'a, T>(
        &mut self,
        section: &'static str,
        table: &'a [(String, T)],
        limit: usize,
        kind: fn(usize) -> Name,
    ) -> Result<Vec<Declaration<'a>>, InputError>
    where
        &'a T: Into<Value<'a>>,
    {
        let (mut declarations, mut count) = (Vec::new(), 0);
        for entries in Entries::of(section, table)? {
            let declaration = entries.declare(&self.model.scope, &mut self.budget)?;
            self.add(&declaration, kind(count), Values::Nodes(Vec::new()))?;
            count += declaration.sources.len();
            declarations.push((declaration, count));
        }
        if let Some((declaration, _)) = declarations.iter().find(|&&(_, so_far)| so_far > limit) {
            within(
                &declaration.key,
                count,
                limit,
                match section {
                    "let" => "named expressions",
                    "discrete" => "discrete values",
                    _ => section,
                },
            )?;
        }
        Ok(declarations.into_iter().map(|(declaration, _)| declaration).collect())
    }

    /// Adds a name to the scope, unless it is taken.
    fn add(&mut self, declaration: &Declaration<'_>, kind: Name, values: Values) -> Result<(), InputError> {
        let (Declaration { name, key, shape, .. }, model) = (declaration, &mut self.model);
        let taken_by = match model.scope.find(name).map(|array| model.kinds[array]) {
            _ if *name == "pi" => "the number π",
            None => {
                model.scope.add(name, shape.clone(), values);
                model.kinds.push(kind);
                return Ok(());
            }
            Some(Name::Time) => "the time",
            Some(Name::Constant) => "a constant",
            Some(Name::Parameter(_)) => "a parameter",
            Some(Name::State(_)) => "a state",
            Some(Name::Discrete(_)) => "a discrete value",
            Some(Name::Let(_)) => "a named expression",
        };
        Err(key.error(InputErrorKind::Duplicate, format!("`{name}` is {taken_by} already")))
    }

    /// The equations and constraints of each of `states`, for all its elements but those among `species`, which need none.
    fn rates<'a>(
        &mut self,
        file: &'a ModelFile,
        states: &[Declaration<'a>],
        species: &HashSet<usize>,
    ) -> Result<Vec<Declaration<'a>>, InputError> {
        let (names, mut by_name) = (|| states.iter().map(|state| state.name), HashMap::new());
        for entries in Entries::of_all(&[("equations", &file.equations), ("constraints", &file.constraints)])?
        {
            let kind = self.model.scope.find(entries.name).map(|array| self.model.kinds[array]);
            if !matches!(kind, Some(Name::State(_))) {
                return Err(not_a_state(&entries.key(), entries.name, names()));
            }
            by_name.insert(entries.name, entries.declare(&self.model.scope, &mut self.budget)?);
        }
        let mut end = 0;
        let rates = |state: &Declaration<'a>| {
            let first = end;
            end += state.sources.len();
            covering(state, by_name.remove(state.name), |position| species.contains(&(first + position)))
        };
        states.iter().map(rates).collect()
    }

    fn resolve<'a>(&mut self, section: Vec<Declaration<'a>>) -> Result<Vec<Resolved<'a>>, InputError> {
        let resolve = |declaration: Declaration<'a>| {
            let templates = declaration.resolve(&self.model.scope, Allowed::Anything, &mut self.budget)?;
            Ok(Resolved { declaration, templates })
        };
        section.into_iter().map(resolve).collect()
    }
}

/// `rates`, if it has an equation for each element of `states` that is not a species, and only for states.
fn covering<'a>(
    states: &Declaration<'a>,
    rates: Option<Declaration<'a>>,
    is_species: impl Fn(usize) -> bool,
) -> Result<Declaration<'a>, InputError> {
    let missing = |key: &Key, state: &str| {
        let message = format!("the state `{state}` has no equation under [equations]");
        key.name().error(InputErrorKind::Missing, message)
    };
    let rates = match rates {
        Some(rates) => rates,
        None if (0..states.sources.len()).any(&is_species) => Declaration {
            name: states.name,
            key: states.key.clone(),
            shape: Shape::of(states.shape.rank(), std::iter::empty()),
            pieces: Vec::new(),
            sources: Vec::new(),
        },
        None => return Err(missing(&states.key, states.name)),
    };
    let (name, rank) = (states.name, rates.shape.rank());
    if rank != states.shape.rank() {
        return Err(rates.key.error(InputErrorKind::Shape, states.shape.wrong_rank(name, rank)));
    }
    let is_outside =
        |shape: &Shape, other: &Shape, position| other.position(&shape.indices(position)).is_none();
    if let Some(position) = (0..rates.shape.count()).find(|&at| is_outside(&rates.shape, &states.shape, at)) {
        let (element, known) = (rates.element(position), states.shape.describe(name));
        let message = format!("`{element}` is out of range, so it is not a state: {known}");
        return Err(rates.key_of(position).name().error(InputErrorKind::Shape, message));
    }
    match (0..states.shape.count()).find(|&at| !is_species(at) && is_outside(&states.shape, &rates.shape, at))
    {
        Some(position) => Err(missing(&rates.key, &states.element(position))),
        None => Ok(rates),
    }
}

/// A declaration, with the template of each of its pieces.
pub(crate) struct Resolved<'a> {
    pub(crate) declaration: Declaration<'a>,
    pub(crate) templates: Vec<Template<'a>>,
}

impl Resolved<'_> {
    fn len(&self) -> usize {
        self.declaration.sources.len()
    }

    fn references(
        &self,
        scope: &Scope,
        position: usize,
        visit: impl FnMut(usize, usize),
    ) -> Result<(), InputError> {
        let Source::Piece(piece) = self.declaration.sources[position] else { return Ok(()) };
        self.templates[piece].references(scope, &self.declaration.shape.indices(position), visit)
    }

    pub(crate) fn build(&self, graph: &mut Graph, scope: &Scope, position: usize) -> Result<Id, InputError> {
        match self.declaration.sources[position] {
            Source::Number(number) => Ok(graph.constant(number)),
            Source::Piece(piece) => {
                self.templates[piece].build(graph, scope, &self.declaration.shape.indices(position))
            }
        }
    }

    /// Records the text of each piece that `is_built`.
    fn add_texts(&self, model: &mut Equations, is_built: impl Fn(usize) -> bool) {
        let pieces = self.declaration.pieces.iter().enumerate().filter(|&(piece, _)| is_built(piece));
        model.texts.extend(pieces.map(|(_, piece)| (piece.key.to_string(), piece.formula.to_text())));
    }
}

/// Each element of `arrays` as its array's place and its position, after those that it uses. For one of
/// `arrays`, by its number in the scope, `first_of` gives how many elements the earlier ones have.
pub(crate) fn order_of(
    scope: &Scope,
    arrays: &[Resolved<'_>],
    first_of: impl Fn(usize) -> Option<usize>,
) -> Result<Vec<(usize, usize)>, InputError> {
    let elements: Vec<_> =
        (0..arrays.len()).flat_map(|array| (0..arrays[array].len()).map(move |at| (array, at))).collect();
    let mut used = vec![Vec::new(); elements.len()];
    for (&(array, position), used) in elements.iter().zip(&mut used) {
        arrays[array].references(scope, position, |other, position| {
            used.extend(first_of(other).map(|first| first + position));
        })?;
    }
    let order = topological_order(used, CYCLE, |element| {
        let (array, position) = elements[element];
        let declaration = &arrays[array].declaration;
        (declaration.element(position), declaration.key_of(position).clone())
    })?;
    Ok(order.into_iter().map(|element| elements[element]).collect())
}

fn nodes<'s>(scope: &'s mut Scope, name: &str) -> &'s mut Vec<Id> {
    let nodes = scope.find(name).and_then(|array| scope.nodes_mut(array));
    nodes.unwrap_or_else(|| unreachable!("`{name}` was declared with nodes"))
}

/// Makes each element of `arrays` stand for the `input` of its number, and gives their names.
fn add_inputs<'d>(
    model: &mut Equations,
    arrays: impl Iterator<Item = &'d Declaration<'d>>,
    input: impl Fn(usize) -> Input,
) -> Vec<String> {
    let mut names = Vec::new();
    for array in arrays {
        let numbers = names.len()..names.len() + array.sources.len();
        *nodes(&mut model.scope, array.name) =
            numbers.map(|number| model.graph.input(input(number))).collect();
        names.extend((0..array.sources.len()).map(|position| array.element(position)));
    }
    names
}

/// Builds the initial value and the derivative of each element of `states`.
fn add_states(model: &mut Equations, states: &Resolved<'_>, rates: &Resolved<'_>) -> Result<(), InputError> {
    add_initial_values(model, states, |model, indices| {
        model.rates.push(match rates.declaration.shape.position(indices) {
            Some(position) => rates.build(&mut model.graph, &model.scope, position)?,
            None => model.graph.constant(0.0),
        });
        Ok(())
    })?;
    rates.add_texts(model, |_| true);
    Ok(())
}

/// The constraints among `rates`, which have been built, and to which no reaction has added.
fn written_constraints(
    model: &Equations,
    states: &[Resolved<'_>],
    rates: &[Resolved<'_>],
) -> Vec<Constraint> {
    let pieces = states.iter().zip(rates).flat_map(|(states, Resolved { declaration: rates, .. })| {
        (0..states.len()).map(move |position| {
            match rates.sources[rates.shape.position(&states.declaration.shape.indices(position))?] {
                Source::Piece(piece) => Some(&rates.pieces[piece]).filter(|it| it.section == "constraints"),
                Source::Number(_) => None,
            }
        })
    });
    let constraint = |(state, piece): (usize, Option<&Piece<'_>>)| {
        Some(Constraint { state, residual: model.rates[state], key: piece?.key.clone() })
    };
    pieces.enumerate().filter_map(constraint).collect()
}

/// Builds the initial value of each element of `variables`, and after each calls `then` with its indices.
fn add_initial_values(
    model: &mut Equations,
    variables: &Resolved<'_>,
    then: impl Fn(&mut Equations, &[i64]) -> Result<(), InputError>,
) -> Result<(), InputError> {
    let Resolved { declaration: Declaration { shape, pieces, sources, .. }, templates } = variables;
    // An array's constant initial values are data, so that code does not grow with their number. A single
    // state keeps its expression, which is part of the definition that run directories store.
    let is_data = |piece: usize| {
        pieces[piece].formula.number().is_some() || shape.rank() > 0 && templates[piece].is_constant()
    };
    variables.add_texts(model, |piece| !is_data(piece));
    for (position, &source) in sources.iter().enumerate() {
        let number = match source {
            Source::Number(number) => Some(number),
            Source::Piece(piece) if is_data(piece) => {
                Some(templates[piece].value(&model.scope, &shape.indices(position))?)
            }
            Source::Piece(_) => None,
        };
        model.initial.push(match number {
            Some(_) => model.graph.input(Input::Parameter(model.defaults.len())),
            None => variables.build(&mut model.graph, &model.scope, position)?,
        });
        model.defaults.push(number);
        then(model, &shape.indices(position))?;
    }
    Ok(())
}

fn check_initial_values<'r>(
    model: &Equations,
    variables: impl Iterator<Item = &'r Resolved<'r>>,
) -> Result<(), InputError> {
    let invariant = model.graph.invariants();
    let keys =
        variables.flat_map(|array| (0..array.len()).map(|position| array.declaration.key_of(position)));
    let varying = keys.zip(&model.initial).find(|(_, initial)| !invariant[initial.index()]);
    varying.map_or(Ok(()), |(key, _)| {
        Err(key.invalid(
            "an initial value may depend on parameters, but not on states or `t`, nor on discrete values",
        ))
    })
}

/// Gives the parameters and initial states in `[overrides]` their values.
fn apply_overrides(model: &mut Equations, file: &ModelFile, budget: &mut Budget) -> Result<(), InputError> {
    let values = file.overrides.iter().map(|(name, value)| {
        Ok((model.inputs_named(name, &Key::of(&["overrides", name]).name(), budget)?, value.0))
    });
    for (input, value) in narrowest_last(values.collect::<Result<_, InputError>>()?) {
        model.defaults[input] = Some(value);
    }
    Ok(())
}
